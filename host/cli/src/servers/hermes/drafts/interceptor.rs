//! Intercepts `skill_manage`, so that a write that the user did not request becomes a draft.

use std::fs::{self, File};

use forge_core::documents::hermes::{ExternalSkill, Provenance};
use forge_core::skill::lint::LintProblem;
use forge_core::skill::{Skill, lint, sanitize_name};
use forge_store::InstallState;
use forge_util::{IoContext, Result};
use serde_json::{Value, json};

use super::{DraftStore, direct_writes, edit, load_version};
use crate::output::format_hint;
use crate::servers::hermes::intent::is_write_requested;
use crate::servers::hermes::{
    HermesError, LibraryService, Notifier, OfferService, StateDirectory, ToolCall, state,
};

const HELD_MESSAGE: &str = "Held by skill-forge as a draft, which the user will hear of. It cannot be loaded until a \
trial keeps it or the user accepts it. Further skill_manage calls on this name change the draft.";
const MAX_WRITE_IDS: usize = 50;

pub struct WriteInterceptor {
    pub app: &'static forge_app::App,
    pub state: &'static StateDirectory,
    pub notifier: &'static Notifier,
    pub offers: &'static OfferService,
    pub library: &'static LibraryService,
    pub draft_store: &'static DraftStore,
}

impl WriteInterceptor {
    /// Returns a substitute result if `call` must not run.
    pub fn intercept(&self, call: &ToolCall) -> Result<Option<Value>> {
        if call.tool != "skill_manage" {
            return Ok(direct_writes::reject_direct_write(self.app, call));
        }
        let _lock = self.lock_and_import_spool()?;
        let result = if is_write_requested(&call.turn, call.arg("name")) {
            self.apply_requested_write(call)
        } else {
            self.hold_write(call)
                .map(|()| Some(json!({"success": true, "staged": true, "message": HELD_MESSAGE})))
        };
        Ok(result.unwrap_or_else(|error| {
            Some(json!({"success": false, "error": format!("{error}. {}", format_hint(&error.hint()))}))
        }))
    }

    /// After `call` has run, marks as unproven the skill that it wrote at the user's request, and `modified_skills`.
    pub fn mark_written_skills(&self, call: &ToolCall, modified_skills: Vec<Skill>) -> Result<()> {
        let name = call.arg("name");
        if call.tool == "skill_manage" && is_write_requested(&call.turn, name) && call.is_successful() {
            self.offers.invalidate();
            if let (Some(skill), Some(_)) = self.library.find_skill(name)? {
                self.app.store.mark_unproven(&skill, "written at the user's request")?;
            }
        }
        for skill in modified_skills {
            self.offers.invalidate();
            self.app.store.mark_unproven(&skill, "written by a command of the agent's")?;
            let notice = format!("A command wrote the skill {} directly. It is marked unproven.", skill.name);
            self.notifier.send(&call.turn.speaker, &notice);
        }
        Ok(())
    }

    /// Locks the drafts, and imports the writes that the plugin spooled while no host replied.
    pub(super) fn lock_and_import_spool(&self) -> Result<File> {
        let lock = self.state.lock()?;
        for path in state::list_json_files(&self.app.hermes_home.join("pending/skill-forge")) {
            let call = state::read_json::<ToolCall>(&path);
            let speaker = call.iter().flatten().next().map(|call| call.turn.speaker.clone());
            if let Err(error) = call.and_then(|call| call.map_or(Ok(()), |call| self.hold_write(&call))) {
                let new_path = path.with_extension("refused");
                fs::rename(&path, &new_path).writing(&path)?;
                let notice = format!("A held skill write failed: {error}. It is in {}.", new_path.display());
                self.notifier.send(&speaker.unwrap_or_default(), &notice);
            } else {
                fs::remove_file(&path).writing(&path)?;
            }
        }
        Ok(lock)
    }

