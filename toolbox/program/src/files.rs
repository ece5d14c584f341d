//! The file system, with Linux's error numbers and permission bits.

use std::{fs, io};

use system::{Errno, Fd, Kind, OpenMode, Status, errno};

use crate::text;

pub fn absolute(path: &str) -> Vec<u8> {
    match path.starts_with('/') || path.is_empty() {
        true => text::to_bytes(path).into_owned(),
        false => text::to_bytes(&join(&current_directory(), path)).into_owned(),
    }
}

pub fn current_directory() -> String {
    std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned()
}

/// Gives a result from `std` Linux's error number.
pub fn checked<T>(result: io::Result<T>) -> Result<T, Errno> {
    result.map_err(|error| errno::from_io(&error).unwrap_or(errno::EIO))
}

pub fn open(path: &str, mode: OpenMode) -> Result<Fd, Errno> {
    system::open(&absolute(path), mode)
}

pub fn stat(path: &str, follow: bool) -> Result<Status, Errno> {
    system::stat(&absolute(path), follow)
}

pub fn is_directory(path: &str) -> bool {
    stat(path, true).is_ok_and(|status| status.kind == Kind::Directory)
}

pub fn exists(path: &str) -> bool {
    stat(path, false).is_ok()
}

/// The entries of a directory in byte order, without `.` and `..`.
pub fn list(path: &str) -> Result<Vec<(String, Kind)>, Errno> {
    Ok(system::list_folder(&absolute(path))?
        .into_iter()
        .map(|(name, kind)| (text::from_vec(name), kind))
        .collect())
}

pub fn set_mode(path: &str, mode: u32) -> Result<(), Errno> {
    system::set_mode(&absolute(path), mode)
}

pub fn set_modified(path: &str, nanoseconds: i64) -> Result<(), Errno> {
    let since_epoch = u64::try_from(nanoseconds).unwrap_or_else(|_| crate::gap("a file time before 1970"));
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_nanos(since_epoch);
    checked(fs::File::open(path).and_then(|file| file.set_times(fs::FileTimes::new().set_modified(time))))
}

pub fn make_directory(path: &str) -> Result<(), Errno> {
    checked(fs::create_dir(path))
}

pub fn remove_file(path: &str) -> Result<(), Errno> {
    checked(fs::remove_file(path))
}

pub fn remove_directory(path: &str) -> Result<(), Errno> {
    checked(fs::remove_dir(path))
}

pub fn rename(from: &str, to: &str) -> Result<(), Errno> {
    checked(fs::rename(from, to))
}

pub fn hard_link(target: &str, path: &str) -> Result<(), Errno> {
    checked(fs::hard_link(target, path))
}

#[expect(deprecated, reason = "its replacement for WASI is not stable")]
pub fn symbolic_link(target: &str, path: &str) -> Result<(), Errno> {
    checked(fs::soft_link(target, path))
}

pub fn read_link(path: &str) -> Result<String, Errno> {
    checked(fs::read_link(path)).map(|target| target.to_string_lossy().into_owned())
}

pub fn write(path: &str, bytes: &[u8]) -> Result<(), Errno> {
    let fd = open(path, OpenMode::Truncate)?;
    let written = system::write(fd, bytes);
    system::close(fd);
    written
}

pub fn join(directory: &str, name: &str) -> String {
    [directory, if directory.ends_with('/') { "" } else { "/" }, name].concat()
}

/// `path` without trailing slashes, unless it is the root.
pub fn trim_slashes(path: &str) -> &str {
    &path[..path.trim_end_matches('/').len().max(usize::from(path.starts_with('/')))]
}

pub fn base_name(path: &str) -> &str {
    match trim_slashes(path) {
        "/" => "/",
        path => path.rsplit('/').next().unwrap_or(path),
    }
}

pub fn parent(path: &str) -> &str {
    trim_slashes(path).rfind('/').map_or(".", |at| trim_slashes(&path[..=at]))
}

/// Which parts of a path must exist for [`resolve`].
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    All,
    AllButLast,
    None,
}

/// The absolute path without `.`, `..` and, with `follow`, symbolic links.
pub fn resolve(path: &str, existing: Existing, follow: bool) -> Result<String, Errno> {
    const MAX_LINKS: usize = 40;
    let parts =
        |path: &str| path.rsplit('/').filter(|part| !part.is_empty()).map(String::from).collect::<Vec<_>>();
    if path.is_empty() {
        return Err(errno::ENOENT);
    }
    let mut pending = parts(&text::from_vec(absolute(path)));
    let (mut resolved, mut links) = (String::from("/"), 0);
    while let Some(part) = pending.pop() {
        let next = match part.as_str() {
            "." => continue,
            ".." => parent(&resolved).to_owned(),
            _ => join(&resolved, &part),
        };
        match stat(&next, !follow).map(|status| status.kind) {
            Ok(Kind::Link) if links == MAX_LINKS => return Err(errno::ELOOP),
            Ok(Kind::Link) => {
                let target = read_link(&next)?;
                if target.starts_with('/') {
                    resolved.truncate(1);
                }
                pending.extend(parts(&target));
                links += 1;
                continue;
            }
            _ if existing == Existing::None => {}
            Ok(Kind::File) if !pending.is_empty() || path.ends_with('/') => return Err(errno::ENOTDIR),
            Err(errno::ENOENT) if existing == Existing::AllButLast && (pending.is_empty() || !follow) => {}
            Err(error) => return Err(error),
            Ok(_) => {}
        }
        resolved = next;
    }
    Ok(resolved)
}

/// The way from the directory `base` to `path`. Both are resolved.
pub fn relative(path: &str, base: &str) -> String {
    let [path, base] =
        [path, base].map(|path| path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>());
    let shared = path.iter().zip(&base).take_while(|(left, right)| left == right).count();
    let parts = [&vec![".."; base.len() - shared], &path[shared..]].concat();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}

/// Makes `directory` the current directory.
pub fn enter(directory: &str) -> Result<(), Errno> {
    checked(std::env::set_current_dir(resolve(directory, Existing::All, true)?))
}
