//! Times every command and both servers on small inputs, and then on inputs far larger than usual.

mod large;
mod servers;
mod small;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use serde_json::json;
use support::{CommandOutput, TestEnvironment, sums};

fn main() {
    small::print_report();
    large::print_report();
}

/// Times the skill-forge command `line` and asserts exit `code`.
fn time_command(test_env: &TestEnvironment, line: &str, code: i32) -> Duration {
    let start_time = Instant::now();
    test_env.run(&line.split(' ').collect::<Vec<_>>()).assert_exit_code(code);
    start_time.elapsed()
}

/// Times the baseline command `line`, which is split at spaces and run without a shell.
fn time_baseline(test_env: &TestEnvironment, line: &str) -> Duration {
    let args: Vec<_> = line.split(' ').collect();
    let mut command = std::process::Command::new(args[0]);
    command.args(&args[1..]).current_dir(test_env.path("")).env("HOME", test_env.path("home"));
    let start_time = Instant::now();
    CommandOutput::from(command.output().unwrap()).assert_exit_code(0);
    start_time.elapsed()
}

fn compute_median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort();
    times[times.len() / 2]
}

fn format_duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.1} s"),
        seconds @ 0.01.. => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{:.2} ms", seconds * 1e3),
    }
}

/// Formats a one-command session as one transcript line.
fn format_session(id: usize, prompt: &str) -> String {
    let call =
        json!({"id": "1", "function": {"name": "terminal", "arguments": {"command": sums::CORRECT_COMMAND}}});
    let messages = json!([
        {"role": "user", "content": prompt},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": ""},
        {"role": "assistant", "content": "Done."},
    ]);
    format!("{}\n", json!({"id": format!("s{id}"), "messages": messages}))
}
