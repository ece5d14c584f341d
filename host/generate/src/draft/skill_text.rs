//! The parts of a SKILL.md that no model writes.

use std::collections::BTreeMap;
use std::path::Path;

use forge_core::documents::RECORDINGS_DIRECTORY;
use forge_core::skill::TERMINAL_INSTRUCTION;
use forge_core::skill::spec::MAX_DESCRIPTION_CHARS;
use forge_eval::trial::EpisodeRunner;
use forge_sandbox::recorded::OUTBOX;
use forge_util::text;
use regex::regex;

use crate::draft::types::DraftInput;

const MAX_DESCRIPTION_BYTES: usize = 300;
const MAX_LISTED_FILES: usize = 6;

/// Returns a description that quotes `prompt`, because the next request is likely to share its words. The name comes
/// first, because Hermes shows only 57 characters.
pub fn format_description(name: &str, prompt: &str) -> String {
    let title = name.replace('-', " ");
    quote_request(&format!("{}{}: {prompt}", title[..1].to_uppercase(), &title[1..]), MAX_DESCRIPTION_BYTES)
}

/// Returns the user's `request` on one line, with a word in place of each redaction placeholder.
pub fn quote_request(request: &str, max_bytes: usize) -> String {
    let request = regex!(r"\[REDACTED[^\]]*\]").replace_all(request, "SECRET");
    truncate_text(&text::to_single_line(&request), max_bytes)
}

pub fn truncate_text(text: &str, max_bytes: usize) -> String {
    let max_bytes = max_bytes.min(MAX_DESCRIPTION_CHARS - 3);
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(max_bytes)];
    match head.rsplit_once(". ").filter(|(sentences, _)| sentences.len() > max_bytes / 2) {
        Some((sentences, _)) => format!("{sentences}."),
        None => format!("{}...", head.rsplit_once(' ').map_or(head, |(words, _)| words)),
    }
}

/// Returns the last section of a skill with a script. `command` is alone on the last line, where weak models find it.
pub fn format_usage(command: &str) -> String {
    format!(
        "One command does this whole task. {TERMINAL_INSTRUCTION} the command below, then report what it \
         printed.\n\n{command}"
    )
}

/// Returns the `Input:` and `Output:` lines, with the file names that most development cases share.
pub fn format_file_lists(runner: &EpisodeRunner<'_>, input: &DraftInput<'_>) -> String {
    let format_list = |label: &str, directories: Vec<&Path>| {
        let mut counts = BTreeMap::<String, usize>::new();
        let entries =
            directories.iter().filter_map(|directory| directory.read_dir().ok()).flatten().flatten();
        for entry in
            entries.filter(|entry| entry.file_name() != RECORDINGS_DIRECTORY && entry.file_name() != OUTBOX)
        {
            let slash = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
            let name = text::to_single_line(&entry.file_name().to_string_lossy()) + slash;
            *counts.entry(name).or_default() += 1;
        }
        counts.retain(|_, count| *count * 2 > directories.len());
        let names: Vec<_> = counts.into_keys().take(MAX_LISTED_FILES).collect();
        (!names.is_empty()).then(|| format!("{label}: {}", names.join(", ")))
    };
    let cases = input.development.iter();
    let inputs = format_list("Input", cases.clone().map(|case| case.input.as_path()).collect());
    let outputs = format_list("Output", cases.map(|case| case.expected.as_path()).collect());
    // The expected directory of a judged case holds its checks, not its outputs.
    let outputs = outputs.filter(|_| runner.task.rubric.is_empty());
    runner.agent.redactor.redact_text(&Vec::from_iter(inputs.into_iter().chain(outputs)).join("\n"))
}
