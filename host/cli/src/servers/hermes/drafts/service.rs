//! Accepts, rejects and rolls back drafts. An external skill is changed through Hermes's own `skill_manage`.

use std::path::Path;

use forge_core::SkillHash;
use forge_core::documents::hermes::{DraftState, Settings, Speaker, StoredVersion, WritePolicy};
use forge_generate::derive::TaskRoute;
use forge_store::{InstallState, Store};
use forge_util::Result;

use super::store::load_if_unchanged;
use super::{DraftStore, WriteInterceptor, edit, load_version};
use crate::servers::hermes::{HermesError, LibraryService, Peer, StateDirectory, recorder, state};

pub struct DraftService {
    pub store: &'static Store,
    pub state: &'static StateDirectory,
    pub plugin: &'static Peer,
    pub library: &'static LibraryService,
    pub draft_store: &'static DraftStore,
    pub interceptor: &'static WriteInterceptor,
}

impl DraftService {
    /// Locks the drafts, and imports spooled writes.
    pub fn lock(&self) -> Result<std::fs::File> {
        self.interceptor.lock_and_import_spool()
    }

    pub fn accept(&self, speaker: &Speaker, name: &str) -> Result<String> {
        let _lock = self.lock()?;
        let (mut draft, version) = self.draft_store.get_pending(speaker, name)?;
        if draft.original.is_some() {
            self.apply_external_edit(&mut draft)?;
            self.store.mark_unproven(&load_version(&version)?, "an edit by Hermes, let through")?;
        } else {
            self.library.with_manager(|manager| manager.accept_draft(name))?;
        }
        self.draft_store.save(&DraftState { pending: None, by_hermes: None, ..draft })?;
        self.library.notify_changed();
        Ok(format!("{name} is installed, marked unproven. /forge-rollback {name} undoes that."))
    }

    pub fn reject(&self, speaker: &Speaker, name: &str) -> Result<String> {
        let _lock = self.lock()?;
        let (draft, _) = self.draft_store.get_pending(speaker, name)?;
        if draft.original.is_none() {
            self.store.reject_draft(name)?;
        }
        self.draft_store.save(&DraftState { pending: None, original: None, by_hermes: None, ..draft })?;
        Ok(format!("The draft {name} is dropped."))
    }

    pub fn roll_back(&self, name: &str) -> Result<String> {
        let _lock = self.state.lock()?;
        let (mut draft, library) = (self.draft_store.get(name)?, self.store.read_library()?);
        let reply = match (draft.undo.take(), self.store.get_install_state(&library, name)) {
            (_, InstallState::Managed(skill))
                if library.get_written_hashes(name).first() == Some(&skill.hash()) =>
            {
                self.library.with_manager(|manager| manager.retire(name))?;
                let hint = format!("/forge-rollback {name} brings it back.");
                format!("{name} had no earlier version, and is removed. {hint}")
            }
            (Some((original, edited)), InstallState::Absent | InstallState::Unmanaged) => {
                self.rewrite_external(name, &original.directory, &edited.hash, &original.version)?;
                self.draft_store.save(&draft)?;
                format!("{name} is as it was before Hermes's edit.")
            }
            _ => {
                self.library.with_manager(|manager| manager.roll_back(name))?;
                format!("The earlier version of {name} is back.")
            }
        };
        self.library.notify_changed();
        Ok(reply)
    }

    /// Applies the pending edit of an external skill, if any. The caller holds the lock, and saves `draft`.
    pub fn apply_external_edit(&self, draft: &mut DraftState) -> Result<()> {
        if let (Some(original), Some(version)) = (&draft.original, &draft.pending) {
            self.rewrite_external(&draft.name, &original.directory, &original.version.hash, version)?;
            draft.undo = draft.original.take().zip(draft.pending.take());
        }
        Ok(())
    }

    /// Returns the unreported drafts of `speaker`, after marking each as reported and saving its source trace.
    pub fn take_unreported(&self, speaker: &Speaker) -> Result<Vec<DraftState>> {
        let _lock = self.lock()?;
        let mut drafts = Vec::new();
        for stored in self.draft_store.list_stored()? {
            let is_owner = stored.owner.user.is_none() || stored.owner.user == speaker.user;
            if !is_owner || stored.by_hermes.is_none_or(|provenance| provenance.is_reported) {
                continue;
            }
            let mut draft = self.draft_store.get(&stored.name)?;
            let Some(provenance) = &mut draft.by_hermes else { continue };
            provenance.is_reported = true;
            let trace = recorder::load_trace(self.state, &provenance.session, None).ok();
            if let Some(trace) = trace.filter(|trace| TaskRoute::from_trace(trace).is_checkable()) {
                state::write_json(&self.draft_store.path(&draft.name, "trace"), &trace)?;
            }
            self.draft_store.save(&draft)?;
            drafts.push(draft);
        }
        Ok(drafts)
    }

    /// Applies the `writes` setting to a draft that no trial has judged, and returns the notice for the user.
    pub fn admit_or_hold(&self, draft: &DraftState) -> Result<String> {
        let (name, Some(version)) = (&draft.name, &draft.pending) else { return Ok(String::new()) };
        let is_new = self.library.find_skill(name)?.0.is_none();
        let mut summary = format!("Hermes {} the skill {name}", if is_new { "wrote" } else { "edited" });
        if Settings::read(&self.store.home)?.writes == WritePolicy::Admit {
            // The checks for secrets and prompt injection ran when the draft was written.
            let skill = load_version(version)?;
            if is_new && let Some(duplicate) = self.library.find_duplicate(&skill)? {
                summary += &format!(", which repeats {duplicate}");
            } else if let Err(error) = self.accept(&draft.owner, name) {
                summary += &format!(", but {error}");
            } else {
                let hint = format!("/forge-rollback {name} undoes that.");
                return Ok(format!("{summary}. It is installed, marked unproven; {hint}"));
            }
        }
        let condition = if self.draft_store.read_trace(name)?.is_some() { "" } else { "after its task, " };
        let options = format!("/forge {name} tries it, /forge-accept {name} installs it unproven");
        Ok(format!("{summary}. It is held: {condition}{options}."))
    }

    fn rewrite_external(&self, name: &str, path: &Path, from: &SkillHash, to: &StoredVersion) -> Result<()> {
        let copy = to.copy.display().to_string();
        let Some(current) = load_if_unchanged(path, from) else {
            return Err(HermesError::ConcurrentEdit { directory: path.into(), copy }.into());
        };
        for args in edit::diff_as_calls(name, &current, &load_version(to)?) {
            let result = self.plugin.call("skill.write", args)?;
            if result["success"] != true || result["staged"] == true {
                let response = result["error"].as_str().or(result["message"].as_str()).unwrap_or_default();
                let response = response.trim_end_matches('.').into();
                return Err(HermesError::WriteFailed { response, copy }.into());
            }
        }
        Ok(())
    }
}
