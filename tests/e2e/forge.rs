//! `forge` on a hand-written task: the draft's source, the drafter's input, and the installed skill.

use serde_json::json;

use crate::support::{
    MockRequest, MockResponse, ScriptedModel, TestEnvironment, build_turn, create_github_token, sums,
};

const FORGE: [&str; 4] = ["forge", "adder", "--task", "task"];
const INSTALLED_SKILL: &str = "home/.hermes/skills/forged/adder";
const CORRECT_SCRIPT: &str = "print(sum(map(int, open('numbers.txt'))), file=open('sum.txt', 'w'))";

fn create_environment(model: &ScriptedModel) -> TestEnvironment {
    let test_env = TestEnvironment::with_model(model);
    sums::write_task(&test_env, "task", 36);
    test_env
}

fn build_draft_response(script: &str) -> MockResponse {
    let description = "Add up numbers.txt and write the total to sum.txt.";
    MockResponse::from_text(
        json!({"description": description, "script": script, "arguments": [], "instructions": ""})
            .to_string(),
    )
}

fn list_drafting_requests(model: &ScriptedModel) -> Vec<MockRequest> {
    model.requests().into_iter().filter(|request| !request.has_tools()).collect()
}

#[test]
fn correct_source_episode_is_distilled_without_a_model_draft() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model);
    let output = test_env.run(&FORGE).assert_exit_code(0);
    for expected_text in ["KEPT  adder", "no skill", "this skill", "tool calls", "tokens"] {
        assert!(output.stdout.contains(expected_text), "{}", output.stdout);
    }
    assert_eq!(
        test_env.read(&format!("{INSTALLED_SKILL}/scripts/run.sh")).trim(),
        format!("#!/usr/bin/env bash\n{}", sums::CORRECT_COMMAND)
    );
    assert!(list_drafting_requests(&model).is_empty());
    assert_eq!(test_env.run_json(&["status"], 0)["skills"][0]["standing"], "proven");
}

#[test]
fn trace_is_used_as_the_source_and_its_secrets_are_redacted() {
    let model = ScriptedModel::start(|request| {
        if request.has_tools() {
            sums::respond_as_agent(request)
        } else {
            build_draft_response(CORRECT_SCRIPT)
        }
    });
    let test_env = create_environment(&model);
    let token = create_github_token();
    let export = format!("export GITHUB_TOKEN={token}");
    let session = build_turn(sums::PROMPT, &[(&export, ""), ("env", &export), ("echo 42 > sum.txt", "")]);
    test_env.write("session.json", json!(session).to_string());

    let verdict = test_env.run_json(&[&FORGE[..], &["--trace", "session.json"]].concat(), 0);
    assert_eq!(verdict["drafts"][0]["origin"], "model");
    let drafter_requests = list_drafting_requests(&model);
    assert!(drafter_requests.len() == 1 && drafter_requests[0].contains("echo 42 > sum.txt"));
    let episode_count =
        model.requests().iter().filter(|request| request.has_tools() && request.turn_index() == 0).count();
    assert_eq!(verdict["episodes"], episode_count, "no source episode is run");
    assert!(!model.requests().iter().any(|request| request.contains(&token)));
    for directory in ["home", "state"] {
        for (path, bytes) in test_env.read_tree(directory).files() {
            assert!(!String::from_utf8_lossy(bytes).contains(&token), "{}", path.display());
        }
    }
}

