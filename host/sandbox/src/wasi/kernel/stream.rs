//! What a descriptor refers to. Duplicates share one `Stream`, and so its position.

use std::io::SeekFrom;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use forge_core::documents::Limit;
use rand::Rng;

use super::pipe::PipeEnd;
use super::{Capture, Kernel, Process};
use crate::wasi::files::{Device, FileKind, FileTree, NodeId, OpenOptions, Status, now_ns};
use crate::wasi::{Errno, SysResult};

const MAX_READ_BYTES: usize = 1 << 20;
/// The initial size of the window in which a read searches for its delimiter.
const LINE_BYTES: usize = 256;
/// The base of pipes' inode numbers, which is above that of any node.
const PIPE_INODE_BASE: u64 = 1 << 48;

pub enum Stream {
    File(OpenFile),
    /// An anonymous file that is reported as a pipe.
    Buffer(OpenFile),
    Device(Device, NodeId),
    PipeReader(PipeEnd),
    PipeWriter(PipeEnd),
    Capture(Capture),
    /// Another descriptor, opened by a path such as `/dev/stdout`. It is reported as a pipe.
    Alias(Arc<Stream>),
}

/// Must not be dropped while the files are locked.
pub struct OpenFile {
    kernel: Arc<Kernel>,
    node: NodeId,
    options: OpenOptions,
    /// Changed only while the files are locked.
    position: AtomicU64,
}

impl OpenFile {
    pub fn new(kernel: &Arc<Kernel>, files: &mut FileTree, node: NodeId, options: OpenOptions) -> Self {
        files.retain(node);
        Self { kernel: kernel.clone(), node, options, position: AtomicU64::new(0) }
    }

    fn read(&self, files: &mut FileTree, max_bytes: usize, delimiter: Option<u8>) -> SysResult<Vec<u8>> {
        let position = self.position.load(Relaxed);
        let mut window = if delimiter.is_some() { LINE_BYTES.min(max_bytes) } else { max_bytes };
        loop {
            let mut bytes = files.read(self.node, position, window)?;
            let index = delimiter.and_then(|end| bytes.iter().position(|&byte| byte == end));
            if index.is_some() || bytes.len() < window || window == max_bytes {
                bytes.truncate(index.map_or(bytes.len(), |index| index + 1));
                self.position.store(position + bytes.len() as u64, Relaxed);
                return Ok(bytes);
            }
            window = max_bytes.min(window * 8);
        }
    }

    /// Returns the offset after the written data.
    fn write(&self, files: &mut FileTree, position: u64, data: &[u8]) -> SysResult<u64> {
        let position = if self.options.append { files.size(self.node)? } else { position };
        files.write(self.node, position, data).map(|()| position + data.len() as u64)
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.kernel.files().release(self.node);
    }
}

impl Stream {
    pub fn new_buffer(kernel: &Arc<Kernel>, contents: &[u8]) -> SysResult<Self> {
        let options = OpenOptions { read: true, write: true, append: true, ..OpenOptions::default() };
        let mut files = kernel.files();
        let node = files.create_anonymous();
        let file = OpenFile::new(kernel, &mut files, node, options);
        let result = files.write(node, 0, contents);
        drop(files);
        result.map(|()| Self::Buffer(file))
    }

    /// The node of a regular file or a directory.
    pub fn node(&self) -> Option<NodeId> {
        if let Self::File(file) = self { Some(file.node) } else { None }
    }

    pub fn options(&self) -> OpenOptions {
        let (read, write) = match self {
            Self::File(file) | Self::Buffer(file) => return file.options,
            Self::Alias(stream) => return stream.options(),
            Self::Device(..) => (true, true),
            Self::PipeReader(_) => (true, false),
            Self::PipeWriter(_) | Self::Capture(_) => (false, true),
        };
        OpenOptions { read, write, ..OpenOptions::default() }
    }

