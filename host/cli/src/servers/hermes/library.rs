//! Finds and changes installed skills, and reports each change to Hermes.

use std::path::PathBuf;

use forge_app::{App, SkillManager};
use forge_core::documents::Standing;
use forge_core::skill::Skill;
use forge_store::InstallState;
use forge_util::Result;
use serde_json::json;

use super::drafts::is_safe_name;
use super::{OfferService, Peer};

/// The prefix of skill-forge's single entry in Hermes's memory.
const MEMORY_MARKER: &str = "Forged skills, proven by replay";
/// Hermes's memory holds 2,200 characters. The shorter entry is the fallback when it is nearly full.
const MAX_ENTRY_CHARS: [usize; 2] = [200, 90];

pub struct LibraryService {
    pub app: &'static App,
    pub plugin: &'static Peer,
    pub offers: &'static OfferService,
    /// Matches keys only: a local skill may contain the path of the home directory.
    pub redactor: forge_trace::Redactor,
}

impl LibraryService {
    /// Finds a skill by its directory name, as Hermes does. The path is set if skill-forge does not manage it.
    pub fn find_skill(&self, name: &str) -> Result<(Option<Skill>, Option<PathBuf>)> {
        if !is_safe_name(name) {
            return Ok((None, None));
        }
        let store = &self.app.store;
        if let InstallState::Managed(skill) = store.get_install_state(&store.read_library()?, name) {
            return Ok((Some(*skill), None));
        }
        let roots = self.app.read_skill_sources()?.agent_directories;
        let mut directories = roots.iter().flat_map(|root| forge_retrieve::find_skill_directories(root).0);
        let directory = directories.find(|directory| directory.ends_with(name));
        Ok((directory.as_ref().map(|directory| Skill::load(directory, &[])).transpose()?, directory))
    }

    /// Returns the name of an installed skill that `skill` duplicates.
    pub fn find_duplicate(&self, skill: &Skill) -> Result<Option<String>> {
        let queries = std::slice::from_ref(&skill.description);
        let preview = forge_retrieve::preview_draft(skill, &self.app.read_skill_sources()?, queries)?;
        Ok(preview.duplicate.map(|other| other.name))
    }

    pub fn with_manager<T>(&self, run: impl FnOnce(SkillManager<'_>) -> Result<T>) -> Result<T> {
        let sources = &self.app.read_skill_sources()?;
        run(SkillManager { store: &self.app.store, sources, redactor: &self.redactor })
    }

    /// Refreshes the retrieval index, Hermes's skill list and its memory entry for the next turn.
    pub fn notify_changed(&self) {
        self.offers.invalidate();
        crate::servers::log_error(self.list_proven_names().and_then(|names| {
            let entries = MAX_ENTRY_CHARS.iter().filter_map(|&limit| format_memory_entry(&names, limit));
            let params = json!({"marker": MEMORY_MARKER, "notes": Vec::from_iter(entries)});
            self.plugin.call("library.changed", params)
        }));
    }

    /// Newest first.
    fn list_proven_names(&self) -> Result<Vec<String>> {
        let library = self.app.store.read_library()?;
        let get_proving_run = |name: &String| {
            let InstallState::Managed(skill) = self.app.store.get_install_state(&library, name) else {
                return None;
            };
            let mark =
                library.find_version(name, &skill.hash()).filter(|mark| mark.standing == Standing::Proven)?;
            (!library.is_outdated(&skill)).then(|| (mark.run.clone(), name.clone()))
        };
        let mut proven: Vec<_> = library.skills.keys().filter_map(get_proving_run).collect();
        proven.sort();
        Ok(proven.into_iter().rev().map(|(_, name)| name).collect())
    }
}

/// Lists as many of `names` as fit in `max_chars`.
fn format_memory_entry(names: &[String], max_chars: usize) -> Option<String> {
    let format_first = |count: usize| {
        let omitted = names.len() - count;
        let suffix = if omitted > 0 { format!(" and {omitted} more") } else { String::new() };
        format!("{MEMORY_MARKER} (use skill_view): {}{suffix}.", names[..count].join(", "))
    };
    (1..=names.len().min(max_chars)).rev().map(format_first).find(|entry| entry.chars().count() <= max_chars)
}

#[test]
fn the_memory_entry_is_bounded_for_any_skill_count() {
    let names: Vec<String> = (0..1000).map(|number| format!("skill-{number}")).collect();
    let expected =
        "Forged skills, proven by replay (use skill_view): skill-0, skill-1, skill-2 and 997 more.";
    assert_eq!(format_memory_entry(&names, 90).unwrap(), expected);
    assert_eq!(format_memory_entry(&[], 200), None);
}
