//! The two protocols by which a model calls tools, and the probe that selects one.

use std::sync::{Mutex, OnceLock};

use forge_core::documents::{Protocol, Reply, ToolCall};
use forge_model::{ChatError, Message, Model, Request, Tool};
use forge_util::json_text::extract_first_object;
use serde_json::{Map, Value, json};

use crate::trial::tools::build_schemas;

/// Finishing is one more tool, because a small model that is offered `{"answer": ...}` answers at once.
const FINISH: &str = "finish";
const JSON_CORRECTION: &str =
    "That was not one whole JSON object, so nothing was run. Reply again, more briefly.";
const CUT_OFF_CORRECTION: &str = "Your reply was cut off at the output limit. Go on, more briefly.";

const PROBE_PROMPT: &str = "Run this command in the terminal: echo calibrated";

#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
pub enum Style {
    /// The provider's own tool calls.
    #[strum(serialize = "tools")]
    Native,
    /// A JSON object in the text of each reply.
    #[strum(serialize = "json")]
    Json,
}

/// What a reply asks for.
#[derive(Debug, PartialEq)]
pub enum AgentAction {
    Calls(Vec<ToolCall>),
    Answer(String),
    /// Neither. Holds the correction that is sent to the model.
    Unreadable(&'static str),
}

/// The tool protocol of one model, once it is known.
pub struct ToolProtocolState {
    known: OnceLock<Style>,
    /// Whether the user left the choice to the probe.
    is_automatic: bool,
    is_probed: Mutex<bool>,
}

impl ToolProtocolState {
    pub fn new(protocol: Protocol) -> Self {
        let known = match protocol {
            Protocol::Auto => OnceLock::new(),
            Protocol::Tools | Protocol::Anthropic => Style::Native.into(),
            Protocol::Json => Style::Json.into(),
        };
        Self { known, is_automatic: protocol == Protocol::Auto, is_probed: Mutex::new(false) }
    }

    pub fn style(&self) -> Style {
        self.known.get().copied().unwrap_or(Style::Native)
    }

    pub fn confirm_style(&self, style: Style) {
        self.known.get_or_init(|| style);
    }

    /// An episode that restarts in the JSON style is a separate conversation in a recording.
    pub fn label_conversation(&self, conversation: &str, style: Style) -> String {
        let suffix = if self.is_automatic && style == Style::Json { "/json" } else { "" };
        format!("{conversation}{suffix}")
    }

    /// Called when an agent answers without one call. Its server may have ignored `tools`, which would fail
    /// both arms regardless of the skill. A model that calls tools never pays for the probe.
    pub fn needs_fallback(&self, used: Style, model: &Model) -> Result<bool, ChatError> {
        let mut is_probed = forge_util::lock(&self.is_probed);
        if self.known.get().is_none() && !*is_probed {
            self.probe(model)?.into_iter().for_each(|style| self.confirm_style(style));
            *is_probed = true;
            tracing::info!(style = ?self.known.get(), "probed the tool protocol");
        }
        Ok(self.style() != used)
    }

    pub fn probe(&self, model: &Model) -> Result<Option<Style>, ChatError> {
        let styles = if self.is_automatic { vec![Style::Native, Style::Json] } else { vec![self.style()] };
        for style in styles {
            let mut request = style.build_request("You work by calling tools.", PROBE_PROMPT.into(), &[]);
            let reply = match model.chat(&format!("probe/{}", <&str>::from(style)), &request) {
                Err(ChatError::ToolsUnsupported(_)) if self.is_automatic => continue,
                reply => reply?,
            };
            // A reply in text counts only for its own style: one recovered call does not show native support.
            let matches_style = reply.calls.is_empty() == (style == Style::Json);
            if matches_style && matches!(style.parse_reply(reply, &mut request), AgentAction::Calls(_)) {
                return Ok(Some(style));
            }
        }
        Ok(None)
    }
}

impl Style {
    pub fn build_request(self, system_prompt: &str, user_message: String, extra_tools: &[Tool]) -> Request {
        let tools = [&build_schemas(), extra_tools].concat();
        if self == Self::Native {
            return Request { tools, ..Request::from_prompt(system_prompt, user_message) };
        }
        let others = tools.iter().filter(|tool| tool.name != "terminal");
        let signatures = others.map(|tool| format!("{}({})", tool.name, list_arguments(tool).join(", ")));
        let system = format!(
            r#"{system_prompt}

Every reply is one JSON object that calls one tool:
{{"tool": "terminal", "command": "..."}}
Other tools, called the same way: {}.
Once a result shows how the task ended: {{"tool": "{FINISH}", "answer": "..."}}"#,
            Vec::from_iter(signatures).join(", ")
        );
        let calls =
            tools.iter().map(|tool| build_schema(&tool.name, &list_arguments(tool), &tool.parameters));
        let schemas: Vec<Value> = calls.chain([build_schema(FINISH, &["answer"], &Value::Null)]).collect();
        Request { schema: Some(json!({"anyOf": schemas})), ..Request::from_prompt(system, user_message) }
    }

