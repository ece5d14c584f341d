//! Verifies that a session's commands reproduce its result.

use std::path::Path;

use forge_core::documents::Trace;
use forge_util::Result;
use forge_util::tree::Tree;

use crate::derive::error::{DeriveError, ReplayError};
use crate::derive::parameter::format_tree_text;
use crate::derive::program::commands::{CommandProgram, Mismatch};
use crate::derive::replay::{ReplayInput, ReplayRunner, choose_settings};
use crate::derive::result::{
    TaskResult, extract_result, find_session_date, mask_current_times, mask_recorded_times, reads_clock,
};
use crate::derive::search::{SearchText, is_recording};
use crate::derive::session::{
    RecordedSession, SideEffectKind, classify_call, find_call_index, format_script,
};

/// A directory with more entries is reduced to the paths that the session names, if that keeps the result.
const MAX_UNREDUCED_ENTRIES: usize = 300;

pub struct Reproduction {
    pub input: ReplayInput,
    pub result: TaskResult,
    pub program: CommandProgram,
}

/// Also sets the settings and the clock fields of `runner`. After an inner error, another sandbox may succeed.
pub fn reproduce_session(
    runner: &mut ReplayRunner,
    session: &RecordedSession,
) -> Result<Result<Reproduction, DeriveError>> {
    let _span = tracing::info_span!("reproduce").entered();
    let RecordedSession { trace, before, after } = session;
    let mut result = extract_result(&runner.prompt, trace, before, after);
    if result.is_empty() {
        return Err(find_unrecorded_read(runner, trace).unwrap_or(DeriveError::EmptyResult).into());
    }
    runner.session_date = find_session_date(&runner.prompt, &format_script(trace), &format_tree_text(before));
    if runner.session_date.is_some() {
        runner.is_timestamped = true;
        mask_current_times(&mut result, runner.session_date.as_deref());
    }
    if reads_clock(&format_script(trace)) {
        runner.is_timestamped = true;
        mask_recorded_times(&mut result, &runner.diff_trees(before, &runner.run_trace(trace, before)?));
    }
    let mut last_mismatch = None;
    for tree in reduce_input(trace, before, &result).into_iter().chain([before.clone()]) {
        runner.settings = choose_settings(&runner.prompt, &tree, &result, after);
        let input = ReplayInput::new(tree)?;
        match CommandProgram::from_trace(runner, trace, &input, &result)? {
            Ok(program) => return Ok(Ok(Reproduction { input, result, program })),
            Err(mismatch) => last_mismatch = Some(mismatch),
        }
    }
    let Mismatch { step, error } = last_mismatch.expect("the loop runs at least once");
    Ok(Err(find_unrecorded_read(runner, trace).unwrap_or_else(|| match step {
        Some(step) => error.at_call(trace, find_call_index(trace, step)),
        None => DeriveError::NoSteps { source: error },
    })))
}

/// Returns the error for the first call that read external data which a replay lacks.
pub fn find_unrecorded_read(runner: &ReplayRunner, trace: &Trace) -> Option<DeriveError> {
    use SideEffectKind::{Fetch, Read, Send, Write};
    trace.calls.iter().enumerate().find_map(|(index, call)| {
        let error = match classify_call(call)? {
            Read => ReplayError::ExternalRead,
            Fetch if !runner.recorded_calls.contains(&index) => ReplayError::IncompleteResponse,
            Fetch | Send | Write => return None,
        };
        Some(error.at_call(trace, index))
    })
}

fn reduce_input(trace: &Trace, before: &Tree, result: &TaskResult) -> Option<Tree> {
    let text = SearchText::new(&format!("{}\n{}", trace.prompt, format_script(trace)));
    let is_changed =
        |path: &Path| result.files.0.contains_key(path) || result.absent.iter().any(|other| other == path);
    let is_named = |path: &Path| path.ancestors().any(|ancestor| text.has_file_name(ancestor));
    let needed = before.0.iter().filter(|(path, _)| is_named(path) || is_changed(path) || is_recording(path));
    (before.0.len() > MAX_UNREDUCED_ENTRIES && result.changes_files())
        .then(|| Tree(needed.map(|(path, entry)| (path.clone(), entry.clone())).collect()))
}
