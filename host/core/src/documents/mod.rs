//! Every stored and `--json` document. Field names are part of the released formats.

mod audit;
mod derivation;
mod experiment;
pub mod hermes;
mod jobs;
mod ledger;
mod library;
pub mod output;
mod publish;
mod recording;
mod retrieval;
mod run;
mod sandbox;
mod snapshot;
mod spending;
mod task;
mod trace;
mod trial;
mod usage;

pub use self::audit::*;
pub use self::derivation::*;
pub use self::experiment::*;
pub use self::jobs::*;
pub use self::ledger::*;
pub use self::library::*;
pub use self::publish::*;
pub use self::recording::*;
pub use self::retrieval::*;
pub use self::run::*;
pub use self::sandbox::*;
pub use self::snapshot::*;
pub use self::spending::*;
pub use self::task::*;
pub use self::trace::*;
pub use self::trial::*;
pub use self::usage::*;

/// The format version of every stored document.
pub const VERSION: u32 = 1;
