//! Reads and writes the state of each draft. Hold [`State::lock`] from reading a draft until it is saved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use forge_core::SkillHash;
use forge_core::documents::hermes::{DraftState, Speaker, StoredVersion};
use forge_core::skill::Skill;
use forge_util::Result;

use crate::servers::hermes::{HermesError, StateDirectory, state};

pub struct DraftStore {
    pub store: &'static forge_store::Store,
    pub state: &'static StateDirectory,
}

impl DraftStore {
    /// The CLI also creates, accepts and rejects drafts, so the skill store decides which version is pending.
    pub fn get(&self, name: &str) -> Result<DraftState> {
        let stored = state::read_json(&self.path(name, "json"))?;
        let mut draft = stored.unwrap_or_else(|| DraftState { name: name.into(), ..Default::default() });
        let hash = self.store.read_library()?.skills.remove(name).and_then(|record| record.draft);
        if draft.original.is_none() && draft.pending.as_ref().map(|version| &version.hash) != hash.as_ref() {
            let pending =
                hash.map(|hash| StoredVersion { copy: self.store.version_directory(name, &hash), hash });
            (draft.pending, draft.owner, draft.by_hermes) = (pending, Speaker::local(), None);
        }
        Ok(draft)
    }

    /// Fails if `name` is another user's pending draft, which contains data from that user's sessions.
    pub fn get_for(&self, speaker: &Speaker, name: &str) -> Result<DraftState> {
        let draft = self.get(name)?;
        if draft.pending.is_some() && !speaker.can_view(draft.owner.user.as_deref()) {
            return Err(HermesError::NameTaken { name: name.into() }.into());
        }
        Ok(draft)
    }

    /// Fails unless `name` has a pending version that `viewer` may see.
    pub fn get_pending(&self, viewer: &Speaker, name: &str) -> Result<(DraftState, StoredVersion)> {
        let draft = self.get(name)?;
        let version = draft.pending.clone().filter(|_| viewer.can_view(draft.owner.user.as_deref()));
        Ok((draft, version.ok_or_else(|| HermesError::NoDraft { name: name.into() })?))
    }

    pub fn list_pending(&self, viewer: &Speaker) -> Result<Vec<DraftState>> {
        let held = self.store.read_library()?.skills.into_iter().filter(|(_, record)| record.draft.is_some());
        let edits = self.list_stored()?.into_iter().filter(|draft| draft.original.is_some());
        let names: BTreeSet<_> = held.map(|(name, _)| name).chain(edits.map(|draft| draft.name)).collect();
        let mut drafts = names.iter().map(|name| self.get(name)).collect::<Result<Vec<_>>>()?;
        drafts.retain(|draft| draft.pending.is_some() && viewer.can_view(draft.owner.user.as_deref()));
        Ok(drafts)
    }

    pub fn list_stored(&self) -> Result<Vec<DraftState>> {
        let paths = state::list_json_files(&self.state.path("drafts"));
        paths.filter_map(|path| state::read_json(&path).transpose()).collect()
    }

    pub fn save(&self, draft: &DraftState) -> Result<()> {
        if draft.by_hermes.is_none() {
            self.remove_trace(&draft.name);
        }
        state::write_json(&self.path(&draft.name, "json"), draft)
    }

    pub fn save_version(&self, skill: &Skill) -> Result<StoredVersion> {
        Ok(StoredVersion { copy: self.store.store_version(skill)?, hash: skill.hash() })
    }

    /// Saving a skill clears its pending draft. This restores a draft that Hermes wrote during the trial.
    pub fn restore_newer_draft(&self, name: &str, saved_hash: Option<&SkillHash>) -> Result<()> {
        if let Some(draft) = state::read_json::<DraftState>(&self.path(name, "json"))?
            && let DraftState { by_hermes: Some(_), original: None, pending: Some(version), .. } = draft
            && Some(&version.hash) != saved_hash
        {
            self.store.save_draft(&load_version(&version)?)?;
        }
        Ok(())
    }

    /// Returns the task from which Hermes wrote the draft.
    pub fn read_trace(&self, name: &str) -> Result<Option<forge_core::documents::Trace>> {
        state::read_json(&self.path(name, "trace"))
    }

    pub fn remove_trace(&self, name: &str) {
        let _ = std::fs::remove_file(self.path(name, "trace"));
    }

    pub(super) fn path(&self, name: &str, extension: &str) -> PathBuf {
        self.state.path("drafts").join(format!("{}.{extension}", state::to_file_name(name)))
    }
}

pub fn load_version(StoredVersion { copy, hash }: &StoredVersion) -> Result<Skill> {
    load_if_unchanged(copy, hash).ok_or_else(|| HermesError::CorruptCopy { copy: copy.clone() }.into())
}

pub fn load_if_unchanged(directory: &Path, expected_hash: &SkillHash) -> Option<Skill> {
    Skill::load(directory, &[]).ok().filter(|skill| skill.hash() == *expected_hash)
}
