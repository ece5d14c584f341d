use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use forge_app::rollout::{self, RolloutScorer, Submission};
use forge_core::documents::Spending;
use forge_core::documents::output::{RolloutProblemsOutput, RolloutScoreOutput};
use forge_core::skill::Skill;
use forge_eval::task::Task;
use forge_util::{Result, files, limits};

use crate::output::format_table;
use crate::{Context, Exit, Report, TrialArgs};

define_commands! {
    /// For trainers: generate skill-writing problems, and score the skills by measured results
    #[command(after_help = "Example:\n  skill-forge rollout problems --task tasks/csv-totals --json")]
    pub enum RolloutCommand {
        Problems(ProblemsArgs),
        Score(Box<ScoreArgs>),
    }
}

/// Print problems as chat messages. It calls no model
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge rollout problems --task tasks/csv-totals --count 8 --json")]
pub struct ProblemsArgs {
    /// The task: a directory with a task.yaml
    #[arg(long, value_name = "DIR")]
    task: PathBuf,
    /// The first problem's seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// The number of problems
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    count: u16,
}

/// Score replies to one problem, from 0 to 1, all on the same held-out cases
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge rollout score --task tasks/csv-totals --seed 3 a.txt b.txt")]
pub struct ScoreArgs {
    /// Each a file that holds a reply, a skill's directory, or - for a reply on standard input
    #[arg(required = true, value_name = "REPLY")]
    replies: Vec<PathBuf>,
    /// The problem's task
    #[arg(long, value_name = "DIR")]
    task: PathBuf,
    /// The problem's seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// Held-out cases for each reply
    #[arg(long, value_name = "N", default_value = "6")]
    cases: NonZeroUsize,
    #[command(flatten)]
    trial: TrialArgs,
}

impl ProblemsArgs {
    fn run(self, context: &Context) -> Result<Report> {
        let (task, first_seed) = (Task::load(&self.task, None)?, u64::from(self.seed));
        let seeds = first_seed..first_seed + u64::from(self.count);
        let (runtime, redactor) = (context.create_runtime()?, context.build_redactor(&[]));
        let problems = rollout::generate_problems(&task, &runtime, &redactor, seeds)?;
        let mut text = String::new();
        for problem in &problems {
            for message in &problem.messages {
                text += &format!("--- seed {}, {}\n{}\n", problem.seed, message.role, message.content);
            }
        }
        Ok(Report::new(text, RolloutProblemsOutput { task: &task.name, problems: &problems }))
    }
}

impl ScoreArgs {
    fn run(self, context: &Context) -> Result<Report> {
        let task = Task::load(&self.task, None)?;
        let submissions = self.replies.iter().map(|path| read_submission(path, &task));
        let (submissions, seed) = (submissions.collect::<Result<Vec<_>>>()?, self.seed);
        let (scores, Spending { model_calls, tokens, .. }) = self.trial.run_job(context, |pipeline| {
            let scores =
                RolloutScorer::new(pipeline).score(&task, seed.into(), self.cases.get(), &submissions)?;
            Ok((scores, pipeline.agent.model.spending()))
        })?;
        let rows = self.replies.iter().zip(&scores).map(|(path, score)| {
            let reward = score.reward.map_or("none".into(), |reward| format!("{reward:.3}"));
            [reward, path.display().to_string(), score.reason.clone()]
        });
        let document = RolloutScoreOutput { task: &task.name, seed, scores: &scores, model_calls, tokens };
        let any_unscored = scores.iter().any(|score| score.reward.is_none());
        Ok(Report::new(format_table(&[], rows, &[]), document).with_exit_if(any_unscored, Exit::CouldNotRun))
    }
}

/// Any content is a valid submission. Only an unreadable `path` is an error.
fn read_submission(path: &Path, task: &Task) -> Result<Submission> {
    if path.is_dir() {
        return Ok(Skill::load(path, &task.list_paths_below(path)).into());
    }
    let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
    let reply = forge_util::text::decode(&files::read(path, limits::REPLY_BYTES)?);
    Ok(Submission::parse(&reply.unwrap_or_default()))
}
