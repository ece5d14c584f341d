//! `gate --checker` in a skill's directory, with checkers built outside the repository.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{CommandOutput, ScriptedModel, TestEnvironment, get_repository_root, sums};

const PYTHON_CHECKER: &str = r#"import json, pathlib
found, expected = (pathlib.Path(folder, "sum.txt").read_text() for folder in ("/workspace", "/expected"))
print(json.dumps({"passed": found == expected, "reason": "script"}))
"#;

fn create_environment(model: &ScriptedModel) -> TestEnvironment {
    let test_env = TestEnvironment::with_model(model);
    sums::write_task(&test_env, "adder/evals", 30);
    fs::create_dir(test_env.path("adder/checkers")).unwrap();
    test_env
}

fn run_gate(test_env: &TestEnvironment, checker: &str) -> CommandOutput {
    test_env.run_in("adder", &["gate", "--checker", checker, "--json"])
}

/// Compiles a copy of `fixture` to `adder/checkers/x.wasm`, as a component of the WIT world in `wit` if
/// given.
fn build_checker(test_env: &TestEnvironment, fixture: &str, wit: Option<&str>) {
    test_env.write("x.rs", fs::read(get_repository_root().join("fixtures/checkers").join(fixture)).unwrap());
    let mut rustc = Command::new("rustc");
    rustc.args([
        "x.rs",
        "--edition=2024",
        "--target=wasm32-wasip2",
        "-Cstrip=symbols",
        "-o",
        "adder/checkers/x.wasm",
    ]);
    if let Some(wit) = wit {
        test_env.write("x.wit", wit);
        rustc.args(["--crate-type=cdylib", "-Clink-arg=--component-type=x.wit"]);
    }
    CommandOutput::from(rustc.current_dir(test_env.path("")).output().unwrap()).assert_exit_code(0);
}

fn read_checker_wit() -> String {
    fs::read_to_string(get_repository_root().join("wit/checker/checker.wit")).unwrap()
}

/// Asserts that `checker` keeps the correct skill and discards the incorrect one. Returns the failure reason
/// of the latter's first case.
fn assert_checker_discriminates(test_env: &TestEnvironment, checker: &str) -> Value {
    sums::write_skill(test_env, "adder", sums::CORRECT_COMMAND);
    assert_eq!(run_gate(test_env, checker).assert_exit_code(0).parse_json()["verdict"], "kept");
    sums::write_skill(test_env, "adder", sums::INCORRECT_COMMAND);
    let verdict = run_gate(test_env, checker).assert_exit_code(1).parse_json();
    assert_eq!(verdict["ground"], "harms");
    verdict["cases"][0]["skill"]["reason"].clone()
}

#[test]
fn checker_of_each_kind_decides_the_gate() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model);
    build_checker(&test_env, "world.rs", Some(&read_checker_wit()));
    assert_eq!(assert_checker_discriminates(&test_env, "checkers/x.wasm"), "world");

    build_checker(&test_env, "command.rs", None);
    assert_eq!(assert_checker_discriminates(&test_env, "checkers/x.wasm"), "command");

    let module = wat::parse_file(get_repository_root().join("fixtures/checkers/module.wat")).unwrap();
    test_env.write("adder/checkers/x.wasm", module);
    assert_eq!(assert_checker_discriminates(&test_env, "checkers/x.wasm"), "module");

    test_env.write("adder/checkers/x.py", PYTHON_CHECKER);
    assert_eq!(assert_checker_discriminates(&test_env, "checkers/x.py"), "script");
}

#[test]
fn component_for_another_world_or_version_is_rejected_naming_the_supported_one() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model);
    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    let assert_rejected = |cause: &str| {
        let output = run_gate(&test_env, "checkers/x.wasm");
        assert!(output.stderr.contains("skill-forge:checker@0.1"), "{}", output.stderr);
        output.assert_input_error(cause);
    };

    build_checker(
        &test_env,
        "world.rs",
        Some(&read_checker_wit().replace("@0.1.0", "@0.2.0").replace("score:", "credit:")),
    );
    assert_rejected("`check` is not that of");
    for (component, cause) in [
        (
            r#"(component (instance $i) (export "wasi:http/incoming-handler@0.2.0" (instance $i)))"#,
            "exports neither",
        ),
        (r#"(component (instance $i) (export "wasi:cli/run@0.3.0" (instance $i)))"#, "exports neither"),
        (r#"(component (import "skill-forge:checker/types@0.2.0" (instance)))"#, "checker/types@0.2.0"),
    ] {
        test_env.write("adder/checkers/x.wasm", wat::parse_str(component).unwrap());
        assert_rejected(cause);
    }
    assert!(model.requests().is_empty());
}
