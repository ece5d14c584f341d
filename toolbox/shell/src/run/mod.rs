//! Running commands: scripts, lists, subshells and the rules of `set -e`.

mod compound;
mod condition;
mod jobs;
mod redirect;
mod simple;
mod trace;
mod traps;

use std::rc::Rc;

pub use jobs::{Job, Process, RESUME_FLAG, new_pid};
pub use traps::{Traps, signal_name, signal_number};

use crate::files::Handle;
use crate::state::{Flow, Opt, Shell, Stop, now};
use crate::syntax::{Action, Chain, Command, Construct, Kind, Parser, Pipeline, SyntaxError};
use crate::text::{Bytes, join, number};

/// Commands inside one another, counting function calls. The stack has room for this many.
const MAX_DEPTH: u32 = 4000;

/// The command of a list that has nothing else.
fn only_command(list: &[Chain]) -> Option<&Command> {
    match plain_pipeline(list)? {
        [command] => Some(command),
        _ => None,
    }
}

/// The commands of a list that is one pipeline and nothing else.
fn plain_pipeline(list: &[Chain]) -> Option<&[Rc<Command>]> {
    match list {
        [Chain { first: Pipeline { commands, negated: false, timing: None }, rest, background: false }] => {
            rest.is_empty().then_some(commands)
        }
        _ => None,
    }
}

impl Shell {
    /// Runs each line before it reads the next. `label` names the source in a syntax error.
    pub fn run_source(&mut self, mut parser: Parser, label: &str) -> Flow {
        let mut status = 0;
        loop {
            parser.dialect = self.dialect();
            let parsed = parser.next_line();
            for (line, warning) in parser.warnings.drain(..).filter(|_| !parser.dialect.dash) {
                self.line = line;
                self.report(warning);
            }
            status = match parsed {
                Ok(None) => return Ok(status),
                Ok(Some(_)) if self.options.has(Opt::NOEXEC) => 0,
                Ok(Some(list)) => match self.run_list(&list) {
                    Err(Stop::Abort) => 1,
                    flow => flow?,
                },
                Err(error) => return self.syntax_error(&error, label),
            };
            self.status = status;
        }
    }

    /// Runs text that arrived while the script was running, such as the argument of `eval`.
    pub fn run_text(&mut self, text: &[u8], label: &str) -> Flow {
        let line = self.line;
        let flow = self
            .run_source(Parser::new(text.to_vec(), if self.dash { 1 } else { line }, self.dialect()), label);
        self.line = line;
        flow
    }

    pub fn run_backquoted(&mut self, text: &[u8]) -> Flow {
        self.run_text(text, "command substitution: ")
    }

    fn syntax_error(&mut self, error: &SyntaxError, label: &str) -> Flow {
        self.line = error.line;
        if self.dash {
            return Err(self.fail(error.dash_line()));
        }
        for line in error.bash_lines() {
            self.write_error(&join!(
                self.origin(),
                ": ",
                label,
                "line ",
                number(error.line),
                ": ",
                line,
                "\n"
            ));
        }
        Ok(match error.construct {
            Construct::Array => 1,
            Construct::Condition if label != "eval: " => self.status,
            Construct::Condition | Construct::Other => 2,
        })
    }

    pub fn run_list(&mut self, list: &[Chain]) -> Flow {
        let mut status = 0;
        for chain in list {
            status = if chain.background { self.run_in_background(chain)? } else { self.run_chain(chain)? };
            self.status = status;
        }
        Ok(status)
    }

    fn run_chain(&mut self, chain: &Chain) -> Flow {
        let mut status = self.tested_if(!chain.rest.is_empty(), |shell| shell.run_pipeline(&chain.first))?;
        for (index, (after_success, pipeline)) in chain.rest.iter().enumerate() {
            if *after_success == (status == 0) {
                status =
                    self.tested_if(index + 1 < chain.rest.len(), |shell| shell.run_pipeline(pipeline))?;
            }
        }
        Ok(status)
    }

    /// Runs commands whose failure, if `tested`, is an answer and not an error.
    fn tested_if(&mut self, tested: bool, run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let before = self.testing;
        self.testing |= tested;
        let flow = run(self);
        self.testing = before;
        flow
    }

    fn run_pipeline(&mut self, pipeline: &Pipeline) -> Flow {
        let start = pipeline.timing.map(|timing| (timing, now()));
        // Without `set -e`, the ERR trap still runs for the commands inside `! { ...; }`.
        let status = self.tested_if(pipeline.negated && self.options.has(Opt::ERREXIT), |shell| {
            let statuses = match &pipeline.commands[..] {
                [command] if is_structure(command) => return shell.run_command(command),
                [command] => vec![shell.run_command(command)?],
                commands => shell.run_stages(commands)?,
            };
            let status = shell.pipeline_status(&statuses);
            shell.pipe_status = statuses;
            if pipeline.negated { Ok(status) } else { shell.check_status(status) }
        })?;
        if let Some((timing, start)) = start {
            self.report_time(timing, now().saturating_sub(start));
        }
        self.status = if pipeline.negated { u8::from(status == 0) } else { status };
        Ok(self.status)
    }

    pub fn pipeline_status(&self, statuses: &[u8]) -> u8 {
        let counts = |status: &&u8| **status != 0 || !self.options.has(Opt::PIPEFAIL);
        statuses.iter().rfind(counts).copied().unwrap_or(0)
    }

