//! Builders for agent transcripts.

use serde_json::{Value, json};

/// Builds one user turn as OpenAI-style messages: `prompt`, each of `commands` with its result, then "Done.".
pub fn build_turn(prompt: &str, commands: &[(&str, impl AsRef<str>)]) -> Vec<Value> {
    let mut messages = vec![json!({"role": "user", "content": prompt})];
    for ((command, result), number) in commands.iter().zip(1..) {
        let id = format!("call-{number}");
        let function = json!({"name": "terminal", "arguments": json!({"command": command}).to_string()});
        let call = json!({"id": id, "type": "function", "function": function});
        messages.push(json!({"role": "assistant", "content": null, "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": result.as_ref()}));
    }
    messages.push(json!({"role": "assistant", "content": "Done."}));
    messages
}

/// A fake GitHub token. It is built at run time so that secret scanners do not flag this repository.
pub fn create_github_token() -> String {
    format!("ghp_{}", "a1B2c3D4e5F6".repeat(3))
}
