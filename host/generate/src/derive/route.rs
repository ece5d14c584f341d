//! Classifies a transcript by how a skill for its task could be checked.

use std::path::Path;
use std::sync::LazyLock;

use forge_core::documents::{Call, Trace};
use forge_util::text;
use regex::Regex;

use crate::derive::code::{find_test_commands, is_source};
use crate::derive::error::ReplayError;
use crate::derive::result::{Question, TaskResult};
use crate::derive::search::{SearchText, has_extension};
use crate::derive::session::{RecordedSession, SideEffectKind, classify_call, find_side_effect};

/// Stems that request prose.
const PROSE_STEMS: &str = "summar|write|draft|compose|explain|describe|review|translat|rewrit|reword|reply|respond|\
    proofread|outline|recap|digest|brief|critique|email|letter";
const PROSE_EXTENSIONS: &str = "md|txt|rst|eml|html|markdown";
/// A shorter text states a result, which code can check.
const MIN_WORDS: usize = 25;

#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum TaskRoute {
    /// Its commands are replayed on varied inputs.
    Files,
    /// Like `Files`, with fetched responses as input and sent requests as output.
    Fetch,
    /// The repository's own tests are the check.
    Code,
    /// A judge compares the arms.
    Prose,
    /// Holds the reason why the task cannot be checked.
    Blocked(String),
    /// Small talk, or a question that took no work.
    #[strum(serialize = "no task")]
    NoTask,
}

impl TaskRoute {
    /// A derivation can still find that the commands do not replay.
    pub fn from_trace(trace: &Trace) -> Self {
        use SideEffectKind::{Fetch, Read, Send, Write};
        let find = |kind| find_side_effect(trace, kind);
        let edits_source = |call: &Call| call.arg("path").is_some_and(|path| is_source(Path::new(path)));
        let is_fix = |call: &Call| changes_files(call) && (edits_source(call) || call.tool != "write_file");
        // Only the tests are rerun, so the side effects of other steps do not matter.
        if trace.calls.iter().any(is_fix) && !find_test_commands(trace).is_empty() {
            return Self::Code;
        }
        if let Some(index) = find(Write) {
            return Self::Blocked(ReplayError::ExternalWrite.at_call(trace, index).to_string());
        }
        let sends_result = |call: &Call| {
            let code = call.code().unwrap_or_default();
            classify_call(call) == Some(Send) && (code.contains(['$', '@']) || code.contains("requests."))
        };
        if is_prose(trace) && !trace.calls.iter().any(sends_result) {
            return Self::Prose;
        }
        // A replay can skip an external read after the first change, such as a subagent's verification.
        let first_change = trace.calls.iter().position(changes_files);
        if let Some(index) = find(Read).filter(|index| first_change.is_none_or(|first| *index < first)) {
            return Self::Blocked(ReplayError::ExternalRead.at_call(trace, index).to_string());
        }
        if find(Fetch).or(find(Send)).is_some() {
            return Self::Fetch;
        }
        let ran_no_code = trace.calls.iter().all(|call| call.code().is_none());
        match first_change {
            None if trace.calls.is_empty() => Self::NoTask,
            None if ran_no_code && Question::parse(&trace.prompt, &TaskResult::default()).is_none() => {
                Self::Blocked(
                    "it changed no file and was asked for no fact, so there is nothing to check".into(),
                )
            }
            _ => Self::Files,
        }
    }

    /// Also detects file changes that the transcript does not show, such as a script's.
    pub fn from_session(session: &RecordedSession) -> Self {
        let RecordedSession { trace, before, after } = session;
        let is_computed = || {
            !trace.calls.iter().any(changes_files)
                && TaskResult::from_diff(before, after, &trace.prompt).changes_files()
        };
        match Self::from_trace(trace) {
            Self::Prose if is_computed() => Self::Files,
            route => route,
        }
    }

    pub fn is_checkable(&self) -> bool {
        !matches!(self, Self::Blocked(_) | Self::NoTask)
    }

    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn label(&self) -> String {
        match self {
            Self::Files | Self::Fetch | Self::Code => format!("{}, checked by code", self.name()),
            Self::Prose => "prose, model-judged".into(),
            Self::Blocked(reason) => format!("blocked: {}", text::to_single_line(reason)),
            Self::NoTask => self.name().into(),
        }
    }
}

