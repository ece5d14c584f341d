//! Full, read-only and corrupt storage, and file permissions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::{GATE, INSTALLED_SKILL, add_fixtures, write_skill_version};
use crate::support::{CommandOutput, ScriptedModel, TestEnvironment, sums};

/// Runs `script` under bubblewrap with `mounts` applied and the binary as `$0`.
fn run_with_mounts(test_env: &TestEnvironment, mounts: &[&str], script: &str) -> CommandOutput {
    let binary = test_env.create_command(&[]);
    let mut bwrap = Command::new("bwrap");
    bwrap.env_clear().envs(binary.get_envs().filter_map(|(name, value)| Some((name, value?))));
    bwrap.current_dir(test_env.path("")).args(["--dev-bind", "/", "/"]).args(mounts);
    bwrap.args(["sh", "-c", script]).arg(binary.get_program()).output().unwrap().into()
}

fn create_directory(test_env: &TestEnvironment, directory: &str) -> String {
    fs::create_dir_all(test_env.path(directory)).unwrap();
    test_env.path(directory).display().to_string()
}

#[test]
fn full_disk_preserves_the_installed_version() {
    for full_directory in ["state", "home/.hermes"] {
        let test_env = TestEnvironment::new();
        if !test_env.has_native_sandbox() {
            return;
        }
        write_skill_version(&test_env, "old", 1);
        write_skill_version(&test_env, "new", 2);
        let script = format!(
            "$0 accept ./old || exit; cat /dev/zero > {full_directory}/filler 2> /dev/null; $0 accept ./new; refused=$?
             cp -r {INSTALLED_SKILL} after; rm {full_directory}/filler; $0 accept ./new && exit $refused"
        );
        let output = run_with_mounts(
            &test_env,
            &["--size", "1000000", "--tmpfs", &create_directory(&test_env, full_directory)],
            &script,
        )
        .assert_exit_code(4);
        assert!(output.stderr.contains("No space left"), "{}", output.stderr);
        assert_eq!(test_env.read_tree("after"), test_env.read_tree("old"));
    }
}

#[test]
fn read_only_directory_is_reported_before_any_model_call() {
    for read_only in ["state", "home"] {
        let model = ScriptedModel::start(sums::respond_as_agent);
        let test_env = add_fixtures(TestEnvironment::with_model(&model));
        if !test_env.has_native_sandbox() {
            return;
        }
        let directory = create_directory(&test_env, read_only);
        let script = format!("$0 status > /dev/null && $0 {}", GATE.join(" "));
        let output =
            run_with_mounts(&test_env, &["--ro-bind", &directory, &directory], &script).assert_exit_code(4);
        assert!(output.stderr.contains(&directory), "{}", output.stderr);
        assert!(model.requests().is_empty());
    }
}

fn truncate_files(test_env: &TestEnvironment, directory: &str) {
    let tree = test_env.read_tree(directory);
    assert!(tree.files().count() > 0, "{directory}");
    for (path, bytes) in tree.files() {
        fs::write(test_env.path(directory).join(path), &bytes[..bytes.len() / 2]).unwrap();
    }
}

#[test]
fn corrupt_index_episode_or_ledger_tail_loses_no_stored_data() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = add_fixtures(TestEnvironment::with_model(&model));
    let get_top_skill =
        || test_env.run_json(&["compose", "add up these numbers", "--all"], 0)["skills"][0]["name"].take();
    test_env.run_json(&GATE, 0);
    assert_eq!(get_top_skill(), "adder");

    truncate_files(&test_env, "state/index");
    truncate_files(&test_env, "state/episodes");
    test_env.write("state/ledger.jsonl", test_env.read("state/ledger.jsonl") + r#"{"version":1,"at":"20"#);
    assert_eq!(get_top_skill(), "adder");
    test_env.run_json(&GATE, 0);
    assert_eq!(test_env.run_json(&["status"], 0)["ledger"].as_array().unwrap().len(), 4);
}

#[test]
fn corrupt_component_cache_is_recompiled() {
    let test_env = add_fixtures(TestEnvironment::new().with_variable("SKILL_FORGE_CACHE", "cache"));
    test_env
        .write("done/sum.txt", "108")
        .write("done/numbers.txt", test_env.read("task/cases/c01/input/numbers.txt"));
    let check = ["check", "--task", "task", "--case", "c01", "--workspace", "done"];
    test_env.run(&check).assert_exit_code(0);
    truncate_files(&test_env, "cache");
    assert!(test_env.run(&check).assert_exit_code(0).stderr.contains("Compiling expect"));
}

#[test]
fn state_directory_entries_are_owner_only() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    // The user may have created the state directory with permissive modes.
    let test_env = add_fixtures(TestEnvironment::with_model(&model));
    fs::create_dir(test_env.path("state")).unwrap();
    for args in [&GATE[..], &["compose", "add up numbers"], &["snapshot", "task"]] {
        test_env.run_json(args, 0);
    }
    for entry in test_env.path("state").read_dir().unwrap().flatten() {
        let metadata = entry.metadata().unwrap();
        assert!(metadata.permissions().mode() & 0o077 == 0 || metadata.len() == 0, "{:?}", entry.file_name());
    }
}