    /// Parses `reply`, and appends it to `request`.
    pub fn parse_reply(self, mut reply: Reply, request: &mut Request) -> AgentAction {
        let mut calls = std::mem::take(&mut reply.calls);
        if calls.is_empty() {
            calls = extract_calls(&reply.text, self);
            if self == Self::Native && !calls.is_empty() {
                reply.text.clear();
            }
        }
        for (index, call) in calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
            // Nine letters and digits, as Mistral's template requires.
            call.id = format!("c{:04}n{index:03}", request.messages.len());
        }
        let action = match self {
            _ if !calls.is_empty() => AgentAction::Calls(calls.clone()),
            Self::Native if reply.is_truncated => AgentAction::Unreadable(CUT_OFF_CORRECTION),
            Self::Native => AgentAction::Answer(reply.text.clone()),
            Self::Json => match extract_first_object(&reply.text).map(extract_answer) {
                Some(Some(answer)) => AgentAction::Answer(answer),
                None if !reply.is_truncated && !reply.text.contains('{') => {
                    AgentAction::Answer(reply.text.clone())
                }
                _ => AgentAction::Unreadable(JSON_CORRECTION),
            },
        };
        reply.calls = if self == Self::Native { calls } else { Vec::new() };
        request.messages.push(Message::Assistant(reply));
        action
    }

    pub fn format_result(self, call: &ToolCall, text: String) -> Message {
        match self {
            Self::Native => Message::ToolResult { id: call.id.clone(), text },
            Self::Json => Message::User(format!("The {} call is done.\n{}", call.name, format_fields(text))),
        }
    }
}

/// Formats a result's fields one per line, because a small model mistakes JSON for a reply and copies it.
fn format_fields(result: String) -> String {
    let Ok(fields) = serde_json::from_str::<Map<String, Value>>(&result) else { return result };
    let lines = fields.iter().filter(|(_, value)| !value.is_null());
    lines.map(|(name, value)| format!("{name}: {}", format_value(value))).collect::<Vec<_>>().join("\n")
}

fn format_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The arguments that the JSON style's short prompt shows.
fn list_arguments(tool: &Tool) -> Vec<&str> {
    let required = tool.parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if tool.name == "patch" { vec!["path", "old_string", "new_string"] } else { required.collect() }
}

