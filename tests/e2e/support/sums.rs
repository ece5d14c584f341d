//! A minimal task, skills for it, and a scripted agent that needs four tool calls without a skill.

use super::{MockRequest, MockResponse, ScriptedModel, TestEnvironment};

pub const PROMPT: &str = "Add up numbers.txt and write the total to sum.txt.";
pub const CORRECT_COMMAND: &str = "awk '{ total += $1 } END { print total }' numbers.txt > sum.txt";
pub const INCORRECT_COMMAND: &str = "head -n 1 numbers.txt > sum.txt";
pub const SKILL_BODY: &str = "Run this:\n\nbash ${HERMES_SKILL_DIR}/scripts/add.sh";
pub const BASELINE_COMMANDS: [&str; 4] = ["ls", "cat numbers.txt", CORRECT_COMMAND, "cat sum.txt"];

pub fn write_task(test_env: &TestEnvironment, directory: &str, case_count: u32) {
    test_env.write(
        &format!("{directory}/task.yaml"),
        format!("version: 1\nname: sums\nprompt: {PROMPT}\nchecker: expect\n"),
    );
    for case in 1..=case_count {
        test_env.write(
            &format!("{directory}/cases/c{case:02}/input/numbers.txt"),
            format!("{case}\n{}\n7\n", case * 100),
        );
        test_env.write(
            &format!("{directory}/cases/c{case:02}/expected/sum.txt"),
            format!("{}\n", case * 101 + 7),
        );
    }
}

/// Writes a skill named `adder` to `directory`, with `script` as its only script.
pub fn write_skill(test_env: &TestEnvironment, directory: &str, script: &str) {
    test_env.write(
        &format!("{directory}/SKILL.md"),
        format!("---\nname: adder\ndescription: Add up numbers.\n---\n{SKILL_BODY}\n"),
    );
    test_env.write(&format!("{directory}/scripts/add.sh"), format!("{script}\n"));
}

/// Writes the task to `task/` and a correct skill to `adder/`.
pub fn with_fixtures(test_env: TestEnvironment, case_count: u32) -> TestEnvironment {
    write_task(&test_env, "task", case_count);
    write_skill(&test_env, "adder", CORRECT_COMMAND);
    test_env
}

pub fn create_environment(model: &ScriptedModel) -> TestEnvironment {
    with_fixtures(TestEnvironment::with_model(model), 30)
}

/// Formats the `adder` skill as a policy reply for `rollout score`.
pub fn format_reply(body: &str, script: &str) -> String {
    format!(
        "<think>A <file path=\"x\">draft</file></think>\n<file path=\"SKILL.md\">\n---\nname: adder\n\
         description: Add up numbers.\n---\n{body}\n</file>\n<file path=\"scripts/add.sh\">\n{script}\n</file>"
    )
}

/// Runs the injected skill's script, or the four baseline commands if the prompt has no skill.
pub fn respond_as_agent(request: &MockRequest) -> MockResponse {
    respond_with_commands(request, PROMPT, &BASELINE_COMMANDS)
}

/// Like [`respond_as_agent`], for requests like `session_prompt` that `baseline_commands` solve.
pub fn respond_with_commands(
    request: &MockRequest,
    session_prompt: &str,
    baseline_commands: &[&str],
) -> MockResponse {
    let commands = request.skill_command().map_or(baseline_commands.to_vec(), |command| vec![command]);
    MockResponse::from_steps(request, &request.adapt_commands(session_prompt, &commands))
}
