//! The normalised record of one task.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    #[serde(default)]
    pub version: FormatVersion,
    /// The user's request, followed by the text of each correction after a blank line.
    pub prompt: String,
    /// The user's later messages about the same task, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<Correction>,
    pub calls: Vec<Call>,
    /// The agent's last message.
    #[serde(default)]
    pub answer: String,
    /// The session's working directory, if the transcript records it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The id that the agent gave the session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The git commit that the session started from, if the transcript names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

impl Trace {
    /// Returns `prompt` without the corrections at its end.
    pub fn get_request(&self) -> &str {
        let mut texts = self.corrections.iter().rev().map(|correction| correction.text.as_str());
        let request = texts
            .try_fold(self.prompt.as_str(), |prompt, text| prompt.strip_suffix(text)?.strip_suffix("\n\n"));
        request.unwrap_or(&self.prompt)
    }
}

/// A message in which the user corrected or clarified the request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Correction {
    pub text: String,
    /// The index in `calls` of the first call after this message.
    pub call_index: usize,
}

/// The format version, which is 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "u32", try_from = "u32")]
pub struct FormatVersion;

impl From<FormatVersion> for u32 {
    fn from(_: FormatVersion) -> Self {
        super::VERSION
    }
}

#[derive(Debug, thiserror::Error)]
#[error("format version {0} is not supported, expected version 1")]
pub struct UnsupportedVersionError(u32);

impl TryFrom<u32> for FormatVersion {
    type Error = UnsupportedVersionError;

    fn try_from(version: u32) -> Result<Self, Self::Error> {
        if version == super::VERSION { Ok(Self) } else { Err(UnsupportedVersionError(version)) }
    }
}

/// A tool call, under Hermes's tool and argument names wherever Hermes has the tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub tool: String,
    pub args: Value,
    /// The result, verbatim from the transcript.
    #[serde(default)]
    pub result: String,
    /// The agent's message just before the call, which often explains an earlier mistake.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
}

impl Call {
    pub fn arg(&self, name: &str) -> Option<&str> {
        self.args.get(name)?.as_str()
    }

    /// Returns the command or script that the call ran.
    pub fn code(&self) -> Option<&str> {
        self.arg("command").or(self.arg("code"))
    }

    /// Returns the command's output without the agent's envelope.
    pub fn output(&self) -> String {
        if let Some(result) = self.parse_result_object() {
            let streams = ["output", "stdout", "stderr"].map(|key| result[key].as_str());
            if streams.iter().any(Option::is_some) {
                return streams.into_iter().flatten().collect();
            }
        }
        match self.result.split_once("\nOutput:\n") {
            Some((header, output)) if header.contains("Wall time:") => output.to_owned(),
            _ => self.result.clone(),
        }
    }

    /// A command's exit code, where the transcript states it.
    pub fn exit_code(&self) -> Option<i64> {
        if let Some(result) = self.parse_result_object() {
            return result["exit_code"].as_i64().or(result["metadata"]["exit_code"].as_i64());
        }
        self.result.lines().take(4).find_map(|line| {
            let labels = ["Exit code: ", "Exit code ", "Process exited with code "];
            labels.iter().find_map(|label| line.strip_prefix(label)?.parse().ok())
        })
    }

    /// Returns true if the call was blocked or declined, and so had no effect. A replay must omit it.
    pub fn was_blocked(&self) -> bool {
        // Separated by `|`.
        const BLOCKED_PREFIXES: &str = "<tool_use_error>|The user doesn't want to proceed|Permission to use |\
            exec command rejected|apply_patch verification failed";
        match self.parse_result_object() {
            Some(result) if result["error"].is_string() => {
                result["status"] == "blocked" || result.as_object().is_some_and(|keys| keys.len() == 1)
            }
            _ => BLOCKED_PREFIXES.split('|').any(|prefix| self.result.starts_with(prefix)),
        }
    }

    fn parse_result_object(&self) -> Option<Value> {
        if self.result.starts_with('{') { serde_json::from_str(&self.result).ok() } else { None }
    }
}
