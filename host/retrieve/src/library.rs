//! An open index, with the history and visibility of its skills.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use forge_core::documents::{SkillBundle, SourceProblem};
use forge_util::Result;

use crate::bundle::{self, BundleRequest, Shortlist};
use crate::index::{self, IndexChanges, IndexView};
use crate::sources::SourceFingerprint;
use crate::{EmbeddingModel, SkillHistory, SkillSources, Visibility, Weights};

/// Safe to share between threads. Clones share the index, so a server can refresh a clone and swap it in
/// without blocking requests.
#[derive(Clone)]
pub struct SkillIndex {
    pub visibility: Visibility,
    pub history: SkillHistory,
    /// `weights.fields` is built into the index, so changing it here has no effect.
    pub weights: Weights,
    /// Compares a request with example requests. If `None`, their words are compared.
    pub embedding_model: Option<Arc<EmbeddingModel>>,
    pub(crate) index: Arc<IndexView>,
    /// The parent directory of the indexes, or None for an in-memory index.
    home: Option<PathBuf>,
}

impl SkillIndex {
    /// Opens the index of `sources` under `home`, and updates it.
    pub fn open(home: &Path, sources: &SkillSources) -> Result<(Self, IndexChanges)> {
        Self::load(home, sources, false)
    }

    /// Like `open`, but reads every skill again.
    pub fn rebuild(home: &Path, sources: &SkillSources) -> Result<(Self, IndexChanges)> {
        Self::load(home, sources, true)
    }

    fn load(home: &Path, sources: &SkillSources, force_rebuild: bool) -> Result<(Self, IndexChanges)> {
        let (index, changes) = index::open(home, SourceFingerprint::new(sources), force_rebuild)?;
        Ok((Self::new(index, Some(home), Weights::default()), changes))
    }

    pub fn in_memory(sources: &SkillSources, weights: Weights) -> Result<Self> {
        Ok(Self::new(index::in_memory(sources, &weights.fields, None)?.0, None, weights))
    }

    pub(crate) fn new(index: IndexView, home: Option<&Path>, weights: Weights) -> Self {
        let (visibility, history, embedding_model) = Default::default();
        let (index, home) = (Arc::new(index), home.map(Path::to_owned));
        Self { visibility, history, weights, embedding_model, index, home }
    }

    /// Updates the index. If no skill changed, this lists directories and opens no file.
    pub fn refresh(&mut self, sources: &SkillSources) -> Result<IndexChanges> {
        let current = SourceFingerprint::new(sources);
        if self.index.manifest.is_current(&current) {
            tracing::debug!("index cache hit in memory");
            return Ok(IndexChanges::default());
        }
        let (index, changes) = match &self.home {
            Some(home) => index::open(home, current, false)?,
            None => index::in_memory(sources, &self.weights.fields, None)?,
        };
        self.index = Arc::new(index);
        Ok(changes)
    }

    /// Returns the number of indexed skills, including those that may not be offered.
    pub fn skill_count(&self) -> usize {
        self.index.skill_count()
    }

    /// Returns the files and directories that are excluded from the index.
    pub fn problems(&self) -> impl Iterator<Item = &SourceProblem> {
        self.index.manifest.problems()
    }

    /// Returns true if `name` is the name or the directory name of a skill that the agent can load.
    pub fn has_name(&self, name: &str) -> Result<bool> {
        Ok(self.index.count_by_alias(name)? > 0)
    }

    pub fn compose_bundle(&self, request: &BundleRequest) -> Result<SkillBundle> {
        Ok(bundle::render_bundle(bundle::select(self, request)?, request.budget_tokens))
    }

    /// Returns the best candidates, for a model to choose from.
    pub fn build_shortlist<'a>(&self, request: &BundleRequest<'a>) -> Result<Shortlist<'a>> {
        Shortlist::new(self, request)
    }
}
