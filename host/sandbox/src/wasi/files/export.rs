//! Copies a directory of the guest's file tree to the host.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, OpenOptions};
use forge_util::{IoContext, Result};

use super::{FileKind, FileTree, NodeId, Status};
use crate::SandboxError;

#[derive(Clone, Copy)]
pub enum ModePolicy {
    Exact,
    /// The owner can read everything, and remove it.
    Accessible,
}

/// Creates `directory` if it is missing, and fails if it has entries.
pub fn require_empty(directory: &Path) -> Result<()> {
    fs::create_dir_all(directory).writing(directory)?;
    match fs::read_dir(directory).writing(directory)?.next() {
        Some(_) => Err(SandboxError::DirectoryNotEmpty { path: directory.into() }.into()),
        None => Ok(()),
    }
}

impl FileTree {
    /// Loads every mounted directory at or below `directory`, so that files that the host adds later are excluded.
    pub fn load_recursively(&mut self, directory: NodeId) {
        let mut pending = vec![directory];
        while let Some(id) = pending.pop() {
            if let Ok(directory) = self.load_directory(id) {
                pending.extend(directory.entries.values().map(|entry| entry.node));
            }
        }
    }

    /// `to` must be an empty directory. Nothing is written through a symlink or over an existing file.
    pub fn export(&mut self, directory: NodeId, to: &Path, modes: ModePolicy) -> Result<()> {
        let root = Dir::open_ambient_dir(to, cap_std::ambient_authority()).writing(to)?;
        // Hard links are preserved, because copying each one could multiply the size that the quota allowed.
        let mut first_paths = HashMap::new();
        let mut directories = Vec::new();
        let mut pending = vec![(PathBuf::new(), directory)];
        while let Some((path, id)) = pending.pop() {
            let result = self.stat(id).map_err(io::Error::from).and_then(|status| {
                if let Some(first) = first_paths.get(&id) {
                    return root.hard_link(first, &root, &path);
                }
                match status.kind {
                    FileKind::Directory => {
                        if id != directory {
                            root.create_dir(&path)?;
                            directories.push((path.clone(), status));
                        }
                        for (name, entry) in &self.load_directory(id)?.entries {
                            pending.push((path.join(OsStr::from_bytes(name)), entry.node));
                        }
                    }
                    FileKind::File => {
                        let file = root.open_with(&path, OpenOptions::new().write(true).create_new(true))?;
                        let mut file = file.into_std();
                        self.copy_out(id, status.size, &mut file)?;
                        set_metadata(&file, &status, modes)?;
                        if status.links > 1 {
                            first_paths.insert(id, path.clone());
                        }
                    }
                    FileKind::Link => root.symlink_contents(OsStr::from_bytes(self.read_link(id)?), &path)?,
                    FileKind::Pipe | FileKind::Device => {}
                }
                Ok(())
            });
            self.host_error.take().map_or(Ok(()), Err)?;
            result.writing(&to.join(&path))?;
        }
        // Directory modes are set last and deepest first, because a mode may forbid writing the directory's entries.
        for (path, status) in directories.iter().rev() {
            let result = root.open(path).and_then(|file| set_metadata(&file.into_std(), status, modes));
            result.writing(&to.join(path))?;
        }
        Ok(())
    }
}

fn set_metadata(file: &File, status: &Status, modes: ModePolicy) -> io::Result<()> {
    let added_bits = match (modes, status.kind) {
        (ModePolicy::Exact, _) => 0,
        (ModePolicy::Accessible, FileKind::Directory) => 0o700,
        (ModePolicy::Accessible, _) => 0o400,
    };
    // No set-user-id or set-group-id program leaves the sandbox.
    let mode_mask = if status.kind == FileKind::Directory { 0o3777 } else { 0o777 };
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_nanos(status.modified_ns.max(0) as u64))?;
    file.set_permissions(Permissions::from_mode(status.mode & mode_mask | added_bits))
}
