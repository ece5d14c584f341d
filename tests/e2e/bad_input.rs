//! Invalid input produces an error and a hint, with no model call and no file change.

use crate::support::{ScriptedModel, TestEnvironment, sums};

const GATE: [&str; 5] = ["gate", "adder", "--task", "task", "--save"];
const FORGE: [&str; 4] = ["forge", "adder", "--task", "task"];

fn add_fixtures(test_env: TestEnvironment) -> TestEnvironment {
    sums::with_fixtures(test_env, 30)
}

#[track_caller]
fn assert_rejected(test_env: &TestEnvironment, args: &[&str], cause: &str) {
    let before = test_env.read_tree("");
    test_env.run(args).assert_input_error(cause);
    let document = test_env.run_json(args, 2);
    assert!(document["error"].as_str().unwrap().contains(cause) && document["next"].is_string());
    assert_eq!(test_env.read_tree(""), before);
}

#[test]
fn missing_model_setting_is_rejected() {
    let test_env = add_fixtures(TestEnvironment::new());
    assert_rejected(&test_env, &GATE, "no model is set up");
    assert_rejected(&test_env, &FORGE, "no model is set up");
    assert_rejected(&test_env, &[&GATE[..], &["--preset", "nebius"]].concat(), "needs an API key");
    assert_rejected(
        &test_env.with_variable("SF_BASE_URL", "http://127.0.0.1:1/v1"),
        &GATE,
        "no model is named",
    );
}

#[test]
fn invalid_task_is_rejected() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = add_fixtures(TestEnvironment::with_model(&model));
    for (text, cause) in [
        ("version: 1\nname: [sums\n", "task.yaml"),
        ("version: 1\nname: sums\npromt: Add.\n", "promt"),
        ("version: 2\nname: sums\n", "version 2"),
        ("version: 1\nname: sums\n", "has no prompt"),
        ("version: 1\nname: sums\nprompt: Add.\nchecker: exact\n", "\"exact\""),
        ("version: 1\nname: sums\nprompt: Add.\ngenerator: make.py\n", "make.py"),
        ("", "task.yaml"),
    ] {
        test_env.write("task/task.yaml", text);
        assert_rejected(&test_env, &GATE, cause);
        assert_rejected(&test_env, &FORGE, cause);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn checker_that_is_not_a_component_is_rejected() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = add_fixtures(TestEnvironment::with_model(&model));
    for contents in [&b"#!/bin/sh\necho passed\n"[..], b"", b"\0asm\x0d\0\x01\0\x07"] {
        test_env.write("x.wasm", contents);
        assert_rejected(&test_env, &[&GATE[..], &["--checker", "x.wasm"]].concat(), "x.wasm");
    }
    assert!(model.requests().is_empty());
}

#[test]
fn invalid_name_or_directory_is_rejected() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = add_fixtures(TestEnvironment::with_model(&model));
    assert_rejected(&test_env, &["forge", "../Adder", "--task", "task"], "../Adder");
    assert_rejected(&test_env, &["gate", "task", "--task", "task"], "SKILL.md");
    assert_rejected(&test_env, &["gate", "adder", "--task", "nowhere"], "nowhere");
    assert_rejected(&test_env, &["check", "--task", "task", "--case", "c99", "--workspace", "home"], "c99");
    assert_rejected(&test_env, &["exec", "--dir", "task", "--out", "adder", "-c", "true"], "is not empty");
    assert_rejected(&test_env, &["show", "nothing"], "nothing");
    assert!(model.requests().is_empty());
}
