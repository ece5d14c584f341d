//! Extracts a session's result: its deliverables and the facts in its answer.

mod answer;
mod clock;
mod outcome;

use std::path::Path;

use forge_core::documents::Trace;
use forge_util::tree::Tree;

pub use self::answer::{FactExtractor, Question, SourceTexts, TextSource, collect_texts};
pub use self::clock::{find_session_date, mask_current_times, mask_recorded_times, reads_clock};
pub use self::outcome::{TaskResult, is_scratch};
use crate::derive::search::SearchText;

pub fn extract_result(prompt: &str, trace: &Trace, before: &Tree, after: &Tree) -> TaskResult {
    let mut result = TaskResult::from_diff(before, after, prompt);
    if let Some(question) = Question::parse(prompt, &result) {
        let texts = collect_texts(&result.files, trace.calls.iter().map(|call| call.output()).enumerate());
        let format_file =
            |(path, bytes): (&Path, _)| format!("{}\n{}\n", path.display(), String::from_utf8_lossy(bytes));
        let input = SearchText::new(&before.files().map(format_file).collect::<String>());
        result.facts = question.extract_facts(&trace.answer, &texts, |word| input.has_word(word));
    }
    result
}
