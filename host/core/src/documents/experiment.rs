//! The record of a `bench`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EpisodeRecord, Run, SkillText, Spending, VERSION};
use crate::{RunId, SkillHash};

/// A rule that selects the skill to save. Each is an arm of the experiment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SavePolicy {
    NoSkill,
    /// The model's first draft, as it was written.
    Unverified,
    /// The first of three drafts whose one run beats one run without a skill.
    OneRunGate,
    /// What `forge` keeps.
    Gated,
}

impl SavePolicy {
    pub fn label(self) -> &'static str {
        match self {
            Self::NoSkill => "no skill",
            Self::Unverified => "saved unverified",
            Self::OneRunGate => "one-run gate",
            Self::Gated => "gated",
        }
    }
}

/// The source of the session that all drafts are distilled from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionOrigin {
    Example,
    CorrectEpisode,
    WrongEpisode,
}

impl SessionOrigin {
    pub fn label(self) -> &'static str {
        match self {
            Self::Example => "the task's example session",
            Self::CorrectEpisode => "the model's own session, which was correct",
            Self::WrongEpisode => "the model's own session, which was wrong",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Experiment {
    pub version: u32,
    pub id: RunId,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub model: String,
    /// Whether the model's replies came from a recording.
    pub replayed: bool,
    /// Empty if no case was scored.
    pub arms: Vec<ArmSummary>,
    pub tasks: Vec<TaskStudy>,
    /// The tasks that are excluded from every arm, each with the reason.
    pub unscored: BTreeMap<String, String>,
    /// The spending of this run. Results reused from an earlier run are excluded.
    pub spent: Spending,
}

/// One task's part of an experiment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskStudy {
    pub name: String,
    pub source: SessionOrigin,
    /// A policy that saved nothing is missing, and its arm runs with no skill.
    pub saved: BTreeMap<SavePolicy, SavedSkill>,
    /// The forge of the gated arm.
    pub gate: Run,
    pub cases: Vec<TestCase>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SavedSkill {
    pub hash: SkillHash,
    /// `session` if extracted from the session's commands, or `model`.
    pub origin: String,
    pub text: SkillText,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestCase {
    pub name: String,
    pub kind: String,
    /// One episode for each arm, or none if the case is voided.
    pub episodes: BTreeMap<SavePolicy, EpisodeRecord>,
    pub voided: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArmSummary {
    pub arm: SavePolicy,
    /// The tasks for which it saved a skill.
    pub saved: Vec<String>,
    pub episodes: usize,
    pub passed: usize,
    pub success: IntervalEstimate,
    pub median_calls: IntervalEstimate,
    pub mean_calls: IntervalEstimate,
    pub mean_tokens: IntervalEstimate,
    /// In US dollars, if the price is known.
    pub mean_cost: Option<IntervalEstimate>,
}

/// An estimate with its 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IntervalEstimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Experiment {
    pub const VERSION: u32 = VERSION;
}

impl TaskStudy {
    /// Returns the episodes of `arm` on the scored test cases.
    pub fn episodes(&self, arm: SavePolicy) -> Vec<&EpisodeRecord> {
        self.cases.iter().filter_map(|case| case.episodes.get(&arm)).collect()
    }
}
