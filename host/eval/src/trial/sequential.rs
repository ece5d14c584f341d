//! Runs batches of held-out cases in both arms until the gate has a verdict.

use forge_core::documents::{PairRecord, SandboxKind, TrialRecord};
use forge_core::gate::{Decision, Ground, KeepRule, Stage, Step, Verdict};
use forge_util::{Error, Hint, Parameter, Result};

use super::EpisodeError::{Fatal, Gap, OverBudget, Recoverable};
use super::compare::compare_arms;
use super::episode_runner::EpisodeResult;
use super::{Arm, EpisodeError, EpisodeRunner, map_in_parallel};
use crate::task::{Case, CaseQueue, Checker};

/// The default number of new cases that one run of a trial may use.
pub const DEFAULT_CASES: usize = forge_core::gate::simulate::DEFAULT_MAX_CASES;

pub struct Trial<'a> {
    pub runner: &'a EpisodeRunner<'a>,
    pub skill: &'a Arm,
    pub baseline: &'a Arm,
    pub false_keep_rate: f64,
    pub max_cases: usize,
    /// Formats a hint for the record's `next` field.
    pub format_hint: fn(&Hint) -> String,
    /// Called for each case once its batch has finished.
    pub on_pair: &'a (dyn Fn(&PairRecord) + Sync),
}

type Conclusion = (Decision, Option<Hint>);
/// A pair, and the error that voided it.
type PairResult = (PairRecord, Option<EpisodeError>);

