//! Installed skills, their evidence and the ledger. `docs/store.md` gives the formats.
//!
//! No document says which version of a skill is installed: the hash of its directory does. Every document is
//! written before that directory changes, so a crash at any point leaves both consistent.

mod documents;
mod error;
mod install;
mod ledger;
pub mod publish;
pub mod report;
mod skill_text;
mod versions;

use std::fs::File;
use std::path::{Path, PathBuf};

use error::StoreError;
use forge_util::{IoContext, Result, files};
pub use install::InstallState;
pub use skill_text::redact_skill_text;

#[derive(Debug, Clone)]
pub struct Store {
    /// The state directory of skill-forge.
    pub home: PathBuf,
    /// The agent's skills directory.
    pub skills: PathBuf,
}

impl Store {
    /// Returns the directory of the episode cache.
    pub fn episodes_directory(&self) -> PathBuf {
        self.home.join("episodes")
    }

    /// Returns the directory of the reply cache.
    pub fn replies_directory(&self) -> PathBuf {
        self.episodes_directory().join("replies")
    }

    /// Returns the directory of derived and generated tasks, which has a subdirectory for each skill.
    pub fn tasks_directory(&self) -> PathBuf {
        self.home.join("tasks")
    }

    /// Locks the library and the skills directory against other processes until the file is dropped.
    fn lock(&self) -> Result<File> {
        files::create_private_dir(&self.home)?;
        let path = self.home.join("lock");
        let file = File::create(&path).writing(&path)?;
        file.lock().writing(&path)?;
        Ok(file)
    }
}

/// Fails unless `directory` is writable or can be created. Writes nothing.
pub fn check_writable(directory: &Path) -> Result<()> {
    let existing = directory.ancestors().find(|path| path.exists()).unwrap_or(directory);
    if existing.is_dir() && rustix::fs::access(existing, rustix::fs::Access::WRITE_OK).is_ok() {
        return Ok(());
    }
    Err(StoreError::NotWritable { path: existing.into() }.into())
}
