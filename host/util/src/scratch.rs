//! Scratch directories. Each process creates them under one root that it locks, so an unlocked root belongs to a dead
//! process and can be removed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Mutex;

use tempfile::{Builder, TempDir};

use crate::{IoContext, Result, lock};

const PREFIX: &str = "skill-forge-scratch-";

/// The root, and the handle that holds its lock.
static ROOT: Mutex<Option<(TempDir, File)>> = Mutex::new(None);

/// Creates a directory of mode 0700 that is removed on drop.
pub fn create_scratch_dir() -> Result<TempDir> {
    let mut root = lock(&ROOT);
    let (root, _) = match &mut *root {
        Some(root) => root,
        none => none.insert(create_root(&std::env::temp_dir()).writing(&std::env::temp_dir())?),
    };
    private_directory_builder().tempdir_in(root.path()).writing(root.path())
}

/// Removes every scratch directory of this process. Call it just before exit.
pub fn remove_scratch() {
    lock(&ROOT).take();
}

fn private_directory_builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(PREFIX).permissions(fs::Permissions::from_mode(0o700));
    builder
}

fn create_root(parent: &Path) -> io::Result<(TempDir, File)> {
    loop {
        let root = private_directory_builder().tempdir_in(parent)?;
        // Until the root is locked, another process may remove it as abandoned.
        match File::open(root.path()).and_then(|lock_file| lock_file.lock().map(|()| lock_file)) {
            Ok(lock_file) if root.path().exists() => {
                remove_abandoned(parent, lock_file.metadata()?.uid());
                return Ok((root, lock_file));
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
}

fn remove_abandoned(parent: &Path, uid: u32) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let is_scratch_root = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == uid);
        if is_scratch_root
            && let Ok(root) = File::open(entry.path())
            && root.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unlocked_roots_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let (in_use, _lock_file) = create_root(parent.path()).unwrap();
        let abandoned = create_root(parent.path()).unwrap().0.keep();
        fs::write(abandoned.join("left"), "behind").unwrap();
        create_root(parent.path()).unwrap();
        assert!(in_use.path().exists() && !abandoned.exists());
    }
}
