//! The context and the steps that every job with trials shares.

mod context;
mod preflight;
mod run;
mod settings;
mod verdict;

pub use context::{MEAN_TRIAL_EPISODES, PipelineContext, PipelineOptions, Progress, estimate_cost};
pub use preflight::create_runner;
pub use run::{EvaluationRun, Outcome};
pub use settings::TrialSettings;
pub use verdict::RunResult;
