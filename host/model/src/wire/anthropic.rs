//! Anthropic's Messages API.

use forge_core::documents::{Reply, ToolCall, Usage};
use forge_util::json_text::{as_slice, as_str};
use serde_json::{Value, json};

use super::extract_text;
use crate::{Message, Request, TransportError};

/// The API requires a limit.
const DEFAULT_MAX_TOKENS: u64 = 8192;

pub fn build_body(request: &Request, max_tokens: Option<u64>) -> Value {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in &request.messages {
        let (role, blocks) = match message {
            Message::User(text) => ("user", vec![json!({"type": "text", "text": text})]),
            Message::ToolResult { id, text } => {
                ("user", vec![json!({"type": "tool_result", "tool_use_id": id, "content": text})])
            }
            Message::Assistant(reply) => ("assistant", build_assistant_blocks(reply)),
        };
        // The results of parallel calls must be in one turn.
        match turns.last_mut() {
            Some((last, previous_blocks)) if *last == role => previous_blocks.extend(blocks),
            _ => turns.push((role, blocks)),
        }
    }
    // The prompt cache is opt-in. Every episode shares the tools and the system prompt.
    let cached = json!({"type": "ephemeral"});
    let last_block = turns.last_mut().and_then(|(_, blocks)| blocks.last_mut());
    if let Some(block) = last_block.filter(|_| !request.tools.is_empty()) {
        block["cache_control"] = cached.clone();
    }
    let mut body = json!({
        "max_tokens": max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
        "system": [{"type": "text", "text": request.system, "cache_control": cached}],
        "messages": turns.iter().map(|(role, blocks)| json!({"role": role, "content": blocks})).collect::<Value>(),
    });
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools.map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})).collect();
    }
    body
}

fn build_assistant_blocks(reply: &Reply) -> Vec<Value> {
    let thinking = reply.reasoning_fields.get("thinking").into_iter().flat_map(as_slice).cloned();
    // The API rejects an empty text block.
    let text = (!reply.text.is_empty()).then(|| json!({"type": "text", "text": reply.text}));
    let calls = reply.calls.iter().map(|call| {
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.parse_arguments().unwrap_or_default()})
    });
    thinking.chain(text).chain(calls).collect()
}

pub fn parse_reply(json: &Value) -> Result<Reply, TransportError> {
    let content = &json["content"];
    if !content.is_array() {
        return Err(TransportError::UnexpectedFormat { expected: "message" });
    }
    if json["stop_reason"] == "refusal" {
        return Err(TransportError::Aborted);
    }
    let is_truncated = matches!(as_str(&json["stop_reason"]), "max_tokens" | "model_context_window_exceeded");
    let mut blocks: Vec<&Value> = as_slice(content).iter().collect();
    // A truncated call still arrives as valid JSON, with arguments missing.
    blocks.pop_if(|last| is_truncated && last["type"] == "tool_use");
    let calls = blocks.iter().filter(|block| block["type"] == "tool_use").map(|block| ToolCall {
        id: as_str(&block["id"]).into(),
        name: as_str(&block["name"]).into(),
        arguments: block["input"].to_string(),
        extra_content: None,
    });
    let is_thinking = |block: &&Value| block["type"] == "thinking" || block["type"] == "redacted_thinking";
    let thinking: Vec<Value> = as_slice(content).iter().filter(is_thinking).cloned().collect();
    let thinking = (!thinking.is_empty()).then(|| ("thinking".to_owned(), thinking.into()));
    let count = |field: &str| json["usage"][field].as_u64().unwrap_or(0);
    let cached = json["usage"]["cache_read_input_tokens"].as_u64();
    let input = count("input_tokens") + count("cache_creation_input_tokens") + cached.unwrap_or(0);
    Ok(Reply {
        text: extract_text(content).trim().to_owned(),
        calls: calls.collect(),
        is_truncated,
        reasoning_fields: thinking.into_iter().collect(),
        usage: Usage { input, cached, output: count("output_tokens"), ..Usage::default() },
    })
}
