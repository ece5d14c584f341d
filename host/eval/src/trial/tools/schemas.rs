//! The tool definitions that a model gets. Names and arguments are Hermes's.

use forge_model::Tool;
use serde_json::{Value, json};

pub fn build_schemas() -> Vec<Tool> {
    let text = |about: &str| json!({"type": "string", "description": about});
    let number = |about: &str| json!({"type": "integer", "description": about});
    let one_of = |choices: &[&str]| json!({"type": "string", "enum": choices});
    let tool = |name: &str, description: &str, required: &[&str], properties: Value| Tool {
        name: name.into(),
        description: description.into(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    };
    vec![
        tool(
            "terminal",
            "Run a bash command, with the usual file and text tools and Python 3. \
             The folder and exported variables carry over to the next call.",
            &["command"],
            json!({
                "command": text("The command line."),
                "workdir": text("A folder to change to first."),
                "timeout": number("Seconds to wait."),
            }),
        ),
        tool(
            "read_file",
            "Show a text file, with line numbers.",
            &["path"],
            json!({
                "path": text("The file."),
                "offset": number("The first line to show, counted from 1."),
                "limit": number("How many lines to show; 500 by default."),
            }),
        ),
        tool(
            "write_file",
            "Create or replace a file, and any folders that it needs.",
            &["path", "content"],
            json!({"path": text("The file."), "content": text("All of its new text.")}),
        ),
        tool(
            "patch",
            "Edit files: replace one piece of text, or apply a patch.",
            &["mode"],
            json!({
                "mode": one_of(&["replace", "patch"]),
                "path": text("For replace: the file."),
                "old_string": text("For replace: text that stands in it exactly once."),
                "new_string": text("For replace: what to put there."),
                "replace_all": {"type": "boolean"},
                "patch": text("For patch: `*** Begin Patch`, then `*** Update File: PATH` and hunks, then `*** End Patch`."),
            }),
        ),
        tool(
            "search_files",
            "Search inside files by regular expression, or for file names by glob.",
            &["pattern"],
            json!({
                "pattern": text("The regular expression, or the glob."),
                "target": one_of(&["content", "files"]),
                "path": text("Where to look; the current folder by default."),
                "file_glob": text("Look only in files with such a name."),
                "limit": number("The most results; 50 by default."),
                "offset": number("Results to skip."),
                "output_mode": one_of(&["content", "files_only", "count"]),
                "context": number("Lines to show around a match."),
            }),
        ),
        tool("execute_code", "Run a Python script.", &["code"], json!({"code": text("Its source.")})),
        tool(
            "skill_view",
            "Show a skill, or one of its files.",
            &["name"],
            json!({"name": text("The skill."), "file_path": text("A file in its folder.")}),
        ),
    ]
}
