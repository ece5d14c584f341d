//! The commands that the shell answers itself.

mod control;
mod declare;
mod directories;
mod float;
mod jobs;
mod lookup;
mod print;
mod read;
mod settings;
mod test;

use system::errno;

use crate::state::{Flow, Shell, Stop};
use crate::text::{Bytes, integer, join};

#[derive(Clone, Copy)]
pub struct Builtin {
    name: &'static str,
    /// Gets the arguments after the name.
    run: fn(&mut Shell, &[Bytes]) -> Flow,
}

macro_rules! builtins {
    ($requested:expr; $($($name:literal)|+ => $run:expr,)*) => {
        match $requested {
            $($($name => Some(Builtin { name: $name, run: $run }),)+)*
            _ => None,
        }
    };
}

pub fn find(name: &[u8], dash: bool) -> Option<Builtin> {
    let name = str::from_utf8(name).ok()?;
    let shared = builtins! { name;
        ":" | "true" => |_, _| Ok(0),
        "false" => |_, _| Ok(1),
        "." => control::source,
        "[" | "test" => test::test,
        "alias" => lookup::alias,
        "bg" | "fg" => |shell, _| Err(shell.complain("no job control")),
        "break" | "continue" => control::leave_loop,
        "cd" => directories::cd,
        "command" => lookup::command,
        "echo" => print::echo,
        "eval" => control::eval,
        "exec" => control::exec,
        "exit" => control::exit,
        "export" | "local" | "readonly" => declare::declare,
        "getopts" => settings::getopts,
        "hash" => lookup::hash,
        "jobs" => jobs::jobs,
        "kill" => jobs::kill,
        "printf" => print::printf,
        "pwd" => directories::pwd,
        "read" => read::read,
        "return" => control::leave_function,
        "set" => settings::set,
        "shift" => settings::shift,
        "times" | "ulimit" => unsupported,
        "trap" => jobs::trap,
        "type" => lookup::describe,
        "umask" => settings::umask,
        "unalias" => lookup::unalias,
        "unset" => declare::unset,
        "wait" => jobs::wait,
    };
    if shared.is_some() || dash {
        return shared;
    }
    builtins! { name;
        "builtin" => lookup::builtin,
        "caller" => control::caller,
        "compgen" => lookup::compgen,
        "declare" | "typeset" => declare::declare,
        "dirs" => directories::dirs,
        "disown" => jobs::disown,
        "let" => control::evaluate,
        "mapfile" | "readarray" => read::mapfile,
        "popd" => directories::popd,
        "pushd" => directories::pushd,
        "shopt" => settings::shopt,
        "source" => control::source,
        "bind" | "complete" | "compopt" | "enable" | "fc" | "help" | "history" | "logout" | "suspend" => unsupported,
    }
}

/// An error in one of these ends dash.
fn is_special(name: &str) -> bool {
    let special =
        [".", ":", "break", "continue", "eval", "exec", "exit", "export", "local", "readonly", "return"];
    special.contains(&name) || ["set", "shift", "times", "trap", "unset"].contains(&name)
}

fn unsupported(shell: &mut Shell, _: &[Bytes]) -> Flow {
    Ok(shell.gap(shell.builtin))
}

/// The options given to a builtin, each with its value or with nothing.
struct Flags<'a>(Vec<(u8, &'a [u8])>);

impl<'a> Flags<'a> {
    fn value(&self, letter: u8) -> Option<&'a [u8]> {
        self.0.iter().rfind(|flag| flag.0 == letter).map(|flag| flag.1)
    }

    fn has(&self, letter: u8) -> bool {
        self.value(letter).is_some()
    }
}

impl Shell {
    pub fn run_builtin(&mut self, builtin: Builtin, arguments: &[Bytes]) -> Flow {
        let outer = std::mem::replace(&mut self.builtin, builtin.name);
        let flow = (builtin.run)(self, &arguments[1..]);
        self.builtin = outer;
        match flow {
            Err(Stop::Failed(status)) if self.dash && is_special(builtin.name) => Err(Stop::Exit(status)),
            Err(Stop::Failed(status)) => Ok(status),
            flow => flow,
        }
    }

    /// Reports an error under the running builtin's name. Returning the result ends the builtin.
    fn complain(&self, message: impl AsRef<[u8]>) -> Stop {
        match self.as_program || self.builtin.is_empty() {
            true => self.report(message),
            false => self.report(join!(self.builtin, ": ", message)),
        }
        Stop::Failed(1 + u8::from(self.dash))
    }

    /// Like `complain`, with the status of bad usage.
    fn misused(&self, message: impl AsRef<[u8]>) -> Stop {
        self.complain(message);
        Stop::Failed(2)
    }

