//! A task: its prompt, cases and checker. `docs/tasks.md` gives the format.

mod case;
mod case_queue;
mod checker;
mod definition;
mod error;
mod evals;
mod generator;
mod paths;
mod workspace_checks;

pub use case::Case;
pub use case_queue::CaseQueue;
pub use checker::Checker;
pub use definition::Task;
pub use generator::CaseFactory;
pub use workspace_checks::find_wrong_mode;
