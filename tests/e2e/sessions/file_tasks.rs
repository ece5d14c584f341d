//! File-processing sessions: correct, incorrect, without variants, and not replayable.

use serde_json::json;

use super::{
    SESSION_ARGS, assert_discards_control_skills, is_cross_check, record_session, run_derive, run_forge,
};
use crate::support::sums::{self, BASELINE_COMMANDS, CORRECT_COMMAND, INCORRECT_COMMAND, PROMPT};
use crate::support::{MockRequest, MockResponse, ScriptedModel, TestEnvironment, create_github_token};

const INPUT_FILES: [(&str, &str); 1] = [("numbers.txt", "11\n240\n7\n58\n")];

fn start_model() -> ScriptedModel {
    ScriptedModel::start(|request: &MockRequest| match request.has_tools() {
        false => MockResponse::from_text(json!({"inputs": [{"numbers.txt": "-5\n5\n"}]}).to_string()),
        true if is_cross_check(request) => MockResponse::from_steps(
            request,
            &["python3 -c \"print(sum(map(int, open('numbers.txt'))))\" > sum.txt"],
        ),
        true => sums::respond_as_agent(request),
    })
}

#[test]
fn forge_turns_a_transcript_into_a_kept_skill() {
    let model = start_model();
    let test_env = TestEnvironment::with_model(&model);
    record_session(&test_env, PROMPT, &INPUT_FILES, &BASELINE_COMMANDS);
    let verdict = run_forge(&test_env, &[], 0);
    assert_eq!(
        (&verdict["verdict"], &verdict["model_calls"]),
        (&json!("kept"), &json!(model.requests().len()))
    );
    let lifted =
        CORRECT_COMMAND.replace("numbers.txt", "\"${input_file}\"").replace("sum.txt", "\"${output_file}\"");
    assert!(test_env.read("home/.hermes/skills/forged/learned/scripts/run.sh").contains(&lifted));
    assert!(verdict["cases"].as_array().unwrap().iter().all(|case| case["case"] != "original"));
    for request in model.requests().iter().filter(|request| is_cross_check(request)) {
        assert!(!request.contains("awk"), "a cross-check request must not contain the session's commands");
    }
    assert!(test_env.read_tree("tmp").0.is_empty());
}

#[test]
fn derived_task_works_with_check_and_gate() {
    let model = start_model();
    let test_env = TestEnvironment::with_model(&model);
    record_session(&test_env, PROMPT, &INPUT_FILES, &BASELINE_COMMANDS);
    let derivation = run_derive(&test_env, &[], 0);
    assert_eq!((&derivation["standing"], &derivation["cases"][0]), (&json!("confirmed"), &json!("original")));
    assert_eq!(test_env.read("task/cases/model-proposed-1/expected/sum.txt"), "0\n");
    let check = ["check", "--task", "task", "--case", "original", "--workspace"];
    test_env.run_json(&[&check[..], &["after"]].concat(), 0);
    test_env.run_json(&[&check[..], &["before"]].concat(), 1);
    assert_discards_control_skills(&test_env, "echo 316 > sum.txt", &["sum.txt"]);
    test_env
        .run(&[&["task", "derive", "--out", "task"], &SESSION_ARGS[..]].concat())
        .assert_input_error("task is not empty");
}

