//! `compose` without a model.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{MERGE_QUERY, SKILLS_DIRECTORY, add_skill_library, get_top_skill, list_skill_names, write_skill};
use crate::support::{ScriptedModel, TestEnvironment, sums};

#[test]
fn matching_query_gets_a_bundle_and_unrelated_query_gets_none() {
    let test_env = add_skill_library(TestEnvironment::new());
    let before = test_env.read_tree("home");
    let result = test_env.run_json(&["compose", MERGE_QUERY], 0);
    let first = &result["skills"][0];
    assert_eq!(
        json!([first["name"], first["path"], first["load_as"], first["confidence"], first["reason"]]),
        json!([
            "pdf-merge",
            test_env.skills_directory().join("pdf-merge/SKILL.md"),
            "must",
            "high",
            "matches merge, PDFs"
        ])
    );
    let text = test_env.run(&["compose", MERGE_QUERY]).assert_exit_code(0).stdout;
    assert!(text.trim() == result["block"] && text.contains("Skill Capability Chain"), "{text}");

    assert_eq!(get_top_skill(&test_env, "请把这份文档翻译成英文"), "fanyi");
    assert_eq!(
        test_env.run(&["compose", "thanks, how are you today?"]).assert_exit_code(0).stdout,
        "No skill fits.\n"
    );
    assert_eq!(
        list_skill_names(&test_env.run_json(&["compose", "step", "--all", "--limit", "3"], 0)).len(),
        3
    );
    assert_eq!(test_env.run_json(&["compose", MERGE_QUERY, "--budget", "10"], 0)["block"], "");
    assert_eq!(test_env.read_tree("home"), before);
}

#[test]
fn missing_skills_directory_gives_no_results() {
    let test_env = TestEnvironment::new();
    assert_eq!(
        (get_top_skill(&test_env, MERGE_QUERY), &test_env.run_json(&["info"], 0)["skills"]),
        (String::new(), &json!(0))
    );
}

#[test]
fn each_phase_gets_its_own_bundle() {
    let test_env = add_skill_library(TestEnvironment::new());
    let phases = ["--phase", "design the database schema", "--phase", "write browser tests"];
    let result = test_env.run_json(&[&["compose", "build a web shop"][..], &phases].concat(), 0);
    assert_eq!(
        [0, 1].map(|phase| list_skill_names(&result["phases"][phase])),
        [["postgres-schema"], ["browser-tests"]]
    );
    assert_eq!(test_env.run_json(&["info"], 0)["usage"]["skills"]["browser-tests"]["offered"], 1);
}

