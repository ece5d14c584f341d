//! Parses the tests and actions of `find`.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::rc::Rc;

use program::output::Output;
use program::pattern::{Flags, Pattern, Syntax};
use program::{Kind, Status, die, files, gap, quote, reason, text, time, warn};

use crate::date;
use crate::files::{USER, USER_ID, mode};

const MINUTE_NS: i64 = 60_000_000_000;
const DAY_NS: i64 = 1440 * MINUTE_NS;
const UNSUPPORTED: &str =
    "-ls -fls -ok -okdir -used -fstype -context -files0-from -help --help -D -O1 -O2 -O3";

pub enum Expression {
    Constant(bool),
    Not(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
    /// The operands of `,`.
    Each(Vec<Expression>),
    Glob {
        subject: fn(&str) -> Option<String>,
        pattern: String,
        ignores_case: bool,
    },
    Regex(Box<Pattern>),
    Kind(String),
    TargetKind(String),
    Status(Box<dyn Fn(&Status) -> bool>),
    Empty,
    /// A format, and the index of its file among the outputs.
    Print(Vec<u8>, Option<usize>),
    Exec(Rc<Exec>),
    Delete,
    Prune,
    Quit,
}

pub struct Exec {
    pub words: Vec<String>,
    pub in_directory: bool,
    /// The paths gathered for `{} +`.
    pub batch: Option<RefCell<Batch>>,
}

#[derive(Default)]
pub struct Batch {
    pub paths: Vec<String>,
    pub bytes: usize,
    pub directory: Option<String>,
}

#[derive(Default)]
pub struct Settings {
    pub min_depth: usize,
    pub max_depth: usize,
    pub is_depth_first: bool,
    pub follows: bool,
    pub batches: Vec<Rc<Exec>>,
    pub outputs: Vec<(String, Output)>,
}

struct Parser<'a> {
    rest: &'a [String],
    /// The last test or operator that was read.
    last: &'a str,
    settings: Settings,
    has_action: bool,
    syntax: Syntax,
    now: i64,
}

pub fn parse(words: &[String]) -> (Expression, Settings) {
    let settings = Settings { max_depth: usize::MAX, ..Settings::default() };
    let mut parser = Parser {
        rest: words,
        last: "",
        settings,
        has_action: false,
        syntax: Syntax::Emacs,
        now: time::now_ns(),
    };
    let mut parts: Vec<_> = (!words.is_empty()).then(|| parser.list()).into_iter().collect();
    if !parser.rest.is_empty() {
        die!("you have too many ')'");
    }
    parts.extend((!parser.has_action).then(|| Expression::Print(b"%p\n".into(), None)));
    (Expression::All(parts), parser.settings)
}

/// Splits `+n`, `-n` or `n` into how a value must compare, and the rest.
fn comparison(written: &str) -> (Ordering, &str) {
    match written.split_at_checked(1) {
        Some(("+", rest)) => (Ordering::Greater, rest),
        Some(("-", rest)) => (Ordering::Less, rest),
        _ => (Ordering::Equal, written),
    }
}

fn status_test(test: impl Fn(&Status) -> bool + 'static) -> Expression {
    Expression::Status(Box::new(test))
}

fn reference(path: &str) -> Status {
    files::stat(path, false).unwrap_or_else(|error| die!("{}: {}", quote(path), reason(error)))
}

impl<'a> Parser<'a> {
    fn take(&mut self, words: &[&str]) -> bool {
        let found = self.rest.first().is_some_and(|next| words.contains(&next.as_str()));
        if found {
            (self.last, self.rest) = (&self.rest[0], &self.rest[1..]);
        }
        found
    }

    fn separated(&mut self, separators: &[&str], operand: fn(&mut Self) -> Expression) -> Vec<Expression> {
        let mut operands = vec![operand(self)];
        while self.take(separators) {
            operands.push(operand(self));
        }
        operands
    }

