//! File contents: in the mounted directory until modified, then in memory if small, or else in the scratch directory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;

use cap_std::fs::{Dir, OpenOptions};
use forge_util::limits::{KIB, MIB};
use tempfile::TempDir;

use super::{Body, FileTree, NodeId};
use crate::wasi::{Errno, SysResult};

const MAX_INLINE_BYTES: u64 = 256 * KIB;
const MAX_MEMORY_BYTES: u64 = 8 * MIB;
/// The maximum number of open host files, independent of how many files the guests have open.
const MAX_OPEN_FILES: usize = 12;

pub enum Content {
    Mounted,
    Memory(Vec<u8>),
    /// In the scratch directory, with the node id as the file name.
    Scratch,
}

#[derive(Default)]
pub struct Storage {
    pub bytes_left: u64,
    pub in_memory: u64,
    /// Created on first use.
    scratch: Option<(Dir, TempDir)>,
    open: VecDeque<(NodeId, File)>,
}

impl Storage {
    /// Symlink targets cannot spill to disk, so they have a separate memory limit.
    pub fn check_link_quota(&self, target: &[u8]) -> SysResult<()> {
        if self.in_memory + target.len() as u64 > 4 * MAX_MEMORY_BYTES { Err(Errno::NoSpace) } else { Ok(()) }
    }

    fn open_scratch(&mut self, id: NodeId) -> io::Result<File> {
        let (directory, _) = match &mut self.scratch {
            Some(scratch) => scratch,
            slot => {
                let directory = forge_util::files::create_scratch_dir().map_err(io::Error::other)?;
                let handle = Dir::open_ambient_dir(directory.path(), cap_std::ambient_authority())?;
                slot.insert((handle, directory))
            }
        };
        let options = OpenOptions::new().read(true).write(true).create(true).clone();
        Ok(directory.open_with(id.to_string(), &options)?.into_std())
    }
}

impl FileTree {
    pub fn size(&mut self, id: NodeId) -> SysResult<u64> {
        Ok(self.load_metadata(id)?.size)
    }

    pub fn read(&mut self, id: NodeId, offset: u64, max_bytes: usize) -> SysResult<Vec<u8>> {
        let size = self.size(id)?;
        let length = size.saturating_sub(offset).min(max_bytes as u64) as usize;
        match self.content(id)? {
            _ if length == 0 => Ok(Vec::new()),
            Content::Memory(bytes) => Ok(bytes[offset as usize..][..length].to_vec()),
            Content::Mounted | Content::Scratch => {
                let mut bytes = vec![0; length];
                self.with_host_file(id, |file| file.read_exact_at(&mut bytes, offset))?;
                Ok(bytes)
            }
        }
    }

    pub fn write(&mut self, id: NodeId, offset: u64, data: &[u8]) -> SysResult<()> {
        if data.is_empty() {
            return Ok(());
        }
        let end = offset.checked_add(data.len() as u64).ok_or(Errno::TooLarge)?;
        let size = self.size(id)?.max(end);
        self.reserve_size(id, size)?;
        if let Content::Memory(bytes) = self.content(id)? {
            bytes[offset as usize..end as usize].copy_from_slice(data);
            return Ok(());
        }
        self.with_host_file(id, |file| file.write_all_at(data, offset))
    }

    pub fn resize(&mut self, id: NodeId, size: u64) -> SysResult<()> {
        self.reserve_size(id, size)?;
        if let Content::Memory(bytes) = self.content(id)? {
            bytes.shrink_to_fit();
            return Ok(());
        }
        self.with_host_file(id, |file| file.set_len(size))
    }

    /// Removes the scratch directory. No file may be read or written afterwards.
    pub fn remove_scratch(&mut self) {
        self.storage = Storage::default();
    }

