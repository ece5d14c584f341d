//! Simple commands: assignments, functions, builtins and programs.

use std::rc::Rc;

use system::errno;

use super::{Process, traps};
use crate::builtins;
use crate::state::{Call, Flow, Function, Opt, Scope, Shell, Stop, Variable};
use crate::syntax::{Assigned, Assignment, Command, Kind};
use crate::text::{Bytes, integer, join, printable, quoted_if_needed};

impl Shell {
    /// Runs a function or builtin, or starts a program.
    pub(super) fn start_simple(&mut self, command: &Command) -> Result<Process, Stop> {
        let Kind::Simple { assignments, words } = &command.kind else {
            unreachable!("checked by the caller")
        };
        self.substitution_status = None;
        let arguments = self.expand_words(words)?;
        let arrays = std::mem::take(&mut self.array_arguments);
        let failed = Process::Ended(1 + u8::from(self.dash));
        let Some(last) = arguments.last() else {
            assignments.iter().try_for_each(|assignment| self.run_assignment(assignment, false))?;
            let status = |shell: &mut Shell| Ok(Process::Ended(shell.substitution_status.unwrap_or(0)));
            return Ok(self.redirected(&command.redirects, status)?.unwrap_or(failed));
        };
        let temporary = self.temporary_scope(assignments)?;
        self.trace_arguments(&arguments);
        if arguments == [b"exec"] {
            let done = self.redirect_all(&command.redirects, &mut Vec::new())?;
            return if done || !self.dash { Ok(Process::Ended((!done).into())) } else { Err(Stop::Exit(2)) };
        }
        let process = self.redirected(&command.redirects, |shell| {
            let scopes = shell.scopes.len();
            shell.scopes.extend(temporary);
            shell.array_arguments = arrays;
            let process = match shell.functions.get(&arguments[0]).cloned() {
                Some(function) => shell.call(&function, &arguments).map(Process::Ended),
                None => shell.start_builtin_or_program(&arguments),
            };
            shell.scopes.truncate(scopes);
            process
        });
        self.last_argument = last[..].into();
        Ok(process?.unwrap_or(failed))
    }

    /// The assignments before a command, which last only while it runs.
    fn temporary_scope(&mut self, assignments: &[Assignment]) -> Result<Option<Scope>, Stop> {
        if assignments.is_empty() {
            return Ok(None);
        }
        self.scopes.push(Scope::default());
        let result = assignments.iter().try_for_each(|assignment| self.run_assignment(assignment, true));
        let scope = self.scopes.pop();
        result.map(|()| scope)
    }

    fn run_assignment(&mut self, assignment: &Assignment, temporary: bool) -> Result<(), Stop> {
        let Assignment { name, subscript, append, value, source } = assignment;
        let word = match value {
            Assigned::Scalar(word) => word,
            Assigned::Array(_) if subscript.is_some() => {
                return Err(self.fail(join!(name, ": cannot assign list to array member")));
            }
            Assigned::Array(elements) => {
                self.trace(|| source.clone());
                let items = self.expand_elements(elements)?;
                return self.assign_array(name, items, *append);
            }
        };
        let mut text = self.expand_assigned(word)?;
        let dash = self.dash;
        self.trace(|| {
            let value = if dash || text.is_empty() { text.clone() } else { quoted_if_needed(&text) };
            join!(source[..source.len() - word.source.len()], value)
        });
        if temporary {
            match self.check_writable(name) {
                Err(Stop::Abort) => return Ok(()),
                writable => writable?,
            }
            if *append {
                text = join!(self.setting(name).unwrap_or_default(), text);
            }
            let variable =
                Variable { exported: true, ..Variable::holding(crate::state::Value::Scalar(text)) };
            *self.variable_in(self.scopes.len() - 1, name) = variable;
            return Ok(());
        }
        let key = subscript.as_ref().map(|word| self.expand_text(word)).transpose()?;
        let target = self.target(name, key)?;
        if let Some(word) = subscript.as_ref().filter(|_| target.has_bad_key()) {
            return Err(self.fail(join!(name, "[", word.source, "]: bad array subscript")));
        }
        self.assign(target, text, *append)
    }

