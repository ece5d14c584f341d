//! `bench`: arm results, test-case isolation, and resumption.

use serde_json::{Value, json};

use crate::support::{MockRequest, MockResponse, ScriptedModel, TestEnvironment, get_repository_root, sums};

const BENCH: [&str; 2] = ["bench", "task"];

/// Acts as the standard agent, and drafts a script that sums only the first line.
fn respond_with_incorrect_draft(request: &MockRequest) -> MockResponse {
    if request.has_tools() {
        return sums::respond_as_agent(request);
    }
    let script = "open('sum.txt', 'w').write(open('numbers.txt').readline())";
    MockResponse::from_text(
        json!({"description": "Add up numbers.", "script": script, "arguments": [], "instructions": ""})
            .to_string(),
    )
}

fn create_environment(model: &ScriptedModel) -> TestEnvironment {
    let test_env = TestEnvironment::with_model(model);
    sums::write_task(&test_env, "task", 45);
    test_env
}

/// Returns each arm's name, pass count, median call count and saved skills.
fn summarize_arms(result: &Value) -> Vec<Value> {
    let summarize_arm =
        |arm: &Value| json!([arm["arm"], arm["passed"], arm["median_calls"]["value"], arm["saved"]]);
    result["arms"].as_array().unwrap().iter().map(summarize_arm).collect()
}

#[test]
fn arm_results_reflect_their_skills_and_nothing_is_installed() {
    let model = ScriptedModel::start(respond_with_incorrect_draft);
    let test_env = create_environment(&model);
    test_env.write("state/config.yaml", "model:\n  price: {input: 2, output: 2}\n");
    let before = test_env.read_tree("home");

    let result = test_env.run_json(&["bench", "task", "--one-run-gate"], 0);
    let expected = [
        json!(["no_skill", 6, 4.0, []]),
        json!(["unverified", 0, 1.0, ["sums"]]),
        json!(["one_run_gate", 6, 4.0, []]),
        json!(["gated", 6, 1.0, ["sums"]]),
    ];
    assert_eq!(summarize_arms(&result), expected);
    assert_eq!(
        json!([result["model_calls"], result["tasks"][0]["source"]]),
        json!([model.requests().len(), "correct_episode"])
    );
    let gated = &result["arms"][3];
    let [tokens, cost] = ["mean_tokens", "mean_cost"].map(|metric| gated[metric]["value"].as_f64().unwrap());
    assert!((cost - tokens * 2e-6).abs() < 1e-9 && gated["success"]["low"].as_f64() < Some(0.65), "{gated}");
    assert_eq!(test_env.read_tree("home"), before);
    assert_eq!(test_env.run_json(&["status"], 0)["ledger"], json!([]));

    let text = test_env.run(&BENCH).assert_exit_code(0).stdout;
    assert!(text.contains("100% (61% to 100%)") && text.contains("the model's own session"), "{text}");
    assert_eq!(result["model_calls"], model.requests().len(), "a rerun must make no model call");
}

