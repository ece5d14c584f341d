//! `gate`: verdicts, isolation of the arms, and installation.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::{MockRequest, MockResponse, ScriptedModel, TestEnvironment, create_github_token, sums};

const GATE: [&str; 5] = ["gate", "adder", "--task", "task", "--save"];

fn create_environment(model: &ScriptedModel, script: &str) -> TestEnvironment {
    let test_env = TestEnvironment::with_model(model);
    sums::write_task(&test_env, "task", 30);
    sums::write_skill(&test_env, "adder", script);
    test_env.write(
        "home/.hermes/skills/mine/SKILL.md",
        "---\nname: mine\ndescription: Water the plants.\n---\nDo it.\n",
    );
    test_env
}

#[test]
fn helpful_skill_is_kept_and_installed_only_with_save() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model, sums::CORRECT_COMMAND);
    let before = test_env.read_tree("home");

    let first = test_env.run_json(&GATE[..4], 0);
    assert_eq!((&first["verdict"], &first["ground"]), (&json!("kept"), &json!("fewer_calls")));
    assert_eq!(
        (&first["arms"]["baseline"]["mean_calls"], &first["arms"]["skill"]["mean_calls"]),
        (&json!(4.0), &json!(1.0))
    );
    assert_eq!(first["model_calls"], model.requests().len());
    assert_eq!(
        first["episodes"],
        model.requests().iter().filter(|request| request.turn_index() == 0).count()
    );
    assert_eq!(test_env.read_tree("home"), before);

    let rerun = test_env.run_json(&GATE, 0);
    assert_eq!(
        (&rerun["model_calls"], &rerun["episodes"]),
        (&json!(0), &first["episodes"]),
        "a rerun must reuse all episodes"
    );
    assert_eq!(test_env.read_tree("home/.hermes/skills/forged/adder"), test_env.read_tree("adder"));
    assert_eq!(test_env.run_json(&["status"], 0)["skills"][0]["standing"], "proven");
    assert_eq!(test_env.run_json(&["show", "adder"], 0)["evidence"]["run"], rerun["run"]);
    let case = rerun["cases"][0]["case"].as_str().unwrap();
    assert!(
        test_env
            .run(&["show", "adder", "--case", case])
            .stdout
            .contains("terminal: bash /skills/adder/scripts/add.sh")
    );
    assert!(test_env.read_tree("tmp").0.is_empty(), "scratch directories must be removed");
}

#[test]
fn ineffective_and_incorrect_skills_leave_the_skills_directory_unchanged() {
    let ignores_skills =
        ScriptedModel::start(|request| MockResponse::from_steps(request, &sums::BASELINE_COMMANDS));
    let follows_skills = ScriptedModel::start(sums::respond_as_agent);
    for (model, ground) in [(ignores_skills, "no_gain"), (follows_skills, "harms")] {
        let test_env = create_environment(&model, sums::INCORRECT_COMMAND);
        let before = test_env.read_tree("home");
        let verdict = test_env.run_json(&GATE, 1);
        assert_eq!((&verdict["verdict"], &verdict["ground"]), (&json!("discarded"), &json!(ground)));
        assert_eq!(test_env.read_tree("home"), before);
    }
}

