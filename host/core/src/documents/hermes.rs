//! The Hermes plugin's settings, and the state that its server stores under `hermes/v1`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use forge_util::{Result, files, yaml};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::VERSION;
use crate::SkillHash;

const SETTINGS_HINT: &str = "Fix that file; docs/hermes.md gives its keys.";
/// The user id and the chat id of this machine's owner.
const LOCAL_ID: &str = "local";

forge_util::define_error! {
    enum PluginSettingsError {
        #[error("{path}: version {version} is not known")]
        UnknownVersion { path: PathBuf, version: u32 } => Input("{SETTINGS_HINT}"),
    }
}

/// The policy for an untested skill that Hermes writes without a request from the user.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WritePolicy {
    #[default]
    Hold,
    /// Installs the skill as unproven if it passes the static checks.
    Admit,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SkillList {
    #[default]
    Full,
    /// The system prompt lists no skills. Each turn is offered the skills that match it.
    Retrieval,
}

/// The daily limits of automatic trials. If none is set, no automatic trial runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DailyBudget {
    pub calls: Option<u64>,
    pub tokens: Option<u64>,
    pub dollars: Option<f64>,
}

/// `hermes.yaml` in the state directory. It is read at each use, so a change needs no restart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    version: u32,
    pub writes: WritePolicy,
    pub skill_list: SkillList,
    pub daily_budget: DailyBudget,
    /// The retention period of recorded sessions and snapshots.
    pub keep_days: u32,
}

impl Default for Settings {
    fn default() -> Self {
        let (writes, skill_list, daily_budget) = Default::default();
        Self { version: VERSION, writes, skill_list, daily_budget, keep_days: 30 }
    }
}

impl Settings {
    pub fn path(home: &Path) -> PathBuf {
        home.join("hermes.yaml")
    }

    pub fn read(home: &Path) -> Result<Self> {
        let path = Self::path(home);
        let settings: Option<Self> = if path.exists() { yaml::read(&path, SETTINGS_HINT)? } else { None };
        match settings.unwrap_or_default() {
            settings @ Self { version: VERSION, .. } => Ok(settings),
            Self { version, .. } => Err(PluginSettingsError::UnknownVersion { path, version }.into()),
        }
    }

    pub fn write(&self, home: &Path) -> Result<()> {
        files::write_atomic(&Self::path(home), serde_yaml::to_string(self).expect("plain data").as_bytes())
    }
}

/// `host.json` in the plugin's directory: the binary that the plugin starts, and its environment.
#[derive(Serialize)]
pub struct HostManifest<'a> {
    pub version: u32,
    pub command: &'a str,
    pub variables: BTreeMap<&'a str, std::borrow::Cow<'a, str>>,
}

/// The sender of a turn or a command. Both ids are `None` for unattended work, such as the curator's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Speaker {
    pub user: Option<String>,
    pub chat: Option<String>,
}

impl Speaker {
    pub fn local() -> Self {
        Self { user: Some(LOCAL_ID.into()), chat: Some(LOCAL_ID.into()) }
    }

    pub fn is_local(&self) -> bool {
        self.user.as_deref() == Some(LOCAL_ID)
    }

    /// Data from a gateway user's sessions is visible only to that user and to this machine's owner.
    pub fn can_view(&self, owner: Option<&str>) -> bool {
        self.is_local() || owner.is_none() || owner == self.user.as_deref()
    }
}

/// `drafts/<name>.json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DraftState {
    /// The `name` argument of `skill_manage`.
    pub name: String,
    pub owner: Speaker,
    #[serde(rename = "waiting")]
    pub pending: Option<StoredVersion>,
    /// Set if the draft is an edit of a skill that skill-forge does not manage.
    pub original: Option<ExternalSkill>,
    /// Set if Hermes wrote the draft and no trial has judged it.
    pub by_hermes: Option<Provenance>,
    /// The skill before and after the last applied edit of an external skill.
    pub undo: Option<(ExternalSkill, StoredVersion)>,
    /// The event ids of the latest writes. A write can arrive both over the pipe and from the spool.
    pub writes: Vec<String>,
}

/// A copy of a skill in the store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredVersion {
    pub copy: PathBuf,
    pub hash: SkillHash,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ExternalSkill {
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    pub version: StoredVersion,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Provenance {
    pub session: String,
    /// Whether the draft has been reported to the user.
    #[serde(rename = "is_settled")]
    pub is_reported: bool,
    /// Whether the user requested the write while the host was not running.
    #[serde(rename = "was_asked_for")]
    pub is_user_requested: bool,
}

/// `budget.json`: the spending of automatic trials on `date`.
#[derive(Default, Serialize, Deserialize)]
pub struct DailySpending {
    pub date: jiff::civil::Date,
    pub calls: u64,
    pub tokens: u64,
    pub dollars: f64,
}

/// An element of `requests/<user>`: a task done without a skill. `prompt` is redacted.
#[derive(Serialize, Deserialize)]
pub struct PastRequest {
    pub prompt: String,
    pub was_suggested: bool,
}

/// A line of `sessions/<id>.jsonl`. `hook` must stay first: truncation finds a turn's start by that prefix.
#[derive(Serialize)]
pub struct SessionEvent<'a> {
    pub hook: &'a str,
    pub event: &'a str,
    pub cwd: Option<&'a Path>,
    pub kwargs: HookArguments<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum HookPayload {
    Prompt { user_message: String },
    ToolCall { tool_call_id: String, tool_name: String, args: Value, result: String },
    Answer { assistant_response: String },
}

#[derive(Serialize)]
pub struct HookArguments<'a> {
    #[serde(flatten)]
    pub payload: HookPayload,
    pub session_id: &'a str,
    pub platform: &'a str,
}
