//! Transcript import, redaction and directory snapshots.

pub mod database;
mod import;
mod redact;
#[cfg(test)]
mod shared_tests;
mod snapshot;

pub use import::{TaskSelector, TurnRange, import, visit_tasks};
pub use redact::{
    PLACEHOLDER, Redactor, SensitiveKind, SensitiveMatch, is_secret_file, read_without_secret_files,
};
pub use snapshot::{Commit, SnapshotScope, SnapshotStore, list_recent_commits, read_committed_tree};
