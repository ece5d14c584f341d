//! Host access to the sandbox's files. The kernel resolves each path within the sandbox's root.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, ResolveFlags, fstatvfs, mkdirat, openat2, unlinkat};
use rustix::io::Errno;

pub struct Root(pub File);

/// The used bytes and inodes of a file system.
#[derive(Clone, Copy, Default)]
pub struct DiskUsage {
    pub bytes: u64,
    pub files: u64,
}

impl Root {
    fn open(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        let mode = if flags.contains(OFlags::CREATE) { Mode::from(0o644) } else { Mode::empty() };
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        // Without NONBLOCK, opening a named pipe would block indefinitely.
        let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        loop {
            match openat2(&self.0, path, flags, mode, resolve) {
                // A concurrent rename anywhere on the machine makes a lookup of `..` fail with EAGAIN.
                Err(Errno::AGAIN) if path.components().any(|part| part.as_os_str() == "..") => {}
                result => return Ok(result?.into()),
            }
        }
    }

    /// Opens a regular file outside /proc. The host has permissions on /proc and devices that the agent lacks.
    pub fn open_file(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        let file = self.open(path, flags)?;
        let kind = file.metadata()?.file_type();
        if kind.is_dir() {
            Err(Errno::ISDIR.into())
        } else if !kind.is_file() || rustix::fs::fstatfs(&file)?.f_type == rustix::fs::PROC_SUPER_MAGIC {
            Err(Errno::ACCESS.into())
        } else {
            Ok(file)
        }
    }

    pub fn open_directory(&self, path: impl AsRef<Path>) -> io::Result<DirectoryHandle> {
        self.open(path.as_ref(), OFlags::DIRECTORY).map(DirectoryHandle)
    }

    /// Like `open_directory`, but fails if `path` is a symlink.
    pub fn open_directory_no_follow(&self, path: impl AsRef<Path>) -> io::Result<DirectoryHandle> {
        self.open(path.as_ref(), OFlags::DIRECTORY | OFlags::NOFOLLOW).map(DirectoryHandle)
    }

    pub fn read(&self, path: impl AsRef<Path>, max_bytes: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let file = self.open_file(path.as_ref(), OFlags::RDONLY)?;
        file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > max_bytes { Err(Errno::FBIG.into()) } else { Ok(bytes) }
    }

    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8]) -> io::Result<()> {
        let path = path.as_ref();
        self.create_parents(path)?;
        self.open_file(path, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?.write_all(bytes)
    }

    fn create_parents(&self, path: &Path) -> io::Result<()> {
        let Some(parent) = path.parent() else { return Ok(()) };
        match (self.open_directory(parent), parent.parent().zip(parent.file_name())) {
            (Err(error), Some((grandparent, name))) if error.kind() == io::ErrorKind::NotFound => {
                self.create_parents(parent)?;
                Ok(mkdirat(self.open_directory(grandparent)?.0, name, Mode::from(0o755))?)
            }
            (result, _) => result.map(drop),
        }
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
        Ok(unlinkat(self.open_directory(parent)?.0, name, AtFlags::empty())?)
    }
}

pub struct DirectoryHandle(File);

impl DirectoryHandle {
    /// A host path of the directory, valid until `self` is dropped.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}/.", self.0.as_raw_fd()).into()
    }

    /// Returns the usage of the file system that contains the directory.
    pub fn get_disk_usage(&self) -> io::Result<DiskUsage> {
        let disk = fstatvfs(&self.0)?;
        let bytes = (disk.f_blocks - disk.f_bfree) * disk.f_frsize;
        Ok(DiskUsage { bytes, files: disk.f_files - disk.f_ffree })
    }
}
