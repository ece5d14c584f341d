//! The `system` interface of `wit/toolbox`.

use std::io::SeekFrom;
use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

pub use self::bindings::skill_forge::toolbox::system as wit;
use self::wit::{Bytes, Fd, Kind, OpenMode, Pid, Whence};
use super::Guest;
use crate::wasi::files::{At, FileKind, OpenOptions, Status};
use crate::wasi::kernel::{Command, Descriptors, Process, ShellSession, Stream, create_pipe};
use crate::wasi::{Errno, SysResult, lock};

mod bindings {
    wasmtime::component::bindgen!({ path: "../../wit/toolbox", world: "tool", imports: { default: trappable } });
}

/// The outer error is a trap.
type CallResult<T> = Result<Result<T, wit::Errno>>;

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

impl Guest {
    fn call<T>(&mut self, action: impl FnOnce(&mut Process) -> SysResult<T>) -> CallResult<T> {
        let result = action(&mut self.process);
        self.check_running().map(|()| result.map_err(Errno::linux))
    }
}

impl wit::Host for Guest {
    fn open(&mut self, path: Bytes, mode: OpenMode) -> CallResult<Fd> {
        let writing = OpenOptions { write: true, create: true, ..OpenOptions::default() };
        let options = match mode {
            OpenMode::Read => OpenOptions { read: true, ..OpenOptions::default() },
            OpenMode::Truncate => OpenOptions { truncate: true, ..writing },
            OpenMode::Append => OpenOptions { append: true, ..writing },
            OpenMode::ReadWrite => OpenOptions { read: true, ..writing },
            OpenMode::CreateNew => OpenOptions { read: true, exclusive: true, ..writing },
        };
        self.call(|process| process.add_descriptor(process.open(At::root(&path), options)?))
    }

    fn pipe(&mut self) -> CallResult<(Fd, Fd)> {
        self.call(|process| {
            let [reader, writer] = create_pipe(process)?.map(Arc::new);
            Ok((process.add_descriptor(reader)?, process.add_descriptor(writer)?))
        })
    }

    fn buffer(&mut self, contents: Bytes) -> CallResult<Fd> {
        self.call(|process| {
            let buffer = process.enforce_quota(Stream::new_buffer(&process.kernel, &contents))?;
            process.add_descriptor(Arc::new(buffer))
        })
    }

    fn duplicate(&mut self, fd: Fd) -> CallResult<Fd> {
        self.call(|process| process.add_descriptor(process.stream(fd)?.clone()))
    }

    fn close(&mut self, fd: Fd) -> Result<()> {
        self.process.descriptors.remove(&fd);
        Ok(())
    }

    fn read(&mut self, fd: Fd, max_bytes: u32, delimiter: Option<u8>) -> CallResult<Bytes> {
        self.call(|process| process.stream(fd)?.read(process, max_bytes as usize, delimiter))
    }

    fn write(&mut self, fd: Fd, data: Bytes) -> CallResult<()> {
        self.call(|process| process.stream(fd)?.write(process, &data))
    }

    fn seek(&mut self, fd: Fd, offset: i64, whence: Whence) -> CallResult<u64> {
        let to = match whence {
            Whence::Start => SeekFrom::Start(offset as u64),
            Whence::Current => SeekFrom::Current(offset),
            Whence::End => SeekFrom::End(offset),
        };
        self.call(|process| process.stream(fd)?.seek(process, to))
    }

    fn resize(&mut self, fd: Fd, size: u64) -> CallResult<()> {
        self.call(|process| process.stream(fd)?.resize(process, size))
    }

    fn poll(&mut self, fds: Vec<(Fd, bool)>, timeout_ms: Option<u64>) -> Result<Vec<bool>> {
        let until = timeout_ms.and_then(|time| Instant::now().checked_add(Duration::from_millis(time)));
        // A closed descriptor counts as ready, since using it fails at once.
        let is_ready =
            |&(fd, write): &_| self.process.stream(fd).map_or(true, |stream| stream.is_ready(write));
        let ready = self.process.wait_until(until, || {
            Some(fds.iter().map(is_ready).collect::<Vec<_>>()).filter(|ready| ready.contains(&true))
        });
        self.check_running().map(|()| ready.ok().flatten().unwrap_or_else(|| vec![false; fds.len()]))
    }

