//! Publishing to a local bare repository as the tap. Only `gh` is mocked, because it needs GitHub.

use std::process::Command;

use serde_json::json;

use super::{create_proven_environment, gate_and_save, publish_skill};
use crate::support::{CommandOutput, TestEnvironment, sums};

/// Runs `line` in the environment's root directory, without the user's git configuration.
pub fn run_shell(test_env: &TestEnvironment, line: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", line]).current_dir(test_env.path("")).env_clear();
    command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", test_env.path("home"));
    CommandOutput::from(command.output().unwrap()).assert_exit_code(0).stdout.trim().to_owned()
}

/// Creates a tap that contains `files`, and a mock `gh` that logs its arguments and runs `gh_script`.
fn create_tap_environment(files: &[(&str, &str)], gh_script: &str) -> TestEnvironment {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    for (path, contents) in files {
        test_env.write(&format!("work/{path}"), contents);
    }
    run_shell(&test_env, "git init -q --bare -b main tap.git; cd work; git init -q -b main; git add -f .");
    run_shell(
        &test_env,
        "cd work; git -c user.name=a -c user.email=a@example.com commit -qm Start; git push -q ../tap.git main",
    );
    test_env.write_script("bin/gh", &format!("echo \"$1 $2 $3 $4 $5 $6\" >> \"$HOME/gh.log\"\n{gh_script}"));
    let path = format!("{}:/usr/local/bin:/usr/bin:/bin", test_env.path("bin").display());
    test_env.with_variable("PATH", &path)
}

#[test]
fn repeated_publish_creates_one_branch_and_one_pull_request() {
    const PULL_REQUEST_URL: &str = "https://github.example/o/r/pull/7";
    let test_env = create_tap_environment(
        &[("README.md", "A tap."), (".gitignore", "*.sh\n")],
        &format!("echo {PULL_REQUEST_URL}"),
    );
    let main = run_shell(&test_env, "git -C tap.git rev-parse main");
    let first = publish_skill(&test_env, "tap.git", &["--with-task"]);
    let branch = first["branch"].as_str().unwrap();
    assert_eq!((&first["changed"], &first["pull_request"]), (&json!(true), &json!(PULL_REQUEST_URL)));
    assert_eq!(
        run_shell(&test_env, &format!("git -C tap.git rev-parse main {branch}^")),
        format!("{main}\n{main}")
    );
    assert_eq!(first["commit"], run_shell(&test_env, &format!("git -C tap.git rev-parse {branch}")));

    let refs = run_shell(&test_env, "git -C tap.git show-ref");
    let second = publish_skill(&test_env, "tap.git", &["--with-task"]);
    assert_eq!((&second["changed"], &second["pull_request"]), (&json!(false), &json!(PULL_REQUEST_URL)));
    assert_eq!(run_shell(&test_env, "git -C tap.git show-ref"), refs);
    let expected_gh_calls =
        format!("pr create --base main --head {branch}\npr list --head {branch} --state all\n");
    assert_eq!(test_env.read("home/gh.log"), expected_gh_calls);

    run_shell(&test_env, &format!("git -C tap.git branch -M {branch} main; git clone -q tap.git clone"));
    assert_eq!(test_env.read("clone/README.md"), "A tap.");
    assert_eq!(test_env.read("clone/skills/adder/scripts/add.sh"), test_env.read("adder/scripts/add.sh"));
    assert_eq!(test_env.read("clone/skills/adder/SKILL.md"), super::PORTABLE_DOCUMENT);
    let merged = publish_skill(&test_env, "tap.git", &["--with-task"]);
    assert_eq!((&merged["changed"], &merged["branch"]), (&json!(false), &json!("main")));

    test_env.write("adder/scripts/helper.sh", "");
    gate_and_save(&test_env, &format!("{} # again", sums::CORRECT_COMMAND));
    let update = publish_skill(&test_env, "tap.git", &[])["branch"].as_str().unwrap().to_owned();
    let files =
        run_shell(&test_env, &format!("git -C tap.git ls-tree -r --name-only {update} skills/adder/evals"));
    assert_eq!(
        files, "skills/adder/evals/evidence.json",
        "an update must remove the previous version's task"
    );
    let document = run_shell(&test_env, &format!("git -C tap.git show {update}:skills/adder/SKILL.md"));
    assert!(document.starts_with("---\n# Files: scripts/helper.sh\n"), "{document}");
    test_env.run_json(&["gate", "clone/skills/adder"], 0);
}

#[test]
fn gh_failure_keeps_the_branch_and_prints_no_url() {
    let test_env = create_tap_environment(&[("README.md", "A tap.")], "echo 'not a GitHub host' >&2; exit 1");
    let output = test_env.run(&["publish", "adder", "--to", "tap.git", "--yes"]).assert_exit_code(0);
    assert!(
        output.stdout.contains("No pull request was opened: gh pr failed: not a GitHub host"),
        "{}",
        output.stdout
    );
    assert!(!output.stdout.contains("http"));
    assert!(run_shell(&test_env, "git -C tap.git branch").contains("skill-forge/adder-"));
}

#[test]
fn empty_repository_gets_the_skill_on_its_default_branch() {
    let test_env = create_proven_environment(sums::CORRECT_COMMAND);
    let git_directory = test_env.path("hooked.git").display().to_string();
    let test_env = test_env.with_variable("GIT_DIR", &git_directory);
    run_shell(&test_env, "git init -q --bare -b trunk tap");
    assert_eq!(publish_skill(&test_env, "tap", &[])["branch"], "trunk");
    assert_eq!(publish_skill(&test_env, "tap", &[])["changed"], false);
    assert_eq!(run_shell(&test_env, "git -C tap log --format=%s"), "Publish the skill adder");
    assert!(!test_env.path("hooked.git").exists());
}

#[test]
fn foreign_skill_and_missing_repository_are_reported() {
    let test_env = create_tap_environment(&[("skills/adder/SKILL.md", "Mine.")], "");
    test_env.run(&["publish", "adder", "--to", "tap.git", "--yes"]).assert_input_error("did not publish");
    assert_eq!(run_shell(&test_env, "git -C tap.git branch"), "* main");
    let error_document = test_env.run_json(&["publish", "adder", "--to", "missing.git", "--yes"], 4);
    assert!(error_document["error"].as_str().unwrap().starts_with("git clone failed"), "{error_document}");
}
