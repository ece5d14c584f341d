use std::path::PathBuf;

use forge_app::{Gatekeeper, Outcome, TaskProvider};
use forge_core::skill::Skill;
use forge_eval::task::Task;
use forge_util::Result;

use super::publish::publish_and_report;
use crate::output::CiArgs;
use crate::{CommandError, Context, Report, TrialArgs};

/// Judge a skill as it is: run a task with it and without it
#[derive(clap::Args)]
#[command(after_help = "Example, in a skill's directory:\n  skill-forge gate --checker checkers/x.wasm")]
pub struct GateArgs {
    /// The directory that holds SKILL.md
    #[arg(default_value = ".")]
    skill_dir: PathBuf,
    /// The task [default: the skill's evals/task.yaml, else its evals/evals.json, else generated]
    #[arg(long, value_name = "DIR")]
    task: Option<PathBuf>,
    /// A component, WASI command or Python script to use instead of the task's checker
    #[arg(long, value_name = "FILE")]
    checker: Option<PathBuf>,
    /// Have the model write cases from the skill's description, even if it has tests
    #[arg(long, conflicts_with_all = ["task", "checker"])]
    generate: bool,
    /// Install the skill if it is kept
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    trial: TrialArgs,
    #[command(flatten)]
    ci: CiArgs,
}

impl GateArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let report = self.ci.record_job("gate", || {
            let outcome = self.gate_skill(context)?;
            Ok((publish_and_report(context, &outcome), vec![outcome.run.into()]))
        });
        report.or_else(|error| self.trial.build_error_report(error))
    }

    fn gate_skill(&self, context: &Context) -> Result<Outcome> {
        let path = &self.skill_dir;
        let directory = if path.is_file() { path.with_file_name(".") } else { path.clone() };
        Skill::find_document(&directory)?;
        let task_path = match self.task.clone() {
            _ if self.generate => None,
            // With `--checker`, the skill's evals are used unchanged.
            None if self.checker.is_some() => {
                let evals = Task::find_file(&directory.join("evals")).ok();
                Some(evals.ok_or_else(|| CommandError::NoEvals { directory: directory.clone() })?)
            }
            None => context.with_skill_manager(|manager| manager.find_task_file(&directory))?,
            task_path => task_path,
        };
        let task = task_path.map(|path| Task::load(&path, self.checker.as_deref())).transpose()?;
        self.trial.run_job(context, |pipeline| {
            let task = task.map_or_else(|| TaskProvider::new(pipeline).generate_task(&directory), Ok)?;
            Gatekeeper::new(pipeline).gate(&directory, &task, self.save)
        })
    }
}
