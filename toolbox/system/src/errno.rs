//! Linux error numbers, and their wording as glibc prints it.

use std::io;

use crate::Errno;

macro_rules! errors {
    ($($name:ident = $linux:literal, $wasi:literal, $text:literal;)*) => {
        $(pub const $name: Errno = $linux;)*
        /// The Linux number, the WASI number and the text.
        const ERRORS: &[(Errno, i32, &str)] = &[$(($linux, $wasi, $text)),*];
    };
}

errors! {
    EPERM = 1, 63, "Operation not permitted";
    ENOENT = 2, 44, "No such file or directory";
    ESRCH = 3, 71, "No such process";
    EIO = 5, 29, "Input/output error";
    E2BIG = 7, 1, "Argument list too long";
    ENOEXEC = 8, 45, "Exec format error";
    EBADF = 9, 8, "Bad file descriptor";
    ECHILD = 10, 12, "No child processes";
    EAGAIN = 11, 6, "Resource temporarily unavailable";
    ENOMEM = 12, 48, "Cannot allocate memory";
    EACCES = 13, 2, "Permission denied";
    EBUSY = 16, 10, "Device or resource busy";
    EEXIST = 17, 20, "File exists";
    EXDEV = 18, 75, "Invalid cross-device link";
    ENOTDIR = 20, 54, "Not a directory";
    EISDIR = 21, 31, "Is a directory";
    EINVAL = 22, 28, "Invalid argument";
    EMFILE = 24, 33, "Too many open files";
    EFBIG = 27, 22, "File too large";
    ENOSPC = 28, 51, "No space left on device";
    ESPIPE = 29, 70, "Illegal seek";
    EROFS = 30, 69, "Read-only file system";
    EPIPE = 32, 64, "Broken pipe";
    ENAMETOOLONG = 36, 37, "File name too long";
    ENOSYS = 38, 52, "Function not implemented";
    ENOTEMPTY = 39, 55, "Directory not empty";
    ELOOP = 40, 32, "Too many levels of symbolic links";
    EILSEQ = 84, 25, "Invalid or incomplete multibyte or wide character";
    ENOTSUP = 95, 58, "Operation not supported";
}

pub fn text(errno: Errno) -> &'static str {
    ERRORS.iter().find(|error| error.0 == errno).map_or("Unknown error", |error| error.2)
}

/// The error that `std` would have returned for the same failure.
pub fn to_io(errno: Errno) -> io::Error {
    let known = ERRORS.iter().find(|error| error.0 == errno);
    known.map_or_else(|| io::Error::other(text(errno)), |error| io::Error::from_raw_os_error(error.1))
}

/// The Linux number of an error from `std`, which carries WASI's.
pub fn from_io(error: &io::Error) -> Option<Errno> {
    let wasi = error.raw_os_error()?;
    ERRORS.iter().find(|error| error.1 == wasi).map(|error| error.0)
}

/// An error from `std` in the words of a Linux program, such as "No such file or directory".
pub fn describe(error: &io::Error) -> String {
    from_io(error).map_or_else(|| error.to_string(), |errno| text(errno).to_owned())
}
