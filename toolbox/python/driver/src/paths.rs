//! The C functions that take a path. They keep names as bytes and know permission bits, which WASI does not.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{copy_nonoverlapping, null_mut};
use std::vec;

use libc::{AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW, timespec};
use system::errno::*;
use system::{Kind, Status};

use crate::errors::{self, Result, as_c};
use crate::{bundle, descriptors};

/// WASI's strings carry a byte that is not UTF-8 as this code point plus the byte.
const RAW_BYTES: u32 = 0x10FF00;
const USER_ID: u32 = 1000;

thread_local!(static CURRENT_DIRECTORY: RefCell<Vec<u8>> = RefCell::new(b"/".to_vec()));

pub fn set_current_directory(path: &[u8]) {
    CURRENT_DIRECTORY.set(path.to_vec());
}

/// `path` as seen from the descriptor `directory`, or from the current directory.
pub unsafe fn absolute(directory: c_int, path: *const c_char) -> Result<Vec<u8>> {
    match unsafe { CStr::from_ptr(path) }.to_bytes() {
        [] => Err(ENOENT),
        path @ [b'/', ..] => Ok(path.to_vec()),
        path if directory == AT_FDCWD => {
            Ok(CURRENT_DIRECTORY.with_borrow(|current| [current, &b"/"[..], path].concat()))
        }
        path => Ok([&descriptors::path(directory)?, &b"/"[..], path].concat()),
    }
}

fn to_wasi(path: &[u8]) -> CString {
    let mut text = String::new();
    for chunk in path.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(RAW_BYTES + u32::from(byte))));
    }
    CString::new(text).unwrap_or_default()
}

