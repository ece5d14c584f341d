//! Multi-round forges, forges with an existing skill for the task, and concurrent forges.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{CommandOutput, MockResponse, ScriptedModel, TestEnvironment, sums};

const FORGE: [&str; 4] = ["forge", "adder", "--task", "task"];

fn create_environment(model: &ScriptedModel) -> TestEnvironment {
    let test_env = TestEnvironment::with_model(model);
    sums::write_task(&test_env, "task", 40);
    test_env
}

fn read_stored_run(test_env: &TestEnvironment, verdict: &Value) -> Value {
    serde_json::from_str(&test_env.read(&format!("state/runs/{}.json", verdict["run"].as_str().unwrap())))
        .unwrap()
}

fn collect_case_names(pairs: &Value) -> BTreeSet<String> {
    pairs.as_array().unwrap().iter().map(|pair| pair["case"].as_str().unwrap().to_owned()).collect()
}

/// Starts a model whose agent passes only with the instructions of draft number `first_correct_draft`.
fn start_improving_model(first_correct_draft: usize) -> ScriptedModel {
    ScriptedModel::start(move |request| {
        if request.has_tools() {
            return MockResponse::from_steps(
                request,
                &[if request.contains(&format!("Method {first_correct_draft}")) {
                    sums::CORRECT_COMMAND
                } else {
                    sums::INCORRECT_COMMAND
                }],
            );
        }
        let draft_number =
            (1..9).find(|draft_number| request.contains(&format!("Method {draft_number}"))).unwrap_or(0) + 1;
        MockResponse::from_text(
            json!({"description": sums::PROMPT, "script": "", "instructions": format!("Method {draft_number}")})
                .to_string(),
        )
    })
}

#[test]
fn each_round_redrafts_from_development_cases_and_uses_new_held_out_cases() {
    let model = start_improving_model(2);
    let test_env = create_environment(&model);
    let verdict = test_env.run_json(&FORGE, 0);
    let run = read_stored_run(&test_env, &verdict);
    let [first, second] = run["trials"].as_array().unwrap().as_slice() else { panic!("{run}") };
    assert_eq!(
        (&first["decision"]["ground"], &second["decision"]["ground"]),
        (&json!("low_quality"), &json!("passes_more"))
    );
    assert!(collect_case_names(&first["pairs"]).is_disjoint(&collect_case_names(&second["pairs"])));

    let redraft_request = model.requests().into_iter().rfind(|request| !request.has_tools()).unwrap();
    assert!(redraft_request.contains(" fails: "));
    for case in collect_case_names(&first["pairs"]).union(&collect_case_names(&second["pairs"])) {
        assert!(
            !redraft_request.contains(&format!("case {case}")),
            "held-out case {case} reached the drafter"
        );
    }
}

#[test]
fn rounds_are_bounded_and_share_an_error_budget_across_reruns() {
    let model = start_improving_model(8);
    let test_env = create_environment(&model);
    let verdict = test_env.run_json(&FORGE, 1);
    let run = read_stored_run(&test_env, &verdict);
    let false_keep_rates: Vec<f64> = run["trials"]
        .as_array()
        .unwrap()
        .iter()
        .map(|trial| trial["false_keep_rate"].as_f64().unwrap())
        .collect();
    assert!(
        false_keep_rates.len() == 3 && false_keep_rates.iter().sum::<f64>() <= 0.05 + 1e-12,
        "{false_keep_rates:?}"
    );
    assert_eq!(test_env.run_json(&FORGE, 1)["model_calls"], 0);
}

#[test]
fn later_gate_excludes_development_cases() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model);
    let forge_verdict = test_env.run_json(&FORGE, 0);
    let gate_verdict =
        test_env.run_json(&["gate", forge_verdict["saved"].as_str().unwrap(), "--task", "task"], 0);
    assert_eq!(collect_case_names(&gate_verdict["cases"]), collect_case_names(&forge_verdict["cases"]));
}

#[test]
fn same_task_under_a_new_name_must_beat_the_installed_skill() {
    let model = ScriptedModel::start(|request| match request.skill_command() {
        Some(command) if request.contains("Look first") => {
            MockResponse::from_steps(request, &["ls", "ls", command])
        }
        _ => sums::respond_as_agent(request),
    });
    let test_env = create_environment(&model);
    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    test_env.write("adder/SKILL.md", test_env.read("adder/SKILL.md") + "Look first.\n");
    test_env.run_json(&["gate", "adder", "--task", "task", "--save"], 0);
    let list_skill_names = || {
        test_env.run_json(&["status"], 0)["skills"]
            .as_array()
            .unwrap()
            .iter()
            .map(|skill| skill["name"].clone())
            .collect::<Value>()
    };

    let output = test_env.run(&["forge", "totals", "--task", "task"]).assert_exit_code(0);
    assert!(
        output.stderr.find("Found adder in the ledger") < output.stderr.find("Draft from"),
        "{}",
        output.stderr
    );
    assert_eq!(list_skill_names(), json!(["totals"]));

    assert_eq!(test_env.run_json(&["forge", "summer", "--task", "task"], 1)["ground"], "no_gain");
    assert_eq!(list_skill_names(), json!(["totals"]));
}

