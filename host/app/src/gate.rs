//! Trials of existing skills, whoever wrote them: `gate` for one, and `audit` for those that are installed.

use std::collections::HashSet;
use std::path::Path;

use forge_core::Digest;
use forge_core::documents::{AuditFinding, AuditPlan};
use forge_core::gate::FALSE_KEEP_RATE;
use forge_core::skill::Skill;
use forge_eval::task::{CaseQueue, Task};
use forge_util::{ErrorKind, Result};

use crate::pipeline::{EvaluationRun, Outcome, PipelineContext};
use crate::{AuditResult, TaskProvider};

pub struct Gatekeeper<'a> {
    pipeline: &'a PipelineContext<'a>,
}

impl<'a> Gatekeeper<'a> {
    pub fn new(pipeline: &'a PipelineContext<'a>) -> Self {
        Self { pipeline }
    }

    /// With `save`, a kept skill is installed, and must beat the installed version if there is one.
    pub fn gate(&self, directory: &Path, task: &Task, save: bool) -> Result<Outcome> {
        let pipeline @ PipelineContext { agent, store, .. } = self.pipeline;
        let skill = Skill::load(directory, &task.list_paths_below(directory))?;
        let is_below = |root: &Path| match (directory.canonicalize(), root.canonicalize()) {
            (Ok(directory), Ok(root)) => directory.starts_with(root),
            _ => false,
        };
        // A skill that is already in the skills directory needs only its evidence.
        let (may_save, mut installed) = (save && !is_below(&store.skills), None);
        if may_save {
            installed = pipeline.check_name_available(&skill.name)?;
            pipeline.skill_manager().check_safety(&skill)?;
        }
        let baseline = installed.clone().filter(|installed| installed.hash() != skill.hash());

        let mut queue = CaseQueue::new(task, &agent.runtime)?;
        let seen = self.find_seen_cases(&skill, is_below(&store.forged_directory()))?;
        queue.take_where(|case| seen.contains(&case.identity));
        let mut run = EvaluationRun::new(pipeline, task, queue, None)?;
        (run.may_save, run.installed) = (may_save, installed);
        run.report_estimate();
        let result = run.run_trial(&skill, baseline.as_ref(), FALSE_KEEP_RATE)?;
        run.finish(&skill.name, Some(&skill), result)
    }

    /// Returns the cases that the drafter of `skill` saw or, if `is_forged`, the drafter of any of its versions.
    fn find_seen_cases(&self, skill: &Skill, is_forged: bool) -> Result<HashSet<Digest>> {
        let (store, hash) = (&self.pipeline.store, skill.hash());
        let entries = store.read_ledger(Some(&skill.name), usize::MAX)?;
        let ids: HashSet<_> = entries.into_iter().filter_map(|entry| entry.run).collect();
        let runs = ids.iter().filter_map(|id| store.read_run(id).ok().flatten());
        let runs = runs.filter(|run| is_forged || run.drafts.iter().any(|draft| draft.hash == hash));
        Ok(runs.flat_map(|run| run.seen).collect())
    }
}

pub struct Auditor<'a> {
    pipeline: &'a PipelineContext<'a>,
}

impl<'a> Auditor<'a> {
    pub fn new(pipeline: &'a PipelineContext<'a>) -> Self {
        Self { pipeline }
    }

    /// Writes evidence, and nothing into the skills directory. An error ends only this skill's audit.
    pub fn audit(&self, planned: AuditPlan) -> AuditResult {
        let (pipeline, model) = (self.pipeline, &self.pipeline.agent.model);
        if !planned.will_run {
            return pipeline.skill_manager().get_last_audit(planned);
        }
        let (finding, reason) = if let Some(cause) = model.halt_reason() {
            (AuditFinding::Unsettled, format!("not tried: {cause}"))
        } else {
            let task = TaskProvider::new(pipeline).load_for_skill(&planned.directory);
            match task.and_then(|task| Gatekeeper::new(pipeline).gate(&planned.directory, &task, false)) {
                Ok(outcome) => return AuditResult::from_run(planned, outcome.run),
                Err(error) if error.kind() == ErrorKind::Input => {
                    (AuditFinding::Error, format!("{error}. {}", (pipeline.format_hint)(&error.hint())))
                }
                Err(error) if model.halt_reason().is_some() => (AuditFinding::Unsettled, error.to_string()),
                Err(error) => (AuditFinding::Error, error.to_string()),
            }
        };
        AuditResult { plan: planned, finding, reason, run: None }
    }
}
