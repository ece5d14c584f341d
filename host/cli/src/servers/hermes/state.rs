//! The Hermes server's state directory. Its path includes the format version.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use forge_util::{IoContext, Result, files, limits};

use super::HermesError;

pub struct StateDirectory {
    directory: PathBuf,
}

impl StateDirectory {
    pub fn new(home: &Path) -> Self {
        Self { directory: home.join("hermes/v1") }
    }

    pub fn sessions_directory(&self) -> PathBuf {
        self.path("sessions")
    }

    /// Removes the sessions, past requests and queued notices older than `max_age`, and returns their count.
    pub fn remove_expired(&self, max_age: Duration) -> Result<usize> {
        let names = ["sessions", "requests", "notices"];
        names.iter().map(|name| remove_older_files(&self.path(name), max_age)).sum()
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub(super) fn session_path(&self, session: &str) -> PathBuf {
        self.sessions_directory().join(to_file_name(session) + ".jsonl")
    }

    /// Excludes other threads and Hermes processes from the drafts, past requests and run locks.
    pub(super) fn lock(&self) -> Result<File> {
        let file = self.open_lock_file("drafts.lock")?;
        file.lock().writing(&self.path("drafts.lock")).map(|()| file)
    }

    pub(super) fn open_lock_file(&self, name: &str) -> Result<File> {
        let path = self.path(name);
        files::create_private_dir(path.parent().unwrap_or(&self.directory))?;
        File::options().read(true).append(true).create(true).open(&path).writing(&path)
    }
}

/// Returns `id` if it is a safe file name, and otherwise its hash.
pub fn to_file_name(id: &str) -> String {
    let is_safe = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let is_short = (1..100).contains(&id.len());
    if is_safe && is_short { id.into() } else { blake3::hash(id.as_bytes()).to_hex()[..32].into() }
}

/// Sorted by name. A missing directory is empty.
pub fn list_directory(directory: &Path) -> std::collections::BTreeSet<PathBuf> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

pub fn list_json_files(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    list_directory(directory).into_iter().filter(|path| path.extension() == Some("json".as_ref()))
}

/// Returns the number of files that were removed.
pub fn remove_older_files(directory: &Path, max_age: Duration) -> Result<usize> {
    let mut expired = list_directory(directory).into_iter().filter(|path| is_older(path, max_age));
    expired.try_fold(0, |count, path| fs::remove_file(&path).writing(&path).map(|()| count + 1))
}

pub fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|elapsed| elapsed >= age))
}

/// Returns `None` if `path` does not exist.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if !path.exists() {
        return Ok(None);
    }
    serde_json::from_slice(&files::read(path, limits::TRANSCRIPT_BYTES)?)
        .map_err(|source| HermesError::CorruptState { path: path.into(), source }.into())
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    files::write_atomic(path, serde_json::json!(value).to_string().as_bytes())
}