    fn invalid_option(&self, letter: u8) -> Stop {
        if self.dash {
            return self.misused(join!("Illegal option -", [letter]));
        }
        self.complain(join!("-", [letter], ": invalid option"));
        self.usage()
    }

    fn usage(&self) -> Stop {
        if let Some(synopsis) = synopsis(self.builtin).filter(|_| !self.dash) {
            self.write_error(format!("{0}: usage: {0} {synopsis}\n", self.builtin).as_bytes());
        }
        Stop::Failed(2)
    }

    fn invalid_name(&self, name: &[u8]) -> Stop {
        match self.dash {
            true => self.complain(join!(name, ": bad variable name")),
            false => self.complain(join!("`", name, "': not a valid identifier")),
        }
    }

    fn numeric(&self, text: &[u8]) -> Result<i64, Stop> {
        integer(text).ok_or_else(|| match self.dash {
            true => self.complain(join!("Illegal number: ", text)),
            false => self.complain(join!(text, ": numeric argument required")),
        })
    }

    pub fn print(&self, text: impl AsRef<[u8]>) -> Flow {
        match self.files.write(1, text.as_ref()) {
            Ok(()) => Ok(0),
            Err(errno::EPIPE) => Err(Stop::Exit(141)),
            Err(error) => Err(self.complain(join!("write error: ", errno::text(error)))),
        }
    }

    fn print_lines(&self, lines: impl IntoIterator<Item = Bytes>) -> Flow {
        self.print(lines.into_iter().flat_map(|line| line.into_iter().chain(*b"\n")).collect::<Bytes>())
    }

    /// Splits options from operands. In `known`, a colon follows each letter that takes a value.
    fn flags<'a>(&self, mut arguments: &'a [Bytes], known: &str) -> Result<(Flags<'a>, &'a [Bytes]), Stop> {
        let mut flags = Vec::new();
        while let Some([b'-', letters @ ..]) =
            arguments.first().map(Vec::as_slice).filter(|word| word.len() > 1)
        {
            arguments = &arguments[1..];
            if letters == b"-" {
                break;
            }
            if letters == b"-help" && !self.dash {
                return Err(Stop::Failed(self.gap(join!(self.builtin, " --help"))));
            }
            let mut letters = letters;
            while let Some(&letter) = letters.split_off_first() {
                let at = known
                    .bytes()
                    .position(|byte| byte == letter)
                    .ok_or_else(|| self.invalid_option(letter))?;
                let value = if !known[at + 1..].starts_with(':') {
                    &[][..]
                } else if !letters.is_empty() {
                    std::mem::take(&mut letters)
                } else {
                    arguments.split_off_first().ok_or_else(|| {
                        self.complain(join!("-", [letter], ": option requires an argument"));
                        self.usage()
                    })?
                };
                flags.push((letter, value));
            }
        }
        Ok((Flags(flags), arguments))
    }
}

/// Runs `run` on every operand, whichever of them fail.
fn for_each(shell: &mut Shell, operands: &[Bytes], mut run: impl FnMut(&mut Shell, &Bytes) -> Flow) -> Flow {
    operands.iter().try_fold(0, |worst, operand| match run(shell, operand) {
        Ok(status) => Ok(worst.max(status)),
        Err(Stop::Failed(status)) if !shell.dash => Ok(worst.max(status)),
        Err(stop) => Err(stop),
    })
}

fn synopsis(name: &str) -> Option<&'static str> {
    Some(match name {
        "." | "source" => "filename [arguments]",
        "cd" => "[-L|[-P [-e]] [-@]] [dir]",
        "command" => "[-pVv] command [arg ...]",
        "declare" => "[-aAfFgiIlnrtux] [name[=value] ...] or declare -p [-aAfFilnrtux] [name ...]",
        "export" => "[-fn] [name[=value] ...] or export -p",
        "getopts" => "optstring name [arg ...]",
        "kill" => "[-s sigspec | -n signum | -sigspec] pid | jobspec ... or kill -l [sigspec]",
        "local" => "[option] name[=value] ...",
        "mapfile" | "readarray" => {
            "[-d delim] [-n count] [-O origin] [-s count] [-t] [-u fd] [-C callback] [-c quantum] [array]"
        }
        "printf" => "[-v var] format [arguments]",
        "pwd" => "[-LP]",
        "read" => {
            "[-ers] [-a array] [-d delim] [-i text] [-n nchars] [-N nchars] [-p prompt] [-t timeout] [-u fd] [name ...]"
        }
        "set" => "[-abefhkmnptuvxBCEHPT] [-o option-name] [--] [-] [arg ...]",
        "trap" => "[-lp] [[arg] signal_spec ...]",
        "type" => "[-afptP] name [name ...]",
        "unset" => "[-f] [-v] [-n] [name ...]",
        "wait" => "[-fn] [-p var] [id ...]",
        _ => return None,
    })
}
