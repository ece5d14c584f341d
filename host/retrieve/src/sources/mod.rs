//! The sources of skills: directories, capability trees and Hermes's settings.

mod catalogue;
mod content;
mod error;
mod hermes;
mod tree;
mod walk;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use catalogue::{Catalogue, SourceFingerprint};
pub(crate) use content::{Location, SkillContent, StoredFields, directory_name};
pub(crate) use error::SourceError;
use forge_core::documents::SourceProblem;
pub use hermes::{HermesSkills, Visibility};
pub(crate) use walk::{compute_stamp, find_skill_files};

/// The inputs of an index.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SkillSources {
    /// Directories from which the agent loads skills by name. A missing one counts as empty.
    pub agent_directories: Vec<PathBuf>,
    /// Directories whose skills the agent has to read by path.
    pub other_directories: Vec<PathBuf>,
    /// YAML capability trees.
    pub trees: Vec<PathBuf>,
    /// Prompts that a skill was proven on, keyed by its directory name. They are indexed, and never shown.
    pub examples: BTreeMap<String, Vec<String>>,
}

impl SkillSources {
    pub fn from_directory(skills: impl Into<PathBuf>) -> Self {
        Self { agent_directories: vec![skills.into()], ..Self::default() }
    }
}

/// Returns the directory of every skill at or below `root`, and the paths that could not be searched.
pub fn find_skill_directories(root: &Path) -> (Vec<PathBuf>, Vec<SourceProblem>) {
    let (files, problems) = find_skill_files(&[root.to_owned()], None);
    (files.iter().filter_map(|file| Some(file.path.parent()?.to_owned())).collect(), problems)
}

/// Fails unless the file is a capability tree that lists a skill.
pub fn check_tree(path: &Path) -> forge_util::Result<()> {
    tree::read_leaves(path).map(drop)
}

/// Returns the text of a YAML scalar, or of each scalar in a list.
fn extract_strings(value: &serde_yaml::Value) -> Vec<String> {
    use serde_yaml::Value;
    match value {
        Value::String(text) if !text.trim().is_empty() => vec![text.trim().to_owned()],
        Value::Number(number) => vec![number.to_string()],
        Value::Sequence(items) => items.iter().flat_map(extract_strings).collect(),
        _ => Vec::new(),
    }
}
