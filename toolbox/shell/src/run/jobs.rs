//! What runs at the same time: pipelines, background jobs and process substitutions.
//!
//! WASI has no fork. A stage that is a program is spawned, `echo` and `printf` run ahead into a buffer, and one
//! stage of shell code runs in this process. Only further shell code needs a new shell, which is sent the state.

use std::rc::Rc;

use system::Pid;

use super::plain_pipeline;
use crate::builtins;
use crate::files::{File, Files, Handle};
use crate::state::{Flow, Opt, Shell, Stop, entropy};
use crate::syntax::{Action, Chain, Command, Kind, Pipeline, Word, print};
use crate::text::{Bytes, join, number};

/// Starts a shell that reads its state and commands from the descriptor given next.
pub const RESUME_FLAG: &[u8] = b"--resume-subshell";

#[derive(Clone, Copy)]
pub enum Process {
    Running(Pid),
    Ended(u8),
}

impl Process {
    pub fn wait(self) -> u8 {
        self.status(true).unwrap_or(127)
    }

    pub fn status(self, block: bool) -> Option<u8> {
        match self {
            Self::Running(pid) => system::wait(pid, block).unwrap_or(Some(127)),
            Self::Ended(status) => Some(status),
        }
    }
}

#[derive(Clone)]
pub struct Job {
    /// What `$!` said.
    pub pid: Pid,
    pub processes: Vec<Process>,
    /// As `jobs` shows it. A process substitution has none, and is not listed.
    pub text: Option<Bytes>,
    /// It may write to the shell's own standard output.
    pub shares_output: bool,
    /// It is a `>(...)`, which ends once its input is closed.
    pub drains: bool,
}

impl Job {
    /// The statuses of its processes, once all have ended.
    pub fn statuses(&mut self, block: bool) -> Option<Vec<u8>> {
        let status = |process: &mut Process| {
            process.status(block).inspect(|&status| *process = Process::Ended(status))
        };
        self.processes.iter_mut().map(status).collect()
    }

    pub fn wait(&mut self) -> Vec<u8> {
        self.statuses(true).unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Program,
    /// A builtin that reads nothing and ends by itself.
    Printer,
    ShellCode,
}

/// Whether expanding the command may run commands, which could block or read its input.
fn substitutes(command: &Command) -> bool {
    let Kind::Simple { assignments, words } = &command.kind else { return true };
    let marks = |source: &[u8]| source.contains(&b'`') || source.windows(2).any(|pair| pair == b"$(");
    let in_word = |word: &Word| marks(&word.source);
    words.iter().any(in_word)
        || assignments.iter().any(|assignment| marks(&assignment.source))
        || command.redirects.iter().any(|redirect| match &redirect.action {
            Action::HereDocument(body) => in_word(&body.borrow()),
            _ => in_word(&redirect.target),
        })
}

impl Shell {
    /// With `detached`, this shell must not wait for anything.
    fn plan(&self, commands: &[Rc<Command>], detached: bool) -> Vec<Stage> {
        let mut must_not_block = detached;
        let stage = |command: &Rc<Command>| {
            let name = match &command.kind {
                Kind::Simple { words, .. } => words.first().and_then(Word::literal),
                _ => None,
            };
            let stage = match name.filter(|name| !self.functions.contains_key(*name)) {
                _ if must_not_block && substitutes(command) => Stage::ShellCode,
                Some(b"echo" | b"printf") => Stage::Printer,
                Some(name) if builtins::find(name, self.dash).is_none() => Stage::Program,
                _ => Stage::ShellCode,
            };
            must_not_block |= stage == Stage::ShellCode;
            stage
        };
        commands.iter().map(stage).collect()
    }

    pub(super) fn run_stages(&mut self, commands: &[Rc<Command>]) -> Result<Vec<u8>, Stop> {
        Ok(self.start_stages(commands, false)?.into_iter().map(Process::wait).collect())
    }

    fn start_stages(&mut self, commands: &[Rc<Command>], detached: bool) -> Result<Vec<Process>, Stop> {
        let mut stages = self.plan(commands, detached);
        let last = commands.len() - 1;
        let keeps_last = self.options.has(Opt::LASTPIPE) && !detached;
        if keeps_last {
            stages[last] = Stage::ShellCode;
        }
        let here = stages.iter().rposition(|&stage| stage == Stage::ShellCode).filter(|_| !detached);
        let (mut processes, mut input, mut postponed) = (Vec::new(), None, None);
        for (index, (command, stage)) in commands.iter().zip(stages).enumerate() {
            let mut child = self.subshell();
            child.loops *= u32::from(self.dash || matches!(command.kind, Kind::Simple { .. }));
            if index > 0 {
                child.files.set(0, input.take());
            }
            if index < last {
                let (read, write) = self.channel(stage == Stage::Printer)?;
                child.files.set(1, Some(write));
                input = Some(read);
            }
            processes.push(match stage {
                Stage::ShellCode if here == Some(index) => {
                    postponed = Some((index, child));
                    Process::Ended(0)
                }
                Stage::ShellCode => {
                    let first = Pipeline { commands: vec![command.clone()], ..Pipeline::default() };
                    child.fork(&[Chain { first, rest: vec![], background: false }])?
                }
                Stage::Program | Stage::Printer => {
                    child.line = command.line;
                    let process = child.start_simple(command);
                    // Its process substitutions last as long as it does.
                    self.jobs.append(&mut child.jobs);
                    process.unwrap_or_else(|stop| Process::Ended(child.conclude(Err(stop))))
                }
            });
        }
        if let Some((index, mut child)) = postponed {
            processes[index] = Process::Ended(if keeps_last {
                let input = self.files.set(0, child.files.set(0, None));
                let flow = self.run_command(&commands[index]);
                self.files.set(0, input);
                flow?
            } else {
                let flow = child.run_command(&commands[index]);
                self.end_subshell(&mut child, flow)
            });
        }
        Ok(processes)
    }

