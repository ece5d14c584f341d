//! The state of the forged skills, the pending drafts and the ledger.

use forge_core::documents::output::{ForgedSkill, ForgedStanding, PendingDraft, StatusOutput};
use forge_core::documents::{SkillLibrary, Standing};
use forge_core::skill::Skill;
use forge_store::{InstallState, Store};
use forge_util::Result;

use crate::{App, resolve_model_settings};

pub const DEFAULT_EVENT_COUNT: usize = 10;

pub fn get_status(app: &App, event_count: usize) -> Result<StatusOutput> {
    let (store, library) = (&app.store, app.store.read_library()?);
    let entries = store.forged_directory().read_dir().into_iter().flatten().flatten();
    let directories = entries.filter(|entry| entry.path().is_dir());
    let names = directories.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<String> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    let drafts = library.skills.iter().filter_map(|(name, record)| {
        Some(PendingDraft { name: name.clone(), path: store.version_directory(name, record.draft.as_ref()?) })
    });
    let model = resolve_model_settings(app, &[]).ok().map(|settings| settings.model);
    Ok(StatusOutput {
        skills: names.iter().map(|name| get_forged_skill(store, &library, name)).collect(),
        drafts: drafts.collect(),
        ledger: store.read_ledger(None, event_count)?,
        stale: app.with_skill_manager(|manager| manager.list_stale(model.as_deref()))?,
        state: store.home.clone(),
    })
}

pub fn get_forged_skill(store: &Store, library: &SkillLibrary, name: &str) -> ForgedSkill {
    let (path, unproven) =
        (store.forged_directory().join(name), ForgedStanding::Recorded(Standing::Unproven));
    let (hash, default_standing) = match store.get_install_state(library, name) {
        InstallState::Managed(skill) => (Some(skill.hash()), unproven),
        InstallState::Absent => (None, ForgedStanding::NotInstalled),
        InstallState::Unmanaged => {
            let hash = Skill::load(&path, &[]).ok().map(|skill| skill.hash());
            let is_foreign = library.get_written_hashes(name).is_empty();
            (hash, if is_foreign { unproven } else { ForgedStanding::Edited })
        }
    };
    let mark = hash.as_ref().and_then(|hash| library.find_version(name, hash));
    ForgedSkill {
        name: name.into(),
        path,
        outdated: hash.as_ref().is_some_and(|hash| store.is_outdated(library, name, hash)),
        hash,
        standing: mark.map_or(default_standing, |mark| ForgedStanding::Recorded(mark.standing)),
        evidence: mark.and_then(|mark| mark.evidence),
        model: mark.and_then(|mark| mark.model.clone()),
        run: mark.and_then(|mark| mark.run.clone()),
    }
}
