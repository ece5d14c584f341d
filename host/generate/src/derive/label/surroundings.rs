//! Adds to a generated input what a real directory also holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use forge_sandbox::recorded::OUTBOX;
use forge_trace::database::SQLITE_MAGIC;
use forge_util::tree::{Entry, Tree};
use rand::seq::IndexedRandom;

use crate::derive::parameter::{Substitution, draw_similar};
use crate::derive::result::TaskResult;
use crate::derive::search::{SearchText, is_recording};
use crate::derive::vary::create_rng;

/// A larger file of the session is not copied into further cases.
pub const MAX_COPIED_BYTES: usize = 1 << 20;
const MAX_ADDED_FILES: usize = 50;

/// What a case has besides other values and other records. The strings are stored as the keys of `weak_spots`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Scenario {
    #[strum(serialize = "input as large as the session's")]
    FullSize,
    #[strum(serialize = "other values of what the commands spelled out")]
    OtherInputValues,
    #[strum(serialize = "the previous request's input and output")]
    PreviousRequest,
    #[strum(serialize = "unrelated files in the output directory")]
    UnrelatedFiles,
    #[strum(serialize = "the result of an earlier run")]
    EarlierResult,
    #[strum(serialize = "name collisions")]
    NameCollision,
}

impl Scenario {
    /// Seeds that end in 4 or 9 have an edge case instead.
    pub fn from_seed(seed: u64) -> Option<Self> {
        match seed % 10 {
            1 => Some(Self::FullSize),
            3 => Some(Self::PreviousRequest),
            5 => Some(Self::UnrelatedFiles),
            6 => Some(Self::EarlierResult),
            7 => Some(Self::OtherInputValues),
            8 => Some(Self::NameCollision),
            _ => None,
        }
    }
}

/// How the expected result follows from the one on the input without surroundings.
pub enum LabelRule {
    /// It is the same.
    Unchanged,
    /// It is the same, unless the programs take the added files for input.
    UnchangedIfIgnored,
    /// The programs vote again, because the task builds on the previous result.
    Vote,
    /// The programs that lose no file vote. If they are too few, the file at this path must stay where it is.
    VoteOrSkip(PathBuf),
}

pub struct Surroundings {
    pub additions: Tree,
    pub rule: LabelRule,
}

pub struct SurroundingsBuilder<'a> {
    pub session_input: &'a Tree,
    pub session_result: &'a TaskResult,
    pub substitution: &'a Substitution,
    pub request: &'a str,
    /// The generated input, and its expected result.
    pub input: &'a Tree,
    pub result: &'a TaskResult,
    pub seed: u64,
}