    /// The read end and the write end of a pipe or, for a writer that runs ahead, of a buffer.
    fn channel(&self, buffered: bool) -> Result<(File, File), Stop> {
        let ends =
            if buffered { Handle::buffer(b"").map(|file| (file.clone(), file)) } else { Handle::pipe() };
        ends.map_err(|error| self.exhausted("pipe error", error))
    }

    /// Hands this subshell and `list` to a new process.
    fn fork(mut self, list: &[Chain]) -> Result<Process, Stop> {
        let state = postcard::to_vec(&(&self, list)).expect("plain data");
        let started = Handle::buffer(&state).and_then(|buffer| {
            let fd = self.files.first_free(3..)?;
            self.files.set(fd, Some(buffer));
            self.spawn(
                join!("/bin/bash"),
                vec![join!("bash"), RESUME_FLAG.to_vec(), number(fd)],
                self.environment_for(b"/bin/bash"),
            )
        });
        started.map_err(|error| self.exhausted("fork", error))
    }

    /// The other side of `fork`. Gives none if `fd` holds no state.
    pub fn resume(fd: system::Fd) -> Option<u8> {
        let mut files = Files::inherited();
        let state = files.set(fd, None)?.read_all().ok()?;
        let (mut shell, list): (Shell, Vec<Chain>) = postcard::from_bytes(&state).ok()?;
        (shell.files, shell.own_pid, shell.depth) = (files, new_pid(), 0);
        let flow = shell.run_list(&list);
        Some(shell.conclude(flow))
    }

    /// Starts `list` without waiting for it, with one descriptor replaced.
    fn start_job(&mut self, list: &[Chain], fd: system::Fd, file: File) -> Result<Job, Stop> {
        let before = self.files.set(fd, Some(file));
        let processes = match plain_pipeline(list) {
            Some(commands) => self.start_stages(commands, true),
            None => self.subshell().fork(list).map(|process| vec![process]),
        };
        self.files.set(fd, before);
        let processes = processes?;
        let pid = if let Some(Process::Running(pid)) = processes.last() { *pid } else { new_pid() };
        self.last_job = Some(pid);
        Ok(Job { pid, processes, text: None, shares_output: false, drains: false })
    }

    pub(super) fn run_in_background(&mut self, chain: &Chain) -> Flow {
        let chain = Chain { background: false, ..chain.clone() };
        let nothing =
            self.open(b"/dev/null", system::OpenMode::Read).map_err(|error| self.exhausted("fork", error))?;
        let job = self.start_job(std::slice::from_ref(&chain), 0, nothing)?;
        let last = chain.rest.last().map_or(&chain.first, |link| &link.1).commands.last();
        let shares_output =
            last.is_none_or(|command| command.redirects.iter().all(|redirect| redirect.fd != 1));
        self.jobs.push(Job { text: Some(print::chain(&chain)), shares_output, ..job });
        Ok(0)
    }

    /// Starts `<(list)` or `>(list)`, and gives the path of its other end.
    pub fn substitute_process(&mut self, list: &[Chain], writes: bool) -> Result<Bytes, Stop> {
        let stages = plain_pipeline(list).map(|commands| self.plan(commands, true)).unwrap_or_default();
        let (read, write) = self.channel(!writes && stages.last() == Some(&Stage::Printer))?;
        let (ours, theirs) = if writes { (write, read) } else { (read, write) };
        let job = self.start_job(list, (!writes).into(), theirs)?;
        let fd = self
            .files
            .first_free((10..64).rev().chain(64..))
            .map_err(|error| self.exhausted("pipe error", error))?;
        self.files.set(fd, Some(ours));
        self.substitutions.push((fd, writes.then_some(job.pid)));
        self.jobs.push(Job { drains: writes, ..job });
        Ok(format!("/dev/fd/{fd}").into_bytes())
    }

    /// Closes the process substitutions after the first `keep`, once their command has ended.
    pub(super) fn close_substitutions(&mut self, keep: usize) {
        while self.substitutions.len() > keep
            && let Some((fd, reader)) = self.substitutions.pop()
        {
            let closed = self.files.set(fd, None).and_then(Rc::into_inner).is_some();
            // bash races ahead here and usually loses. Waiting gives its usual result every time.
            if let Some(pid) = reader.filter(|_| closed)
                && let Some(job) = self.jobs.iter_mut().rfind(|job| job.pid == pid)
            {
                job.wait();
            }
        }
    }

    /// At the end of a shell: lets `exec > >(tee log)` and its like write what they still hold.
    pub(super) fn close_files(&mut self) {
        self.files = Files::default();
        self.jobs.iter_mut().filter(|job| job.drains).for_each(|job| drop(job.wait()));
    }
}

/// The host tells no process its own number. This one differs between shells, as temporary names need.
pub fn new_pid() -> Pid {
    1_000_000 + entropy() % 3_000_000
}
