//! The errors that the commands themselves detect.

use std::path::PathBuf;

forge_util::define_error! {
    pub enum CommandError {
        #[error("{}", summarize_usage_error(source))]
        Usage { source: clap::Error } => Input("See `skill-forge --help`."),
        #[error("no session is named")]
        NoSession => Input("Give a transcript with --trace, or a Hermes session with --session."),
        #[error("there are no sessions at {path}")]
        NoSessionDatabase { path: PathBuf } => Input("Name transcripts, or a directory of them."),
        #[error("there is no home directory")]
        NoHomeDirectory => Input("Set HOME."),
        #[error("{path} is not empty, or is not a directory")]
        OutputNotEmpty { path: PathBuf } => Input("Name a new directory with --out."),
        #[error("the path {path} is not UTF-8")]
        PathNotUtf8 { path: PathBuf } => Input("Rename it, then try again."),
        #[error("{path}: another task is named {name} too")]
        DuplicateTaskName { path: PathBuf, name: String } => Input("Name each task once, and give each its own `name`."),
        #[error("{directory} has no evals/task.yaml and no evals/evals.json")]
        NoEvals { directory: PathBuf } => Input("Name a task with --task; docs/tasks.md shows how to write one."),
        #[error("the checker gave no verdict: {reason}")]
        NoCheckerVerdict { reason: String } => Unavailable("Fix the checker; docs/checkers.md says what it must do."),
        #[error("line {line_number} is not UTF-8")]
        QueryNotUtf8 { line_number: usize } => Input("Send {{\"query\": \"...\"}} on each line."),
        #[error("line {line_number}: {source}")]
        InvalidQuery { line_number: usize, source: serde_json::Error } => Input("Send {{\"query\": \"...\"}} on each line."),
        #[error("stdin does not describe a turn: {source}")]
        InvalidTurn { source: serde_json::Error } => Input("See `skill-forge snapshot --help`."),
        #[error("the cache directory {path} is not private to you")]
        CacheNotPrivate { path: PathBuf } => Unavailable("Remove it, or set SKILL_FORGE_CACHE."),
        #[error("{model} at {url} answers, but did not call a tool when told to")]
        NoToolCall { model: String, url: String } => Unavailable("Use another model."),
        #[error("a test command failed with exit code {exit_code}: {output}")]
        SandboxProbe { exit_code: i32, output: String } => Unavailable("Remove the cache directory, then try again."),
        #[error("a server cannot record or replay")]
        RecordingInServer => Input("Use `skill-forge forge` for that."),
        #[error("nothing was published")]
        PublishNotConfirmed => Input("To publish these files, add --yes."),
        #[error("there is no run, audit or experiment {name:?}, and no trial of a skill of that name")]
        UnknownRun { name: String } => Input("`skill-forge status` lists the latest runs."),
        #[error("there is no skill or run named {name:?}")]
        UnknownSkillOrRun { name: String } => Input("`skill-forge status` lists them."),
        #[error("that run has no case named {name:?}")]
        UnknownCase { name: String } => Input("Leave out --case to list its cases."),
        #[error("there is no schema named {name:?}")]
        UnknownSchema { name: String } => Input("`skill-forge schema` lists them."),
    }
}

/// Returns clap's message without its prefix and the usage text.
fn summarize_usage_error(error: &clap::Error) -> String {
    error.to_string().split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").to_owned()
}
