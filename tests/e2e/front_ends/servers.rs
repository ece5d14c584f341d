//! The Hermes chat and MCP, through their JSON-RPC messages.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{NUMBERS, assert_contains_in_order, create_environment, respond_as_weak_solver};
use crate::support::{ScriptedModel, TestEnvironment, sums};

struct ServerProcess {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// The text that the server has sent to the chat.
    chat: String,
}

impl ServerProcess {
    fn start(test_env: &TestEnvironment, args: &[&str]) -> Self {
        let mut child =
            test_env.create_command(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, chat: String::new() }
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Returns the next message, after answering it if it is a request.
    fn receive(&mut self) -> Value {
        let message: Value = serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
        if message["method"].is_string() {
            self.chat.extend(message["params"]["text"].as_str());
            self.send(json!({"id": message["id"], "result": true}));
        }
        message
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": "call", "method": method, "params": params}));
        let mut reply =
            std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == "call").unwrap();
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }

    /// Also returns when the forge ends, so that a failure does not block.
    fn wait_for_chat(&mut self, text: &str) {
        while ![text, "Evidence:", "could not be tried"].iter().any(|text| self.chat.contains(text)) {
            self.receive();
        }
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

#[test]
fn the_chat_asks_for_confirmation_and_shows_the_summary() {
    let test_env = TestEnvironment::with_model(&ScriptedModel::start(respond_as_weak_solver));
    test_env.write("work/numbers.txt", NUMBERS);
    let mut server = ServerProcess::start(&test_env, &["serve"]);
    let mut turn = json!({
        "id": "t", "session": "s", "role": "user", "platform": "cli", "folder": test_env.path("work"),
        "message": sums::PROMPT, "opening": "", "follows": "", "user": "local", "chat": "local",
        "model": {"key": "", "provider": "custom", "name": "none"},
    });
    for method in ["turn.begin", "tool.before", "tool.after", "turn.end"] {
        if method == "tool.after" {
            test_env.write("work/sum.txt", "316\n");
        }
        let params = json!({
            "turn": turn, "event": method, "message": sums::PROMPT, "brief": "", "shown": "",
            "tool": "terminal", "args": {"command": sums::CORRECT_COMMAND}, "until": 1e12, "result": "",
            "answer": "Done.", "completed": true, "interrupted": false,
        });
        server.call(method, params);
    }
    (turn["name"], turn["text"]) = ("forge".into(), "adder".into());
    server.call("command", turn.clone());
    server.wait_for_chat("/forge-trust");
    assert_contains_in_order(
        &server.chat,
        &["could not solve the task", "awk", "/forge-trust adder session"],
    );

    (turn["name"], turn["text"]) = ("forge-trust".into(), "adder session".into());
    server.call("command", turn);
    server.wait_for_chat("KEPT");
    assert_contains_in_order(
        &server.chat,
        &["Parameters: ", "KEPT", "Script: ", "It writes: ", "Cases varied: "],
    );
}

#[test]
fn mcp_leaves_confirmation_to_the_user_and_exports_a_skill_that_runs_elsewhere() {
    let test_env = create_environment(&ScriptedModel::start(respond_as_weak_solver));
    let start_server = || {
        let mut server = ServerProcess::start(&test_env, &["mcp", "--export", "other agent"]);
        let client = json!({"name": "test", "version": "1"});
        server.call(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        server.send(json!({"method": "notifications/initialized"}));
        server
    };
    let arguments = json!({"name": "adder", "transcript": "session.json", "before": "before", "after": "after", "wait_seconds": 600});
    let result = start_server().call("tools/call", json!({"name": "forge_skill", "arguments": arguments}));
    let (_, command) =
        result["structuredContent"]["next"].as_str().unwrap().split_once("run: skill-forge ").unwrap();
    test_env.run_json(&Vec::from_iter(command.split(' ')), 0);

    drop(start_server());
    let document = test_env.read("other agent/adder/SKILL.md");
    assert!(!document.to_lowercase().contains("hermes"), "{document}");
    let example = document.lines().find(|line| line.starts_with("bash ")).unwrap();
    test_env.write("next/may.txt", "40\n2\n");
    let command = example.replace("numbers.txt", "may.txt").replace("sum.txt", "total.txt");
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", &command]).env_clear().env("PATH", "/usr/bin:/bin").current_dir(test_env.path("next"));
    assert!(bash.output().unwrap().status.success());
    assert_eq!(test_env.read("next/total.txt"), "42\n");
}
