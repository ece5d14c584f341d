//! Filters that are run so often, or on so many lines, that their speed counts.

pub mod cat;
pub mod cut;
pub mod ends;
pub mod paste;
pub mod sort;
pub mod split;
pub mod tr;
pub mod uniq;
pub mod wc;

use program::{Input, fail, reason, shell_quote};

/// Opens `path`, or reports why not and gives None.
pub fn open_or_report(path: &str) -> Option<Input> {
    Input::open(path).inspect_err(|&error| fail!("{}: {}", shell_quote(path), reason(error))).ok()
}
