//! OpenAI's chat completions API and compatible servers.

use forge_core::documents::{Reply, ToolCall, Usage};
use forge_util::json_text::{as_slice, as_str};
use serde_json::{Map, Value, json};

use super::extract_text;
use crate::{Message, Request, TransportError};

/// DeepSeek and Kimi, vLLM and Ollama, and OpenRouter, in that order.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_details"];

/// The request parameters on which servers differ. The default is tried first, with a fallback after each error.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Dialect {
    schema: SchemaStyle,
    /// OpenAI's reasoning models require `max_completion_tokens`, which older servers ignore.
    uses_max_completion_tokens: bool,
    /// Some servers send reasoning fields, but reject them in a request.
    omits_reasoning: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum SchemaStyle {
    #[default]
    JsonSchema,
    /// The form for llama-cpp-python, which answers the standard form with status 500.
    JsonObject,
    None,
}

impl Dialect {
    pub fn find_fallback(self, status: u16, message: &str, request: &Request) -> Option<Self> {
        let is_malformed = matches!(status, 400 | 422);
        let mentions_schema =
            ["response_format", "json_schema", "json_object"].iter().any(|word| message.contains(word));
        if is_malformed && !self.uses_max_completion_tokens && message.contains("max_completion_tokens") {
            Some(Self { uses_max_completion_tokens: true, ..self })
        } else if is_malformed && !self.omits_reasoning && message.contains("reasoning") {
            Some(Self { omits_reasoning: true, ..self })
        } else if request.schema.is_some() && (is_malformed || (status == 500 && mentions_schema)) {
            match self.schema {
                SchemaStyle::JsonSchema => Some(Self { schema: SchemaStyle::JsonObject, ..self }),
                SchemaStyle::JsonObject => Some(Self { schema: SchemaStyle::None, ..self }),
                SchemaStyle::None => None,
            }
        } else {
            None
        }
    }
}

pub fn build_body(dialect: Dialect, request: &Request, max_tokens: Option<u64>) -> Value {
    let system = json!({"role": "system", "content": request.system});
    let rest = request.messages.iter().map(|message| match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Assistant(reply) => build_assistant_message(dialect, reply),
        Message::ToolResult { id, text } => json!({"role": "tool", "tool_call_id": id, "content": text}),
    });
    let messages: Value = [system].into_iter().chain(rest).collect();
    let mut body = json!({"messages": messages});
    if !request.tools.is_empty() {
        body["tools"] =
            request.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    if let Some(schema) = request.schema.as_ref().filter(|_| dialect.schema != SchemaStyle::None) {
        body["response_format"] = match dialect.schema {
            SchemaStyle::JsonObject => json!({"type": "json_object", "schema": schema}),
            _ => json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}),
        };
    }
    if let Some(limit) = max_tokens {
        let key = if dialect.uses_max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
        body[key] = limit.into();
    }
    body
}

fn build_assistant_message(dialect: Dialect, reply: &Reply) -> Value {
    let fields = if dialect.omits_reasoning { Map::new() } else { reply.reasoning_fields.clone() };
    let mut message = Value::Object(fields);
    message["role"] = "assistant".into();
    message["content"] = reply.text.as_str().into();
    let calls = reply.calls.iter().map(|call| {
        // Servers parse earlier arguments to fill their chat template, and reject the request if they are invalid.
        let arguments = Value::Object(call.parse_arguments().unwrap_or_default()).to_string();
        let mut wire_call = json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
        if let Some(extra) = &call.extra_content {
            wire_call["extra_content"] = extra.clone();
        }
        wire_call
    });
    if !reply.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    message
}