fn changes_files(call: &Call) -> bool {
    static CHANGES_FILES: LazyLock<Regex> = LazyLock::new(|| {
        let redirect = r"(?:^|[^0-9&=<>-])>>? *[\w.~$'\x22][^\s&]";
        let commands = r"(?-u:\b)(?:mv|cp|rm|tee|sed -i|git commit) ";
        Regex::new(&format!(r"{redirect}|{commands}|\.write|json\.dump\(|\.to_csv")).unwrap()
    });
    let is_file_tool = matches!(call.tool.as_str(), "write_file" | "patch");
    !call.was_blocked() && call.code().map_or(is_file_tool, |code| CHANGES_FILES.is_match(code))
}

/// Returns true if the model composed the result, as opposed to a command computing it.
fn is_prose(trace: &Trace) -> bool {
    let writes: Vec<&Call> = trace.calls.iter().filter(|call| changes_files(call)).collect();
    let composed = match writes.iter().map(|call| extract_prose(call)).collect::<Option<String>>() {
        Some(_) if writes.is_empty() => trace.answer.clone(),
        Some(text) => text,
        None => return false,
    };
    let words = composed.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
    let (numeric, alphabetic): (Vec<_>, Vec<_>) =
        words.partition(|word| word.contains(|c: char| c.is_ascii_digit()));
    // Writing systems without spaces have about two characters per word.
    let word_count = alphabetic.len().max(composed.chars().filter(|c| *c >= '\u{2e80}').count() / 2);
    let is_long_answer = writes.is_empty()
        && word_count >= 4 * MIN_WORDS
        && trace.calls.iter().all(|call| call.arg("command").is_none());
    word_count >= MIN_WORDS
        && word_count >= 2 * numeric.len()
        && (is_long_answer || SearchText::new(&trace.prompt).has_any_stem(PROSE_STEMS))
}

/// Returns the text that `call` writes to a prose file, with a file tool or a here-document.
fn extract_prose(call: &Call) -> Option<&str> {
    let is_document = |path: &str| has_extension(Path::new(path.trim_matches(['"', '\''])), PROSE_EXTENSIONS);
    let Some(command) = call.arg("command") else {
        let content = call.arg("content").or(call.arg("new_string"));
        return content.filter(|_| call.arg("path").is_some_and(is_document));
    };
    let (first, rest) = command.split_once('\n')?;
    let is_here_document = first.starts_with("cat ") && first.contains("<<");
    (is_here_document && first.split([' ', '>']).any(is_document)).then_some(rest)
}

#[test]
fn transcripts_are_classified_by_route() {
    let answer = "I went through all of it with care, and everything is now in order. ".repeat(3);
    let trace = |commands: &[&str]| {
        let args = commands.iter().map(|command| serde_json::json!({"command": command}));
        let calls = args.map(|args| Call { tool: "terminal".into(), args, ..Call::default() }).collect();
        Trace { prompt: "Write it up.".into(), calls, answer: answer.clone(), ..Trace::default() }
    };
    for (commands, route) in [
        (&["sort a > b.txt"][..], "files"),
        (&["curl -s https://example.com/a | jq .n > n.txt"], "fetch"),
        (&["curl -X POST https://example.com/a -d @n.json"], "fetch"),
        (&["cd app && pytest -q | tail", "sed -i s/a/b/ app/a.py", "git push"], "code"),
        (&["curl -s https://example.com/a"], "prose"),
        (&["sort a > b.txt", "scp b.txt host:"], "blocked"),
    ] {
        assert_eq!(TaskRoute::from_trace(&trace(commands)).name(), route, "{commands:?}");
    }
    let mut session = RecordedSession { trace: trace(&["python3 tidy.py"]), ..RecordedSession::default() };
    session.after.add_file("report.txt", "12", false);
    assert_eq!(TaskRoute::from_session(&session), TaskRoute::Files);
}