    fn list(&mut self) -> Expression {
        Expression::Each(
            self.separated(&[","], |parser| {
                Expression::Any(parser.separated(&["-o", "-or"], Self::conjunction))
            }),
        )
    }

    fn conjunction(&mut self) -> Expression {
        let mut operands = vec![self.operand()];
        while self.take(&["-a", "-and"])
            || self.rest.first().is_some_and(|next| !["-o", "-or", ",", ")"].contains(&next.as_str()))
        {
            operands.push(self.operand());
        }
        Expression::All(operands)
    }

    fn operand(&mut self) -> Expression {
        let before = self.last;
        let Some(word) = self.rest.split_off_first() else { die!("expected an expression after '{before}'") };
        self.last = word;
        match word.as_str() {
            "!" | "-not" => Expression::Not(Box::new(self.operand())),
            "(" => {
                let inner = self.list();
                if !self.take(&[")"]) {
                    die!("invalid expression; I was expecting to find a ')' somewhere but did not see one.");
                }
                inner
            }
            ")" if before == "(" => die!("invalid expression; empty parentheses are not allowed."),
            ")" => die!("expected an expression between '{before}' and ')'"),
            "-o" | "-or" | "-a" | "-and" | "," => {
                die!("invalid expression; you have used a binary operator '{word}' with nothing before it.")
            }
            _ if !word.starts_with('-') => {
                if !files::exists(word) {
                    die!("paths must precede expression: `{word}'");
                }
                warn!("paths must precede expression: `{word}'");
                die!("possible unquoted pattern after predicate `{before}'?")
            }
            _ if UNSUPPORTED.split(' ').any(|name| name == word) => gap(word),
            _ => self.setting().or_else(|| self.test()).unwrap_or_else(|| self.action()),
        }
    }

