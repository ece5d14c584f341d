//! `--junit` and `--markdown`. Python's XML parser reads the JUnit report.

use serde_json::{Value, json};

use crate::support::{ScriptedModel, TestEnvironment, sums};

const REPORT_FLAGS: [&str; 4] = ["--junit", "out/junit.xml", "--markdown", "out/summary.md"];
const READ_JUNIT: &str = r#"python3 -c '
import json, xml.etree.ElementTree as xml
suite = xml.parse("junit.xml").find("testsuite")
tests = {test.get("name"): {part.tag: part.text for part in test} for test in suite}
print(json.dumps({"counts": [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")], **tests}))'"#;

fn read_junit(test_env: &TestEnvironment) -> Value {
    let step = &test_env.run_json(&["exec", "--dir", "out", "-c", READ_JUNIT], 0)["steps"][0];
    serde_json::from_str(step["stdout"].as_str().unwrap()).unwrap_or_else(|_| panic!("{step}"))
}

#[test]
fn audit_reports_one_test_case_and_one_row_per_skill() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = TestEnvironment::with_model(&model);
    for (name, script, case_count) in [
        ("good", sums::CORRECT_COMMAND, 30),
        ("bad", sums::INCORRECT_COMMAND, 30),
        ("thin", sums::CORRECT_COMMAND, 2),
    ] {
        let (directory, document) = (format!("skills/{name}"), format!("skills/{name}/SKILL.md"));
        sums::write_skill(&test_env, &directory, script);
        sums::write_task(&test_env, &format!("{directory}/evals"), case_count);
        test_env.write(&document, test_env.read(&document).replace("adder", name));
    }
    test_env.run_json(&[&["audit", "skills"][..], &REPORT_FLAGS].concat(), 1);

    let report = read_junit(&test_env);
    assert_eq!(report["counts"], json!([3, 1, 0, 1]));
    assert!(report["bad"]["failure"].as_str().unwrap().starts_with("harms: "), "{report}");
    assert!(report["thin"]["skipped"].as_str().unwrap().contains("2 distinct"), "{report}");
    assert_eq!(report["good"].as_object().unwrap().keys().collect::<Vec<_>>(), ["system-out"]);
    let page = test_env.read("out/summary.md");
    assert!(
        page.contains("| good | **helps** |") && page.contains("| 4.0 → 1.0 | checked by code |"),
        "{page}"
    );
}

#[test]
fn checker_output_is_escaped_and_an_error_overwrites_an_earlier_report() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = TestEnvironment::with_model(&model);
    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    sums::write_task(&test_env, "adder/evals", 30);
    let run_gate = |extra_args: &[&str], code| {
        test_env.run_json(&[&["gate", "adder"], extra_args, &REPORT_FLAGS].concat(), code)
    };
    run_gate(&[], 0);
    assert_eq!(read_junit(&test_env)["counts"], json!([1, 0, 0, 0]));

    test_env.write(
        "x.py",
        r#"raise SystemExit('a|b ``` ]]><img src="x">&\x1b[2J\uffff ![](https://example.com)')"#,
    );
    run_gate(&["--checker", "x.py"], 4);
    assert!(
        read_junit(&test_env)["adder"]["error"].as_str().unwrap().contains(r#"]]><img src="x">&\u{1b}[2J"#)
    );
    let page = test_env.read("out/summary.md");
    assert!(page.contains(r#"a\|b \`\`\` \]\]\>\<img src="x"\>"#) && page.contains("\n````text\n"), "{page}");
    assert!(page.contains(r"!\[\](https\://example.com)"), "{page}");

    run_gate(&["--checker", "missing.wasm"], 2);
    assert!(read_junit(&test_env)["gate"]["error"].as_str().unwrap().contains("missing.wasm"));

    let request_count = model.requests().len();
    sums::write_skill(&test_env, "adder", sums::INCORRECT_COMMAND);
    test_env.run_json(&["gate", "adder", "--junit", "x.py/junit.xml"], 4);
    assert_eq!(
        model.requests().len(),
        request_count,
        "an unwritable report path must fail before any model call"
    );
}
