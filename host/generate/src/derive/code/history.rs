//! Reverts earlier commits that resemble the session's fix.

use std::path::Path;

use forge_trace::{Commit, Redactor, list_recent_commits, read_committed_tree};
use forge_util::Result;
use forge_util::tree::Tree;

use crate::derive::code::test_command::{
    TestCommand, is_source, is_test_file, list_changed_sources, overlay_tests,
};
use crate::derive::replay::ReplayRunner;
use crate::derive::session::RecordedSession;

/// A larger commit cannot be reconstructed from failing tests alone.
const MAX_LINES: usize = 40;
const MAX_FILES: usize = 2;
const MAX_COMMITS: usize = 24;

/// Returns the name and the input of up to `count` cases.
pub fn revert_past_fixes(
    runner: &ReplayRunner,
    tests: &TestCommand,
    session: &RecordedSession,
    redactor: &Redactor,
    directory: Option<&Path>,
    count: usize,
) -> Result<Vec<(String, Tree)>> {
    let fixed: Vec<_> = list_changed_sources(&session.before, &session.after).collect();
    // A transcript from another machine may name a directory that has other contents here.
    let has_fixed_files = |directory: &&Path| fixed.iter().all(|(path, ..)| directory.join(path).is_file());
    let Some(directory) = directory.filter(has_fixed_files).filter(|_| !fixed.is_empty()) else {
        return Ok(Vec::new());
    };
    let is_same_language =
        |path: &Path| fixed.iter().any(|(other, ..)| other.extension() == path.extension());
    let is_similar = |commit: &Commit| {
        let sources: Vec<_> = commit.changes.iter().filter(|(path, _)| is_source(path)).collect();
        (1..=MAX_FILES).contains(&sources.len())
            && sources.iter().all(|(path, _)| is_same_language(path))
            && sources.iter().map(|(_, line_count)| line_count).sum::<usize>() <= MAX_LINES
    };
    let mut commits: Vec<_> = list_recent_commits(directory).into_iter().filter(is_similar).collect();
    // A commit that changes a test is the most likely to make one pass.
    commits.sort_by_key(|commit| !commit.changes.iter().any(|(path, _)| is_test_file(path)));

    let mut cases = Vec::new();
    for commit in commits.iter().take(count.min(MAX_COMMITS)) {
        let [before, after] = [&commit.parent, &commit.id].map(|id| read_committed_tree(directory, Some(id)));
        let Some((before, after)) = before.zip(after) else { continue };
        let past = RecordedSession { trace: session.trace.clone(), before, after }.redact(redactor);
        let tree = overlay_tests(&past.after, &past.before);
        // A skill that only restores the session's fixed files must fail.
        let mut memorized = tree.clone();
        fixed.iter().for_each(|(path, _, text)| memorized.add_file(path, *text, false));
        if tests.run(runner, past.after)? == Some(true)
            && tests.run(runner, tree.clone())? == Some(false)
            && tests.run(runner, memorized)? == Some(false)
        {
            cases.push((format!("commit-{}", &commit.id[..8]), tree));
        }
    }
    Ok(cases)
}
