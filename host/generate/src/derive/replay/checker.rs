//! Chooses the settings of the `expect` checker, and tests that it rejects wrong results.

use std::path::Path;

use forge_eval::authoring::generate_corruptions;
use forge_util::Result;
use forge_util::tree::{Entry, Tree};
use serde_json::{Map, Value, json};

use crate::derive::error::{CheckerDefect, DeriveError};
use crate::derive::replay::order::allows_any_order;
use crate::derive::replay::runner::ReplayRunner;
use crate::derive::result::{TaskResult, is_scratch};

const MAX_CORRUPTED_FILES: usize = 3;

/// Forbids new files in subdirectories unless `after`, the session's final tree, has one that is not a deliverable.
pub fn choose_settings(prompt: &str, before: &Tree, result: &TaskResult, after: &Tree) -> Map<String, Value> {
    let is_known =
        |path: &Path| before.0.contains_key(path) || result.files.0.contains_key(path) || is_scratch(path);
    let is_tidy = after.files().all(|(path, _)| path.components().count() == 1 || is_known(path));
    let settings =
        [("order", "any", allows_any_order(prompt, before, result)), ("extra_files", "top-level", is_tidy)];
    settings
        .into_iter()
        .filter(|(.., is_set)| *is_set)
        .map(|(key, value, _)| (key.into(), json!(value)))
        .collect()
}

/// Verifies that the checker passes `result`, and fails an unchanged `before` and each corruption of `result`.
/// If a corrupted file passes, `runner.settings` is changed to compare that file line by line.
pub fn test_checker(
    runner: &mut ReplayRunner,
    before: &Tree,
    result: &TaskResult,
    answer: &str,
) -> Result<()> {
    let _span = tracing::info_span!("test_checker").entered();
    let reject = |source| Err(DeriveError::UnsoundChecker { source }.into());
    if let Some(reason) = runner.find_mismatch(before, result, result, answer)? {
        return reject(CheckerDefect::FailsResult { reason });
    }
    let passes = |runner: &ReplayRunner, actual: &TaskResult, answer: &str| {
        runner.find_mismatch(before, result, actual, answer).map(|mismatch| mismatch.is_none())
    };
    if passes(runner, &TaskResult::default(), "")? {
        return reject(CheckerDefect::PassesUnchangedInput);
    }
    if !result.facts.is_empty() && passes(runner, result, "It is done.")? {
        return reject(CheckerDefect::PassesEmptyAnswer);
    }
    for (path, bytes) in result.files.files().take(MAX_CORRUPTED_FILES) {
        for corrupted_bytes in generate_corruptions(bytes) {
            let mut corrupted = result.clone();
            if let Some(Entry::File { bytes, .. }) = corrupted.files.0.get_mut(path) {
                *bytes = corrupted_bytes;
            }
            if passes(runner, &corrupted, answer)? {
                let rules = runner.settings.entry("files").or_insert_with(|| json!({}));
                // The rule must also match the file's other names.
                let pattern = path.extension().map(|extension| format!("**/*.{}", extension.display()));
                rules[pattern.unwrap_or(path.display().to_string())] = json!({"format": "lines"});
                if passes(runner, &corrupted, answer)? {
                    return reject(CheckerDefect::PassesCorruptedFile { path: path.into() });
                }
            }
        }
    }
    Ok(())
}
