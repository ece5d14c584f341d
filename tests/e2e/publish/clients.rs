//! Installs published skills with the Hermes installer and checks them with the reference validator.

use super::tap::run_shell;
use super::{create_proven_environment, publish_skill};
use crate::support::{CommandOutput, TestEnvironment, get_repository_root, sums};

/// Installs `adder` into a new Hermes home and returns its directory.
fn install_with_hermes(test_env: &TestEnvironment, kind: &str, source: &str) -> &'static str {
    let mut python = test_env.create_virtualenv_command("hermes", "python");
    python.arg(get_repository_root().join("tests/clients/hermes_install.py")).args([kind, source, "adder"]);
    let output = CommandOutput::from(python.env("HERMES_HOME", test_env.path("other")).output().unwrap())
        .assert_exit_code(0);
    assert!(output.stdout.contains("Installed: adder"), "{}{}", output.stdout, output.stderr);
    CommandOutput::from(
        test_env
            .create_virtualenv_command("hermes", "agentskills")
            .args(["validate", "other/skills/adder"])
            .output()
            .unwrap(),
    )
    .assert_exit_code(0);
    "other/skills/adder"
}

#[test]
#[ignore = "needs Hermes Agent; run by `make test-clients`"]
fn client_installs_from_a_site_and_gates_the_skill_again() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    let publication = publish_skill(&test_env, "site", &["--with-task"]);
    let skill_directory = install_with_hermes(&test_env, "site", "site");
    assert_eq!(test_env.read_tree(skill_directory), test_env.read_tree(super::PUBLISHED_SKILL));
    assert_eq!(test_env.run_json(&["gate", skill_directory], 0)["hash"], publication["evidence"]["hash"]);
}

#[test]
#[ignore = "needs Hermes Agent; run by `make test-clients`"]
fn client_installs_from_a_tap_with_the_script() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    run_shell(&test_env, "git init -q --bare -b main tap.git");
    publish_skill(&test_env, "tap.git", &[]);
    let skill_directory = install_with_hermes(&test_env, "tap", "tap.git");
    assert_eq!(
        test_env.read(&format!("{skill_directory}/scripts/add.sh")),
        test_env.read("adder/scripts/add.sh")
    );
}
