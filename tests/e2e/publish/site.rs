//! The static site directory and its two indexes.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};

use super::{PUBLISHED_SKILL, create_proven_environment, gate_and_save, publish_skill};
use crate::support::{CommandOutput, TestEnvironment, sums};

fn read_index(test_env: &TestEnvironment, directory: &str) -> Value {
    serde_json::from_str(&test_env.read(&format!("site/.well-known/{directory}/index.json"))).unwrap()
}

#[test]
fn both_indexes_list_the_published_files_and_publishing_is_idempotent() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    let foreign_entry = json!({"name": "theirs", "description": "Not ours.", "files": ["SKILL.md"]});
    test_env.write(
        "site/.well-known/skills/index.json",
        format!("\u{feff}{}\r\n", json!({"skills": [foreign_entry]})),
    );
    let first = publish_skill(&test_env, "site", &[]);
    assert!(!first.to_string().contains("http"), "the output must contain no URL");

    let files = ["SKILL.md", "evals/evidence.json", "scripts/add.sh"];
    let expected_entry = json!({"name": "adder", "description": "Add up numbers.", "files": files});
    assert_eq!(read_index(&test_env, "skills")["skills"], json!([foreign_entry, expected_entry]));
    assert_eq!(test_env.read(&format!("{PUBLISHED_SKILL}/SKILL.md")), super::PORTABLE_DOCUMENT);

    let entry = &read_index(&test_env, "agent-skills")["skills"][0];
    let unpack = r#"mkdir unpacked && tar -xzf "$0" -C unpacked && sha256sum < "$0""#;
    let archive = format!("site/.well-known/agent-skills/{}", entry["url"].as_str().unwrap());
    let output = CommandOutput::from(
        Command::new("sh").args(["-c", unpack, &archive]).current_dir(test_env.path("")).output().unwrap(),
    );
    assert_eq!(entry["digest"], format!("sha256:{}", &output.assert_exit_code(0).stdout[..64]));
    assert_eq!(test_env.read_tree("unpacked"), test_env.read_tree(PUBLISHED_SKILL));

    let list_inodes = || {
        let paths = first["paths"].as_array().unwrap().iter();
        paths.map(|path| std::fs::metadata(path.as_str().unwrap()).unwrap().ino()).collect::<Vec<_>>()
    };
    let before = (test_env.read_tree("site"), list_inodes());
    assert_eq!(
        (&first["changed"], &publish_skill(&test_env, "site", &[])["changed"]),
        (&json!(true), &json!(false))
    );
    assert_eq!((test_env.read_tree("site"), list_inodes()), before);

    gate_and_save(&test_env, &format!("{} # again", sums::CORRECT_COMMAND));
    publish_skill(&test_env, "site", &[]);
    assert!(test_env.read(&format!("{PUBLISHED_SKILL}/scripts/add.sh")).contains("again"));
    let updated_index = read_index(&test_env, "agent-skills");
    assert!(
        updated_index["skills"].as_array().unwrap().len() == 1
            && updated_index["skills"][0]["digest"] != entry["digest"]
    );
}

#[test]
fn corrupt_index_and_foreign_skill_are_not_overwritten() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    for (file, contents, cause) in [
        ("agent-skills/index.json", "{\"skills\": [", "index.json: EOF"),
        ("agent-skills/index.json", "{\"skills\": []}", "not version 0.2.0"),
        ("skills/adder/SKILL.md", "Mine.", "did not publish"),
    ] {
        let _ = std::fs::remove_dir_all(test_env.path("site"));
        let before = test_env.write(&format!("site/.well-known/{file}"), contents).read_tree("site");
        test_env.run(&["publish", "adder", "--to", "site", "--yes"]).assert_input_error(cause);
        assert_eq!(test_env.read_tree("site"), before);
    }
}

#[test]
fn hermes_index_omits_a_task_with_binary_files() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    test_env.write("task/cases/c01/input/logo.png", b"\x89PNG\xff");
    assert!(
        publish_skill(&test_env, "site", &["--with-task"])["notes"]
            .to_string()
            .contains("Hermes will not install the task")
    );
    assert_eq!(read_index(&test_env, "skills")["skills"][0]["files"].as_array().unwrap().len(), 3);
}
