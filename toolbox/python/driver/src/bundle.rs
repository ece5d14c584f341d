//! The read-only files that python3 carries in its memory: the standard library and the time zones.

use std::cell::RefCell;
use std::collections::BTreeMap;

use system::{Kind, Status};

const DIRECTORIES: [&[u8]; 2] = [b"/usr/lib/python3.14", b"/usr/share/zoneinfo"];

thread_local!(static FILES: RefCell<BTreeMap<&'static [u8], &'static [u8]>> = const { RefCell::new(BTreeMap::new()) });

/// Adds a file. `entry` holds its path and then its contents, and is never freed.
#[unsafe(no_mangle)]
unsafe extern "C" fn bundle_file(entry: *const u8, path_length: usize, length: usize) {
    let (path, contents) =
        unsafe { std::slice::from_raw_parts(entry, path_length + length) }.split_at(path_length);
    FILES.with_borrow_mut(|files| files.insert(path, contents));
}

/// Whether the bundle answers for this path. Before the snapshot there is nothing else.
pub fn covers(path: &[u8]) -> bool {
    !crate::is_live() || DIRECTORIES.iter().any(|directory| path.starts_with(directory))
}

pub fn contents(path: &[u8]) -> Option<&'static [u8]> {
    FILES.with_borrow(|files| files.get(path).copied())
}

pub fn status(path: &[u8]) -> Option<Status> {
    let (kind, mode, size) = match contents(path) {
        Some(contents) => (Kind::File, 0o644, contents.len() as u64),
        None if below(path, 1).is_empty() => return None,
        None => (Kind::Directory, 0o755, 4096),
    };
    Some(Status { kind, mode, size, links: 1, inode: 0, modified_ns: 0 })
}

pub fn list(directory: &[u8]) -> Option<Vec<(Vec<u8>, Kind)>> {
    let entry = |rest: &[u8]| match rest.iter().position(|&byte| byte == b'/') {
        Some(slash) => (rest[..slash].to_vec(), Kind::Directory),
        None => (rest.to_vec(), Kind::File),
    };
    let mut entries: Vec<_> = below(directory, usize::MAX).into_iter().map(entry).collect();
    entries.dedup();
    (!entries.is_empty()).then_some(entries)
}

/// The paths of the files under `directory`, relative to it.
fn below(directory: &[u8], most: usize) -> Vec<&'static [u8]> {
    let prefix = [directory.strip_suffix(b"/").unwrap_or(directory), b"/"].concat();
    FILES.with_borrow(|files| {
        let from_prefix = (std::ops::Bound::Included(&prefix[..]), std::ops::Bound::Unbounded);
        let paths = files.range::<[u8], _>(from_prefix).map(|(&path, _)| path);
        paths.map_while(|path| path.strip_prefix(&prefix[..])).take(most).collect()
    })
}
