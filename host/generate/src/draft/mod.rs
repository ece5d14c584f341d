//! Drafts a skill from a trace. No drafter sees a held-out case.
//!
//! [`ScriptDrafter`] serves a task that was derived with named parameters. For any other task there are [`from_session`],
//! which calls no model, and [`from_model`]. `docs/drafts.md` describes them for users.

mod dry_run;
mod entry_point;
mod from_model;
mod from_session;
pub mod leakage;
mod notes;
mod request;
mod script_drafter;
mod skill_text;
mod types;

pub use dry_run::{DryRunResult, compute_quality, dry_run};
pub use from_model::from_model;
pub use from_session::from_session;
pub use notes::SkillNotes;
pub use script_drafter::ScriptDrafter;
pub use skill_text::format_description;
pub use types::{Draft, DraftInput, DraftProblem, Invocation};
