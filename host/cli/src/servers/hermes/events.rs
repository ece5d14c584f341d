//! The `params` of the plugin's requests. Each event repeats its turn, so a restarted host can continue.

use std::path::PathBuf;

use forge_core::documents::hermes::Speaker;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Subagent,
    /// Hermes's background review of a session, which uses that session's id, or its curator.
    Review,
}

/// A model that only the plugin can call.
#[derive(Debug, Clone, Deserialize)]
pub struct AgentModel {
    pub key: String,
    pub provider: String,
    pub name: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Turn {
    pub id: String,
    pub session: String,
    pub role: Role,
    pub platform: String,
    /// `None` if commands run in a container or on another machine.
    #[serde(rename = "folder")]
    pub directory: Option<PathBuf>,
    /// A prefix of the text that the user typed.
    pub message: String,
    /// A prefix of the message after Hermes has expanded it.
    #[serde(rename = "opening")]
    pub expanded_message: String,
    /// A suffix of the agent's previous answer.
    #[serde(rename = "follows")]
    pub previous_answer: String,
    pub model: AgentModel,
    #[serde(flatten)]
    pub speaker: Speaker,
}

#[derive(Deserialize)]
pub struct TurnStart {
    pub turn: Turn,
    /// A unique id. The plugin resends an event if the host exited before replying.
    pub event: String,
    pub message: String,
    /// Empty unless this is a subagent's turn.
    #[serde(rename = "brief")]
    pub parent_message: String,
    /// The text that hooks added to the earlier messages that are still in the conversation.
    pub shown: String,
}

#[derive(Deserialize)]
pub struct TurnEnd {
    pub turn: Turn,
    pub event: String,
    pub answer: String,
    pub completed: bool,
    pub interrupted: bool,
}

#[derive(Deserialize)]
pub struct Command {
    pub name: String,
    pub text: String,
    /// `None` if the speaker has had no turn yet.
    pub session: Option<String>,
    #[serde(rename = "folder")]
    pub directory: Option<PathBuf>,
    pub model: AgentModel,
    #[serde(flatten)]
    pub speaker: Speaker,
}

#[derive(Deserialize)]
pub struct ToolCall {
    pub turn: Turn,
    pub event: String,
    pub tool: String,
    pub args: Value,
    /// The Unix time, in seconds, at which the plugin stops waiting and runs the tool.
    #[serde(default, rename = "until")]
    pub deadline: f64,
    #[serde(default)]
    pub result: Value,
}

impl ToolCall {
    /// Returns an empty string if the argument is missing.
    pub fn arg(&self, name: &str) -> &str {
        self.args[name].as_str().unwrap_or_default()
    }

    pub fn result_text(&self) -> String {
        self.result.as_str().map_or_else(|| self.result.to_string(), str::to_owned)
    }

    pub fn is_successful(&self) -> bool {
        serde_json::from_str::<Value>(&self.result_text()).is_ok_and(|result| result["success"] == true)
    }
}
