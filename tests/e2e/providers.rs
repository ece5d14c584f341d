//! Provider differences and failures, each simulated by a scripted server.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{MockRequest, MockResponse, ScriptedModel, TestEnvironment, sums};

const GATE: [&str; 4] = ["gate", "adder", "--task", "task"];

/// Returns the next command of an agent that passes only with the skill, or `None` after its first turn.
fn get_next_command(request: &MockRequest) -> Option<&str> {
    (request.turn_index() == 0).then(|| request.skill_command().unwrap_or("ls"))
}

fn respond_normally(request: &MockRequest) -> MockResponse {
    get_next_command(request).map_or(MockResponse::from_text("Done."), MockResponse::from_command)
}

fn build_completion(message: Value, finish_reason: &str) -> MockResponse {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
    MockResponse::Raw(
        200,
        json!({"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}),
    )
}

fn build_tool_calls(arguments: &str) -> Value {
    json!([{"id": "1", "type": "function", "function": {"name": "terminal", "arguments": arguments}}])
}

fn build_error_response(status: u16, message: &str) -> MockResponse {
    MockResponse::Raw(status, json!({"error": {"message": message}}))
}

/// Runs `gate` and asserts that the skill is kept with no voided case. Returns the verdict.
#[track_caller]
fn assert_kept(test_env: &TestEnvironment) -> Value {
    let verdict = test_env.run_json(&GATE, 0);
    assert!(verdict["cases"].as_array().unwrap().iter().all(|case| case["voided"].is_null()), "{verdict}");
    verdict
}

#[test]
fn rate_limit_retry_honors_retry_after() {
    static FIRST_REQUEST_TIME: Mutex<Option<Instant>> = Mutex::new(None);
    let model = ScriptedModel::start(|request| {
        let elapsed = FIRST_REQUEST_TIME.lock().unwrap().get_or_insert_with(Instant::now).elapsed();
        if elapsed < Duration::from_millis(900) {
            build_error_response(429, "Slow down.")
        } else {
            respond_normally(request)
        }
    });
    let verdict = assert_kept(&sums::create_environment(&model));
    let retry_count = model.requests().len() as u64 - verdict["model_calls"].as_u64().unwrap();
    assert!(
        (1..=verdict["episodes"].as_u64().unwrap()).contains(&retry_count),
        "each episode may be rate-limited at most once: {retry_count}"
    );
}

#[test]
fn transient_failures_of_each_kind_are_retried() {
    let failures = Mutex::new(vec![
        build_error_response(500, "Oops."),
        build_error_response(529, "Overloaded"),
        MockResponse::Raw(200, json!({"error": {"code": 502, "message": "Upstream is down."}})),
        MockResponse::Raw(200, json!("<html>Gateway</html>")),
        build_completion(json!({"content": null}), "function_call_filter: MALFORMED_FUNCTION_CALL"),
        build_completion(json!({"content": ""}), "stop"),
    ]);
    let model = ScriptedModel::start(move |request| {
        let failure = (request.turn_index() == 0).then(|| failures.lock().unwrap().pop()).flatten();
        failure.unwrap_or_else(|| respond_normally(request))
    });
    assert_eq!(assert_kept(&sums::create_environment(&model))["arms"]["skill"]["quality"], 1.0);
}

/// Starts a model whose agent reads the case number first. Skill-arm requests fail with HTTP 400 for the
/// cases where `is_filtered` is true.
fn start_filtering_model(is_filtered: fn(u32) -> bool) -> ScriptedModel {
    ScriptedModel::start(move |request| {
        let case_number = request
            .tool_results()
            .first()
            .and_then(|result| result["output"].as_str()?.lines().next()?.parse().ok());
        match (request.skill_command(), case_number) {
            (Some(_), Some(case)) if is_filtered(case) => {
                build_error_response(400, "This request was filtered.")
            }
            (Some(command), _) => {
                MockResponse::from_steps(request, &[&format!("cat numbers.txt; {command}")])
            }
            (None, _) => sums::respond_as_agent(request),
        }
    })
}

#[test]
fn voided_pair_is_excluded_and_differential_attrition_is_an_error() {
    let verdict = assert_kept(&sums::create_environment(&start_filtering_model(|_| false)));
    let case_order: Vec<u32> = verdict["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["case"].as_str().unwrap()[1..].parse().unwrap())
        .collect();
    static FILTERED_CASES: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    let model = start_filtering_model(|case| FILTERED_CASES.lock().unwrap().contains(&case));

    *FILTERED_CASES.lock().unwrap() = vec![case_order[0]];
    let verdict = sums::create_environment(&model).run_json(&GATE, 0);
    assert!(verdict["cases"][0]["voided"].as_str().unwrap().contains("filtered"));
    assert_eq!(
        (&verdict["arms"]["skill"]["quality"], &verdict["arms"]["baseline"]["quality"]),
        (&json!(1.0), &json!(1.0))
    );

    *FILTERED_CASES.lock().unwrap() = vec![case_order[0], case_order[9], case_order[11]];
    let verdict = sums::create_environment(&model).run_json(&GATE, 4);
    assert!(verdict["reason"].as_str().unwrap().contains("the skill's arm alone"), "{verdict}");
}

#[test]
fn invalid_key_or_exhausted_quota_stops_without_retries() {
    for (status, body, expected_hint) in [
        (401, json!({"error": {"message": "Incorrect key: own-key-3f9a81c2d4e5"}}), "SF_API_KEY"),
        (
            400,
            json!([{"error": {"message": "API key not valid. Please pass a valid API key."}}]),
            "SF_API_KEY",
        ),
        (429, json!({"error": {"message": "Over quota.", "code": "insufficient_quota"}}), "Add credit"),
    ] {
        let model = ScriptedModel::start(move |_| MockResponse::Raw(status, body.clone()));
        let verdict = sums::create_environment(&model)
            .with_variable("SF_API_KEY", "own-key-3f9a81c2d4e5")
            .run_json(&GATE, 4);
        assert!(
            verdict["next"].as_str().unwrap().contains(expected_hint)
                && !verdict.to_string().contains("3f9a"),
            "{verdict}"
        );
        assert_eq!(verdict["model_calls"], model.requests().len());
    }
}

#[test]
fn reasoning_and_thought_signatures_are_echoed() {
    let model = ScriptedModel::start(|request| {
        let assistant_message = &request.body["messages"][2];
        match get_next_command(request) {
            Some(command) => {
                let mut calls = build_tool_calls(&json!({"command": command}).to_string());
                calls[0]["extra_content"] = json!({"google": {"thought_signature": "sealed"}});
                build_completion(
                    json!({"content": null, "reasoning_content": "Let me see.", "tool_calls": calls}),
                    "tool_calls",
                )
            }
            None if assistant_message["reasoning_content"] != "Let me see." => {
                build_error_response(400, "reasoning_content must be passed back")
            }
            None if !assistant_message.to_string().contains("sealed") => {
                build_error_response(400, "Function call is missing a thought_signature")
            }
            None => MockResponse::from_text("Done."),
        }
    });
    assert_kept(&sums::create_environment(&model));
}

#[test]
fn reply_truncated_by_reasoning_is_retried_with_a_higher_token_limit() {
    let model = ScriptedModel::start(|request| match request.body["max_completion_tokens"].as_u64() {
        None => build_error_response(
            400,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        ),
        Some(..1000) => {
            build_completion(json!({"content": "", "reasoning": "Hmm, the total is 5, unless"}), "length")
        }
        Some(_) => respond_normally(request),
    });
    let test_env = sums::create_environment(&model).with_variable("SF_MAX_TOKENS", "200");
    assert_eq!(
        test_env.run_json(&[&GATE[..], &["--max-calls", "3", "--jobs", "1"]].concat(), 3)["model_calls"],
        3
    );
    assert_kept(&test_env);
}

#[test]
fn reasoning_is_used_as_the_answer_when_content_is_null() {
    let model = ScriptedModel::start(|request| match get_next_command(request) {
        Some(command) => MockResponse::from_command(command),
        None => build_completion(json!({"content": null, "reasoning": "All added."}), "stop"),
    });
    let test_env = sums::create_environment(&model);
    for case in 1..=30 {
        test_env.write(&format!("task/cases/c{case:02}/case.yaml"), "answer: all added");
    }
    assert_kept(&test_env);
}

#[test]
fn tool_call_with_malformed_arguments_is_not_executed() {
    let model = ScriptedModel::start(|request| match (request.turn_index(), request.skill_command()) {
        (0, _) => build_completion(
            json!({"content": null, "tool_calls": build_tool_calls(r#"{"command": "rm numbers.txt"#)}),
            "length",
        ),
        (1, Some(command)) => MockResponse::from_command(command),
        _ => MockResponse::from_text("Done."),
    });
    assert_kept(&sums::create_environment(&model));
    let follow_up_request = model.requests().into_iter().find(|request| request.turn_index() == 1).unwrap();
    assert!(follow_up_request.tool_results()[0]["error"].as_str().unwrap().contains("nothing was run"));
}

#[test]
fn tool_call_embedded_in_text_is_executed() {
    let model = ScriptedModel::start(|request| {
        let format_tagged_call = |command| {
            format!(
                "<tool_call>{}</tool_call>",
                json!({"name": "terminal", "arguments": {"command": command}})
            )
        };
        MockResponse::from_text(get_next_command(request).map_or("Done.".into(), format_tagged_call))
    });
    assert_kept(&sums::create_environment(&model));
}

#[test]
fn server_that_rejects_tools_falls_back_to_the_json_protocol() {
    let model = ScriptedModel::start(|request| match request.has_tools() {
        true => build_error_response(
            400,
            r#""auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"#,
        ),
        false => {
            let reply =
                get_next_command(request).map(|command| json!({"tool": "terminal", "command": command}));
            MockResponse::from_text(reply.unwrap_or(json!({"answer": "Done."})).to_string())
        }
    });
    assert_kept(&sums::create_environment(&model));
    let forced_verdict =
        sums::create_environment(&model).run_json(&[&GATE[..], &["--protocol", "tools"]].concat(), 4);
    assert!(forced_verdict["next"].as_str().unwrap().contains("--protocol json"));
}

#[test]
fn model_that_never_calls_a_tool_is_an_error() {
    let verdict =
        sums::create_environment(&ScriptedModel::start(|_| MockResponse::from_text("I would add them up.")))
            .run_json(&GATE, 4);
    assert!(verdict["reason"].as_str().unwrap().contains("never called a tool"), "{verdict}");
}

#[test]
fn anthropic_protocol_sends_thinking_tool_results_and_cache_control() {
    let thinking = json!({"type": "thinking", "thinking": "Let me see.", "signature": "sealed"});
    let thinking_block = thinking.clone();
    let model = ScriptedModel::start(move |request| {
        let command = if request.contains("add.sh") { "bash /skills/adder/scripts/add.sh" } else { "ls" };
        let build_tool_use = |id, command| json!({"type": "tool_use", "id": id, "name": "terminal", "input": {"command": command}});
        let (content, stop) = match request.turn_index() {
            0 => (
                json!([thinking_block, build_tool_use("a", "pwd"), build_tool_use("b", command)]),
                "tool_use",
            ),
            _ => (json!([]), "end_turn"),
        };
        let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 50});
        MockResponse::Raw(
            200,
            json!({"type": "message", "content": content, "stop_reason": stop, "usage": usage}),
        )
    });
    let test_env = sums::create_environment(&model)
        .with_variable("SF_PROTOCOL", "anthropic")
        .with_variable("SF_API_KEY", "own-key");
    test_env.write("state/config.yaml", "model:\n  price: {input: 10, cached: 1, output: 20}\n");
    let verdict = assert_kept(&test_env);
    let calls = model.requests().len();
    assert_eq!(verdict["tokens"], calls * 1050);
    assert!((verdict["cost"].as_f64().unwrap() - calls as f64 * 0.0029).abs() < 1e-9);

    let request = model.requests().into_iter().find(|request| request.turn_index() == 1).unwrap();
    assert_eq!((request.path.as_str(), request.headers["x-api-key"].as_str()), ("/v1/messages", "own-key"));
    assert!(
        request.headers.contains_key("anthropic-version") && !request.headers.contains_key("authorization")
    );
    assert!(request.body["max_tokens"].is_u64() && request.body["tools"][0]["input_schema"].is_object());
    assert_eq!(request.body["messages"][1]["content"][0], thinking);
    let results = &request.body["messages"][2]["content"];
    assert_eq!((&results[0]["tool_use_id"], &results[1]["tool_use_id"]), (&json!("a"), &json!("b")));
    assert!(
        results[1]["cache_control"].is_object() && request.body["system"][0]["cache_control"].is_object()
    );
}
