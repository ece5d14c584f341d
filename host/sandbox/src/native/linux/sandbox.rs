//! One running bubblewrap, and the commands that its supervisor runs.

use std::fs;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use forge_core::documents::Limit;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::monitor::Monitor;
use super::root::Root;
use crate::{Limits, SandboxOutput};

/// The interval between resource measurements of a running command.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const SUPERVISOR_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Sandbox {
    pub root: Root,
    pub monitor: Monitor,
    control: UnixStream,
    /// Standard output, then standard error.
    streams: [PipeReader; 2],
    supervisor: Supervisor,
}

/// Process 1 of the sandbox. When it exits, the kernel kills all others.
struct Supervisor {
    handle: OwnedFd,
    parent: Option<JoinHandle<()>>,
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = pidfd_send_signal(&self.handle, Signal::KILL);
        let _ = self.parent.take().map(JoinHandle::join);
    }
}

impl Sandbox {
    /// If bubblewrap exits early, the error contains its standard error.
    pub fn start(mut command: Command, has_overlay: bool) -> io::Result<Self> {
        let (mut control, guest_socket) = UnixStream::pair()?;
        let ((stdout, stdout_writer), (mut stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
        command.stdin(OwnedFd::from(guest_socket)).stdout(stdout_writer).stderr(stderr_writer);

        // Bubblewrap is killed when its parent thread exits, so it gets a dedicated thread.
        let (started, start) = mpsc::channel();
        let parent = thread::Builder::new().spawn(move || {
            let child = command.spawn();
            drop(command);
            match child {
                Ok(mut child) => drop((started.send(Ok(child.id())), child.wait())),
                Err(error) => drop(started.send(Err(error))),
            }
        })?;
        let bubblewrap = start.recv().map_err(io::Error::other)??;

        control.set_read_timeout(Some(SUPERVISOR_TIMEOUT))?;
        control.set_write_timeout(Some(SUPERVISOR_TIMEOUT))?;
        match read_status(&mut control) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(io::Error::other(io::read_to_string(&mut stderr)?.trim()));
            }
            ready => ready?,
        };
        let children = fs::read_to_string(format!("/proc/{bubblewrap}/task/{bubblewrap}/children"))?;
        let pid = children.trim().parse().ok().and_then(Pid::from_raw).ok_or_else(build_supervisor_error)?;
        let supervisor = Supervisor { handle: pidfd_open(pid, PidfdFlags::empty())?, parent: Some(parent) };
        // Makes the sandbox the first target of the OOM killer. Not every kernel permits this.
        let _ = fs::write(format!("/proc/{}/oom_score_adj", pid.as_raw_pid()), "1000");
        let root = Root(fs::File::open(format!("/proc/{}/root", pid.as_raw_pid()))?);
        let monitor = Monitor::new(&root, has_overlay)?;
        Ok(Self { root, monitor, control, streams: [stdout, stderr], supervisor })
    }

