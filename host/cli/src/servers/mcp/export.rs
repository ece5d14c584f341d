//! Copies forged skills into another agent's skills directory.
//!
//! Those agents require each skill directly under that directory, and do not expand `${HERMES_SKILL_DIR}`.

use std::fs;
use std::path::Path;

use forge_core::skill::Skill;
use forge_store::{InstallState, Store};
use forge_util::tree::Tree;
use forge_util::{IoContext, Result, limits};

use super::{McpError, Options, log_error};

/// Holds the hash of the copy as written. A copy is replaced or removed only while it still has that hash.
const HASH_FILE: &str = ".skill-forge-v1";

/// Synchronizes `options.export_directory` with the installed skills. An error is logged, and skips only that skill.
pub fn export_skills(store: &Store, options: &Options) {
    let Some(directory) = &options.export_directory else { return };
    let Some(library) = log_error(store.read_library()) else { return };
    for name in library.skills.keys().filter(|name| !library.get_written_hashes(name).is_empty()) {
        let path = directory.join(name);
        log_error(match store.get_install_state(&library, name) {
            InstallState::Managed(skill) => copy_skill(&skill, &path),
            InstallState::Absent if verify_hash(&path).is_some() => {
                fs::remove_dir_all(&path).writing(directory)
            }
            InstallState::Absent | InstallState::Unmanaged => Ok(()),
        });
    }
}

fn copy_skill(skill: &Skill, path: &Path) -> Result<()> {
    let mut files = skill.to_portable(Some(path)).files;
    let (hash, existing_hash) = (files.hash(), verify_hash(path));
    if existing_hash.as_ref() == Some(&hash) {
        return Ok(());
    }
    if existing_hash.is_none() && path.symlink_metadata().is_ok() {
        return Err(McpError::ExportConflict { path: path.into() }.into());
    }
    files.add_file(HASH_FILE, hash, false);
    files.replace(path, path.parent().unwrap_or(path))
}

/// Returns the hash of the copy in `directory`, if it matches the recorded one.
fn verify_hash(directory: &Path) -> Option<String> {
    let expected = fs::read_to_string(directory.join(HASH_FILE)).ok()?;
    let is_hashed = |path: &Path| path != Path::new(HASH_FILE) && !path.ends_with("__pycache__");
    Some(Tree::read(directory, limits::SKILL_BYTES, is_hashed).ok()?.hash()).filter(|hash| *hash == expected)
}
