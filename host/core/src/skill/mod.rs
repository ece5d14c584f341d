//! Reads, writes and lints skill directories.

pub mod delivery;
mod directory;
mod document;
pub mod lint;
mod portable;
pub mod spec;
pub mod tap;

pub use directory::{SKILL_DIR_VARIABLE, Skill, sanitize_name};
pub use document::{FrontmatterError, SkillDocument};
pub use portable::{TERMINAL_INSTRUCTION, resolve_skill_paths};
