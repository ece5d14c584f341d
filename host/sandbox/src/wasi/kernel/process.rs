//! One process: its descriptors, and how it waits and is stopped.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use forge_core::documents::Limit;

use super::stream::OpenFile;
use super::{KILLED, Kernel, Launch, Reservation, Run, Stream, Waiters};
use crate::wasi::files::{At, Device, FileKind, FileTree, OpenOptions, Status};
use crate::wasi::loader::LoadedProgram;
use crate::wasi::{Errno, SysResult, lock};
use crate::{Program, SandboxError};

const MAX_DESCRIPTORS: u32 = 1024;
const TIMED_OUT: u8 = 124;
const BROKEN_PIPE: u8 = 141;

pub type Descriptors = BTreeMap<u32, Arc<Stream>>;

/// The state that only the process's own thread uses.
pub struct Process {
    pub kernel: Arc<Kernel>,
    pub(super) handle: Arc<ProcessHandle>,
    pub program: Program,
    pub arguments: Vec<Vec<u8>>,
    pub environment: Vec<Vec<u8>>,
    pub descriptors: Descriptors,
    pub preopens: Vec<String>,
    pub umask: u32,
    /// True for the first process of a command line, which alone may access the shell session.
    pub is_first: bool,
    pub(super) running: bool,
    memory: Reservation,
}

/// The state of a process that other threads can read and change.
pub struct ProcessHandle {
    pub run: Arc<Run>,
    pub deadline: Duration,
    /// The exit status, once the process has exited or been killed.
    stop: OnceLock<u8>,
    thread: Mutex<Option<Thread>>,
    ended: Mutex<(Option<u8>, Waiters)>,
}

impl ProcessHandle {
    pub fn stop(&self, status: u8) {
        if self.stop.set(status).is_ok()
            && let Some(thread) = &*lock(&self.thread)
        {
            thread.unpark();
        }
    }

    pub fn check_running(&self) -> SysResult<()> {
        if self.stop.get().is_some() { Err(Errno::Interrupted) } else { Ok(()) }
    }

    pub fn status(&self) -> Option<u8> {
        lock(&self.ended).0
    }

    /// Returns the exit status, and registers the calling thread to be unparked when the process ends.
    pub fn watch(&self) -> Option<u8> {
        let mut ended = lock(&self.ended);
        ended.1.add_current();
        ended.0
    }
}

impl Process {
    pub(super) fn new(kernel: &Arc<Kernel>, run: &Arc<Run>, deadline: Duration, launch: Launch) -> Self {
        let (stop, thread, ended) = Default::default();
        Self {
            kernel: kernel.clone(),
            handle: Arc::new(ProcessHandle { run: run.clone(), deadline, stop, thread, ended }),
            program: launch.program,
            arguments: launch.arguments,
            environment: Vec::new(),
            descriptors: Descriptors::new(),
            preopens: vec!["/".into()],
            umask: 0o022,
            is_first: false,
            running: false,
            memory: Reservation::new(kernel),
        }
    }

    /// WASI has no working directory, so `PWD` is always set to `cwd`.
    pub(super) fn set_environment(&mut self, mut environment: Vec<Vec<u8>>, cwd: &[u8]) {
        let pwd = [b"PWD=", cwd].concat();
        match environment.iter_mut().find(|entry| entry.starts_with(b"PWD=")) {
            Some(entry) => *entry = pwd,
            None => environment.push(pwd),
        }
        self.environment = environment;
    }

    /// Called on the process's own thread. If the program cannot be loaded, the whole run is stopped.
    pub fn load_program(&self) -> Option<LoadedProgram> {
        *lock(&self.handle.thread) = Some(thread::current());
        let result = self.kernel.clock.run_paused(|| self.kernel.loader.load(&self.program));
        result.map_err(|error| self.kernel.fail(&self.handle.run, error)).ok()
    }

    /// Releases the process's resources, and then unparks the threads that wait for it.
    pub fn end(&mut self, status: u8) {
        self.descriptors.clear();
        if !std::mem::take(&mut self.running) {
            return;
        }
        *lock(&self.handle.thread) = None;
        self.memory = Reservation::new(&self.kernel);
        lock(&self.kernel.state).running -= 1;
        let ended = (Some(status), Waiters::default());
        let (_, mut waiters) = std::mem::replace(&mut *lock(&self.handle.ended), ended);
        self.handle.run.remove_process(self.is_first.then_some(status));
        waiters.wake();
    }

    pub fn exit(&self, status: u8) {
        self.handle.stop(status);
    }

    /// The exit status, once the process has exited or been killed.
    pub fn exit_status(&self) -> Option<u8> {
        self.handle.stop.get().copied()
    }

    /// Stops the whole command line at `limit`.
    pub fn stop_at_limit(&self, limit: Limit) -> Errno {
        self.kernel.stop_at_limit(&self.handle.run, limit);
        self.exit(KILLED);
        Errno::Interrupted
    }

    /// Emulates SIGPIPE, except for Python, which ignores it, and the shell, which runs pipeline stages in-process.
    pub(super) fn raise_sigpipe(&self) {
        if !(self.program.0.embedded && matches!(&*self.program.0.name, "shell" | "python3")) {
            self.exit(BROKEN_PIPE);
        }
    }

