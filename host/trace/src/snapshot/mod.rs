//! Content-addressed snapshots of a directory, so that a task can be replayed from its initial state.

mod git;
mod marks;
mod scope;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use forge_core::documents::{
    GarbageCollectionResult, LatestSnapshot, Manifest, ManifestEntry, SnapshotSummary, StatCache,
};
use forge_core::{Digest, SnapshotId};
use forge_util::tree::{Entry, Tree};
use forge_util::{IoContext, Result, files, limits};
pub use git::{Commit, list_recent_commits, read_committed_tree};
use rayon::prelude::*;
use scope::ScannedEntry;
pub use scope::SnapshotScope;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Redactor;

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

forge_util::define_error! {
    enum SnapshotError {
        #[error("snapshot {id} is missing or damaged")]
        Damaged { id: SnapshotId, source: BoxedError }
            => Input("Give the directory as it was before and after the work.", Before, After),
        #[error("{root} holds over {} files or {} MiB", limits::TREE_ENTRIES, limits::SNAPSHOT_BYTES / limits::MIB)]
        TooLarge { root: PathBuf }
            => Input("Work in a smaller directory, or list what the work does not need in .gitignore."),
    }
}

/// The snapshot store. Its directory is named after the version of its layout.
pub struct SnapshotStore {
    directory: PathBuf,
}

impl SnapshotStore {
    pub fn new(state: &Path) -> Self {
        Self { directory: state.join("snapshots/v1") }
    }

    /// Redacts and stores the files in `scope`. Only those that changed since the latest snapshot are read.
    pub fn take_snapshot(&self, scope: &SnapshotScope, redactor: &Redactor) -> Result<SnapshotSummary> {
        let _span = tracing::info_span!("snapshot", root = %scope.root.display()).entered();
        let _lock = self.acquire_lock(File::lock_shared)?;
        // A new file's ctime gives the start time on the file system's clock.
        let start_marker = tempfile::tempfile_in(&self.directory).and_then(|file| file.metadata());
        let start_marker = start_marker.writing(&self.directory)?;
        let scanned = scope.scan()?;
        let root_hash = hash_bytes(scope.root.as_os_str().as_bytes());
        let (latest_path, cache_path) =
            (self.get_path("latest", &root_hash), self.get_path("index", &root_hash));
        let stat_hash = hash_stats(&scanned);
        let cache: StatCache = match self.load_latest(&latest_path) {
            Some(latest) if latest.stat_hash == stat_hash => {
                tracing::debug!(id = %latest.snapshot.id, "snapshot cache hit");
                touch(&self.get_path("manifests", &latest.snapshot.id))?;
                return Ok(SnapshotSummary { read_count: 0, ..latest.snapshot });
            }
            // The cache refers to objects that only the latest manifest protects from garbage collection.
            Some(_) => load_json(&cache_path).unwrap_or_default(),
            None => StatCache::new(),
        };

        let (included, omitted): (Vec<_>, Vec<_>) =
            scanned.iter().partition(|file| file.path.to_str().is_some() && !file.is_too_large());
        let stored = included.par_iter().map(|&file| {
            let name = file.path.to_string_lossy().into_owned();
            if let Some((_, cached)) = cache.get(&name).filter(|(stat, _)| *stat == file.stat()) {
                return Ok(Some((name, cached.clone(), file, false)));
            }
            let Some(entry) = scope.read_entry(file)? else { return Ok(None) };
            Ok(Some((name, self.store_entry(entry, redactor)?, file, true)))
        });
        let stored: Vec<_> = stored.filter_map(Result::transpose).collect::<Result<_>>()?;

        let manifest = to_json(&stored.iter().map(|(name, entry, ..)| (name, entry)).collect::<Vec<_>>());
        let snapshot = SnapshotSummary {
            id: SnapshotId::new(&*hash_bytes(&manifest)),
            entry_count: stored.len(),
            omitted_paths: omitted.iter().map(|file| file.path.to_string_lossy().into_owned()).collect(),
            read_count: stored.iter().filter(|(.., was_read)| *was_read).count(),
        };
        tracing::debug!(id = %snapshot.id, read_count = snapshot.read_count, "snapshot cache miss");
        files::write_atomic(&self.get_path("manifests", &snapshot.id), &manifest)?;
        let stable = stored.into_iter().filter(|(_, _, file, _)| has_stable_stat(file, &start_marker));
        let cache: StatCache = stable.map(|(name, entry, file, _)| (name, (file.stat(), entry))).collect();
        files::write_atomic(&cache_path, &to_json(&cache))?;
        let stat_hash = if cache.len() == snapshot.entry_count { stat_hash } else { Digest::default() };
        let latest = LatestSnapshot { stat_hash, snapshot };
        files::write_atomic(&latest_path, &to_json(&latest)).map(|()| latest.snapshot)
    }

    pub fn restore(&self, id: &SnapshotId) -> Result<Tree> {
        let _lock = self.acquire_lock(File::lock_shared)?;
        let entries =
            self.read_entries(id).map_err(|source| SnapshotError::Damaged { id: id.clone(), source })?;
        Ok(Tree(entries))
    }

