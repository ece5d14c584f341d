//! The files and commands that a program opens by name.

use std::collections::HashMap;

use program::output::{self, Output};
use program::{Errno, Input, process, text};
use system::Pid;

use super::machine::Machine;
use super::syntax::{Expr, NR, Redirect, Source};
use super::value::{Bytes, Value};

struct Open<T> {
    stream: T,
    command: Option<Pid>,
    order: usize,
}

#[derive(Default)]
pub struct Streams {
    inputs: HashMap<Bytes, Open<Input>, foldhash::fast::FixedState>,
    outputs: HashMap<Bytes, Open<Output>, foldhash::fast::FixedState>,
    opened: usize,
}

impl Streams {
    pub fn write(&mut self, redirect: Redirect, name: &Bytes, bytes: &[u8]) -> Result<(), Errno> {
        match (&**name, self.outputs.get_mut(name)) {
            (_, Some(open)) => open.stream.bytes(bytes),
            (b"/dev/stdout", _) => output::bytes(bytes),
            (b"/dev/stderr", _) => output::to_stderr(&text::from_bytes(bytes)),
            _ => {
                let (mut stream, command) = match redirect {
                    Redirect::Pipe => process::spawn_piped(process::shell(name), 0)
                        .map(|(pid, fd)| (Output::new(fd), Some(pid)))?,
                    _ => (Output::create(&text::from_bytes(name), redirect == Redirect::Append)?, None),
                };
                stream.bytes(bytes);
                self.opened += 1;
                self.outputs.insert(name.clone(), Open { stream, command, order: self.opened });
            }
        }
        Ok(())
    }

    fn input(&mut self, name: &Bytes, is_command: bool) -> Result<&mut Input, Errno> {
        if !self.inputs.contains_key(name) {
            let (stream, command) = match is_command {
                true => process::spawn_piped(process::shell(name), 1)
                    .map(|(pid, fd)| (Input::new(fd), Some(pid)))?,
                false => (Input::open(&text::from_bytes(name))?, None),
            };
            self.inputs.insert(name.clone(), Open { stream, command, order: 0 });
        }
        Ok(&mut self.inputs.get_mut(name).expect("it is open").stream)
    }

    /// Flushes one output, or all for an empty name. False if there is no such output.
    pub fn flush(&mut self, name: &[u8]) -> bool {
        if name.is_empty() || name == b"/dev/stdout" {
            self.outputs.values_mut().for_each(|open| open.stream.flush());
            output::flush();
            return true;
        }
        self.outputs.get_mut(name).map(|open| open.stream.flush()).is_some()
    }

    /// The status of the command, 0 for a file, and -1 if nothing of that name is open.
    pub fn close(&mut self, name: &[u8]) -> i32 {
        let output = self.outputs.remove(name).map(|open| {
            open.stream.close();
            open.command
        });
        let input = self.inputs.remove(name).map(|open| open.command);
        output.or(input).map_or(-1, |command| command.map_or(0, process::wait))
    }

    /// Closes the outputs, newest first.
    pub fn close_all(&mut self) {
        let mut names: Vec<_> = self.outputs.iter().map(|(name, open)| (open.order, name.clone())).collect();
        names.sort();
        for (_, name) in names.iter().rev() {
            self.close(name);
        }
    }
}

impl Machine<'_> {
    pub fn getline(&mut self, source: &Source, lvalue: Option<&Expr>) -> f64 {
        let line = match source {
            Source::Main => self.next_record(true),
            Source::File(name) | Source::Command(name) => {
                let (name, is_command) = (self.text(name), matches!(source, Source::Command(_)));
                let input = match self.input.as_mut() {
                    Some(input) if input.fd == 0 && &*name == b"-" => Ok(input),
                    _ => self.streams.input(&name, is_command),
                };
                let Ok(input) = input else { return -1.0 };
                let line = self.record_separator.read(input).map(|line| Value::Input(line.into()));
                if is_command && line.is_some() {
                    self.variables[NR] = Value::Number(self.variables[NR].number() + 1.0);
                }
                line
            }
        };
        let Some(line) = line else { return 0.0 };
        match lvalue {
            Some(lvalue) => self.assign(lvalue, line),
            None => self.record.set(line.bytes().unwrap_or_default()),
        }
        1.0
    }
}
