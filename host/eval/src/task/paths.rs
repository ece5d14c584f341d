//! Finds and walks the files of a task.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use forge_util::{IoContext, Result};
use walkdir::WalkDir;

use super::error::TaskError;

/// Without a limit, walkdir holds a descriptor for each level, and a guest chooses the depth.
const MAX_OPEN_DIRECTORIES: usize = 10;

/// Returns the entry of `directory` that has one of `names`, in any letter case.
pub fn find_entry(directory: &Path, names: &[&str]) -> Option<PathBuf> {
    let is_match = |entry: &DirEntry| names.iter().any(|name| entry.file_name().eq_ignore_ascii_case(name));
    let exact = names.iter().map(|name| directory.join(name)).find(|path| path.exists());
    exact.or_else(|| Some(directory.read_dir().ok()?.flatten().find(is_match)?.path()))
}

/// Walks the entries below `root` in name order, without following symlinks.
pub fn walk_tree(root: &Path) -> impl Iterator<Item = Result<walkdir::DirEntry>> {
    let walk = WalkDir::new(root).min_depth(1).max_open(MAX_OPEN_DIRECTORIES).sort_by_file_name();
    walk.into_iter().map(move |entry| entry.map_err(std::io::Error::from).reading(root))
}

/// Fails if `path` resolves outside `root`. A symlink in a task must not send the user's files to a model.
pub fn check_inside(root: &Path, path: &Path) -> Result<()> {
    if !path.canonicalize().reading(path)?.starts_with(root.canonicalize().reading(root)?) {
        return Err(TaskError::OutsideTask { path: path.into(), root: root.into() }.into());
    }
    Ok(())
}
