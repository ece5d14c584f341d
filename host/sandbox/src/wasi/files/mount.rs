//! Builds the file tree, and loads mounted directories on first access.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, MetadataExt};
use forge_util::{IoContext, Result};

use super::{Body, Content, Device, Directory, FileTree, Node, NodeId, ROOT, now_ns, to_unix_ns};
use crate::SandboxError;
use crate::wasi::{Errno, SysResult};

/// `/dev/fd` has an entry for each descriptor below this.
const NAMED_DESCRIPTORS: u32 = 256;

#[derive(Clone)]
pub struct Origin {
    root: Arc<Dir>,
    path: PathBuf,
}

impl Origin {
    pub fn open(&self) -> io::Result<std::fs::File> {
        self.root.open(&self.path).map(cap_std::fs::File::into_std)
    }

    /// Skips sockets, pipes and devices.
    fn read_children(&self) -> io::Result<Vec<(Vec<u8>, Body)>> {
        let mut children = Vec::new();
        for entry in self.root.read_dir(&self.path)? {
            let entry = entry?;
            let (name, mut kind) = (entry.file_name(), entry.file_type()?);
            // Some file systems do not give types in a listing.
            if kind == cap_std::fs::FileType::unknown() {
                kind = entry.metadata()?.file_type();
            }
            let body = if kind.is_file() {
                Body::File(Content::Mounted)
            } else if kind.is_dir() {
                Body::Directory(Directory { is_unloaded: true, ..Directory::default() })
            } else if kind.is_symlink() {
                Body::Link(self.root.read_link_contents(self.path.join(&name))?.into_os_string().into_vec())
            } else {
                continue;
            };
            children.push((name.into_vec(), body));
        }
        children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(children)
    }
}

impl FileTree {
    /// Mounts the directory `host` at `guest`. Changes to a writable mount stay in the sandbox.
    pub fn mount(&mut self, host: &Path, guest: &str, writable: bool) -> Result<NodeId> {
        let root = Dir::open_ambient_dir(host, cap_std::ambient_authority()).reading(host)?;
        let origin = Some(Origin { root: Arc::new(root), path: ".".into() });
        let body = Body::Directory(Directory { is_unloaded: true, ..Directory::default() });
        self.install(guest, Node { origin, read_only: !writable, ..Node::new(body, 0o755, now_ns()) })
    }

    pub fn add_writable_directory(&mut self, guest: &str, mode: u32) -> Result<()> {
        self.install(guest, Node::new(Body::default(), mode, now_ns())).map(drop)
    }

    /// Adds a read-only, executable file.
    pub fn add_program(&mut self, guest: &str, bytes: Vec<u8>) -> Result<()> {
        self.install(guest, Node::new_read_only(Body::File(Content::Memory(bytes)), 0o755)).map(drop)
    }

    pub fn add_link(&mut self, guest: &str, target: &str) -> Result<()> {
        self.install(guest, Node::new_read_only(Body::Link(target.into()), 0o777)).map(drop)
    }

    pub fn add_devices(&mut self) -> Result<()> {
        let constant = [("null", Device::Null), ("zero", Device::Zero)];
        let random = ["random", "urandom"].map(|name| (name, Device::Random));
        let standard = ["stdin", "stdout", "stderr"].into_iter().zip((0..).map(Device::Descriptor));
        for (name, device) in constant.into_iter().chain(random).chain(standard) {
            self.install(&format!("/dev/{name}"), Node::new_read_only(Body::Device(device), 0o666))?;
        }
        let directory = self.install("/dev/fd", Node::new_read_only(Body::default(), 0o755))?;
        for fd in 0..NAMED_DESCRIPTORS {
            let node = Node::new_read_only(Body::Device(Device::Descriptor(fd)), 0o666);
            self.add_node(directory, fd.to_string().as_bytes(), node);
        }
        self.hide_entries(directory);
        self.add_link("/proc/self/fd", "/dev/fd")
    }

