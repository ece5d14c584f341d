//! Measures the speedup of `gate` over making its model calls sequentially, at 200 ms per call.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use support::{MockRequest, MockResponse, ScriptedModel, TestEnvironment, sums};

const LATENCY: Duration = Duration::from_millis(200);

type Agent = fn(&MockRequest) -> MockResponse;

/// Solves the task in 2 to `max_calls` tool calls, depending on the case number.
fn respond_with_variable_calls(request: &MockRequest, max_calls: usize) -> MockResponse {
    let case = request
        .tool_results()
        .first()
        .and_then(|result| result["output"].as_str()?.lines().next()?.parse().ok());
    MockResponse::from_steps(
        request,
        &[vec!["cat numbers.txt"; 1 + case.unwrap_or(0) % (max_calls - 1)], vec![sums::CORRECT_COMMAND]]
            .concat(),
    )
}

fn main() {
    let scenarios: [(&str, Agent, &str); 6] = [
        ("takes 1 call for 4", sums::respond_as_agent, sums::CORRECT_COMMAND),
        (
            "takes 1 call for 2 to 8",
            |request| {
                request.skill_command().map_or_else(
                    || respond_with_variable_calls(request, 8),
                    |_| sums::respond_as_agent(request),
                )
            },
            sums::CORRECT_COMMAND,
        ),
        (
            "takes 2 to 3 calls for 2 to 8",
            |request| {
                respond_with_variable_calls(request, if request.skill_command().is_some() { 3 } else { 8 })
            },
            sums::CORRECT_COMMAND,
        ),
        (
            "takes 1 call for 2",
            |request| {
                request.skill_command().map_or_else(
                    || respond_with_variable_calls(request, 2),
                    |_| sums::respond_as_agent(request),
                )
            },
            sums::CORRECT_COMMAND,
        ),
        (
            "makes no difference",
            |request| MockResponse::from_steps(request, &sums::BASELINE_COMMANDS),
            sums::CORRECT_COMMAND,
        ),
        ("is fast and wrong", sums::respond_as_agent, sums::INCORRECT_COMMAND),
    ];
    println!(
        "| A skill that | Verdict | Model calls | In sequence | `gate` | Ratio |\n|---|---|--:|--:|--:|--:|"
    );
    for (name, agent, script) in scenarios {
        let model = ScriptedModel::start(move |request| {
            std::thread::sleep(LATENCY);
            agent(request)
        });
        let test_env = TestEnvironment::with_model(&model);
        sums::write_task(&test_env, "task", 30);
        sums::write_skill(&test_env, "adder", script);
        // Warm the component cache: the toolbox and the checker are compiled once per machine.
        test_env.run(&["exec", "--dir", "tmp", "-c", "ls; awk 1 /dev/null"]).assert_exit_code(0);
        test_env.run(&["check", "--task", "task", "--case", "c01", "--workspace", "tmp"]).assert_exit_code(1);

        let start = Instant::now();
        let verdict = test_env.run(&["gate", "adder", "--task", "task", "--json"]).parse_json();
        let (elapsed_seconds, call_count) = (start.elapsed().as_secs_f64(), model.requests().len());
        let sequential_seconds = LATENCY.as_secs_f64() * call_count as f64;
        let verdict = verdict["verdict"].as_str().unwrap_or_default();
        println!(
            "| {name} | {verdict} | {call_count} | {sequential_seconds:.1} s | {elapsed_seconds:.1} s | {:.1}x |",
            sequential_seconds / elapsed_seconds
        );
    }
}
