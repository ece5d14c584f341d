//! The output of the commands that run trials.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{ErrorOutput, PublicationOutput};
use crate::documents::{
    ArmSummary, AuditPlan, AuditRow, CaseKind, Comparison, DraftRecord, EpisodeRecord, EvidenceKind,
    Experiment, ForgeSummary, PairRecord, RetestReason, RolloutProblem, RolloutScore, Run, SandboxKind,
    SavePolicy, SessionOrigin, Spending, Tally, TaskStudy, TestCase, TestRoute, TrialRecord,
};
use crate::gate::{Ground, Verdict};
use crate::{Arms, RunId, SkillHash};

documents! {
    /// A run's verdict and its cases.
    pub struct RunSummary<'a> {
        verdict: Verdict,
        reason: &'a str,
        ground: Ground,
        next: Option<&'a str>,
        /// The argument for `show` and `report`.
        run: &'a RunId,
        skill: &'a str,
        hash: Option<&'a SkillHash>,
        task: &'a str,
        model: &'a str,
        replayed: bool,
        evidence: EvidenceKind,
        sandbox: SandboxKind,
        /// In both arms.
        episodes: usize,
        episodes_reused: usize,
        #[serde(flatten)]
        spending: SpendingSummary,
        repaid_after_uses: Option<u64>,
        arms: Option<Arms<Tally>>,
        cases: Vec<PairSummary<'a>>,
        drafts: &'a [DraftRecord],
        /// Present for a forge on a task that was derived from a session.
        #[serde(skip_serializing_if = "Option::is_none")]
        summary: Option<&'a ForgeSummary>,
    }

    pub struct SpendingSummary {
        model_calls: u64,
        tokens: u64,
        /// In US dollars. Null if the price is not known.
        cost: Option<f64>,
    }

    struct PairSummary<'a> {
        case: &'a str,
        kind: CaseKind,
        sandbox: SandboxKind,
        baseline: Option<EpisodeSummary<'a>>,
        skill: Option<EpisodeSummary<'a>>,
        comparison: Option<&'a Comparison>,
        /// Why neither arm is scored.
        voided: Option<&'a str>,
    }

    struct EpisodeSummary<'a> {
        passed: bool,
        reason: &'a str,
        calls: u32,
        tokens: u64,
    }

    /// A verdict.
    pub struct VerdictOutput<'a> {
        #[serde(flatten)]
        pub run: RunSummary<'a>,
        pub saved: &'a Option<PathBuf>,
        pub draft: &'a Option<PathBuf>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub published: Option<Vec<PublicationOutput<'a>>>,
    }

    /// The verdict when an error occurs before a run exists.
    pub struct NoRunOutput<'a> {
        #[serde(flatten)]
        pub error: &'a ErrorOutput,
        pub verdict: Verdict,
        pub ground: Ground,
        pub reason: &'a str,
        pub run: Option<RunId>,
        pub episodes: usize,
        pub model_calls: u64,
    }

    pub struct DemoOutput<'a> {
        pub forge: RunSummary<'a>,
        pub gate: RunSummary<'a>,
        pub installed: Vec<&'a str>,
    }

    /// An audit.
    pub struct AuditOutput<'a> {
        pub audit: &'a RunId,
        pub skills: Vec<AuditedSkill<'a>>,
        #[serde(flatten)]
        pub spending: SpendingSummary,
    }

    pub struct AuditedSkill<'a> {
        #[serde(flatten)]
        pub row: AuditRow,
        #[serde(rename = "folder")]
        pub directory: &'a Path,
        pub due: Option<RetestReason>,
        pub tried: bool,
        pub route: TestRoute,
        pub verdict: Option<Verdict>,
        pub evidence: Option<EvidenceKind>,
    }

    /// The plan of an audit, from a dry run.
    pub struct AuditPlanOutput<'a> {
        pub skills: &'a [AuditPlan],
        pub routes: BTreeMap<&'a str, usize>,
    }

    /// An experiment.
    pub struct BenchOutput<'a> {
        run: &'a RunId,
        model: &'a str,
        replayed: bool,
        arms: &'a [ArmSummary],
        tasks: Vec<BenchTask<'a>>,
        unscored: &'a BTreeMap<String, String>,
        #[serde(flatten)]
        spending: SpendingSummary,
    }

    struct BenchTask<'a> {
        task: &'a str,
        source: SessionOrigin,
        verdict: Verdict,
        reason: &'a str,
        evidence: EvidenceKind,
        saved: Vec<SavePolicy>,
        cases: Vec<BenchCase<'a>>,
    }

    struct BenchCase<'a> {
        case: &'a str,
        kind: &'a str,
        arms: BTreeMap<SavePolicy, EpisodeSummary<'a>>,
        voided: Option<&'a str>,
    }

    pub struct RolloutProblemsOutput<'a> {
        pub task: &'a str,
        pub problems: &'a [RolloutProblem],
    }

    pub struct RolloutScoreOutput<'a> {
        pub task: &'a str,
        pub seed: u32,
        pub scores: &'a [RolloutScore],
        pub model_calls: u64,
        pub tokens: u64,
    }
}

