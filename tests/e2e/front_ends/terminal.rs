//! The command line, with and without a terminal.

use std::process::Command;

use super::{
    CORRECTION, FORGE, assert_contains_in_order, create_environment, respond_as_agent, respond_as_weak_solver,
};
use crate::support::{CommandOutput, ScriptedModel, TestEnvironment, sums};

/// Runs the program in `argv[2:]` on a pseudo-terminal, and types `argv[1]` at its question.
const TYPE_ANSWER: &str = "
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[2], sys.argv[2:])
output, answer = b'', sys.argv[1].encode()
try:
    while chunk := os.read(terminal, 4096):
        output += chunk
        if answer and b'[y/N]' in output:
            answer = answer[os.write(terminal, answer):]
except OSError:
    pass
print(output.decode(errors='replace'))
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
";

fn forge_on_terminal(test_env: &TestEnvironment, answer: &str) -> CommandOutput {
    let forge = test_env.create_command(&FORGE);
    let mut python = Command::new("python3");
    python
        .args(["-c", TYPE_ANSWER, answer])
        .arg(forge.get_program())
        .args(FORGE)
        .current_dir(test_env.path(""));
    python.env_clear().envs(forge.get_envs().filter_map(|(name, value)| Some((name, value?))));
    python.output().unwrap().into()
}

#[test]
fn forge_shows_the_request_its_progress_and_the_script() {
    let test_env = create_environment(&ScriptedModel::start(respond_as_agent));
    let output = test_env.run(&FORGE).assert_exit_code(0);
    let (request, correction) =
        (format!("Request: {}\n", sums::PROMPT), format!("Correction: {CORRECTION}\n"));
    assert_contains_in_order(
        &output.stderr,
        &[&request, &correction, "Parameters: ", "numbers.txt", "\n   1  ", "\n   2  "],
    );
    assert!(regex::regex!(r"(?m): \d+ of \d+$").is_match(&output.stderr), "{}", output.stderr);
    let summary = [
        "KEPT",
        "scripts/run.sh\n",
        "  | ",
        "Script",
        "Example",
        "It writes",
        "{output_file} (here sum.txt)",
        "Cases varied",
    ];
    assert_contains_in_order(&output.stdout, &summary);

    let verdict = test_env.run_json(&FORGE, 0);
    let values =
        verdict["summary"]["parameters"].as_array().unwrap().iter().map(|parameter| &parameter["value"]);
    assert_eq!(Vec::from_iter(values), ["numbers.txt", "sum.txt"]);
    assert_eq!(verdict["summary"]["script"], "scripts/run.sh");
    assert_eq!(test_env.run_json(&["show", "adder"], 0)["evidence"]["summary"], verdict["summary"]);
    assert_contains_in_order(&test_env.run(&["show", "adder"]).stdout, &summary);
}

#[test]
fn a_result_that_the_model_cannot_check_is_confirmed_with_one_flag() {
    let test_env = create_environment(&ScriptedModel::start(respond_as_weak_solver));
    let output = test_env.run(&FORGE).assert_exit_code(3);
    assert_contains_in_order(&output.stderr, &["could not solve the task", "The session ran", "awk"]);
    assert_contains_in_order(&output.stdout, &["INCONCLUSIVE", "could not solve the task", "--trust"]);
    test_env.run_json(&[&FORGE[..], &["--trust", "session"]].concat(), 0);
}

#[test]
fn a_result_that_the_model_cannot_check_is_confirmed_on_a_terminal() {
    let test_env = create_environment(&ScriptedModel::start(respond_as_weak_solver));
    for (answer, exit_code) in [("\x03", 130), ("\n", 3), ("y\n", 0)] {
        forge_on_terminal(&test_env, answer).assert_exit_code(exit_code);
        assert_eq!(test_env.skills_directory().join("forged/adder").exists(), exit_code == 0);
    }
}
