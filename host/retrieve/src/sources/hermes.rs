//! The `skills` section of Hermes's config.yaml, and the rules by which Hermes hides a skill.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use forge_util::{Result, yaml};
use serde_yaml::Value;

use super::{StoredFields, extract_strings};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct HermesSkills {
    pub external_directories: Vec<PathBuf>,
    pub visibility: Visibility,
}

/// The skills that the user has disabled.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Visibility {
    pub disabled: BTreeSet<String>,
    /// Keyed by platform, such as `cli` or `telegram`.
    pub disabled_on: BTreeMap<String, BTreeSet<String>>,
}

impl HermesSkills {
    /// `lookup` returns an environment variable, to expand `~` and `${NAME}` in directory names.
    pub fn read(hermes_home: &Path, lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let path = hermes_home.join("config.yaml");
        if !path.exists() {
            return Ok(Self::default());
        }
        let hint = "Fix Hermes's config file, which says which skills are disabled.";
        let skills = &yaml::read::<Value>(&path, hint)?["skills"];
        let names = |list: &Value| extract_strings(list).into_iter().collect();
        let platforms = skills["platform_disabled"].as_mapping().into_iter().flatten();
        let disabled_on = platforms.map(|(key, list)| (extract_strings(key).concat(), names(list))).collect();
        let visibility = Visibility { disabled: names(&skills["disabled"]), disabled_on };
        let resolve = |directory: String| hermes_home.join(expand_path(&directory, &lookup));
        let directories = extract_strings(&skills["external_dirs"]);
        Ok(Self { external_directories: directories.into_iter().map(resolve).collect(), visibility })
    }
}

/// As in Python's `expandvars` and `expanduser`, an unset variable is left unexpanded.
fn expand_path(text: &str, lookup: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let braced = piece.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
        let (name, rest) = braced.unwrap_or(piece.split_at(end));
        expanded += &lookup(name).map_or_else(|| format!("${piece}"), |value| value + rest);
    }
    match (expanded.strip_prefix('~'), lookup("HOME")) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => home + rest,
        _ => expanded,
    }
}

impl Visibility {
    pub(crate) fn is_visible(&self, fields: &StoredFields, platform: Option<&str>) -> bool {
        let on_platform = platform.and_then(|platform| self.disabled_on.get(platform));
        let mut lists = [&self.disabled].into_iter().chain(on_platform).filter(|list| !list.is_empty());
        let is_disabled = lists.any(|list| fields.names().any(|name| list.contains(name)));
        !is_disabled && (fields.systems.is_empty() || fields.systems.iter().any(is_this_system))
    }
}

fn is_this_system(system: impl AsRef<str>) -> bool {
    let system = if system.as_ref().eq_ignore_ascii_case("darwin") { "macos" } else { system.as_ref() };
    system.eq_ignore_ascii_case(std::env::consts::OS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directory_names_expand_as_in_hermes() {
        let lookup =
            |name: &str| ["HOME", "TEAM"].contains(&name).then(|| format!("/{}", name.to_lowercase()));
        let expanded = expand_path("~/a$TEAM/${TEAM}b/$UNSET/${UNSET}", lookup);
        assert_eq!(expanded, "/home/a/team//teamb/$UNSET/${UNSET}");
        assert_eq!(expand_path("~other", lookup), "~other");
    }
}
