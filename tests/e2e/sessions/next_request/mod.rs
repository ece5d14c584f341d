//! A forged skill must do the next request, which has other names and values, and damage nothing.

mod drafts;
mod model;
mod prose;
mod recorded;
mod shared;

use std::process::Command;

use serde_json::Value;

use self::model::Scenario;
use super::SESSION_ARGS;
use crate::support::{CommandOutput, TestEnvironment};

const SKILL_DIRECTORY: &str = "home/.hermes/skills/forged/learned";
const MAX_MODEL_CALLS: u64 = 80;

/// Forges the session in `test_env`, whatever the verdict.
fn forge_session(test_env: &TestEnvironment, trace: &str) -> Value {
    let output =
        test_env.run(&[&["forge", "learned", "--json", "--trace", trace], &SESSION_ARGS[2..]].concat());
    assert!((0..=4).contains(&output.exit_code), "{output:?}");
    output.parse_json()
}

/// Returns the installed skill's one example command.
fn read_example_command(test_env: &TestEnvironment) -> String {
    let document = test_env.read(&format!("{SKILL_DIRECTORY}/SKILL.md"));
    let commands = Vec::from_iter(
        document.lines().filter(|line| line.starts_with("bash ") || line.starts_with("python3 ")),
    );
    let [command] = commands[..] else { panic!("expected one example command in:\n{document}") };
    command.replace("${HERMES_SKILL_DIR}", &test_env.path(SKILL_DIRECTORY).to_string_lossy())
}

fn run_on_host(test_env: &TestEnvironment, directory: &str, command: &str) -> CommandOutput {
    let mut bash = Command::new("timeout");
    bash.args(["120", "bash", "-c", command]).current_dir(test_env.path(directory)).env_clear();
    bash.env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .env("HOME", test_env.path("home"))
        .env("TMPDIR", test_env.path("tmp"));
    bash.output().unwrap().into()
}

/// Runs the example command in `directory`, with the values of `next_prompt` in place of the session's.
fn run_next_request(
    test_env: &TestEnvironment,
    scenario: &Scenario,
    next_prompt: &str,
    directory: &str,
) -> CommandOutput {
    let replacements = scenario.patterns.iter().filter_map(|pattern| {
        Some((model::find_value(pattern, &scenario.prompt)?, model::find_value(pattern, next_prompt)?))
    });
    let command = model::replace_arguments(&read_example_command(test_env), &Vec::from_iter(replacements));
    run_on_host(test_env, directory, &command)
}
