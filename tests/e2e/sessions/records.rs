//! `trace`, `snapshot`, `gc`, and reconstruction of a session's initial workspace.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::{SESSION_ARGS, record_session};
use crate::support::sums::{CORRECT_COMMAND, PROMPT};
use crate::support::{CommandOutput, TestEnvironment};

const INPUT_FILES: [(&str, &str); 1] = [("numbers.txt", "11\n240\n7\n58\n")];

#[test]
fn trace_redacts_the_session_and_rejects_unknown_formats() {
    let test_env = TestEnvironment::new();
    let command =
        format!("echo {}/notes postgres://app:s3cr3t-canary@db/app", test_env.path("home").display());
    record_session(&test_env, PROMPT, &[], &[&command]);
    let trace = test_env.run_json(&["trace", "session.json"], 0);
    assert_eq!((&trace["prompt"], &trace["calls"][0]["tool"]), (&json!(PROMPT), &json!("terminal")));
    for output in [trace.to_string(), test_env.run(&["trace", "session.json"]).assert_exit_code(0).stdout] {
        assert!(
            output.contains("@db/app")
                && !output.contains("canary")
                && !output.contains(&*test_env.path("home").to_string_lossy())
        );
    }
    test_env.write("notes.txt", "Dear diary");
    test_env.run(&["trace", "notes.txt"]).assert_input_error("unknown format");
}

#[test]
fn initial_workspace_is_reconstructed_or_required_without_snapshots() {
    let test_env = TestEnvironment::new();
    let derive_args = [
        "task",
        "derive",
        "--offline",
        "--cases",
        "3",
        "--trace",
        "session.json",
        "--after",
        "after",
        "--out",
    ];
    record_session(&test_env, PROMPT, &INPUT_FILES, &[CORRECT_COMMAND]);
    test_env.run_json(&[&derive_args[..], &["task"]].concat(), 0);
    assert_eq!(test_env.read_tree("task/cases/original/input"), test_env.read_tree("before"));

    record_session(&test_env, "Sort numbers.txt.", &INPUT_FILES, &["sort -n numbers.txt -o numbers.txt"]);
    test_env.run(&[&derive_args[..], &["other"]].concat()).assert_input_error("cannot be rebuilt");
}

#[test]
fn snapshots_provide_both_workspaces_until_garbage_collected() {
    let (test_env, prompt) = (TestEnvironment::new(), "Sort numbers.txt.");
    record_session(&test_env, prompt, &INPUT_FILES, &["sort -n numbers.txt -o numbers.txt"]);
    let mut trace = test_env.run_json(&["trace", "session.json"], 0);
    trace["session"] = "monday".into();
    test_env.write("session.json", trace.to_string());
    for args in [&["before"][..], &["after", "--end"]] {
        let mut snapshot = test_env.create_command(&[&["snapshot", "--session", "monday"], args].concat());
        let mut child = snapshot.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        write!(child.stdin.take().unwrap(), "{}", json!({"prompt": prompt})).unwrap();
        CommandOutput::from(child.wait_with_output().unwrap()).assert_exit_code(0);
    }
    assert_eq!(test_env.run_json(&["gc"], 0)["removed"], 0);
    let derive_args = ["task", "derive", "--offline", "--cases", "3", "--trace", "session.json", "--out"];
    test_env.run_json(&[&derive_args[..], &["task"]].concat(), 0);
    assert_eq!(test_env.read_tree("task/cases/original/input"), test_env.read_tree("before"));

    assert_eq!(test_env.run_json(&["gc", "--days", "0"], 0)["removed"], 2);
    test_env.run(&[&derive_args[..], &["other"]].concat()).assert_exit_code(2);
}

#[test]
fn foreign_absolute_paths_become_workspace_relative() {
    let test_env = TestEnvironment::new();
    record_session(&test_env, PROMPT, &INPUT_FILES, &[CORRECT_COMMAND]);
    let transcript = test_env.read("session.json");
    for (index, [numbers, sum]) in
        [["/srv/app/numbers.txt", "/srv/app/sum.txt"], ["/Users/kim/work/numbers.txt", "~/work/sum.txt"]]
            .iter()
            .enumerate()
    {
        test_env.write("session.json", transcript.replace("numbers.txt", numbers).replace("sum.txt", sum));
        let output_directory = format!("task{index}");
        let derivation = test_env.run_json(
            &[
                &["task", "derive", "--offline", "--cases", "3", "--out", &output_directory],
                &SESSION_ARGS[..],
            ]
            .concat(),
            0,
        );
        assert_eq!(derivation["cases"].as_array().unwrap().len(), 3);
        assert!(
            test_env
                .read(&format!("{output_directory}/task.yaml"))
                .contains("Add up ./numbers.txt and write the total to ./sum.txt.")
        );
    }
}
