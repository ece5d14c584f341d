//! Creates, renames and removes directory entries, with the errors that Linux returns.

use super::path::{Lookup, MAX_PATH_BYTES};
use super::{At, Body, Content, FileKind, FileTree, Node, NodeId, READ, ROOT, WRITE, now_ns};
use crate::wasi::{Errno, SysResult};

#[derive(Clone, Copy, Default)]
pub struct OpenOptions {
    pub read: bool,
    pub write: bool,
    pub append: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    pub directory_only: bool,
    pub no_follow: bool,
}

impl FileTree {
    /// `mode` applies if the file is created.
    pub fn open(&mut self, at: At, options: OpenOptions, mode: u32) -> SysResult<NodeId> {
        let exclusive = options.create && options.exclusive;
        let lookup = self.resolve(at, (!options.no_follow && !exclusive) || at.1.ends_with(b"/"))?;
        let id = match lookup.node {
            Some(_) if exclusive => return Err(Errno::Exists),
            Some(id) => id,
            None if !options.create => return Err(Errno::NoEntry),
            None if lookup.directory_only => return Err(Errno::IsDirectory),
            None => return self.create(&lookup, Body::File(Content::Memory(Vec::new())), mode),
        };
        let is_write = options.write || options.truncate;
        match self.kind(id) {
            FileKind::Directory if is_write || options.create => return Err(Errno::IsDirectory),
            FileKind::Directory => {}
            _ if options.directory_only => return Err(Errno::NotDirectory),
            FileKind::Link => return Err(Errno::Loop),
            FileKind::Device | FileKind::Pipe => return Ok(id),
            FileKind::File => {}
        }
        if options.read {
            self.require_permission(id, READ)?;
        }
        if is_write {
            self.require_permission(id, WRITE)?;
        }
        if options.truncate {
            self.resize(id, 0)?;
        }
        Ok(id)
    }

    /// Creates a file with no directory entry. The caller must retain it.
    pub fn create_anonymous(&mut self) -> NodeId {
        self.allocate(Node::new(Body::File(Content::Memory(Vec::new())), 0o600, now_ns()))
    }

    pub fn create_directory(&mut self, at: At, mode: u32) -> SysResult<()> {
        let name_end = at.1.iter().rposition(|&byte| byte != b'/').map_or(at.1.len(), |last| last + 1);
        let lookup = self.resolve(At(at.0, &at.1[..name_end]), false)?;
        self.create(&lookup, Body::default(), mode).map(drop)
    }

    pub fn create_symlink(&mut self, target: &[u8], at: At) -> SysResult<()> {
        let lookup = self.resolve(at, false)?;
        if target.len() > MAX_PATH_BYTES {
            return Err(Errno::NameTooLong);
        }
        if target.contains(&0) {
            return Err(Errno::Invalid);
        }
        if target.is_empty() || (lookup.directory_only && lookup.node.is_none()) {
            return Err(Errno::NoEntry);
        }
        self.storage.check_link_quota(target)?;
        let id = self.create(&lookup, Body::Link(target.into()), 0o777)?;
        self.storage.in_memory += self.nodes[id].size;
        Ok(())
    }

    pub fn hard_link(&mut self, from: At, follow: bool, to: At) -> SysResult<()> {
        let (id, lookup) = (self.find(from, follow)?, self.resolve(to, false)?);
        if self.kind(id) == FileKind::Directory {
            return Err(Errno::NotPermitted);
        }
        if self.nodes[id].read_only {
            return Err(Errno::CrossDevice);
        }
        self.reserve_entry(&lookup)?;
        self.attach(lookup.directory, &lookup.name, id);
        Ok(())
    }

    pub fn remove_file(&mut self, at: At) -> SysResult<()> {
        let lookup = self.resolve(at, false)?;
        if self.kind(lookup.require_node()?) == FileKind::Directory {
            return Err(Errno::IsDirectory);
        }
        self.remove(&lookup)
    }

    pub fn remove_directory(&mut self, at: At) -> SysResult<()> {
        let lookup = self.resolve(at, false)?;
        self.load_directory(lookup.require_node()?)?;
        if lookup.is_dot_entry() {
            return Err(Errno::Invalid);
        }
        self.remove(&lookup)
    }