fn from_wasi(text: &[u8]) -> Vec<u8> {
    let mut path = Vec::new();
    for character in String::from_utf8_lossy(text).chars() {
        match u32::from(character).checked_sub(RAW_BYTES) {
            Some(byte) => path.push(byte as u8),
            None => path.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    path
}

/// Calls a function of the C library on the path.
unsafe fn through_wasi(
    directory: c_int,
    path: *const c_char,
    call: impl FnOnce(*const c_char) -> c_int,
) -> c_int {
    as_c(|| Ok(call(to_wasi(&unsafe { absolute(directory, path) }?).as_ptr())))
}

pub fn status(path: &[u8], follow: bool) -> Result<Status> {
    if bundle::covers(path) { bundle::status(path).ok_or(ENOENT) } else { system::stat(path, follow) }
}

/// Fills `out` and returns C's success.
pub fn describe(status: &Status, out: &mut libc::stat) -> c_int {
    const NANOSECONDS: i64 = 1_000_000_000;
    let format = match status.kind {
        Kind::File => libc::S_IFREG,
        Kind::Directory => libc::S_IFDIR,
        Kind::Link => libc::S_IFLNK,
        Kind::Pipe => libc::S_IFIFO,
        Kind::Device => libc::S_IFCHR,
    };
    // SAFETY: a `stat` is plain numbers.
    *out = unsafe { std::mem::zeroed() };
    (out.st_dev, out.st_ino, out.st_nlink) = (1, status.inode, status.links);
    (out.st_mode, out.st_uid, out.st_gid) = (format | status.mode, USER_ID, USER_ID);
    (out.st_size, out.st_blksize, out.st_blocks) =
        (status.size as i64, 4096, status.size.div_ceil(4096) as i64 * 8);
    out.st_mtim.tv_sec = status.modified_ns.div_euclid(NANOSECONDS);
    out.st_mtim.tv_nsec = status.modified_ns.rem_euclid(NANOSECONDS) as _;
    (out.st_atim, out.st_ctim) = (out.st_mtim, out.st_mtim);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_fstatat(
    directory: c_int,
    path: *const c_char,
    out: &mut libc::stat,
    flags: c_int,
) -> c_int {
    as_c(|| {
        Ok(describe(&status(&unsafe { absolute(directory, path) }?, flags & AT_SYMLINK_NOFOLLOW == 0)?, out))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_faccessat(
    directory: c_int,
    path: *const c_char,
    access_mode: u32,
    flags: c_int,
) -> c_int {
    as_c(|| {
        let owner =
            status(&unsafe { absolute(directory, path) }?, flags & AT_SYMLINK_NOFOLLOW == 0)?.mode >> 6;
        if owner & access_mode == access_mode { Ok(0) } else { Err(EACCES) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_mkdirat(directory: c_int, path: *const c_char, mode: u32) -> c_int {
    as_c(|| {
        let path = unsafe { absolute(directory, path) }?;
        if unsafe { libc::mkdir(to_wasi(&path).as_ptr(), mode) } != 0 {
            return Err(errors::last());
        }
        if mode != 0o777 {
            system::set_mode(&path, mode & !system::umask(None))?;
        }
        Ok(0)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_unlinkat(directory: c_int, path: *const c_char, flags: c_int) -> c_int {
    let remove = if flags & AT_REMOVEDIR == 0 { libc::unlink } else { libc::rmdir };
    unsafe { through_wasi(directory, path, |path| remove(path)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_renameat(
    from_directory: c_int,
    from: *const c_char,
    to_directory: c_int,
    to: *const c_char,
) -> c_int {
    unsafe {
        through_wasi(from_directory, from, |from| through_wasi(to_directory, to, |to| libc::rename(from, to)))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_link(from: *const c_char, to: *const c_char) -> c_int {
    unsafe { through_wasi(AT_FDCWD, from, |from| through_wasi(AT_FDCWD, to, |to| libc::link(from, to))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_symlinkat(target: *const c_char, directory: c_int, path: *const c_char) -> c_int {
    unsafe {
        let target = to_wasi(CStr::from_ptr(target).to_bytes());
        through_wasi(directory, path, |path| libc::symlink(target.as_ptr(), path))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_readlinkat(
    directory: c_int,
    path: *const c_char,
    out: *mut u8,
    room: usize,
) -> isize {
    as_c(|| {
        let path = unsafe { absolute(directory, path) }?;
        if bundle::covers(&path) {
            return Err(EINVAL);
        }
        let mut text = vec![0u8; 4 * room];
        let length = unsafe { libc::readlink(to_wasi(&path).as_ptr(), text.as_mut_ptr().cast(), text.len()) };
        let target = from_wasi(&text[..usize::try_from(length).map_err(|_| errors::last())?]);
        let length = target.len().min(room);
        unsafe { copy_nonoverlapping(target.as_ptr(), out, length) };
        Ok(length as isize)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_utimensat(
    directory: c_int,
    path: *const c_char,
    times: *const timespec,
    flags: c_int,
) -> c_int {
    unsafe { through_wasi(directory, path, |path| libc::utimensat(AT_FDCWD, path, times, flags)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_futimens(number: c_int, times: *const timespec) -> c_int {
    as_c(|| Ok(unsafe { libc::utimensat(AT_FDCWD, to_wasi(&descriptors::path(number)?).as_ptr(), times, 0) }))
}

/// Defines a function as its `...at` form, with the current directory.
macro_rules! in_current_directory {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty = $call:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $result {
            unsafe { $call }
        }
    )*};
}

type Path = *const c_char;

in_current_directory! {
    fn __wrap_stat(path: Path, out: &mut libc::stat) -> c_int = __wrap_fstatat(AT_FDCWD, path, out, 0);
    fn __wrap_lstat(path: Path, out: &mut libc::stat) -> c_int =
        __wrap_fstatat(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW);
    fn __wrap_access(path: Path, access_mode: u32) -> c_int = __wrap_faccessat(AT_FDCWD, path, access_mode, 0);
    fn __wrap_mkdir(path: Path, mode: u32) -> c_int = __wrap_mkdirat(AT_FDCWD, path, mode);
    fn __wrap_unlink(path: Path) -> c_int = __wrap_unlinkat(AT_FDCWD, path, 0);
    fn __wrap_rmdir(path: Path) -> c_int = __wrap_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
    fn __wrap_rename(from: Path, to: Path) -> c_int = __wrap_renameat(AT_FDCWD, from, AT_FDCWD, to);
    fn __wrap_symlink(target: Path, path: Path) -> c_int = __wrap_symlinkat(target, AT_FDCWD, path);
    fn __wrap_readlink(path: Path, out: *mut u8, room: usize) -> isize =
        __wrap_readlinkat(AT_FDCWD, path, out, room);
}

/// `_toolbox` replaces `os.chdir`, with help from `os.path.realpath`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_getcwd(out: *mut u8, room: usize) -> *mut u8 {
    CURRENT_DIRECTORY.with_borrow(|directory| {
        if directory.len() >= room {
            errors::set_wasi(libc::ERANGE);
            return null_mut();
        }
        unsafe {
            copy_nonoverlapping(directory.as_ptr(), out, directory.len());
            *out.add(directory.len()) = 0;
        }
        out
    })
}

/// CPython would open a file this way to quote a line in a `SyntaxError`. `_toolbox` adds the line instead.
#[unsafe(no_mangle)]
extern "C" fn __wrap_fopen(_path: *const c_char, _mode: *const c_char) -> *mut libc::FILE {
    errors::set(ENOENT);
    null_mut()
}

struct Listing {
    rest: vec::IntoIter<(Vec<u8>, Kind)>,
    entry: Entry,
}

/// C's `dirent`.
#[repr(C)]
struct Entry {
    inode: u64,
    kind: u8,
    name: [u8; 1024],
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_opendir(path: *const c_char) -> Option<Box<Listing>> {
    let list = |path: Vec<u8>| {
        if bundle::covers(&path) { bundle::list(&path).ok_or(ENOENT) } else { system::list_folder(&path) }
    };
    let entries = unsafe { absolute(AT_FDCWD, path) }.and_then(list).map_err(errors::set).ok()?;
    Some(Box::new(Listing { rest: entries.into_iter(), entry: Entry { inode: 0, kind: 0, name: [0; _] } }))
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_readdir(listing: &mut Listing) -> Option<&Entry> {
    let (name, kind) = listing.rest.next()?;
    listing.entry.kind = match kind {
        Kind::File => libc::DT_REG,
        Kind::Directory => libc::DT_DIR,
        Kind::Link => libc::DT_LNK,
        Kind::Pipe | Kind::Device => libc::DT_UNKNOWN,
    };
    listing.entry.name[..name.len()].copy_from_slice(&name);
    listing.entry.name[name.len()] = 0;
    Some(&listing.entry)
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_closedir(_listing: Box<Listing>) -> c_int {
    0
}
