//! Python's file descriptors. Each stands for one of the host's, so a child process can share it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::slice;

use libc::{
    O_APPEND, O_CREAT, O_DIRECTORY, O_EXCL, O_NOFOLLOW, O_NONBLOCK, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY,
    off_t,
};
use system::errno::*;
use system::{Fd, Kind, OpenMode, Status, Whence};

use crate::errors::{self, Result, as_c};
use crate::{bundle, is_live, paths, platform};

/// The most that one host call moves, which bounds what the host allocates for it.
const LARGEST_TRANSFER: usize = 1 << 20;
const MAX_DESCRIPTORS: usize = 1024;

#[derive(Clone)]
enum Source {
    Host(Fd),
    Bundled(Cursor<&'static [u8]>),
    Directory,
}

#[derive(Clone)]
struct Descriptor {
    source: Source,
    /// Empty for pipes and inherited descriptors.
    path: Vec<u8>,
    flags: c_int,
}

thread_local!(static TABLE: RefCell<BTreeMap<c_int, Descriptor>> = const { RefCell::new(BTreeMap::new()) });

fn nameless(fd: Fd, flags: c_int) -> Descriptor {
    Descriptor { source: Source::Host(fd), path: Vec::new(), flags }
}

/// Starts the table with the descriptors that the process inherited.
pub fn adopt(inherited: impl IntoIterator<Item = Fd>) {
    TABLE.set(inherited.into_iter().map(|fd| (fd as c_int, nameless(fd, O_RDWR))).collect());
}

fn insert(descriptor: Descriptor) -> Result<c_int> {
    TABLE.with_borrow_mut(|table| {
        let Some(number) = (0..MAX_DESCRIPTORS as c_int).find(|number| !table.contains_key(number)) else {
            release(descriptor);
            return Err(EMFILE);
        };
        table.insert(number, descriptor);
        Ok(number)
    })
}

fn release(descriptor: Descriptor) {
    if let Source::Host(fd) = descriptor.source {
        system::close(fd);
    }
}

fn with<T>(number: c_int, action: impl FnOnce(&mut Descriptor) -> Result<T>) -> Result<T> {
    TABLE.with_borrow_mut(|table| action(table.get_mut(&number).ok_or(EBADF)?))
}

pub fn host(number: c_int) -> Result<Fd> {
    with(number, |descriptor| match descriptor.source {
        Source::Host(fd) => Ok(fd),
        Source::Bundled(_) | Source::Directory => Err(EBADF),
    })
}

pub fn path(number: c_int) -> Result<Vec<u8>> {
    with(number, |descriptor| Ok(descriptor.path.clone()))
}

/// Whether anything but the standard streams is open for writing.
pub fn any_writable() -> bool {
    TABLE.with_borrow(|table| table.range(3..).any(|(_, descriptor)| descriptor.flags & O_WRONLY != 0))
}

pub fn pipe() -> Result<(c_int, c_int)> {
    let (reader, writer) = system::pipe()?;
    Ok((insert(nameless(reader, O_RDONLY))?, insert(nameless(writer, O_WRONLY))?))
}

/// `dup2`, or `dup` without a target.
pub fn duplicate(number: c_int, target: Option<c_int>) -> Result<c_int> {
    let mut copy = with(number, |descriptor| Ok(descriptor.clone()))?;
    if let Source::Host(fd) = &mut copy.source {
        *fd = system::duplicate(*fd)?;
    }
    let Some(target) = target else { return insert(copy) };
    if let Some(replaced) = TABLE.with_borrow_mut(|table| table.insert(target, copy)) {
        release(replaced);
    }
    Ok(target)
}

fn open(path: &[u8], flags: c_int, mode: u32) -> Result<Source> {
    let has = |mask| flags & mask == mask;
    if bundle::covers(path) {
        let contents = bundle::contents(path).ok_or(ENOENT)?;
        return if has(O_WRONLY) { Err(EROFS) } else { Ok(Source::Bundled(Cursor::new(contents))) };
    }
    let existing = match system::stat(path, !has(O_NOFOLLOW)) {
        _ if has(O_CREAT | O_EXCL) => {
            system::open(path, OpenMode::CreateNew).map(system::close).map(|()| None)?
        }
        Ok(status) => Some(status.kind),
        Err(ENOENT) if has(O_CREAT) => None,
        Err(error) => return Err(error),
    };
    match existing {
        Some(Kind::Link) => return Err(ELOOP),
        Some(Kind::Directory) if has(O_WRONLY) => return Err(EISDIR),
        Some(Kind::Directory) => return Ok(Source::Directory),
        _ if has(O_DIRECTORY) => return Err(ENOTDIR),
        _ => {}
    }
    let simple = match flags & (O_RDWR | O_APPEND | O_TRUNC) {
        O_RDONLY if existing.is_some() => Some(OpenMode::Read),
        both if both == O_WRONLY | O_TRUNC => Some(OpenMode::Truncate),
        both if both == O_WRONLY | O_APPEND => Some(OpenMode::Append),
        _ => None,
    };
    let fd = system::open(path, simple.unwrap_or(OpenMode::ReadWrite))?;
    if simple.is_none() && has(O_TRUNC) && existing == Some(Kind::File) {
        system::resize(fd, 0)?;
    }
    if existing.is_none() && mode != 0o666 {
        system::set_mode(path, mode & !system::umask(None))?;
    }
    Ok(Source::Host(fd))
}

pub fn status(number: c_int) -> Result<Status> {
    with(number, |descriptor| match descriptor.source {
        // The snapshot's standard streams will be reused for whatever a command is given.
        Source::Host(_) if !is_live() => {
            Ok(Status { kind: Kind::Pipe, mode: 0o600, size: 0, links: 1, inode: 0, modified_ns: 0 })
        }
        Source::Host(fd) => system::stat_fd(fd),
        Source::Bundled(_) | Source::Directory => paths::status(&descriptor.path, true),
    })
}

fn read(number: c_int, buffer: &mut [u8]) -> Result<usize> {
    with(number, |descriptor| match &mut descriptor.source {
        _ if descriptor.flags & O_RDONLY == 0 => Err(EBADF),
        _ if buffer.is_empty() => Ok(0),
        &mut Source::Host(fd) => {
            if descriptor.flags & O_NONBLOCK != 0 && !system::poll(&[(fd, false)], Some(0))[0] {
                return Err(EAGAIN);
            }
            let bytes = system::read(fd, buffer.len().min(LARGEST_TRANSFER) as u32, None)?;
            buffer[..bytes.len()].copy_from_slice(&bytes);
            Ok(bytes.len())
        }
        Source::Bundled(contents) => contents.read(buffer).or(Err(EIO)),
        Source::Directory => Err(EISDIR),
    })
}

fn write(number: c_int, bytes: &[u8]) -> Result<usize> {
    let (fd, flags) = (host(number)?, with(number, |descriptor| Ok(descriptor.flags))?);
    if flags & O_WRONLY == 0 {
        return Err(EBADF);
    }
    // The host has no mode that both reads and appends.
    if flags & (O_RDONLY | O_APPEND) == O_RDONLY | O_APPEND {
        system::seek(fd, 0, Whence::End)?;
    }
    let written = bytes.chunks(LARGEST_TRANSFER).try_for_each(|chunk| system::write(fd, chunk));
    if written == Err(EPIPE) {
        platform::signal_broken_pipe();
    }
    written.map(|()| bytes.len())
}

fn seek(number: c_int, offset: off_t, whence: c_int) -> Result<off_t> {
    let (whence, position) = match whence {
        libc::SEEK_SET => (Whence::Start, SeekFrom::Start(offset.try_into().or(Err(EINVAL))?)),
        libc::SEEK_CUR => (Whence::Current, SeekFrom::Current(offset)),
        libc::SEEK_END => (Whence::End, SeekFrom::End(offset)),
        _ => return Err(EINVAL),
    };
    let reached = with(number, |descriptor| match &mut descriptor.source {
        Source::Host(_) if !is_live() => Err(ESPIPE),
        Source::Host(fd) => system::seek(*fd, offset, whence),
        Source::Bundled(contents) => contents.seek(position).or(Err(EINVAL)),
        Source::Directory => Ok(0),
    });
    Ok(reached? as off_t)
}

/// Transfers at `offset` and goes back.
fn at_offset(number: c_int, offset: off_t, transfer: impl FnOnce() -> Result<usize>) -> Result<isize> {
    let before = seek(number, 0, libc::SEEK_CUR)?;
    seek(number, offset, libc::SEEK_SET)?;
    let count = transfer();
    seek(number, before, libc::SEEK_SET)?;
    Ok(count? as isize)
}

// WebAssembly passes a function's variable arguments as one pointer, here `rest`.

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_openat(
    directory: c_int,
    path: *const c_char,
    flags: c_int,
    rest: *const u32,
) -> c_int {
    as_c(|| {
        let path = unsafe { paths::absolute(directory, path)? };
        let mode = if flags & O_CREAT == 0 { 0 } else { unsafe { *rest } };
        insert(Descriptor { source: open(&path, flags, mode)?, path, flags })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_open(path: *const c_char, flags: c_int, rest: *const u32) -> c_int {
    unsafe { __wrap_openat(libc::AT_FDCWD, path, flags, rest) }
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_close(number: c_int) -> c_int {
    as_c(|| TABLE.with_borrow_mut(|table| table.remove(&number)).map(release).map(|()| 0).ok_or(EBADF))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_read(number: c_int, buffer: *mut u8, length: usize) -> isize {
    as_c(|| Ok(read(number, unsafe { slice::from_raw_parts_mut(buffer, length) })? as isize))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_write(number: c_int, bytes: *const u8, length: usize) -> isize {
    as_c(|| Ok(write(number, unsafe { slice::from_raw_parts(bytes, length) })? as isize))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_pread(number: c_int, buffer: *mut u8, length: usize, offset: off_t) -> isize {
    as_c(|| at_offset(number, offset, || read(number, unsafe { slice::from_raw_parts_mut(buffer, length) })))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_pwrite(number: c_int, bytes: *const u8, length: usize, offset: off_t) -> isize {
    as_c(|| at_offset(number, offset, || write(number, unsafe { slice::from_raw_parts(bytes, length) })))
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_lseek(number: c_int, offset: off_t, whence: c_int) -> off_t {
    as_c(|| seek(number, offset, whence))
}

/// What the C library's header makes of `lseek(number, 0, SEEK_CUR)`.
#[unsafe(no_mangle)]
extern "C" fn __wrap___wasilibc_tell(number: c_int) -> off_t {
    __wrap_lseek(number, 0, libc::SEEK_CUR)
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_ftruncate(number: c_int, size: off_t) -> c_int {
    as_c(|| system::resize(host(number)?, size.try_into().or(Err(EINVAL))?).map(|()| 0))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_truncate(path: *const c_char, size: off_t) -> c_int {
    let number = unsafe { __wrap_open(path, O_WRONLY, std::ptr::null()) };
    if number < 0 {
        return number;
    }
    __wrap_ftruncate(number, size).min(__wrap_close(number))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_fstat(number: c_int, out: &mut libc::stat) -> c_int {
    as_c(|| status(number).map(|status| paths::describe(&status, out)))
}

/// An episode's files do not outlive a crash, so there is nothing to wait for.
#[unsafe(no_mangle)]
extern "C" fn __wrap_fsync(number: c_int) -> c_int {
    as_c(|| with(number, |_| Ok(0)))
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_fdatasync(number: c_int) -> c_int {
    __wrap_fsync(number)
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_posix_fadvise(_number: c_int, _offset: off_t, _length: off_t, _advice: c_int) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_isatty(_number: c_int) -> c_int {
    errors::set(EINVAL);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_fcntl(number: c_int, command: c_int, rest: *const c_int) -> c_int {
    const CLOSE_ON_EXEC: c_int = 1;
    as_c(|| match command {
        // A child gets only the descriptors that it is given.
        libc::F_GETFD => with(number, |_| Ok(CLOSE_ON_EXEC)),
        libc::F_SETFD => with(number, |_| Ok(0)),
        libc::F_GETFL => with(number, |descriptor| Ok(descriptor.flags)),
        libc::F_SETFL => set_nonblocking(number, unsafe { *rest } & O_NONBLOCK != 0),
        _ => Err(EINVAL),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_ioctl(number: c_int, request: c_int, rest: *const *const c_int) -> c_int {
    as_c(
        || {
            if request == libc::FIONBIO {
                set_nonblocking(number, unsafe { **rest } != 0)
            } else {
                Err(EINVAL)
            }
        },
    )
}

fn set_nonblocking(number: c_int, on: bool) -> Result<c_int> {
    with(number, |descriptor| {
        descriptor.flags = if on { descriptor.flags | O_NONBLOCK } else { descriptor.flags & !O_NONBLOCK };
        Ok(0)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_poll(requests: *mut libc::pollfd, count: usize, timeout_ms: c_int) -> c_int {
    // The `selectors` module tries the call when it is imported.
    if !is_live() {
        return 0;
    }
    let requests = if count == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(requests, count) } };
    as_c(|| {
        let watch = |request: &libc::pollfd| Ok((host(request.fd)?, request.events & libc::POLLOUT != 0));
        let watched: Vec<_> = requests.iter().map(watch).collect::<Result<_>>()?;
        let ready = system::poll(&watched, timeout_ms.try_into().ok());
        for (request, &ready) in requests.iter_mut().zip(&ready) {
            request.revents = if ready { request.events } else { 0 };
        }
        Ok(ready.iter().filter(|&&ready| ready).count() as c_int)
    })
}
