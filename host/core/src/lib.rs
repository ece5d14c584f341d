//! Skills and their lints, the keep rule, and every stored and `--json` document.

mod arms;
pub mod documents;
pub mod gate;
mod ids;
pub mod skill;

pub use arms::Arms;
pub use ids::{Digest, RunId, SkillHash, SnapshotId};
