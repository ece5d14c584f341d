//! A copy of each version of each skill, by its hash.

use std::path::PathBuf;

use forge_core::SkillHash;
use forge_core::documents::SkillLibrary;
use forge_core::skill::Skill;
use forge_util::{IoContext, Result, files};

use crate::{Store, StoreError};

impl Store {
    /// Stores a copy of `skill` and returns its directory. Pending drafts and rollbacks are read from there.
    pub fn store_version(&self, skill: &Skill) -> Result<PathBuf> {
        let directory = self.version_directory(&skill.name, &skill.hash());
        if !directory.is_dir() {
            let versions = self.home.join("versions");
            files::create_private_dir(directory.parent().unwrap_or(&versions))?;
            let staged = tempfile::tempdir_in(&versions).writing(&versions)?;
            skill.files.write(staged.path())?;
            // The rename fails if another process has just stored the same version.
            let result = std::fs::rename(staged.path(), &directory).writing(&directory);
            result.or_else(|error| if directory.is_dir() { Ok(()) } else { Err(error) })?;
        }
        Ok(directory)
    }

    pub fn read_version(&self, name: &str, hash: &SkillHash) -> Result<Skill> {
        let path = self.version_directory(name, hash);
        let skill = Skill::load(&path, &[]).ok().filter(|skill| skill.hash() == *hash);
        Ok(skill.ok_or(StoreError::InvalidCopy { path })?)
    }

    /// As [`SkillLibrary::is_outdated`], for the stored version `hash`. Reads no file of a newly forged version.
    pub fn is_outdated(&self, library: &SkillLibrary, name: &str, hash: &SkillHash) -> bool {
        library.may_be_outdated(name, hash)
            && self.read_version(name, hash).is_ok_and(|skill| library.is_outdated(&skill))
    }

    /// The path ends in `name`, as the skill specification requires.
    pub fn version_directory(&self, name: &str, hash: &SkillHash) -> PathBuf {
        self.home.join("versions").join(hash.get(..16).unwrap_or(hash)).join(name)
    }
}
