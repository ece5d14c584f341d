//! One task of an experiment: one source session, a skill from each policy, and the test.

use std::collections::BTreeMap;

use forge_core::documents::{Run, SavePolicy, SavedSkill, SessionOrigin, TaskStudy, TestCase, Trace};
use forge_core::gate::{Decision, Ground};
use forge_core::skill::{Skill, spec};
use forge_eval::task::{Case, CaseQueue, Task};
use forge_eval::trial::{Arm, EpisodeError, EpisodeRunner, map_in_parallel};
use forge_generate::draft::{self, DraftInput};
use forge_util::text;

use crate::forge::{Forger, Source, take_seen_cases};
use crate::pipeline::{MEAN_TRIAL_EPISODES, PipelineContext, create_runner};

type Result<T> = forge_util::Result<T, EpisodeError>;

/// The number of drafts that the one-run gate tries, and of cases that a step may lose to errors.
const MAX_ATTEMPTS: usize = 3;

forge_util::define_error! {
    enum StudyError {
        #[error("task {task} has no cases left to train and gate on")]
        TooFewCases { task: String } => Input("Add cases to it, or give it a generator."),
        #[error("{}", decision.reason)]
        GateAborted { decision: Decision, next: String } => Unavailable("{next}"),
    }
}

#[derive(Debug, Clone, Copy)]
pub struct ExperimentDesign {
    /// The first seed of the test cases, for a task with a generator.
    pub first_seed: u64,
    /// The number of test cases for each task.
    pub test_cases: usize,
    pub one_run_gate: bool,
}

impl ExperimentDesign {
    pub fn policies(&self) -> Vec<SavePolicy> {
        let all = [SavePolicy::NoSkill, SavePolicy::Unverified, SavePolicy::OneRunGate, SavePolicy::Gated];
        all.into_iter().filter(|policy| self.one_run_gate || *policy != SavePolicy::OneRunGate).collect()
    }

    /// Estimates the number of episodes for one task. A draft costs about as much as one.
    pub fn estimate_episodes(&self) -> u64 {
        let one_run_gate = if self.one_run_gate { 4 } else { 0 };
        MEAN_TRIAL_EPISODES + 3 + one_run_gate + (self.policies().len() * self.test_cases) as u64
    }
}

pub struct ExperimentTask {
    pub task: Task,
    /// The session to distil. Without one, the model works on one development case.
    pub example: Option<Trace>,
}

pub fn study_task(
    pipeline: &PipelineContext<'_>,
    subject: ExperimentTask,
    design: &ExperimentDesign,
) -> Result<TaskStudy> {
    let (ExperimentTask { mut task, example }, agent) = (subject, &pipeline.agent);
    // The test cases exclude the development cases, and those that the example session worked on.
    let mut queue = CaseQueue::new(&task, &agent.runtime)?;
    let development = queue.take_development()?;
    if let Some(example) = &example {
        take_seen_cases(&mut queue, &development, example);
    }
    let test_cases = queue.take_from_seed(design.first_seed, design.test_cases)?;
    task.withheld = test_cases.iter().map(|case| case.identity.clone()).collect();

    let mut queue = CaseQueue::new(&task, &agent.runtime)?;
    let development = queue.take_development()?;
    let runner = create_runner(pipeline, &task, &mut queue, example.as_ref())?;
    let gate_cases: Vec<Case> = queue.remaining_cases().take(MAX_ATTEMPTS).cloned().collect();
    if development.is_empty() || gate_cases.is_empty() {
        return Err(EpisodeError::recoverable(StudyError::TooFewCases { task: task.name.clone() }));
    }
    let (trace, source) = match example {
        Some(trace) => (agent.redactor.redact_trace(trace), SessionOrigin::Example),
        // One attempt, correct or not, as in daily use. No policy is told which it was.
        None => retry_on_cases(&development, |case| {
            pipeline.report_progress(&format!("Running a source episode on development case {}", case.name));
            let episode = runner.run_episode(case, &Arm::default())?;
            let origin =
                if episode.passed { SessionOrigin::CorrectEpisode } else { SessionOrigin::WrongEpisode };
            Ok((episode.trace, origin))
        })?,
    };

    let name = Some(spec::slugify(&task.name)).filter(|name| !name.is_empty()).unwrap_or("task".into());
    let input = DraftInput { name: &name, source: &trace, source_failure: None, development: &development };
    let mut skills = BTreeMap::new();
    pipeline.report_progress("Asking the model for the draft that is saved unverified");
    skills.extend(request_draft(&runner, &input, 1)?.map(|skill| (SavePolicy::Unverified, skill)));
    if design.one_run_gate {
        let kept = retry_on_cases(&gate_cases, |case| {
            pipeline.report_progress("Comparing one run with one run");
            gate_on_one_run(&runner, &input, case)
        })?;
        skills.extend(kept.map(|skill| (SavePolicy::OneRunGate, skill)));
    }
    let outcome = Forger::new(pipeline).forge(&name, &task, Source::Trace(Box::new(trace.clone())))?;
    let Decision { verdict, reason, .. } = &outcome.run.decision;
    pipeline.report_progress(&format!("The gate's verdict is {verdict}: {reason}"));
    check_completed(&outcome.run, skills.contains_key(&SavePolicy::Unverified))?;
    if let Some(directory) = &outcome.saved {
        skills.insert(SavePolicy::Gated, Skill::load(directory, &[])?);
    }

    let case_count = text::format_count(test_cases.len(), "new case");
    pipeline.report_progress(&format!("Testing each arm on {case_count}"));
    let cases = test_policies(&runner, &test_cases, &design.policies(), &skills)?;
    let saved = skills.iter().map(|(&policy, skill)| {
        let (hash, text) = (skill.hash(), forge_store::redact_skill_text(skill, &agent.redactor));
        let draft = outcome.run.drafts.iter().find(|draft| policy == SavePolicy::Gated && draft.hash == hash);
        let origin = draft.map_or("model".into(), |draft| draft.origin.clone());
        (policy, SavedSkill { hash, origin, text })
    });
    Ok(TaskStudy { name: task.name.clone(), source, saved: saved.collect(), gate: outcome.run, cases })
}

