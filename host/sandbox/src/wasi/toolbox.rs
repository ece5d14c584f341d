//! The guests that the build embedded.

use std::sync::{Arc, LazyLock};

use crate::{Format, Program, ProgramData};

struct Embedded {
    name: &'static str,
    digest: &'static str,
    /// The commands that the program implements. A checker has none.
    commands: &'static [&'static str],
    compressed: &'static [u8],
}

// Defines `DIGEST` and `EMBEDDED`.
include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub static PROGRAMS: LazyLock<Vec<Program>> = LazyLock::new(|| {
    let program = |guest: &Embedded| ProgramData {
        name: guest.name.into(),
        digest: guest.digest.into(),
        format: if guest.commands.is_empty() { Format::Checker } else { Format::Command },
        embedded: true,
        bytes: guest.compressed.into(),
    };
    EMBEDDED.iter().map(|guest| Program(Arc::new(program(guest)))).collect()
});

/// Returns each command's name, with the program that implements it.
pub fn list_commands() -> impl Iterator<Item = (&'static str, &'static Program)> {
    let programs = EMBEDDED.iter().zip(PROGRAMS.iter());
    programs.flat_map(|(guest, program)| guest.commands.iter().map(move |&name| (name, program)))
}

pub fn find_command(name: &[u8]) -> Option<&'static Program> {
    list_commands().find(|command| command.0.as_bytes() == name).map(|command| command.1)
}

/// Returns true if users are likely to have the program `name`. A fixed list gives every host the same result.
pub fn is_well_known(name: &str) -> bool {
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
    parse_name_list(include_str!("well_known.txt")).any(|known| known == name || known == unversioned)
}

/// Returns the whitespace-separated names in `text`, without the lines that start with `#`.
pub fn parse_name_list(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
}
