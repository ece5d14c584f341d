//! The shell's own table of descriptors, so that a subshell can change it without a new process.

use std::collections::BTreeMap;
use std::rc::Rc;

use system::{Errno, Fd, errno};

use crate::text::{Bytes, integer};

/// A descriptor of the host's, closed when its last user is gone.
pub struct Handle(pub Fd);

impl Drop for Handle {
    fn drop(&mut self) {
        system::close(self.0);
    }
}

pub type File = Rc<Handle>;

impl Handle {
    pub fn open(path: &[u8], mode: system::OpenMode) -> Result<File, Errno> {
        system::open(path, mode).map(|fd| Rc::new(Handle(fd)))
    }

    pub fn buffer(contents: &[u8]) -> Result<File, Errno> {
        system::buffer(contents).map(|fd| Rc::new(Handle(fd)))
    }

    /// The read end, then the write end.
    pub fn pipe() -> Result<(File, File), Errno> {
        system::pipe().map(|(read, write)| (Rc::new(Handle(read)), Rc::new(Handle(write))))
    }

    pub fn read_all(&self) -> Result<Bytes, Errno> {
        self.read_through(None)
    }

    /// Everything up to and including `delimiter`, or up to the end.
    pub fn read_through(&self, delimiter: Option<u8>) -> Result<Bytes, Errno> {
        let mut all = Vec::new();
        loop {
            let chunk = system::read(self.0, 1 << 16, delimiter)?;
            let last = chunk.last().copied();
            if all.is_empty() {
                all = chunk;
            } else {
                all.extend(chunk);
            }
            if last.is_none() || last == delimiter {
                return Ok(all);
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Files(BTreeMap<Fd, File>);

impl Files {
    pub fn inherited() -> Self {
        Self(system::descriptors().into_iter().map(|fd| (fd, Rc::new(Handle(fd)))).collect())
    }

    pub fn get(&self, fd: Fd) -> Result<&File, Errno> {
        self.0.get(&fd).ok_or(errno::EBADF)
    }

    /// Opens or closes `fd`, and returns what it was before.
    pub fn set(&mut self, fd: Fd, file: Option<File>) -> Option<File> {
        match file {
            Some(file) => self.0.insert(fd, file),
            None => self.0.remove(&fd),
        }
    }

    pub fn first_free(&self, mut candidates: impl Iterator<Item = Fd>) -> Result<Fd, Errno> {
        candidates.find(|fd| !self.0.contains_key(fd)).ok_or(errno::EMFILE)
    }

    pub fn write(&self, fd: Fd, data: &[u8]) -> Result<(), Errno> {
        system::write(self.get(fd)?.0, data)
    }

    /// What a child is to inherit.
    pub fn pairs(&self) -> Vec<(Fd, Fd)> {
        self.0.iter().map(|(&fd, file)| (fd, file.0)).collect()
    }

    /// The file behind a path such as `/dev/stdout`, which the host would look up in its own table.
    pub fn named(&self, path: &[u8]) -> Option<Result<&File, Errno>> {
        let fd = match path {
            b"/dev/stdin" => 0,
            b"/dev/stdout" => 1,
            b"/dev/stderr" => 2,
            _ => integer(path.strip_prefix(b"/dev/fd/").or(path.strip_prefix(b"/proc/self/fd/"))?)? as Fd,
        };
        Some(self.get(fd).map_err(|_| errno::ENOENT))
    }
}
