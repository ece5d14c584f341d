//! From a transcript to a verdict.

mod code;
mod fetching;
mod file_tasks;
mod next_request;
mod records;
mod secrets;
mod trust;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{MockRequest, TestEnvironment, build_turn, sums};

const SESSION_ARGS: [&str; 6] = ["--trace", "session.json", "--before", "before", "--after", "after"];

/// Runs `commands` on the host, starting from `files`, and writes `session.json`, `before/` and `after/`.
fn record_session(test_env: &TestEnvironment, prompt: &str, files: &[(&str, &str)], commands: &[&str]) {
    for directory in ["before", "after"] {
        let _ = std::fs::remove_dir_all(test_env.path(directory));
        std::fs::create_dir(test_env.path(directory)).unwrap();
        for (path, text) in files {
            test_env.write(&format!("{directory}/{path}"), text);
        }
    }
    let mut results = Vec::new();
    for &command in commands {
        let mut bash = Command::new("bash");
        bash.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(test_env.path("after")).env_clear();
        let output = bash
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .output()
            .unwrap();
        let result = json!({"output": String::from_utf8(output.stdout).unwrap().trim_end(), "exit_code": output.status.code()});
        results.push((command, result.to_string()));
    }
    test_env.write("session.json", json!(build_turn(prompt, &results)).to_string());
}

#[track_caller]
fn run_forge(test_env: &TestEnvironment, extra_args: &[&str], code: i32) -> Value {
    test_env.run_json(&[&["forge", "learned"], &SESSION_ARGS[..], extra_args].concat(), code)
}

/// Derives a task into `task/` and asserts exit `code`.
#[track_caller]
fn run_derive(test_env: &TestEnvironment, extra_args: &[&str], code: i32) -> Value {
    test_env.run_json(&[&["task", "derive", "--out", "task"], &SESSION_ARGS[..], extra_args].concat(), code)
}

/// Writes the skill `adder`, whose `script` takes the `values` that it contains as arguments.
fn write_lifted_skill(test_env: &TestEnvironment, script: &str, values: &[&str]) {
    let script = (1..)
        .zip(values)
        .fold(script.to_owned(), |text, (index, value)| text.replace(value, &format!("${index}")));
    sums::write_skill(test_env, "adder", &script);
    let document = test_env.read("adder/SKILL.md").replace("add.sh", &format!("add.sh {}", values.join(" ")));
    test_env.write("adder/SKILL.md", document);
}

/// Asserts that `gate` on `task/` discards both a no-op skill and one that runs `memorized_script`.
fn assert_discards_control_skills(test_env: &TestEnvironment, memorized_script: &str, values: &[&str]) {
    test_env.write("idle/SKILL.md", "---\nname: idle\ndescription: Work well.\n---\nTake care.\n");
    write_lifted_skill(test_env, memorized_script, values);
    for skill in ["idle", "adder"] {
        assert_eq!(
            test_env.run_json(&["gate", skill, "--task", "task"], 1)["verdict"],
            "discarded",
            "{skill}"
        );
    }
}

/// Returns true if `request` asks for an independent solution to cross-check the session.
fn is_cross_check(request: &MockRequest) -> bool {
    request.prompt().contains("Work the result out with commands")
}
