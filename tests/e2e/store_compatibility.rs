//! Every later version must read all of a store that version 0.1 wrote.
//!
//! `fixtures/store-v1` was generated with a scripted model, with its paths rewritten to `/example`. Never
//! regenerate it: add a new fixture for a new format.

use forge_util::tree::Tree;
use serde_json::{Value, json};

use crate::support::{ScriptedModel, TestEnvironment, get_repository_root, sums};

fn collect_field(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn with_version_1_store(test_env: TestEnvironment) -> TestEnvironment {
    let fixture = get_repository_root().join("fixtures/store-v1");
    for (source, destination) in [("state", test_env.path("state")), ("skills", test_env.skills_directory())]
    {
        Tree::read(&fixture.join(source), u64::MAX / 2, |_| true).unwrap().write(&destination).unwrap();
    }
    test_env
}

#[test]
fn a_skill_from_a_sessions_commands_is_stale_until_it_is_forged_again() {
    let test_env =
        with_version_1_store(TestEnvironment::with_model(&ScriptedModel::start(sums::respond_as_agent)));
    sums::write_task(&test_env, "task", 40);
    let assert_stale = |is_stale: bool| {
        let status = test_env.run_json(&["status"], 0);
        assert_eq!(collect_field(&status["skills"], "outdated"), json!([false, is_stale]));
        assert_eq!(
            collect_field(&status["stale"], "name"),
            json!(Vec::from_iter(is_stale.then_some("totals")))
        );
        assert_eq!(test_env.run(&["show", "totals"]).stdout.starts_with("totals: stale"), is_stale);
        let offer = test_env.run_json(&["compose", sums::PROMPT], 0)["skills"][0].take();
        assert_eq!((&offer["name"], &offer["inline"]), (&json!("totals"), &json!(!is_stale)));
    };
    assert_stale(true);
    test_env.run_json(&["gate", "home/.hermes/skills/forged/totals", "--task", "task"], 0);
    assert_stale(true);
    assert_eq!(test_env.run_json(&["audit"], 0)["model_calls"], 0);
    test_env.run_json(&["forge", "totals", "--task", "task"], 0);
    assert_stale(false);
}

#[test]
fn version_1_store_is_fully_readable() {
    let test_env = with_version_1_store(TestEnvironment::new());

    let status = test_env.run_json(&["status", "--last", "100"], 0);
    assert_eq!(collect_field(&status["skills"], "name"), json!(["adder", "totals"]));
    assert_eq!(collect_field(&status["skills"], "standing"), json!(["unproven", "proven"]));
    assert_eq!(collect_field(&status["drafts"], "name"), json!(["idle"]));
    assert_eq!(
        status["ledger"].as_array().unwrap().len(),
        test_env.read("state/ledger.jsonl").lines().count()
    );
    assert_eq!(test_env.run_json(&["show", "totals"], 0)["evidence"]["verdict"], "kept");
    assert_eq!(test_env.run_json(&["compose", "Add up numbers.txt"], 0)["skills"][0]["name"], "totals");

    for kind in ["runs", "audits", "experiments"] {
        let documents = test_env.read_tree(&format!("state/{kind}"));
        assert!(documents.files().count() > 0, "{kind}");
        for (path, _) in documents.files() {
            test_env
                .run_json(&["report", path.file_stem().unwrap().to_str().unwrap(), "--out", "page.html"], 0);
        }
    }

    test_env.run_json(&["accept", "idle"], 0);
    test_env.run_json(&["rollback", "adder"], 0);
    assert_eq!(test_env.read("home/.hermes/skills/forged/adder/scripts/add.sh"), "echo 1\n");
    assert_eq!(test_env.run_json(&["install", "hermes"], 0)["settings"]["writes"], "admit");
}