    /// Runs `command` in a new bash, for `limits.timeout` at most.
    pub fn run(&mut self, command: &str, limits: &Limits) -> io::Result<SandboxOutput> {
        let disk_before = self.monitor.get_disk_usage()?;
        self.control.write_all(format!("{}\n{command}", command.len()).as_bytes())?;
        let started = Instant::now();
        let mut output = SandboxOutput::default();
        let mut measured_at = started;
        let mut stopped: Option<(Limit, Instant)> = None;
        loop {
            let [stdout, stderr, ended] = self.poll_streams(POLL_INTERVAL)?;
            let fits = self.read_streams([stdout, stderr], &mut output, limits.output_bytes)?;
            if ended {
                break;
            }
            let mut limit = (!fits).then_some(Limit::Output);
            if measured_at.elapsed() >= POLL_INTERVAL {
                measured_at = Instant::now();
                let timeout = (started.elapsed() >= limits.timeout).then_some(Limit::Time);
                limit = limit.or(timeout).or(self.monitor.find_exceeded_limit(limits, disk_before)?);
            }
            stopped = stopped.or(limit.map(|limit| (limit, Instant::now())));
            if let Some((_, since)) = stopped {
                if since.elapsed() > SUPERVISOR_TIMEOUT {
                    pidfd_send_signal(&self.supervisor.handle, Signal::KILL)?;
                    return Err(build_supervisor_error());
                }
                // Once the command's shell is gone, the supervisor stops all the rest in one step.
                self.monitor.kill_processes()?;
            }
        }
        output.exit_code = read_status(&mut self.control)?;

        let fits = self.drain_streams(&mut output, limits)?;
        let mut limit = stopped.map(|(limit, _)| limit).or((!fits).then_some(Limit::Output));
        limit = limit.or(self.monitor.find_exceeded_limit(limits, disk_before)?);
        let file_too_large = output.exit_code == 128 + Signal::XFSZ.as_raw();
        if let Some(limit) = limit.or(file_too_large.then_some(Limit::Disk)) {
            self.kill_remaining()?;
            output.record_stop(limit, limits);
        }
        Ok(output)
    }

    /// Kills the remaining processes, and discards their output so that the next command does not receive it.
    fn kill_remaining(&mut self) -> io::Result<()> {
        let started = Instant::now();
        while self.monitor.kill_processes()? > 0 {
            if started.elapsed() > SUPERVISOR_TIMEOUT {
                return Err(build_supervisor_error());
            }
            thread::sleep(Duration::from_millis(1));
        }
        self.drain_streams(&mut SandboxOutput::default(), &Limits::default()).map(drop)
    }

    /// Reads the pending output. Returns false if it exceeded `limits.output_bytes`.
    fn drain_streams(&mut self, output: &mut SandboxOutput, limits: &Limits) -> io::Result<bool> {
        while let [stdout, stderr, _] = self.poll_streams(Duration::ZERO)?
            && (stdout || stderr)
        {
            if !self.read_streams([stdout, stderr], output, limits.output_bytes)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether stdout, stderr and the control socket are readable, within `timeout`.
    fn poll_streams(&self, timeout: Duration) -> io::Result<[bool; 3]> {
        let [stdout, stderr] = self.streams.each_ref().map(|stream| PollFd::new(stream, PollFlags::IN));
        let mut descriptors = [stdout, stderr, PollFd::new(&self.control, PollFlags::IN)];
        let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
        rustix::io::retry_on_intr(|| poll(&mut descriptors, Some(&timeout)))?;
        Ok(descriptors.map(|fd| !fd.revents().is_empty()))
    }

    /// Reads once from each `ready` stream. Returns false if the output exceeded `limit` bytes.
    fn read_streams(&mut self, ready: [bool; 2], output: &mut SandboxOutput, limit: u64) -> io::Result<bool> {
        let mut buffer = [0; 1 << 16];
        let mut fits = true;
        let streams = self.streams.iter_mut().zip([&mut output.stdout, &mut output.stderr]);
        for ((stream, captured), _) in streams.zip(ready).filter(|&(_, is_ready)| is_ready) {
            let count = stream.read(&mut buffer)?;
            if count == 0 {
                return Err(build_supervisor_error());
            }
            let free_bytes = limit.saturating_sub(output.combined.len() as u64);
            let bytes = &buffer[..free_bytes.min(count as u64) as usize];
            captured.extend(bytes);
            output.combined.extend(bytes);
            fits &= bytes.len() == count;
        }
        Ok(fits)
    }
}

/// Reads an exit status, which the supervisor sends as three digits.
fn read_status(control: &mut UnixStream) -> io::Result<i32> {
    let mut digits = [0; 3];
    control.read_exact(&mut digits)?;
    str::from_utf8(&digits).ok().and_then(|digits| digits.parse().ok()).ok_or_else(build_supervisor_error)
}

fn build_supervisor_error() -> io::Error {
    io::Error::other("the supervisor process does not respond")
}
