//! Converts other agents' tool calls to Hermes's tool and argument names.

use forge_core::documents::Call;
use forge_util::json_text::{as_slice, as_str};
use forge_util::text;
use serde_json::{Value, json};

/// Returns at least one call, and several for a tool that batches operations.
pub fn normalize_call(tool: &str, args: &Value, cwd: Option<&str>) -> Vec<Call> {
    // Arguments are usually JSON in a string. Free-form and truncated ones are kept as text.
    let args = match args {
        Value::String(text) => {
            serde_json::from_str(text).ok().filter(Value::is_object).unwrap_or_else(|| json!({"input": text}))
        }
        Value::Null => json!({}),
        _ => args.clone(),
    };
    let lookup = |names: &[&str]| names.iter().find_map(|name| args.get(name)).unwrap_or(&Value::Null);
    let path = lookup(&["path", "file_path", "absolute_path"]);
    let write = |content: &Value| ("write_file", json!({"path": path, "content": content}));
    let replace = |edit: &Value, old: &str, new: &str| {
        let args = json!({
            "mode": "replace", "path": path,
            "old_string": edit[old], "new_string": as_str(&edit[new]), "replace_all": edit["replace_all"],
        });
        ("patch", args)
    };
    let (tool, args) = match tool.to_ascii_lowercase().as_str() {
        "bash" | "sh" | "execute_bash" | "bash_command" | "run_shell_command" | "run_command"
        | "run_terminal_cmd" => {
            let background = lookup(&["run_in_background", "is_background"]);
            let command = format_command(lookup(&["command", "cmd", "keystrokes"]));
            ("terminal", json!({"command": command, "background": background}))
        }
        // Codex starts each command in a new shell, by default in the session's working directory.
        "exec_command" | "shell" | "shell_command" | "container.exec" => match lookup(&["cmd", "command"]) {
            command if command[0] == "apply_patch" => {
                ("patch", json!({"mode": "patch", "patch": command[1]}))
            }
            command => {
                let workdir = lookup(&["workdir", "working_directory"]).as_str().or(cwd);
                ("terminal", json!({"command": format_command(command), "workdir": workdir}))
            }
        },
        "execute_ipython_cell" | "python" if args["code"].is_string() => {
            ("execute_code", json!({"code": args["code"]}))
        }
        "read" | "read_file" => {
            ("read_file", json!({"path": path, "offset": args["offset"], "limit": args["limit"]}))
        }
        "write" | "write_file" if !path.is_null() => write(&args["content"]),
        "edit" if args["old_string"].is_string() => replace(&args, "old_string", "new_string"),
        "multiedit" if !as_slice(&args["edits"]).is_empty() => {
            let edits = as_slice(&args["edits"]).iter().map(|edit| replace(edit, "old_string", "new_string"));
            return edits.map(|(tool, args)| create_call(tool, args)).collect();
        }
        "apply_patch" => ("patch", json!({"mode": "patch", "patch": lookup(&["input", "patch"])})),
        "str_replace_editor" | "str_replace_based_edit_tool" | "file_editor" => {
            match as_str(&args["command"]) {
                "view" => ("read_file", json!({"path": path})),
                "create" => write(&args["file_text"]),
                "str_replace" => replace(&args, "old_str", "new_str"),
                _ => (tool, args.clone()),
            }
        }
        "grep" => {
            ("search_files", json!({"pattern": args["pattern"], "path": path, "file_glob": args["glob"]}))
        }
        "glob" => ("search_files", json!({"pattern": args["pattern"], "path": path, "target": "files"})),
        "ls" => ("search_files", json!({"pattern": "*", "path": path, "target": "files"})),
        "task" | "agent" | "spawn_agent" => {
            ("delegate_task", json!({"goal": lookup(&["prompt", "message"])}))
        }
        _ => return vec![Call { tool: tool.to_owned(), args, ..Call::default() }],
    };
    vec![create_call(tool, args)]
}

fn create_call(tool: &str, mut args: Value) -> Call {
    if let Some(args) = args.as_object_mut() {
        args.retain(|_, value| !value.is_null());
    }
    Call { tool: tool.to_owned(), args, ..Call::default() }
}

/// `command` is a string, or an argument list such as `["bash", "-lc", "ls"]`.
fn format_command(command: &Value) -> String {
    let words: Vec<_> = as_slice(command).iter().map(as_str).collect();
    match words[..] {
        [] => as_str(command).to_owned(),
        [shell, "-c" | "-lc", line] if shell.ends_with("sh") => line.to_owned(),
        _ => words.iter().map(|word| text::shell_quote(word)).collect::<Vec<_>>().join(" "),
    }
}
