//! The guest's whole file system, as a tree in memory.
//!
//! Names, links and modes exist only here, so no guest path reaches the host. A mounted directory is read on first
//! access, and a file's contents are copied on first write.

mod content;
mod edit;
mod export;
mod mount;
mod path;

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::time::SystemTime;

use forge_util::Error;

use self::content::{Content, Storage};
pub use self::edit::OpenOptions;
pub use self::export::{ModePolicy, require_empty};
use self::mount::Origin;
pub use self::path::At;
use super::{Errno, SysResult};
use crate::{Limits, SandboxError};

pub type NodeId = usize;
pub const ROOT: NodeId = 0;

const READ: u32 = 0o400;
const WRITE: u32 = 0o200;
const EXECUTE: u32 = 0o100;

#[derive(Default)]
pub struct FileTree {
    nodes: Vec<Node>,
    free: Vec<NodeId>,
    /// The sequence number of the newest entry. A listing skips entries that are newer than itself.
    last_sequence: u64,
    entries_left: u64,
    storage: Storage,
    /// True once a guest has modified a node that has a directory entry.
    pub changed: bool,
    /// The first I/O error of the host, which voids the run.
    pub host_error: Option<Error>,
}

#[derive(Default)]
struct Node {
    body: Body,
    /// The host location of a mounted file or directory.
    origin: Option<Origin>,
    /// True until the mode, size and times of a mounted node have been read.
    needs_metadata: bool,
    read_only: bool,
    mode: u32,
    size: u64,
    accessed_ns: i64,
    modified_ns: i64,
    /// The node is freed when it has no links and no handles.
    link_count: u32,
    handle_count: u32,
}

enum Body {
    File(Content),
    Directory(Directory),
    Link(Vec<u8>),
    Device(Device),
}

#[derive(Default)]
struct Directory {
    entries: BTreeMap<Box<[u8]>, Entry>,
    parent: NodeId,
    subdirectories: u32,
    /// True until a mounted directory's entries have been read.
    is_unloaded: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    node: NodeId,
    sequence: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Random,
    /// Refers to a descriptor of the process that opens it.
    Descriptor(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Directory,
    Link,
    Pipe,
    Device,
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub kind: FileKind,
    pub mode: u32,
    pub size: u64,
    pub links: u64,
    pub inode: u64,
    pub accessed_ns: i64,
    pub modified_ns: i64,
}

/// A cursor over a directory's sorted entries. It skips newer ones, so a loop that renames what it lists terminates.
#[derive(Clone)]
pub struct Listing {
    directory: NodeId,
    after: Box<[u8]>,
    sequence: u64,
}

pub struct ListingEntry {
    pub name: Vec<u8>,
    pub kind: FileKind,
    pub node: NodeId,
}

pub fn now_ns() -> i64 {
    to_unix_ns(SystemTime::now())
}

fn to_unix_ns(time: SystemTime) -> i64 {
    let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    elapsed.as_nanos().try_into().unwrap_or(i64::MAX)
}

pub fn inode(node: NodeId) -> u64 {
    node as u64 + 1
}

impl Default for Body {
    fn default() -> Self {
        Self::Directory(Directory::default())
    }
}

impl Node {
    fn new_read_only(body: Body, mode: u32) -> Self {
        Self { read_only: true, ..Self::new(body, mode, 0) }
    }

    fn new(body: Body, mode: u32, time_ns: i64) -> Self {
        let size = match &body {
            Body::Directory(_) => 4096,
            Body::Link(bytes) | Body::File(Content::Memory(bytes)) => bytes.len() as u64,
            Body::File(Content::Mounted | Content::Scratch) | Body::Device(_) => 0,
        };
        Self { body, mode, size, accessed_ns: time_ns, modified_ns: time_ns, ..Self::default() }
    }
}

impl FileTree {
    /// Creates a tree with an empty, read-only root.
    pub fn new(limits: &Limits) -> Self {
        let root = Node { link_count: 1, ..Node::new_read_only(Body::default(), 0o755) };
        let mut tree = Self { nodes: vec![root], entries_left: limits.max_files, ..Self::default() };
        tree.storage.bytes_left = limits.disk_bytes;
        tree
    }

    pub fn kind(&self, id: NodeId) -> FileKind {
        match self.nodes[id].body {
            Body::File(_) => FileKind::File,
            Body::Directory(_) => FileKind::Directory,
            Body::Link(_) => FileKind::Link,
            Body::Device(_) => FileKind::Device,
        }
    }

    pub fn device(&self, id: NodeId) -> Option<Device> {
        if let Body::Device(device) = self.nodes[id].body { Some(device) } else { None }
    }

