use forge_core::documents::{Call, Correction};
use serde_json::json;

use super::*;

fn import_bytes(bytes: impl AsRef<[u8]>) -> Result<Trace> {
    import_selection(bytes, &TaskSelector::default())
}

fn import_selection(bytes: impl AsRef<[u8]>, selector: &TaskSelector) -> Result<Trace> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    import(file.path(), selector)
}

fn to_json_lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn create_turn(prompt: &str, command: &str) -> Vec<Value> {
    let function = json!({"name": "terminal", "arguments": json!({"command": command}).to_string()});
    vec![
        json!({"role": "user", "content": prompt}),
        json!({"role": "assistant", "content": "Looking.", "tool_calls": [{"id": "1", "function": function}]}),
        json!({"role": "tool", "tool_call_id": "1", "content": "a.txt"}),
        json!({"role": "assistant", "content": "One file."}),
    ]
}

fn create_expected_trace() -> Trace {
    let (args, remark) = (json!({"command": "ls"}), Some("Looking.".into()));
    let call = Call { tool: "terminal".into(), args, result: "a.txt".into(), remark };
    Trace { prompt: "List".into(), calls: vec![call], answer: "One file.".into(), ..Trace::default() }
}

#[test]
fn every_format_gives_the_same_trace() {
    let claude =
        |role: &str, content: Value| json!({"type": role, "message": {"role": role, "content": content}});
    let codex = |payload: Value| json!({"type": "response_item", "payload": payload});
    let messages = create_turn("List", "ls");
    for text in [
        json!(messages).to_string(),
        format!("{:#}", json!({"messages": messages})),
        to_json_lines(&messages),
        to_json_lines(&messages).replace("assistant", "Assistant "),
        serde_json::to_string(&create_expected_trace()).unwrap(),
        to_json_lines(&[
            json!({"type": "summary"}),
            claude("user", json!("<command-name>/clear</command-name>")),
            claude("user", json!("List")),
            claude("assistant", json!("Looking.")),
            claude("assistant", json!([{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}}])),
            claude("user", json!([{"type": "tool_result", "tool_use_id": "t", "content": "a.txt"}])),
            claude("assistant", json!([{"type": "text", "text": "One file."}])),
        ]),
        to_json_lines(&[
            codex(json!({"role": "user", "content": [{"text": "<environment_context>"}]})),
            codex(json!({"role": "user", "content": [{"text": "List"}]})),
            codex(json!({"role": "assistant", "content": [{"text": "Looking."}]})),
            codex(json!({"type": "function_call", "call_id": "c", "name": "shell",
                "arguments": r#"{"command": ["bash", "-lc", "ls"]}"#})),
            codex(json!({"type": "function_call_output", "call_id": "c", "output": "a.txt"})),
            codex(json!({"role": "assistant", "content": [{"text": "One file."}]})),
        ]),
        json!({"schema_version": "ATIF-v1.6", "steps": [
            {"source": "user", "message": "List"},
            {"source": "agent", "message": "Looking.", "observation": {"results": [{"content": "a.txt"}]},
             "tool_calls": [{"tool_call_id": "c", "function_name": "execute_bash", "arguments": {"command": "ls"}}]},
            {"source": "agent", "message": "One file."}]})
        .to_string(),
    ] {
        assert_eq!(import_bytes(&text).unwrap(), create_expected_trace(), "{text}");
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(import_bytes(windows).unwrap(), create_expected_trace());
    }
}

#[test]
fn truncation_is_an_error_except_in_the_last_line() {
    let complete = to_json_lines(&create_turn("List", "ls"));
    for tail in [&b"{\"role\": \"user\", \"content\": \"caf\xc3"[..], b"{\"role\": \"us\n", b"\0\0\0"] {
        assert_eq!(import_bytes([complete.as_bytes(), tail].concat()).unwrap(), create_expected_trace());
    }
    let error = import_bytes(format!("{complete}{{\"role\n{complete}")).unwrap_err();
    assert!(error.to_string().contains("not valid JSON") && error.to_string().contains("line"), "{error}");
}

#[test]
fn a_lone_surrogate_is_replaced() {
    let text = to_json_lines(&create_turn("List", "ls")).replace("a.txt", r"\ud83d\ude00 \\ud83d \ud83d");
    assert_eq!(import_bytes(text).unwrap().calls[0].result, "😀 \\ud83d \u{fffd}");
}

#[test]
fn an_unknown_format_is_an_error() {
    for text in ["", "a,b\n1,2\n", "{\"name\": 1}\n", "[1, 2]"] {
        assert!(import_bytes(text).unwrap_err().to_string().contains("unknown format"), "{text}");
    }
    let newer = import_bytes(r#"{"version": 2, "prompt": "", "calls": []}"#);
    assert!(newer.unwrap_err().to_string().contains("version 2"));
}

#[test]
fn the_last_task_includes_corrections_and_excludes_thanks() {
    let thanks =
        vec![json!({"role": "user", "content": "Great"}), json!({"role": "assistant", "content": "Bye"})];
    let sorting = [create_turn("Sort it", "sort"), create_turn("No, by size", "ls -S")].concat();
    let text = to_json_lines(&[create_turn("List", "ls"), sorting, thanks].concat());
    let last = import_bytes(&text).unwrap();
    assert_eq!((last.prompt.as_str(), last.calls.len()), ("Sort it\n\nNo, by size", 2));
    assert_eq!(last.get_request(), "Sort it");
    assert_eq!(last.corrections, [Correction { text: "No, by size".into(), call_index: 1 }]);

    let turns = |turns: &str| TaskSelector { turns: turns.parse().ok(), session: None };
    assert_eq!(import_selection(&text, &turns("1")).unwrap(), create_expected_trace());
    let error = import_selection(&text, &turns("2-9")).unwrap_err();
    assert_eq!(error.to_string(), "the session has only 4 turns");
}

/// Returns the number of tasks in a session of `turns`, each a prompt and either a call or an answer.
fn count_tasks(turns: [(&str, &Value); 2]) -> usize {
    let messages = turns.into_iter().flat_map(|(prompt, action)| {
        let tool = ["content", "old_string"].iter().position(|key| action.get(key).is_some());
        let function = json!({"name": tool.map_or("terminal", |index| ["write_file", "patch"][index]), "arguments": action});
        let calls = Vec::from_iter(action.is_object().then(|| json!({"function": function})));
        let answer = action.as_str().unwrap_or("Done.");
        [json!({"role": "user", "content": prompt}), json!({"role": "assistant", "tool_calls": calls}), json!({"role": "assistant", "content": answer})]
    });
    let (file, mut count) = (tempfile::NamedTempFile::new().unwrap(), 0);
    std::fs::write(file.path(), messages.collect::<Value>().to_string()).unwrap();
    visit_tasks(file.path(), 1, |_, _| count += 1).unwrap();
    count
}

#[test]
fn a_follow_up_that_revises_the_result_is_a_correction_in_any_wording() {
    let run = |command: &str| json!({"command": command});
    let write = |path: &str, content: &str| json!({"path": path, "content": content});
    let patch = |old: &str, new: &str| json!({"path": "app.py", "old_string": old, "new_string": new});
    let status = ("Write my status from notes.md, save as status.md.", write("/w/status.md", "Hi"));
    let totals = ("Total sales.csv by region into totals.csv", run("awk -f t.awk sales.csv > totals.csv"));
    let chart = ("Chart the signups", write("/tmp/s.py", "plt.savefig('signups.png')"));
    let photos = ("Rename the photos in camera/ by date", run("cd camera && python3 r.py"));
    let code = ("Add a timeout to app.py", patch("get(url)", "get(url, timeout=5)"));
    let reply = "The migration finished on Monday with 340 users moved, latency fell to 260 ms, and the launch is still waiting on the legal team's review.";
    let email = ("Draft an update on the migration", json!(format!("Hi Dana! {reply} Best, Sam")));
    for ((request, action), follow_up, next_action, expected_count) in [
        (&status, "Closer. Always under 100 words.", write("status.md", "A"), 1),
        (&status, "Kürzer bitte, ohne Grußformel.", json!({"path": "status.md", "old_string": "Hi"}), 1),
        (&status, "Drop the greeting from status.md", run("sed -i '1d' status.md"), 1),
        (&status, "Write my status from notes.md, save as status.md.", write("status.md", "A"), 2),
        (&status, "Dana needs one based on retro.md", run("cat retro.md > status.md"), 2),
        (&status, "It is spelled Node.js", write("status.md", "Node.js"), 1),
        (&status, "Draft an agenda for Monday", write("agenda.md", "A"), 2),
        (&totals, "金額は小数点以下2桁にして", run("python3 -c \"open('totals.csv', 'w')\""), 1),
        (&totals, "Refunds belong in refunds.csv", run("a > totals.csv; b > refunds.csv"), 1),
        (&totals, "Which region sold most?", run("sort totals.csv sales.csv 2>/dev/null"), 2),
        (&totals, "Record today's visitors", run("echo 7 >> totals.csv"), 2),
        (&chart, "The legend hides the bars", write("/tmp/s.py", "plt.savefig('signups.png', dpi=90)"), 1),
        (&chart, "Export the customers", write("/tmp/s.py", "table.to_csv('customers.csv')"), 2),
        (&photos, "Underscores, and keep the seconds", run("for f in camera/*; do mv $f x; done"), 1),
        (&code, "Five seconds is far too little", patch("timeout=5", "timeout=30"), 1),
        (&code, "Log each request", patch("import os", "import os, logging"), 2),
        (&email, "Skip the greeting", json!(reply), 1),
        (
            &email,
            "Explain how a B-tree splits a node",
            json!("A full node is split at its median key. ".repeat(4)),
            2,
        ),
    ] {
        assert_eq!(
            count_tasks([(request, action), (follow_up, &next_action)]),
            expected_count,
            "{follow_up}"
        );
    }
}

#[test]
fn a_database_is_read_while_hermes_is_writing_to_it() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("state.db");
    let hermes = rusqlite::Connection::open(&path).unwrap();
    let calls = &create_turn("", "ls")[1]["tool_calls"];
    let script = format!(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE sessions (id, source, cwd);
         CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, tool_call_id,
                                active, compacted);
         INSERT INTO sessions VALUES ('main', 'cli', NULL), ('child', 'subagent', NULL);
         INSERT INTO messages VALUES
            (1, 'main', 'user', 'List', NULL, NULL, 0, 1),
            (2, 'main', 'assistant', 'Looking.', '{calls}', NULL, 0, 1),
            (3, 'main', 'tool', 'a.txt', NULL, '1', 0, 1),
            (4, 'main', 'user', 'List', NULL, NULL, 1, 0),
            (5, 'main', 'user', '[CONTEXT COMPACTION] Earlier turns', NULL, NULL, 1, 0),
            (6, 'main', 'assistant', 'Looking.', '{calls}', NULL, 1, 0),
            (7, 'main', 'assistant', 'One file.', NULL, NULL, 1, 0),
            (8, 'main', 'assistant', 'Undone.', NULL, NULL, 0, 0),
            (9, 'child', 'user', 'Check', NULL, NULL, 1, 0);
         BEGIN IMMEDIATE;
         DELETE FROM messages;"
    );
    hermes.execute_batch(&script).unwrap();
    let expected = Trace { session: Some("main".into()), ..create_expected_trace() };
    assert_eq!(import(&path, &TaskSelector::default()).unwrap(), expected);
    let import_session = |id: &str| import(&path, &TaskSelector { session: Some(id.into()), turns: None });
    assert_eq!(import_session("chi").unwrap().prompt, "Check");
    let mut tasks = Vec::new();
    visit_tasks(&path, 10, |_, trace| tasks.push(trace.prompt)).unwrap();
    assert_eq!(tasks, ["List"]);
    assert!(import_session("other").unwrap_err().hint().text.contains("child, main"));
}