impl SurroundingsBuilder<'_> {
    /// Returns `None` if `scenario` does not apply to this task.
    pub fn build(&self, scenario: Scenario) -> Option<Surroundings> {
        let (mut additions, rule) = match scenario {
            Scenario::FullSize | Scenario::OtherInputValues => return None,
            Scenario::PreviousRequest => self.add_previous_request(),
            Scenario::UnrelatedFiles => self.add_unrelated_files(),
            Scenario::EarlierResult => (self.add_earlier_result(), LabelRule::Unchanged),
            Scenario::NameCollision => self.add_collision()?,
        };
        let has_conflict =
            |path: &Path| self.input.has_path_conflict(path) || self.result.files.has_path_conflict(path);
        additions.0.retain(|path, entry| {
            let is_small = matches!(entry, Entry::File { bytes, .. } if bytes.len() <= MAX_COPIED_BYTES);
            is_small && path != Path::new(OUTBOX) && !is_recording(path) && !has_conflict(path)
        });
        additions.0 = additions.0.into_iter().take(MAX_ADDED_FILES).collect();
        (!additions.0.is_empty()).then_some(Surroundings { additions, rule })
    }

    /// Returns true if the task edits or removes a file in the directory of `path`, so that any file there is its input.
    fn is_among_processed_files(&self, path: &Path) -> bool {
        let edited = self.result.files.0.keys().filter(|path| self.input.0.contains_key(*path));
        edited.chain(&self.result.absent).any(|other| other.parent() == path.parent())
    }

    fn add_previous_request(&self) -> (Tree, LabelRule) {
        let mut additions = self.session_result.apply_to(self.session_input);
        let has_new_values = self.substitution.iter_changed().next().is_some();
        additions.0.retain(|path, _| {
            let is_renamed = self.substitution.apply_to_path(path) != *path;
            let is_output = self.session_result.files.0.contains_key(path);
            let is_free = !self.input.0.contains_key(path) && !self.result.files.0.contains_key(path);
            match is_output && self.session_input.0.contains_key(path) && !is_renamed {
                true => has_new_values && self.input.0.contains_key(path),
                false => is_free && (is_renamed || (is_output && !self.is_among_processed_files(path))),
            }
        });
        let builds_on_edits = additions.0.keys().any(|path| self.input.0.contains_key(path));
        (additions, if builds_on_edits { LabelRule::Vote } else { LabelRule::UnchangedIfIgnored })
    }

    fn add_unrelated_files(&self) -> (Tree, LabelRule) {
        let (mut additions, mut directories) = (Tree::default(), BTreeSet::new());
        for (path, bytes) in self.result.files.files().filter(|(path, _)| !self.input.0.contains_key(*path)) {
            if !self.is_among_processed_files(path)
                && path != Path::new(OUTBOX)
                && directories.insert(path.parent())
            {
                let name = draw_similar("unrelated", self.seed);
                additions.add_file(
                    path.with_file_name(&name).with_extension(path.extension().unwrap_or_default()),
                    bytes,
                    false,
                );
                additions.add_file(
                    path.with_file_name(format!("{name}-notes.rst")),
                    "Keep this file.\n",
                    false,
                );
            }
        }
        let is_beside_input = self.input.files().any(|(path, _)| directories.contains(&path.parent()));
        (additions, if is_beside_input { LabelRule::UnchangedIfIgnored } else { LabelRule::Unchanged })
    }

    /// Puts the session's own result at each output path that the request names.
    fn add_earlier_result(&self) -> Tree {
        let request = SearchText::new(self.request);
        let outputs = self
            .session_result
            .files
            .0
            .iter()
            .map(|(path, entry)| (self.substitution.apply_to_path(path), entry.clone()));
        let is_stale = |(path, entry): &(PathBuf, Entry)| {
            let is_new = self.result.files.0.get(path).is_some_and(|expected| expected != entry);
            // The bytes of a database depend on its history, so no two ways to overwrite one would agree.
            let is_database = matches!(entry, Entry::File { bytes, .. } if bytes.starts_with(SQLITE_MAGIC));
            is_new && !is_database && !self.input.0.contains_key(path) && request.has_file_name(path)
        };
        // A request to append or to move makes the existing file part of the task.
        let is_replaced = !request.has_any_stem("append|move|renam|exist") && !request.has_word("add a");
        Tree(outputs.filter(is_stale).filter(|_| is_replaced).collect())
    }

    /// Puts another file at the destination of one of several moved files.
    fn add_collision(&self) -> Option<(Tree, LabelRule)> {
        let moves = self.result.absent.iter().filter_map(|source| {
            let bytes = self.input.file(source)?;
            let mut outputs = self.result.files.files().filter(|(path, _)| !self.input.0.contains_key(*path));
            let (destination, _) =
                outputs.find(|(path, other)| *other == bytes || path.file_name() == source.file_name())?;
            Some((source, destination, bytes))
        });
        let moves = Vec::from_iter(moves);
        let is_safe_expected = moves.len() > 1 && !SearchText::new(self.request).has_any_stem("overwrit");
        let (source, destination, bytes) =
            moves.choose(&mut create_rng(self.seed, "collision")).filter(|_| is_safe_expected)?;
        let mut additions = Tree::default();
        additions.add_file(destination, [*bytes, b"\nAn older file.\n"].concat(), false);
        Some((additions, LabelRule::VoteOrSkip(source.to_path_buf())))
    }

    /// Describes a file that `actual`, a result on the input with `surroundings`, has lost or overwritten.
    pub fn find_damage(&self, surroundings: &Surroundings, actual: &TaskResult) -> Option<String> {
        let Surroundings { additions, rule } = surroundings;
        let count_files = |result: &TaskResult, input: &Tree| result.apply_to(input).files().count();
        let is_lost = |path: &&PathBuf| match rule {
            LabelRule::VoteOrSkip(_) => {
                let input = Tree(self.input.0.clone().into_iter().chain(additions.0.clone()).collect());
                count_files(actual, &input) <= count_files(self.result, self.input)
            }
            _ if self.result.files.0.contains_key(*path) => false,
            LabelRule::Vote => actual.absent.contains(path),
            _ => actual.absent.contains(path) || actual.files.0.contains_key(*path),
        };
        additions.0.keys().find(is_lost).map(|path| format!("they remove or overwrite {}", path.display()))
    }
}