    /// After a failure, runs the ERR trap and obeys `set -e`.
    fn check_status(&mut self, status: u8) -> Flow {
        self.status = status;
        if status != 0 && !self.testing {
            self.run_trap(traps::ERR)?;
            if self.options.has(Opt::ERREXIT) {
                return Err(Stop::Exit(status));
            }
        }
        Ok(status)
    }

    pub fn run_command(&mut self, command: &Rc<Command>) -> Flow {
        if self.depth >= MAX_DEPTH {
            return Err(Stop::Exit(self.gap(format!("nesting commands {MAX_DEPTH} deep"))));
        }
        self.depth += 1;
        self.line = command.line;
        let open_substitutions = self.substitutions.len();
        let flow = self.announce(command).and_then(|()| match &command.kind {
            Kind::Simple { .. } => self.start_simple(command).map(Process::wait),
            kind => match self.redirected(&command.redirects, |shell| shell.run_compound(kind))? {
                Some(status) => Ok(status),
                None if is_structure(command) => self.check_status(1 + u8::from(self.dash)),
                None => Ok(1 + u8::from(self.dash)),
            },
        });
        self.close_substitutions(open_substitutions);
        self.depth -= 1;
        flow
    }

    /// Notes the command for `$BASH_COMMAND`, and runs the DEBUG trap.
    fn announce(&mut self, command: &Rc<Command>) -> Result<(), Stop> {
        if is_structure(command) || self.traps.running {
            return Ok(());
        }
        self.current_command = Some(command.clone());
        self.run_trap(traps::DEBUG)
    }

    /// A copy for `( )`, `$( )` or a pipeline stage. `end_subshell` gives its status.
    pub fn subshell(&mut self) -> Shell {
        let jobs = std::mem::take(&mut self.jobs);
        let mut child = self.clone();
        self.jobs = jobs;
        child.subshells += 1;
        child.own_pid += 1;
        child.substitutions.clear();
        child.traps.enter_subshell(self.options.has(Opt::ERRTRACE));
        // A different sequence for each subshell, as after a fork.
        self.forks += 1;
        child.random.set(self.random.get() ^ self.forks.wrapping_mul(0x9e37_79b9));
        child
    }

    /// Runs the EXIT trap, and gives the status that a shell ends with after `flow`.
    pub fn conclude(&mut self, flow: Flow) -> u8 {
        let status = match flow {
            Ok(status) | Err(Stop::Exit(status) | Stop::Return(status) | Stop::Failed(status)) => status,
            Err(Stop::Abort) => 1,
            Err(Stop::Break(_) | Stop::Continue(_)) => 0,
        };
        let status = self.run_exit_trap(status);
        self.close_files();
        status
    }

    fn end_subshell(&self, child: &mut Shell, flow: Flow) -> u8 {
        let status = child.conclude(flow);
        if child.umask != self.umask {
            system::umask(Some(self.umask));
        }
        status
    }

    pub fn substitute_command(&mut self, list: &[Chain]) -> Result<Bytes, Stop> {
        // `$(<file)` is the file's contents.
        let only_reads = only_command(list).filter(|command| {
            matches!(&command.kind, Kind::Simple { assignments, words } if assignments.is_empty() && words.is_empty())
                && matches!(&command.redirects[..], [redirect] if matches!(redirect.action, Action::Read))
        });
        match only_reads.filter(|_| !self.dash) {
            None => self.capture(|shell| shell.run_list(list)),
            Some(command) => self.capture(|shell| {
                let copy = |shell: &mut Shell| {
                    let contents = shell.files.get(0).and_then(|file| file.read_all());
                    Ok(contents.and_then(|contents| shell.files.write(1, &contents)).is_err().into())
                };
                Ok(shell.redirected(&command.redirects, copy)?.unwrap_or(1))
            }),
        }
    }

    /// What `run` prints in a subshell, without its last line ends.
    pub fn capture(&mut self, run: impl FnOnce(&mut Shell) -> Flow) -> Result<Bytes, Stop> {
        let failed =
            |shell: &Shell, error| shell.exhausted("cannot make pipe for command substitution", error);
        let output = Handle::buffer(b"").map_err(|error| failed(self, error))?;
        let mut child = self.subshell();
        child.files.set(1, Some(output.clone()));
        child.trace_depth += 1;
        if !self.dash && !self.options.has(Opt::INHERIT_ERREXIT) {
            child.options.set(Opt::ERREXIT, false);
        }
        let flow = run(&mut child);
        let status = self.end_subshell(&mut child, flow);
        // A real pipe would stay open until these end.
        child.jobs.iter_mut().filter(|job| job.shares_output).for_each(|job| drop(job.wait()));
        self.substitution_status = Some(status);
        if !self.dash {
            self.status = status;
        }
        let mut text = output.read_all().map_err(|error| failed(self, error))?;
        if text.contains(&0) {
            text.retain(|&byte| byte != 0);
            if !self.dash {
                self.report("warning: command substitution: ignored null byte in input");
            }
        }
        text.truncate(text.iter().rposition(|&byte| byte != b'\n').map_or(0, |last| last + 1));
        Ok(text)
    }
}

/// Whether it only arranges other commands, which answer to `set -e` by themselves.
fn is_structure(command: &Command) -> bool {
    !matches!(
        command.kind,
        Kind::Simple { .. } | Kind::Subshell(_) | Kind::Arithmetic(_) | Kind::Condition(_)
    )
}