/// Calls `step` on the first case, and on the next one after each error that is not fatal.
fn retry_on_cases<T>(cases: &[Case], step: impl Fn(&Case) -> Result<T>) -> Result<T> {
    let mut result = step(&cases[0]);
    for case in cases.iter().take(MAX_ATTEMPTS).skip(1) {
        if result.as_ref().is_err_and(|error| !error.is_fatal()) {
            result = step(case);
        }
    }
    result
}

/// Returns `None` if the model's reply holds no skill.
fn request_draft(runner: &EpisodeRunner<'_>, input: &DraftInput<'_>, number: usize) -> Result<Option<Skill>> {
    let conversation = format!("{}/unscreened-{number}", input.name);
    Ok(draft::from_model(runner, input, None, &conversation, "")?.map(|draft| draft.skill))
}

fn gate_on_one_run(runner: &EpisodeRunner<'_>, input: &DraftInput<'_>, case: &Case) -> Result<Option<Skill>> {
    let baseline = runner.run_episode(case, &Arm::default())?;
    for number in 1..=MAX_ATTEMPTS {
        let Some(skill) = request_draft(runner, input, number)? else { continue };
        let episode = runner.run_episode(case, &Arm::from_skill(&skill)?)?;
        if episode.passed && (!baseline.passed || episode.calls < baseline.calls) {
            return Ok(Some(skill));
        }
    }
    Ok(None)
}

/// An outage must not count as a gate that kept nothing. A model that cannot write any skill is a valid result.
fn check_completed(run: &Run, model_can_draft: bool) -> Result<()> {
    let (decision, next) = (run.decision.clone(), run.next.clone().unwrap_or_default());
    let error = StudyError::GateAborted { decision, next };
    match run.decision.ground {
        Ground::OverBudget => Err(EpisodeError::OverBudget(error.into())),
        Ground::Fault if model_can_draft || !run.drafts.is_empty() => Err(EpisodeError::recoverable(error)),
        _ => Ok(()),
    }
}

/// Policies that saved the same skill, or none, share their episodes, so they cannot differ by chance.
fn test_policies(
    runner: &EpisodeRunner<'_>,
    cases: &[Case],
    policies: &[SavePolicy],
    skills: &BTreeMap<SavePolicy, Skill>,
) -> Result<Vec<TestCase>> {
    let mut arms = BTreeMap::from([(None, Arm::default())]);
    for skill in skills.values() {
        arms.insert(Some(skill.hash()), Arm::from_skill(skill)?);
    }
    let jobs: Vec<_> = cases.iter().flat_map(|case| arms.values().map(move |arm| (case, arm))).collect();
    let mut results = map_in_parallel(&jobs, runner.concurrency, |(case, arm)| runner.run_episode(case, arm));

    let mut records = Vec::new();
    for case in cases {
        let (mut by_hash, mut voided) = (BTreeMap::new(), None);
        for (hash, result) in arms.keys().zip(results.drain(..arms.len())) {
            match result {
                Ok(episode) => drop(by_hash.insert(hash.clone(), episode)),
                Err(error) if error.is_fatal() => return Err(error),
                Err(error) => voided = Some(runner.agent.redactor.redact_text(&error.to_string())),
            }
        }
        let get_episode = |policy| by_hash[&skills.get(policy).map(Skill::hash)].clone();
        let scored = policies.iter().filter(|_| voided.is_none());
        let episodes = scored.map(|policy| (*policy, get_episode(policy))).collect();
        records.push(TestCase { name: case.name.clone(), kind: case.kind.name().into(), episodes, voided });
    }
    Ok(records)
}
