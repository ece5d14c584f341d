//! `diff`, `cmp` and `patch`.

pub mod cmp;
pub mod diff;
mod edits;
mod layout;
pub mod patch;
