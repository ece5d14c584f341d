//! Sandbox tests that need the real binary. The others are in `host/sandbox/tests`.

use std::fs::File;

use forge_util::limits::COMPONENT_BYTES;
use serde_json::json;

use crate::support::{MockResponse, ScriptedModel, TestEnvironment, sums};

const CHECK: [&str; 7] = ["check", "--task", "task", "--case", "c01", "--workspace", "work"];

#[test]
fn checker_that_exceeds_the_compile_limit_is_rejected() {
    // Every local is live across every loop, so compile time is quadratic in `local_count`.
    let local_count = 8000;
    let uses: String =
        (0..local_count).map(|local| format!("local.get {local} i32.add local.tee {local} ")).collect();
    let (locals, loops, ends) = (
        "i32 ".repeat(local_count),
        "loop ".repeat(local_count),
        "local.get 0 br_if 0 end ".repeat(local_count),
    );
    let function =
        format!(r#"(func (export "_start") (local {locals}) {loops} i32.const 1 {uses} drop {ends})"#);
    let test_env = TestEnvironment::new();
    test_env.write("slow.wasm", wat::parse_str(format!("(module {function})")).unwrap());
    sums::write_task(&test_env, "task", 1);
    let check = ["check", "--task", "task", "--case", "c01", "--workspace", "home", "--checker", "slow.wasm"];
    test_env.run(&check).assert_input_error("slow.wasm takes over 5 s or 4 GiB to compile");
}

#[test]
fn scratch_directory_is_removed_after_the_episode() {
    let test_env = TestEnvironment::new();
    let write_command = "head -c 5000000 /dev/zero > large; cat /dev/zero > /dev/null &";
    test_env.run_json(&["exec", "--dir", "home", "--out", "out", "-c", write_command], 0);
    assert_eq!(test_env.read("out/large").len(), 5_000_000);
    assert!(test_env.read_tree("tmp").0.is_empty() && test_env.read_tree("home").file("large").is_none());
}

#[test]
fn host_disk_failure_is_not_reported_as_a_command_failure() {
    let test_env = TestEnvironment::new();
    let missing = test_env.path("missing");
    let test_env = test_env.with_variable("TMPDIR", missing.to_str().unwrap());
    let output = test_env
        .run(&["exec", "--dir", "home", "-c", "head -c 5000000 /dev/zero > large"])
        .assert_exit_code(4);
    assert!(output.stderr.contains("the sandbox cannot create a file"), "{}", output.stderr);
}

#[test]
fn oversized_checker_is_rejected_without_reading_it() {
    let test_env = TestEnvironment::new();
    sums::write_task(&test_env, "task", 1);
    test_env.write("work/sum.txt", "108\n");
    File::create(test_env.path("huge.wasm")).unwrap().set_len(COMPONENT_BYTES + 1).unwrap();
    test_env.run(&[&CHECK[..], &["--checker", "huge.wasm"]].concat()).assert_input_error("64 MiB");
}

#[test]
fn task_tool_is_available_in_both_arms() {
    let model = ScriptedModel::start(|request| match request.skill_command() {
        Some(_) => sums::respond_as_agent(request),
        None => {
            MockResponse::from_steps(request, &["ls", "cat numbers.txt", "total < numbers.txt > sum.txt"])
        }
    });
    let test_env = TestEnvironment::with_model(&model);
    sums::write_task(&test_env, "task", 30);
    sums::write_skill(&test_env, "adder", "total < numbers.txt > sum.txt");
    test_env.write("task/total.py", "import sys\nprint(sum(map(int, sys.stdin)))\n");
    test_env.write("task/task.yaml", test_env.read("task/task.yaml") + "tools: {total: total.py}\n");
    // If the baseline arm lacked the tool, the ground would be `passes_more`.
    assert_eq!(test_env.run_json(&["gate", "adder", "--task", "task"], 0)["ground"], "fewer_calls");
}

#[test]
fn check_command_runs_the_task_tests_instead_of_the_workspace_copy() {
    let test_env = TestEnvironment::new();
    test_env.write("task/cases/c01/input/numbers.txt", "1\n2\n");
    test_env.write_script("task/cases/c01/expected/test.sh", "grep -qx 3 sum.txt");
    test_env.write_script("work/test.sh", "true");
    let sandboxes: &[&str] = if test_env.has_native_sandbox() { &["wasi", "native"] } else { &["wasi"] };
    for sandbox in sandboxes {
        let task =
            format!("version: 1\nname: sums\nprompt: Add.\ncheck_command: ./test.sh\nsandbox: {sandbox}\n");
        test_env.write("task/task.yaml", task);
        for (sum, code) in [("4\n", 1), ("3\n", 0)] {
            test_env.write("work/sum.txt", sum).run_json(&[&CHECK[..], &["--allow-native"]].concat(), code);
        }
    }
}

#[test]
fn native_sandbox_runs_nothing_without_bubblewrap() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = TestEnvironment::with_model(&model).with_variable("PATH", "/nowhere");
    let touch = format!("echo > {}", test_env.path("ran").display());
    test_env.run(&["exec", "--sandbox", "native", "--dir", "home", "-c", &touch]).assert_exit_code(4);
    assert!(!test_env.path("ran").exists());

    sums::write_task(&test_env, "task", 30);
    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    let verdict = test_env.run_json(&["gate", "adder", "--task", "task", "--sandbox", "native"], 4);
    assert_eq!((&verdict["verdict"], model.requests().len()), (&json!("error"), 0));
}