#[test]
fn incorrect_session_is_kept_only_with_trust_others() {
    let model = start_model();
    let test_env = TestEnvironment::with_model(&model);
    record_session(&test_env, PROMPT, &INPUT_FILES, &["ls", INCORRECT_COMMAND]);
    let verdict = run_forge(&test_env, &[], 3);
    assert!(verdict["reason"].as_str().unwrap().contains(r#"expected "11", found "316""#), "{verdict}");
    assert!(model.requests().iter().all(is_cross_check));

    // Offline derivation cannot detect the incorrect result, so the derived task must keep no skill.
    let request_count = model.requests().len();
    assert_eq!(run_derive(&test_env, &["--offline"], 0)["standing"], "unconfirmed");
    assert_eq!(model.requests().len(), request_count);
    test_env.run_json(&["forge", "learned", "--task", "task"], 3);
    assert!(!test_env.skills_directory().exists());

    run_forge(&test_env, &["--trust", "others"], 0);
    assert!(test_env.read("home/.hermes/skills/forged/learned/scripts/run.sh").contains("sum(map(int"));
}

#[test]
fn task_without_variants_accumulates_cases_from_later_sessions() {
    let commands = ["ls", "wc -c scan.bin", "wc -c < scan.bin > size.txt", "cat size.txt"];
    let model = ScriptedModel::start(move |request| match request.skill_command() {
        Some(command) => MockResponse::from_steps(request, &[command]),
        None => MockResponse::from_steps(request, &commands),
    });
    let test_env = TestEnvironment::with_model(&model);
    for number in 1..=30 {
        let scan = format!("\0{}", "ab".repeat(number));
        record_session(
            &test_env,
            "Write the size of scan.bin in bytes to size.txt.",
            &[("scan.bin", &scan)],
            &commands,
        );
        let output = test_env
            .run(&[&["forge", "learned", "--json", "--trust", "session"], &SESSION_ARGS[..]].concat());
        if output.exit_code == 0 {
            return assert!(number > 5, "kept on {number} sessions");
        }
        let verdict = output.assert_exit_code(3).parse_json();
        assert!(verdict["draft"].is_string() && !test_env.skills_directory().exists(), "{verdict}");
    }
    panic!("30 sessions did not accumulate enough cases for a trial");
}

#[test]
fn unreplayable_session_is_rejected_before_any_model_call() {
    let model = start_model();
    let test_env = TestEnvironment::with_model(&model);
    record_session(&test_env, PROMPT, &INPUT_FILES, &["ls", CORRECT_COMMAND]);
    test_env.write("session.json", test_env.read("session.json").replace("awk ", "tally-at-head-office "));
    let output = test_env.run(&[&["forge", "learned"], &SESSION_ARGS[..]].concat()).assert_exit_code(2);
    assert!(output.stderr.contains("step 2 (`terminal tally-at-head-office"), "{output:?}");
    assert!(model.requests().is_empty());
}

#[test]
fn session_secrets_reach_no_request_or_stored_file() {
    let (model, token) = (start_model(), create_github_token());
    let test_env = TestEnvironment::with_model(&model);
    let notes = format!("deploy with {token}\n");
    let files = [INPUT_FILES[0], ("notes.txt", &notes), (".env", "DB_PASSWORD=plain-canary-77\n")];
    record_session(&test_env, PROMPT, &files, &["cat notes.txt .env", CORRECT_COMMAND]);
    run_forge(&test_env, &[], 0);
    let stored_trees = [test_env.read_tree("state"), test_env.read_tree("home")];
    let files = stored_trees
        .iter()
        .flat_map(|tree| tree.files())
        .map(|(_, bytes)| String::from_utf8_lossy(bytes).into_owned());
    let all_text: String =
        files.chain(model.requests().iter().map(|request| request.body.to_string())).collect();
    assert!(
        all_text.contains("deploy with")
            && !all_text.contains(&token)
            && !all_text.contains("plain-canary-77")
    );
}

#[test]
fn session_that_needs_host_programs_uses_the_native_sandbox_automatically() {
    let model = start_model();
    let test_env = TestEnvironment::with_model(&model);
    if !test_env.has_native_sandbox() {
        return;
    }
    let with_perl = r#"perl -ne '$total += $_; END { print $total + 0, "\n" }' numbers.txt > sum.txt"#;
    record_session(&test_env, PROMPT, &INPUT_FILES, &["ls", with_perl]);
    let verdict = run_forge(&test_env, &[], 0);
    let cases = verdict["cases"].as_array().unwrap();
    assert!(!cases.is_empty() && cases.iter().all(|case| case["sandbox"] == "native"), "{verdict}");
}
