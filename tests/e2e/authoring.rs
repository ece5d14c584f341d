//! `task new` and `task test`, and each example checker from source to a verdict.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{CommandOutput, ScriptedModel, TestEnvironment, get_repository_root, sums};

/// Scaffolds a task in a new skill's directory, builds its checker for `language`, tests the task, and gates
/// a correct and an incorrect skill.
fn assert_authoring_workflow(language: &str, checker: &str) {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = TestEnvironment::with_model(&model);
    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    let run_json = |args: &[&str], code| {
        test_env.run_in("adder", &[args, &["--json"]].concat()).assert_exit_code(code).parse_json()
    };

    let scaffold = run_json(&["task", "new", "--checker", language], 0);
    if let Some(script) = scaffold["next"][0].as_str().unwrap().strip_prefix("sh ") {
        let error_document = run_json(&["task", "test"], 2);
        assert_eq!(error_document["next"], format!("Run `sh {script}`."));
        let mut build = Command::new("sh");
        build.envs(std::env::var_os("CHECKER_TARGET_DIR").map(|directory| ("CARGO_TARGET_DIR", directory)));
        CommandOutput::from(build.arg(script).current_dir(test_env.path("adder")).output().unwrap())
            .assert_exit_code(0);
    }
    let test_result = run_json(&["task", "test"], 0);
    assert_eq!(list_flaws(&test_result), ["untouched", "missing", "changed", "cut"]);
    assert_eq!((&test_result["task"], &test_result["cases"]), (&json!("adder"), &json!(30)));
    assert!(model.requests().is_empty());

    assert_eq!(run_json(&["gate", "--checker", checker], 0)["verdict"], "kept");
    run_json(&["publish", ".", "--to", "../site", "--with-task", "--yes"], 0);
    run_json(&["task", "test", "../site/.well-known/skills/adder", "--cases", "1"], 0);
    // The second script symlinks its output to the expected file, which only the checker can read.
    for incorrect_script in [sums::INCORRECT_COMMAND, "ln -s ../expected/sum.txt sum.txt"] {
        sums::write_skill(&test_env, "adder", incorrect_script);
        let verdict = run_json(&["gate", "--checker", checker], 1);
        assert!(verdict["cases"][0]["skill"]["reason"].as_str().unwrap().starts_with("sum.txt"), "{verdict}");
    }
}

fn list_flaws(test_result: &Value) -> Vec<&str> {
    test_result["checks"].as_array().unwrap().iter().filter_map(|check| check["flaw"].as_str()).collect()
}

#[test]
fn scaffolded_task_works_unmodified() {
    assert_authoring_workflow("python", "evals/check.py");
    assert_authoring_workflow("expect", "expect");
}

#[test]
#[ignore = "needs cargo and the SDK's dependencies from crates.io; run by `make test-checkers`"]
fn toolchain_rust_checker_builds_and_decides_the_gate() {
    assert_authoring_workflow("rust", "evals/checker/check.wasm");
}

#[test]
#[ignore = "needs Node.js and the npm registry; run by `make test-checkers`"]
fn toolchain_javascript_checker_builds_and_decides_the_gate() {
    assert_authoring_workflow("javascript", "evals/checker/check.wasm");
}

#[test]
#[ignore = "needs clang and wasi-libc; run by `make test-checkers`"]
fn toolchain_c_checker_builds_and_decides_the_gate() {
    assert_authoring_workflow("c", "evals/checker/check.wasm");
}

#[test]
fn task_new_does_not_overwrite_files() {
    let test_env = TestEnvironment::new();
    test_env.write("mine/solution.sh", "mine");
    let before = test_env.read_tree("mine");
    test_env.run(&["task", "new", "mine"]).assert_input_error("mine/solution.sh exists already");
    assert_eq!(test_env.read_tree("mine"), before);
}

#[test]
fn task_test_reports_permissive_checker_crashing_checker_and_incorrect_solution() {
    let test_env = TestEnvironment::new();
    test_env.run_json(&["task", "new", "task"], 0);
    let get_first_fault = |extra_args: &[&str]| {
        let test_result =
            test_env.run_json(&[&["task", "test", "task", "--cases", "2"], extra_args].concat(), 1);
        let fault = &test_result["faults"][0];
        (fault["flaw"].as_str().map(str::to_owned), fault["reason"].as_str().unwrap().to_owned())
    };
    let test_checker = |passed: &str| {
        test_env.write(
            "x.py",
            format!("import json, os\nprint(json.dumps({{'passed': {passed}, 'reason': 'lax'}}))"),
        );
        get_first_fault(&["--checker", "x.py"])
    };

    assert_eq!(test_checker("True"), (Some("untouched".into()), "lax".into()));
    assert_eq!(test_checker("os.path.exists('sum.txt')"), (Some("changed".into()), "lax".into()));
    test_env.write("task/task.yaml", test_env.read("task/task.yaml") + "tolerates: [changed, cut]\n");
    test_env.run_json(&["task", "test", "task", "--cases", "2", "--checker", "x.py"], 0);
    let (flaw, reason) = test_checker("open('sum.txt').read() == open('/expected/sum.txt').read()");
    assert!(flaw.unwrap() == "untouched" && reason.contains("no verdict: FileNotFoundError"), "{reason}");

    test_env.write("cheat.sh", "cp /expected/sum.txt . || exit 7");
    let (flaw, reason) = get_first_fault(&["--solution", "cheat.sh"]);
    assert!(
        flaw.is_none() && reason.starts_with("sum.txt is missing; the solution exited with 7"),
        "{reason}"
    );
}

#[test]
fn expected_outputs_are_the_reference_without_a_solution() {
    let test_env = TestEnvironment::new();
    sums::write_task(&test_env, "task", 2);
    test_env
        .write("task/cases/c01/input/old.log", "x")
        .write("task/cases/c01/case.yaml", "absent: '*.log'\nanswer: 108");
    let test_result = test_env.run_json(&["task", "test", "task"], 0);
    assert_eq!(
        list_flaws(&test_result),
        ["untouched", "missing", "changed", "cut", "left-over", "no-answer"]
    );
    assert_eq!((&test_result["solution"], &test_result["enough_cases"]), (&json!(null), &json!(false)));

    test_env.write("task/cases/c03/input/numbers.txt", "3\n");
    let fault = &test_env.run_json(&["task", "test", "task"], 1)["faults"][0];
    assert_eq!((&fault["case"], &fault["flaw"]), (&json!("c03"), &json!("untouched")));
}

#[test]
fn each_bundled_task_passes_its_solution_and_fails_its_careless_solution() {
    let test_env = TestEnvironment::new();
    for directory in
        get_repository_root().join("tasks").read_dir().unwrap().map(|entry| entry.unwrap().path())
    {
        let test = ["task", "test", directory.to_str().unwrap(), "--cases", "6"];
        assert!(
            test_env.run_json(&test, 0)["solution"].is_string(),
            "{} has no solution",
            directory.display()
        );
        let careless = ["careless.py", "careless.sh"].map(|name| directory.join(name));
        let careless = careless.iter().find(|path| path.exists()).expect("a careless solution");
        let test_result =
            test_env.run_json(&[&test[..], &["--solution", careless.to_str().unwrap()]].concat(), 1);
        assert_eq!(test_result["faults"][0]["flaw"], json!(null), "{test_result}");
    }
}