#[test]
fn doctor_proposes_a_grant_for_a_virtualenv() {
    let test_env = TestEnvironment::new();
    if !test_env.has_native_sandbox() {
        return;
    }
    test_env.write("home/app/.venv/pyvenv.cfg", "home = /usr/bin\n");
    test_env.write_script("home/app/.venv/bin/greet", "echo hello");
    let path = format!("{}:/usr/bin:/bin", test_env.path("home/app/.venv/bin").display());
    let test_env = test_env.with_variable("PATH", &path);
    let greet = ["exec", "--sandbox", "native", "--dir", "tmp", "-c", "greet"];
    assert_eq!(test_env.run_json(&greet, 0)["steps"][0]["exit_code"], 127);

    let doctor_output = test_env.run(&["doctor", "--offline"]).stdout;
    let (file, grant) =
        doctor_output.split_once("add this to ").and_then(|(_, rest)| rest.split_once(":\n")).unwrap();
    test_env.write(file, grant);
    assert_eq!(test_env.run_json(&greet, 0)["steps"][0]["stdout"], "hello\n");
    assert_eq!(test_env.run(&["doctor", "--offline", "--json"]).parse_json()["proposed_grants"], json!([]));

    sums::write_task(&test_env, "task", 1);
    test_env.write("work/sum.txt", "108\n").write("task/task.yaml", test_env.read("task/task.yaml") + grant);
    test_env.run(&CHECK).assert_input_error("grants");
}

#[test]
fn exec_selects_native_only_for_python_on_a_large_input() {
    let test_env = TestEnvironment::new();
    if !test_env.has_native_sandbox() {
        return;
    }
    test_env.write("large/data", vec![0; 17 << 20]);
    for (options, sandbox) in [
        (&["--dir", "large", "-c", "python3 -V"][..], "native"),
        (&["--dir", "large", "-c", "python3 -V", "--sandbox", "wasi"], "wasi"),
        (&["--dir", "large", "-c", "echo python3"], "wasi"),
        (&["--dir", "home", "-c", "python3 -V"], "wasi"),
    ] {
        assert_eq!(test_env.run_json(&[&["exec"], options].concat(), 0)["sandbox"], sandbox, "{options:?}");
    }
}
