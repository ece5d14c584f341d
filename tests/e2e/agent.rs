//! The agent's tools and its two tool-call protocols.

use serde_json::{Value, json};

use crate::support::{MockResponse, ScriptedModel, sums};

const GATE: [&str; 4] = ["gate", "adder", "--task", "task"];

#[test]
fn all_tools_operate_on_the_same_episode() {
    let patch = "*** Begin Patch\n*** Update File: notes.md\n@@\n-beta\n+gamma\n*** End Patch";
    let steps: Vec<(&str, Value, &str, Value)> = vec![
        (
            "terminal",
            json!({"command": "mkdir sub; cd sub; export A=1; echo t > /tmp/t"}),
            "exit_code",
            json!(0),
        ),
        ("terminal", json!({"command": "echo $PWD $A $(cat /tmp/t)"}), "output", json!("/workspace/sub 1 t")),
        ("terminal", json!({"command": "exit 3"}), "exit_code", json!(3)),
        ("terminal", json!({"command": "sleep 30", "timeout": 1}), "exit_code", json!(124)),
        ("write_file", json!({"path": "notes.md", "content": "alpha\nbeta\n"}), "bytes_written", json!(11)),
        (
            "patch",
            json!({"path": "notes.md", "old_string": "alpha", "new_string": "one"}),
            "success",
            json!(true),
        ),
        ("patch", json!({"mode": "patch", "patch": patch}), "success", json!(true)),
        ("read_file", json!({"path": "/workspace/sub/notes.md"}), "content", json!("1|one\n2|gamma")),
        ("read_file", json!({"path": "none.md"}), "error", json!("File not found: none.md")),
        ("search_files", json!({"pattern": "gam+a"}), "total_count", json!(1)),
        (
            "search_files",
            json!({"pattern": "*.txt", "target": "files", "path": "/workspace"}),
            "total_count",
            json!(1),
        ),
        (
            "execute_code",
            json!({"code": "print(open('notes.md').read().split()[1])"}),
            "output",
            json!("gamma"),
        ),
        ("skill_view", json!({"name": "adder"}), "linked_files", json!(["scripts/add.sh"])),
        ("terminal", json!({}), "error", json!("`command` is required, as a string")),
    ];
    let script = steps.clone();
    let model = ScriptedModel::start(move |request| {
        match script.get(request.turn_index()).filter(|_| request.skill_command().is_some()) {
            Some((tool, arguments, ..)) => MockResponse::ToolCall(tool, arguments.clone()),
            None => MockResponse::from_steps(request, &[sums::CORRECT_COMMAND]),
        }
    });
    let verdict = sums::create_environment(&model).run_json(&GATE, 1);

    assert_eq!(verdict["arms"]["skill"]["mean_calls"], steps.len() as f64);
    let results = model
        .requests()
        .into_iter()
        .find(|request| request.turn_index() == steps.len())
        .unwrap()
        .tool_results();
    for ((tool, arguments, field, value), result) in steps.iter().zip(results) {
        assert_eq!(&result[field], value, "{tool} {arguments}: {result}");
    }
}

#[test]
fn server_that_ignores_tools_falls_back_to_the_json_protocol() {
    let model = ScriptedModel::start(|request| match sums::respond_as_agent(request) {
        _ if request.body.get("response_format").is_none() => {
            MockResponse::from_text("Sure! Open the file, and add the numbers.")
        }
        MockResponse::ToolCall(tool, arguments) => {
            MockResponse::from_text(json!({"tool": tool, "command": arguments["command"]}).to_string())
        }
        _ => MockResponse::from_text(json!({"tool": "finish", "answer": "Done."}).to_string()),
    });
    let test_env = sums::create_environment(&model);
    let arms = &test_env.run_json(&GATE, 0)["arms"];
    assert_eq!(
        arms["baseline"]["passed"], arms["baseline"]["episodes"],
        "the protocol fallback must not fail an episode"
    );
    assert_eq!((&arms["baseline"]["mean_calls"], &arms["skill"]["mean_calls"]), (&json!(4.0), &json!(1.0)));
    assert!(model.requests().iter().all(|request| request.path == "/v1/chat/completions"));
    assert!(test_env.run(&["doctor"]).assert_exit_code(0).stdout.contains("protocol: json"));
}