    pub fn read_link(&self, id: NodeId) -> SysResult<&[u8]> {
        if let Body::Link(target) = &self.nodes[id].body { Ok(target) } else { Err(Errno::Invalid) }
    }

    pub fn stat(&mut self, id: NodeId) -> SysResult<Status> {
        let kind = self.kind(id);
        let links = match kind {
            FileKind::Directory => 2 + self.load_directory(id).map_or(0, |loaded| loaded.subdirectories),
            _ => self.nodes[id].link_count,
        };
        let &mut Node { mode, size, accessed_ns, modified_ns, .. } = self.load_metadata(id)?;
        Ok(Status { kind, mode, size, links: links.into(), inode: inode(id), accessed_ns, modified_ns })
    }

    /// The caller must retain `directory` while it uses the listing.
    pub fn list(&mut self, directory: NodeId) -> SysResult<Listing> {
        self.load_directory(directory)?;
        self.require_permission(directory, READ)?;
        Ok(Listing { directory, after: Box::default(), sequence: self.last_sequence })
    }

    pub fn next_entry(&self, listing: &mut Listing) -> Option<ListingEntry> {
        let Body::Directory(directory) = &self.nodes[listing.directory].body else { return None };
        let range = (Bound::Excluded(&*listing.after), Bound::Unbounded);
        let mut rest = directory.entries.range::<[u8], _>(range);
        let (name, entry) = rest.find(|(_, entry)| entry.sequence <= listing.sequence)?;
        listing.after = name.clone();
        Some(ListingEntry { name: name.to_vec(), kind: self.kind(entry.node), node: entry.node })
    }

    pub fn list_entries(&mut self, directory: NodeId) -> SysResult<Vec<ListingEntry>> {
        let mut listing = self.list(directory)?;
        Ok(std::iter::from_fn(|| self.next_entry(&mut listing)).collect())
    }

    /// Keeps the node `id` allocated, even with no links, until [`FileTree::release`].
    pub fn retain(&mut self, id: NodeId) {
        self.nodes[id].handle_count += 1;
    }

    pub fn release(&mut self, id: NodeId) {
        self.nodes[id].handle_count -= 1;
        self.free_if_unused(id);
    }

    /// Checks one of the owner's permission bits. Read-only mounts are readable throughout, for checkers.
    fn require_permission(&mut self, id: NodeId, bit: u32) -> SysResult<()> {
        match (self.nodes[id].read_only, bit) {
            (true, WRITE) => Err(Errno::ReadOnly),
            (true, _) => Ok(()),
            (false, _) if self.load_metadata(id)?.mode & bit == 0 => Err(Errno::Access),
            (false, _) => Ok(()),
        }
    }

    fn allocate(&mut self, node: Node) -> NodeId {
        if let Some(id) = self.free.pop() {
            self.nodes[id] = node;
            return id;
        }
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn free_if_unused(&mut self, id: NodeId) {
        if self.nodes[id].link_count == 0 && self.nodes[id].handle_count == 0 {
            self.discard_content(id);
            self.nodes[id] = Node::new(Body::Device(Device::Null), 0, 0);
            self.free.push(id);
        }
    }

    fn add_node(&mut self, parent: NodeId, name: &[u8], node: Node) -> NodeId {
        let id = self.allocate(node);
        self.attach(parent, name, id);
        id
    }

    /// Adds the entry `name` for `id` to `parent`, which must be loaded.
    fn attach(&mut self, parent: NodeId, name: &[u8], id: NodeId) {
        self.last_sequence += 1;
        self.nodes[id].link_count += 1;
        let is_directory = self.set_parent(id, parent);
        if let Body::Directory(directory) = &mut self.nodes[parent].body {
            directory.entries.insert(name.into(), Entry { node: id, sequence: self.last_sequence });
            directory.subdirectories += u32::from(is_directory);
        }
    }

    /// Removes the entry `name` from `parent`. The caller frees the node.
    fn detach(&mut self, parent: NodeId, name: &[u8], id: NodeId) {
        self.nodes[id].link_count -= 1;
        // A removed directory may outlive its parent.
        let is_directory = self.set_parent(id, id);
        if let Body::Directory(directory) = &mut self.nodes[parent].body {
            directory.entries.remove(name);
            directory.subdirectories -= u32::from(is_directory);
        }
    }

    /// Returns false if `id` is not a directory.
    fn set_parent(&mut self, id: NodeId, parent: NodeId) -> bool {
        let Body::Directory(directory) = &mut self.nodes[id].body else { return false };
        directory.parent = parent;
        true
    }

    /// Records an I/O error of the host, so that it is not scored as the agent's failure.
    fn record_host_error(&mut self, operation: &'static str, source: io::Error) -> Errno {
        self.host_error.get_or_insert(SandboxError::Storage { operation, source }.into());
        Errno::Io
    }
}
