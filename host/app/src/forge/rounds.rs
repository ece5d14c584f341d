//! The rounds of a forge: get a source session, then draft, run a trial, and revise a draft that fails.

use forge_core::documents::{DerivationRecord, EpisodeRecord, SandboxKind, Trace};
use forge_core::gate::{Decision, FALSE_KEEP_RATE, Ground, KeepRule, ROUND_SHARES, Step};
use forge_core::skill::Skill;
use forge_eval::task::Case;
use forge_eval::trial::{Arm, EpisodeError, map_in_parallel};
use forge_generate::draft::{DraftInput, DraftProblem, ScriptDrafter};
use forge_util::{Diagnostic, Result, text};

use super::drafter::Drafter;
use super::duplicates::{DuplicateFinder, DuplicateSkill};
use super::earlier_tasks::EarlierTask;
use super::screens::ScreenedDraft;
use super::source::{Source, check_parameterized};
use crate::pipeline::{EvaluationRun, RunResult};

/// The number of development cases on which the agent may try to produce a correct session.
const MAX_SOURCE_ATTEMPTS: usize = 3;
/// The number of development cases on which an agent runs a draft that lost its trial.
const MAX_DIAGNOSTIC_EPISODES: usize = 8;
const REVISABLE_GROUNDS: [Ground; 3] = [Ground::LowQuality, Ground::Harms, Ground::MayHarm];

forge_util::define_error! {
    enum RoundError {
        #[error("the task has no case to spare for drafting")]
        NoDevelopmentCase => Input("Add cases to it."),
        #[error("the model wrote no skill that could be read, and the session's own commands do not solve the cases")]
        NoDraft => Unavailable("Use a stronger model, or supply a correct session.", Trace),
    }
}

/// The last draft, if there was one, and its result.
type RoundResult = Result<(Option<Skill>, RunResult), EpisodeError>;

pub struct Rounds<'a> {
    pub run: EvaluationRun<'a>,
    pub name: &'a str,
    pub development: &'a [Case],
    /// The record of a task that was derived from a session.
    pub derivation: Option<&'a DerivationRecord>,
    /// The skill of another name that a draft must beat.
    pub duplicate: Option<DuplicateSkill>,
}

impl<'a> Rounds<'a> {
    /// `trace` is the redacted session of `source`.
    pub fn run_all(&mut self, source: &Source, trace: Option<Trace>) -> RoundResult {
        let (name, development, derivation) = (self.name, self.development, self.derivation);
        if let Some(result) =
            source.check_confirmed().or(check_parameterized(self.run.runner.task, derivation)?)
        {
            return Ok((None, result));
        }
        if let Some(decision) = self.check_case_count(ROUND_SHARES[0])? {
            let waiting = source.check_varied(name, self.run.queue.remaining_cases().count());
            let Some((result, source)) = waiting.zip(trace.as_ref()) else {
                let next = Some("Add cases to the task, or give it a generator.".into());
                return Ok((None, RunResult { decision, next }));
            };
            let input = &DraftInput { name, source, source_failure: None, development };
            let script_drafter = self.create_script_drafter(input)?;
            let (run, script_drafter) = (&mut self.run, script_drafter.as_ref());
            let best = Drafter { run, input, derivation, script_drafter, earlier_tasks: &[] }
                .find_best_draft(0, None)?;
            return Ok((best.map(|best| best.draft.skill), result));
        }
        self.run.report_estimate();
        let prompt = development.first().map(|case| &case.prompt);
        if self.run.installed.is_none()
            && let Some(prompt) = prompt.or(trace.as_ref().map(|trace| &trace.prompt))
        {
            self.duplicate = DuplicateFinder(&self.run).find_for_prompt(name, prompt)?;
        }
        let (source, failure) = match trace {
            Some(trace) => (trace, None),
            None => self.run_source_episode()?,
        };
        let input = &DraftInput { name, source: &source, source_failure: failure.as_deref(), development };

        let earlier_tasks = &self.load_earlier_tasks()?;
        let script_drafter = self.create_script_drafter(input)?;
        let script_drafter = script_drafter.as_ref();
        // Such a script passes every case before its trial. A lost trial gives nothing to revise, so one gets the whole budget.
        let shares = if script_drafter.is_some() { &[1.0][..] } else { &ROUND_SHARES };
        let (mut last, mut failed) = (None, None);
        for (round, share) in shares.iter().enumerate() {
            let mut drafter =
                Drafter { run: &mut self.run, input, derivation, script_drafter, earlier_tasks };
            let mut best = match drafter.find_best_draft(round, failed.take())? {
                Some(best) if best.is_eligible() => best,
                ineligible => return last.map_or_else(|| reject_draft(ineligible), Ok),
            };
            let skill = &best.draft.skill;
            let baseline = self.select_baseline_skill(skill)?;
            let result = self.run.run_trial(skill, baseline.as_ref(), FALSE_KEEP_RATE * share)?;
            let ground = result.decision.ground;
            last = Some((Some(skill.clone()), result));
            let Some(next_share) = shares.get(round + 1) else { break };
            if !REVISABLE_GROUNDS.contains(&ground) || self.check_case_count(*next_share)?.is_some() {
                break;
            }
            // The drafter learns only from development cases. If they all pass, there is nothing to learn from.
            best.problems = self.find_failures(skill)?;
            if best.problems.is_empty() {
                break;
            }
            failed = Some(best);
        }
        last.map_or_else(|| reject_draft(None), Ok)
    }

