//! The keep rule: a pure function of recorded episodes.
//!
//! It does not depend on models or sandboxes. A caller asks the rule for the next [`Step`], runs it, and repeats until
//! there is a decision. `docs/verdicts.md` explains the test and gives its error rates.

#[cfg(test)]
mod properties;
mod rule;
pub mod simulate;
mod statistics;

pub use rule::{FALSE_KEEP_RATE, KeepRule, MIN_QUALITY, ROUND_SHARES, TrajectoryPoint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One scored episode. A voided episode has no outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EpisodeScore {
    pub passed: bool,
    pub call_count: u32,
    pub token_count: u64,
}

impl EpisodeScore {
    pub fn new(passed: bool, call_count: u32, token_count: u64) -> Self {
        Self { passed, call_count, token_count }
    }
}

/// The arms' outcomes on one case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pair {
    /// The kind of case. Each kind counts equally towards quality.
    pub kind: &'static str,
    pub stage: Stage,
    pub skill: EpisodeScore,
    /// Missing only where [`Stage::needs_baseline`] allows it.
    pub baseline: Option<EpisodeScore>,
    /// Only where a task has a rubric, and both arms passed its checker.
    pub preference: Option<Preference>,
}

/// A judge's preference between the outputs of the two arms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preference {
    Skill,
    Baseline,
    /// The baseline won, possibly through length bias. This counts against keeping the skill, but not as harm.
    LongerBaseline,
    Tie,
    /// The judge was inconsistent or biased. This is not evidence of a tie.
    Undecided,
}

impl Preference {
    pub fn label(self) -> &'static str {
        match self {
            Self::Skill => "judged better with it",
            Self::Baseline | Self::LongerBaseline => "judged better without it",
            Self::Tie => "judged as good",
            Self::Undecided => "judge undecided",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Both arms run, to show a gain.
    Compare,
    /// The gain is established, and non-inferiority of the pass rate remains to be shown.
    Confirm,
}

impl Stage {
    /// In `Confirm`, a case that the skill passes cannot be a baseline-only pass, so the baseline is not run.
    pub fn needs_baseline(self, skill_passed: bool) -> bool {
        self == Self::Compare || !skill_passed
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// Run this many more cases in parallel, and score them in the order in which they were taken.
    Run {
        cases: usize,
        stage: Stage,
    },
    Done(Decision),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Kept,
    Discarded,
    Inconclusive,
    Error,
}

/// The machine-readable reason for a verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    PassesMore,
    /// A judge prefers the skill's output.
    Preferred,
    FewerCalls,
    /// The skill is shown to fail cases that the baseline passes.
    Harms,
    /// The skill failed too many cases to be kept, but too few to show harm.
    MayHarm,
    LowQuality,
    NoGain,
    MoreTokens,
    /// The skill failed the checks that need no model.
    Screened,
    TooLittleEvidence,
    /// The session that the task was derived from is disputed, or nothing has confirmed it.
    Unconfirmed,
    OverBudget,
    /// An error in this program, the checker or the provider.
    Fault,
}

impl Ground {
    pub fn verdict(self) -> Verdict {
        use Ground::*;
        match self {
            PassesMore | Preferred | FewerCalls => Verdict::Kept,
            Harms | MayHarm | LowQuality | NoGain | MoreTokens | Screened => Verdict::Discarded,
            TooLittleEvidence | Unconfirmed | OverBudget => Verdict::Inconclusive,
            Fault => Verdict::Error,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub verdict: Verdict,
    pub ground: Ground,
    pub reason: String,
}

impl Decision {
    pub fn new(ground: Ground, reason: impl Into<String>) -> Self {
        Self { verdict: ground.verdict(), ground, reason: reason.into() }
    }
}

/// Returns the mean of the pass rates of the case kinds, or 0 if `results` is empty.
pub fn compute_quality<'a>(results: impl IntoIterator<Item = (&'a str, bool)>) -> f64 {
    let mut kinds = std::collections::BTreeMap::<&str, (f64, f64)>::new();
    for (kind, passed) in results {
        let (passes, cases) = kinds.entry(kind).or_default();
        *passes += f64::from(passed);
        *cases += 1.0;
    }
    let mean = kinds.values().map(|(passes, cases)| passes / cases).sum::<f64>() / kinds.len().max(1) as f64;
    // Rounded, so that a mean of exactly 0.8 is not just below it.
    (mean.abs() * 1e9).round() / 1e9
}
