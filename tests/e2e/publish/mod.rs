//! `publish`: which skills and files are published, and which are withheld.

mod clients;
mod site;
mod tap;

use serde_json::{Value, json};

use crate::support::{ScriptedModel, TestEnvironment, build_turn, create_github_token, sums};

const PUBLISHED_SKILL: &str = "site/.well-known/skills/adder";

/// The SKILL.md of `adder`, as it is published.
const PORTABLE_DOCUMENT: &str = "---\nname: adder\ndescription: Add up numbers.\n---\nRun this:\n\nbash scripts/add.sh\n\n\
    The paths of this skill's files are relative to the directory of this SKILL.md. Put that directory in front of them, \
    and run commands from the directory that holds the user's files.\n";

/// Creates an environment in which `adder`, with `script`, is kept and installed.
fn create_proven_environment(script: &str) -> TestEnvironment {
    let test_env = TestEnvironment::with_model(&ScriptedModel::start(sums::respond_as_agent));
    sums::write_task(&test_env, "task", 30);
    gate_and_save(&test_env, script);
    test_env
}

fn gate_and_save(test_env: &TestEnvironment, script: &str) -> Value {
    let _ = std::fs::remove_dir_all(test_env.skills_directory().join("forged"));
    sums::write_skill(test_env, "adder", script);
    test_env.run_json(&["gate", "adder", "--task", "task", "--save"], 0)
}

fn publish_skill(test_env: &TestEnvironment, target: &str, extra_args: &[&str]) -> Value {
    test_env.run_json(&[&["publish", "adder", "--to", target, "--yes"], extra_args].concat(), 0)
}

/// Asserts that publishing `skill` exits with code 2 and writes nothing. Returns stdout and stderr.
#[track_caller]
fn get_publish_error(test_env: &TestEnvironment, skill: &str, extra_args: &[&str]) -> String {
    let output = test_env
        .run(&[&["publish", skill, "--to", "nowhere", "--yes"], extra_args].concat())
        .assert_exit_code(2);
    assert!(!test_env.path("nowhere").exists());
    output.stdout + &output.stderr
}

#[test]
fn only_a_kept_unedited_skill_is_published() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    assert!(get_publish_error(&test_env, "other", &[]).contains("no installed skill is named"));

    sums::write_skill(&test_env, "wrong/adder", sums::INCORRECT_COMMAND);
    test_env.run_json(&["gate", "wrong/adder", "--task", "task"], 1);
    assert!(get_publish_error(&test_env, "wrong/adder", &[]).contains("was not kept"));

    let script = "home/.hermes/skills/forged/adder/scripts/add.sh";
    let original_script = test_env.read(script);
    test_env.write(script, format!("{original_script}# tidied\n"));
    assert!(get_publish_error(&test_env, "adder", &[]).contains("was edited after it was kept"));

    test_env.write(script, original_script);
    let run = format!(
        "state/runs/{}.json",
        test_env.run_json(&["status"], 0)["skills"][0]["run"].as_str().unwrap()
    );
    test_env.write(&run, test_env.read(&run).replace(r#""passed":true"#, r#""passed":false"#));
    assert!(get_publish_error(&test_env, "adder", &[]).contains("quality of 0.00, below 0.8"));

    test_env.run_json(&["retire", "adder"], 0);
    assert!(get_publish_error(&test_env, "./adder", &[]).contains("was retired"));
}

#[test]
fn without_confirmation_publish_only_previews_the_files() {
    let test_env = create_proven_environment(&format!("{} # \x1b[2J", sums::CORRECT_COMMAND));
    let output = test_env.run(&["publish", "adder", "--to", "site", "--with-task"]).assert_exit_code(2);
    assert!(output.stderr.contains("--yes") && !test_env.path("site").exists());
    assert!(output.stdout.contains(sums::CORRECT_COMMAND) && !output.stdout.contains('\x1b'));

    publish_skill(&test_env, "site", &["--with-task"]);
    for (path, bytes) in test_env.read_tree(PUBLISHED_SKILL).files() {
        assert!(output.stdout.contains(&format!("{} ({} bytes)", path.display(), bytes.len())), "{path:?}");
    }
}

#[test]
fn secrets_and_personal_data_block_publishing() {
    let test_env = create_proven_environment(&format!("{} # ask kim@mail.co.uk", sums::CORRECT_COMMAND))
        .with_variable("USER", "kimberly");
    assert!(
        get_publish_error(&test_env, "adder", &[])
            .contains("scripts/add.sh holds an e-mail address (kim@mail.co.uk), on line 1")
    );
    publish_skill(&test_env, "site", &["--allow", "kim@mail.co.uk"]);

    gate_and_save(&test_env, sums::CORRECT_COMMAND);
    let token = create_github_token();
    for (file, contents, cause) in [
        ("notes.txt", format!("a\n{token}"), "notes.txt holds a secret"),
        (".env", "A=1".into(), "is a file of keys"),
        ("notes.txt", format!("{}/x", test_env.path("home").display()), "your home folder"),
        ("kimberly.txt", String::new(), "your user name"),
    ] {
        let path = format!("task/cases/c01/input/{file}");
        test_env.write(&path, contents);
        let error_output = get_publish_error(&test_env, "adder", &["--with-task", "--allow", "ghp_"]);
        assert!(error_output.contains(cause) && !error_output.contains(&token), "{error_output}");
        std::fs::remove_file(test_env.path(&path)).unwrap();
    }
    for (python_code, cause) in [
        (format!("zipped('a.zip', notes_txt='{token}')"), "a.zip/notes.txt holds a secret"),
        ("zipped('a.zip', b_zip='PK\\3\\4')".into(), "a.zip/b.zip is an archive that cannot be searched"),
        ("zipped('a.zip', _env='A=1')".into(), "a.zip/.env is a file of keys"),
        ("zipped('a.zip', a='1'); open('a.zip', 'r+').truncate(20)".into(), "cannot be searched"),
    ] {
        crate::archives::run_python(&test_env, "task/cases/c01/input", &python_code);
        let error_output = get_publish_error(&test_env, "adder", &["--with-task"]);
        assert!(error_output.contains(cause), "{error_output}");
    }
}

#[test]
fn skill_published_with_its_task_can_be_gated_elsewhere() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    let evidence = publish_skill(&test_env, "site", &[])["evidence"].clone();
    assert_eq!(
        [&evidence["verdict"], &evidence["quality"], &evidence["model"], &evidence["task"]["included"]],
        [&json!("kept"), &json!(1.0), &json!("scripted"), &json!(false)]
    );
    assert_eq!(test_env.read_tree(&format!("{PUBLISHED_SKILL}/evals")).files().count(), 1);

    publish_skill(&test_env, "site", &["--with-task"]);
    let other_env = TestEnvironment::with_model(&ScriptedModel::start(sums::respond_as_agent));
    test_env.read_tree(PUBLISHED_SKILL).write(&other_env.path("adder")).unwrap();
    assert_eq!(other_env.run_json(&["gate", "adder"], 0)["hash"], evidence["hash"]);
    assert_eq!(evidence["tested_hash"], test_env.run_json(&["status"], 0)["skills"][0]["hash"]);
    assert_eq!(other_env.read("adder/SKILL.md"), PORTABLE_DOCUMENT);

    test_env.write("task/task.yaml", test_env.read("task/task.yaml") + "settings: {order: any}\n");
    assert!(
        get_publish_error(&test_env, "adder", &["--with-task"]).contains("other settings than its trial had")
    );
}

