//! Tests derivation with the real sandbox and checker. They use the library, because they need a scripted solver.

mod chores;
mod code;
mod parameters;
mod shared;
mod support;
mod trust;
mod web;

use std::io::Write;
use std::path::Path;

use forge_core::documents::{ParameterKind, SandboxKind, TaskParameter};
use forge_eval::task::{Case, Task};
use forge_generate::derive::{RecordedSession, Solution};
use forge_sandbox::EpisodeSpec;
use forge_util::tree::Tree;
use support::{RUNTIME, run_commands, write_temp};

/// Runs `commands` on `before`, and returns the session.
fn record_session(prompt: &str, before: Tree, commands: &[&str]) -> RecordedSession {
    let directory = write_temp(&before);
    let sandbox = EpisodeSpec { input: directory.path().into(), ..EpisodeSpec::default() };
    let Solution { trace, after } = run_commands(&sandbox, prompt, commands);
    RecordedSession { trace, before, after }
}

/// Returns `command` with the values of `case` in place of the session's. A directory must end with a slash.
fn adapt_command(command: &str, parameters: &[TaskParameter], case: &Case) -> String {
    parameters.iter().fold(command.into(), |command, TaskParameter { name, value, kind }| {
        let is_directory = matches!(kind, ParameterKind::InputDirectory | ParameterKind::OutputDirectory);
        let suffix = if is_directory { "/" } else { "" };
        command.replace(&format!("{value}{suffix}"), &format!("{}{suffix}", case.arguments[name]))
    })
}

/// Returns true if the checker of the task in `directory` passes `after` and `answer` on `case`.
fn passes(directory: &Path, case: &str, after: &Tree, answer: &str) -> bool {
    let (task, workspace) = (Task::load(directory, None).unwrap(), write_temp(after));
    let case = task.load_case(&RUNTIME, case).unwrap();
    let episode = task.build_episode_spec(SandboxKind::Wasi, workspace.path());
    task.check_workspace(&RUNTIME, &case, &episode, answer).unwrap().unwrap().passed
}

/// Returns whether the prerequisite is available. Reports a skip if not, which fails under `CI`.
fn check_prerequisite(test: &str, is_available: bool, reason: &str) -> bool {
    if !is_available {
        assert!(std::env::var_os("CI").is_none(), "{test}: {reason}");
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {reason}");
    }
    is_available
}
