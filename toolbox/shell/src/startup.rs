//! From a command line and an environment to a running shell.

use std::rc::Rc;

use system::{OpenMode, errno};

use crate::builtins;
use crate::files::Files;
use crate::run::{RESUME_FLAG, new_pid};
use crate::state::{Flow, Function, Scope, Shell, Stop, entropy, now};
use crate::syntax::{Kind, Parser};
use crate::text::{Bytes, as_name, integer, join, number, split_once};

const VERSION: &str = "GNU bash, version 5.2.15(1)-release (x86_64-pc-linux-gnu)\n";

/// Gives the exit status.
pub fn run(arguments: &[Bytes]) -> u8 {
    if let [_, flag, fd] = arguments
        && flag == RESUME_FLAG
    {
        return integer(fd).and_then(|fd| Shell::resume(fd as system::Fd)).unwrap_or(2);
    }
    let name = arguments.first().map_or(&b"bash"[..], Vec::as_slice);
    let program = name.rsplit(|&byte| byte == b'/').next().unwrap_or(name);
    let mut shell = Shell::new(name, matches!(program, b"sh" | b"dash"));
    if let Some(builtin) = builtins::find(program, false) {
        // Run by `xargs`, `find -exec` or the like, where a program of this name is meant.
        shell.as_program = true;
        let flow = shell.run_builtin(builtin, arguments);
        return shell.conclude(flow);
    }
    let flow = shell.start(arguments.get(1..).unwrap_or_default());
    let status = shell.conclude(flow);
    if shell.from_argument {
        shell.save_session();
    }
    status
}

impl Shell {
    fn new(name: &[u8], dash: bool) -> Self {
        let pid = new_pid();
        let mut shell = Shell {
            dash,
            name: name.to_vec(),
            scopes: vec![Scope::default()],
            files: Files::inherited(),
            umask: system::umask(None),
            pid,
            own_pid: pid,
            random: entropy().into(),
            started: now().as_secs() as i64,
            ..Shell::default()
        };
        system::environment().iter().for_each(|entry| shell.import(entry));
        shell.directory = shell.setting("PWD").unwrap_or(b"/").to_vec();
        if !shell.restore_session() {
            shell.set_defaults();
        }
        shell.store("PWD", shell.directory.clone());
        shell.store("OPTIND", "1");
        shell
    }

    fn import(&mut self, entry: &[u8]) {
        let Some((name, value)) = split_once(entry, b'=') else { return };
        let function = name.strip_prefix(b"BASH_FUNC_").and_then(|name| name.strip_suffix(b"%%"));
        if name == b"_" {
            self.last_argument = value.into();
        } else if let Some(name) = as_name(name) {
            self.store(name, value);
            self.variable_mut(name).exported = true;
        } else if let Some(name) = function.filter(|_| !self.dash)
            && let Ok(Some(list)) = Parser::new(join!("f ", value), 0, self.dialect()).next_line()
            && let Kind::Function { body, .. } = &list[0].first.commands[0].kind
        {
            let function = Function { body: body.clone(), file: b"environment"[..].into(), exported: true };
            Rc::make_mut(&mut self.functions).insert(name.to_vec(), function);
        } else if !self.dash {
            self.foreign_environment.push(entry.to_vec());
        }
    }

    fn set_defaults(&mut self) {
        self.store("IFS", " \t\n");
        for (name, value) in [("PS4", "+ "), ("PATH", "/usr/local/bin:/usr/bin:/bin")] {
            if self.stored(name).is_none() {
                self.store(name, value);
            }
        }
        if !self.dash {
            let level = self.setting("SHLVL").and_then(integer).unwrap_or(0);
            self.store("SHLVL", number(level.saturating_add(1)));
            self.variable_mut("SHLVL").exported = true;
            self.variable_mut("OLDPWD").exported = true;
            if self.stored("SHELL").is_none() {
                self.store("SHELL", "/bin/bash");
            }
        }
    }

    fn start(&mut self, mut arguments: &[Bytes]) -> Flow {
        let mut from_input = false;
        while let Some(argument) =
            arguments.first().filter(|argument| matches!(argument[..], [b'-' | b'+', ..]))
        {
            arguments = &arguments[1..];
            match &argument[..] {
                b"--" | b"-" => break,
                b"--version" if !self.dash => return self.print(VERSION),
                b"--login" | b"--noprofile" | b"--norc" | b"--noediting" if !self.dash => {}
                [b'-', b'-', ..] if !self.dash => return Ok(self.gap(argument)),
                _ => {
                    for &letter in &argument[1..] {
                        let on = argument[0] == b'-';
                        match letter {
                            b'c' => self.from_argument = true,
                            b's' => from_input = true,
                            b'l' => {}
                            b'i' | b'r' | b'D' => return Ok(self.gap(join!("-", [letter]))),
                            b'o' | b'O' => {
                                let name = arguments.split_off_first().map(Vec::as_slice).unwrap_or_default();
                                self.set_named_option(name, letter == b'O', on)?;
                            }
                            _ => self.set_lettered_option(letter, on)?,
                        }
                    }
                }
            }
        }
        let source = if from_input && !self.from_argument { None } else { arguments.split_off_first() };
        if self.from_argument
            && let Some(name) = arguments.split_off_first()
        {
            self.name.clone_from(name);
        }
        self.positional = Rc::new(arguments.iter().cloned().collect());
        match source {
            Some(text) if self.from_argument => {
                self.run_source(Parser::new(text.clone(), 1, self.dialect()), "-c: ")
            }
            Some(path) => self.run_script(path),
            None if self.from_argument => {
                self.report(if self.dash {
                    "-c requires an argument"
                } else {
                    "-c: option requires an argument"
                });
                Ok(2)
            }
            None => match self.files.get(0) {
                Ok(input) => self.run_source(Parser::reading(input.clone()), ""),
                Err(_) => Ok(0),
            },
        }
    }

    fn run_script(&mut self, path: &[u8]) -> Flow {
        let text = self.open(path, OpenMode::Read).and_then(|file| file.read_all()).map_err(|error| {
            let (reason, status) = match error {
                errno::ENOENT if self.dash => ("No such file", 2),
                errno::ENOENT => (errno::text(error), 127),
                _ => (errno::text(error), if self.dash { 2 } else { 126 }),
            };
            self.report(join!(if self.dash { "cannot open " } else { "" }, path, ": ", reason));
            Stop::Exit(status)
        })?;
        self.name = path.to_vec();
        self.script = Some(path.to_vec());
        if text.iter().take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0) {
            self.report(join!(path, ": cannot execute binary file"));
            return Ok(126);
        }
        self.run_source(Parser::new(text, 1, self.dialect()), "")
    }
}
