use std::fmt::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use forge_app::forward_progress;
use forge_core::documents::LabelStanding;
use forge_core::documents::output::TaskDeriveOutput;
use forge_generate::derive::{DEFAULT_CASES, Deriver};
use forge_util::{Result, files, limits, text};

use crate::{CommandError, Context, Exit, Report, SessionArgs, TrialArgs, output};

/// Make a task from a session: a checker, the recorded case and variants of it
#[derive(clap::Args)]
#[command(after_help = "Example:
  skill-forge task derive --trace session.jsonl --before old/ --after new/ --out task/")]
pub struct DeriveArgs {
    /// A new or empty directory for the task
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Call no model; nothing then confirms the session's results
    #[arg(long)]
    offline: bool,
    /// The number of cases to write
    #[arg(long, value_name = "N", default_value_t = NonZeroUsize::new(DEFAULT_CASES).expect("above zero"))]
    cases: NonZeroUsize,
    /// The first variant's seed; other seeds give other cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    trial: TrialArgs,
}

impl DeriveArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        if self.out.exists() && !files::is_empty_directory(&self.out) {
            return Err(CommandError::OutputNotEmpty { path: self.out }.into());
        }
        let out = self.out.canonicalize().unwrap_or(self.out.clone());
        let name = out.file_name().map_or("derived".into(), |name| name.to_string_lossy());
        let (runtime, resolver) = (context.create_runtime()?, self.session.build_resolver());
        let session = self.session.load_session(context, &runtime)?;
        let (redactor, grants) = (context.build_session_redactor(), context.read_config()?.grants);
        let deriver = Deriver {
            name: &name,
            runtime: &runtime,
            redactor: &redactor,
            native_grants: self.trial.allows_native_sandbox().then_some(&grants[..]),
            solver: None,
            trust: resolver.trust,
            resolver: resolver.ask,
            confirm: resolver.confirm,
            progress: &|event| forward_progress(event, &output::print_progress),
            case_count: self.cases.get().min(limits::TASK_CASES / 2),
            first_seed: self.seed.into(),
        };
        let (mut derived, model_calls) = if self.offline {
            (deriver.derive(&session)?, 0)
        } else {
            let model = self.trial.create_model(context)?;
            self.trial.run_job_with(context, model, runtime.clone(), |pipeline| {
                let redactor = pipeline.agent.redactor.with_user(context.get_user_name().as_deref());
                let deriver = Deriver { solver: Some(&pipeline.agent), redactor: &redactor, ..deriver };
                let derived = deriver.derive(&session)?;
                // A rerun that settles a dispute must get the solutions that the user saw.
                pipeline.agent.model.retain_replies();
                Ok((derived, pipeline.agent.model.spending().model_calls))
            })?
        };
        derived.write(&out)?;

        let record = &derived.record;
        let (request, summary) = (text::to_single_line(&record.trace.prompt), derived.format_summary());
        let mut text = format!("Request: {request}\n{summary}\nThe task is in {}\n", self.out.display());
        let caveat = record.find_distrust_reason();
        let is_inconclusive =
            caveat.is_some() && !(self.offline && record.standing == LabelStanding::Unconfirmed);
        if is_inconclusive && let Some((reason, hint)) = &caveat {
            let _ = writeln!(text, "\nINCONCLUSIVE  {reason}\n{}", output::format_hint(hint));
        }
        let document = TaskDeriveOutput {
            task: &out,
            cases: derived.case_names(),
            standing: record.standing,
            reason: caveat.map(|(reason, _)| reason),
            dispute: record.dispute.as_ref(),
            unvaried: record.unvaried.as_deref(),
            weak_spots: &record.weak_spots,
            commands: &record.commands,
            request: &record.trace.prompt,
            parameters: &record.parameters,
            outputs: &record.outputs,
            variations: &record.variations,
            unparameterised: record.unparameterised.as_deref(),
            model_calls,
        };
        Ok(Report::new(text, document).with_exit_if(is_inconclusive, Exit::Inconclusive))
    }
}
