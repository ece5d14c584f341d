use std::path::PathBuf;

use forge_core::documents::SandboxKind;
use forge_eval::task::{Checker, Task};
use forge_util::{IoContext, Result};

use crate::{CommandError, Context, Exit, Report};

/// Run a task's checker alone, on a directory
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge check --task tasks/csv-totals --case seed-1 --workspace out")]
pub struct CheckArgs {
    /// The task: a directory with a task.yaml
    #[arg(long, value_name = "DIR")]
    task: PathBuf,
    /// The case's directory name, or seed-N for a generated one
    #[arg(long, value_name = "NAME")]
    case: String,
    /// The directory to check, as an agent would have left it
    #[arg(long, value_name = "DIR")]
    workspace: PathBuf,
    /// The agent's last message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    answer: Option<String>,
    /// A component, WASI command or Python script to use instead of the task's checker
    #[arg(long, value_name = "FILE")]
    checker: Option<PathBuf>,
    /// Let the task's check command run in the native sandbox
    #[arg(long)]
    allow_native: bool,
}

impl CheckArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let task = Task::load(&self.task, self.checker.as_deref())?;
        self.workspace.read_dir().reading(&self.workspace)?;
        let mut episode = task.build_episode_spec(task.sandbox, &self.workspace);
        if task.sandbox == SandboxKind::Native && matches!(task.checker, Checker::Command(_)) {
            let config = context.read_config()?;
            if !(self.allow_native || config.allow_native) {
                return Err(task.to_native_denied_error());
            }
            episode.extend(config.grants.iter());
        }
        let runtime = context.create_runtime()?;
        let case = task.load_case(&runtime, &self.case)?;
        let result = task.check_workspace(&runtime, &case, &episode, &self.answer.unwrap_or_default())?;
        let result = result.map_err(|reason| CommandError::NoCheckerVerdict { reason })?;
        let (label, exit) = if result.passed { ("passed", Exit::Passed) } else { ("failed", Exit::Failed) };
        Ok(Report::new(format!("{label}: {}", result.reason), result).with_exit(exit))
    }
}
