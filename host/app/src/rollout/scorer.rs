//! Scores the skills that a policy wrote.

use forge_core::documents::{RolloutScore, SandboxKind};
use forge_core::skill::Skill;
use forge_eval::task::{Case, CaseQueue, Task};
use forge_eval::trial::{Arm, EpisodeError, EpisodeRunner, map_in_parallel};
use forge_util::Result;

use super::Submission;
use super::problem::take_example_cases;
use super::reward::{Sample, SampleResult, score_episodes, score_rejection};
use crate::pipeline::{PipelineContext, create_runner};

pub struct RolloutScorer<'a> {
    pipeline: &'a PipelineContext<'a>,
}

impl<'a> RolloutScorer<'a> {
    pub fn new(pipeline: &'a PipelineContext<'a>) -> Self {
        Self { pipeline }
    }

    /// Scores each submission on the same `count` held-out cases, against the same baseline episodes.
    /// Installs nothing, and gives no skill a standing.
    pub fn score(
        &self,
        task: &Task,
        seed: u64,
        count: usize,
        skills: &[Submission],
    ) -> Result<Vec<RolloutScore>> {
        let PipelineContext { agent, options, .. } = self.pipeline;
        let mut queue = CaseQueue::new(task, &agent.runtime)?;
        let examples = take_example_cases(task, &mut queue)?;
        let runner = create_runner(self.pipeline, task, &mut queue, None)?;
        let pool = queue.take_cases(options.max_cases);
        let count = count.min(pool.len());
        let start = (seed % pool.len() as u64) as usize * count % pool.len();
        let cases: Vec<Case> = pool.iter().cycle().skip(start).take(count).cloned().collect();

        let groups = [&examples[..], &cases, &pool];
        let screened: Vec<_> =
            skills.iter().map(|skill| skill.screen_skill(&agent.redactor, groups)).collect();
        let mut distinct: Vec<&Skill> = screened.iter().flatten().collect();
        distinct.sort_by_key(|skill| skill.hash());
        distinct.dedup_by_key(|skill| skill.hash());
        let mut arms: Vec<Arm> = distinct.into_iter().map(Arm::from_skill).collect::<Result<_>>()?;
        if !arms.is_empty() {
            arms.insert(0, Arm::default());
        }
        let jobs: Vec<_> = arms.iter().flat_map(|arm| cases.iter().map(move |case| (arm, case))).collect();
        let samples =
            map_in_parallel(&jobs, runner.concurrency, |(arm, case)| sample_episode(&runner, case, arm));
        let samples = samples.into_iter().collect::<Result<Vec<_>>>()?;

        let get_samples = |hash: Option<_>| {
            let index = arms.iter().position(|arm| arm.hash() == hash.as_ref()).unwrap_or_default();
            &samples[index * count..][..count]
        };
        let scores = screened.iter().map(|screened| match screened {
            Ok(skill) => score_episodes(get_samples(None), get_samples(Some(skill.hash()))),
            Err(reason) => score_rejection(reason),
        });
        Ok(scores.collect())
    }
}

fn sample_episode(runner: &EpisodeRunner<'_>, case: &Case, arm: &Arm) -> Result<SampleResult> {
    let sample = |passed, calls| Ok(Ok(Sample { kind: case.kind, passed, calls }));
    let is_gap_a_failure = arm.skill().is_some() && runner.sandbox == SandboxKind::Wasi;
    match runner.run_episode(case, arm) {
        Ok(episode) => sample(episode.passed, episode.calls),
        // The problem says what the sandbox has. If a gap voided the case, a policy could drop hard cases.
        Err(EpisodeError::Gap(_)) if is_gap_a_failure => sample(false, 0),
        Err(error) if error.is_fatal() => Err(error.into()),
        Err(error) => Ok(Err(error)),
    }
}
