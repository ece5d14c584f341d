//! A skill's files, and what changed since its last version.

use std::collections::BTreeSet;
use std::time::Duration;

use forge_core::documents::{Run, SkillText};
use forge_util::Result;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use crate::report::ReportRenderer;

impl ReportRenderer<'_> {
    /// Returns null if nothing was drafted.
    pub(crate) fn build_skill_view(&self, run: &Run) -> Result<Value> {
        let Some(text) = &run.text else { return Ok(Value::Null) };
        let last = self.find_previous_version(run)?;
        let changes =
            last.map(|(hash, old)| json!({"from": shorten_hash(&hash), "files": diff_files(&old, text)}));
        Ok(json!({"files": list_files(text), "changes": changes}))
    }

    /// Returns the baseline version of `run`, or else the last other version in the ledger before it.
    fn find_previous_version(&self, run: &Run) -> Result<Option<(forge_core::SkillHash, SkillText)>> {
        let baseline = run.deciding_trial().and_then(|trial| trial.baseline_hash.as_ref());
        let mut earlier = self.store.read_ledger(Some(&run.skill), usize::MAX)?;
        earlier.retain(|entry| entry.at < run.at && entry.hash != run.hash);
        earlier.sort_by_key(|entry| entry.hash.as_ref() == baseline);
        for entry in earlier.into_iter().rev() {
            let Some(hash) = entry.hash else { continue };
            let text = match self.store.read_version(&run.skill, &hash) {
                Ok(stored) => Some(crate::redact_skill_text(&stored, self.redactor)),
                Err(_) => self.find_run(entry.run.as_deref())?.and_then(|run| run.text),
            };
            if let Some(text) = text {
                return Ok(Some((hash, text)));
            }
        }
        Ok(None)
    }
}

pub fn shorten_hash(hash: &str) -> &str {
    hash.get(..12).unwrap_or(hash)
}

/// Lists SKILL.md first.
pub fn list_files(skill: &SkillText) -> Value {
    let mut files: Vec<_> = skill.files.iter().collect();
    files.sort_by_key(|(path, _)| *path != "SKILL.md");
    let shown = files.iter().map(|(path, text)| json!({"path": path, "text": text.trim_end()}));
    json!({"shown": shown.collect::<Vec<_>>(), "more": skill.left_out})
}

fn diff_files(before: &SkillText, after: &SkillText) -> Vec<Value> {
    let (before, after) = (&before.files, &after.files);
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = paths.into_iter().filter(|path| before.get(*path) != after.get(*path));
    let diff_file = |path: &String| {
        let [old, new] = [before, after].map(|files| files.get(path).map_or("", String::as_str));
        let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
        let mut lines = Vec::new();
        for hunk in diff.unified_diff().iter_hunks() {
            lines.push(json!({"kind": "hunk", "text": hunk.header().to_string()}));
            lines.extend(hunk.iter_changes().map(|change| {
                let kind = match change.tag() {
                    ChangeTag::Equal => "same",
                    ChangeTag::Delete => "removed",
                    ChangeTag::Insert => "added",
                };
                json!({"kind": kind, "text": format!("{}{}", change.tag(), change.value().trim_end())})
            }));
        }
        json!({"path": path, "lines": lines})
    };
    changed.map(diff_file).collect()
}
