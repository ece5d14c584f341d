//! Terminal output. Text from models, files and skills is made printable here.

mod ci;
pub mod experiment;
mod progress;
pub mod session;
pub mod verdict;

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;

pub use ci::{CiArgs, Row};
use forge_core::documents::output::ErrorOutput;
use forge_core::gate::Verdict;
use forge_util::{Error, ErrorKind, Hint, text};
pub use progress::{Spinner, is_reading_input, print_note, print_progress};
use serde::Serialize;
use serde_json::{Value, json};

/// The released exit codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Passed = 0,
    Failed = 1,
    BadInput = 2,
    Inconclusive = 3,
    CouldNotRun = 4,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Kept => Self::Passed,
            Verdict::Discarded => Self::Failed,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Error => Self::CouldNotRun,
        }
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        if error.kind() == ErrorKind::Input { Self::BadInput } else { Self::CouldNotRun }
    }
}

/// A command's result as text and as JSON. Empty text and null JSON are not printed.
pub struct Report {
    pub text: String,
    pub json: Value,
    pub exit: Exit,
}

impl Report {
    /// For a command that has written its own output.
    pub const EMPTY: Self = Self { text: String::new(), json: Value::Null, exit: Exit::Passed };

    pub fn new(text: impl Into<String>, document: impl Serialize) -> Self {
        Self { text: text.into(), json: json!(document), exit: Exit::Passed }
    }

    /// Also prints `error` to stderr.
    pub fn from_error(error: &Error) -> Self {
        Self::new("", print_error(error)).with_exit(error)
    }

    pub fn with_exit(self, exit: impl Into<Exit>) -> Self {
        Self { exit: exit.into(), ..self }
    }

    /// Sets the exit code to `exit` if `condition` is true.
    pub fn with_exit_if(self, condition: bool, exit: Exit) -> Self {
        if condition { self.with_exit(exit) } else { self }
    }

    pub fn print(self, json: bool) -> ExitCode {
        match json {
            true if !self.json.is_null() => write_stdout(&self.json.to_string()),
            false if !self.text.is_empty() => print_text(&self.text),
            _ => {}
        }
        ExitCode::from(self.exit as u8)
    }
}

/// Prints `text` to stdout. On a terminal, a verdict at the start of a line is coloured.
pub fn print_text(text: &str) {
    let mut text = text::escape_control_characters(text.trim_end());
    if std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
        text.insert(0, '\n');
        for (word, colour) in [("KEPT", 32), ("DISCARDED", 31), ("INCONCLUSIVE", 33), ("ERROR", 31)] {
            text = text.replace(&format!("\n{word}  "), &format!("\n\x1b[1;{colour}m{word}\x1b[0m  "));
        }
        text.remove(0);
    }
    progress::suspend_spinner(|| write_stdout(&text));
}

pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Returns the user's answer in lower case. Without a terminal, returns `None` and reads nothing.
pub fn ask_user(question: &str) -> Option<String> {
    if !is_interactive() {
        return None;
    }
    print_note(question);
    Some(progress::read_line()?.trim().to_lowercase())
}

pub fn ask_confirmation(question: &str) -> bool {
    matches!(ask_user(&format!("{question} [y/N]")).as_deref(), Some("y" | "yes"))
}

/// Ignores write errors: the reader may close the pipe early, as `head` does.
fn write_stdout(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Returns `hint` with the flags of its parameters.
pub fn format_hint(hint: &Hint) -> String {
    let flags: Vec<_> = hint.parameters.iter().map(|parameter| format!("--{parameter}")).collect();
    if flags.is_empty() {
        hint.to_string()
    } else {
        format!("{} ({}).", hint.text.trim_end_matches('.'), flags.join(", "))
    }
}

pub fn describe_error(error: &Error) -> ErrorOutput {
    ErrorOutput { error: error.to_string(), next: format_hint(&error.hint()) }
}

/// Prints the message and the hint to stderr, one line each, and returns those lines.
fn print_error(error: &Error) -> ErrorOutput {
    let ErrorOutput { error, next } = describe_error(error);
    let (error, next) = (text::to_single_line(&error), text::to_single_line(&next));
    print_note(&format!("error: {error}\n{next}"));
    ErrorOutput { error, next }
}

/// Returns the count of each name, as "files 3, prose 1" and as a map.
pub fn count_names<'a>(names: impl Iterator<Item = &'a str>) -> (String, BTreeMap<&'a str, usize>) {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    (counts.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>().join(", "), counts)
}

/// Aligns `header`, unless it is empty, and `rows` in columns. `right_aligned` holds column indexes.
pub fn format_table<Cells: AsRef<[String]>>(
    header: &[&str],
    rows: impl IntoIterator<Item = Cells>,
    right_aligned: &[usize],
) -> String {
    let header = (!header.is_empty()).then(|| header.iter().map(|cell| text::to_single_line(cell)).collect());
    let rows =
        rows.into_iter().map(|row| row.as_ref().iter().map(|cell| text::to_single_line(cell)).collect());
    let rows: Vec<Vec<String>> = header.into_iter().chain(rows).collect();
    let measure_column =
        |index: usize| rows.iter().filter_map(|row| Some(row.get(index)?.chars().count())).max();
    let widths: Vec<usize> = (0..).map_while(measure_column).collect();
    let format_cell = |(index, cell): (usize, &String)| match right_aligned.contains(&index) {
        true => format!("  {cell:>0$}", widths[index]),
        false => format!("  {cell:0$}", widths[index]),
    };
    let lines = rows.iter().map(|row| row.iter().enumerate().map(format_cell).collect::<String>());
    lines.map(|line| line.trim_end().to_owned() + "\n").collect()
}
