//! Verdicts for sessions that cannot be cross-checked.

use serde_json::json;

use super::{record_session, run_derive, run_forge, write_lifted_skill};
use crate::support::sums::{self, CORRECT_COMMAND, INCORRECT_COMMAND, PROMPT};
use crate::support::{MockResponse, ScriptedModel, TestEnvironment};

const INPUT_FILES: [(&str, &str); 1] = [("numbers.txt", "11\n240\n7\n58\n")];

#[test]
fn gate_does_not_keep_a_skill_on_an_unconfirmed_incorrect_session() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let run_gate = |session: &str, skill: &str, extra_args: &[&str], code| {
        let test_env = TestEnvironment::with_model(&model);
        record_session(&test_env, PROMPT, &INPUT_FILES, &[session]);
        run_derive(&test_env, &[&["--offline"], extra_args].concat(), 0);
        write_lifted_skill(&test_env, skill, &["numbers.txt", "sum.txt"]);
        let ground = test_env.run_json(&["gate", "adder", "--task", "task", "--save"], code)["ground"].take();
        assert_eq!(test_env.skills_directory().join("forged/adder").exists(), code == 0);
        ground
    };
    assert_eq!(run_gate(INCORRECT_COMMAND, INCORRECT_COMMAND, &[], 3), "unconfirmed");
    assert_eq!(run_gate(INCORRECT_COMMAND, CORRECT_COMMAND, &[], 3), "unconfirmed");
    assert_eq!(run_gate(INCORRECT_COMMAND, INCORRECT_COMMAND, &["--trust", "session"], 0), "passes_more");
    assert_eq!(run_gate(CORRECT_COMMAND, CORRECT_COMMAND, &[], 0), "fewer_calls");
}

#[test]
fn provider_failure_or_exhausted_budget_during_derivation_gives_a_verdict() {
    let failing_model =
        ScriptedModel::start(|_| MockResponse::Raw(401, json!({"error": {"message": "no such key"}})));
    let working_model = ScriptedModel::start(sums::respond_as_agent);
    for (model, flags, code, verdict) in
        [(&failing_model, &[][..], 4, "error"), (&working_model, &["--max-calls", "2"], 3, "inconclusive")]
    {
        let test_env = TestEnvironment::with_model(model);
        record_session(&test_env, PROMPT, &INPUT_FILES, &[CORRECT_COMMAND]);
        let result = run_forge(&test_env, flags, code);
        assert_eq!((&result["verdict"], &result["episodes"]), (&json!(verdict), &json!(0)));
        assert!(result["reason"].is_string() && result["model_calls"].as_u64() > Some(0), "{result}");
    }
}

#[test]
fn session_that_only_sets_an_execute_bit_derives_a_checker() {
    let test_env = TestEnvironment::new();
    record_session(&test_env, "Make run.sh executable.", &[("run.sh", "echo 1\n")], &["chmod +x run.sh"]);
    run_derive(&test_env, &["--offline"], 0);
    for (directory, code) in [("after", 0), ("before", 1)] {
        test_env.run_json(&["check", "--task", "task", "--case", "original", "--workspace", directory], code);
    }
}
