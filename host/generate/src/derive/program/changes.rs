//! Follows a directory through the steps of a replay, to find scratch files and changes that are undone.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use forge_util::tree::Tree;

use crate::derive::result::TaskResult;
use crate::derive::search::{find_path, is_script};

#[derive(Default)]
pub struct ChangeLog {
    /// The paths that existed after some step and not at the start.
    created: BTreeSet<PathBuf>,
    /// The lines of the input that were missing from their file after the previous step.
    missing_lines: HashSet<(PathBuf, Vec<u8>)>,
    /// The paths after the previous step.
    remaining: BTreeSet<PathBuf>,
    /// Whether a step restored a line that an earlier step had changed.
    pub has_undo: bool,
}

impl ChangeLog {
    pub fn record_step(&mut self, before: &Tree, current: &Tree) {
        self.remaining = current.0.keys().filter(|path| !before.0.contains_key(*path)).cloned().collect();
        self.created.extend(self.remaining.iter().cloned());
        for (path, bytes) in current.files().filter(|(_, bytes)| !bytes.is_empty()) {
            let Some(original) = before.file(path).filter(|original| *original != bytes) else { continue };
            let lines: HashSet<_> = bytes.split(|byte| *byte == b'\n').collect();
            for line in original.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
                let key = (path.to_owned(), line.to_vec());
                match lines.contains(line) {
                    true => self.has_undo |= self.missing_lines.remove(&key),
                    false => drop(self.missing_lines.insert(key)),
                }
            }
        }
    }

    /// Returns the new paths that only serve `commands`. A file that stays and is never read may be an output that the
    /// request implies, so it is not listed.
    pub fn list_scratch_paths(&self, before: &Tree, result: &TaskResult, commands: &str) -> Vec<PathBuf> {
        let is_needed =
            |path: &Path| before.0.keys().chain(result.files.0.keys()).any(|other| other.starts_with(path));
        let extras = BTreeSet::from_iter(self.created.iter().filter(|path| !is_needed(path)));
        let is_outermost =
            |path: &Path| path.parent().is_none_or(|parent| !extras.contains(&parent.to_owned()));
        let is_temporary = |path: &PathBuf| {
            !self.remaining.contains(path)
                || is_script(path)
                || find_path(commands, &path.to_string_lossy()).count() > 1
        };
        extras
            .iter()
            .filter(|path| is_outermost(path) && is_temporary(path))
            .map(|path| path.to_path_buf())
            .collect()
    }
}