    pub fn reserve_memory(&mut self, bytes: u64) -> SysResult<()> {
        if self.memory.grow(bytes) { Ok(()) } else { Err(self.stop_at_limit(Limit::Memory)) }
    }

    /// Called at each epoch while the guest computes. Fails if the process must stop.
    pub fn tick(&self) -> SysResult<()> {
        self.check_deadline()?;
        self.handle.run.record_busy_tick(&self.kernel.clock);
        Ok(())
    }

    /// Returns the time until the deadline. Stops the process and fails if the deadline has passed.
    pub fn check_deadline(&self) -> SysResult<Duration> {
        let now = self.kernel.clock.now();
        if now >= self.handle.run.deadline {
            self.stop_at_limit(Limit::Time);
        } else if now >= self.handle.deadline {
            self.exit(TIMED_OUT);
        }
        self.handle.check_running().map(|()| self.handle.deadline - now)
    }

    /// Parks until `attempt` succeeds. A failed attempt must register the thread to be unparked.
    pub fn wait_for<T>(&self, attempt: impl FnMut() -> Option<T>) -> SysResult<T> {
        self.wait_until(None, attempt)?.ok_or(Errno::Interrupted)
    }

    pub fn wait_until<T>(
        &self,
        until: Option<Instant>,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> SysResult<Option<T>> {
        loop {
            let result = attempt();
            let timeout = until.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
            if result.is_some() || timeout.is_zero() {
                return Ok(result);
            }
            thread::park_timeout(self.check_deadline()?.min(timeout));
        }
    }

    pub fn sleep(&self, duration: Duration) -> SysResult<()> {
        self.wait_until(Instant::now().checked_add(duration), || None::<()>).map(drop)
    }

    /// Calls `action` with the locked file tree. An exceeded quota stops the command line.
    pub fn files<T>(&self, action: impl FnOnce(&mut FileTree) -> SysResult<T>) -> SysResult<T> {
        let result = action(&mut self.kernel.files());
        self.enforce_quota(result)
    }

    pub fn enforce_quota<T>(&self, result: SysResult<T>) -> SysResult<T> {
        result.map_err(|errno| if errno == Errno::NoSpace { self.stop_at_limit(Limit::Disk) } else { errno })
    }

    pub fn stream(&self, fd: u32) -> SysResult<&Arc<Stream>> {
        self.descriptors.get(&fd).ok_or(Errno::BadDescriptor)
    }

    /// Never allocates 0, 1 or 2, which WASI's standard streams would then use.
    pub fn add_descriptor(&mut self, stream: Arc<Stream>) -> SysResult<u32> {
        let is_free = |fd: &u32| !self.descriptors.contains_key(fd);
        let fd = (3..MAX_DESCRIPTORS).find(is_free).ok_or(Errno::TooManyOpen)?;
        self.descriptors.insert(fd, stream);
        Ok(fd)
    }

    pub fn open(&self, at: At, options: OpenOptions) -> SysResult<Arc<Stream>> {
        let stream = self.files(|files| {
            let node = files.open(at, options, 0o666 & !self.umask)?;
            let node = match files.device(node) {
                None => node,
                Some(Device::Descriptor(fd)) => {
                    let stream = self.descriptors.get(&fd).ok_or(Errno::NoEntry)?;
                    match (&**stream, stream.node()) {
                        // As on Linux, a regular file is reopened at offset 0.
                        (_, Some(node)) if !options.write => node,
                        (Stream::Alias(inner), _) => return Ok(Stream::Alias(inner.clone())),
                        _ => return Ok(Stream::Alias(stream.clone())),
                    }
                }
                Some(device) => return Ok(Stream::Device(device, node)),
            };
            Ok(Stream::File(OpenFile::new(&self.kernel, files, node, options)))
        });
        stream.map(Arc::new)
    }

    pub fn stat(&self, at: At, follow: bool) -> SysResult<Status> {
        let (status, device) = self.files(|files| {
            let node = files.find(at, follow)?;
            Ok((files.stat(node)?, files.device(node)))
        })?;
        match device {
            Some(Device::Descriptor(fd)) => self.descriptors.get(&fd).ok_or(Errno::NoEntry)?.stat(self),
            _ => Ok(status),
        }
    }

    pub fn create_directory(&self, at: At) -> SysResult<()> {
        self.files(|files| files.create_directory(at, 0o777 & !self.umask))
    }

    pub fn read_link(&self, at: At) -> SysResult<Vec<u8>> {
        self.files(|files| files.find(at, false).and_then(|node| files.read_link(node).map(<[u8]>::to_vec)))
    }

    pub fn open_preopen(&self, path: &str) -> SysResult<Arc<Stream>> {
        self.open(At::root(path), OpenOptions { read: true, directory_only: true, ..OpenOptions::default() })
    }

    pub fn kind(&self, stream: &Stream) -> FileKind {
        match (stream, stream.node()) {
            (_, Some(node)) => self.kernel.files().kind(node),
            (Stream::Device(..), None) => FileKind::Device,
            (_, None) => FileKind::Pipe,
        }
    }
}

impl Drop for Process {
    /// Only a panic or a failure to start leaves it running.
    fn drop(&mut self) {
        if self.running {
            let error = SandboxError::ProcessAborted { name: self.program.0.name.clone() };
            self.kernel.fail(&self.handle.run, error.into());
        }
        self.end(KILLED);
    }
}