pub fn parse_reply(json: &Value) -> Result<Reply, TransportError> {
    const ABORT_REASONS: [&str; 5] =
        ["error", "content_filter", "function_call_filter", "insufficient_system_resource", "abort"];
    let message = &json["choices"][0]["message"];
    if !message.is_object() {
        return Err(TransportError::UnexpectedFormat { expected: "chat completion" });
    }
    let finish_reason = as_str(&json["choices"][0]["finish_reason"]);
    // Gemini adds a detail after a colon.
    if ABORT_REASONS.contains(&finish_reason.split(':').next().unwrap_or_default()) {
        return Err(TransportError::Aborted);
    }
    let calls = as_slice(&message["tool_calls"]).iter().map(|call| ToolCall {
        id: as_str(&call["id"]).into(),
        name: as_str(&call["function"]["name"]).into(),
        arguments: match &call["function"]["arguments"] {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            parsed => parsed.to_string(),
        },
        extra_content: call.get("extra_content").cloned(),
    });
    let reasoning_fields = REASONING_FIELDS.iter().filter(|field| !message[field].is_null());
    let mut reply = Reply {
        text: strip_reasoning(&extract_text(&message["content"])).to_owned(),
        calls: calls.collect(),
        is_truncated: finish_reason == "length",
        reasoning_fields: reasoning_fields.map(|field| (field.to_string(), message[field].clone())).collect(),
        usage: parse_usage(&json["usage"]),
    };
    // A server's parser may classify the whole answer as reasoning. Truncated reasoning is not an answer.
    if reply.text.is_empty() && reply.calls.is_empty() && !reply.is_truncated {
        let fallback_text =
            ["refusal"].iter().chain(&REASONING_FIELDS).find_map(|field| message[field].as_str());
        reply.text = fallback_text.unwrap_or_default().trim().to_owned();
    }
    Ok(reply)
}

fn parse_usage(usage: &Value) -> Usage {
    let count = |field: &str| usage[field].as_u64().unwrap_or(0);
    // With the user's own upstream key (BYOK), OpenRouter's `cost` is only its fee.
    let upstream =
        usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    Usage {
        input: count("prompt_tokens"),
        cached: usage["prompt_tokens_details"]["cached_tokens"].as_u64(),
        // Some servers count reasoning in the total alone.
        output: count("completion_tokens").max(count("total_tokens").saturating_sub(count("prompt_tokens"))),
        cost: usage["cost"].as_f64().map(|cost| cost + upstream.unwrap_or(0.0)),
        estimated: false,
    }
}

/// Some templates open the `<think>` tag themselves, so only its end may be in the reply.
fn strip_reasoning(text: &str) -> &str {
    match text.split_once("</think>") {
        Some((before, answer)) if !before.trim_start().starts_with('{') => answer.trim(),
        _ if text.trim_start().starts_with("<think>") => "",
        _ => text.trim(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_message(message: Value, finish_reason: &str) -> Reply {
        parse_reply(&json!({"choices": [{"message": message, "finish_reason": finish_reason}]})).unwrap()
    }

    #[test]
    fn reasoning_is_an_answer_only_after_a_clean_stop() {
        let message = json!({"content": null, "reasoning_content": "42"});
        assert_eq!(parse_message(message.clone(), "stop").text, "42");
        assert_eq!(parse_message(message, "length").text, "");
    }

    #[test]
    fn hidden_reasoning_and_upstream_costs_are_counted() {
        let thinking = parse_usage(&json!({"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 85}));
        assert_eq!((thinking.input, thinking.output, thinking.cost), (20, 65, None));
        let details = json!({"upstream_inference_cost": 4});
        let cost =
            |is_byok| parse_usage(&json!({"cost": 0.25, "is_byok": is_byok, "cost_details": details})).cost;
        assert_eq!((cost(true), cost(false)), (Some(4.25), Some(0.25)));
    }

    #[test]
    fn think_tags_and_thinking_parts_are_stripped() {
        assert_eq!(parse_message(json!({"content": "<think>hm</think>\n42"}), "stop").text, "42");
        assert_eq!(parse_message(json!({"content": "hm</think>42"}), "stop").text, "42");
        assert_eq!(parse_message(json!({"content": "<think>hm"}), "length").text, "");
        let parts = json!([{"type": "thinking", "thinking": []}, {"type": "text", "text": "42"}]);
        assert_eq!(parse_message(json!({"content": parts}), "stop").text, "42");
    }

    #[test]
    fn reasoning_and_signatures_are_sent_back_with_the_call() {
        let signature = json!({"google": {"thought_signature": "s"}});
        let call = json!({"id": "1", "type": "function", "function": {"name": "t", "arguments": "{\"a\":1}"}, "extra_content": signature});
        let message =
            json!({"role": "assistant", "content": "", "reasoning_content": "why", "tool_calls": [call]});
        let reply = parse_message(message.clone(), "tool_calls");
        assert_eq!(build_assistant_message(Dialect::default(), &reply), message);
    }
}
