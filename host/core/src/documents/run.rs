//! The evidence of one `forge`, `gate` or audit.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    DerivationRecord, EpisodeRecord, PairRecord, Spending, Standing, TaskParameter, TrialRecord, VERSION,
};
use crate::gate::{Decision, Ground, Verdict};
use crate::skill::Skill;
use crate::{Arms, Digest, RunId, SkillHash};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EvidenceKind {
    CheckedByCode,
    ModelLabelled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskEvidence {
    pub name: String,
    pub path: PathBuf,
    /// The hash of the task's settings. `checker` is the hash of its checker alone.
    pub digest: Digest,
    pub checker: Digest,
}

/// One draft of a forge, with the problems that the static checks found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DraftRecord {
    pub hash: SkillHash,
    /// `session` if extracted from the session's commands, or `model`.
    pub origin: String,
    pub problems: Vec<String>,
}

/// What a forge from a session found, and what its skill runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ForgeSummary {
    /// The session's request, without its corrections.
    pub request: String,
    pub parameters: Vec<TaskParameter>,
    /// The path of the script in the skill's directory. Null if the skill has none.
    pub script: Option<String>,
    /// The example command in SKILL.md.
    pub command: Option<String>,
    /// What the request writes, with `{name}` for a parameter.
    pub outputs: Vec<String>,
    /// What the cases varied.
    pub variations: Vec<String>,
    /// The task files of earlier sessions, on which the script was also run.
    pub earlier_tasks: Vec<PathBuf>,
}

impl ForgeSummary {
    pub fn from_derivation(record: &DerivationRecord) -> Self {
        let DerivationRecord { parameters, outputs, variations, trace, .. } = record.clone();
        Self { request: trace.get_request().into(), parameters, outputs, variations, ..Self::default() }
    }

    pub fn with_script(self, skill: Option<&Skill>) -> Self {
        let Some(skill) = skill else { return self };
        let script =
            ["scripts/run.sh", "scripts/run.py"].into_iter().find(|path| skill.files.file(path).is_some());
        let command = script.and_then(|script| skill.body.lines().rfind(|line| line.contains(script)));
        Self { script: script.map(String::from), command: command.map(String::from), ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub version: u32,
    pub id: RunId,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub skill: String,
    /// The version that the decision is about. None if nothing was drafted.
    pub hash: Option<SkillHash>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<SkillText>,
    pub model: String,
    /// Whether the model's replies came from a recording.
    pub replayed: bool,
    pub task: TaskEvidence,
    pub evidence: EvidenceKind,
    pub sandbox: super::SandboxKind,
    pub toolbox: Digest,
    pub drafts: Vec<DraftRecord>,
    /// The hashes of the cases that a drafter could read. Later trials of its drafts must exclude them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<Digest>,
    /// Present for a forge on a task that was derived from a session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<ForgeSummary>,
    /// A forge may try several drafts. The last trial is the one that decided.
    pub trials: Vec<TrialRecord>,
    pub decision: Decision,
    pub next: Option<String>,
    pub spent: Spending,
}

impl Run {
    pub const VERSION: u32 = VERSION;

    /// Returns the episodes of every trial, in both arms.
    pub fn episodes(&self) -> impl Iterator<Item = &EpisodeRecord> {
        self.trials.iter().flat_map(|trial| &trial.pairs).flat_map(PairRecord::episodes)
    }

    /// Returns the number of uses after which a kept skill has saved as many tokens as it cost. The cost
    /// includes episodes reused from an earlier run.
    pub fn compute_break_even(&self) -> Option<u64> {
        let Arms { baseline, skill } = self.deciding_trial()?.compute_tallies();
        let saved = baseline.mean_tokens - skill.mean_tokens;
        let reused = self.episodes().filter(|episode| episode.reused);
        let cost = self.spent.tokens + reused.map(|episode| episode.tokens).sum::<u64>();
        (self.decision.verdict == Verdict::Kept && saved > 0.0).then(|| (cost as f64 / saved).ceil() as u64)
    }

    /// Returns the first `MAX_BYTES` of up to `MAX_PROMPTS` distinct prompts that the skill passed.
    pub fn list_passed_prompts(&self) -> Vec<String> {
        const MAX_PROMPTS: usize = 3;
        const MAX_BYTES: usize = 400;
        let pairs = self.deciding_trial().into_iter().flat_map(|trial| &trial.pairs);
        let passed = pairs.filter_map(|pair| pair.skill.as_ref()).filter(|episode| episode.passed);
        let prompts = passed.map(|episode| &episode.trace.prompt);
        let starts = prompts.map(|text| &text[..text.floor_char_boundary(MAX_BYTES)]);
        let mut seen = std::collections::BTreeSet::new();
        starts.filter(|start| seen.insert(*start)).take(MAX_PROMPTS).map(str::to_owned).collect()
    }

    /// Returns the last trial, if it tested the version in `hash`.
    pub fn deciding_trial(&self) -> Option<&TrialRecord> {
        self.trials.last().filter(|trial| Some(&trial.skill_hash) == self.hash.as_ref())
    }

    /// Returns the standing that the run establishes. Losing to an installed version establishes none.
    pub fn standing(&self) -> Option<Standing> {
        let has_no_baseline = self.deciding_trial().is_some_and(|trial| trial.baseline_hash.is_none());
        // A harmful skill is no longer offered, so a model's label is not sufficient evidence.
        let is_harmful =
            self.decision.ground == Ground::Harms && self.evidence == EvidenceKind::CheckedByCode;
        match self.decision.verdict {
            Verdict::Kept => Some(Standing::Proven),
            Verdict::Discarded if has_no_baseline && is_harmful => Some(Standing::Harmful),
            Verdict::Discarded if has_no_baseline => Some(Standing::Unproven),
            Verdict::Discarded | Verdict::Inconclusive | Verdict::Error => None,
        }
    }
}

impl EvidenceKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::CheckedByCode => "checked by code",
            Self::ModelLabelled => "model-judged (model-labelled)",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkillText {
    pub files: BTreeMap<String, String>,
    /// The number of files omitted from `files`.
    pub left_out: usize,
}
