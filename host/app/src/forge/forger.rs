//! Distils a skill, runs its trial and installs it if it is kept.

use forge_core::documents::{DerivationRecord, ForgeSummary};
use forge_core::gate::{FALSE_KEEP_RATE, Ground};
use forge_core::skill::{Skill, spec};
use forge_eval::task::{CaseQueue, Checker, Task};
use forge_eval::trial::EpisodeError;
use forge_store::InstallState;
use forge_util::{Error, Result};

use super::rounds::Rounds;
use super::source::{Source, check_parameterized, take_seen_cases, take_surplus_cases};
use crate::pipeline::{EvaluationRun, Outcome, PipelineContext, RunResult};

pub struct Forger<'a> {
    pipeline: &'a PipelineContext<'a>,
}

impl<'a> Forger<'a> {
    pub fn new(pipeline: &'a PipelineContext<'a>) -> Self {
        Self { pipeline }
    }

    pub fn forge(&self, name: &str, task: &Task, source: Source) -> Result<Outcome> {
        let pipeline @ PipelineContext { agent, store, .. } = self.pipeline;
        spec::check_name(name)?;
        let installed = pipeline.check_name_available(name)?;
        let (trace, spent_before) = source.resolve(agent);
        let mut queue = CaseQueue::new(task, &agent.runtime)?;
        // A task without variants has too few cases to use any for drafting.
        let is_varied = source.unvaried_reason().is_none();
        let mut development = if is_varied { queue.take_development()? } else { Vec::new() };
        let mut run = EvaluationRun::new(pipeline, task, queue, trace.as_ref())?;
        if let Some(trace) = &trace {
            development.splice(..0, take_seen_cases(&mut run.queue, &development, trace));
        }
        let derivation = DerivationRecord::read(task.directory())?;
        if is_varied && derivation.is_some() && matches!(task.checker, Checker::Program(..)) {
            development.extend(take_surplus_cases(&mut run.queue, pipeline.options.max_cases));
        }
        run.summary = derivation.as_ref().map(ForgeSummary::from_derivation);
        run.seen = development.iter().map(|case| case.identity.clone()).collect();
        (run.spent_before, run.may_save, run.installed) = (spent_before, true, installed);

        let (development, derivation) = (&development, derivation.as_ref());
        let mut rounds = Rounds { run, name, development, derivation, duplicate: None };
        let (skill, result) = rounds.run_all(&source, trace).unwrap_or_else(|error| {
            let is_over_budget = matches!(error, EpisodeError::OverBudget(_));
            let ground = if is_over_budget { Ground::OverBudget } else { Ground::Fault };
            (None, RunResult::new(ground, error.to_string(), Error::from(error).hint()))
        });
        let mut outcome = rounds.run.finish(name, skill.as_ref(), result)?;
        if outcome.saved.is_none() {
            let draft = skill.filter(|skill| pipeline.skill_manager().check_safety(skill).is_ok());
            outcome.draft = draft.map(|skill| store.save_draft(&skill)).transpose()?;
        } else if let Some(duplicate) = rounds.duplicate
            && outcome.run.deciding_trial().is_some_and(|trial| duplicate.is_replaced_by(trial))
        {
            self.supersede_skill(&duplicate.skill, name)?;
        }
        Ok(outcome)
    }

    /// Retires `older`, so that an update under a new name leaves one skill. Only the user retires a foreign skill.
    fn supersede_skill(&self, older: &Skill, name: &str) -> Result<()> {
        let (store, old) = (&self.pipeline.store, &older.name);
        let note = match store.get_install_state(&store.read_library()?, old) {
            InstallState::Managed(ours) if *ours == *older => {
                store.retire_skill(older)?;
                format!("{name} replaces {old}; `skill-forge rollback {old}` brings that back")
            }
            _ => format!(
                "{name} beat {old}, which was left as it is; `skill-forge retire {old}` stops offering it"
            ),
        };
        self.pipeline.report_progress(&note);
        Ok(())
    }

    /// Runs the trial of a skill that an agent wrote from `source`, against the installed version `baseline`.
    /// A kept skill is saved unless it edits a foreign skill, which is left to the caller.
    pub(super) fn try_candidate(
        &self,
        skill: &Skill,
        baseline: Option<&Skill>,
        task: &Task,
        source: Source,
    ) -> Result<Outcome> {
        let (may_save, installed) = match self.pipeline.check_name_available(&skill.name) {
            Ok(installed) => (true, installed),
            Err(error) if baseline.is_none() => return Err(error),
            Err(_) => (false, None),
        };
        let (trace, spent_before) = source.resolve(&self.pipeline.agent);
        let queue = CaseQueue::new(task, &self.pipeline.agent.runtime)?;
        let mut run = EvaluationRun::new(self.pipeline, task, queue, trace.as_ref())?;
        let seen = trace.iter().flat_map(|trace| take_seen_cases(&mut run.queue, &[], trace));
        run.seen = seen.map(|case| case.identity).collect();
        (run.spent_before, run.may_save, run.installed) = (spent_before, may_save, installed);

        // The cases of a task without variants are the user's own sessions, which the agent has seen.
        let derivation = DerivationRecord::read(task.directory())?;
        let obstacle = source.check_confirmed().or(check_parameterized(task, derivation.as_ref())?);
        if let Some(result) = obstacle.or_else(|| source.check_varied(&skill.name, 0)) {
            return run.finish(&skill.name, Some(skill), result);
        }
        run.report_estimate();
        let result = run.run_trial(skill, baseline, FALSE_KEEP_RATE)?;
        run.finish(&skill.name, Some(skill), result)
    }
}