    fn stat(&mut self, path: Bytes, follow: bool) -> CallResult<wit::Status> {
        self.call(|process| process.stat(At::root(&path), follow).map(to_status))
    }

    fn stat_fd(&mut self, fd: Fd) -> CallResult<wit::Status> {
        self.call(|process| process.stream(fd)?.stat(process).map(to_status))
    }

    fn list_folder(&mut self, path: Bytes) -> CallResult<Vec<(Bytes, Kind)>> {
        self.call(|process| {
            let entries = process
                .files(|files| files.find(At::root(&path), true).and_then(|id| files.list_entries(id)))?;
            Ok(entries.into_iter().map(|entry| (entry.name, to_kind(entry.kind))).collect())
        })
    }

    fn set_mode(&mut self, path: Bytes, mode: u32) -> CallResult<()> {
        self.call(|process| {
            process.files(|files| files.find(At::root(&path), true).and_then(|id| files.set_mode(id, mode)))
        })
    }

    fn umask(&mut self, mask: Option<u32>) -> Result<u32> {
        let old = self.process.umask;
        self.process.umask = mask.unwrap_or(old) & 0o777;
        Ok(old)
    }

    fn arguments(&mut self) -> Result<Vec<Bytes>> {
        Ok(self.process.arguments.clone())
    }

    fn environment(&mut self) -> Result<Vec<Bytes>> {
        Ok(self.process.environment.clone())
    }

    fn descriptors(&mut self) -> Result<Vec<Fd>> {
        Ok(self.process.descriptors.keys().copied().collect())
    }

    fn locate(&mut self, program: Bytes, path: Bytes, cwd: Bytes) -> Result<Option<Bytes>> {
        Ok(self.process.locate(&program, &path, &cwd).ok())
    }

    fn spawn(&mut self, command: wit::Command) -> CallResult<Pid> {
        self.call(|process| {
            let inherited = command.fds.iter().map(|&(to, from)| Ok((to, process.stream(from)?.clone())));
            process.spawn(Command {
                descriptors: inherited.collect::<SysResult<Descriptors>>()?,
                program: command.program,
                arguments: command.argv,
                environment: command.env,
                cwd: command.cwd,
                timeout: command.timeout_ms.map(Duration::from_millis),
            })
        })
    }

    fn wait(&mut self, pid: Pid, block: bool) -> CallResult<Option<u8>> {
        self.call(|process| process.wait(pid, block))
    }

    fn kill(&mut self, pid: Pid, signal: u8) -> CallResult<()> {
        self.call(|process| process.kill(pid, signal))
    }

    fn exit(&mut self, status: u8) -> Result<()> {
        self.process.exit(status);
        self.check_running()
    }

    fn gap(&mut self, description: String) -> Result<()> {
        self.process.kernel.report_gap(&description);
        Ok(())
    }

    fn session(&mut self) -> Result<Bytes> {
        let session = lock(&self.process.kernel.session);
        Ok(if self.process.is_first { session.shell_state.clone() } else { Vec::new() })
    }

    fn save_session(&mut self, cwd: Bytes, shell_state: Bytes) -> Result<()> {
        if self.process.is_first {
            *lock(&self.process.kernel.session) = ShellSession { cwd, shell_state };
        }
        Ok(())
    }
}

fn to_kind(kind: FileKind) -> Kind {
    match kind {
        FileKind::File => Kind::File,
        FileKind::Directory => Kind::Directory,
        FileKind::Link => Kind::Link,
        FileKind::Pipe => Kind::Pipe,
        FileKind::Device => Kind::Device,
    }
}

fn to_status(status: Status) -> wit::Status {
    let Status { mode, size, links, inode, modified_ns, .. } = status;
    wit::Status { kind: to_kind(status.kind), mode, size, links, inode, modified_ns }
}
