//! Converts a session's fetched responses to recordings in its input, and its sent requests to an outbox in its result.
//! Commands are not parsed. The session is replayed with a [`probe`] as each response; where a probe is printed or
//! saved intact, the transcript or the final tree has the real response at the same position.

mod probe;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use forge_core::documents::{RECORDINGS_DIRECTORY, RecordedPage, RecordedToolCall, ResponseIndex, Trace};
use forge_sandbox::recorded::{self, OUTBOX, UNRECORDED_PREFIX};
use forge_util::tree::Tree;
use forge_util::{Result, text};
use serde_json::{Value, json};

use crate::derive::error::{DeriveError, ReplayError};
use crate::derive::replay::{ReplayInput, ReplayRunner, STEP_TIMEOUT, read_workspace};
use crate::derive::search::{is_recording, is_script};
use crate::derive::session::{
    RecordedSession, SideEffectKind, build_replay_steps, classify_call, find_call_index, format_script,
    is_recordable_tool,
};

/// A replay may discover only one more URL, because a script exits at its first unrecorded request.
const MAX_REPLAYS: usize = 24;

#[derive(Clone, Default)]
struct CallLog {
    printed: String,
    gaps: Vec<String>,
    has_sent: bool,
}

/// Returns `session` with its recordings and its outbox, and sets `runner.recorded_calls`.
pub fn add_recordings(
    runner: &mut ReplayRunner,
    session: &RecordedSession,
) -> Result<Result<RecordedSession, DeriveError>> {
    use SideEffectKind::{Fetch, Send};
    let mut session = session.clone();
    let effects = Vec::from_iter(session.trace.calls.iter().map(classify_call));
    let commands = format_script(&session.trace);
    let has_client = |code: &str| {
        let clients = ["curl ", "wget ", "urlopen(", "requests."];
        clients.iter().any(|client| code.contains(client)) && code.contains("http")
    };
    let runs_client = |(path, bytes): (&Path, &[u8])| {
        let is_run = is_script(path) && commands.contains(&*path.to_string_lossy());
        is_run && has_client(&String::from_utf8_lossy(bytes))
    };
    let has_request = effects.contains(&Some(Fetch)) || effects.contains(&Some(Send));
    if !has_request && !has_client(&commands) && !session.before.files().any(runs_client) {
        return Ok(Ok(session));
    }
    let _span = tracing::info_span!("record_responses").entered();
    if session.before.file(ResponseIndex::PATH).is_none() {
        let recordings = find_recordings(runner, &session)?;
        session.before.0.extend(recordings.0.clone());
        session.after.0.extend(recordings.0);
    }
    let (logs, final_tree) = replay_calls(runner, &session.trace, session.before.clone())?;
    // No file records what the session sent, so a send that may depend on an unrecorded response cannot be checked.
    let send_end = logs.iter().rposition(|log| log.has_sent).map_or(0, |last| last + 1);
    let lacks_response = |log: &CallLog| log.gaps.iter().any(|gap| gap.starts_with(UNRECORDED_PREFIX));
    if let Some(index) = logs[..send_end].iter().position(lacks_response) {
        return Ok(Err(ReplayError::IncompleteResponse.at_call(&session.trace, index)));
    }
    let is_unsent = |index: &usize| effects[*index] == Some(Send) && !logs[*index].has_sent;
    if let Some(index) = (0..logs.len()).find(is_unsent) {
        let gap = logs.iter().flat_map(|log| &log.gaps).next().map(|gap| text::to_single_line(gap));
        return Ok(Err(ReplayError::NothingSent { gap }.at_call(&session.trace, index)));
    }
    session.after.0.extend(final_tree.0.into_iter().filter(|(path, _)| path == Path::new(OUTBOX)));
    runner.recorded_calls = (0..logs.len()).filter(|index| logs[*index].gaps.is_empty()).collect();
    Ok(Ok(session))
}

