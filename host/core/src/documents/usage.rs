//! The usage log and its summary.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LoadAs, SkillBundle, VERSION};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TurnOutcome {
    Success,
    Failure,
}

/// One line of the usage log. Lines with the same `turn` are merged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UsageEvent {
    pub version: u32,
    pub at: String,
    pub turn: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offered: Option<BTreeMap<String, LoadAs>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loaded: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<TurnOutcome>,
}

impl UsageEvent {
    /// A skill that is delivered inline counts as loaded.
    pub fn from_offer(turn: &str, bundle: &SkillBundle) -> Self {
        let offered = bundle.skills.iter().map(|skill| (skill.name.clone(), skill.load_as)).collect();
        let inline = bundle.skills.iter().filter(|skill| skill.inline).map(|skill| skill.name.clone());
        Self { offered: Some(offered), ..Self::from_report(turn, inline.collect(), None) }
    }

    pub fn from_report(turn: &str, loaded: Vec<String>, outcome: Option<TurnOutcome>) -> Self {
        let at = format!("{:.0}", jiff::Timestamp::now());
        Self { version: VERSION, at, turn: turn.into(), offered: None, loaded, outcome }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct UsageSummary {
    pub turns: u32,
    /// Turns in which at least one skill was offered.
    pub answered: u32,
    pub skills: BTreeMap<String, SkillUsage>,
}

/// Counts of turns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
pub struct SkillUsage {
    pub offered: u32,
    pub loaded: u32,
    /// It was loaded, and the turn succeeded.
    pub succeeded: u32,
    pub failed: u32,
    /// It was offered as `must` and not loaded, and the turn succeeded.
    pub passed_over: u32,
}
