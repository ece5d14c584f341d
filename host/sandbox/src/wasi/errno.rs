//! The errors of system calls, in the Linux, preview 1 and preview 2 encodings.

use std::io::{self, ErrorKind};

use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

pub type SysResult<T> = Result<T, Errno>;

macro_rules! errors {
    ($($name:ident: $linux:literal, $preview1:literal, $code:ident, $kind:ident, $text:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Errno { $($name),* }

        impl Errno {
            pub fn linux(self) -> u16 {
                match self { $(Self::$name => $linux),* }
            }

            pub fn preview1(self) -> u16 {
                match self { $(Self::$name => $preview1),* }
            }

            pub fn preview2(self) -> ErrorCode {
                match self { $(Self::$name => ErrorCode::$code),* }
            }
        }

        impl From<Errno> for io::Error {
            fn from(errno: Errno) -> Self {
                match errno { $(Errno::$name => Self::new(ErrorKind::$kind, $text)),* }
            }
        }
    };
}

errors! {
    NotPermitted: 1, 63, NotPermitted, PermissionDenied, "Operation not permitted";
    NoEntry: 2, 44, NoEntry, NotFound, "No such file or directory";
    NoProcess: 3, 71, Invalid, Other, "No such process";
    Interrupted: 4, 27, Interrupted, Interrupted, "Interrupted system call";
    Io: 5, 29, Io, Other, "Input/output error";
    TooManyArguments: 7, 1, Invalid, ArgumentListTooLong, "Argument list too long";
    NotExecutable: 8, 45, Invalid, Other, "Exec format error";
    BadDescriptor: 9, 8, BadDescriptor, Other, "Bad file descriptor";
    NoChild: 10, 12, Invalid, Other, "No child processes";
    Access: 13, 2, Access, PermissionDenied, "Permission denied";
    BadAddress: 14, 21, Invalid, Other, "Bad address";
    Exists: 17, 20, Exist, AlreadyExists, "File exists";
    CrossDevice: 18, 75, CrossDevice, CrossesDevices, "Invalid cross-device link";
    NotDirectory: 20, 54, NotDirectory, NotADirectory, "Not a directory";
    IsDirectory: 21, 31, IsDirectory, IsADirectory, "Is a directory";
    Invalid: 22, 28, Invalid, InvalidInput, "Invalid argument";
    TooManyOpen: 24, 33, InsufficientMemory, Other, "Too many open files";
    TooLarge: 27, 22, FileTooLarge, FileTooLarge, "File too large";
    NoSpace: 28, 51, InsufficientSpace, StorageFull, "No space left on device";
    NotSeekable: 29, 70, InvalidSeek, NotSeekable, "Illegal seek";
    ReadOnly: 30, 69, ReadOnly, ReadOnlyFilesystem, "Read-only file system";
    BrokenPipe: 32, 64, Pipe, BrokenPipe, "Broken pipe";
    NameTooLong: 36, 37, NameTooLong, InvalidFilename, "File name too long";
    NotEmpty: 39, 55, NotEmpty, DirectoryNotEmpty, "Directory not empty";
    Loop: 40, 32, Loop, Other, "Too many levels of symbolic links";
    Unsupported: 95, 58, Unsupported, Unsupported, "Operation not supported";
}