fn build_schema(tool: &str, arguments: &[&str], parameters: &Value) -> Value {
    let get_type = |name: &str| parameters["properties"][name]["type"].as_str().unwrap_or("string");
    let arguments = arguments.iter().map(|name| ((*name).to_owned(), json!({"type": get_type(name)})));
    let mut properties = Map::from_iter([("tool".to_owned(), json!({"const": tool}))]);
    properties.extend(arguments);
    json!({"type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties})
}

/// Extracts calls from `text`. They are there in the JSON style, or if the server did not parse them.
fn extract_calls(text: &str, style: Style) -> Vec<ToolCall> {
    let tagged: Vec<&str> = text.split("<tool_call>").skip(1).collect();
    let pieces = if tagged.is_empty() { vec![text] } else { tagged };
    let calls = pieces.into_iter().filter_map(|piece| {
        let (name, arguments) =
            parse_xml_call(piece).or_else(|| parse_json_call(extract_first_object(piece)?))?;
        // In the native style, JSON that names no tool of ours is the answer.
        let is_call =
            (style == Style::Json && name != FINISH) || build_schemas().iter().any(|tool| tool.name == name);
        is_call.then(|| ToolCall { name, arguments, ..ToolCall::default() })
    });
    calls.collect()
}

fn extract_answer(object: Map<String, Value>) -> Option<String> {
    let get_answer = |fields: &Map<_, _>| fields.get("answer").or(fields.get("final")).map(format_value);
    // Only a call of `finish` gets this far.
    get_answer(&object)
        .or_else(|| Some(get_answer(&extract_first_object(&parse_json_call(object)?.1)?).unwrap_or_default()))
}

/// `{"tool": ..., "command": ...}` or `{"name": ..., "arguments": {...}}`. An answer beside a call is ignored.
fn parse_json_call(mut object: Map<String, Value>) -> Option<(String, String)> {
    let nested = ["arguments", "parameters", "args"].iter().find_map(|key| object.remove(*key));
    let name = object.remove("tool").or_else(|| nested.as_ref().and(object.remove("name")))?;
    let name = name.as_str().filter(|name| !name.is_empty())?;
    let mut arguments = match nested {
        Some(Value::String(text)) => extract_first_object(&text)?,
        Some(Value::Object(arguments)) => arguments,
        _ => object,
    };
    // Models often keep the names that they were trained on.
    if let Some(command) = arguments.remove("cmd") {
        arguments.entry("command").or_insert(command);
    }
    let name = if matches!(name, "shell" | "bash") { "terminal" } else { name };
    Some((name.to_owned(), Value::Object(arguments).to_string()))
}

/// `<function=NAME><parameter=KEY>VALUE</parameter></function>`, as Qwen and Nemotron write it.
fn parse_xml_call(text: &str) -> Option<(String, String)> {
    let (name, body) = text.split_once("<function=")?.1.split_once("</function>")?.0.split_once('>')?;
    let arguments = body.split("<parameter=").skip(1).map(|parameter| {
        let (key, value) = parameter.split_once("</parameter>")?.0.split_once('>')?;
        let value = value.strip_prefix('\n').unwrap_or(value);
        Some((key.to_owned(), value.strip_suffix('\n').unwrap_or(value).into()))
    });
    Some((name.to_owned(), Value::Object(arguments.collect::<Option<_>>()?).to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_text(style: Style, text: &str) -> AgentAction {
        style.parse_reply(Reply { text: text.into(), ..Reply::default() }, &mut Request::default())
    }

    fn get_command(action: AgentAction) -> Option<String> {
        let AgentAction::Calls(calls) = action else { return None };
        assert_eq!(calls[0].name, "terminal");
        Some(calls[0].parse_arguments()?["command"].as_str()?.to_owned())
    }

    #[test]
    fn calls_that_the_server_left_in_the_text_are_recovered() {
        for text in [
            r#"<tool_call>{"name": "terminal", "arguments": {"command": "ls"}}</tool_call>"#,
            "```json\n{\"name\": \"terminal\", \"parameters\": {\"command\": \"ls\"}}\n```",
            "<tool_call>\n<function=terminal>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>",
        ] {
            assert_eq!(get_command(parse_text(Style::Native, text)).as_deref(), Some("ls"), "{text}");
        }
        let data = r#"{"tool": "hammer", "count": 2}"#;
        assert_eq!(parse_text(Style::Native, data), AgentAction::Answer(data.into()));
    }

    #[test]
    fn a_command_that_comes_with_an_empty_answer_still_runs() {
        let text = r#"{"tool": "terminal", "command": "ls", "answer": ""}"#;
        assert_eq!(get_command(parse_text(Style::Json, text)).as_deref(), Some("ls"));
    }

    #[test]
    fn finishing_is_an_answer_and_not_a_call() {
        for text in [
            r#"{"tool": "finish", "answer": "42"}"#,
            r#"{"name": "finish", "arguments": {"answer": 42}}"#,
            r#"{"answer": "42"}"#,
        ] {
            assert_eq!(parse_text(Style::Json, text), AgentAction::Answer("42".into()), "{text}");
        }
    }

    #[test]
    #[ignore = "reads ../shared"]
    fn shared_every_recorded_reply_is_parsed() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/nemotron-run/replies.json");
        let replies: Map<String, Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let turns = replies.iter().map(|(key, text)| (key, text.as_str().unwrap()));
        let mut unreadable = Vec::new();
        // Empty replies never get this far: the client asks again.
        for (key, text) in turns.filter(|(key, text)| !key.contains("/forge") && !text.trim().is_empty()) {
            let strict = serde_json::from_str::<Value>(text).ok();
            match parse_text(Style::Json, text) {
                AgentAction::Unreadable(_) => {
                    assert!(strict.is_none(), "{key}");
                    unreadable.push(key);
                }
                AgentAction::Answer(_) => assert!(!text.contains("\"cmd\""), "{key}"),
                calls => {
                    let command = get_command(calls).unwrap();
                    assert!(strict.is_none_or(|strict| strict["cmd"] == command), "{key}");
                }
            }
        }
        // Three are cut off inside a string, and one is garbled.
        assert_eq!(unreadable.len(), 4, "{unreadable:?}");
    }
}