impl From<Spending> for SpendingSummary {
    fn from(Spending { model_calls, tokens, cost, .. }: Spending) -> Self {
        Self { model_calls, tokens, cost }
    }
}

impl<'a> From<&'a EpisodeRecord> for EpisodeSummary<'a> {
    fn from(episode @ &EpisodeRecord { passed, calls, tokens, .. }: &'a EpisodeRecord) -> Self {
        Self { passed, reason: &episode.reason, calls, tokens }
    }
}

impl<'a> From<&'a Run> for RunSummary<'a> {
    fn from(run: &'a Run) -> Self {
        let trial = run.deciding_trial();
        let summarize_pair = |pair: &'a PairRecord| PairSummary {
            case: &pair.case,
            kind: pair.kind,
            sandbox: pair.sandbox,
            baseline: pair.baseline.as_ref().map(Into::into),
            skill: pair.skill.as_ref().map(Into::into),
            comparison: pair.comparison.as_ref(),
            voided: pair.voided.as_deref(),
        };
        Self {
            verdict: run.decision.verdict,
            reason: &run.decision.reason,
            ground: run.decision.ground,
            next: run.next.as_deref(),
            run: &run.id,
            skill: &run.skill,
            hash: run.hash.as_ref(),
            task: &run.task.name,
            model: &run.model,
            replayed: run.replayed,
            evidence: run.evidence,
            sandbox: run.sandbox,
            episodes: run.episodes().count(),
            episodes_reused: run.episodes().filter(|episode| episode.reused).count(),
            spending: run.spent.into(),
            repaid_after_uses: run.compute_break_even(),
            arms: trial.map(TrialRecord::compute_tallies),
            cases: trial.into_iter().flat_map(|trial| &trial.pairs).map(summarize_pair).collect(),
            drafts: &run.drafts,
            summary: run.summary.as_ref(),
        }
    }
}

impl<'a> From<&'a Experiment> for BenchOutput<'a> {
    fn from(experiment: &'a Experiment) -> Self {
        let summarize_case = |case: &'a TestCase| {
            let arms = case.episodes.iter().map(|(policy, episode)| (*policy, episode.into())).collect();
            BenchCase { case: &case.name, kind: &case.kind, arms, voided: case.voided.as_deref() }
        };
        let summarize_task = |task: &'a TaskStudy| BenchTask {
            task: &task.name,
            source: task.source,
            verdict: task.gate.decision.verdict,
            reason: &task.gate.decision.reason,
            evidence: task.gate.evidence,
            saved: task.saved.keys().copied().collect(),
            cases: task.cases.iter().map(summarize_case).collect(),
        };
        let Experiment { id, model, replayed, arms, tasks, unscored, spent, .. } = experiment;
        let tasks = tasks.iter().map(summarize_task).collect();
        Self { run: id, model, replayed: *replayed, arms, tasks, unscored, spending: (*spent).into() }
    }
}
