//! Why no task can be derived from a session.

use std::path::PathBuf;

use forge_core::documents::Trace;
use forge_util::text;

forge_util::define_error! {
    pub enum DeriveError {
        #[error("the session's working directory ({}) is not on this machine", cwd.as_deref().unwrap_or("not recorded"))]
        MissingDirectory { cwd: Option<String> } => Input("Name the directory as it was after the work.", After),
        #[error("the directory as it was before the work cannot be rebuilt from git or from the transcript")]
        MissingStart => Input("Name a copy of it.", Before),
        #[error("the session left nothing to check: no file that the prompt asks for, and no fact in its answer")]
        EmptyResult => Input("Check both directories, and that the session finished its task.", Before, After),
        #[error("no step of the session changes a file, so {source}")]
        NoSteps { source: ReplayError } => Input("Check that both directories belong to this session.", Before, After),
        #[error("step {} (`{summary}`) cannot be replayed: {source}", call_index + 1)]
        UnreplayableCall { call_index: usize, summary: String, source: ReplayError } => Input(
            "Check both directories, select turns without that step, or write a task by hand.", Before, After, Turns, Task
        ),
        #[error("no checker can be derived: {source}")]
        UnsoundChecker { source: CheckerDefect } => Input("Write a task with a checker of your own.", Task),
        #[error("the checker gave no verdict: {checker_failure}")]
        NoVerdict { checker_failure: String } => Unavailable("Report this as a bug."),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("it acts on something outside the directory")]
    ExternalWrite,
    #[error("it needs something from outside the directory")]
    ExternalRead,
    #[error("the transcript does not hold the whole response")]
    IncompleteResponse,
    #[error("it sends nothing in a replay: {}", gap.as_deref().unwrap_or("its address or content is not in the transcript"))]
    NothingSent { gap: Option<String> },
    #[error("its result changes from run to run")]
    Nondeterministic,
    #[error("{step_failure}, and then {difference}")]
    StepFailed { step_failure: String, difference: String },
    #[error("the replay ends differently: {difference}")]
    DifferentResult { difference: String },
}

#[derive(Debug, thiserror::Error)]
pub enum CheckerDefect {
    #[error("it fails the session's own result ({reason})")]
    FailsResult { reason: String },
    #[error("it passes an unchanged directory")]
    PassesUnchangedInput,
    #[error("it passes an answer that states nothing")]
    PassesEmptyAnswer,
    #[error("it passes a corrupted {path}")]
    PassesCorruptedFile { path: PathBuf },
}

impl ReplayError {
    /// Attributes this error to `trace.calls[call_index]`.
    pub fn at_call(self, trace: &Trace, call_index: usize) -> DeriveError {
        let call = &trace.calls[call_index];
        let detail =
            ["command", "code", "path", "url", "query", "goal"].iter().find_map(|name| call.arg(name));
        let detail: String = text::to_single_line(detail.unwrap_or_default()).chars().take(120).collect();
        let summary = format!("{} {detail}", text::to_single_line(&call.tool)).trim().into();
        DeriveError::UnreplayableCall { call_index, summary, source: self }
    }
}