    /// Reads at most `max_bytes`, and stops after `delimiter`. The result is empty at the end of the stream.
    pub fn read(&self, process: &Process, max_bytes: usize, delimiter: Option<u8>) -> SysResult<Vec<u8>> {
        let max_bytes = max_bytes.min(MAX_READ_BYTES);
        match self {
            Self::File(file) | Self::Buffer(file) if file.options.read => {
                process.files(|files| file.read(files, max_bytes, delimiter))
            }
            Self::Device(Device::Null | Device::Descriptor(_), _) => Ok(Vec::new()),
            Self::Device(device, _) => {
                let mut bytes = vec![0; if delimiter.is_some() { max_bytes.min(1) } else { max_bytes }];
                if *device == Device::Random {
                    rand::rng().fill_bytes(&mut bytes);
                }
                Ok(bytes)
            }
            Self::PipeReader(_) if max_bytes == 0 => Ok(Vec::new()),
            Self::PipeReader(pipe) => process.wait_for(|| pipe.try_read(max_bytes, delimiter)),
            Self::Alias(stream) => stream.read(process, max_bytes, delimiter),
            _ => Err(Errno::BadDescriptor),
        }
    }

    pub fn write(&self, process: &Process, mut data: &[u8]) -> SysResult<()> {
        match self {
            Self::File(file) if file.options.write => process.files(|files| {
                file.write(files, file.position.load(Relaxed), data)
                    .map(|end| file.position.store(end, Relaxed))
            }),
            Self::Buffer(file) => process.files(|files| file.write(files, 0, data)).map(drop),
            Self::Device(..) => Ok(()),
            Self::PipeWriter(pipe) => {
                while !data.is_empty() {
                    let result = process.wait_for(|| pipe.try_write(data))?;
                    data = &data[result.inspect_err(|_| process.raise_sigpipe())?..];
                }
                Ok(())
            }
            Self::Capture(capture) if capture.write(data) => Ok(()),
            Self::Capture(_) => Err(process.stop_at_limit(Limit::Output)),
            Self::Alias(stream) => stream.write(process, data),
            Self::File(_) | Self::PipeReader(_) => Err(Errno::BadDescriptor),
        }
    }

    /// Ignores `offset` if the stream is not seekable.
    pub fn read_at(&self, process: &Process, offset: u64, max_bytes: usize) -> SysResult<Vec<u8>> {
        match self {
            Self::File(file) if file.options.read => {
                process.files(|files| files.read(file.node, offset, max_bytes.min(MAX_READ_BYTES)))
            }
            _ => self.read(process, max_bytes, None),
        }
    }

    /// Writes at `offset`, or at the end of the file if it is `None`. A stream that is not seekable ignores it.
    pub fn write_at(&self, process: &Process, offset: Option<u64>, data: &[u8]) -> SysResult<()> {
        match self {
            Self::File(file) if file.options.write => process.files(|files| {
                let offset = offset.map_or_else(|| files.size(file.node), Ok)?;
                file.write(files, offset, data).map(drop)
            }),
            _ => self.write(process, data),
        }
    }

    pub fn seek(&self, process: &Process, to: SeekFrom) -> SysResult<u64> {
        let file = match self {
            Self::File(file) => file,
            Self::Device(..) => return Ok(0),
            _ => return Err(Errno::NotSeekable),
        };
        process.files(|files| {
            let position = match to {
                SeekFrom::Start(position) => Some(position),
                SeekFrom::Current(change) => file.position.load(Relaxed).checked_add_signed(change),
                SeekFrom::End(change) => files.size(file.node)?.checked_add_signed(change),
            };
            let position = position.filter(|&position| position <= i64::MAX as u64).ok_or(Errno::Invalid)?;
            file.position.store(position, Relaxed);
            Ok(position)
        })
    }

    pub fn resize(&self, process: &Process, size: u64) -> SysResult<()> {
        match self {
            Self::File(file) if file.options.write => process.files(|files| files.resize(file.node, size)),
            _ => Err(Errno::Invalid),
        }
    }

    /// If this returns false, the calling thread is unparked when the readiness may have changed.
    pub fn is_ready(&self, writing: bool) -> bool {
        match self {
            Self::PipeReader(pipe) if !writing => pipe.is_ready(false),
            Self::PipeWriter(pipe) if writing => pipe.is_ready(true),
            Self::Alias(stream) => stream.is_ready(writing),
            _ => true,
        }
    }

    pub fn stat(&self, process: &Process) -> SysResult<Status> {
        if let Self::File(OpenFile { node, .. }) | Self::Device(_, node) = self {
            return process.files(|files| files.stat(*node));
        }
        let (inode, now) = (PIPE_INODE_BASE + std::ptr::from_ref(self).addr() as u64, now_ns());
        let kind = FileKind::Pipe;
        Ok(Status { kind, mode: 0o600, size: 0, links: 1, inode, accessed_ns: now, modified_ns: now })
    }
}
