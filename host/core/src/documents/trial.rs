//! The record of a trial. Its verdict can be recomputed from this alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseKind, Trace};
use crate::gate::{self, Decision, EpisodeScore, Pair, Preference, Stage};
use crate::{Arms, SkillHash};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EpisodeRecord {
    pub passed: bool,
    /// The checker's reason, or why the agent did not finish.
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    pub calls: u32,
    pub model_calls: u32,
    pub tokens: u64,
    /// In US dollars, if the price was known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Whether it came from the episode cache, at no cost.
    #[serde(default)]
    pub reused: bool,
    pub trace: Trace,
    /// The answer and the files, as shown to a judge. Only for a task with a rubric.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "work")]
    pub judged_output: Option<String>,
}

/// A judge's comparison of the two arms' output. It is model-labelled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub preference: Preference,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PairRecord {
    pub case: String,
    pub kind: CaseKind,
    pub stage: Stage,
    pub sandbox: super::SandboxKind,
    pub skill: Option<EpisodeRecord>,
    pub baseline: Option<EpisodeRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// Why neither arm is scored on this case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub voided: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrialRecord {
    pub skill_hash: SkillHash,
    /// The installed version that it had to beat. None if the other arm had no skill.
    pub baseline_hash: Option<SkillHash>,
    /// This trial's share of the error budget.
    pub false_keep_rate: f64,
    /// In the order in which they ran.
    pub pairs: Vec<PairRecord>,
    pub decision: Decision,
    /// What the user can do about a verdict that is not final.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// One arm's scored episodes, aggregated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub episodes: usize,
    pub passed: usize,
    pub quality: f64,
    pub mean_calls: f64,
    pub median_calls: f64,
    pub mean_tokens: f64,
}

impl PairRecord {
    /// Returns the input of the keep rule, or `None` for a voided pair.
    pub fn to_scored_pair(&self) -> Option<Pair> {
        if self.voided.is_some() {
            return None;
        }
        let score =
            |episode: &EpisodeRecord| EpisodeScore::new(episode.passed, episode.calls, episode.tokens);
        Some(Pair {
            kind: self.kind.name(),
            stage: self.stage,
            skill: score(self.skill.as_ref()?),
            baseline: self.baseline.as_ref().map(score),
            preference: self.comparison.as_ref().map(|comparison| comparison.preference),
        })
    }

    pub fn episodes(&self) -> impl Iterator<Item = &EpisodeRecord> {
        self.baseline.iter().chain(&self.skill)
    }
}

impl TrialRecord {
    pub fn compute_tallies(&self) -> Arms<Tally> {
        let scored = || self.pairs.iter().filter(|pair| pair.voided.is_none());
        let baseline = scored().filter_map(|pair| Some((pair.kind, pair.baseline.as_ref()?))).collect();
        let skill = scored().filter_map(|pair| Some((pair.kind, pair.skill.as_ref()?))).collect();
        Arms { baseline, skill }.map(Tally::from_episodes)
    }
}

impl Tally {
    fn from_episodes(mut episodes: Vec<(CaseKind, &EpisodeRecord)>) -> Self {
        let count = episodes.len();
        if count == 0 {
            return Self::default();
        }
        episodes.sort_by_key(|(_, episode)| episode.calls);
        let mean = |value: fn(&EpisodeRecord) -> f64| {
            episodes.iter().map(|(_, episode)| value(episode)).sum::<f64>() / count as f64
        };
        let results = episodes.iter().map(|(kind, episode)| (kind.name(), episode.passed));
        Self {
            episodes: count,
            passed: results.clone().filter(|(_, passed)| *passed).count(),
            quality: gate::compute_quality(results),
            mean_calls: mean(|episode| episode.calls.into()),
            median_calls: f64::from(episodes[(count - 1) / 2].1.calls + episodes[count / 2].1.calls) / 2.0,
            mean_tokens: mean(|episode| episode.tokens as f64),
        }
    }
}