#[test]
fn failed_draft_is_repaired_from_development_cases_only() {
    let model = ScriptedModel::start(|request| match request.skill_command() {
        _ if request.contains("What was wrong with it") => build_draft_response(CORRECT_SCRIPT),
        _ if !request.has_tools() => build_draft_response("open('sum.txt', 'w').write('0')"),
        Some(command) => MockResponse::from_steps(request, &[command]),
        None => MockResponse::from_steps(request, &[sums::INCORRECT_COMMAND]),
    });
    let test_env = create_environment(&model);
    for case in 1..=36 {
        test_env.write(&format!("task/cases/c{case:02}/input/note.txt"), format!("canary-c{case:02}\n"));
    }

    let verdict = test_env.run_json(&FORGE, 0);
    assert_eq!(verdict["ground"], "passes_more");
    assert!(test_env.read(&format!("{INSTALLED_SKILL}/scripts/run.py")).contains(CORRECT_SCRIPT));
    let drafter_requests = list_drafting_requests(&model);
    assert!(
        drafter_requests[0].contains("result was WRONG")
            && drafter_requests[1].contains("canary-c")
            && drafter_requests[1].contains("expected")
    );
    for held_out in verdict["cases"].as_array().unwrap() {
        let name = held_out["case"].as_str().unwrap();
        let total = name[1..].parse::<u32>().unwrap() * 101 + 7;
        let leaks_case = |request: &MockRequest| {
            request.contains(&format!("canary-{name}")) || request.contains(&format!("\\\"{total}\\\""))
        };
        assert!(!drafter_requests.iter().any(leaks_case), "{name}");
    }
}

#[test]
fn draft_that_fails_screening_runs_no_trial() {
    let model = ScriptedModel::start(|request| match request.has_tools() {
        true => MockResponse::from_steps(request, &[sums::INCORRECT_COMMAND]),
        false => build_draft_response("raise SystemExit('not today')"),
    });
    let test_env = create_environment(&model);
    let verdict = test_env.run_json(&FORGE, 1);
    assert_eq!((&verdict["ground"], &verdict["episodes"]), (&json!("screened"), &json!(0)));
    assert!(!test_env.skills_directory().exists());
}

#[test]
fn draft_with_no_gain_is_not_installed() {
    let model = ScriptedModel::start(|request| MockResponse::from_steps(request, &[sums::CORRECT_COMMAND]));
    let test_env = create_environment(&model);
    assert_eq!(test_env.run_json(&FORGE, 1)["ground"], "no_gain");
    assert!(!test_env.skills_directory().exists());
}

#[test]
fn provider_failure_before_drafting_is_an_error() {
    let model = ScriptedModel::start(|_| {
        MockResponse::Raw(401, json!({"error": {"message": "The key has expired."}}))
    });
    let test_env = create_environment(&model);
    let verdict = test_env.run_json(&FORGE, 4);
    assert_eq!(verdict["verdict"], "error");
    assert!(verdict["reason"].as_str().unwrap().contains("The key has expired."), "{verdict}");
    assert!(!test_env.skills_directory().exists());
}

#[test]
fn script_that_passes_only_in_wasi_is_redrafted() {
    let model = ScriptedModel::start(|request| match request.has_tools() {
        true => sums::respond_as_agent(request),
        false if request.contains("own shell and Python") => build_draft_response(CORRECT_SCRIPT),
        false => build_draft_response(&format!("import sys\nassert sys.maxsize < 2**32\n{CORRECT_SCRIPT}")),
    });
    let test_env = create_environment(&model);
    if !test_env.has_native_sandbox() {
        return;
    }
    test_env.write("session.json", json!(build_turn(sums::PROMPT, &[("echo 42 > sum.txt", "")])).to_string());
    test_env.run_json(&[&FORGE[..], &["--trace", "session.json"]].concat(), 0);
    assert!(list_drafting_requests(&model).iter().any(|request| request.contains("AssertionError")));
    assert!(!test_env.read(&format!("{INSTALLED_SKILL}/scripts/run.py")).contains("maxsize"));
}

#[test]
fn skill_whose_failing_script_the_agent_works_around_is_not_kept() {
    let model = ScriptedModel::start(|request| match request.skill_command() {
        Some(command) => MockResponse::from_steps(request, &[command, sums::CORRECT_COMMAND]),
        None => MockResponse::from_steps(request, &sums::BASELINE_COMMANDS),
    });
    let test_env = create_environment(&model);
    let gate = ["gate", "adder", "--task", "task"];
    sums::write_skill(&test_env, "adder", "exit 1");
    let reason = test_env.run_json(&gate, 1)["reason"].to_string();
    assert!(reason.contains("the agent did the work without it"), "{reason}");
    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    test_env.run_json(&gate, 0);
}