#[test]
fn test_cases_reach_neither_the_drafter_nor_the_gate() {
    let model = ScriptedModel::start(respond_with_incorrect_draft);
    let test_env = create_environment(&model);
    let result = test_env.run_json(&["bench", "task", "--test-cases", "15"], 0);
    let experiment: Value = serde_json::from_str(
        &test_env.read(&format!("state/experiments/{}.json", result["run"].as_str().unwrap())),
    )
    .unwrap();
    let gate = experiment["tasks"][0]["gate"]["trials"].to_string();
    let drafter_requests: Vec<_> =
        model.requests().into_iter().filter(|request| !request.has_tools()).collect();
    assert!(
        drafter_requests.iter().any(|request| request.contains("Input of case c"))
            && gate.contains(r#""case":"c"#)
    );
    for case in result["tasks"][0]["cases"].as_array().unwrap() {
        let name = case["case"].as_str().unwrap();
        let numbers = test_env.read(&format!("task/cases/{name}/input/numbers.txt"));
        assert!(!gate.contains(&format!("\"{name}\"")), "{name}");
        assert!(
            drafter_requests
                .iter()
                .all(|request| !request.prompt().contains(&format!("\n{}", numbers.trim_end()))),
            "{name}"
        );
    }
}

#[test]
fn one_run_gate_keeps_a_single_win_after_an_incorrect_session() {
    // The agent passes with any skill, regardless of its content. Only the screens run the draft's script.
    let model = ScriptedModel::start(|request| match (request.has_tools(), request.skill_command()) {
        (false, _) => respond_with_incorrect_draft(request),
        (true, Some(_)) => MockResponse::from_steps(request, &[sums::CORRECT_COMMAND]),
        (true, None) => MockResponse::from_steps(request, &[sums::INCORRECT_COMMAND]),
    });
    let result = create_environment(&model).run_json(&["bench", "task", "--one-run-gate"], 0);
    assert_eq!(
        summarize_arms(&result)[2..],
        [json!(["one_run_gate", 6, 1.0, ["sums"]]), json!(["gated", 0, 1.0, []])]
    );
    assert_eq!(result["tasks"][0]["source"], "wrong_episode");
}

#[test]
fn interrupted_recording_resumes_and_replays_without_a_model() {
    let model = ScriptedModel::start(respond_with_incorrect_draft);
    let test_env = create_environment(&model);
    let record_args = ["bench", "task", "--record", "run.jsonl", "--jobs", "1"];
    let stopped = test_env.run_json(&[&record_args[..], &["--max-calls", "30"]].concat(), 4);
    assert!(stopped["unscored"]["sums"].as_str().unwrap().contains("budget") && stopped["arms"] == json!([]));

    let finished = test_env.run_json(&record_args, 0);
    let reply_count = test_env.read("run.jsonl").lines().count() - 1;
    assert_eq!(model.requests().len(), reply_count, "no request may be repeated");

    let replay_env = TestEnvironment::new();
    sums::write_task(&replay_env, "task", 45);
    replay_env.write("run.jsonl", test_env.read("run.jsonl"));
    let replayed = replay_env.run_json(&["bench", "task", "--replay", "run.jsonl"], 0);
    assert_eq!(json!([replayed["arms"], replayed["replayed"]]), json!([finished["arms"], true]));

    let recording = test_env.read("run.jsonl");
    test_env
        .run(&[&record_args[..], &["--model", "another"]].concat())
        .assert_input_error("recording of scripted");
    assert_eq!(test_env.read("run.jsonl"), recording);
}

#[test]
fn provider_failure_is_not_scored_for_any_arm() {
    let model = ScriptedModel::start(|request| match request.contains("scripts/run.sh") {
        true => MockResponse::Raw(
            200,
            json!({"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}),
        ),
        false => respond_with_incorrect_draft(request),
    });
    let result = create_environment(&model).run_json(&BENCH, 4);
    assert!(result["arms"] == json!([]) && result["unscored"]["sums"].is_string(), "{result}");
}

#[test]
fn estimate_and_invalid_input_cause_no_model_call() {
    let model = ScriptedModel::start(respond_with_incorrect_draft);
    let test_env = create_environment(&model);
    let estimate = test_env.run_json(&["bench", "task", "--estimate", "--price", "2,2"], 0);
    let [tokens, cost] = ["tokens", "cost"].map(|metric| estimate[metric].as_f64().unwrap());
    assert!(tokens > 0.0 && (cost - tokens * 2e-6).abs() < 1e-6);

    test_env.run(&["bench", "task", "task"]).assert_input_error("another task is named sums");
    test_env.run(&["bench", "task", "tmp"]).assert_input_error("has no task.yaml");
    assert_eq!(test_env.run(&["bench", "task", "--test-cases", "2"]).exit_code, 2);
    assert_eq!(model.requests().len(), 0);
}

/// The scripted agent does nothing without a skill, so this shows only that each example is a correct session.
#[test]
fn each_bundled_example_session_gives_a_skill_that_passes_new_cases() {
    let model =
        ScriptedModel::start(|request| match (request.skill_command(), request.tool_results().last()) {
            (Some(command), None) => MockResponse::from_command(command),
            (_, Some(result)) => MockResponse::from_text(result["output"].as_str().unwrap()),
            (None, None) if request.has_tools() => MockResponse::from_command("true"),
            (None, None) => MockResponse::from_text("I have no draft."),
        });
    let tasks = get_repository_root().join("tasks").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let tasks: Vec<_> = tasks.filter(|task| task.join("example-session.json").exists()).collect();
    let mut args = vec!["bench", "--first-seed", "6000"];
    args.extend(tasks.iter().map(|task| task.to_str().unwrap()));

    let result = TestEnvironment::with_model(&model).run_json(&args, 0);
    let passed = [0, 2].map(|arm| &result["arms"][arm]["passed"]);
    assert_eq!(json!([tasks.len(), passed]), json!([10, [0, 60]]), "{}", result["tasks"]);
    for task in result["tasks"].as_array().unwrap() {
        let kinds: Vec<_> = task["cases"].as_array().unwrap().iter().map(|case| &case["kind"]).collect();
        assert_eq!(
            json!([task["source"], kinds]),
            json!(["example", ["happy", "happy", "edge", "happy", "edge", "error"]])
        );
    }
}
