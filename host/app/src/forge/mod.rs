//! `forge`: from a session to a saved skill, or the reason why none was saved.

mod command;
mod drafter;
mod duplicates;
mod earlier_tasks;
mod forger;
mod rounds;
mod screens;
mod source;
mod task_provider;

pub use command::{CandidateSkill, ForgeInput, run_forge};
pub use forger::Forger;
pub use source::{Source, take_seen_cases};
pub use task_provider::{ConflictResolver, TaskProvider, forward_progress};
