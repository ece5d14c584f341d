//! SIGKILL after seeded delays, and concurrent processes.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use forge_util::tree::Tree;

use super::{INSTALLED_SKILL, add_fixtures, write_skill_version};
use crate::support::{CommandOutput, ScriptedModel, TestEnvironment, sums};

const KILL_COUNT: u8 = 40;

/// Runs `args` `KILL_COUNT` times and kills each run after a seeded fraction of its uninterrupted duration.
/// Calls `prepare` before every run and `check` after every kill.
fn kill_repeatedly(
    test_env: &TestEnvironment,
    args: &[&str],
    mut prepare: impl FnMut(usize),
    mut check: impl FnMut(usize),
) {
    let uninterrupted_durations = (0..2).map(|round| {
        prepare(round);
        let start = Instant::now();
        test_env.run(args).assert_exit_code(0);
        start.elapsed()
    });
    let run_duration: Duration = uninterrupted_durations.min().unwrap();
    let mut killed_count = 0;
    for seed in 2..2 + KILL_COUNT {
        prepare(seed.into());
        let mut child =
            test_env.create_command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(run_duration * blake3::hash(&[seed]).as_bytes()[0].into() / 256);
        child.kill().unwrap();
        killed_count += usize::from(child.wait().unwrap().signal() == Some(9));
        check(seed.into());
    }
    assert!(killed_count > 0, "every run ended before its kill");
}

fn remove_directory(test_env: &TestEnvironment, directory: &str) {
    let _ = fs::remove_dir_all(test_env.path(directory));
}

/// Asserts that the installed skill is one of `complete_versions` and that the store tracks it as unedited.
#[track_caller]
fn assert_intact(test_env: &TestEnvironment, complete_versions: &[Tree]) {
    assert!(complete_versions.contains(&test_env.read_tree(INSTALLED_SKILL)));
    let standing = test_env.run_json(&["status"], 0)["skills"][0]["standing"].take();
    assert!(standing == "proven" || standing == "unproven", "{standing}");
}

#[test]
fn killed_forge_installs_atomically_and_can_be_rerun() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = add_fixtures(TestEnvironment::with_model(&model));
    let forge = ["forge", "adder", "--task", "task"];
    test_env.run(&forge).assert_exit_code(0);
    let complete_versions = [test_env.read_tree(INSTALLED_SKILL)];
    let reset_state =
        |_| ["state", "home/.hermes"].iter().for_each(|directory| remove_directory(&test_env, directory));
    kill_repeatedly(&test_env, &forge, reset_state, |seed| {
        if seed % 4 == 0 && !test_env.path(INSTALLED_SKILL).exists() {
            test_env.run(&forge).assert_exit_code(0);
            assert!(
                test_env.read_tree("tmp").0.is_empty(),
                "a run must remove the scratch directories of killed runs"
            );
        }
        if test_env.path(INSTALLED_SKILL).exists() {
            assert_intact(&test_env, &complete_versions);
        }
    });
}

#[test]
fn killed_accept_leaves_the_old_or_new_version() {
    let test_env = TestEnvironment::new();
    let before = std::cell::RefCell::new(Tree::default());
    let write_next_version = |index| {
        write_skill_version(&test_env, "adder", index);
        before.replace(if index == 0 { Tree::default() } else { test_env.read_tree(INSTALLED_SKILL) });
    };
    kill_repeatedly(&test_env, &["accept", "./adder"], write_next_version, |_| {
        assert_intact(&test_env, &[before.take(), test_env.read_tree("adder")]);
    });
    test_env.run(&["accept", "./adder"]).assert_exit_code(0);
    assert_eq!(
        test_env.path(INSTALLED_SKILL).parent().unwrap().read_dir().unwrap().count(),
        1,
        "nothing staged is left"
    );
}

#[test]
fn killed_rollback_leaves_the_old_or_new_version() {
    let test_env = TestEnvironment::new();
    write_skill_version(&test_env, "old", 1);
    write_skill_version(&test_env, "new", 2);
    test_env.run(&["accept", "./old"]).assert_exit_code(0);
    let install_new = |_| drop(test_env.run(&["accept", "./new"]).assert_exit_code(0));
    let complete_versions = [test_env.read_tree("old"), test_env.read_tree("new")];
    kill_repeatedly(&test_env, &["rollback", "adder"], install_new, |_| {
        assert_intact(&test_env, &complete_versions)
    });
}

#[test]
fn killed_rebuild_leaves_a_usable_index() {
    let test_env = TestEnvironment::new();
    let add_skill = |index: usize| {
        let text =
            format!("---\nname: s{index}\ndescription: Polish the gizmo{index} widget.\n---\nRub it.\n");
        test_env.write(&format!("home/.hermes/skills/s{index}/SKILL.md"), text);
    };
    kill_repeatedly(&test_env, &["rebuild"], add_skill, |index| {
        let result = test_env.run_json(&["compose", &format!("polish my gizmo{index}"), "--all"], 0);
        assert_eq!(result["skills"][0]["name"], format!("s{index}"));
    });
}

#[test]
fn killed_snapshot_leaves_no_partial_object() {
    let test_env = TestEnvironment::new();
    for file in 0..100 {
        test_env.write(&format!("work/{file}.txt"), format!("{file}\n").repeat(500));
    }
    let take_snapshot = || test_env.run_json(&["snapshot", "work"], 0)["id"].take();
    let (id, objects) = (take_snapshot(), test_env.read_tree("state/snapshots/v1/objects"));
    kill_repeatedly(
        &test_env,
        &["snapshot", "work"],
        |_| remove_directory(&test_env, "state"),
        |_| {
            assert_eq!(take_snapshot(), id);
            let actual_objects = test_env.read_tree("state/snapshots/v1/objects");
            assert!(objects.0.iter().all(|(path, entry)| actual_objects.0.get(path) == Some(entry)));
        },
    );
}

#[test]
fn eight_concurrent_processes_lose_no_store_update() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = add_fixtures(TestEnvironment::with_model(&model));
    let spawn_gate = |index: usize| {
        let (name, directory) = (format!("adder-{}", index % 4), format!("copy-{index}"));
        sums::write_skill(&test_env, &directory, sums::CORRECT_COMMAND);
        let path = format!("{directory}/SKILL.md");
        test_env.write(&path, test_env.read(&path).replace("name: adder", &format!("name: {name}")));
        let mut gate = test_env.create_command(&["gate", &directory, "--task", "task", "--save", "--json"]);
        gate.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let children: Vec<_> = (0..8).map(spawn_gate).collect();
    for child in children {
        let run =
            CommandOutput::from(child.wait_with_output().unwrap()).assert_exit_code(0).parse_json()["run"]
                .take();
        assert_eq!(test_env.run_json(&["show", run.as_str().unwrap()], 0)["verdict"], "kept");
    }
    let skills = test_env.run_json(&["status"], 0)["skills"].take();
    assert_eq!(skills.as_array().unwrap().iter().filter(|skill| skill["standing"] == "proven").count(), 4);
    assert_eq!(test_env.read("state/ledger.jsonl").lines().count(), 16, "a verdict and a save for each");
}
