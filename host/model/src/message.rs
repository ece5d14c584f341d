//! Provider-independent requests. Their serialized form is hashed into the keys of recordings.

use forge_core::documents::Reply;
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Request {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// A JSON Schema for the reply, enforced where the provider can. Ask for JSON in the prompt too.
    pub schema: Option<Value>,
}

impl Request {
    /// Creates a request with one user message and no tools.
    pub fn from_prompt(system: impl Into<String>, user: impl Into<String>) -> Self {
        Self { system: system.into(), messages: vec![Message::User(user.into())], ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Message {
    User(String),
    Assistant(Reply),
    ToolResult { id: String, text: String },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}