    fn read_entries(&self, id: &SnapshotId) -> Result<BTreeMap<PathBuf, Entry>, BoxedError> {
        let read = |kind: &str, digest: &str| -> Result<_, BoxedError> {
            let bytes = files::read(&self.get_path(kind, digest), limits::SNAPSHOT_BYTES)?;
            let is_intact = *hash_bytes(&bytes) == *digest;
            if is_intact { Ok(bytes) } else { Err(format!("hash mismatch for {digest}").into()) }
        };
        let manifest: Manifest = serde_json::from_slice(&read("manifests", id)?)?;
        let entries = manifest.into_par_iter().map(|(name, manifest_entry)| {
            let bytes = manifest_entry.digest().map_or(Ok(Vec::new()), |digest| read("objects", digest))?;
            let entry = match manifest_entry {
                ManifestEntry::File(_) => Entry::File { bytes, executable: false },
                ManifestEntry::Executable(_) => Entry::File { bytes, executable: true },
                ManifestEntry::Link(_) => Entry::Link(OsStr::from_bytes(&bytes).into()),
                ManifestEntry::Directory => Entry::Directory,
            };
            Ok((PathBuf::from(name), entry))
        });
        entries.collect()
    }

    /// Removes the snapshots last taken more than `max_age` ago, and the objects that no other snapshot refers to.
    pub fn collect_garbage(&self, max_age: Duration) -> Result<GarbageCollectionResult> {
        let mut result = GarbageCollectionResult::default();
        if !self.directory.exists() {
            return Ok(result);
        }
        let _lock = self.acquire_lock(File::lock)?;
        let mut referenced = HashSet::new();
        for kind in ["marks", "manifests", "latest", "index", "objects"] {
            let Ok(listing) = fs::read_dir(self.directory.join(kind)) else { continue };
            for file in listing.flatten() {
                let (path, name) = (file.path(), file.file_name().to_string_lossy().into_owned());
                let metadata = file.metadata().writing(&path)?;
                let is_recent = metadata.modified().writing(&path)?.elapsed().unwrap_or_default() < max_age;
                let keep = match kind {
                    "marks" | "manifests" => is_recent,
                    "latest" => self.load_latest(&path).is_some(),
                    "index" => self.get_path("latest", &name).exists(),
                    _ => referenced.contains(&Digest::new(name)),
                };
                if !keep {
                    fs::remove_file(&path).writing(&path)?;
                    result.removed += usize::from(kind == "manifests");
                    result.freed_bytes += metadata.len();
                } else if kind == "manifests" {
                    let manifest: Manifest = load_json(&path).unwrap_or_default();
                    referenced.extend(manifest.iter().filter_map(|(_, entry)| entry.digest().cloned()));
                }
            }
        }
        Ok(result)
    }

    /// Returns `None` if the snapshot's manifest has been removed.
    fn load_latest(&self, path: &Path) -> Option<LatestSnapshot> {
        load_json(path)
            .filter(|latest: &LatestSnapshot| self.get_path("manifests", &latest.snapshot.id).exists())
    }

    fn store_entry(&self, entry: Entry, redactor: &Redactor) -> Result<ManifestEntry> {
        let (variant, bytes): (fn(Digest) -> ManifestEntry, _) = match redactor.redact_entry(entry) {
            Entry::Directory => return Ok(ManifestEntry::Directory),
            Entry::Link(target) => (ManifestEntry::Link, target.as_os_str().as_bytes().to_vec()),
            Entry::File { bytes, executable: true } => (ManifestEntry::Executable, bytes),
            Entry::File { bytes, executable: false } => (ManifestEntry::File, bytes),
        };
        let id = hash_bytes(&bytes);
        let path = self.get_path("objects", &id);
        // Objects are not synced, which would take seconds. One that a crash truncated is rewritten.
        if !fs::metadata(&path).is_ok_and(|stored| stored.len() == bytes.len() as u64) {
            let mut file = tempfile::NamedTempFile::new_in(self.directory.join("objects")).writing(&path)?;
            file.write_all(&bytes).writing(&path)?;
            file.persist(&path).map_err(|error| error.error).writing(&path)?;
        }
        Ok(variant(id))
    }

    /// Snapshots and restores share the lock. Garbage collection holds it exclusively.
    fn acquire_lock(&self, lock: fn(&File) -> std::io::Result<()>) -> Result<File> {
        files::create_private_dir(&self.directory.join("objects"))?;
        let path = self.directory.join("lock");
        File::create(&path).and_then(|file| lock(&file).map(|()| file)).writing(&path)
    }

    fn get_path(&self, kind: &str, name: &str) -> PathBuf {
        self.directory.join(kind).join(name)
    }
}

/// Returns false for a file that changed in the clock tick of the snapshot: it could change again with the same stat.
fn has_stable_stat(scanned: &ScannedEntry, start_marker: &fs::Metadata) -> bool {
    let (seconds, nanoseconds) = (scanned.metadata.ctime(), scanned.metadata.ctime_nsec());
    let coarse_tick = if nanoseconds == 0 { 2 } else { 0 };
    (seconds + coarse_tick, nanoseconds) < (start_marker.ctime(), start_marker.ctime_nsec())
}

fn hash_stats(files: &[ScannedEntry]) -> Digest {
    let mut bytes = Vec::new();
    for scanned in files {
        bytes.extend(scanned.path.as_os_str().as_bytes());
        bytes.push(0);
        bytes.extend(scanned.stat().map(i64::to_le_bytes).as_flattened());
    }
    hash_bytes(&bytes)
}

fn touch(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.set_modified(SystemTime::now())).writing(path)
}

fn hash_bytes(bytes: &[u8]) -> Digest {
    Digest::new(blake3::hash(bytes).to_hex().as_str())
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain data")
}

fn load_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