fn find_recordings(runner: &ReplayRunner, session: &RecordedSession) -> Result<Tree> {
    let mut urls: Vec<String> = Vec::new();
    let mut bodies = BTreeMap::new();
    for _ in 0..MAX_REPLAYS {
        let probes = urls.iter().enumerate().map(|(index, url)| (url, probe::format_probe(index)));
        let mut input = session.before.clone();
        input.0.extend(build_recordings(&session.trace, probes).0);
        let (logs, final_tree) = replay_calls(runner, &session.trace, input)?;

        let calls = session.trace.calls.iter().zip(&logs);
        let printed = calls.flat_map(|(call, log)| probe::extract_responses(&log.printed, &call.output()));
        let saved =
            final_tree.files().filter(|(path, _)| !is_recording(path)).filter_map(|(path, probed)| {
                let real = str::from_utf8(session.after.file(path)?).ok()?;
                Some(probe::extract_responses(str::from_utf8(probed).ok()?, real))
            });
        bodies = printed.chain(saved.flatten()).collect();

        let requested =
            logs.iter().flat_map(|log| &log.gaps).filter_map(|gap| recorded::parse_unrecorded_url(gap));
        let new: BTreeSet<_> = requested.map(str::to_owned).filter(|url| !urls.contains(url)).collect();
        if new.is_empty() {
            break;
        }
        urls.extend(new);
    }
    let pages = bodies.into_iter().filter_map(|(index, body)| Some((urls.get(index)?, body)));
    Ok(build_recordings(&session.trace, pages))
}

/// Returns the index and the response files for `pages` and for the tools that `trace` calls.
fn build_recordings<'a>(trace: &Trace, pages: impl Iterator<Item = (&'a String, String)>) -> Tree {
    let (mut tree, mut index) = (Tree::default(), ResponseIndex::default());
    let mut add_response = |url: &str, body: String| {
        let extensions = ["csv", "tsv", "html", "xml", "yaml", "md"];
        let from_url = extensions.into_iter().find(|extension| url.contains(&format!(".{extension}")));
        let is_json = serde_json::from_str::<Value>(&body).is_ok();
        let extension = if is_json { "json" } else { from_url.unwrap_or("txt") };
        let file = format!("response-{}.{extension}", tree.0.len() + 1);
        tree.add_file(Path::new(RECORDINGS_DIRECTORY).join(&file), body, false);
        file
    };
    let pages = pages.map(|(url, body)| RecordedPage { url: url.clone(), file: add_response(url, body) });
    index.pages = pages.collect();
    for call in trace.calls.iter().filter(|call| is_recordable_tool(call)) {
        let mut args = call.args.as_object().cloned().unwrap_or_default();
        args.retain(|_, value| !value.is_null());
        let sends = classify_call(call) == Some(SideEffectKind::Send);
        let is_known = index.tools.iter().any(|tool| tool.name == call.tool && (sends || tool.args == args));
        if is_known || !(sends || probe::is_complete(&call.result)) {
            continue;
        }
        // The sent values are the expected result, so only their types are recorded.
        args.values_mut().filter(|_| sends).for_each(|value| *value = blank_value(value));
        let file = (!sends).then(|| add_response("", call.result.clone()));
        index.tools.push(RecordedToolCall { name: call.tool.clone(), args, file });
    }
    tree.add_file(ResponseIndex::PATH, format!("{:#}\n", json!(index)), false);
    tree
}

fn blank_value(value: &Value) -> Value {
    match value {
        Value::Null | Value::String(_) => json!(""),
        Value::Bool(_) => json!(false),
        Value::Number(_) => json!(0),
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
    }
}

/// Returns a log for each call, and the final tree.
fn replay_calls(runner: &ReplayRunner, trace: &Trace, input: Tree) -> Result<(Vec<CallLog>, Tree)> {
    let input = ReplayInput::new(input)?;
    let mut episode = runner.runtime.start(&runner.build_spec(&input))?;
    let (mut logs, mut final_tree) = (vec![CallLog::default(); trace.calls.len()], Tree::default());
    for (index, step) in build_replay_steps(trace, trace.calls.len()).iter().enumerate() {
        let (command, log) = (step.to_bash(), &mut logs[find_call_index(trace, index)]);
        let output = episode.run(&command, STEP_TIMEOUT)?;
        let tree = read_workspace(&mut *episode)?;
        log.has_sent |= tree.file(OUTBOX) != final_tree.file(OUTBOX);
        log.gaps.extend(output.gaps);
        log.printed += &String::from_utf8_lossy(&output.combined);
        final_tree = tree;
        if probe::is_filtered(&command) {
            log.printed.insert_str(0, probe::FILTERED_MARKER);
        }
    }
    Ok((logs, final_tree))
}
