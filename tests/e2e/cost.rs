//! Cost estimates, budgets, and reuse of cached responses.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::{MockResponse, ScriptedModel, sums};

const GATE: [&str; 4] = ["gate", "adder", "--task", "task"];

fn build_gate_args<'a>(extra_args: &[&'a str]) -> Vec<&'a str> {
    [&GATE[..], extra_args].concat()
}

/// Returns the number of model calls in an uninterrupted `gate` run.
fn count_uninterrupted_calls() -> usize {
    let model = ScriptedModel::start(sums::respond_as_agent);
    sums::create_environment(&model).run_json(&GATE, 0);
    model.requests().len()
}

#[test]
fn estimate_is_printed_first_and_unknown_price_is_not_zero() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = sums::create_environment(&model);
    let output = test_env.run(&GATE).assert_exit_code(0);
    let first_line = output.stderr.lines().find(|line| !line.starts_with("Compiling")).unwrap();
    assert!(first_line.starts_with("Estimate") && first_line.contains("price unknown"), "{first_line}");
    assert!(
        output.stdout.contains("price unknown") && output.stdout.contains("It repays those tokens after")
    );
    assert!(!output.stdout.contains('$'));

    let unpriced_verdict =
        test_env.run_json(&build_gate_args(&["--model", "other", "--max-cost", "5", "--jobs", "1"]), 3);
    assert_eq!((&unpriced_verdict["cost"], &unpriced_verdict["model_calls"]), (&json!(null), &json!(1)));
    assert!(unpriced_verdict["reason"].as_str().unwrap().contains("`price`"));
}

#[test]
fn token_and_cost_budgets_use_provider_reported_usage() {
    let model = ScriptedModel::start(|_| {
        let function = json!({"name": "terminal", "arguments": r#"{"command": "ls"}"#});
        let choice = json!({"message": {"tool_calls": [{"id": "1", "function": function}]}});
        MockResponse::Raw(
            200,
            json!({"choices": [choice], "usage": {"prompt_tokens": 900, "completion_tokens": 100, "cost": 0.25}}),
        )
    });
    for (flag, limit, calls) in [("--max-tokens", "2500", 3), ("--max-cost", "1", 4)] {
        let verdict =
            sums::create_environment(&model).run_json(&build_gate_args(&[flag, limit, "--jobs", "1"]), 3);
        assert_eq!((&verdict["ground"], &verdict["model_calls"]), (&json!("over_budget"), &json!(calls)));
        assert_eq!(
            (&verdict["tokens"], &verdict["cost"]),
            (&json!(calls * 1000), &json!(f64::from(calls) / 4.0))
        );
    }
}

#[test]
fn budget_smaller_than_a_batch_makes_progress_across_reruns() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let (test_env, total_calls) = (sums::create_environment(&model), count_uninterrupted_calls());
    for _ in 1..total_calls.div_ceil(15) {
        assert_eq!(test_env.run_json(&build_gate_args(&["--max-calls", "15"]), 3)["model_calls"], 15);
    }
    test_env.run_json(&build_gate_args(&["--max-calls", "15"]), 0);
    assert_eq!(model.requests().len(), total_calls);
}

#[test]
fn kill_loses_only_in_flight_responses() {
    static SHOULD_BLOCK: AtomicBool = AtomicBool::new(true);
    let model = ScriptedModel::start(|request| {
        if request.turn_index() == 3 && SHOULD_BLOCK.load(Ordering::SeqCst) {
            std::thread::sleep(Duration::from_secs(120));
        }
        sums::respond_as_agent(request)
    });
    let test_env = sums::create_environment(&model);
    let mut child =
        test_env.create_command(&build_gate_args(&["--jobs", "2"])).stderr(Stdio::null()).spawn().unwrap();
    while model.requests().iter().filter(|request| request.turn_index() == 3).count() < 2 {
        std::thread::sleep(Duration::from_millis(20));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    SHOULD_BLOCK.store(false, Ordering::SeqCst);
    test_env.run_json(&GATE, 0);
    assert_eq!(model.requests().len(), count_uninterrupted_calls() + 2);
}

#[test]
fn rerun_reuses_episodes_and_an_edit_reruns_only_the_skill_arm() {
    static FOLLOWS_SKILL: AtomicBool = AtomicBool::new(false);
    let model = ScriptedModel::start(|request| match FOLLOWS_SKILL.load(Ordering::SeqCst) {
        true => sums::respond_as_agent(request),
        false => MockResponse::from_steps(request, &sums::BASELINE_COMMANDS),
    });
    let test_env = sums::create_environment(&model);
    test_env.run_json(&GATE, 1);
    FOLLOWS_SKILL.store(true, Ordering::SeqCst);
    assert_eq!(test_env.run_json(&GATE, 1)["model_calls"], 0);

    let request_count = model.requests().len();
    sums::write_skill(&test_env, "adder", &format!("{} # better", sums::CORRECT_COMMAND));
    test_env.run_json(&GATE, 0);
    assert!(model.requests()[request_count..].iter().all(|request| request.skill_command().is_some()));
}
