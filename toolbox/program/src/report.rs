//! Messages and exit statuses, in GNU's style.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

pub use system::errno::text as reason;

use crate::{output, text};

static NAME: OnceLock<String> = OnceLock::new();
static STATUS: AtomicI32 = AtomicI32::new(0);
static FAILURE_STATUS: AtomicI32 = AtomicI32::new(1);

pub(crate) fn set_name(name: &str) {
    NAME.get_or_init(|| name.to_owned());
}

/// The name that messages start with. `egrep` is a script around `grep`, and so on.
pub fn name() -> &'static str {
    match invoked_as() {
        "egrep" | "fgrep" | "rgrep" => "grep",
        "gunzip" | "zcat" => "gzip",
        name => name,
    }
}

pub fn invoked_as() -> &'static str {
    NAME.get().map_or("", String::as_str)
}

/// The status that the program ends with when it returns.
pub fn status() -> i32 {
    STATUS.load(Relaxed)
}

pub fn set_status(status: i32) {
    STATUS.store(status, Relaxed);
}

/// The status of [`fail!`](crate::fail), [`die!`](crate::die) and a usage error: 1 unless set.
pub fn failure_status() -> i32 {
    FAILURE_STATUS.load(Relaxed)
}

pub fn set_failure_status(status: i32) {
    FAILURE_STATUS.store(status, Relaxed);
}

pub fn exit(status: i32) -> ! {
    output::flush();
    system::finish(status)
}

pub fn warn(message: &str) {
    output::flush();
    output::to_stderr(&format!("{}: {message}\n", name()));
}

pub fn fail(message: &str) {
    warn(message);
    set_status(failure_status());
}

pub fn die(message: &str) -> ! {
    warn(message);
    exit(failure_status())
}

/// Ends the program over a mistake in its arguments.
pub fn usage(message: &str) -> ! {
    let name = name();
    let advice = format!("Try '{name} --help' for more information.");
    match name {
        "grep" => die(&format!("{message}\nUsage: grep [OPTION]... PATTERNS [FILE]...\n{advice}")),
        "diff" | "cmp" | "patch" => die(&format!("{message}\n{name}: {advice}")),
        "gzip" => die(&format!("{message}\nTry `gzip --help' for more information.")),
        "tar" => die(&format!("{message}\nTry 'tar --help' or 'tar --usage' for more information.")),
        _ => die(&format!("{message}\n{advice}")),
    }
}

/// Ends the program because it lacks something that the real one has. The host records it.
pub fn gap(what: &str) -> ! {
    system::gap(&format!("{}: {what}", name()).replace(|c| text::raw_byte(c).is_some(), "?"));
    output::to_stderr(&format!("{}: not supported in this sandbox: {what}\n", name()));
    system::finish(2)
}

/// Prints a message and goes on.
#[macro_export]
macro_rules! warn {
    ($($format:tt)*) => { $crate::report::warn(&format!($($format)*)) };
}

/// Prints a message and goes on, to end with the failure status.
#[macro_export]
macro_rules! fail {
    ($($format:tt)*) => { $crate::report::fail(&format!($($format)*)) };
}

/// Prints a message and ends with the failure status.
#[macro_export]
macro_rules! die {
    ($($format:tt)*) => { $crate::report::die(&format!($($format)*)) };
}

/// Like [`die!`], with a pointer to `--help`.
#[macro_export]
macro_rules! usage {
    ($($format:tt)*) => { $crate::report::usage(&format!($($format)*)) };
}

fn is_unprintable(character: char) -> bool {
    character.is_control()
        || text::raw_byte(character).is_some()
        || (!character.is_ascii() && !text::is_utf8_locale())
}

fn escaped(character: char) -> String {
    let escape = |&byte: &u8| match text::escape_letter(byte) {
        Some(letter) => format!("\\{letter}"),
        None => format!("\\{byte:03o}"),
    };
    text::to_bytes(character.encode_utf8(&mut [0; 4])).iter().map(escape).collect()
}

/// `value` with C's escapes, and a backslash before each of `special`.
pub fn c_escaped(value: &str, special: &str) -> String {
    let escape = |character: char| match character {
        _ if is_unprintable(character) => escaped(character),
        _ if character == '\\' || special.contains(character) => format!("\\{character}"),
        _ => character.to_string(),
    };
    value.chars().map(escape).collect()
}

/// A value in the locale's quotation marks.
pub fn quote(value: &str) -> String {
    match text::is_utf8_locale() {
        true => format!("‘{}’", c_escaped(value, "")),
        false => format!("'{}'", c_escaped(value, "'")),
    }
}

/// A file name, always quoted, as a shell would read it back.
pub fn quote_name(name: &str) -> String {
    if name.contains('\'') && !name.contains(|c| is_unprintable(c) || "!\"$&()*;<=>?[\\^`|".contains(c)) {
        return format!("\"{name}\"");
    }
    let mut quoted = String::from("'");
    let mut in_escapes = false;
    for character in name.chars() {
        let unprintable = is_unprintable(character);
        if unprintable != in_escapes && character != '\'' {
            quoted.push_str(if unprintable { "'$'" } else { "''" });
        }
        in_escapes = unprintable;
        match character {
            _ if unprintable => quoted.push_str(&escaped(character)),
            '\'' => quoted.push_str("'\\''"),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

/// A file name, quoted only if a shell would need that.
pub fn shell_quote(name: &str) -> String {
    let special = |character| is_unprintable(character) || " !\"$&'()*:;<=>?[\\^`|".contains(character);
    let plain = !name.is_empty() && !name.contains(special) && !name.starts_with(['#', '~']);
    if plain { name.to_owned() } else { quote_name(name) }
}
