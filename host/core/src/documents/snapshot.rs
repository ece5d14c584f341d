//! Directory snapshots.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, SnapshotId};

/// The summary of one snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotSummary {
    pub id: SnapshotId,
    #[serde(rename = "entries")]
    pub entry_count: usize,
    /// Files that exceed the size limit, or whose names are not UTF-8.
    #[serde(rename = "left_out")]
    pub omitted_paths: Vec<String>,
    /// The number of entries that were read, because they were new or changed.
    #[serde(rename = "read")]
    pub read_count: usize,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct GarbageCollectionResult {
    /// The number of snapshots removed.
    pub removed: usize,
    pub freed_bytes: u64,
    /// The number of Hermes session records removed.
    pub session_records: usize,
}

/// Entries by their relative path, in byte order.
pub type Manifest = Vec<(String, ManifestEntry)>;

/// Each digest names the object that holds the file's contents or the link's target.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ManifestEntry {
    File(Digest),
    Executable(Digest),
    Link(Digest),
    #[serde(rename = "folder")]
    Directory,
}

impl ManifestEntry {
    pub fn digest(&self) -> Option<&Digest> {
        match self {
            Self::File(digest) | Self::Executable(digest) | Self::Link(digest) => Some(digest),
            Self::Directory => None,
        }
    }
}

/// A file's size, inode, mtime and ctime, the last two in seconds and nanoseconds. Any change to the file changes it.
pub type FileStat = [i64; 6];

/// The entries of the latest snapshot by path, each valid while its file has the same stat.
pub type StatCache = HashMap<String, (FileStat, ManifestEntry)>;

/// The latest snapshot of a directory. Nothing else is read while `stat_hash` matches.
#[derive(Serialize, Deserialize)]
pub struct LatestSnapshot {
    /// The hash of every path and its stat. Empty if any stat was too recent to be trusted.
    #[serde(rename = "stamps")]
    pub stat_hash: Digest,
    pub snapshot: SnapshotSummary,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SnapshotPhase {
    Before,
    After,
}

/// Associates a snapshot with a turn of a session.
#[derive(Serialize, Deserialize)]
pub struct TurnMark {
    #[serde(rename = "moment")]
    pub phase: SnapshotPhase,
    pub prompt: String,
    pub snapshot: SnapshotId,
    /// The paths that the snapshot covers, unless it covers the whole directory.
    #[serde(rename = "only")]
    pub covered_paths: Option<BTreeSet<PathBuf>>,
}
