//! For task authors: [`scaffold_task`] creates a task, and [`TaskTester`] verifies that its checker rejects wrong results.

mod error;
mod flaws;
mod scaffold;
mod tester;

pub use flaws::generate_corruptions;
pub use scaffold::{Language, scaffold_task};
pub use tester::{TaskTestResult, TaskTester};
