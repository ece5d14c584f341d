//! The `--json` output of each command. Doc comments become the descriptions in the JSON Schemas.

/// Derives `Serialize` and `JsonSchema` for each item.
macro_rules! documents {
    ($($item:item)*) => { $(#[derive(Debug, Clone, serde::Serialize, schemars::JsonSchema)] $item)* };
}

mod library;
pub mod schema;
mod status;
mod system;
mod tasks;
mod verdicts;

pub use self::library::*;
pub use self::status::*;
pub use self::system::*;
pub use self::tasks::*;
pub use self::verdicts::*;

documents! {
    /// What any command prints instead of its result when it fails.
    pub struct ErrorOutput {
        pub error: String,
        pub next: String,
    }
}
