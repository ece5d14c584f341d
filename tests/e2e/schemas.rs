//! The JSON Schemas describe what the program reads and prints.

use std::collections::BTreeSet;

use forge_core::documents::output::schema::{generate_output_schema, generate_schema};
use forge_util::Parameter;
use serde_json::{Value, json};
use strum::VariantArray;

use crate::help::collect_help_pages;
use crate::support::{CommandOutput, ScriptedModel, TestEnvironment, get_repository_root, sums};

#[test]
fn checked_in_schemas_match_the_document_types() {
    let (task, case) = (generate_schema("task").unwrap(), generate_schema("case").unwrap());
    for (name, schema) in [("task", task), ("case", case), ("output", generate_output_schema())] {
        let path = get_repository_root().join(format!("schemas/{name}.schema.json"));
        let expected = format!("{:#}\n", schema.as_value());
        if std::env::var_os("UPDATE_SCHEMAS").is_some_and(|value| value == "1") {
            std::fs::write(&path, &expected).unwrap();
        }
        let is_current = std::fs::read_to_string(&path).unwrap() == expected;
        assert!(is_current, "{} is out of date; run this test with UPDATE_SCHEMAS=1", path.display());
    }
}

#[test]
fn every_command_and_every_key_of_a_task_has_its_schema() {
    let test_env = TestEnvironment::new();
    let names = test_env.run_json(&["schema"], 0)["names"].to_string();
    for (command, _) in collect_help_pages(&test_env, &[]) {
        // `serve` and `mcp` use JSON-RPC.
        let is_exempt = ["serve", "mcp", "schema"].contains(&command.as_str());
        assert!(is_exempt || names.contains(&format!("\"{}\"", command.replace(' ', "-"))), "{command}");
    }

    // The error for an unknown key lists the accepted keys.
    for (name, file) in [("task", "task/task.yaml"), ("case", "task/cases/c01/case.yaml")] {
        sums::write_task(&test_env, "task", 1);
        let error =
            test_env.write(file, "unknown: 1").run_json(&["task", "test", "task"], 2)["error"].to_string();
        let accepted_keys: BTreeSet<_> = error.split('`').skip(3).step_by(2).collect();
        let schema = test_env.run_json(&["schema", name], 0);
        assert_eq!(
            accepted_keys,
            schema["properties"].as_object().unwrap().keys().map(String::as_str).collect()
        );
    }
}

#[test]
fn every_hint_parameter_is_a_flag() {
    let help_text: String =
        collect_help_pages(&TestEnvironment::new(), &[]).into_iter().map(|(_, help)| help).collect();
    let flags: BTreeSet<_> = help_text.lines().filter_map(parse_long_flag).collect();
    for parameter in Parameter::VARIANTS {
        let text = parameter.to_string();
        let flag = text.split(' ').next().unwrap();
        assert!(flags.contains(flag), "no command has --{parameter}");
    }
}

/// Returns `jobs` for the help line `  -j, --jobs <N>`, and `None` for a line that declares no flag.
fn parse_long_flag(line: &str) -> Option<&str> {
    let declaration = line.trim_start().strip_prefix('-')?;
    declaration.split_once('-')?.1.trim_start_matches('-').split(' ').next()
}

/// Returns each document's first validation error, from the `jsonschema` package.
fn validate_documents(test_env: &TestEnvironment, documents: &[(String, Value)]) -> Vec<Option<String>> {
    let format_line = |(name, document): &(String, Value)| {
        format!("{}\n", json!([test_env.run_json(&["schema", name], 0), document]))
    };
    test_env.write("documents.jsonl", documents.iter().map(format_line).collect::<String>());
    let mut python = test_env.create_virtualenv_command("hermes", "python");
    python.arg(get_repository_root().join("tests/clients/validate.py")).arg("documents.jsonl");
    serde_json::from_value(CommandOutput::from(python.output().unwrap()).assert_exit_code(0).parse_json())
        .unwrap()
}

#[test]
#[ignore = "needs the jsonschema package; run by `make test-clients`"]
fn client_validates_real_tasks_and_outputs_and_rejects_invalid_ones() {
    let test_env = TestEnvironment::with_model(&ScriptedModel::start(sums::respond_as_agent));
    sums::write_task(&test_env, "sums", 45);
    sums::write_skill(&test_env, "right", sums::CORRECT_COMMAND);
    sums::write_skill(&test_env, "wrong", sums::INCORRECT_COMMAND);
    test_env.write("sums/cases/c01/case.yaml", "kind: happy\nabsent: [x]\n");
    let example = get_repository_root().join("tasks/csv-totals/example-session.json");
    test_env.write("session.json", std::fs::read(example).unwrap());
    let lines = "task new new; task test new --cases 2; gate wrong --task sums; gate right --task sums --save; \
        check --task sums --case c01 --workspace right; exec --dir right -c ls; trace session.json; status; \
        show adder; publish adder --to site --yes; audit adder; audit --dry-run; lint right; compose numbers --all; \
        rollout problems --task sums; rollout score --task sums right wrong session.json; rebuild; info; \
        report adder --out page.html; suggest session.json; snapshot right; gc; doctor; completions bash; \
        suggest session.json --each; feedback turn --outcome success; \
        retire adder; rollback adder; retire adder; forge summer --task sums; bench sums; bench sums --estimate";
    let mut documents = vec![("error".to_owned(), test_env.run_json(&["show", "nothing"], 2))];
    for line in lines.split("; ") {
        let words: Vec<_> = line.split(' ').chain(["--json"]).collect();
        let name = words[..1 + usize::from(["task", "rollout"].contains(&words[0]))].join("-");
        documents.push((name, test_env.run(&words).parse_json()));
    }
    documents.push((
        "evidence".into(),
        documents.iter().find(|(name, _)| name == "publish").unwrap().1["evidence"].clone(),
    ));
    let read_yaml = |path: std::path::PathBuf| forge_util::yaml::read::<Value>(&path, "").unwrap();
    let tasks = get_repository_root().join("tasks").read_dir().unwrap().map(|entry| entry.unwrap().path());
    documents.extend(
        tasks.chain([test_env.path("new")]).map(|task| ("task".into(), read_yaml(task.join("task.yaml")))),
    );
    documents.push(("case".into(), read_yaml(test_env.path("sums/cases/c01/case.yaml"))));
    for ((name, document), error) in documents.iter().zip(validate_documents(&test_env, &documents)) {
        assert_eq!(error, None, "{name}: {document}");
    }

    let invalid = [
        ("task", json!({"version": 1, "name": "a", "checker": "x.py", "check_command": "true"})),
        ("task", json!({"version": 1, "name": "a", "settings": {"order": "sorted"}})),
        ("case", json!({"kind": "sad"})),
        ("gate", json!({"verdict": "kept"})),
    ];
    let errors = validate_documents(&test_env, &invalid.map(|(name, document)| (name.to_owned(), document)));
    assert!(errors.iter().all(Option::is_some), "{errors:?}");
}
