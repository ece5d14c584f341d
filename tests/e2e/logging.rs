//! `-v` and `RUST_LOG`: what is logged, where it goes, and what is redacted.

use std::sync::atomic::{AtomicBool, Ordering};

use regex::Regex;
use serde_json::json;

use crate::support::{MockResponse, ScriptedModel, TestEnvironment, sums};

const GATE: [&str; 5] = ["gate", "adder", "--task", "task", "--json"];
/// No secret rule matches it, so only a redactor that was given the key removes it.
const KEY: &str = "plain-words-as-a-credential";

/// Runs `gate` with `flags`, checks that stdout is one verdict document, and returns the log lines.
#[track_caller]
fn collect_gate_log(test_env: &TestEnvironment, flags: &[&str], exit_code: i32) -> Vec<String> {
    let output = test_env.run(&[&GATE, flags].concat()).assert_exit_code(exit_code);
    assert!(output.parse_json()["verdict"].is_string());
    let prefix = Regex::new(r"^ *\d+\.\d+s +(TRACE|DEBUG|INFO|WARN|ERROR) ").unwrap();
    output.stderr.lines().filter(|line| prefix.is_match(line)).map(String::from).collect()
}

fn is_logged(log: &[String], pattern: &str) -> bool {
    let pattern = Regex::new(pattern).unwrap();
    log.iter().any(|line| pattern.is_match(line))
}

/// The first request fails with a retryable error that contains `KEY`.
fn start_flaky_model() -> ScriptedModel {
    let has_failed = AtomicBool::new(false);
    ScriptedModel::start(move |request| match has_failed.swap(true, Ordering::Relaxed) {
        false => MockResponse::Raw(503, json!({"error": {"message": format!("No capacity for {KEY}")}})),
        true => sums::respond_as_agent(request),
    })
}

#[test]
fn verbose_logs_retries_cache_hits_the_sandbox_and_stage_times_without_the_key() {
    let test_env = sums::create_environment(&start_flaky_model());
    test_env.write("key.txt", KEY);
    let log = collect_gate_log(&test_env, &["-v", "--api-key-file", "key.txt"], 0);
    for pattern in ["(?i)retry", "(?i)sandbox.*wasi", r"close time\.busy=\d"] {
        assert!(is_logged(&log, pattern), "no match for {pattern} in {log:#?}");
    }
    assert!(!is_logged(&log, KEY) && !is_logged(&log, "hyper_util"), "{log:#?}");

    let log = collect_gate_log(&test_env, &["-v"], 0);
    assert!(is_logged(&log, "episode cache lookup .* hit=true"), "{log:#?}");
}

#[test]
fn nothing_is_logged_by_default() {
    assert_eq!(collect_gate_log(&sums::create_environment(&start_flaky_model()), &[], 0), [""; 0]);
}

/// The HTTP client logs the server's address, so that address serves as the secret.
#[test]
fn third_party_events_are_filtered_and_redacted() {
    let model =
        ScriptedModel::start(|_| MockResponse::Raw(401, json!({"error": {"message": "Invalid key"}})));
    let address = model.url.split('/').nth(2).unwrap();
    let create_env = || sums::create_environment(&model).with_variable("RUST_LOG", "hyper_util=debug");

    let log = collect_gate_log(&create_env(), &[], 4);
    assert!(is_logged(&log, address) && log.iter().all(|line| line.contains("hyper_util")), "{log:#?}");
    let log = collect_gate_log(&sums::create_environment(&model), &["-vv"], 4);
    assert!(is_logged(&log, "hyper_util.*connecting to"), "{log:#?}");

    let (with_key_file, with_config) = (create_env(), create_env());
    with_key_file.write("key.txt", address);
    with_config.write("state/config.yaml", format!("model:\n  api_key: '{address}'\n"));
    for log in [
        collect_gate_log(&create_env().with_variable("SERVICE_TOKEN", address), &[], 4),
        collect_gate_log(&with_key_file, &["--api-key-file", "key.txt"], 4),
        collect_gate_log(&with_config, &[], 4),
    ] {
        assert!(is_logged(&log, r"connecting to \[REDACTED") && !is_logged(&log, address), "{log:#?}");
    }
}

#[test]
fn an_invalid_filter_is_reported_and_ignored() {
    let output = TestEnvironment::new()
        .with_variable("RUST_LOG", "forge_model=loud")
        .run(&["status"])
        .assert_exit_code(0);
    assert!(
        output.stderr.starts_with("warning: ") && output.stderr.contains("RUST_LOG"),
        "{}",
        output.stderr
    );
}
