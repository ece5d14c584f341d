//! The crate's entry point: starts episodes and runs single programs.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use forge_core::documents::SandboxKind;
use forge_util::{Result, text};

use crate::wasi::{self, EntryPoint, Loader, toolbox};
use crate::{
    CheckerAttempt, CheckerVerdict, Episode, EpisodeSpec, Limits, Mount, Program, SandboxError, SandboxJob,
    SandboxOutput, native,
};

/// Cheap to clone. Creating one writes nothing and compiles nothing.
#[derive(Clone)]
pub struct Runtime(Arc<Loader>);

impl Runtime {
    /// `cache` holds compiled components, and may be shared between processes. It must be private to the user, because
    /// its files run as native code. `on_compile` receives a program's name before that program is compiled.
    pub fn new(cache: PathBuf, on_compile: impl Fn(&str) + Send + Sync + 'static) -> Result<Self> {
        Ok(Self(Arc::new(Loader::new(cache, Box::new(on_compile))?)))
    }

    /// Compiles the whole toolbox. Otherwise each program is compiled on first use, outside the command's timeout.
    pub fn prepare(&self) -> Result<()> {
        toolbox::PROGRAMS.iter().try_for_each(|program| self.0.prepare(program))
    }

    /// The hash of the embedded toolbox, which evidence records.
    pub fn toolbox_digest() -> &'static str {
        toolbox::DIGEST
    }

    pub fn start(&self, spec: &EpisodeSpec) -> Result<Box<dyn Episode>> {
        tracing::debug!(sandbox = %spec.kind, input = %spec.input.display(), "starting an episode");
        let episode: Box<dyn Episode> = match spec.kind {
            SandboxKind::Wasi => Box::new(wasi::WasiEpisode::start(&self.0, spec)?),
            SandboxKind::Native => native::start(spec, &self.0.cache)?,
        };
        crate::recorded::serve_recordings(episode, &spec.input)
    }

    /// Runs a command in the native sandbox. The error gives the reason that it is unavailable on this machine.
    pub fn probe_native(&self) -> Result<()> {
        let _span = tracing::info_span!("probe_native_sandbox").entered();
        native::probe(&self.0.cache).inspect_err(|error| tracing::info!(%error, "native sandbox unavailable"))
    }

    /// Runs a checker, generator or other program once, in WASI, with only `job.mounts` visible.
    pub fn run(&self, program: &Program, job: &SandboxJob) -> Result<SandboxOutput> {
        if program.is_checker_world() {
            return Err(SandboxError::NotCommand { name: program.0.name.clone() }.into());
        }
        wasi::run_entry_point(&self.0, program, job, EntryPoint::Command)
    }

    /// Calls a `checker` component. The inner error means that it trapped, reached a limit or returned an error.
    pub fn call_checker(
        &self,
        program: &Program,
        mounts: &[Mount],
        attempt: &CheckerAttempt,
        limits: &Limits,
    ) -> Result<Result<CheckerVerdict, String>> {
        if !program.is_checker_world() {
            return Err(SandboxError::NotChecker { name: program.0.name.clone() }.into());
        }
        let job = SandboxJob { mounts: mounts.to_vec(), limits: limits.clone(), ..SandboxJob::default() };
        let (sender, receiver) = mpsc::channel();
        let entry = EntryPoint::Check(attempt.clone(), sender);
        let output = wasi::run_entry_point(&self.0, program, &job, entry)?;
        Ok(match (output.limit, receiver.try_recv()) {
            (Some(limit), _) => Err(limits.describe_stop(limit)),
            (None, Ok(verdict)) => verdict,
            (None, Err(_)) => {
                let stderr = String::from_utf8_lossy(&output.stderr);
                let stderr = text::to_single_line(&text::truncate_middle(&stderr, 600));
                Err(format!("ended with status {} and no verdict: {stderr}", output.exit_code))
            }
        })
    }
}