#[test]
fn skill_named_in_agent_memory_is_used_as_the_baseline() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model);
    let directory = "home/.hermes/skills/abacus";
    test_env.write(
        &format!("{directory}/SKILL.md"),
        "---\nname: abacus\ndescription: Arithmetic.\n---\nbash ${HERMES_SKILL_DIR}/go.sh",
    );
    test_env.write(&format!("{directory}/go.sh"), sums::CORRECT_COMMAND);
    let memory = "Likes tea, memory-canary.\n§\nTo add up numbers.txt into sum.txt, use the abacus skill.\n";
    test_env.write("home/.hermes/memories/MEMORY.md", memory);
    let output = test_env.run(&FORGE).assert_exit_code(1);
    assert!(output.stderr.contains("Found abacus in the agent's memory"), "{}", output.stderr);
    assert!(!model.requests().iter().any(|request| request.contains("memory-canary")));
}

#[test]
fn description_with_a_late_trigger_is_rewritten() {
    let long_description =
        format!("This dependable and carefully tested helper is here whenever you have to: {}", sums::PROMPT);
    let model = ScriptedModel::start(move |request| match request.has_tools() {
        true => MockResponse::from_steps(
            request,
            &[if request.contains("Use awk") { sums::CORRECT_COMMAND } else { sums::INCORRECT_COMMAND }],
        ),
        false => MockResponse::from_text(
            json!({"description": long_description, "script": "", "instructions": "Use awk."}).to_string(),
        ),
    });
    let test_env = create_environment(&model);
    test_env.run_json(&FORGE, 0);
    assert!(
        test_env
            .read("home/.hermes/skills/forged/adder/SKILL.md")
            .contains("description: \"Adder: Add up numbers.txt")
    );
}

#[test]
fn concurrent_forges_install_one_complete_skill_per_name() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = create_environment(&model);
    for (directory, note) in [("one", "# one"), ("two", "# two")] {
        sums::write_skill(&test_env, directory, &format!("{} {note}", sums::CORRECT_COMMAND));
    }
    let commands = [
        &["gate", "one", "--task", "task", "--save"][..],
        &["gate", "two", "--task", "task", "--save"],
        &FORGE,
    ];
    let children = commands.map(|args| {
        test_env.create_command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    let outputs = children.map(|child| CommandOutput::from(child.wait_with_output().unwrap()));
    assert_eq!(
        outputs.iter().filter(|output| output.exit_code == 0).count(),
        1,
        "exactly one process must keep its skill: {outputs:?}"
    );

    let status = test_env.run_json(&["status"], 0);
    assert_eq!(
        (status["skills"].as_array().unwrap().len(), &status["skills"][0]["standing"]),
        (1, &json!("proven"))
    );
    assert!(
        test_env.read("state/ledger.jsonl").lines().all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
}

#[test]
fn killed_command_leaves_a_complete_tracked_version() {
    let test_env = TestEnvironment::new();
    for version in ["one", "two"] {
        sums::write_skill(&test_env, version, "true");
        for file in 0..20 {
            test_env.write(&format!("{version}/data/{file}"), version);
        }
    }
    let start = Instant::now();
    test_env.run_json(&["accept", "./one"], 0);
    let (run_duration, complete_versions) = (
        start.elapsed().max(Duration::from_millis(20)),
        ["one", "two"].map(|version| test_env.read_tree(version)),
    );
    let commands = [
        ["accept", "./two"],
        ["retire", "adder"],
        ["rollback", "adder"],
        ["accept", "./one"],
        ["accept", "./two"],
    ];
    for (args, step) in commands.iter().cycle().zip(0..40) {
        let mut child =
            test_env.create_command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(run_duration * step / 30);
        child.kill().unwrap();
        child.wait().unwrap();

        let directory = "home/.hermes/skills/forged/adder";
        assert!(
            !test_env.path(directory).exists() || complete_versions.contains(&test_env.read_tree(directory)),
            "after {args:?}"
        );
        assert_ne!(test_env.run_json(&["status"], 0)["skills"][0]["standing"], "edited", "after {args:?}");
    }
    test_env.run_json(&["accept", "./one"], 0);
    assert_eq!(
        test_env.skills_directory().join("forged").read_dir().unwrap().count(),
        1,
        "nothing staged is left"
    );
}
