//! Formats what a forge found in a session, for the terminal and for a chat.

use std::fmt::Write;
use std::path::PathBuf;

use forge_app::jobs::Question;
use forge_core::documents::{DerivationRecord, Dispute, Run, TaskParameter};
use forge_core::skill::SKILL_DIR_VARIABLE;
use forge_util::text;

const MAX_SCRIPT_LINES: usize = 40;
const MAX_REQUEST_BYTES: usize = 400;

/// Describes what the user is asked to judge. Each quoted text is truncated to `max_bytes`.
pub fn format_question(question: Question<'_>, max_bytes: usize) -> String {
    let quote = |text: &str| quote_lines(&text::truncate_middle(text.trim(), max_bytes), usize::MAX);
    let description = match question {
        Question::Dispute(Dispute { case, difference, session, others, .. }) => format!(
            "On case {case}, solving the task again gave another result (\"expected\" is the session's):\n  \
             {difference}\n\nThe session ran:\n{}The others ran:\n{}",
            quote(session),
            quote(others)
        ),
        Question::Unconfirmed(DerivationRecord { attempt_count, commands, trace, .. }) => {
            let attempts = text::format_count(*attempt_count, "attempt");
            let answer =
                (!trace.answer.is_empty()).then(|| format!("It answered:\n{}", quote(&trace.answer)));
            format!(
                "The model could not solve the task in {attempts}, so nothing confirms or disputes the session's \
                 result.\n\nThe session ran:\n{}{}",
                quote(commands),
                answer.unwrap_or_default()
            )
        }
    };
    description.trim_end().to_owned()
}

/// Returns the labels and values of `run.summary`. `directory` holds the skill or its draft, if it was stored.
pub fn list_summary_fields(run: &Run, directory: Option<&PathBuf>) -> Vec<[String; 2]> {
    let Some(summary) = &run.summary else { return Vec::new() };
    let root = directory.map_or(".".into(), |directory| directory.to_string_lossy());
    let parameters =
        summary.parameters.iter().map(|parameter| format!("{} = {}", parameter.name, parameter.value));
    let outputs = summary.outputs.iter().map(|path| format_output(path, &summary.parameters));
    let command = summary.command.as_deref().unwrap_or_default();
    let fields = [
        ("Request", text::truncate_middle(&summary.request, MAX_REQUEST_BYTES).into_owned()),
        ("Parameters", Vec::from_iter(parameters).join(", ")),
        ("Script", summary.script.as_ref().map_or_default(|script| format!("{root}/{script}"))),
        ("Example", command.replace(SKILL_DIR_VARIABLE, &text::shell_quote(&root))),
        ("It writes", Vec::from_iter(outputs).join(", ")),
        ("Cases varied", summary.variations.join("; ")),
    ];
    let fields = fields.into_iter().filter(|(_, value)| !value.is_empty());
    fields.map(|(label, value)| [label.into(), text::to_single_line(&value)]).collect()
}

/// If `path` has a `{name}` for a parameter, also gives it with the session's values.
fn format_output(path: &str, parameters: &[TaskParameter]) -> String {
    let substitute = |path: String, TaskParameter { name, value, .. }: &TaskParameter| {
        path.replace(&format!("{{{name}}}"), value)
    };
    let example = parameters.iter().fold(path.to_owned(), substitute);
    if example == path { example } else { format!("{path} (here {example})") }
}

/// Returns the scripts of a skill that was forged from a session, followed by its summary.
pub fn format_summary(run: &Run, directory: Option<&PathBuf>) -> String {
    let mut text = String::new();
    let files = run.text.iter().filter(|_| run.summary.is_some()).flat_map(|text| &text.files);
    for (path, source) in files.filter(|(path, _)| path.starts_with("scripts/")) {
        let _ = write!(text, "\n  {}\n{}", text::to_single_line(path), quote_lines(source, MAX_SCRIPT_LINES));
    }
    let table = super::format_table(&[], list_summary_fields(run, directory), &[]);
    if table.is_empty() { text } else { format!("{text}\n{table}\n") }
}

pub fn quote_lines(text: &str, max_lines: usize) -> String {
    let omitted_count = text.lines().count().saturating_sub(max_lines);
    let lines = text.lines().take(max_lines).map(|line| format!("  | {line}\n"));
    let omission = (omitted_count > 0).then(|| format!("  | [... {omitted_count} more lines]\n"));
    lines.chain(omission).collect()
}
