//! Detects the format of a JSON record, and reads it.

use forge_util::json_text::{as_slice, as_str};
use serde_json::Value;

use super::messages::{extract_parts, extract_text, read_message};
use super::session::Sessions;

#[derive(Clone, Copy)]
pub enum Format {
    Trace,
    Atif,
    ClaudeCode,
    Codex,
    HermesHook,
    /// An object with `messages`, which is also what Hermes exports.
    Conversation,
    MessageList,
    Message,
}

impl Format {
    pub fn detect(record: &Value) -> Option<Self> {
        let has_key = |key: &str| record.get(key).is_some();
        let holds_messages = |list: &Value| as_slice(list).iter().any(|message| message["role"].is_string());
        Some(match as_str(&record["type"]) {
            "user" | "assistant" if record["message"].is_object() => Self::ClaudeCode,
            "session_meta" | "turn_context" | "response_item" if has_key("payload") => Self::Codex,
            _ if as_str(&record["schema_version"]).starts_with("ATIF") => Self::Atif,
            _ if has_key("prompt") && has_key("calls") => Self::Trace,
            _ if has_key("hook") && has_key("kwargs") => Self::HermesHook,
            _ if holds_messages(&record["messages"]) => Self::Conversation,
            _ if holds_messages(record) => Self::MessageList,
            _ if has_key("role") && (has_key("content") || has_key("tool_calls")) => Self::Message,
            _ => return None,
        })
    }

    pub fn read(self, record: &Value, sessions: &mut Sessions) {
        match self {
            Self::Trace => {}
            Self::Atif => read_atif(record, sessions),
            Self::ClaudeCode => read_claude_code(record, sessions),
            Self::Codex => read_codex(record, sessions),
            Self::HermesHook => read_hermes_hook(record, sessions),
            Self::Conversation => read_conversation(record, sessions),
            Self::MessageList => as_slice(record).iter().for_each(|item| Self::Message.read(item, sessions)),
            Self::Message => read_message(record, sessions.get_latest()),
        }
    }
}

fn read_conversation(record: &Value, sessions: &mut Sessions) {
    let session = sessions.get_or_insert(as_str(record.get("id").unwrap_or(&record["session_id"])));
    session.set_initial_cwd(&record["cwd"]);
    session.is_subagent = record["source"] == "subagent";
    let is_undone = |message: &Value| message["active"] == 0 && message["compacted"] != 1;
    for message in as_slice(&record["messages"]).iter().filter(|message| !is_undone(message)) {
        read_message(message, session);
    }
}

fn read_claude_code(record: &Value, sessions: &mut Sessions) {
    if ["isMeta", "isCompactSummary", "isApiErrorMessage"].iter().any(|flag| record[flag] == true) {
        return;
    }
    let is_subagent = record["isSidechain"] == true;
    let agent_id = record["agentId"].as_str().unwrap_or("sidechain");
    let session = sessions.get_or_insert(if is_subagent { agent_id } else { as_str(&record["sessionId"]) });
    session.is_subagent = is_subagent;
    session.set_initial_cwd(&record["cwd"]);
    read_message(&record["message"], session);
}

fn read_codex(record: &Value, sessions: &mut Sessions) {
    let payload = &record["payload"];
    match as_str(&record["type"]) {
        "session_meta" => {
            let session = sessions.get_or_insert(as_str(&payload["id"]));
            session.set_initial_cwd(&payload["cwd"]);
            session.is_subagent = payload["source"].get("subagent").is_some();
            session.commit = payload["git"]["commit_hash"].as_str().map(str::to_owned);
        }
        "turn_context" => sessions.get_latest().set_initial_cwd(&payload["cwd"]),
        _ => read_message(payload, sessions.get_latest()),
    }
}

fn read_atif(record: &Value, sessions: &mut Sessions) {
    let session = sessions.get_or_insert(as_str(&record["session_id"]));
    session.set_initial_cwd(&record["agent"]["extra"]["cwd"]);
    for step in as_slice(&record["steps"]) {
        match as_str(&step["source"]) {
            "user" => session.add_user_message(extract_parts(&step["message"])),
            "agent" => {
                session.set_answer(&extract_text(&step["message"]));
                for call in as_slice(&step["tool_calls"]) {
                    let (id, tool) = (as_str(&call["tool_call_id"]), as_str(&call["function_name"]));
                    session.add_call(id, tool, &call["arguments"]);
                }
                for result in as_slice(&step["observation"]["results"]) {
                    session.add_result(as_str(&result["source_call_id"]), extract_text(&result["content"]));
                }
            }
            _ => {}
        }
    }
}

fn read_hermes_hook(record: &Value, sessions: &mut Sessions) {
    let event = &record["kwargs"];
    let id = as_str(&event["session_id"]);
    // A background review reuses its parent's id. A call inside `execute_code` has no id, and belongs to that script.
    if id.is_empty() || record["origin"] == "background_review" {
        return;
    }
    let session = sessions.get_or_insert(id);
    session.set_initial_cwd(&record["cwd"]);
    session.is_subagent |= matches!(as_str(&event["platform"]), "subagent" | "curator");
    let call_id = as_str(&event["tool_call_id"]);
    match as_str(&record["hook"]) {
        "pre_llm_call" => {
            let turn_count = session.turns.len();
            session.add_user_message(extract_parts(&event["user_message"]));
            if let Some(turn) = session.turns.get_mut(turn_count) {
                turn.cwd = record["cwd"].as_str().map(str::to_owned);
            }
        }
        "pre_tool_call" => session.add_call(call_id, as_str(&event["tool_name"]), &event["args"]),
        "post_tool_call" => {
            if !session.is_pending(call_id) {
                session.add_call(call_id, as_str(&event["tool_name"]), &event["args"]);
            }
            session.add_result(call_id, extract_text(&event["result"]));
        }
        "post_llm_call" => session.set_answer(&extract_text(&event["assistant_response"])),
        _ => {}
    }
}
