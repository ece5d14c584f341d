//! The flags of every command that runs trials, and the pipeline that they configure.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use forge_app::{PipelineContext, TrialSettings};
use forge_core::documents::{Budget, SandboxKind};
use forge_model::{Model, Recording};
use forge_sandbox::Runtime;
use forge_util::{Error, Result, files, limits};

use crate::output::{self, Spinner, verdict};
use crate::{Context, ModelArgs, Report};

const STOP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Trial")]
pub struct TrialArgs {
    /// Use this sandbox, wasi or native, whatever the task asks for
    #[arg(long, value_name = "NAME")]
    sandbox: Option<SandboxKind>,
    /// Let the task use the native sandbox where WASI is not enough
    #[arg(long)]
    pub allow_native: bool,
    /// Episodes to run at once [default: 16]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// New held-out cases to spend on a trial [default: 36]
    #[arg(long, value_name = "N")]
    max_cases: Option<NonZeroUsize>,
    /// Stop after this many model calls
    #[arg(long, value_name = "N")]
    max_calls: Option<u64>,
    /// Stop after this many tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Stop after spending this many US dollars
    #[arg(long, value_name = "DOLLARS")]
    max_cost: Option<f64>,
    /// Record the model's replies in this file
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Replay the model's replies from this recording
    #[arg(long, value_name = "FILE", conflicts_with = "record")]
    replay: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
    /// The model that was passed to [`Self::run_job_with`].
    #[arg(skip)]
    active_model: OnceLock<Model>,
}

impl TrialArgs {
    pub fn allows_native_sandbox(&self) -> bool {
        self.sandbox != Some(SandboxKind::Wasi)
    }

    pub fn create_model(&self, context: &Context) -> Result<Model> {
        match &self.replay {
            Some(path) => Ok(Model::from_recording(read_recording(path)?)),
            None => Model::from_settings(self.model.resolve_settings(context)?),
        }
    }

    /// Like [`Self::create_model`], but continues the recording at `--record` if that file exists.
    pub fn resume_model(&self, context: &Context) -> Result<Model> {
        let model = self.create_model(context)?;
        match self.record.as_deref().filter(|path| path.exists()) {
            Some(path) => model.resume_recording(read_recording(path)?),
            None => Ok(model),
        }
    }

    pub fn save_recording(&self, model: &Model) -> Result<()> {
        match self.record.as_ref().zip(model.recording()).filter(|_| model.spending().model_calls > 0) {
            Some((path, recording)) => files::write_atomic(path, recording.to_text().as_bytes()),
            None => Ok(()),
        }
    }

    /// Runs `job` and prints its progress. Ctrl-C stops it gracefully.
    pub fn run_job<T>(
        &self,
        context: &Context,
        job: impl FnOnce(&mut PipelineContext) -> Result<T>,
    ) -> Result<T> {
        self.run_job_with(context, self.create_model(context)?, context.create_runtime()?, job)
    }

    pub fn run_job_with<T>(
        &self,
        context: &Context,
        model: Model,
        runtime: Runtime,
        job: impl FnOnce(&mut PipelineContext) -> Result<T>,
    ) -> Result<T> {
        let mut model = model.with_budget(self.to_budget());
        if self.record.is_some() && !model.is_recording() {
            model = model.with_recorder();
        }
        // A recording must hold every reply, and a replayed episode must not be cached as the live model's.
        let needs_private_cache = model.is_recording() || model.settings().is_none();
        let episode_cache = needs_private_cache.then(files::create_scratch_dir).transpose()?;

        if !needs_private_cache {
            model = model.with_reply_cache(context.store.replies_directory());
        }

        self.active_model.get_or_init(|| model.clone());
        install_signal_handler(model.clone());
        let _spinner = Spinner::start(model.clone());
        let mut pipeline =
            self.to_settings().build_pipeline(context, model.clone(), runtime, &output::print_progress)?;
        pipeline.options.episode_cache = episode_cache.as_ref().map(|directory| directory.path().to_owned());
        let result = job(&mut pipeline);
        model.release_replies();
        self.save_recording(&model)?;
        result
    }

    /// Converts the error that stopped `forge` or `gate` into a verdict.
    pub fn build_error_report(&self, error: Error) -> Result<Report> {
        let spending = self.active_model.get().map_or_default(Model::spending);
        verdict::build_error_report(error, self.to_budget(), spending)
    }

    pub fn uses_recording(&self) -> bool {
        self.record.is_some() || self.replay.is_some()
    }

    fn to_budget(&self) -> Budget {
        Budget { max_calls: self.max_calls, max_tokens: self.max_tokens, max_cost: self.max_cost }
    }

    pub fn to_settings(&self) -> TrialSettings {
        let Self { sandbox, allow_native, jobs, max_cases, .. } = *self;
        let (budget, model) = (self.to_budget(), self.model.to_layer());
        TrialSettings { sandbox, allow_native, jobs, max_cases, budget, model }
    }
}

fn read_recording(path: &Path) -> Result<Recording> {
    Recording::parse(&path.display().to_string(), &files::read_text(path, limits::RECORDING_BYTES)?)
}

/// The first signal fails the model's calls, so that the run unwinds and cleans up. It exits on a second one,
/// or after `STOP_TIMEOUT`, because work in a sandbox may make no call. Paid replies are on disk by then.
fn install_signal_handler(model: Model) {
    use tokio::signal::unix::{SignalKind, signal};
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else { return };
    std::thread::spawn(move || {
        runtime.block_on(async {
            let Ok(mut sigint) = signal(SignalKind::interrupt()) else { return };
            let Ok(mut sigterm) = signal(SignalKind::terminate()) else { return };
            let mut next_signal =
                async || tokio::select! { _ = sigint.recv() => (), _ = sigterm.recv() => () };
            next_signal().await;
            output::print_note("Stopping. Run it again to resume; press Ctrl-C again to stop at once.");
            model.interrupt();
            if !output::is_reading_input() {
                let _ = tokio::time::timeout(STOP_TIMEOUT, next_signal()).await;
            }
            files::remove_scratch();
            std::process::exit(130)
        })
    });
}
