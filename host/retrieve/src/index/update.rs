//! Updates an index to match a catalogue, reading only the skills that changed.

use std::io;

use forge_core::documents::SourceProblem;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tantivy::{Index, IndexWriter, Term};

use super::schema::{self, FIELDS};
use super::{FORMAT, IndexChanges, IndexManifest, IndexView};
use crate::FieldWeights;
use crate::analysis::Profile;
use crate::sources::{Catalogue, SkillContent, SourceFingerprint};

/// Enough for some 50,000 skills in a segment. Every further segment slows each query.
const WRITER_BYTES: usize = 160 << 20;

pub(super) fn update_index(
    index: &Index,
    previous: Option<&IndexView>,
    current: SourceFingerprint,
    weights: &FieldWeights,
    draft: Option<&SkillContent>,
) -> tantivy::Result<(IndexView, IndexChanges)> {
    let _span = tracing::info_span!("update_index").entered();
    let catalogue = current.into_catalogue();
    schema::register_tokenizer(index.tokenizers());
    let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_BYTES)?;
    let add = |version: u64, skill: &SkillContent| {
        writer.add_document(schema::encode(version, &skill.fields, &Profile::new(skill, weights))?).map(drop)
    };

    let present = previous.map(IndexView::read_versions).transpose()?.unwrap_or_default();
    let expected: FxHashSet<u64> = catalogue.items.iter().map(|item| item.version).collect();
    for &version in present.difference(&expected) {
        writer.delete_term(Term::from_field_u64(FIELDS.version, version));
    }
    let changed: Vec<_> = catalogue.items.iter().filter(|item| !present.contains(&item.version)).collect();
    let unreadable = changed.par_iter().filter_map(|item| match catalogue.read(item) {
        Ok(skill) if draft.is_some_and(|draft| draft.fields.name == skill.fields.name) => None,
        Ok(skill) => add(item.version, &skill).err().map(Err),
        Err(error) => Some(Ok((item.version, SourceProblem::new(&item.path, error)))),
    });
    let mut problems: Vec<(u64, SourceProblem)> = unreadable.collect::<tantivy::Result<_>>()?;
    let indexed_count = changed.len() - problems.len();
    draft.map(|draft| add(0, draft)).transpose()?;

    problems.extend(catalogue.problems.into_iter().map(|problem| (0, problem)));
    let reported = previous.iter().flat_map(|previous| &previous.manifest.problems);
    let reported: FxHashSet<_> = reported.map(|(version, problem)| (version, &problem.cause)).collect();
    let new = problems.iter().filter(|(version, problem)| !reported.contains(&(version, &problem.cause)));
    let changes = IndexChanges { indexed_count, problems: new.map(|(_, problem)| problem.clone()).collect() };
    tracing::debug!(indexed_count, problem_count = problems.len(), "updating the index");

    let Catalogue { fingerprint, watched, .. } = catalogue;
    let manifest = IndexManifest { format: FORMAT, weights: *weights, fingerprint, watched, problems };
    let mut commit = writer.prepare_commit()?;
    commit.set_payload(&serde_json::to_string(&manifest).map_err(io::Error::from)?);
    commit.commit()?;
    writer.wait_merging_threads()?;
    Ok((IndexView::new(index, manifest)?, changes))
}
