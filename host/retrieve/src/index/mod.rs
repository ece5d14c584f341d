//! The tantivy index. No other module imports tantivy.
//!
//! Tantivy has no BM25F, so each word's weight is precomputed and stored as its term frequency.

mod schema;
mod snapshot;
mod update;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use forge_core::documents::SourceProblem;
use forge_util::{Error, IoContext, Result, files};
use serde::{Deserialize, Serialize};
pub(crate) use snapshot::{IndexEntry, IndexView, Totals};
use tantivy::index::{SegmentComponent, SegmentMeta};
use tantivy::{Index, TantivyError};
use update::update_index;

use crate::FieldWeights;
use crate::sources::{SkillContent, SkillSources, SourceFingerprint};

/// Increment when the schema, the word lists, the text analysis or the stemmer's release changes.
const FORMAT: u32 = 4;

/// Saved with each commit.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct IndexManifest {
    format: u32,
    weights: FieldWeights,
    fingerprint: u64,
    watched: Vec<PathBuf>,
    /// Each with the version of its file, or 0.
    problems: Vec<(u64, SourceProblem)>,
}

impl IndexManifest {
    pub fn is_current(&self, current: &SourceFingerprint) -> bool {
        self.fingerprint == current.compute_hash(&self.watched)
    }

    pub fn problems(&self) -> impl Iterator<Item = &SourceProblem> {
        self.problems.iter().map(|(_, problem)| problem)
    }
}

/// The result of updating an index.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct IndexChanges {
    /// Skills that were new or had changed.
    pub indexed_count: usize,
    /// The problems that no earlier update reported.
    pub problems: Vec<SourceProblem>,
}

/// Opens and updates the index under `home`. Rebuilds it if it is corrupt or `force` is set.
pub(crate) fn open(home: &Path, state: SourceFingerprint, force: bool) -> Result<(IndexView, IndexChanges)> {
    // Each primary skills directory has its own index, so that switching between two reindexes neither.
    let primary = state.sources.agent_directories.first().map(|path| path.as_os_str().as_encoded_bytes());
    let directory = &home.join(format!("{:016x}", crate::hash_parts(&[primary.unwrap_or_default()])));
    let weights = FieldWeights::default();
    files::create_private_dir(home)?;
    let lock_path = directory.with_extension("lock");
    let lock = File::create(&lock_path).writing(&lock_path)?;
    let load = || load(directory, &weights).filter(|_| !force);

    lock.lock_shared().writing(&lock_path)?;
    if let Some((_, snapshot)) = load().filter(|(_, snapshot)| snapshot.manifest.is_current(&state)) {
        tracing::debug!(?directory, "index cache hit");
        return Ok((snapshot, IndexChanges::default()));
    }
    lock.unlock().and_then(|()| lock.lock()).writing(&lock_path)?;
    // Another process may have updated the index while this one waited for the lock.
    let (index, previous) = match load() {
        Some((_, view)) if view.manifest.is_current(&state) => return Ok((view, IndexChanges::default())),
        Some((index, snapshot)) => (index, Some(snapshot)),
        None => {
            tracing::info!(?directory, force, "index cache miss: building a new index");
            if directory.exists() {
                fs::remove_dir_all(directory).or_else(|_| fs::remove_file(directory)).writing(directory)?;
            }
            files::create_private_dir(directory)?;
            (schema::builder().create_in_dir(directory).map_err(to_index_error)?, None)
        }
    };
    update_index(&index, previous.as_ref(), state, &weights, None).map_err(to_index_error)
}

/// Builds an index in memory. `draft` replaces any skill of the same name.
pub(crate) fn in_memory(
    sources: &SkillSources,
    weights: &FieldWeights,
    draft: Option<&SkillContent>,
) -> Result<(IndexView, IndexChanges)> {
    let index = schema::builder().create_in_ram().map_err(to_index_error)?;
    update_index(&index, None, SourceFingerprint::new(sources), weights, draft).map_err(to_index_error)
}

/// Returns `None` if the index is missing, corrupt or has another `FORMAT`.
fn load(directory: &Path, weights: &FieldWeights) -> Option<(Index, IndexView)> {
    let index = Index::open_in_dir(directory).ok()?;
    let metas = index.load_metas().ok()?;
    let manifest = serde_json::from_str::<IndexManifest>(metas.payload.as_deref()?).ok()?;
    // Tantivy validates only the files in its managed list, and that list can be lost too.
    let listed = index.directory().list_managed_files();
    let is_listed = |meta: &SegmentMeta| listed.contains(&meta.relative_path(SegmentComponent::Postings));
    // Tantivy panics on a file that is shorter than its footer's own header.
    let is_truncated = |file: &PathBuf| fs::metadata(directory.join(file)).is_ok_and(|file| file.len() < 8);
    let is_valid = manifest.format == FORMAT
        && manifest.weights == *weights
        && metas.schema == schema::FIELDS.schema
        && metas.segments.iter().all(is_listed)
        && !listed.iter().any(is_truncated)
        && index.validate_checksum().ok()?.is_empty();
    if is_valid { IndexView::new(&index, manifest).ok().map(|view| (index, view)) } else { None }
}

forge_util::define_error! {
    enum IndexError {
        #[error("the skill index failed: {source}")]
        Tantivy { source: TantivyError }
            => Unavailable("Check that the disk has room, then run `skill-forge rebuild`."),
    }
}

fn to_index_error(error: impl Into<TantivyError>) -> Error {
    IndexError::Tantivy { source: error.into() }.into()
}