#[test]
fn batch_mode_answers_each_line_survives_invalid_lines_and_reloads_skills() {
    let test_env = add_skill_library(TestEnvironment::new());
    let mut command = test_env.create_command(&["compose", "--batch"]);
    let mut host = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (host.stdin.take().unwrap(), BufReader::new(host.stdout.take().unwrap()).lines());
    let mut send_line = move |line: &str| -> Value {
        writeln!(input, "{line}").unwrap();
        serde_json::from_str(&output.next().unwrap().unwrap()).unwrap()
    };
    assert_eq!(
        list_skill_names(&send_line(&format!("\u{feff}{}\r", json!({"id": 7, "query": MERGE_QUERY}))))[0],
        "pdf-merge"
    );
    assert!(send_line("not json")["error"].as_str().unwrap().starts_with("line 2: "));
    assert!(send_line(&"x".repeat(5 << 20))["error"].as_str().unwrap().contains("over the limit"));
    assert_eq!(list_skill_names(&send_line(r#"{"query": "step", "all": true, "limit": 2}"#)).len(), 2);

    write_skill(&test_env, &format!("{SKILLS_DIRECTORY}/resize-images"), "Resize and crop images.");
    let resize = json!({"query": "resize these images"}).to_string();
    assert!((0..100_000).any(|_| list_skill_names(&send_line(&resize)) == ["resize-images"]));
    drop(send_line);
    assert_eq!(host.wait().unwrap().code(), Some(2));
}

#[test]
fn hermes_settings_add_directories_and_hide_skills() {
    let test_env = add_skill_library(TestEnvironment::new());
    write_skill(&test_env, "home/team/resize-images", "Resize and crop images.");
    test_env.write(
        "home/.hermes/config.yaml",
        "skills:\n  external_dirs: [~/team]\n  disabled: [browser-tests]\n  platform_disabled:\n    telegram: [pdf-merge]\n",
    );
    assert_eq!(get_top_skill(&test_env, "resize these images"), "resize-images");
    assert_eq!(get_top_skill(&test_env, "write browser tests"), "");
    assert_eq!(get_top_skill(&test_env, MERGE_QUERY), "pdf-merge");
    assert!(
        !list_skill_names(&test_env.run_json(&["compose", MERGE_QUERY, "--platform", "telegram"], 0))
            .contains(&"pdf-merge")
    );
}

#[test]
fn added_directories_and_trees_stay_indexed_until_forget() {
    let test_env = add_skill_library(TestEnvironment::new());
    write_skill(&test_env, "more/resize-images", "Resize and crop images.");
    test_env.write("tree.yaml", "bookkeeping:\n  invoicing: [pdf-forms]\n").write("empty.yaml", "a: 1\n");
    assert_eq!(test_env.run_json(&["rebuild", "more", "tree.yaml"], 0)["skills"], 6);
    test_env.run(&["rebuild", "empty.yaml"]).assert_input_error("lists no skills");
    test_env.run(&["rebuild", "nowhere"]).assert_input_error("nowhere");

    let block = test_env.run(&["compose", "resize these images"]).stdout;
    assert!(block.contains(&format!("(read {})", test_env.path("more/resize-images/SKILL.md").display())));
    assert_eq!(get_top_skill(&test_env, "bookkeeping invoicing"), "pdf-forms");
    assert_eq!(test_env.run_json(&["rebuild", "--forget"], 0)["skills"], 5);
    assert_eq!(get_top_skill(&test_env, "bookkeeping invoicing"), "");
}

#[test]
fn invalid_skill_is_reported_once_and_corrupt_index_is_rebuilt() {
    let test_env = add_skill_library(TestEnvironment::new());
    test_env.write(&format!("{SKILLS_DIRECTORY}/binary/SKILL.md"), b"\xff\x00\xfe");
    let [first, second] = [0, 1].map(|_| test_env.run(&["compose", MERGE_QUERY]).assert_exit_code(0));
    assert!(first.stderr.contains("binary/SKILL.md") && second.stderr.is_empty(), "{first:?} {second:?}");
    assert_eq!(test_env.run_json(&["info"], 0)["problems"].as_array().unwrap().len(), 1);

    for (path, _) in test_env.read_tree("state/index").files() {
        test_env.write(&format!("state/index/{}", path.display()), "damaged");
    }
    assert_eq!(test_env.run(&["compose", MERGE_QUERY]).assert_exit_code(0).stdout, first.stdout);
}

#[test]
fn feedback_updates_usage_and_ranking_without_logging_the_query() {
    let test_env = TestEnvironment::new();
    for name in ["alder", "birch"] {
        write_skill(
            &test_env,
            &format!("{SKILLS_DIRECTORY}/{name}"),
            "Merge several PDF documents into one.",
        );
    }
    assert_eq!(
        list_skill_names(&test_env.run_json(&["compose", MERGE_QUERY, "--turn", "t1"], 0)),
        ["alder", "birch"]
    );
    test_env.run_json(&["feedback", "t1", "--loaded", "alder", "--outcome", "failure"], 0);
    let usage = &test_env.run_json(&["info"], 0)["usage"];
    let alder = &usage["skills"]["alder"];
    assert_eq!(
        json!([usage["turns"], alder["offered"], alder["loaded"], alder["failed"]]),
        json!([1, 1, 1, 1])
    );
    assert_eq!(get_top_skill(&test_env, MERGE_QUERY), "birch");
    assert!(!test_env.read("state/usage.jsonl").contains("PDF"));
}

#[test]
fn kept_skill_is_served_as_in_its_trial_until_edited() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = add_skill_library(sums::create_environment(&model));
    test_env.run_json(&["gate", "adder", "--task", "task", "--save"], 0);

    let result = test_env.run_json(&["compose", sums::PROMPT], 0);
    let directory = test_env.skills_directory().join("forged/adder");
    let served_block =
        result["block"].as_str().unwrap().replace(directory.to_str().unwrap(), "/skills/adder");
    let trial_request =
        model.requests().into_iter().find(|request| request.skill_command().is_some()).unwrap();
    assert_eq!(trial_request.prompt(), format!("{}\n\n{served_block}", sums::PROMPT));

    test_env.write(&format!("{SKILLS_DIRECTORY}/forged/adder/scripts/add.sh"), sums::INCORRECT_COMMAND);
    let edited = &test_env.run_json(&["compose", sums::PROMPT], 0)["skills"][0];
    assert_eq!(json!([edited["standing"], edited["inline"]]), json!(["edited", false]));
}

#[test]
fn retrieval_can_be_disabled() {
    let disabled_env =
        add_skill_library(TestEnvironment::new().with_variable("SKILL_RETRIEVER_DISABLE", "1"));
    assert_eq!(disabled_env.run_json(&["compose", MERGE_QUERY, "--llm"], 0)["skills"], json!([]));

    let test_env = add_skill_library(TestEnvironment::new());
    test_env.write("state/config.yaml", "retrieval: false\n");
    assert_eq!(get_top_skill(&test_env, MERGE_QUERY), "");
    assert_eq!(
        get_top_skill(&test_env.with_variable("SKILL_RETRIEVER_DISABLE", "0"), MERGE_QUERY),
        "pdf-merge"
    );
}