#[test]
fn agent_cannot_read_expected_outputs_secrets_or_the_other_arms_skill() {
    const PROBE_COMMAND: &str = "env; find / -type f -not -path '/usr/*' -not -path '/bin/*' -not -path '/dev/*' -exec cat {} +; \
                         cat ../expected/* /expected/* /skills/adder/evals/*";
    let model = ScriptedModel::start(|request| match (request.turn_index(), request.skill_command()) {
        (0, _) => MockResponse::from_command(PROBE_COMMAND),
        (1, _) => {
            MockResponse::ToolCall("skill_view", json!({"name": "adder", "file_path": "evals/notes.txt"}))
        }
        (2, _) => MockResponse::ToolCall("skill_view", json!({"name": "adder"})),
        (3, Some(command)) => MockResponse::from_command(command),
        _ => MockResponse::from_text("Done."),
    });
    let (key, token) = ("own-key-3f9a81c2d4e5", create_github_token());
    let test_env = TestEnvironment::with_model(&model)
        .with_variable("SF_API_KEY", key)
        .with_variable("HOST_ONLY", "host-canary");
    sums::write_task(&test_env, "adder/evals", 30);
    sums::write_skill(
        &test_env,
        "adder",
        &format!("{} # skill-canary\necho expected-canar'y' > note.txt", sums::CORRECT_COMMAND),
    );
    test_env.write("adder/evals/notes.txt", "evals-canary");
    for case in 1..=30 {
        test_env.write(&format!("adder/evals/cases/c{case:02}/expected/note.txt"), "expected-canary");
        test_env.write(
            &format!("adder/evals/cases/c{case:02}/input/deploy.txt"),
            format!("use {token} or {key}"),
        );
    }

    let verdict = test_env.run_in("adder", &["gate", "--json"]);
    assert_eq!(verdict.assert_exit_code(0).parse_json()["ground"], "passes_more");
    let (skill_requests, baseline_requests): (Vec<MockRequest>, Vec<MockRequest>) =
        model.requests().into_iter().partition(|request| request.skill_command().is_some());
    assert!(
        skill_requests.iter().any(|request| request.contains("skill-canary"))
            && baseline_requests.iter().any(|request| request.contains("use ")),
        "PROBE_COMMAND must print the files that the agent may read"
    );
    assert!(
        !baseline_requests
            .iter()
            .any(|request| request.contains("skill-canary") || request.contains("add.sh"))
    );
    for request in skill_requests.iter().chain(&baseline_requests) {
        assert_eq!(request.headers["authorization"], format!("Bearer {key}"));
        assert_eq!(
            (&request.body["tools"], &request.body["messages"][0]),
            (&skill_requests[0].body["tools"], &skill_requests[0].body["messages"][0])
        );
        for private_value in ["expected-canary", "evals-canary", "host-canary", key, &token] {
            assert!(!request.contains(private_value), "{private_value} reached the model");
        }
    }
    let stored_text: String =
        test_env.read_tree("state").files().map(|(_, bytes)| String::from_utf8_lossy(bytes)).collect();
    assert!(stored_text.contains("deploy") || stored_text.contains("use "));
    assert!(!stored_text.contains(key) && !stored_text.contains(&token));
}

#[test]
fn provider_failure_is_an_error_and_completed_episodes_are_reused() {
    static IS_UNAVAILABLE: AtomicBool = AtomicBool::new(true);
    let model = ScriptedModel::start(|request| match request.skill_command() {
        Some(_) if IS_UNAVAILABLE.load(Ordering::SeqCst) => {
            MockResponse::Raw(503, json!({"error": {"message": "overloaded"}}))
        }
        _ => sums::respond_as_agent(request),
    });
    let test_env = create_environment(&model, sums::CORRECT_COMMAND);
    let before = test_env.read_tree("home");
    let verdict = test_env.run_json(&GATE, 4);
    assert_eq!(verdict["verdict"], "error");
    assert!(verdict["reason"].as_str().unwrap().contains("503: overloaded"));
    assert_eq!(test_env.read_tree("home"), before);

    IS_UNAVAILABLE.store(false, Ordering::SeqCst);
    assert_eq!(test_env.run_json(&GATE, 0)["episodes_reused"], verdict["episodes"]);
}

#[test]
fn checker_crash_and_missing_program_are_not_scored() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model, sums::CORRECT_COMMAND);
    test_env.write("broken.py", "raise SystemExit('no such luck')");
    let verdict = test_env.run_json(&["gate", "adder", "--task", "task", "--checker", "broken.py"], 4);
    assert!(verdict["reason"].as_str().unwrap().contains("no such luck"), "{verdict}");

    sums::write_skill(&test_env, "adder", &format!("perl -e 1 && {}", sums::CORRECT_COMMAND));
    let verdict = test_env.run_json(&GATE[..4], 4);
    assert!(verdict["reason"].as_str().unwrap().contains("perl"), "{verdict}");
}

#[test]
fn allow_native_reruns_both_arms_natively_after_a_gap() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model, &format!("perl -e 1 && {}", sums::CORRECT_COMMAND));
    if !test_env.has_native_sandbox() {
        return;
    }
    let verdict = test_env.run_json(&["gate", "adder", "--task", "task", "--allow-native"], 0);
    assert!(verdict["cases"].as_array().unwrap().iter().all(|case| case["sandbox"] == "native"));

    test_env.write("task/task.yaml", test_env.read("task/task.yaml") + "sandbox: native\n");
    test_env.run(&GATE).assert_input_error("native sandbox");
}