    /// Hides the current entries of `directory` from listings. They remain accessible by name.
    pub fn hide_entries(&mut self, directory: NodeId) {
        if let Body::Directory(directory) = &mut self.nodes[directory].body {
            directory.entries.values_mut().for_each(|entry| entry.sequence = u64::MAX);
        }
    }

    /// Adds `node` at the path `guest`, and creates missing parents as read-only directories.
    fn install(&mut self, guest: &str, node: Node) -> Result<NodeId> {
        let to_error = |_| SandboxError::InvalidGuestPath { path: guest.into() };
        let mut names = guest.split('/').filter(|name| !name.is_empty()).map(str::as_bytes);
        let last = names.next_back().filter(|_| !guest.split('/').any(|name| name == "." || name == ".."));
        let last = last.ok_or(Errno::Invalid).map_err(to_error)?;
        let mut parent = ROOT;
        for name in names {
            parent = match self.load_directory(parent).map_err(to_error)?.entries.get(name) {
                Some(entry) => entry.node,
                None => self.add_node(parent, name, Node::new_read_only(Body::default(), 0o755)),
            };
        }
        if self.load_directory(parent).map_err(to_error)?.entries.contains_key(last) {
            return Err(to_error(Errno::Exists).into());
        }
        Ok(self.add_node(parent, last, node))
    }

    /// Returns the directory `id`, and loads its entries on first access.
    pub(super) fn load_directory(&mut self, id: NodeId) -> SysResult<&mut Directory> {
        let Node { body, origin, read_only, .. } = &self.nodes[id];
        if let (Body::Directory(Directory { is_unloaded: true, .. }), Some(origin)) = (body, origin) {
            let (origin, read_only) = (origin.clone(), *read_only);
            let children = origin.read_children().map_err(|error| self.convert_io_error(id, error))?;
            self.nodes.reserve(children.len());
            for (name, body) in children {
                let path = origin.path.join(OsStr::from_bytes(&name));
                let origin = Some(Origin { root: origin.root.clone(), path });
                let node = Node { origin, read_only, needs_metadata: true, ..Node::new(body, 0, 0) };
                self.add_node(id, &name, node);
            }
        }
        let Body::Directory(directory) = &mut self.nodes[id].body else { return Err(Errno::NotDirectory) };
        directory.is_unloaded = false;
        Ok(directory)
    }

    /// Returns the node `id`, and loads its mode, size and times on first access.
    pub(super) fn load_metadata(&mut self, id: NodeId) -> SysResult<&mut Node> {
        if let Node { needs_metadata: true, origin: Some(origin), .. } = &self.nodes[id] {
            let metadata = origin.root.symlink_metadata(&origin.path);
            let metadata = metadata.map_err(|error| self.convert_io_error(id, error))?;
            let node = &mut self.nodes[id];
            node.needs_metadata = false;
            node.mode = metadata.mode() & 0o7777;
            node.modified_ns = metadata.modified().map_or(0, |time| to_unix_ns(time.into_std()));
            // The host's access time changes when an episode reads the file, and must not leak into another episode.
            node.accessed_ns = node.modified_ns;
            if let Body::File(_) = node.body {
                node.size = metadata.len();
            }
        }
        Ok(&mut self.nodes[id])
    }

    /// A file that the user cannot read gives the guest `EACCES`. Any other `error` is a failure of the host.
    pub(super) fn convert_io_error(&mut self, id: NodeId, error: io::Error) -> Errno {
        match &self.nodes[id].origin {
            Some(_) if error.kind() == io::ErrorKind::PermissionDenied => Errno::Access,
            Some(origin) => {
                let error = SandboxError::ReadMount { path: origin.path.clone(), source: error };
                self.host_error.get_or_insert(error.into());
                Errno::Io
            }
            None => self.record_host_error("use its scratch directory", error),
        }
    }
}
