//! The plans and results of audits, lints, rollouts and retrieval.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{EvidenceKind, RetestReason, SkillBundle};
use crate::skill::lint;
use crate::{RunId, SkillHash};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct AuditPlan {
    pub name: String,
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    pub hash: Option<SkillHash>,
    /// Null if the skill's last trial is still valid.
    pub due: Option<RetestReason>,
    pub tests: TestPlan,
    pub will_run: bool,
    pub last_run: Option<RunId>,
}

/// The source of a skill's tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TestRoute {
    /// `evals/task.yaml`.
    OwnTask,
    /// `evals/evals.json`.
    OwnEvals,
    LastTask,
    /// Generated from the skill's description, in addition to any evals that it has.
    Generated,
    Blocked,
    /// The skill or its tests cannot be read.
    Broken,
}

impl TestRoute {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TestPlan {
    pub route: TestRoute,
    /// The task file. For the generated route, the skill's own evals, if any.
    pub task: Option<PathBuf>,
    pub evidence: Option<EvidenceKind>,
    /// Why the route is blocked or broken.
    pub obstacle: Option<String>,
}

impl TestPlan {
    pub fn with_obstacle(route: TestRoute, obstacle: String) -> Self {
        Self { route, task: None, evidence: None, obstacle: Some(obstacle) }
    }

    pub fn label(&self) -> String {
        let route = match self.route {
            TestRoute::OwnTask => "its own task",
            TestRoute::OwnEvals => "its own evals",
            TestRoute::LastTask => "the task of its last trial",
            TestRoute::Generated => "cases generated from its description",
            TestRoute::Blocked | TestRoute::Broken => {
                return format!("{}: {}", self.route.name(), self.obstacle.as_deref().unwrap_or_default());
            }
        };
        format!("{route}, {}", self.evidence.map_or("", EvidenceKind::label))
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct LintResult {
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    pub errors: Vec<lint::LintProblem>,
    /// Problems that do not prevent the skill from working.
    pub warnings: Vec<lint::LintProblem>,
}

/// The expected cost of a job, computed before it starts.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct CostEstimate {
    pub episodes: u64,
    pub model_calls: u64,
    pub tokens: u64,
    /// In US dollars, if the price is known.
    pub cost: Option<f64>,
}

impl fmt::Display for CostEstimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { episodes, model_calls, tokens, cost } = self;
        let cost = cost.map_or("price unknown".into(), |cost| format!("${cost:.2}"));
        let kilotokens = tokens / 1000;
        write!(f, "about {episodes} episodes, {model_calls} model calls and {kilotokens}k tokens ({cost})")
    }
}

/// A skill-writing problem for a policy.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RolloutProblem {
    pub seed: u64,
    /// A system message and a user message, in chat format.
    pub messages: [ChatMessage; 2],
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ChatMessage {
    pub role: &'static str,
    pub content: String,
}

/// The reward for one submitted skill.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct RolloutScore {
    /// From 0 to 1. Null if too many cases could not be scored; a trainer must then drop the sample.
    #[schemars(range(min = 0, max = 1))]
    pub reward: Option<f64>,
    pub reason: String,
    /// The number of scored cases: 0 for a skill that the screens rejected.
    pub cases: usize,
    pub skill: Option<ArmMetrics>,
    pub baseline: Option<ArmMetrics>,
}

/// The metrics of one arm of a rollout.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct ArmMetrics {
    pub quality: f64,
    pub mean_calls: f64,
    /// The mean value of the episodes, with each kind of case weighted equally.
    pub worth: f64,
}

/// The skills that `compose` selected for a request or for one of its phases.
#[derive(Default, Serialize, JsonSchema)]
pub struct ComposeResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(flatten)]
    pub bundle: SkillBundle,
    /// The model that selected the skills.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Why the model's choice was not used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<ComposeResult>,
}
