//! Associates snapshots with the turns of a session, to find a task's directory before and after it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use forge_core::documents::{SnapshotPhase, SnapshotSummary, Trace, TurnMark};
use forge_util::tree::Tree;
use forge_util::{Result, files};

use super::{SnapshotScope, SnapshotStore, hash_bytes, to_json};
use crate::Redactor;

/// The length of the prompt prefix that identifies a turn within a session.
const MAX_PROMPT_CHARS: usize = 200;

impl SnapshotStore {
    /// Takes a snapshot for the turn that starts with `prompt`. In the home directory, call it before each tool call.
    pub fn mark_turn(
        &self,
        session: &str,
        prompt: &str,
        phase: SnapshotPhase,
        scope: &SnapshotScope,
        redactor: &Redactor,
    ) -> Result<SnapshotSummary> {
        let mut scope = scope.clone();
        if scope.is_referenced_only && phase == SnapshotPhase::After {
            let covered = self.read_marks(session).into_iter().filter_map(|mark| mark.covered_paths);
            scope.referenced_paths.extend(covered.flatten());
        }
        let snapshot = self.take_snapshot(&scope, redactor)?;
        let prompt = redactor.redact_text(prompt.trim()).chars().take(MAX_PROMPT_CHARS).collect();
        // Any word of a call counts as a referenced path, including its secrets.
        let is_public = |path: &str| redactor.find_matches(path).is_empty();
        scope.referenced_paths.retain(|path| path.to_str().is_some_and(is_public));
        scope.referenced_paths.retain(|path| path.extension().is_some() || scope.root.join(path).exists());
        let covered_paths = scope.is_referenced_only.then_some(scope.referenced_paths);
        files::create_private_dir(&self.directory.join("marks"))?;
        let mark = TurnMark { phase, prompt, snapshot: snapshot.id.clone(), covered_paths };
        files::append_line(&self.get_marks_path(session), &to_json(&mark))?;
        Ok(snapshot)
    }

    /// Removes the session's last mark, for a snapshot that may have raced with the tool call.
    pub fn remove_last_mark(&self, session: &str) -> Result<()> {
        let mut marks = self.read_marks(session);
        marks.pop();
        let lines: Vec<u8> = marks.iter().flat_map(|mark| to_json(mark).into_iter().chain(*b"\n")).collect();
        files::write_atomic(&self.get_marks_path(session), &lines)
    }

    /// Restores the directory before and after the task in `trace`. Each is `None` if it was not recorded.
    pub fn restore_task_trees(
        &self,
        trace: &Trace,
        redactor: &Redactor,
    ) -> Result<(Option<Tree>, Option<Tree>)> {
        let marks = self.read_marks(trace.session.as_deref().unwrap_or_default());
        let prompt = redactor.redact_text(&trace.prompt);
        let starts_task =
            |mark: &TurnMark| mark.phase == SnapshotPhase::Before && prompt.starts_with(&mark.prompt);
        let Some(last) = marks.iter().rposition(starts_task) else { return Ok((None, None)) };
        let first = marks[..last].iter().rposition(|mark| !starts_task(mark)).map_or(0, |other| other + 1);
        let task: Vec<_> = marks[first..].iter().take_while(|mark| prompt.contains(&mark.prompt)).collect();

        // Each path is taken from the first snapshot that covers it, since no earlier call referenced it.
        let (mut before, mut seen) = (Tree::default(), BTreeSet::new());
        for mark in task.iter().filter(|mark| mark.phase == SnapshotPhase::Before) {
            let entries = self.restore(&mark.snapshot)?.0.into_iter();
            before.0.extend(entries.filter(|(path, _)| !path.ancestors().any(|part| seen.contains(part))));
            let Some(covered_paths) = &mark.covered_paths else { break };
            seen.extend(covered_paths.iter().cloned());
        }
        let after = task.iter().rfind(|mark| mark.phase == SnapshotPhase::After);
        let mut after = after.map(|mark| self.restore(&mark.snapshot)).transpose()?;
        // In the home directory, paths that only earlier tasks referenced would otherwise appear as this task's output.
        let earlier: BTreeSet<_> =
            marks[..first].iter().flat_map(|mark| &mark.covered_paths).flatten().collect();
        let belongs_to_task = |path: &PathBuf| {
            let mut parts = path.ancestors().map(Path::to_owned);
            seen.is_empty()
                || parts.clone().any(|part| seen.contains(&part))
                || !parts.any(|part| earlier.contains(&part))
        };
        after.iter_mut().for_each(|after| after.0.retain(|path, _| belongs_to_task(path)));
        Ok((Some(before), after))
    }

    fn get_marks_path(&self, session: &str) -> PathBuf {
        self.get_path("marks", &hash_bytes(session.as_bytes()))
    }

    fn read_marks(&self, session: &str) -> Vec<TurnMark> {
        let lines = fs::read_to_string(self.get_marks_path(session)).unwrap_or_default();
        lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}