    fn create_script_drafter<'i>(&self, input: &'i DraftInput<'i>) -> Result<Option<ScriptDrafter<'i>>>
    where
        'a: 'i,
    {
        self.derivation.map_or(Ok(None), |record| ScriptDrafter::new(self.run.runner.task, input, record))
    }

    /// Returns the tasks of the skill that a kept draft would replace, and lists them in the run's summary.
    fn load_earlier_tasks(&mut self) -> Result<Vec<EarlierTask>> {
        let duplicate = self.duplicate.as_ref().filter(|duplicate| duplicate.is_for_this_task);
        let replaced = self.run.installed.as_ref().or(duplicate.map(|duplicate| &duplicate.skill));
        let tasks = replaced.map_or(Ok(Vec::new()), |skill| EarlierTask::load_all(&self.run, skill))?;
        if let Some(summary) = &mut self.run.summary {
            summary.earlier_tasks = tasks.iter().map(|earlier| earlier.task.file.clone()).collect();
        }
        Ok(tasks)
    }

    /// Returns the decision if too few cases remain for a trial with this `share` of the error budget.
    fn check_case_count(&mut self, share: f64) -> Result<Option<Decision>> {
        let rule =
            KeepRule { false_keep_rate: FALSE_KEEP_RATE * share, kind_count: self.run.queue.count_kinds() };
        let step = rule.next_step(&[], 0, self.run.queue.fill_to(self.run.pipeline.options.max_cases)?);
        Ok(if let Step::Done(decision) = step { Some(decision) } else { None })
    }

    /// Returns the first correct episode, or else the last attempt and the reason why it failed.
    fn run_source_episode(&mut self) -> Result<(Trace, Option<String>), EpisodeError> {
        let EvaluationRun { pipeline, runner, .. } = &mut self.run;
        // Happy cases come first, because they show the usual way through the task.
        let mut cases = Vec::from_iter(self.development);
        cases.sort_by_key(|case| case.kind);
        let mut last = Err(EpisodeError::Fatal(RoundError::NoDevelopmentCase.into()));
        for case in cases.into_iter().take(MAX_SOURCE_ATTEMPTS) {
            pipeline.report_progress(&format!("Running a source episode on development case {}", case.name));
            let mut result = runner.run_episode(case, &Arm::default());
            if matches!(result, Err(EpisodeError::Gap(_))) && runner.can_fall_back() {
                tracing::info!(case = %case.name, "falling back to the native sandbox");
                runner.sandbox = SandboxKind::Native;
                result = runner.run_episode(case, &Arm::default());
            }
            match result {
                Ok(episode) if episode.passed => return Ok((episode.trace, None)),
                Err(error) if error.is_fatal() => return Err(error),
                Err(_) if last.is_ok() => {}
                result => last = result,
            }
        }
        last.map(|episode| (episode.trace, Some(episode.reason)))
    }

    /// Returns what `draft` must beat: the installed version, or else a duplicate under another name.
    fn select_baseline_skill(&mut self, draft: &Skill) -> Result<Option<Skill>> {
        if let Some(installed) = &self.run.installed {
            // An outdated version is not offered, so beating it would show nothing.
            let is_outdated = self.run.pipeline.store.read_library()?.is_outdated(installed);
            return Ok((installed.hash() != draft.hash() && !is_outdated).then(|| installed.clone()));
        }
        if self.duplicate.is_none() {
            self.duplicate = DuplicateFinder(&self.run).find_for_draft(draft)?;
        }
        Ok(self.duplicate.as_ref().map(|duplicate| duplicate.skill.clone()))
    }

    /// Describes, for the drafter, how an agent that is given `skill` fails on the development cases.
    fn find_failures(&self, skill: &Skill) -> Result<Vec<DraftProblem>, EpisodeError> {
        self.run.pipeline.report_progress("Looking for its failures on the development cases");
        let (runner, arm) = (&self.run.runner, Arm::from_skill(skill)?);
        let cases = &self.development[..self.development.len().min(MAX_DIAGNOSTIC_EPISODES)];
        let results = map_in_parallel(cases, runner.concurrency, |case| runner.run_episode(case, &arm));
        let mut failures = Vec::new();
        for (Case { name, .. }, result) in cases.iter().zip(results) {
            match result {
                Ok(EpisodeRecord { passed: false, reason, trace, .. }) => {
                    let calls = trace.calls.iter().map(|call| format!("{} -> {}", call.args, call.output()));
                    let calls = text::truncate_middle(&Vec::from_iter(calls).join("; "), 1500).into_owned();
                    failures.push(DraftProblem::new(
                        Some(name),
                        format!("{reason}. The agent did this: {calls}"),
                    ));
                }
                Err(error) if error.is_fatal() => return Err(error),
                Ok(_) | Err(_) => {}
            }
        }
        Ok(failures)
    }
}

fn reject_draft(best: Option<ScreenedDraft>) -> RoundResult {
    let best = best.ok_or_else(|| EpisodeError::recoverable(RoundError::NoDraft))?;
    let problem =
        best.held_out_failure.as_ref().or(best.problems.first()).map(ToString::to_string).unwrap_or_default();
    let problem = text::to_single_line(&text::truncate_middle(&problem, 300));
    let reason = format!("no draft got through the free screens; in the best one, {problem}");
    let (_, hint) = RoundError::NoDraft.diagnose();
    Ok((Some(best.draft.skill), RunResult::new(Ground::Screened, reason, hint)))
}