impl Trial<'_> {
    pub fn run(&self, queue: &mut CaseQueue<'_>) -> Result<TrialRecord> {
        let _span = tracing::info_span!("trial", task = %self.runner.task.name).entered();
        let mut pairs = Vec::new();
        let (mut decision, mut hint) = self.run_batches(queue, &mut pairs)?;
        if decision.ground == Ground::LowQuality && self.cannot_call_tools(&pairs) {
            let reason = "the model never called a tool, in either arm or when told to";
            decision = Decision::new(Ground::Fault, reason);
            hint = Some(Hint::new("Try another model, or the json protocol.", &[Parameter::JsonProtocol]));
        }
        Ok(TrialRecord {
            skill_hash: self.skill.hash().cloned().unwrap_or_default(),
            baseline_hash: self.baseline.hash().cloned(),
            false_keep_rate: self.false_keep_rate,
            pairs,
            decision,
            next: hint.as_ref().map(self.format_hint),
        })
    }

    fn run_batches(&self, queue: &mut CaseQueue<'_>, pairs: &mut Vec<PairRecord>) -> Result<Conclusion> {
        let (mut case_limit, mut last_error) = (self.max_cases, None::<Error>);
        queue.fill_to(case_limit)?;
        let rule = KeepRule { false_keep_rate: self.false_keep_rate, kind_count: queue.count_kinds() };
        loop {
            let scored: Vec<_> = pairs.iter().filter_map(PairRecord::to_scored_pair).collect();
            let remaining = queue.fill_to(case_limit - pairs.len())?;
            let fail = |reason: &str| {
                let cause = last_error.as_ref().map(Error::to_string).unwrap_or_default();
                let decision = Decision::new(Ground::Fault, format!("{reason}: {cause}"));
                Ok((decision, last_error.as_ref().map(Error::hint)))
            };
            let (case_count, stage) = match rule.next_step(&scored, pairs.len() - scored.len(), remaining) {
                // A judge needs both arms, whatever the stage.
                Step::Run { cases, .. } if !self.runner.task.rubric.is_empty() => (cases, Stage::Compare),
                Step::Run { cases, stage } => (cases, stage),
                Step::Done(Decision { ground: Ground::Fault, reason, .. }) => return fail(&reason),
                Step::Done(decision) if decision.ground == Ground::TooLittleEvidence => {
                    let has_more_cases = queue.fill_to(remaining + 1)? > remaining;
                    let is_cached = pairs.iter().flat_map(PairRecord::episodes).all(|episode| episode.reused);
                    let hint = match (has_more_cases, pairs.is_empty()) {
                        // A rerun has reached the point where the last run stopped, and continues from there.
                        (true, false) if is_cached => {
                            case_limit += self.max_cases;
                            continue;
                        }
                        (true, false) => "Run it again: the same test goes on with more cases.".into(),
                        (true, true) => Hint::new("Raise the case limit.", &[Parameter::MaxCases]),
                        (false, _) => {
                            "Add cases to the task, or give it a generator, then run it again.".into()
                        }
                    };
                    return Ok((decision, Some(hint)));
                }
                Step::Done(Decision { verdict: Verdict::Kept, .. }) if has_differential_attrition(pairs) => {
                    return fail("faults kept hitting the skill's arm alone, which may hide its failures");
                }
                Step::Done(decision) => return Ok((decision, None)),
            };

            let mut halt = None;
            for (pair, error) in self.run_batch(&queue.take_cases(case_count), stage) {
                (self.on_pair)(&pair);
                pairs.push(pair);
                match error {
                    Some(Fatal(error)) => halt = Some((Ground::Fault, error)),
                    Some(OverBudget(error)) => halt = halt.or(Some((Ground::OverBudget, error))),
                    Some(error) => last_error = Some(error.into()),
                    None => {}
                }
            }
            if let Some((ground, error)) = halt {
                return Ok((Decision::new(ground, error.to_string()), Some(error.hint())));
            }
        }
    }

    /// If no episode passed or called a tool, and the probe fails too, the trial has not tested the skill.
    fn cannot_call_tools(&self, pairs: &[PairRecord]) -> bool {
        let mut episodes = pairs.iter().flat_map(PairRecord::episodes);
        !matches!(self.runner.task.checker, Checker::Judge)
            && episodes.all(|episode| !episode.passed && episode.trace.calls.is_empty())
            && matches!(self.runner.agent.probe_tool_protocol(), Ok(None))
    }

    fn run_batch(&self, cases: &[Case], stage: Stage) -> Vec<PairResult> {
        let mut results = self.run_pairs(&Vec::from_iter(cases), stage, self.runner.sandbox);
        let has_gap = |(_, (_, error)): &(_, &mut PairResult)| matches!(error, Some(Gap(_)));
        let (gap_cases, slots): (Vec<_>, Vec<_>) = cases.iter().zip(&mut results).filter(has_gap).unzip();
        if self.runner.can_fall_back() && !gap_cases.is_empty() {
            tracing::info!(case_count = gap_cases.len(), "falling back to the native sandbox");
            // Both arms run again, so that they still differ in nothing but the skill.
            let reruns = self.run_pairs(&gap_cases, stage, SandboxKind::Native);
            slots.into_iter().zip(reruns).for_each(|(slot, rerun)| *slot = rerun);
        }
        let jobs: Vec<_> = cases.iter().zip(&results).collect();
        let compare = |(case, (pair, _)): &(&Case, &PairResult)| compare_arms(self.runner, case, pair);
        let comparisons = map_in_parallel(&jobs, self.runner.concurrency, compare);
        for ((pair, pair_error), comparison) in results.iter_mut().zip(comparisons) {
            match comparison {
                Ok(comparison) => pair.comparison = comparison,
                Err(error) => (pair.voided, *pair_error) = (Some(error.to_string()), Some(error)),
            }
        }
        results
    }

    fn run_pairs(&self, cases: &[&Case], stage: Stage, sandbox: SandboxKind) -> Vec<PairResult> {
        let run_job = |(case, arm): &(&Case, &Arm)| self.runner.run_episode_in(case, arm, sandbox);
        let run = |jobs: Vec<_>| map_in_parallel(&jobs, self.runner.concurrency, run_job);
        let list_jobs = |arm| cases.iter().map(move |case| (*case, arm));
        let (skill, baseline): (_, Vec<_>) = if stage == Stage::Compare {
            let mut baseline = run(list_jobs(self.baseline).chain(list_jobs(self.skill)).collect());
            (baseline.split_off(cases.len()), baseline.into_iter().map(Some).collect())
        } else {
            let skill = run(list_jobs(self.skill).collect());
            let is_needed =
                |index: usize| matches!(&skill[index], Ok(run) if stage.needs_baseline(run.passed));
            let indices = (0..cases.len()).filter(|index| is_needed(*index));
            let mut results = run(indices.map(|index| (cases[index], self.baseline)).collect()).into_iter();
            // In this stage the baseline runs only after the skill has failed. Voiding the pair for a recoverable
            // error there would hide that failure, and never a success.
            let is_counted = |result: &EpisodeResult| !matches!(result, Err(Recoverable(_)));
            let take_result = |index| if is_needed(index) { results.next().filter(is_counted) } else { None };
            let baseline = (0..cases.len()).map(take_result).collect();
            (skill, baseline)
        };
        let pairs = cases.iter().zip(skill).zip(baseline).map(|((case, skill), baseline)| {
            let errors = [&skill].into_iter().chain(&baseline).filter_map(|result| result.as_ref().err());
            let error = errors.max_by_key(|error| error.severity()).cloned();
            let (skill, baseline) = (skill.ok(), baseline.and_then(Result::ok));
            let (case, kind) = (case.name.clone(), case.kind);
            let voided = error.as_ref().map(ToString::to_string);
            (PairRecord { case, kind, stage, sandbox, skill, baseline, comparison: None, voided }, error)
        });
        pairs.collect()
    }
}

/// Returns true if the skill arm has at least 3 more errored episodes than the baseline arm. Excluding those
/// pairs could hide failures.
fn has_differential_attrition(pairs: &[PairRecord]) -> bool {
    let voided = pairs.iter().filter(|pair| pair.voided.is_some());
    let baseline = voided.clone().filter(|pair| pair.stage == Stage::Compare && pair.baseline.is_none());
    voided.filter(|pair| pair.skill.is_none()).count() >= 3 + baseline.count()
}
