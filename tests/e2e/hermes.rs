//! `install hermes` and `serve`, without Hermes. `tests/hermes` has the tests that need it.

use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{CommandOutput, TestEnvironment, get_repository_root};

const CONFIG: &str = "home/.hermes/config.yaml";
const PLUGIN: &str = "home/.hermes/plugins/skill-forge";

#[test]
fn install_and_uninstall_preserve_the_user_config() {
    let (test_env, original) =
        (TestEnvironment::new(), "\u{feff}# Mine.\r\nplugins:\r\n  enabled:\r\n  - other # why\r\nz: 1");
    test_env.write("dotfiles/hermes.yaml", original).write("home/.hermes/.env", "");
    symlink(test_env.path("dotfiles/hermes.yaml"), test_env.path(CONFIG)).unwrap();
    std::fs::set_permissions(test_env.path(CONFIG), std::fs::Permissions::from_mode(0o640)).unwrap();

    let stdout = test_env.run(&["install", "hermes"]).assert_exit_code(0).stdout;
    assert!(stdout.contains("It records") && stdout.contains("state/hermes/v1/sessions"), "{stdout}");
    let settings = test_env.run_json(&["install", "hermes", "--writes", "admit"], 0)["settings"].take();
    assert_eq!(settings["writes"], "admit");
    assert_eq!(test_env.run_json(&["install", "hermes"], 0)["settings"], settings);
    assert_eq!(test_env.read(CONFIG), original.replace("why\r\n", "why\r\n  - skill-forge\r\n"));
    for source in
        get_repository_root().join("integrations/hermes/skill_forge_hermes").read_dir().unwrap().flatten()
    {
        assert!(
            source.path().is_dir() || test_env.path(PLUGIN).join(source.file_name()).exists(),
            "{source:?}"
        );
    }

    assert_eq!(test_env.run_json(&["uninstall", "hermes"], 0), json!({"removed": true}));
    assert_eq!(test_env.run_json(&["uninstall", "hermes"], 0), json!({"removed": false}));
    assert_eq!(test_env.read("dotfiles/hermes.yaml"), original);
    assert!(test_env.path(CONFIG).is_symlink() && !test_env.path(PLUGIN).exists());
    assert_eq!(test_env.path(CONFIG).metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn invalid_config_or_foreign_plugin_is_not_modified() {
    let test_env = TestEnvironment::new();
    test_env.write(CONFIG, "model: [unclosed\n");
    test_env.run(&["install", "hermes"]).assert_input_error("config.yaml");
    assert!(!test_env.path(PLUGIN).exists());

    test_env.write(CONFIG, "").write(&format!("{PLUGIN}/__init__.py"), "# Someone else's.");
    let before = test_env.read_tree("home");
    for command in ["install", "uninstall"] {
        test_env.run(&[command, "hermes"]).assert_input_error("did not install");
    }
    assert_eq!(test_env.read_tree("home"), before);
}

/// Sends `lines` to `serve` and returns its responses, excluding the requests that it sends.
fn run_server(test_env: &TestEnvironment, lines: &[String]) -> Vec<Value> {
    let mut command = test_env.create_command(&["serve"]);
    let mut host =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    host.stdin.take().unwrap().write_all(lines.join("\n").as_bytes()).unwrap();
    let output = CommandOutput::from(host.wait_with_output().unwrap()).assert_exit_code(0);
    let messages = output.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.filter(|message| message["method"].is_null()).collect()
}

fn build_event(test_env: &TestEnvironment, method: &str, id: &str, mut params: Value) -> String {
    params["event"] = id.into();
    params["turn"] = json!({
        "id": "t", "session": "s", "role": "user", "platform": "cli", "folder": test_env.path("work"),
        "message": "List it.", "opening": "", "follows": "", "user": "local", "chat": "local",
        "model": {"key": "", "provider": "custom", "name": "none"},
    });
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
}

#[test]
fn invalid_message_gets_an_error_and_later_messages_are_served() {
    let lines = [
        r#"{"id": 1, "method": "x", NaN"#,
        "[]",
        r#"{"id": 2, "method": "x"}"#,
        r#"{"id": 3, "method": "ping"}"#,
    ];
    let replies = run_server(&TestEnvironment::new(), &lines.map(String::from));
    let outcomes: Vec<_> = replies.iter().map(|reply| json!([reply["id"], reply["error"]["code"]])).collect();
    assert_eq!(json!(outcomes), json!([[1, -32700], [null, -32600], [2, -32601], [3, null]]));
}

#[test]
fn session_record_recovers_from_a_partial_write_and_late_snapshot_is_ignored() {
    let test_env = TestEnvironment::new();
    test_env.write("work/a.txt", "a");
    let build_tool_event = |method, id, command| {
        build_event(
            &test_env,
            method,
            id,
            json!({"tool": "terminal", "args": {"command": command}, "result": "a.txt"}),
        )
    };
    let begin =
        build_event(&test_env, "turn.begin", "1", json!({"message": "List it.", "brief": "", "shown": ""}));
    run_server(
        &test_env,
        &[begin, build_tool_event("tool.before", "2", "ls"), build_tool_event("tool.after", "3", "ls")],
    );
    let marks = test_env.read_tree("state/snapshots/v1/marks");
    assert!(
        marks.files().all(|(_, lines)| lines.is_empty()),
        "a snapshot taken after the plugin's timeout must not be recorded"
    );

    let record = "state/hermes/v1/sessions/s.jsonl";
    test_env.write(record, test_env.read(record) + "{\"hook\":\"post_to");
    run_server(
        &test_env,
        &[build_tool_event("tool.after", "3", "ls"), build_tool_event("tool.after", "4", "pwd")],
    );
    let calls = test_env.run_json(&["trace", record], 0)["calls"].take();
    let commands: Vec<_> = calls.as_array().unwrap().iter().map(|call| &call["args"]["command"]).collect();
    assert_eq!(commands, ["ls", "pwd"]);

    assert_eq!(test_env.run_json(&["gc", "--days", "0"], 0)["session_records"], 1);
    assert!(!test_env.path(record).exists());
}
