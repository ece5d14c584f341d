//! Reconstructs the directory that a session started with, when there is no snapshot.

use std::path::Path;
use std::sync::LazyLock;

use forge_core::documents::{Call, Trace};
use forge_eval::trial::script::{self, Step};
use forge_sandbox::recorded::OUTBOX;
use forge_sandbox::{EpisodeSpec, Runtime};
use forge_util::Result;
use forge_util::tree::{Entry, Tree};
use regex::Regex;

use crate::derive::error::DeriveError;
use crate::derive::replay::ReplayRunner;
use crate::derive::search::{SearchText, is_recording};
use crate::derive::session::RecordedSession;
use crate::derive::web::add_recordings;

/// The maximum number of paths that are tested for being outputs. Each costs a replay.
const MAX_OUTPUT_CANDIDATES: usize = 30;

/// Returns a tree on which a replay of `trace` produces `after`. `committed` is the directory's tree in git.
pub fn rebuild_start(
    runtime: &Runtime,
    trace: &Trace,
    after: &Tree,
    committed: Option<&Tree>,
) -> Result<Tree> {
    let _span = tracing::info_span!("rebuild_start").entered();
    let mut runner = ReplayRunner::new(runtime, EpisodeSpec::default(), &trace.prompt);
    let unchanged = RecordedSession { trace: trace.clone(), before: after.clone(), after: after.clone() };
    let after = &add_recordings(&mut runner, &unchanged)?.unwrap_or(unchanged).after;
    let steps = script::extract_steps(trace);
    let from_git = committed.map(|tree| Tree(after.0.clone().into_iter().chain(tree.0.clone()).collect()));
    let from_git = from_git.filter(|start| start != after);
    let from_trace = (!steps.iter().any(is_irreversible)).then(|| after.clone());
    let is_modified = |path: &Path| {
        committed.is_some_and(|tree| tree.0.contains_key(path) && tree.file(path) != after.file(path))
    };
    let matches_after = |start: &Tree, replayed: &Tree| {
        let [expected, actual] = [after, replayed].map(|end| runner.diff_trees(start, end));
        runner.find_difference(start, &expected, &actual).map(|difference| difference.is_none())
    };
    let commands = SearchText::new(&script::to_bash(&steps));
    for mut start in [from_git, from_trace, undo_edits(trace, after)].into_iter().flatten() {
        start.0.remove(Path::new(OUTBOX));
        // An output is a path that the commands name, and that a replay recreates after it is removed.
        let unchanged = start.0.keys().filter(|path| start.0.get(*path) == after.0.get(*path));
        let candidates = unchanged.filter(|path| commands.has_file_name(path) && !is_modified(path));
        for path in Vec::from_iter(candidates.take(MAX_OUTPUT_CANDIDATES).cloned()) {
            let mut reduced = start.clone();
            reduced.0.retain(|other, _| !other.starts_with(&path));
            let replayed = runner.run_trace(trace, &reduced)?;
            if after.0.keys().all(|other| !other.starts_with(&path) || replayed.0.contains_key(other))
                && !runner.diff_trees(&replayed, after).absent.contains(&path)
                && matches_after(&reduced, &replayed)?
            {
                start = reduced;
            }
        }
        let replayed = runner.run_trace(trace, &start)?;
        let is_plausible = runner.diff_trees(&start, after).changes_files() || !steps.iter().any(writes_file);
        if is_plausible && matches_after(&start, &replayed)? {
            start.0.retain(|path, _| !is_recording(path));
            return Ok(start);
        }
    }
    Err(DeriveError::MissingStart.into())
}

/// Returns `None` if `trace` has no edits, an edit has no unique match, or another step is irreversible.
fn undo_edits(trace: &Trace, after: &Tree) -> Option<Tree> {
    let is_edit =
        |call: &Call| call.tool == "patch" && call.arg("old_string").is_some() && !call.was_blocked();
    let (edits, calls): (Vec<_>, _) = trace.calls.iter().cloned().partition(is_edit);
    let (mut start, cwd) = (after.clone(), trace.cwd.as_deref().unwrap_or("."));
    for edit in edits.iter().rev() {
        let path = Path::new(edit.arg("path")?);
        let path = path.strip_prefix(cwd).or(path.strip_prefix(".")).unwrap_or(path);
        let Entry::File { bytes, .. } = start.0.get_mut(path)? else { return None };
        let text = str::from_utf8(bytes).ok()?;
        let new = edit.arg("new_string").filter(|new| !new.is_empty() && text.matches(new).count() == 1)?;
        *bytes = text.replacen(new, edit.arg("old_string")?, 1).into();
    }
    let other_steps = script::extract_steps(&Trace { calls, ..trace.clone() });
    (start != *after && !other_steps.iter().any(is_irreversible)).then_some(start)
}

/// Returns true if `step` edits in place, moves or removes a file, so that the final tree does not show the original.
fn is_irreversible(step: &Step) -> bool {
    static IN_PLACE: LazyLock<Regex> = LazyLock::new(|| {
        let shell = r"\b(?:mv|rm|rename|truncate|sponge|dos2unix|patch|gzip|git) |\b(?:sed|perl) [^|\n]*-[a-zA-Z]*i|-delete|sort [^|\n]*-o";
        let python = r#"inplace|in-place|\.(?:rename|unlink|move|rmtree|remove)\(|os\.replace\(|['"]r\+|newline=''\)\.read\(\)\nfor old"#;
        Regex::new(&format!("{shell}|{python}")).unwrap()
    });
    matches!(step, Step::Command(text) | Step::File { text, .. } if IN_PLACE.is_match(text))
}

fn writes_file(step: &Step) -> bool {
    static WRITES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"[^2&]> ?[A-Za-z."']|\btee |['"][wa]b?['"]|write_"#).unwrap());
    matches!(step, Step::Command(text) if WRITES.is_match(text))
}