    /// Leaves the write to Hermes, unless it targets a managed skill or a draft, which have a version history.
    fn apply_requested_write(&self, call: &ToolCall) -> Result<Option<Value>> {
        let (name, store) = (call.arg("name"), &self.app.store);
        let is_managed = is_safe_name(name)
            && matches!(store.get_install_state(&store.read_library()?, name), InstallState::Managed(_));
        let message = match call.arg("action") {
            "delete" if is_managed => {
                self.library.with_manager(|manager| manager.retire(name))?;
                "Removed. /forge-rollback brings it back."
            }
            "create" | "delete" => return Ok(None),
            _ => {
                let (installed, _) = self.library.find_skill(name)?;
                if !is_managed && (installed.is_some() || self.draft_store.get(name)?.pending.is_none()) {
                    return Ok(None);
                }
                let pending = self.draft_store.get_for(&call.turn.speaker, name)?.pending;
                let current = installed.map(Ok).or_else(|| pending.as_ref().map(load_version)).transpose()?;
                let skill = apply_edit(current.as_ref(), call)?;
                self.library.with_manager(|manager| manager.install_skill(&skill))?;
                "Written, and marked unproven."
            }
        };
        self.library.notify_changed();
        Ok(Some(json!({"success": true, "message": message})))
    }

    fn hold_write(&self, call: &ToolCall) -> Result<()> {
        let (name, speaker) = (call.arg("name"), &call.turn.speaker);
        if !is_safe_name(name) {
            return Err(HermesError::InvalidName.into());
        }
        let mut draft = self.draft_store.get_for(speaker, name)?;
        if draft.writes.contains(&call.event) {
            return Ok(());
        }
        let (installed, external_directory) = self.library.find_skill(name)?;
        if call.arg("action") == "delete" {
            if installed.is_some() {
                let notice =
                    format!("Hermes wanted to delete the skill {name}. It stays until you ask for that.");
                self.notifier.send(speaker, &notice);
            }
            return Err(HermesError::DeletionDenied.into());
        }
        if call.arg("action") == "create" && installed.is_some() {
            return Err(HermesError::SkillExists { name: name.into() }.into());
        }
        // The edit applies to the pending version only if Hermes wrote it and the skill it replaces is unchanged.
        let installed_hash = installed.as_ref().map(Skill::hash);
        let is_stale = draft.original.is_some_and(|base| Some(base.version.hash) != installed_hash);
        let is_current = (draft.by_hermes.is_some() || installed.is_none()) && !is_stale;
        let pending = draft.pending.as_ref().filter(|_| is_current).map(load_version).transpose()?;
        let skill = apply_edit(pending.as_ref().or(installed.as_ref()), call)?;

        let find_dangers =
            |skill| lint::lint(skill, &self.library.redactor).into_iter().filter(LintProblem::is_dangerous);
        let existing_count = installed.as_ref().map_or(0, |skill| find_dangers(skill).count());
        if let Some(problem) = find_dangers(&skill).nth(existing_count) {
            return Err(HermesError::UnsafeSkill { problem }.into());
        }
        let save_version = |skill| self.draft_store.save_version(skill);
        draft.original = match installed.as_ref().zip(external_directory) {
            Some((base, directory)) => Some(ExternalSkill { directory, version: save_version(base)? }),
            None => self.app.store.save_draft(&skill).map(|_| None)?,
        };
        (draft.pending, draft.owner) = (Some(save_version(&skill)?), speaker.clone());
        let (session, is_user_requested) = (call.turn.session.clone(), is_write_requested(&call.turn, name));
        draft.by_hermes = Some(Provenance { session, is_reported: false, is_user_requested });
        draft.writes.insert(0, call.event.clone());
        draft.writes.truncate(MAX_WRITE_IDS);
        self.draft_store.save(&draft)
    }
}

pub fn is_safe_name(name: &str) -> bool {
    !name.is_empty() && sanitize_name(name.into()) == name
}

fn apply_edit(current: Option<&Skill>, call: &ToolCall) -> Result<Skill> {
    edit::apply_call(current, &call.args).map_err(|tool_error| HermesError::InvalidEdit { tool_error }.into())
}