#[test]
fn skill_gated_in_place_is_published_without_its_checker() {
    let test_env = TestEnvironment::with_model(&ScriptedModel::start(sums::respond_as_agent));
    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    test_env.run_json(&["task", "new", "adder/evals"], 0);
    test_env.write("adder/checkers/x.py", test_env.read("adder/evals/check.py"));
    test_env.run_json(&["gate", "adder", "--checker", "adder/checkers/x.py"], 0);
    assert_eq!(
        publish_skill(&test_env, "site", &[])["files"],
        json!(["SKILL.md", "evals/evidence.json", "scripts/add.sh"])
    );
}

#[test]
fn derived_cases_require_separate_consent() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    let session = json!(build_turn(sums::PROMPT, &[(sums::CORRECT_COMMAND, "")]));
    test_env.write("session.json", session.to_string()).write("after/sum.txt", "1020\n");
    test_env.write("before/numbers.txt", "12\n345\n663\n").write("after/numbers.txt", "12\n345\n663\n");
    let derive = "task derive --trace session.json --before before --after after --out derived --offline";
    test_env.run_json(&derive.split(' ').collect::<Vec<_>>(), 0);
    test_env.run_json(&["gate", "adder", "--task", "derived"], 0);

    let partial_publication = publish_skill(&test_env, "site", &["--with-task"]);
    assert_eq!(partial_publication["files"].as_array().unwrap().len(), 3);
    assert!(partial_publication["notes"].to_string().contains("--with-private-cases"));
    let files = publish_skill(&test_env, "site", &["--with-private-cases"])["files"].to_string();
    assert!(
        files.contains("evals/cases/original/input/numbers.txt") && !files.contains("derivation"),
        "{files}"
    );
}

#[test]
fn automatic_publishing_requires_an_opt_in_target() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    let write_config = |extra_keys: &str| {
        test_env.write("state/config.yaml", format!("publish:\n  team: {{to: ../site{extra_keys}}}\n"))
    };
    write_config("");
    assert!(
        gate_and_save(&test_env, sums::CORRECT_COMMAND)["published"] == json!([])
            && !test_env.path("site").exists()
    );

    write_config(", automatic: true");
    let verdict = gate_and_save(&test_env, &format!("{} # kim@mail.co.uk", sums::CORRECT_COMMAND));
    assert!(
        verdict["published"][0]["error"].as_str().unwrap().contains("e-mail")
            && !test_env.path("site").exists()
    );
    assert_eq!(gate_and_save(&test_env, sums::CORRECT_COMMAND)["published"][0]["changed"], true);
    assert_eq!(publish_skill(&test_env, "team", &[])["changed"], false);
}
