//! One run of `forge` or `gate`: its trials, its stored evidence and the installation of a kept skill.

use std::path::PathBuf;

use forge_core::documents::{DraftRecord, ForgeSummary, Run, Spending, TaskEvidence, Trace, TrialRecord};
use forge_core::gate::{Decision, Verdict};
use forge_core::skill::Skill;
use forge_core::{Digest, RunId};
use forge_eval::task::{CaseQueue, Task};
use forge_eval::trial::{Arm, EpisodeRunner, Trial};
use forge_sandbox::Runtime;
use forge_util::Result;

use super::verdict::{RunResult, find_objection};
use super::{PipelineContext, Progress, create_runner};

pub struct EvaluationRun<'a> {
    pub pipeline: &'a PipelineContext<'a>,
    pub runner: EpisodeRunner<'a>,
    pub queue: CaseQueue<'a>,
    pub drafts: Vec<DraftRecord>,
    pub trials: Vec<TrialRecord>,
    /// The identities of the development cases.
    pub seen: Vec<Digest>,
    /// Set for a forge on a derived task.
    pub summary: Option<ForgeSummary>,
    pub spent_before: Spending,
    /// Whether a kept skill is installed.
    pub may_save: bool,
    /// The installed version that a kept skill replaces.
    pub installed: Option<Skill>,
}

pub struct Outcome {
    pub run: Run,
    /// The directory of the skill, if it was installed.
    pub saved: Option<PathBuf>,
    /// The directory of a forged skill that was not kept.
    pub draft: Option<PathBuf>,
}

impl<'a> EvaluationRun<'a> {
    pub fn new(
        pipeline: &'a PipelineContext<'a>,
        task: &'a Task,
        mut queue: CaseQueue<'a>,
        trace: Option<&Trace>,
    ) -> Result<Self> {
        Ok(Self {
            pipeline,
            runner: create_runner(pipeline, task, &mut queue, trace)?,
            queue,
            drafts: Vec::new(),
            trials: Vec::new(),
            seen: Vec::new(),
            summary: None,
            spent_before: pipeline.agent.model.spending(),
            may_save: false,
            installed: None,
        })
    }

    pub fn report_estimate(&self) {
        if self.pipeline.agent.model.settings().is_some() {
            let estimate = self.pipeline.describe_estimate(1, !self.runner.task.rubric.is_empty());
            (self.pipeline.progress)(Progress::Estimate(&estimate));
        }
    }

    /// `alpha` is this trial's share of the false keep rate.
    pub fn run_trial(&mut self, skill: &Skill, baseline: Option<&Skill>, alpha: f64) -> Result<RunResult> {
        let pipeline = self.pipeline;
        let against = baseline.map_or("no skill".into(), |skill| format!("the installed {}", skill.name));
        pipeline.report_progress(&format!("Trying {} against {against}, on held-out cases", skill.name));
        let trial = Trial {
            runner: &self.runner,
            skill: &Arm::from_skill(skill)?,
            baseline: &baseline.map(Arm::from_skill).transpose()?.unwrap_or_default(),
            false_keep_rate: alpha,
            max_cases: pipeline.options.max_cases,
            format_hint: pipeline.format_hint,
            on_pair: &|pair| (pipeline.progress)(Progress::Pair(pair)),
        };
        let mut record = trial.run(&mut self.queue)?;
        if let Some(RunResult { decision, next }) = find_objection(self.runner.task, skill, &record)? {
            (record.decision, record.next) = (decision, next.as_ref().map(pipeline.format_hint));
        }
        let TrialRecord { decision, next, .. } = self.trials.push_mut(record);
        Ok(RunResult { decision: decision.clone(), next: next.clone().map(Into::into) })
    }

    /// Stores the evidence, and installs a kept `skill` if `may_save` is set. `result` is about `skill`.
    pub fn finish(self, name: &str, skill: Option<&Skill>, result: RunResult) -> Result<Outcome> {
        let _span = tracing::info_span!("save", skill = name).entered();
        let PipelineContext { agent, store, format_hint, .. } = self.pipeline;
        let (task, at) = (self.runner.task, jiff::Timestamp::now());
        let kept = skill.filter(|_| result.decision.verdict == Verdict::Kept);
        let run = Run {
            version: Run::VERSION,
            id: RunId::generate("", at),
            at,
            skill: name.to_owned(),
            hash: skill.map(Skill::hash),
            text: skill.map(|skill| forge_store::redact_skill_text(skill, &agent.redactor)),
            model: agent.model.name().to_owned(),
            replayed: agent.model.settings().is_none(),
            task: TaskEvidence {
                name: task.name.clone(),
                path: task.file.canonicalize().unwrap_or_else(|_| task.file.clone()),
                digest: task.digest(),
                checker: task.checker.digest(),
            },
            evidence: task.get_evidence_kind(),
            sandbox: self.runner.sandbox,
            toolbox: Digest::new(Runtime::toolbox_digest()),
            drafts: self.drafts,
            seen: self.seen,
            summary: self.summary.map(|summary| summary.with_script(skill)),
            trials: self.trials,
            decision: Decision {
                reason: agent.redactor.redact_text(&result.decision.reason),
                ..result.decision
            },
            next: result.next.as_ref().map(format_hint),
            spent: agent.model.spending().since(&self.spent_before),
        };
        store.record_run(&run)?;
        let replaced = self.installed.as_ref().map(Skill::hash);
        let saved =
            kept.filter(|_| self.may_save).map(|skill| store.save_skill(skill, replaced.as_ref(), &run.id));
        Ok(Outcome { saved: saved.transpose()?, run, draft: None })
    }
}
