//! The screens of a draft from a session, and what its drafter may see.

use serde_json::{Value, json};

use super::model::{Drafter, Scenario, is_script_request};
use super::recorded::{FILTER_COMMAND, TICKETS, create_filter_scenario};
use super::{SKILL_DIRECTORY, forge_session};
use crate::sessions::record_session;
use crate::support::{MockResponse, ScriptedModel, TestEnvironment};

fn forge_filter(test_env: &TestEnvironment, prompt: &str, command: &str) -> Value {
    record_session(test_env, prompt, &[("tickets.csv", TICKETS)], &[command]);
    forge_session(test_env, "session.json")
}

#[test]
fn faulty_script_of_the_model_loses_to_the_lifted_commands() {
    for (extra_line, expected_problem) in [
        ("open('debug.log', 'w')", "debug.log"),
        ("open(sys.argv[1], 'a').write('x')", "tickets.csv"),
        ("sys.exit(3)", "exits with status"),
        ("key = '[REDACTED:token]'", "environment variable"),
        ("# see .outbox.jsonl", "exists only in a trial"),
    ] {
        let scenario = create_filter_scenario();
        let (prompt, solution) = (scenario.prompt.clone(), format!("{}\n{extra_line}", scenario.solution));
        let model = ScriptedModel::start(move |request| match is_script_request(request) {
            true => MockResponse::from_text(solution.as_str()),
            false => scenario.respond(request, Drafter::Unusable),
        });
        let test_env = TestEnvironment::with_model(&model);
        let verdict = forge_filter(&test_env, &prompt, FILTER_COMMAND);
        let drafts = &verdict["drafts"];
        assert!(drafts[0]["problems"].to_string().contains(expected_problem), "{extra_line}: {drafts}");
        assert_eq!(
            (&verdict["verdict"], &drafts[1]["origin"]),
            (&json!("kept"), &json!("session")),
            "{verdict}"
        );
        assert!(!test_env.path(&format!("{SKILL_DIRECTORY}/scripts/task.py")).exists());

        for request in model.requests().iter().filter(|request| is_script_request(request)) {
            for held_out in verdict["cases"].as_array().unwrap() {
                assert!(!request.contains(&format!("case {} ", held_out["case"].as_str().unwrap())));
            }
        }
    }
}

#[test]
fn paraphrase_finds_the_skill_and_a_look_alike_does_not_inline_it() {
    let scenario = create_filter_scenario();
    let prompt = scenario.prompt.clone();
    let (paraphrase, look_alike) =
        ("pull out the issues assigned to one person", "Delete the rows of tickets.csv whose owner is ines.");
    let model = ScriptedModel::start(move |request| match request.contains("You document a skill") {
        true => MockResponse::from_text(
            json!({"paraphrases": [paraphrase], "look_alikes": [look_alike]}).to_string(),
        ),
        false => scenario.respond(request, Drafter::Unusable),
    });
    let test_env = TestEnvironment::with_model(&model);
    assert_eq!(forge_filter(&test_env, &prompt, FILTER_COMMAND)["verdict"], "kept");
    let compose =
        |request: &str| test_env.run(&["compose", request, "--json"]).parse_json()["skills"][0].clone();
    assert_eq!(compose(&prompt)["inline"], true);
    assert_eq!(compose(paraphrase)["name"], "learned");
    assert_ne!(compose(look_alike)["inline"], true);
}

#[test]
fn later_session_must_still_pass_the_first() {
    let first = create_filter_scenario();
    let model = first.start_model(Drafter::Competent);
    let test_env = TestEnvironment::with_model(&model);
    assert_eq!(forge_filter(&test_env, &first.prompt, FILTER_COMMAND)["verdict"], "kept");
    let installed = test_env.read_tree(SKILL_DIRECTORY);

    // The second session's files have semicolons, so a script that is fitted to it fails the first session.
    let narrow = first.solution.replace("split(',')", "split(';')");
    let general = first.solution.replace("row.split(',')", "row.replace(';', ',').split(',')");
    let (tickets, command) = (TICKETS.replace(',', ";"), FILTER_COMMAND.replace("-F,", "-F';'"));
    let mut test_env = test_env;
    for (solution, expected_verdict) in [(narrow, "discarded"), (general, "kept")] {
        let model = Scenario { solution, ..first.clone() }.start_model(Drafter::Competent);
        test_env = test_env.with_variable("SF_BASE_URL", &model.url);
        assert_eq!(test_env.read_tree(SKILL_DIRECTORY), installed);
        record_session(&test_env, &first.prompt, &[("tickets.csv", &tickets)], &[&command]);
        let verdict = forge_session(&test_env, "session.json");
        assert_eq!(verdict["verdict"], expected_verdict, "{verdict}");
        assert_eq!(
            verdict["reason"].to_string().contains("an earlier session"),
            expected_verdict == "discarded"
        );
        assert!(
            model
                .requests()
                .iter()
                .any(|request| request.contains("An earlier request that it must also do"))
        );
    }
}
