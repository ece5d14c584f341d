//! What every request to a drafting model shares: the session, samples of cases, and the call itself.

use std::fmt::Write;

use forge_core::documents::{ResponseIndex, Trace};
use forge_eval::task::Case;
use forge_eval::trial::{EpisodeError, EpisodeRunner};
use forge_model::Request;
use forge_util::{Result, text};
use serde_json::{Value, json};

const RECORDINGS_NOTE: &str = "\nThe files in .recorded/ show what the web answers. No script can open them: it has to \
make the requests itself. What it sends is checked as .outbox.jsonl, which it cannot write either.";

const MAX_SAMPLE_BYTES: usize = 400;

/// Redacts `prompt`, and returns the reply's text. It is cached, so a resumed forge makes no call and gets the same draft.
pub fn request_reply(
    runner: &EpisodeRunner<'_>,
    conversation: &str,
    system_prompt: &str,
    prompt: &str,
    schema: Option<Value>,
) -> Result<String, EpisodeError> {
    let _span = tracing::info_span!("draft_from_model", conversation).entered();
    let request =
        Request { schema, ..Request::from_prompt(system_prompt, runner.agent.redactor.redact_text(prompt)) };
    let ask = || Ok::<_, EpisodeError>(runner.agent.model.chat(conversation, &request)?.text);
    Ok(runner.get_or_compute(&json!([conversation, request]), ask)?.0)
}

/// Formats `trace`, with its calls truncated to `max_bytes` in all.
pub fn format_session(trace: &Trace, max_bytes: usize) -> String {
    let mut calls = String::new();
    for call in &trace.calls {
        let (args, output) = (call.args.to_string(), call.output());
        let (args, output) =
            (text::truncate_middle(&args, max_bytes / 4), text::truncate_middle(&output, max_bytes / 40));
        calls.extend(
            call.remark
                .iter()
                .map(|remark| format!("Agent: {}\n", text::truncate_middle(remark, max_bytes / 20))),
        );
        let _ = writeln!(calls, "{} {args}\n-> {output}", call.tool);
    }
    let calls = text::truncate_middle(&calls, max_bytes);
    format!("# The session\nRequest: {}\n{calls}Answer: {}", trace.prompt, trace.answer)
}

/// Formats the beginning of the first input files of `case`.
pub fn format_sample(case: &Case) -> Result<String> {
    let files = forge_trace::read_without_secret_files(&case.input)?;
    let mut sample = format!("# Input of case {} ({})", case.name, case.kind.name());
    if files.file(ResponseIndex::PATH).is_some() {
        sample.push_str(RECORDINGS_NOTE);
    }
    for (index, (path, bytes)) in files.files().take(12).enumerate() {
        // The redactor does not recognize a truncated secret, so only whole lines are shown, and no key block.
        let head =
            &bytes[..bytes.iter().take(MAX_SAMPLE_BYTES).rposition(|byte| *byte == b'\n').unwrap_or(0)];
        let head = if bytes.len() <= MAX_SAMPLE_BYTES { bytes } else { head };
        let shown =
            text::decode(head).filter(|text| index < 3 && !text.contains("-----BEGIN")).unwrap_or_default();
        let _ = write!(sample, "\n## {}\n{}", path.display(), shown.trim_end());
    }
    Ok(sample)
}
