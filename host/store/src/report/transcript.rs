//! The transcript of one episode.

use forge_core::documents::{Call, EpisodeRecord};
use forge_util::text;
use serde_json::{Value, json};

use crate::report::numbers;

const MAX_INPUT_BYTES: usize = 6000;
const MAX_OUTPUT_BYTES: usize = 2000;

pub fn build_view(label: &str, episode: Option<&EpisodeRecord>) -> Value {
    let Some(episode) = episode else { return json!({"label": label, "ran": false}) };
    json!({
        "label": label,
        "ran": true,
        "passed": episode.passed,
        "reason": text::truncate_middle(&episode.reason, MAX_OUTPUT_BYTES),
        "calls": text::format_count(episode.calls as usize, "call"),
        "tokens": numbers::format_integer(episode.tokens as f64),
        "steps": episode.trace.calls.iter().map(build_step_view).collect::<Vec<_>>(),
        "answer": text::truncate_middle(&episode.trace.answer, MAX_OUTPUT_BYTES),
    })
}

fn build_step_view(call: &Call) -> Value {
    let written = call.arg("path").zip(call.arg("content"));
    let (tool, input) = match (call.arg("command"), written) {
        (Some(command), _) => (call.tool.clone(), command.to_owned()),
        (None, Some((path, content))) => (format!("{} {path}", call.tool), content.to_owned()),
        (None, None) => (call.tool.clone(), call.args.to_string()),
    };
    json!({
        "tool": text::truncate_middle(&tool, 200),
        "input": text::truncate_middle(input.trim_end(), MAX_INPUT_BYTES),
        "output": text::truncate_middle(call.output().trim_end(), MAX_OUTPUT_BYTES),
        "exit": call.exit_code().filter(|code| *code != 0),
    })
}
