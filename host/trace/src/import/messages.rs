//! Reads one chat message in the format of either OpenAI API or of Anthropic's. Most transcripts wrap these.

use forge_util::json_text::{as_slice, as_str};
use serde_json::Value;

use super::session::Session;

pub fn read_message(message: &Value, session: &mut Session) {
    let call_id = as_str(&message["call_id"]);
    match as_str(&message["type"]) {
        "function_call" => session.add_call(call_id, as_str(&message["name"]), &message["arguments"]),
        "custom_tool_call" => session.add_call(call_id, as_str(&message["name"]), &message["input"]),
        "local_shell_call" => session.add_call(call_id, "shell", &message["action"]),
        "web_search_call" => session.add_call(call_id, "web_search", &message["action"]),
        "function_call_output" | "custom_tool_call_output" => {
            session.add_result(call_id, extract_text(&message["output"]))
        }
        _ => read_by_role(message, session),
    }
}

fn read_by_role(message: &Value, session: &mut Session) {
    let content = &message["content"];
    let blocks = |kind: &'static str| as_slice(content).iter().filter(move |block| block["type"] == kind);
    match as_str(&message["role"]).trim().to_lowercase().as_str() {
        "user" => {
            for block in blocks("tool_result") {
                session.add_result(as_str(&block["tool_use_id"]), extract_text(&block["content"]));
            }
            if blocks("tool_result").next().is_none() {
                session.add_user_message(extract_parts(content));
            }
        }
        "assistant" => {
            session.set_answer(&extract_text(content));
            for block in blocks("tool_use") {
                session.add_call(as_str(&block["id"]), as_str(&block["name"]), &block["input"]);
            }
            for call in as_slice(&message["tool_calls"]) {
                let function = call.get("function").unwrap_or(call);
                session.add_call(as_str(&call["id"]), as_str(&function["name"]), &function["arguments"]);
            }
            if let Some(name) = message["function_call"]["name"].as_str() {
                session.add_call("", name, &message["function_call"]["arguments"]);
            }
        }
        "tool" | "function" => session.add_result(as_str(&message["tool_call_id"]), extract_text(content)),
        _ => {}
    }
}

/// Returns the text parts of `content`, which is a string or a list of parts.
pub fn extract_parts(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text],
        _ => as_slice(content).iter().filter_map(|part| part.as_str().or(part["text"].as_str())).collect(),
    }
}

pub fn extract_text(content: &Value) -> String {
    if content.is_object() { content.to_string() } else { extract_parts(content).join("\n") }
}
