use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use forge_app::{ExperimentDesign, ExperimentTask, estimate_cost};
use forge_eval::task::Task;
use forge_trace::TaskSelector;
use forge_util::{IoContext, Result, text};

use crate::{CommandError, Context, Report, TrialArgs, output};

/// The first seed of the final test cases, fixed before any model ran on them. Tuning uses other seeds.
const FINAL_SEED: u64 = 900_000;
const EXAMPLE_SESSION: &str = "example-session.json";

/// Compare no skill, a skill saved unverified and a gated skill, on cases that none of them has seen
#[derive(clap::Args)]
#[command(after_help = "It installs nothing. Run it again to resume after an interruption.

Examples:\n  skill-forge bench tasks --estimate\n  skill-forge bench tasks --one-run-gate --record bench.jsonl")]
pub struct BenchArgs {
    /// A task's directory, or a directory of tasks
    #[arg(required = true, value_name = "TASK")]
    tasks: Vec<PathBuf>,
    /// Test cases for each task
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u16).range(3..=1000))]
    test_cases: u16,
    /// The first seed of the test cases; use another while you tune anything
    #[arg(long, value_name = "SEED", default_value_t = FINAL_SEED, value_parser = clap::value_parser!(u64).range(1000..1 << 48))]
    first_seed: u64,
    /// Add a fourth arm, which keeps a skill if one run with it beats one run without
    #[arg(long)]
    one_run_gate: bool,
    /// Distil the model's own session, even where a task has an example-session.json
    #[arg(long)]
    own_sessions: bool,
    /// Print the estimated cost, and call no model
    #[arg(long)]
    estimate: bool,
    #[command(flatten)]
    trial: TrialArgs,
}

impl BenchArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let subjects = self.load_subjects()?;
        let Self { first_seed, test_cases, one_run_gate, .. } = self;
        let design = ExperimentDesign { first_seed, test_cases: test_cases.into(), one_run_gate };
        let model = self.trial.resume_model(context)?;
        let has_rubric = subjects.iter().any(|subject| !subject.task.rubric.is_empty());
        let cost_estimate =
            estimate_cost(design.estimate_episodes() * subjects.len() as u64, has_rubric, &model);
        let estimate =
            format!("Estimate for {}: {cost_estimate}", text::format_count(subjects.len(), "task"));
        if self.estimate {
            return Ok(Report::new(estimate, cost_estimate));
        }
        if model.settings().is_some() {
            output::print_note(&estimate);
        }
        let experiment = self.trial.run_job_with(context, model, context.create_runtime()?, |pipeline| {
            let model = pipeline.agent.model.clone();
            forge_app::run_experiment(pipeline, subjects, &design, || self.trial.save_recording(&model))
        })?;
        Ok(output::experiment::build_report(&experiment))
    }

    /// Loads every task first, so that an invalid one costs no model call.
    fn load_subjects(&self) -> Result<Vec<ExperimentTask>> {
        let (mut subjects, mut names) = (Vec::new(), BTreeSet::new());
        for argument in &self.tasks {
            for path in find_task_files(argument)? {
                let task = Task::load(&path, None)?;
                if !names.insert(forge_core::skill::spec::slugify(&task.name)) {
                    return Err(CommandError::DuplicateTaskName { path, name: task.name }.into());
                }
                let session_path = task.directory().join(EXAMPLE_SESSION);
                let use_example = !self.own_sessions && session_path.exists();
                let example =
                    use_example.then(|| forge_trace::import(&session_path, &TaskSelector::default()));
                subjects.push(ExperimentTask { task, example: example.transpose()? });
            }
        }
        Ok(subjects)
    }
}

/// Returns the task file of `path` or, if it has none, those of its subdirectories.
fn find_task_files(path: &Path) -> Result<Vec<PathBuf>> {
    Task::find_file(path).map(|file| vec![file]).or_else(|error| {
        let entries = path.read_dir().reading(path)?.flatten().map(|entry| entry.path());
        let directories = entries.filter(|path| path.is_dir());
        let mut files: Vec<_> =
            directories.filter_map(|directory| Task::find_file(&directory).ok()).collect();
        files.sort();
        if files.is_empty() { Err(error) } else { Ok(files) }
    })
}
