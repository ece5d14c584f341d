//! Everything a shell knows. A subshell is a clone of it, and a concurrent one is sent it serialised.

mod options;
mod value;
mod variables;

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use system::{Errno, Fd, errno};

pub use options::{Opt, Options};
pub use value::{Key, Table, Value, Variable};
pub use variables::{Item, Scope, Target, split_reference};

use crate::files::Files;
use crate::run::{Job, Traps};
use crate::syntax::{Command, Dialect};
use crate::text::{Bytes, join};

/// Why the commands that would have come next do not run.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// Leave this many loops.
    Break(u32),
    Continue(u32),
    Return(u8),
    Exit(u8),
    /// An error that drops the rest of the line, with status 1.
    Abort,
    /// A builtin ends early, with this status.
    Failed(u8),
}

/// An exit status, unless something stopped the commands.
pub type Flow = Result<u8, Stop>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Function {
    pub body: Rc<Command>,
    /// Where it was defined.
    pub file: Rc<[u8]>,
    pub exported: bool,
}

/// A running function or sourced file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    pub name: Bytes,
    pub file: Rc<[u8]>,
    /// The line that called it.
    pub line: u32,
}

/// What can be large is shared, and copied only when a subshell changes it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shell {
    pub dash: bool,
    /// `$0`.
    pub name: Bytes,
    /// The file being run, if the commands come from one.
    pub script: Option<Bytes>,
    /// Started with `-c`.
    pub from_argument: bool,
    /// Started as `echo`, `test` or the like, to run that one builtin.
    pub as_program: bool,
    pub positional: Rc<VecDeque<Bytes>>,
    pub scopes: Vec<Scope>,
    /// Entries whose names no variable can have. Children still get them.
    pub foreign_environment: Vec<Bytes>,
    pub functions: Rc<BTreeMap<Bytes, Function>>,
    pub aliases: Rc<BTreeMap<Bytes, Bytes>>,
    pub options: Options,
    pub traps: Traps,
    pub directory: Bytes,
    /// Those of `pushd`, the newest first.
    pub pushed_directories: Vec<Bytes>,
    pub umask: u32,

    pub status: u8,
    pub pipe_status: Vec<u8>,
    /// The status of the current command's last `$(...)`.
    pub substitution_status: Option<u8>,
    pub last_argument: Rc<[u8]>,
    pub last_job: Option<u32>,
    /// `$$`, which subshells share.
    pub pid: u32,
    pub own_pid: u32,
    pub random: Cell<u32>,
    /// How many subshells it has made.
    pub forks: u32,
    /// When `$SECONDS` was zero.
    pub started: i64,
    /// How far `getopts` is into a word such as `-abc`.
    pub option_offset: usize,

    pub line: u32,
    pub calls: Vec<Call>,
    pub loops: u32,
    pub subshells: u32,
    /// How deep in `$(...)` and `eval`, which `set -x` shows.
    pub trace_depth: usize,
    /// How many commands are running inside one another.
    pub depth: u32,
    /// Inside a condition, where a failure does not trigger `set -e`.
    pub testing: bool,
    #[serde(skip)]
    pub current_command: Option<Rc<Command>>,
    #[serde(skip)]
    pub builtin: &'static str,
    /// The `name=(...)` arguments of the running `declare`, by their index among its arguments.
    #[serde(skip)]
    pub array_arguments: Vec<(usize, Vec<Item>)>,
    #[serde(skip)]
    pub files: Files,
    #[serde(skip)]
    pub jobs: Vec<Job>,
    /// The descriptors of open process substitutions, each with the process that reads from it.
    #[serde(skip)]
    pub substitutions: Vec<(Fd, Option<u32>)>,
}

pub fn now() -> Duration {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

pub fn entropy() -> u32 {
    RandomState::new().hash_one(0) as u32
}

impl Shell {
    pub fn dialect(&self) -> Dialect {
        let expands = (self.dash || self.options.has(Opt::EXPAND_ALIASES)) && !self.aliases.is_empty();
        Dialect {
            dash: self.dash,
            extglob: self.options.has(Opt::EXTGLOB),
            aliases: expands.then(|| self.aliases.clone()),
        }
    }

    /// Whether characters are UTF-8 sequences rather than bytes.
    pub fn utf8(&self) -> bool {
        let mut locales = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(|name| self.setting(name));
        !self.dash && locales.find(|locale| !locale.is_empty()).is_some_and(|locale| locale.ends_with(b"8"))
    }

    pub fn absolute(&self, path: &[u8]) -> Bytes {
        if matches!(path, [] | [b'/', ..]) { path.to_vec() } else { join!(self.directory, "/", path) }
    }

    pub fn stat(&self, path: &[u8], follow: bool) -> Result<system::Status, Errno> {
        match self.files.named(path) {
            Some(file) => system::stat_fd(file?.0),
            None if path.is_empty() => Err(errno::ENOENT),
            None => system::stat(&self.absolute(path), follow),
        }
    }

    pub fn is_directory(&self, path: &[u8]) -> bool {
        self.stat(path, true).is_ok_and(|status| status.kind == system::Kind::Directory)
    }

    /// The name that error messages start with.
    pub fn origin(&self) -> &[u8] {
        match self.calls.last() {
            Some(call) if !self.dash => &call.file,
            _ => &self.name,
        }
    }

    pub fn write_error(&self, text: &[u8]) {
        // There is nowhere left to report that this failed.
        let _ = self.files.write(2, text);
    }

    pub fn report(&self, message: impl AsRef<[u8]>) {
        let location = match self.line {
            0 if !self.dash && self.calls.is_empty() => String::new(),
            line if self.dash => format!("{line}: "),
            line => format!("line {line}: "),
        };
        self.write_error(&join!(self.origin(), ": ", location, message, "\n"));
    }

    /// Like `abort`, but `set -e` makes it end the shell.
    pub fn fail(&self, message: impl AsRef<[u8]>) -> Stop {
        match self.abort(message) {
            Stop::Abort if self.options.has(Opt::ERREXIT) => Stop::Exit(1),
            stop => stop,
        }
    }

    /// Reports an error in an expansion or assignment. bash drops the line, and dash exits.
    pub fn abort(&self, message: impl AsRef<[u8]>) -> Stop {
        self.report(join!(if self.dash && self.builtin == "eval" { "eval: " } else { "" }, message));
        if self.dash { Stop::Exit(2) } else { Stop::Abort }
    }

    /// Reports an error that ends bash too, such as an unbound variable.
    pub fn fatal(&self, message: impl AsRef<[u8]>) -> Stop {
        self.report(message);
        let top_of_argument = self.from_argument && self.subshells == 0 && !self.options.has(Opt::ERREXIT);
        Stop::Exit(if self.dash {
            2
        } else if top_of_argument {
            127
        } else {
            1
        })
    }

    /// Reports that the host has no room for another pipe, buffer or process.
    pub fn exhausted(&self, what: &str, error: Errno) -> Stop {
        self.fail(join!(what, ": ", errno::text(error)))
    }

    /// Says loudly that real bash could do this, and that this shell cannot.
    pub fn gap(&self, what: impl AsRef<[u8]>) -> u8 {
        system::gap(&format!("bash: {}", String::from_utf8_lossy(what.as_ref())));
        self.report(join!(what, ": not supported in this sandbox"));
        2
    }
}