    pub fn rename(&mut self, from: At, to: At) -> SysResult<()> {
        let (from, to) = (self.resolve(from, false)?, self.resolve(to, false)?);
        let id = from.require_node()?;
        let is_directory = self.kind(id) == FileKind::Directory;
        if from.is_dot_entry() || to.is_dot_entry() || (is_directory && self.contains(id, to.directory)?) {
            return Err(Errno::Invalid);
        }
        if to.node == Some(id) {
            return Ok(());
        }
        self.require_removable(&from)?;
        self.require_writable(to.directory)?;
        match (is_directory, to.node.map(|old| self.kind(old) == FileKind::Directory)) {
            (false, Some(true)) => return Err(Errno::IsDirectory),
            (true, Some(false)) => return Err(Errno::NotDirectory),
            (false, None) if to.directory_only => return Err(Errno::NotDirectory),
            (_, Some(_)) => self.remove(&to)?,
            (_, None) => {}
        }
        self.detach(from.directory, &from.name, id);
        self.attach(to.directory, &to.name, id);
        self.touch(from.directory);
        self.touch(to.directory);
        Ok(())
    }

    pub fn set_mode(&mut self, id: NodeId, mode: u32) -> SysResult<()> {
        self.get_mutable_node(id)?.mode = mode & 0o7777;
        Ok(())
    }

    pub fn set_times(&mut self, id: NodeId, atime_ns: Option<i64>, mtime_ns: Option<i64>) -> SysResult<()> {
        if self.device(id).is_none() {
            let node = self.get_mutable_node(id)?;
            node.accessed_ns = atime_ns.unwrap_or(node.accessed_ns);
            node.modified_ns = mtime_ns.unwrap_or(node.modified_ns);
        }
        Ok(())
    }

    fn get_mutable_node(&mut self, id: NodeId) -> SysResult<&mut Node> {
        if self.nodes[id].read_only {
            return Err(Errno::ReadOnly);
        }
        self.changed = true;
        self.load_metadata(id)
    }

    pub(super) fn touch(&mut self, id: NodeId) {
        self.changed |= self.nodes[id].link_count > 0;
        self.nodes[id].modified_ns = now_ns();
    }

    fn create(&mut self, lookup: &Lookup, body: Body, mode: u32) -> SysResult<NodeId> {
        self.reserve_entry(lookup)?;
        Ok(self.add_node(lookup.directory, &lookup.name, Node::new(body, mode, now_ns())))
    }

    /// Checks that the entry `lookup` may be created, and charges it against the quota.
    fn reserve_entry(&mut self, lookup: &Lookup) -> SysResult<()> {
        if lookup.node.is_some() {
            return Err(Errno::Exists);
        }
        self.require_writable(lookup.directory)?;
        self.entries_left = self.entries_left.checked_sub(1).ok_or(Errno::NoSpace)?;
        self.touch(lookup.directory);
        Ok(())
    }

    fn remove(&mut self, lookup: &Lookup) -> SysResult<()> {
        let id = self.require_removable(lookup)?;
        if self.kind(id) == FileKind::Directory && !self.load_directory(id)?.entries.is_empty() {
            return Err(Errno::NotEmpty);
        }
        self.detach(lookup.directory, &lookup.name, id);
        self.free_if_unused(id);
        self.entries_left = self.entries_left.saturating_add(1);
        self.touch(lookup.directory);
        Ok(())
    }

    fn require_writable(&mut self, directory: NodeId) -> SysResult<()> {
        let is_removed = self.nodes[directory].link_count == 0;
        if is_removed { Err(Errno::NoEntry) } else { self.require_permission(directory, WRITE) }
    }

    fn require_removable(&mut self, lookup: &Lookup) -> SysResult<NodeId> {
        self.require_writable(lookup.directory)?;
        let id = lookup.require_node()?;
        if self.nodes[id].read_only { Err(Errno::ReadOnly) } else { Ok(id) }
    }

    /// Returns true if `inner` is `outer` or a descendant of it.
    fn contains(&mut self, outer: NodeId, mut inner: NodeId) -> SysResult<bool> {
        while inner != outer && inner != ROOT && self.nodes[inner].link_count > 0 {
            inner = self.load_directory(inner)?.parent;
        }
        Ok(inner == outer)
    }
}