    pub fn call(&mut self, function: &Function, arguments: &[Bytes]) -> Flow {
        let most = self.setting("FUNCNEST").and_then(integer).filter(|&most| most > 0);
        if let Some(most) = most.filter(|&most| self.calls.len() as i64 >= most) {
            return Err(
                self.fail(join!(arguments[0], format!(": maximum function nesting level exceeded ({most})")))
            );
        }
        let positional =
            std::mem::replace(&mut self.positional, Rc::new(arguments[1..].iter().cloned().collect()));
        let (loops, line) = (std::mem::take(&mut self.loops), self.line);
        let hidden =
            self.traps.enter_function(self.options.has(Opt::ERRTRACE), self.options.has(Opt::FUNCTRACE));
        self.calls.push(Call { name: arguments[0].clone(), file: function.file.clone(), line });
        self.scopes.push(Scope { of_function: true, ..Scope::default() });
        let flow = self.run_command(&function.body);
        let flow = self.returned(flow);
        self.traps.leave_function(hidden);
        // The EXIT trap still sees the locals of the function that exits.
        let flow = match flow {
            Err(Stop::Exit(status)) => Err(Stop::Exit(self.run_exit_trap(status))),
            flow => flow,
        };
        self.scopes.pop();
        self.calls.pop();
        (self.positional, self.loops, self.line) = (positional, loops, line);
        flow
    }

    /// Ends a function or sourced file.
    pub fn returned(&mut self, flow: Flow) -> Flow {
        let (Ok(status) | Err(Stop::Return(status))) = flow else { return flow };
        self.run_trap(traps::RETURN).map(|()| status)
    }

    pub fn start_builtin_or_program(&mut self, arguments: &[Bytes]) -> Result<Process, Stop> {
        match builtins::find(&arguments[0], self.dash) {
            Some(builtin) => self.run_builtin(builtin, arguments).map(Process::Ended),
            None => self.start_program(arguments),
        }
    }

    pub fn search_path(&self) -> &[u8] {
        self.setting("PATH").unwrap_or_default()
    }

    pub fn locate(&self, name: &[u8]) -> Option<Bytes> {
        system::locate(name, self.search_path(), &self.directory)
    }

    pub fn start_program(&mut self, arguments: &[Bytes]) -> Result<Process, Stop> {
        let name = &arguments[0];
        // Without a PATH, only the current directory is looked in.
        let is_path = name.contains(&b'/') || self.search_path().is_empty();
        let missing = || if is_path { self.absolute(name) } else { name.clone() };
        let path = self.locate(name).unwrap_or_else(missing);
        let error = match self.spawn(path.clone(), arguments.to_vec(), self.environment_for(&path)) {
            Ok(process) => return Ok(process),
            Err(_) if is_path && self.is_directory(name) => errno::EISDIR,
            Err(error) => error,
        };
        if error == errno::ENOENT
            && !is_path
            && let Some(handler) = self.functions.get(&b"command_not_found_handle"[..]).cloned()
        {
            let arguments = [&[join!("command_not_found_handle")], arguments].concat();
            let mut child = self.subshell();
            let flow = child.call(&handler, &arguments);
            return Ok(Process::Ended(self.end_subshell(&mut child, flow)));
        }
        let reason = match error {
            errno::ENOENT if self.dash => "not found",
            errno::EISDIR if self.dash => errno::text(errno::EACCES),
            errno::ENOENT if !is_path => "command not found",
            errno::ENOENT if self.stat(name, true).is_ok() => "cannot execute: required file not found",
            errno::ENOEXEC if !self.dash => "cannot execute binary file: Exec format error",
            _ => errno::text(error),
        };
        self.report(join!(if self.dash { name.clone() } else { printable(name) }, ": ", reason));
        Ok(Process::Ended(if error == errno::ENOENT { 127 } else { 126 }))
    }

    pub fn spawn(&self, program: Bytes, argv: Vec<Bytes>, env: Vec<Bytes>) -> Result<Process, system::Errno> {
        let (cwd, fds) = (self.directory.clone(), self.files.pairs());
        system::spawn(&system::Command { program, argv, env, cwd, fds, timeout_ms: None })
            .map(Process::Running)
    }
}
