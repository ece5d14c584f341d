use std::path::PathBuf;

use forge_app::{ForgeInput, Outcome, run_forge};
use forge_core::documents::DerivationRecord;
use forge_eval::task::Task;
use forge_generate::derive::RecordedSession;
use forge_sandbox::Runtime;
use forge_util::Result;

use super::publish::publish_and_report;
use crate::{Context, Report, SessionArgs, TrialArgs, output};

/// Distil a skill, try it on held-out cases, and save it if it helps
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skill-forge forge csv-totals --session 20270102_171723
  skill-forge forge csv-totals --trace session.jsonl --before old/ --after new/
  skill-forge forge csv-totals --task tasks/csv-totals")]
pub struct ForgeArgs {
    /// The skill's name: lower-case letters, digits and hyphens
    name: String,
    /// A directory with a task.yaml [default: a task derived from the session]
    #[arg(long, value_name = "DIR", required_unless_present_any = ["trace", "session"])]
    #[arg(conflicts_with_all = ["before", "after"])]
    task: Option<PathBuf>,
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    trial: TrialArgs,
}

impl ForgeArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let report = self.forge_skill(context).map(|outcome| publish_and_report(context, &outcome));
        report.or_else(|error| self.trial.build_error_report(error))
    }

    fn forge_skill(&self, context: &Context) -> Result<Outcome> {
        forge_core::skill::spec::check_name(&self.name)?;
        let (runtime, resolver) = (context.create_runtime()?, self.session.build_resolver());
        let input = match &self.task {
            None => ForgeInput::Session(self.session.load_session(context, &runtime)?),
            Some(path) => self.load_task_input(context, Task::load(path, None)?, &runtime)?,
        };
        self.trial.run_job_with(context, self.trial.create_model(context)?, runtime, |pipeline| {
            run_forge(context, pipeline, &self.name, input, None, &resolver)
        })
    }

    fn load_task_input(&self, context: &Context, task: Task, runtime: &Runtime) -> Result<ForgeInput> {
        if let Some(session) = RecordedSession::from_unconfirmed_task(&task, runtime)? {
            output::print_note("Nothing has confirmed this task's labels, so it is derived again.");
            return Ok(ForgeInput::Unconfirmed(session));
        }
        let trace = self
            .session
            .load_trace(context)?
            .map(|trace| context.build_session_redactor().redact_trace(trace));
        let record = DerivationRecord::read(task.directory())?.filter(DerivationRecord::is_trusted);
        Ok(ForgeInput::Task(Box::new(task), trace.or(record.map(|record| record.trace))))
    }
}
