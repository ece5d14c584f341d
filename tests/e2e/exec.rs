//! `exec`.

use serde_json::json;

use crate::support::TestEnvironment;

#[test]
fn commands_share_one_episode_and_run_on_a_copy() {
    let test_env = TestEnvironment::new().with_variable("HOST_ONLY", "canary");
    test_env.write("data/sub/names.txt", "b\na\nb\n");
    let before = test_env.read_tree("data");
    let commands = [
        "cd sub; export N=2; sort -u names.txt > /tmp/sorted; rm names.txt",
        "python3 -c 'import os; print(open(\"/tmp/sorted\").read() * int(os.environ[\"N\"]), end=\"\")' | tee out.txt",
        "echo \"[$HOST_ONLY]\" >&2; exit 7",
    ];
    let mut args = vec!["exec", "--dir", "data", "--out", "out"];
    args.extend(commands.iter().flat_map(|command| ["-c", command]));

    let steps = test_env.run_json(&args, 0)["steps"].take();
    let get_step_output =
        |step: usize| json!([steps[step]["exit_code"], steps[step]["stdout"], steps[step]["stderr"]]);
    assert_eq!(
        [0, 1, 2].map(get_step_output),
        [json!([0, "", ""]), json!([0, "a\nb\na\nb\n", ""]), json!([7, "", "[]\n"])]
    );
    assert_eq!(test_env.read("out/sub/out.txt"), "a\nb\na\nb\n");
    assert!(!test_env.path("out/sub/names.txt").exists());
    assert_eq!(test_env.read_tree("data"), before);
}

#[test]
fn command_output_is_stripped_of_terminal_escapes() {
    let output = TestEnvironment::new()
        .run(&["exec", "--dir", "home", "-c", r"printf 'a\033]0;title\007\033[2Jb'"])
        .assert_exit_code(0);
    assert!(
        output.stdout.contains("[2Jb") && !output.stdout.contains(['\x1b', '\x07']),
        "{:?}",
        output.stdout
    );
}
