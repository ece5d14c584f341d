//! Copies a directory into or out of a sandbox. Symlinks are copied and never followed, even if they change meanwhile.

use std::collections::hash_map::{Entry, HashMap};
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, open, readlinkat, seek};
use rustix::io::Errno;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From the user's directory, which is only read.
    In,
    /// From the sandbox, with the modes that the agent left.
    Out,
    /// From the sandbox, with modes that let the user read and remove everything.
    OutAccessible,
}

struct Copier {
    direction: Direction,
    /// The first copy of each file with several hard links, by device and inode.
    first_copies: HashMap<(u64, u64), PathBuf>,
}

/// Copies the entries of `from` into the directory `to`. Pipes, sockets and devices are skipped.
pub fn copy_tree(from: &Path, to: &Path, direction: Direction) -> io::Result<()> {
    Copier { direction, first_copies: HashMap::new() }.copy_directory(from, to)
}

impl Copier {
    fn copy_directory(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let names = fs::read_dir(from)?.map(|entry| Ok(entry?.file_name()));
        let names: Vec<_> = names.collect::<io::Result<_>>()?;
        names.iter().try_for_each(|name| self.copy_entry(&from.join(name), &to.join(name)))
    }

    fn copy_entry(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let handle = File::from(open(from, flags, Mode::empty())?);
        let metadata = handle.metadata()?;
        if metadata.is_symlink() {
            return symlink(std::ffi::OsStr::from_bytes(readlinkat(&handle, "", Vec::new())?.as_bytes()), to);
        }
        if !metadata.is_dir() && !metadata.is_file() {
            return Ok(());
        }
        if metadata.is_file() && metadata.nlink() > 1 {
            match self.first_copies.entry((metadata.dev(), metadata.ino())) {
                Entry::Occupied(first) => return fs::hard_link(first.get(), to),
                Entry::Vacant(slot) => slot.insert(to.to_owned()),
            };
        }

        let from = PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()));
        let (mode, read_bits) = (metadata.mode() & 0o777, if metadata.is_dir() { 0o500 } else { 0o400 });
        let is_locked = self.direction != Direction::In && mode & read_bits != read_bits;
        if is_locked {
            fs::set_permissions(&from, PermissionsExt::from_mode(mode | read_bits))?;
        }
        let copy = if metadata.is_dir() {
            fs::create_dir(to).and_then(|()| self.copy_directory(&from, to)).and_then(|()| File::open(to))
        } else {
            copy_file(&from, to, &metadata)
        };
        if is_locked {
            fs::set_permissions(&from, metadata.permissions())?;
        }
        let copy = copy?;
        let added_bits = if self.direction == Direction::OutAccessible { read_bits | 0o200 } else { 0 };
        copy.set_modified(metadata.modified()?)?;
        copy.set_permissions(PermissionsExt::from_mode(mode | added_bits))
    }
}

/// Preserves holes: the disk limit does not count them, so they must not use space on the host.
fn copy_file(from: &Path, to: &Path, metadata: &Metadata) -> io::Result<File> {
    let (mut source, mut copy) = (File::open(from)?, File::create_new(to)?);
    if metadata.blocks() * 512 >= metadata.len() {
        io::copy(&mut source.take(metadata.len()), &mut copy)?;
        return Ok(copy);
    }
    let mut end = 0;
    loop {
        let start = match seek(&source, rustix::fs::SeekFrom::Data(end)) {
            Err(Errno::NXIO) => break,
            start => start?,
        };
        end = seek(&source, rustix::fs::SeekFrom::Hole(start))?;
        source.seek(SeekFrom::Start(start))?;
        copy.seek(SeekFrom::Start(start))?;
        io::copy(&mut (&source).take(end - start), &mut copy)?;
    }
    copy.set_len(metadata.len())?;
    Ok(copy)
}
