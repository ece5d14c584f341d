//! The only module that changes the agent's skills directory.

use std::fs;
use std::path::{Path, PathBuf};

use forge_core::documents::{LedgerEntry, LedgerEvent, SkillLibrary, Standing, VersionRecord};
use forge_core::skill::Skill;
use forge_core::{RunId, SkillHash};
use forge_util::{IoContext, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::{Store, StoreError};

/// The only directory name that Hermes skips and that may contain a SKILL.md.
const STAGING: &str = ".archive";

/// The state of `forged/<name>`.
#[derive(Debug, Clone)]
pub enum InstallState {
    Absent,
    /// Written by skill-forge, and unchanged.
    Managed(Box<Skill>),
    /// Edited or created by the user.
    Unmanaged,
}

impl Store {
    pub fn forged_directory(&self) -> PathBuf {
        self.skills.join("forged")
    }

    pub fn get_install_state(&self, library: &SkillLibrary, name: &str) -> InstallState {
        let directory = self.forged_directory().join(name);
        if directory.symlink_metadata().is_err() {
            return InstallState::Absent;
        }
        // These are excluded from a skill's hash, and skill-forge never writes them.
        let has_additions = ["evals", ".git"].iter().any(|name| directory.join(name).exists());
        let skill = Skill::load(&directory, &[]).ok().filter(|_| !has_additions && !directory.is_symlink());
        match skill {
            Some(skill) if library.get_written_hashes(name).contains(&skill.hash()) => {
                InstallState::Managed(skill.into())
            }
            _ => InstallState::Unmanaged,
        }
    }

    /// Returns the installed version of `name`. Fails if the user created or edited it.
    pub fn find_replaceable(&self, name: &str) -> Result<Option<Skill>> {
        match self.get_install_state(&self.read_library()?, name) {
            InstallState::Absent => Ok(None),
            InstallState::Managed(skill) => Ok(Some(*skill)),
            InstallState::Unmanaged => {
                Err(StoreError::Unmanaged { path: self.forged_directory().join(name) }.into())
            }
        }
    }

    /// Installs a skill that `run` kept. `baseline` is the version that was installed when its trial began.
    pub fn save_skill(&self, skill: &Skill, baseline: Option<&SkillHash>, run: &RunId) -> Result<PathBuf> {
        let _lock = self.lock()?;
        let current = self.find_replaceable(&skill.name)?.map(|installed| installed.hash());
        if current.as_ref() != baseline && current != Some(skill.hash()) {
            return Err(StoreError::ConcurrentInstall { name: skill.name.clone() }.into());
        }
        self.install(skill, LedgerEvent::Saved, Some(run), |_| {})
    }

    /// Stores `draft` outside the skills directory, until the user accepts or rejects it.
    pub fn save_draft(&self, draft: &Skill) -> Result<PathBuf> {
        let _lock = self.lock()?;
        let directory = self.store_version(draft)?;
        self.update_library(|library| library.get_or_insert(&draft.name).draft = Some(draft.hash()))?;
        Ok(directory)
    }

    /// Returns the pending draft of `name`.
    pub fn read_draft(&self, name: &str) -> Result<Skill> {
        self.read_version(name, &self.get_draft_hash(name)?)
    }

    /// Clears the pending draft of `name`. Its stored copy remains.
    pub fn reject_draft(&self, name: &str) -> Result<()> {
        let _lock = self.lock()?;
        let hash = self.get_draft_hash(name)?;
        self.update_library(|library| library.get_or_insert(name).draft = None)?;
        self.append_entry(&LedgerEntry::now(LedgerEvent::Rejected, name, Some(&hash), None, ""))
    }

    fn get_draft_hash(&self, name: &str) -> Result<SkillHash> {
        let hash = self.read_library()?.skills.remove(name).and_then(|record| record.draft);
        Ok(hash.ok_or_else(|| StoreError::NoDraft { name: name.into() })?)
    }

    /// Installs `skill` at the user's request, without a trial.
    pub fn accept_skill(&self, skill: &Skill) -> Result<PathBuf> {
        let _lock = self.lock()?;
        self.find_replaceable(&skill.name)?;
        self.install(skill, LedgerEvent::Accepted, None, |library| {
            let mark = get_mark(library, skill);
            let standing = if mark.standing == Standing::Proven { mark.standing } else { Standing::Unproven };
            library.set_version(&skill.name, VersionRecord { standing, ..mark });
        })
    }

    /// Records a skill that the agent wrote to its own directory. An existing standing is unchanged.
    pub fn mark_unproven(&self, skill: &Skill, reason: &str) -> Result<()> {
        let (_lock, hash) = (self.lock()?, skill.hash());
        if self.read_library()?.find_version(&skill.name, &hash).is_none() {
            self.update_library(|library| library.set_version(&skill.name, get_mark(library, skill)))?;
        }
        self.append_entry(&LedgerEntry::now(LedgerEvent::Accepted, &skill.name, Some(&hash), None, reason))
    }

    /// Restores the version before the installed one or, after `retire`, the retired one.
    pub fn roll_back(&self, name: &str) -> Result<Skill> {
        let _lock = self.lock()?;
        let (installed, library) = (self.find_replaceable(name)?, self.read_library()?);
        let written = library.get_written_hashes(name);
        if written.is_empty() {
            return Err(StoreError::UnknownSkill { name: name.into() }.into());
        }
        let find_index = |hash: &SkillHash| written.iter().position(|other| other == hash);
        let mut retired = library.get_versions(name).iter().rev().filter(is_retired);
        let end = match installed {
            Some(skill) => find_index(&skill.hash()).unwrap_or(0),
            None => retired.find_map(|mark| find_index(&mark.hash)).map_or(written.len(), |index| index + 1),
        };
        let hash = written[..end].last().ok_or_else(|| StoreError::NoEarlierVersion { name: name.into() })?;
        let skill = self.read_version(name, hash)?;
        let restored =
            library.find_version(name, hash).filter(is_retired).map(|mark| self.restore_standing(mark));
        let restore = |library: &mut SkillLibrary| {
            restored.into_iter().for_each(|mark| library.set_version(name, mark))
        };
        self.install(&skill, LedgerEvent::RolledBack, None, restore)?;
        Ok(skill)
    }

    /// Reverts `retire` for a skill that stayed in its directory. Returns whether it was retired.
    pub fn reinstate_skill(&self, skill: &Skill) -> Result<bool> {
        let _lock = self.lock()?;
        let (library, name, hash) = (self.read_library()?, &skill.name, skill.hash());
        let mark = library.find_version(name, &hash).or(library.get_versions(name).last()).filter(is_retired);
        let Some(restored) = mark.map(|mark| self.restore_standing(mark)) else { return Ok(false) };
        self.update_library(|library| library.set_version(name, restored))?;
        let reason = "it is no longer retired";
        self.append_entry(&LedgerEntry::now(LedgerEvent::RolledBack, name, Some(&hash), None, reason))?;
        Ok(true)
    }

    /// Returns `mark` with the standing that its run established.
    fn restore_standing(&self, mark: &VersionRecord) -> VersionRecord {
        let run = mark.run.as_deref().and_then(|id| self.read_run(id).ok().flatten());
        let standing = run.and_then(|run| run.standing()).unwrap_or(Standing::Unproven);
        VersionRecord { standing, ..mark.clone() }
    }

    /// Excludes `skill` from retrieval. If skill-forge wrote it, also uninstalls it and returns true.
    pub fn retire_skill(&self, skill: &Skill) -> Result<bool> {
        let _lock = self.lock()?;
        let (library, name, hash) = (self.read_library()?, &skill.name, skill.hash());
        let installed = self.get_install_state(&library, name);
        let is_managed = matches!(installed, InstallState::Managed(current) if current.hash() == hash);
        let mark = VersionRecord { standing: Standing::Retired, ..get_mark(&library, skill) };
        self.update_library(|library| library.set_version(name, mark))?;
        if is_managed {
            self.store_version(skill)?;
            let root = self.forged_directory();
            self.with_staging_path(|path| fs::rename(root.join(name), path).writing(&root))?;
        }
        self.append_entry(&LedgerEntry::now(LedgerEvent::Retired, name, Some(&hash), None, ""))?;
        Ok(is_managed)
    }

    /// The caller holds the lock, and has checked that the installed version may be replaced.
    fn install(
        &self,
        skill: &Skill,
        event: LedgerEvent,
        run: Option<&RunId>,
        update: impl FnOnce(&mut SkillLibrary),
    ) -> Result<PathBuf> {
        let (directory, hash) = (self.forged_directory().join(&skill.name), skill.hash());
        self.store_version(skill)?;
        self.update_library(|library| {
            let record = library.get_or_insert(&skill.name);
            if event != LedgerEvent::RolledBack {
                record.written.retain(|earlier| *earlier != hash);
                record.written.push(hash.clone());
                record.draft = None;
            }
            update(library);
        })?;
        self.with_staging_path(|staged| {
            skill.files.write(staged)?;
            for (path, _) in skill.files.files() {
                fs::File::open(staged.join(path)).and_then(|file| file.sync_all()).writing(&directory)?;
            }
            if !directory.exists() {
                return fs::rename(staged, &directory).writing(&directory);
            }
            let result = renameat_with(CWD, staged, CWD, &directory, RenameFlags::EXCHANGE);
            result.map_err(Into::into).writing(&directory)
        })?;
        tracing::info!(skill = skill.name, %hash, ?event, "installed a skill");
        self.append_entry(&LedgerEntry::now(event, &skill.name, Some(&hash), run, ""))?;
        Ok(directory)
    }

    /// Calls `operation` with an unused path on the skills directory's file system, then removes that path.
    fn with_staging_path(&self, operation: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let staging = self.forged_directory().join(STAGING);
        let path = staging.join(".skill-forge");
        // A killed run may have left it.
        let _ = fs::remove_dir_all(&path);
        fs::create_dir_all(&staging).writing(&staging)?;
        let result = operation(&path);
        let _ = fs::remove_dir_all(&path);
        let _ = fs::remove_dir(&staging);
        result
    }
}

fn is_retired(mark: &&VersionRecord) -> bool {
    mark.standing == Standing::Retired
}

/// Returns the record of this version of `skill`, or a new unproven one.
fn get_mark(library: &SkillLibrary, skill: &Skill) -> VersionRecord {
    let (hash, standing) = (skill.hash(), Standing::Unproven);
    let mark = library.find_version(&skill.name, &hash).cloned();
    mark.unwrap_or(VersionRecord { hash, standing, run: None, model: None, task: None, evidence: None })
}
