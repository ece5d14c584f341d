//! Resolves paths and symlinks within the guest's root.

use super::{Body, EXECUTE, FileKind, FileTree, NodeId, ROOT};
use crate::wasi::{Errno, SysResult};

// Linux's own limits.
const MAX_LINKS: u32 = 40;
const MAX_NAME_BYTES: usize = 255;
pub const MAX_PATH_BYTES: usize = 4095;

/// A base directory and a path, which is relative to it unless absolute.
#[derive(Clone, Copy)]
pub struct At<'a>(pub NodeId, pub &'a [u8]);

impl<'a> At<'a> {
    pub fn root(path: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(ROOT, path.as_ref())
    }
}

/// The final component of a resolved path, which need not exist.
pub struct Lookup {
    pub directory: NodeId,
    pub name: Vec<u8>,
    pub node: Option<NodeId>,
    /// True if the path ends in a slash.
    pub directory_only: bool,
}

impl Lookup {
    pub fn require_node(&self) -> SysResult<NodeId> {
        self.node.ok_or(Errno::NoEntry)
    }

    pub fn is_dot_entry(&self) -> bool {
        self.name == b"." || self.name == b".."
    }
}

impl FileTree {
    pub fn find(&mut self, at: At, follow: bool) -> SysResult<NodeId> {
        self.resolve(at, follow || at.1.ends_with(b"/"))?.require_node()
    }

    pub(super) fn resolve(&mut self, at: At, follow: bool) -> SysResult<Lookup> {
        self.walk(at, follow, &mut { MAX_LINKS })
    }

    fn walk(&mut self, At(start, path): At, follow: bool, links_left: &mut u32) -> SysResult<Lookup> {
        match path.len() {
            0 => return Err(Errno::NoEntry),
            length if length > MAX_PATH_BYTES => return Err(Errno::NameTooLong),
            _ if path.contains(&0) => return Err(Errno::Invalid),
            _ => {}
        }
        let start = if path.starts_with(b"/") { ROOT } else { start };
        let mut lookup =
            Lookup { directory: start, name: b".".into(), node: Some(start), directory_only: false };
        let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()).peekable();
        while let Some(name) = names.next() {
            lookup.directory = lookup.require_node()?;
            lookup.node = self.find_child(lookup.directory, name)?;
            name.clone_into(&mut lookup.name);
            if let Some(Body::Link(target)) = lookup.node.map(|id| &self.nodes[id].body)
                && (follow || names.peek().is_some())
            {
                *links_left = links_left.checked_sub(1).ok_or(Errno::Loop)?;
                let target = target.clone();
                lookup = self.walk(At(lookup.directory, &target), true, links_left)?;
            }
        }
        lookup.directory_only |= path.ends_with(b"/");
        if lookup.directory_only && lookup.node.is_some_and(|id| self.kind(id) != FileKind::Directory) {
            return Err(Errno::NotDirectory);
        }
        Ok(lookup)
    }

    fn find_child(&mut self, id: NodeId, name: &[u8]) -> SysResult<Option<NodeId>> {
        let directory = self.load_directory(id)?;
        let child = match name {
            b"." => Some(id),
            b".." => Some(directory.parent),
            _ if name.len() > MAX_NAME_BYTES => return Err(Errno::NameTooLong),
            _ => directory.entries.get(name).map(|entry| entry.node),
        };
        self.require_permission(id, EXECUTE).map(|()| child)
    }
}
