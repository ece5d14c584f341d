//! A recording of a model's replies, as JSON lines: a [`RecordingHeader`], then a [`RecordedReply`] for each reply.

use forge_util::json_text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Digest;
use crate::documents::Usage;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordingHeader {
    pub version: u32,
    pub model: String,
    pub protocol: Protocol,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordedReply {
    pub conversation: String,
    pub turn: usize,
    /// The hash of the system prompt, tools and schema, and the hash of the messages.
    #[serde(rename = "request")]
    pub request_hashes: (Digest, Digest),
    pub reply: Reply,
}

/// How the model is asked to call tools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// `Tools`, with a fallback to `Json`.
    #[default]
    Auto,
    /// OpenAI's tool calls.
    Tools,
    /// A JSON object in the text of each reply, constrained by a schema.
    Json,
    /// Anthropic's Messages API.
    Anthropic,
}

impl std::str::FromStr for Protocol {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(name.to_lowercase().into())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// Excludes the model's reasoning.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// True if the reply reached the output limit.
    #[serde(rename = "cut_off", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_truncated: bool,
    /// Reasoning fields that the provider requires back, unchanged, in later turns.
    #[serde(rename = "carried", default, skip_serializing_if = "Map::is_empty")]
    pub reasoning_fields: Map<String, Value>,
    pub usage: Usage,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Verbatim from the model, so possibly invalid JSON.
    pub arguments: String,
    /// Gemini's thought signature, which it requires back with the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}

impl ToolCall {
    /// Parses `arguments`, or returns `None` if it is invalid. An empty string is an empty object.
    pub fn parse_arguments(&self) -> Option<Map<String, Value>> {
        match self.arguments.trim() {
            "" => Some(Map::new()),
            text if text.starts_with('{') => json_text::extract_first_object(text),
            _ => None,
        }
    }
}
