//! The processes of one episode or job, and what they share.
//!
//! Each process runs on its own thread. A blocking call parks that thread, so that a kill can unpark it.

mod pipe;
mod process;
mod run;
mod spawn;
mod stream;
mod threads;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use forge_core::documents::Limit;
use forge_util::{Error, Result, lock, text};

pub use self::pipe::create_pipe;
use self::process::ProcessHandle;
pub use self::process::{Descriptors, Process};
use self::run::{Capture, Clock, Run};
pub use self::spawn::{Command, Launch, install_script, install_tools};
pub use self::stream::Stream;
use self::threads::Waiters;
use super::abi::{self, EntryPoint};
use super::files::FileTree;
use super::{Errno, Loader, SysResult};
use crate::{ENVIRONMENT, Limits, Program, SandboxError, SandboxOutput};

const FIRST_PID: u32 = 100;
/// The number of recent processes whose exit status is kept although no parent has waited for it.
const MAX_ZOMBIES: usize = 32_768;
const MAX_GAPS: usize = 20;
const KILLED: u8 = 137;

pub struct Kernel {
    pub loader: Arc<Loader>,
    pub limits: Limits,
    /// The task's tools, in `/usr/local/bin`.
    tools: Vec<(String, Program)>,
    files: Mutex<FileTree>,
    clock: Clock,
    memory_used: AtomicU64,
    state: Mutex<KernelState>,
    pub session: Mutex<ShellSession>,
}

#[derive(Default)]
struct KernelState {
    processes: BTreeMap<u32, Arc<ProcessHandle>>,
    started: u32,
    running: u32,
    gaps: BTreeSet<String>,
    host_error: Option<Error>,
}

/// The shell state that persists between the commands of an episode.
#[derive(Default)]
pub struct ShellSession {
    pub cwd: Vec<u8>,
    pub shell_state: Vec<u8>,
}

/// The first process of a command line or job.
pub struct RootProcess {
    pub launch: Launch,
    pub entry: EntryPoint,
    pub stdin: Stream,
    pub preopens: Vec<String>,
    pub timeout: Duration,
}

impl Kernel {
    pub fn new(
        loader: &Arc<Loader>,
        limits: &Limits,
        files: FileTree,
        tools: &[(String, Program)],
        cwd: &str,
    ) -> Arc<Self> {
        Arc::new(Self {
            loader: loader.clone(),
            limits: limits.clone(),
            tools: tools.to_vec(),
            files: Mutex::new(files),
            clock: Clock::new(),
            memory_used: AtomicU64::new(0),
            state: Mutex::default(),
            session: Mutex::new(ShellSession { cwd: cwd.into(), shell_state: Vec::new() }),
        })
    }

    pub fn files(&self) -> MutexGuard<'_, FileTree> {
        lock(&self.files)
    }

    /// Runs `first` until it exits. Its background processes continue until the same deadline.
    pub fn run(self: &Arc<Self>, first: RootProcess) -> Result<SandboxOutput> {
        let run = Run::new(self.clock.now().saturating_add(first.timeout), self.limits.output_bytes);
        let streams = [first.stdin, run.capture(false), run.capture(true)];
        let mut process = Process::new(self, &run, run.deadline, first.launch);
        process.descriptors = (0..).zip(streams.map(Arc::new)).collect();
        process.preopens = first.preopens;
        process.is_first = true;
        let environment = ENVIRONMENT.map(|(name, value)| format!("{name}={value}").into_bytes());
        process.set_environment(environment.into(), &lock(&self.session).cwd);
        // A failure to start is recorded as a limit or a host error.
        let _ = self.start(process, first.entry, None);
        let (mut output, limit) = run.collect();
        if let Some(limit) = limit {
            // Background processes of earlier commands may be the cause, and the next command needs their resources.
            self.kill_processes();
            output.record_stop(limit, &Limits { timeout: first.timeout, ..self.limits.clone() });
        }
        let files_error = self.files().host_error.take();
        let mut state = lock(&self.state);
        output.gaps = std::mem::take(&mut state.gaps).into_iter().collect();
        state.host_error.take().or(files_error).map_or(Ok(output), Err)
    }

    /// Kills every process, and removes the scratch directory.
    pub fn shut_down(&self) {
        self.kill_processes();
        self.files().remove_scratch();
    }

    fn kill_processes(&self) {
        let runs: Vec<_> = lock(&self.state).processes.values().map(|process| process.run.clone()).collect();
        for run in runs.iter().filter(|run| run.is_alive()) {
            self.kill_run(run);
            run.wait_for_all();
        }
    }

    pub fn report_gap(&self, description: &str) {
        let gaps = &mut lock(&self.state).gaps;
        if gaps.len() < MAX_GAPS {
            gaps.insert(text::to_single_line(&text::truncate_middle(description, 300)));
        }
    }

    fn fail(&self, run: &Arc<Run>, error: Error) {
        lock(&self.state).host_error.get_or_insert(error);
        self.kill_run(run);
    }

    fn stop_at_limit(&self, run: &Arc<Run>, limit: Limit) {
        if run.record_limit(limit) {
            self.kill_run(run);
        }
    }

    fn kill_run(&self, run: &Arc<Run>) {
        let state = lock(&self.state);
        for process in state.processes.values().filter(|process| Arc::ptr_eq(&process.run, run)) {
            process.stop(KILLED);
        }
        self.loader.interrupt();
    }

    fn start(
        self: &Arc<Self>,
        mut process: Process,
        entry: EntryPoint,
        parent: Option<&ProcessHandle>,
    ) -> SysResult<u32> {
        let run = process.handle.run.clone();
        let mut state = lock(&self.state);
        // Checked under the same lock as `kill_run`, so that a killed parent cannot start a child.
        parent.map_or(Ok(()), ProcessHandle::check_running)?;
        if state.running >= self.limits.max_processes {
            drop(state);
            self.stop_at_limit(&run, Limit::Processes);
            return Err(Errno::Interrupted);
        }
        if state.processes.len() >= 2 * MAX_ZOMBIES {
            let min_pid = (FIRST_PID + state.started).saturating_sub(MAX_ZOMBIES as u32);
            state.processes.retain(|&pid, process| pid >= min_pid || process.status().is_none());
        }
        let pid = FIRST_PID + state.started;
        state.processes.insert(pid, process.handle.clone());
        state.started += 1;
        state.running += 1;
        drop(state);
        process.running = true;
        run.add_process();
        threads::run(Box::new(move || abi::run(process, entry))).map_err(|source| {
            self.fail(&run, SandboxError::SpawnThread { source }.into());
            Errno::Io
        })?;
        Ok(pid)
    }
}

/// A share of the memory limit, released on drop.
struct Reservation {
    kernel: Arc<Kernel>,
    bytes: u64,
}

impl Reservation {
    fn new(kernel: &Arc<Kernel>) -> Self {
        Self { kernel: kernel.clone(), bytes: 0 }
    }

    /// Returns false, and reserves nothing, if `bytes` would exceed the limit.
    fn grow(&mut self, bytes: u64) -> bool {
        let add = |used: u64| used.checked_add(bytes).filter(|&used| used <= self.kernel.limits.memory_bytes);
        let fits = self.kernel.memory_used.try_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok();
        self.bytes += if fits { bytes } else { 0 };
        fits
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.kernel.memory_used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