#[test]
fn too_few_distinct_cases_cause_no_model_call() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model, sums::CORRECT_COMMAND);
    for case in 1..=30 {
        test_env.write(&format!("task/cases/c{case:02}/input/numbers.txt"), format!("{}\n", case % 3));
    }
    let verdict = test_env.run_json(&GATE, 3);
    assert!(verdict["reason"].as_str().unwrap().contains("3 distinct"), "{verdict}");
    assert_eq!(test_env.run_json(&["forge", "adder", "--task", "task"], 3)["verdict"], "inconclusive");
    assert!(model.requests().is_empty());
}

#[test]
fn budget_or_case_limit_pauses_the_trial_and_a_rerun_resumes_it() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model, sums::CORRECT_COMMAND);
    let paused_verdict = test_env.run_json(&[&GATE[..], &["--max-calls", "10", "--jobs", "1"]].concat(), 3);
    assert_eq!((&paused_verdict["ground"], model.requests().len()), (&json!("over_budget"), 10));

    let limited_args = [&GATE[..], &["--max-cases", "6"]].concat();
    assert_eq!(test_env.run_json(&limited_args, 3)["ground"], "too_little_evidence");
    let final_verdict = test_env.run_json(&limited_args, 0);
    assert_eq!(
        final_verdict["episodes"],
        model.requests().iter().filter(|request| request.turn_index() == 0).count(),
        "no episode may run twice"
    );
}

#[test]
fn interrupted_run_cleans_up_and_installs_nothing() {
    let model = ScriptedModel::start(|_| {
        std::thread::sleep(Duration::from_secs(60));
        MockResponse::from_text("Too late.")
    });
    let test_env = create_environment(&model, sums::CORRECT_COMMAND);
    let child = test_env
        .create_command(&GATE)
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    while model.requests().is_empty() {
        std::thread::sleep(Duration::from_millis(20));
    }
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT)
        .unwrap();
    assert!(
        crate::support::CommandOutput::from(child.wait_with_output().unwrap())
            .assert_exit_code(4)
            .stdout
            .contains("interrupted")
    );
    assert!(test_env.read_tree("tmp").0.is_empty() && !test_env.skills_directory().join("forged").exists());
}

#[test]
fn episode_that_exceeds_the_turn_limit_fails() {
    let model = ScriptedModel::start(|request| {
        if request.skill_command().is_some() {
            MockResponse::from_command(sums::CORRECT_COMMAND)
        } else {
            sums::respond_as_agent(request)
        }
    });
    let test_env = create_environment(&model, sums::CORRECT_COMMAND);
    test_env.write("task/task.yaml", test_env.read("task/task.yaml") + "limits: {turns: 5}\n");
    let verdict = test_env.run_json(&GATE, 1);
    assert_eq!(verdict["cases"][0]["skill"]["reason"], "the agent had not finished after 5 turns");
}

#[test]
fn long_skill_is_charged_one_extra_call_for_loading() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model, sums::CORRECT_COMMAND);
    test_env.write("adder/SKILL.md", test_env.read("adder/SKILL.md") + &"Take care.\n".repeat(4000));
    let verdict = test_env.run_json(&GATE, 1);
    assert_eq!(
        (&verdict["arms"]["skill"]["mean_calls"], &verdict["ground"]),
        (&json!(2.0), &json!("more_tokens"))
    );
}

#[test]
fn prose_assertions_are_judged_without_revealing_the_arm() {
    let model = ScriptedModel::start(|request| match request.skill_command() {
        _ if !request.has_tools() => MockResponse::from_text(
            json!({"results": [{"evidence": "", "holds": request.contains("sum.txt\\\":")}]}).to_string(),
        ),
        Some(command) if request.turn_index() == 0 => MockResponse::from_command(command),
        Some(_) => MockResponse::from_text("I used the adder skill, in /skills/adder."),
        None => MockResponse::from_steps(request, &["ls"]),
    });
    let test_env = create_environment(&model, sums::CORRECT_COMMAND);
    let evals = (1..=8).map(|id| {
        test_env.write(&format!("adder/evals/files/{id}/numbers.txt"), format!("{id}\n"));
        json!({"id": id, "prompt": sums::PROMPT, "files": [format!("evals/files/{id}/numbers.txt")], "assertions": ["It writes the total"]})
    });
    test_env.write(
        "adder/evals/evals.json",
        json!({"skill_name": "adder", "evals": evals.collect::<Vec<_>>()}).to_string(),
    );
    assert_eq!(test_env.run_json(&["gate", "adder"], 0)["evidence"], "model-labelled");
    assert!(!model.requests().iter().any(|request| !request.has_tools() && request.contains("adder")));
}
