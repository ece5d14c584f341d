//! The Hermes server's errors, and their format in a chat.

use std::path::PathBuf;

use forge_util::Parameter::{After, Before, Task, Trace, Trust, Turns};
use forge_util::{Error, Hint, text};

const REINSTALL_HINT: &str = "Run `skill-forge install hermes` again.";

forge_util::define_error! {
    pub enum HermesError {
        #[error("the plugin failed: {response}")]
        PluginFailed { response: String } => Unavailable("{REINSTALL_HINT}"),
        #[error("invalid `params` for `{method}`: {source}")]
        InvalidParams { method: String, source: serde_json::Error } => Input("{REINSTALL_HINT}"),
        #[error("the handler of `{method}` panicked")]
        Panicked { method: String } => Unavailable("Please report it, with the log."),
        #[error("JSON-RPC request `{method}` to the Hermes plugin timed out after {} s", super::rpc::RPC_TIMEOUT.as_secs())]
        TimedOut { method: String } => Unavailable("Try again."),
        #[error("Hermes has exited")]
        Disconnected => Unavailable("Start it again."),
        #[error("{path} is damaged: {source}")]
        CorruptState { path: PathBuf, source: serde_json::Error } => Unavailable("Move it away."),
        #[error("which skill?")]
        MissingName { command: String } => Input("Name it: /{command} <name>."),
        #[error("whose result is right?")]
        MissingSide { name: String } => Input("Send /forge-trust {name} session, or /forge-trust {name} others."),
        #[error("no question or dispute about {name} is open")]
        NoQuestion { name: String } => Input("/forge {name} starts again."),
        #[error("nothing has been done in this session yet")]
        EmptySession => Input("Do the task first."),
        #[error("Hermes runs its commands in a container or on another machine, where no snapshot can be taken")]
        RemoteTerminal => Input("Give a task directory after the name."),
        #[error("no draft named {name} waits")]
        NoDraft { name: String } => Input("/forge-status lists those that do."),
        #[error("someone else has a draft named {name}")]
        NameTaken { name: String } => Input("Use another name."),
        #[error("the stored copy at {copy} is missing or was edited")]
        CorruptCopy { copy: PathBuf } => Unavailable("Drop the draft with /forge-reject."),
        #[error("{directory} has changed in the meantime")]
        ConcurrentEdit { directory: PathBuf, copy: String } => Input("Compare it with {copy} by hand."),
        #[error("Hermes did not make the change: {response}")]
        WriteFailed { response: String, copy: String } => Unavailable("That version is in {copy}."),
        #[error("a skill's name is up to 64 letters, digits and hyphens")]
        InvalidName => Input("Correct the call."),
        #[error("a skill named {name} exists; edit or patch it")]
        SkillExists { name: String } => Input("Correct the call."),
        #[error("{tool_error}")]
        InvalidEdit { tool_error: String } => Input("Correct the call."),
        #[error("{}", problem.message)]
        UnsafeSkill { problem: forge_core::skill::lint::LintProblem } => Input("Take that out, and write it again."),
        #[error("skill-forge lets only the user delete a skill")]
        DeletionDenied => Input("Leave it as it is."),
        #[error("{directory} holds a plugin that this program did not install")]
        ForeignPlugin { directory: PathBuf } => Input("Move that directory away, then try again."),
        #[error("{path}: {source}")]
        InvalidConfig { path: PathBuf, source: super::install::ConfigError }
            => Input("Fix that file, or give `plugins` a plain `enabled` list; then try again."),
    }
}

/// Formats `error` and its hint as one line.
pub fn format_chat_error(error: &Error) -> String {
    let message = text::to_single_line(&error.to_string());
    let period = if message.ends_with('?') { "" } else { "." };
    format!("{message}{period} {}", format_chat_hint(&error.hint()))
}

/// A chat has no flags, so a hint about a parameter that a slash command covers names that command instead.
pub fn format_chat_hint(hint: &Hint) -> String {
    if hint.parameters.contains(&Trust) {
        "Send /forge again, and answer its question about the result; no model call is paid for twice.".into()
    } else if hint.parameters.iter().any(|name| matches!(name, Before | After | Turns | Trace | Task)) {
        "Name other turns (/forge <name> 2-4) or a task directory, or do the task again.".into()
    } else {
        crate::output::format_hint(hint)
    }
}