    /// Charges `size` against the disk quota, and moves the contents to writable storage.
    fn reserve_size(&mut self, id: NodeId, size: u64) -> SysResult<()> {
        let old_size = self.size(id)?;
        let (charged, in_memory, on_disk) = match self.content(id)? {
            Content::Mounted => (0, 0, false),
            Content::Memory(_) => (old_size, old_size, false),
            Content::Scratch => (old_size, 0, true),
        };
        let available = self.storage.bytes_left.saturating_add(charged);
        let bytes_left = available.checked_sub(size).ok_or(Errno::NoSpace)?;
        let other_bytes = self.storage.in_memory - in_memory;
        if !on_disk && size <= MAX_INLINE_BYTES && (size == 0 || other_bytes + size <= MAX_MEMORY_BYTES) {
            if let Content::Mounted = self.content(id)? {
                let bytes = self.read(id, 0, size as usize)?;
                self.replace_content(id, Content::Memory(bytes));
            }
            if let Content::Memory(bytes) = self.content(id)? {
                bytes.resize(size as usize, 0);
            }
            self.storage.in_memory = other_bytes + size;
        } else if !on_disk {
            let file = self.storage.open_scratch(id);
            let mut file = file.map_err(|error| self.record_host_error("create a file", error))?;
            self.copy_out(id, old_size.min(size), &mut file)?;
            self.replace_content(id, Content::Scratch);
            self.storage.in_memory = other_bytes;
        }
        self.storage.bytes_left = bytes_left;
        self.nodes[id].size = size;
        self.touch(id);
        Ok(())
    }

    /// Writes the first `length` bytes of a file to a host file.
    pub(super) fn copy_out(&mut self, id: NodeId, length: u64, to: &mut File) -> SysResult<()> {
        if let Content::Memory(bytes) = self.content(id)? {
            let written = to.write_all_at(&bytes[..length as usize], 0);
            return written.map_err(|error| self.record_host_error("write a file", error));
        }
        self.with_host_file(id, |mut file| {
            file.rewind().and_then(|()| io::copy(&mut file.take(length), to)).map(drop)
        })
    }

    /// Returns the storage of the node `id`, which is being freed, to the quotas.
    pub(super) fn discard_content(&mut self, id: NodeId) {
        let (node, storage) = (&self.nodes[id], &mut self.storage);
        storage.open.retain(|open| open.0 != id);
        let (memory_bytes, disk_bytes) = match &node.body {
            Body::File(Content::Memory(_)) => (node.size, node.size),
            Body::File(Content::Scratch) => (0, node.size),
            Body::Link(_) if node.origin.is_none() => (node.size, 0),
            Body::File(Content::Mounted) | Body::Link(_) | Body::Directory(_) | Body::Device(_) => return,
        };
        storage.in_memory = storage.in_memory.saturating_sub(memory_bytes);
        storage.bytes_left = storage.bytes_left.saturating_add(disk_bytes);
        if let (Body::File(Content::Scratch), Some((directory, _))) = (&node.body, &storage.scratch)
            && let Err(error) = directory.remove_file(id.to_string())
        {
            self.record_host_error("remove a file", error);
        }
    }

    fn content(&mut self, id: NodeId) -> SysResult<&mut Content> {
        match &mut self.nodes[id].body {
            Body::File(content) => Ok(content),
            Body::Directory(_) => Err(Errno::IsDirectory),
            Body::Link(_) | Body::Device(_) => Err(Errno::Invalid),
        }
    }

    fn replace_content(&mut self, id: NodeId, content: Content) {
        self.storage.open.retain(|open| open.0 != id);
        self.nodes[id].body = Body::File(content);
        self.nodes[id].origin = None;
    }

    /// Calls `action` with the host file that holds the contents of `id`. A mounted file is opened read-only.
    fn with_host_file(&mut self, id: NodeId, action: impl FnOnce(&File) -> io::Result<()>) -> SysResult<()> {
        let storage = &mut self.storage;
        let index = storage.open.iter().position(|open| open.0 == id);
        let file = match (index.and_then(|index| storage.open.remove(index)), &self.nodes[id].origin) {
            (Some((_, file)), _) => Ok(file),
            (None, Some(origin)) => origin.open(),
            (None, None) => storage.open_scratch(id),
        };
        let result = file.and_then(|file| {
            action(&file)?;
            storage.open.truncate(MAX_OPEN_FILES - 1);
            storage.open.push_front((id, file));
            Ok(())
        });
        result.map_err(|error| self.convert_io_error(id, error))
    }
}
