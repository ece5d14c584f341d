//! `--record`, `--replay`, and the demo, which replays a recording.

use serde_json::json;

use crate::support::{ScriptedModel, TestEnvironment, sums};

#[test]
fn demo_keeps_one_skill_and_discards_another_without_a_model() {
    let test_env = TestEnvironment::new();
    let output = test_env.run(&["demo"]).assert_exit_code(0);
    for expected_text in [
        "a recording of HuggingFaceTB/",
        "bundled example",
        "KEPT  csv-totals",
        "DISCARDED  quick-totals",
        "Its first failure, seed-108: totals.csv: row",
    ] {
        assert!(output.stdout.contains(expected_text), "{}", output.stdout);
    }
    assert_eq!(test_env.run_json(&["demo"], 0)["installed"], json!(["csv-totals"]));
    assert!(
        test_env.read_tree("home").0.is_empty()
            && test_env.read_tree("tmp").0.is_empty()
            && !test_env.path("state").exists()
    );
}

#[test]
fn replay_calls_no_model_and_reports_a_recording_mismatch() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = sums::create_environment(&model);
    let run_gate = |flag: &str, code| {
        test_env.run_json(&["gate", "adder", "--task", "task", flag, "replies.jsonl"], code)
    };

    let recorded = run_gate("--record", 0);
    let request_count = model.requests().len();
    let replayed = run_gate("--replay", 0);
    assert_eq!((&replayed["cases"], &replayed["replayed"]), (&recorded["cases"], &json!(true)));
    assert_eq!(model.requests().len(), request_count);

    let get_replay_failure = || run_gate("--replay", 4)["reason"].as_str().unwrap().to_owned();
    sums::write_skill(&test_env, "adder", &format!("{}; echo more", sums::CORRECT_COMMAND));
    assert!(get_replay_failure().contains("no longer matches its recording"));
    test_env.write("adder/SKILL.md", test_env.read("adder/SKILL.md") + "Be quick.\n");
    assert!(get_replay_failure().contains("no longer matches its recording"));
}
