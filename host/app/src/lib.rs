//! The services that a front end calls: forge a skill, gate one, and keep the library proven.
//!
//! This crate prints nothing and reads no environment variable.

mod config;
mod experiment;
mod forge;
mod gate;
pub mod jobs;
mod pipeline;
pub mod publishing;
pub mod retrieval;
pub mod rollout;
mod skills;
pub mod status;
mod suggest;

pub use config::{App, Config, Environment, ModificationTimes, resolve_model_settings};
pub use experiment::{ExperimentDesign, ExperimentTask, run_experiment};
pub use forge::{ConflictResolver, ForgeInput, Forger, Source, TaskProvider, forward_progress, run_forge};
pub use gate::{Auditor, Gatekeeper};
pub use pipeline::{Outcome, PipelineContext, PipelineOptions, Progress, TrialSettings, estimate_cost};
pub use skills::{AuditResult, AuditSelection, Retirement, SkillManager};
pub use suggest::{HistoricalTask, Suggestion, read_historical_tasks, suggest_skills};