    fn value(&mut self) -> &'a str {
        self.rest.split_off_first().unwrap_or_else(|| die!("missing argument to `{}'", self.last))
    }

    fn invalid(&self, value: &str) -> ! {
        die!("invalid argument `{value}' to `{}'", self.last)
    }

    fn depth(&mut self) -> usize {
        let value = self.value();
        value.parse().unwrap_or_else(|_| {
            die!("Expected a positive decimal integer argument to {}, but got {}", self.last, quote(value))
        })
    }

    fn setting(&mut self) -> Option<Expression> {
        match self.last {
            "-maxdepth" => self.settings.max_depth = self.depth(),
            "-mindepth" => self.settings.min_depth = self.depth(),
            "-depth" | "-d" => self.settings.is_depth_first = true,
            "-follow" => self.settings.follows = true,
            "-daystart" => {
                self.now =
                    time::local(self.now).start_of_day().ok()?.timestamp().as_nanosecond() as i64 + DAY_NS
            }
            "-regextype" => {
                self.syntax = match self.value() {
                    "emacs" | "findutils-default" => Syntax::Emacs,
                    "posix-basic" | "posix-minimal-basic" | "grep" | "sed" | "ed" => Syntax::Basic,
                    "posix-extended" | "posix-egrep" | "egrep" | "posix-awk" | "gnu-awk" | "awk" => {
                        Syntax::Extended
                    }
                    other => gap(&format!("-regextype {other}")),
                }
            }
            "-version" | "--version" => program::options::print_version(),
            "-true"
            | "-xdev"
            | "-mount"
            | "-noleaf"
            | "-nowarn"
            | "-warn"
            | "-ignore_readdir_race"
            | "-noignore_readdir_race" => {}
            _ => return None,
        }
        Some(Expression::Constant(true))
    }

    fn glob(&mut self, subject: fn(&str) -> Option<String>) -> Expression {
        let (ignores_case, pattern) = (self.last.starts_with("-i"), self.value());
        Expression::Glob {
            subject,
            pattern: if ignores_case { pattern.to_lowercase() } else { pattern.into() },
            ignores_case,
        }
    }

    fn kinds(&mut self) -> String {
        let letters = self.value();
        if let Some(unknown) = letters.chars().find(|&letter| !"bcdpflsD,".contains(letter)) {
            die!("Unknown argument to {}: {unknown}", self.last);
        } else if letters.split(',').any(|letter| letter.len() > 1) {
            die!("Must separate multiple arguments to {} using: ','", self.last);
        }
        letters.into()
    }

    fn counted(&mut self, count: fn(&Status) -> u64) -> Expression {
        let written = self.value();
        let (order, digits) = comparison(written);
        let expected: u64 = digits.parse().unwrap_or_else(|_| self.invalid(written));
        status_test(move |status| count(status).cmp(&expected) == order)
    }

    fn size(&mut self) -> Expression {
        let written = self.value();
        let (order, size) = comparison(written);
        let digits = size.trim_end_matches(char::is_alphabetic);
        let units =
            [("", 512), ("b", 512), ("c", 1), ("w", 2), ("k", 1 << 10), ("M", 1 << 20), ("G", 1 << 30)];
        let suffix = &size[size.floor_char_boundary(size.len().saturating_sub(1)).max(digits.len())..];
        let (_, unit) = units
            .into_iter()
            .find(|unit| unit.0 == suffix)
            .unwrap_or_else(|| die!("invalid -size type `{suffix}'"));
        let expected: u64 = size[..size.len() - suffix.len()]
            .parse()
            .unwrap_or_else(|_| die!("Invalid argument `{written}' to -size"));
        status_test(move |status| status.size.div_ceil(unit).cmp(&expected) == order)
    }

    /// An age in days is rounded down, and one in minutes up.
    fn age(&mut self, unit: i64) -> Expression {
        let (written, now) = (self.value(), self.now);
        let (order, count) = comparison(written);
        let limit = (count.parse::<f64>().unwrap_or_else(|_| self.invalid(written)) * unit as f64) as i64;
        let upper = if unit == DAY_NS { limit + unit } else { limit };
        status_test(move |status| match (order, now - status.modified_ns) {
            (Ordering::Less, age) => age < limit,
            (Ordering::Equal, age) => (upper - unit..upper).contains(&age),
            (Ordering::Greater, age) => age >= upper,
        })
    }

    fn permissions(&mut self) -> Expression {
        let written = self.value();
        let change = written.trim_start_matches(['-', '/']);
        let bits = mode::apply(change, 0, false, 0)
            .filter(|_| !written.starts_with('+') || !change.ends_with(char::is_numeric));
        let bits = bits.unwrap_or_else(|| die!("invalid mode {}", quote(written)));
        match written.chars().next() {
            Some('-') => status_test(move |status| status.mode & bits == bits),
            Some('/') => status_test(move |status| status.mode & bits != 0 || bits == 0),
            _ => status_test(move |status| status.mode == bits),
        }
    }

    fn test(&mut self) -> Option<Expression> {
        let name = self.last;
        Some(match name {
            "-false" | "-nouser" | "-nogroup" => Expression::Constant(false),
            "-name" | "-iname" => self.glob(|path| Some(files::base_name(path).into())),
            "-path" | "-ipath" | "-wholename" | "-iwholename" => self.glob(|path| Some(path.into())),
            "-lname" | "-ilname" => self.glob(|path| files::read_link(path).ok()),
            "-regex" | "-iregex" => {
                let (source, flags) = (
                    self.value(),
                    Flags {
                        syntax: self.syntax,
                        ignore_case: name == "-iregex",
                        whole_line: true,
                        ..Flags::default()
                    },
                );
                let pattern = Pattern::new(&text::to_bytes(source), flags);
                Expression::Regex(Box::new(pattern.unwrap_or_else(|message| {
                    die!("failed to compile regular expression '{source}': {message}")
                })))
            }
            "-type" => Expression::Kind(self.kinds()),
            "-xtype" => Expression::TargetKind(self.kinds()),
            "-empty" => Expression::Empty,
            "-size" => self.size(),
            "-mtime" | "-atime" | "-ctime" => self.age(DAY_NS),
            "-mmin" | "-amin" | "-cmin" => self.age(MINUTE_NS),
            "-newermt" | "-newerat" | "-newerct" => {
                let written = self.value();
                let moment = date::parse(written, &time::local(self.now));
                let moment = moment.unwrap_or_else(|| {
                    die!("I cannot figure out how to interpret {} as a date or time", quote(written))
                });
                status_test(move |status| i128::from(status.modified_ns) > moment.timestamp().as_nanosecond())
            }
            "-newer" | "-anewer" | "-cnewer" | "-newermm" => {
                let other = reference(self.value());
                status_test(move |status| status.modified_ns > other.modified_ns)
            }
            "-samefile" => {
                let other = reference(self.value());
                status_test(move |status| status.inode == other.inode)
            }
            "-perm" => self.permissions(),
            "-readable" => status_test(|status| status.mode & 0o400 != 0),
            "-writable" => status_test(|status| status.mode & 0o200 != 0),
            "-executable" => Expression::All(vec![
                status_test(|status| status.mode & 0o100 != 0),
                status_test(|status| status.kind != Kind::Link),
            ]),
            "-links" => self.counted(|status| status.links),
            "-inum" => self.counted(|status| status.inode),
            "-uid" | "-gid" => self.counted(|_| USER_ID.into()),
            "-user" | "-group" => Expression::Constant([USER, &USER_ID.to_string()].contains(&self.value())),
            _ => return None,
        })
    }

    fn output(&mut self) -> usize {
        let (path, outputs) = (self.value(), &mut self.settings.outputs);
        outputs.iter().position(|output| output.0 == path).unwrap_or_else(|| {
            outputs.push((
                path.into(),
                Output::create(path, false)
                    .unwrap_or_else(|error| die!("{}: {}", quote(path), reason(error))),
            ));
            outputs.len() - 1
        })
    }

    fn action(&mut self) -> Expression {
        let name = self.last;
        self.has_action |= name != "-prune" && name != "-quit";
        let file = ["-fprint", "-fprint0", "-fprintf"].contains(&name).then(|| self.output());
        match name {
            "-print" | "-fprint" => Expression::Print(b"%p\n".into(), file),
            "-print0" | "-fprint0" => Expression::Print(b"%p\0".into(), file),
            "-printf" | "-fprintf" => Expression::Print(text::to_bytes(self.value()).into_owned(), file),
            "-exec" | "-execdir" => self.exec(),
            "-prune" => Expression::Prune,
            "-quit" => Expression::Quit,
            "-delete" => {
                self.settings.is_depth_first = true;
                Expression::Delete
            }
            _ => die!("unknown predicate `{name}'"),
        }
    }

    fn exec(&mut self) -> Expression {
        let (name, rest) = (self.last, self.rest);
        let ends = |&at: &usize| rest[at] == ";" || (rest[at] == "+" && rest[at - 1].contains("{}"));
        let end = (1..rest.len()).find(ends).unwrap_or_else(|| die!("missing argument to `{name}'"));
        let (mut words, is_batch) = (rest[..end].to_vec(), rest[end] == "+");
        self.rest = &rest[end + 1..];
        if is_batch && words.iter().filter(|word| word.contains("{}")).count() > 1 {
            die!("Only one instance of {{}} is supported with {name} ... +");
        } else if let Some(last) = words.pop_if(|_| is_batch).filter(|last| last != "{}") {
            die!(
                "In {} the {} must appear by itself, but you specified {}",
                quote(&format!("{name} ... {{}} +")),
                quote("{}"),
                quote(&last)
            );
        }
        let exec =
            Rc::new(Exec { words, in_directory: name == "-execdir", batch: is_batch.then(RefCell::default) });
        self.settings.batches.push(exec.clone());
        Expression::Exec(exec)
    }
}
