use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use forge_app::{App, Forger, Gatekeeper, Outcome, Source};
use forge_core::documents::output::DemoOutput;
use forge_core::gate::Verdict;
use forge_eval::task::Task;
use forge_model::{Model, Recording};
use forge_store::Store;
use forge_trace::TaskSelector;
use forge_util::tree::Tree;
use forge_util::{IoContext, Result, files};

use crate::output::{self, verdict};
use crate::{CommandError, Context, Exit, Report, TrialArgs};

macro_rules! embed_files {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../../", $path)))),*] };
}

const FILES: [(&str, &str); 5] = embed_files!(
    "tasks/csv-totals/task.yaml",
    "tasks/csv-totals/generate.py",
    "tasks/csv-totals/example-session.json",
    "fixtures/demo/quick-totals/SKILL.md",
    "fixtures/demo/quick-totals/scripts/totals.sh"
);
const RECORDING: &str = include_str!("../../../../fixtures/demo/recording.jsonl");

/// Forge one skill and discard another, from a recording of a real model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skill-forge demo
  skill-forge demo --live --preset ollama --model qwen3")]
pub struct DemoArgs {
    /// Call your own model instead
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    trial: TrialArgs,
}

impl DemoArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let model = match self.live || self.trial.record.is_some() {
            true => self.trial.create_model(context)?,
            false => Model::from_recording(Recording::parse("the demo's recording", RECORDING)?),
        };
        let scratch = files::create_scratch_dir()?;
        let resolve = |path: &str| scratch.path().join(path);
        let mut tree = Tree::default();
        FILES.iter().for_each(|(path, text)| tree.add_file(path, *text, path.ends_with(".sh")));
        tree.write(scratch.path())?;
        let runtime = context
            .create_runtime_in(context.get_cache_override().map_or_else(create_temporary_cache, Ok)?)?;
        let store = Store { home: resolve("state"), skills: resolve("skills") };
        let app = App { user_home: None, hermes_home: resolve("hermes"), store, ..context.app.clone() };
        let context = Context { json: context.json, app };

        let print = if context.json { output::print_note } else { output::print_text };
        let print_verdict = |outcome: &Outcome| print(&format!("\n{}", verdict::format_run(&outcome.run)));
        print(&match model.settings() {
            Some(_) => format!("The model is {}, live.", model.name()),
            None => format!("The model's replies are a recording of {}, a small real model.", model.name()),
        });
        print("The sandbox, its tools and the checker run for real, in a temporary directory.");

        let task = Task::load(&resolve("tasks/csv-totals"), None)?;
        let session =
            forge_trace::import(&task.directory().join("example-session.json"), &TaskSelector::default())?;
        let source = Source::Trace(Box::new(session));
        let (forged, gated) = self.trial.run_job_with(&context, model, runtime, |pipeline| {
            // The demo must give the same result on a machine that has no native sandbox.
            pipeline.options.screen_natively = false;
            print("\n1. Forge a skill from a session. The session is a bundled example, not a recording.\n");
            let forged = Forger::new(pipeline).forge("csv-totals", &task, source)?;
            print_verdict(&forged);
            print(
                "\n2. Gate a bundled skill that looks just as good, but splits each line at every comma.\n",
            );
            let gated =
                Gatekeeper::new(pipeline).gate(&resolve("fixtures/demo/quick-totals"), &task, true)?;
            print_verdict(&gated);
            Ok((forged, gated))
        })?;

        let outcomes = [&forged, &gated];
        let saved = outcomes.iter().filter(|outcome| outcome.saved.is_some());
        let installed: Vec<_> = saved.map(|outcome| outcome.run.skill.as_str()).collect();
        let names = if installed.is_empty() { "nothing".into() } else { installed.join(", ") };
        let mut text = format!("\nThe demo's skills directory holds: {names}\n");
        text += "Next, with your own model: skill-forge doctor";
        let document = DemoOutput { forge: (&forged.run).into(), gate: (&gated.run).into(), installed };
        let has_error = outcomes.iter().any(|outcome| outcome.run.decision.verdict == Verdict::Error);
        Ok(Report::new(text, document).with_exit_if(has_error, Exit::CouldNotRun))
    }
}

/// Returns a compile cache that persists between demos. It holds native code, so only the user may access it.
fn create_temporary_cache() -> Result<PathBuf> {
    let user_id = rustix::process::geteuid().as_raw();
    let path = std::env::temp_dir().join(format!("skill-forge-cache-{user_id}"));
    files::create_private_dir(&path)?;
    let metadata = path.symlink_metadata().writing(&path)?;
    let is_private = metadata.is_dir() && metadata.uid() == user_id && metadata.mode() & 0o077 == 0;
    if is_private { Ok(path) } else { Err(CommandError::CacheNotPrivate { path }.into()) }
}
