//! What a task and its case ask of the comparison.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::formats::Format;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub tolerance: Option<f64>,
    order: Order,
    pub extra_files: ExtraFiles,
    /// Inputs that the agent may edit or remove.
    pub may_change: Vec<Pattern>,
    /// Rules for some files only.
    files: BTreeMap<Pattern, FileRule>,
    /// From the case: what the answer must state, and what must be gone.
    pub answer: Vec<String>,
    pub absent: Vec<Pattern>,
}

#[derive(Deserialize, Default, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Strict,
    Any,
}

#[derive(Deserialize, Default, Clone, Copy, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum ExtraFiles {
    #[default]
    Allow,
    /// Allows an agent's scratch files: new entries of the top directory, hidden files, caches and backups.
    TopLevel,
    Forbid,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileRule {
    format: Option<Format>,
    order: Option<Order>,
    tolerance: Option<f64>,
}

/// How one file is compared.
#[derive(Clone, Copy)]
pub struct Rule {
    /// None to go by the file's name.
    pub format: Option<Format>,
    pub order: Order,
    pub tolerance: Option<f64>,
}

impl Settings {
    pub fn rule_for(&self, path: &Path) -> Rule {
        let own = self
            .files
            .iter()
            .filter(|(pattern, _)| pattern.matches(path))
            .max_by_key(|(pattern, _)| pattern.0.len());
        let own = own.map(|(_, rule)| rule);
        Rule {
            format: own.and_then(|rule| rule.format),
            order: own.and_then(|rule| rule.order).unwrap_or(self.order),
            tolerance: own.and_then(|rule| rule.tolerance).or(self.tolerance),
        }
    }
}

/// A path or a glob. One that names a directory also covers what is in it.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern(String);

impl Pattern {
    pub fn matches(&self, path: &Path) -> bool {
        let text = self.0.trim_start_matches("/workspace/").trim_start_matches("./").trim_end_matches('/');
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        // Brackets are more often part of a name than a glob.
        let globbed = || {
            glob::Pattern::new(text)
                .is_ok_and(|glob| path.ancestors().any(|at| glob.matches_path_with(at, options)))
        };
        path.starts_with(text) || (text.contains(['*', '?']) && globbed())
    }
}
