//! Picks the skills that fit a request, without a model call.
//!
//! `sources` finds skills, `analysis` weights their words, `index` stores them, `ranking` scores them against
//! a request, and `bundle` selects the ones to offer, using their `history`.

mod analysis;
mod bundle;
pub mod community;
mod embedding;
mod history;
mod index;
mod library;
mod preview;
mod ranking;
mod recurrence;
mod sources;

pub use bundle::{BundleRequest, MAX_SKILLS, Shortlist};
pub use embedding::EmbeddingModel;
pub use history::{SkillHistory, VersionStanding, usage};
pub use index::IndexChanges;
pub use library::SkillIndex;
pub use preview::{Delivery, DraftPreview, SimilarSkill, preview_draft};
pub use ranking::{FieldWeights, Weights};
pub use recurrence::{TaskGroup, count_shared_words, group_by_task, is_same_task};
pub use sources::{HermesSkills, SkillSources, Visibility, check_tree, find_skill_directories};

/// Returns a hash that is the same on every machine and in every release.
fn hash_parts(parts: &[&[u8]]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(part).update(&[0]);
    }
    u64::from_le_bytes(hasher.finalize().as_bytes().as_chunks().0[0])
}
