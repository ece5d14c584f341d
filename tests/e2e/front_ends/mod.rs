//! What the user sees of a forge from a session, and how they answer, stop and resume it.

mod resume;
mod servers;
mod terminal;

use serde_json::json;

use crate::support::{MockRequest, MockResponse, ScriptedModel, TestEnvironment, build_turn, sums};

const FORGE: [&str; 8] =
    ["forge", "adder", "--trace", "session.json", "--before", "before", "--after", "after"];
const NUMBERS: &str = "11\n240\n7\n58\n";
const CORRECTION: &str = "Every line counts, and not only the first.";

/// Writes a session in which the user corrects a wrong total.
fn create_environment(model: &ScriptedModel) -> TestEnvironment {
    let test_env = TestEnvironment::with_model(model);
    let turns = [(sums::PROMPT, sums::INCORRECT_COMMAND), (CORRECTION, sums::CORRECT_COMMAND)];
    let messages = turns.map(|(prompt, command)| build_turn(prompt, &[(command, "")])).concat();
    test_env.write("session.json", json!(messages).to_string()).write("after/sum.txt", "316\n");
    test_env.write("before/numbers.txt", NUMBERS).write("after/numbers.txt", NUMBERS);
    test_env
}

/// Without a skill, its first tool result differs on every run. Its drafts are unusable.
fn respond_as_agent(request: &MockRequest) -> MockResponse {
    let commands = ["date +%T.%N", "ls", sums::CORRECT_COMMAND, "cat sum.txt"];
    match request.has_tools() {
        true => sums::respond_with_commands(request, sums::PROMPT, &commands),
        false => MockResponse::from_text("{}"),
    }
}

/// Gives up when it must confirm the session, and otherwise works.
fn respond_as_weak_solver(request: &MockRequest) -> MockResponse {
    match request.prompt().contains("Work the result out with commands") {
        true => MockResponse::from_steps(request, &["ls"]),
        false => respond_as_agent(request),
    }
}

#[track_caller]
fn assert_contains_in_order(text: &str, parts: &[&str]) {
    parts
        .iter()
        .fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("{part:?} in {text}")).1);
}
