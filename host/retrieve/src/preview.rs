//! Predicts how retrieval would treat a draft, if it were installed and proven.

use std::path::{Path, PathBuf};

use forge_core::documents::Standing;
use forge_core::skill::Skill;
use forge_util::Result;
use rustc_hash::FxHashMap;

use crate::analysis::{Profile, Query, Word};
use crate::sources::SkillContent;
use crate::{BundleRequest, SkillIndex, SkillSources, VersionStanding, Weights, index, ranking};

/// Among public skills, pairs at or above this cosine mostly do the same task. Others share only a subject.
const MIN_SIMILARITY: f32 = 0.6;
/// The number of best matches for the draft's description that are compared with it in full.
const MAX_COMPARED: usize = 10;

#[derive(Debug, Clone, PartialEq)]
pub struct DraftPreview {
    /// One for each prompt.
    pub deliveries: Vec<Delivery>,
    pub duplicate: Option<SimilarSkill>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Its body would be in the request.
    Inline,
    /// It would be offered, and cost a call to load.
    Listed,
    Missed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SimilarSkill {
    pub name: String,
    /// Its SKILL.md.
    pub path: PathBuf,
    /// From 0 to 1.
    pub similarity: f32,
}

/// Builds the index in memory. The draft replaces an installed skill of the same name.
pub fn preview_draft(draft: &Skill, installed: &SkillSources, prompts: &[String]) -> Result<DraftPreview> {
    // A proven skill's files are hashed before delivery, so the draft must be on disk.
    let scratch = forge_util::files::create_scratch_dir()?;
    let directory = scratch.path().join(&draft.name);
    draft.files.write(&directory)?;
    let skill = SkillContent::read(&directory.join("SKILL.md"))?;

    let weights = Weights::default();
    let (index, _) = index::in_memory(installed, &weights.fields, Some(&skill))?;
    let mut library = SkillIndex::new(index, None, weights);
    let version = VersionStanding { hash: Skill::load(&directory, &[])?.hash(), standing: Standing::Proven };
    library.history.standings.insert(draft.name.clone(), vec![version]);

    let deliveries = prompts.iter().map(|prompt| predict_delivery(&library, &skill.fields.path, prompt));
    let deliveries = deliveries.collect::<Result<_>>()?;
    Ok(DraftPreview { deliveries, duplicate: find_duplicate(&library, &skill)? })
}

fn predict_delivery(library: &SkillIndex, draft: &Path, prompt: &str) -> Result<Delivery> {
    let bundle = library.compose_bundle(&BundleRequest::new(prompt))?;
    Ok(match bundle.skills.iter().find(|pick| pick.path == draft) {
        Some(pick) if pick.inline => Delivery::Inline,
        Some(_) => Delivery::Listed,
        None => Delivery::Missed,
    })
}

fn find_duplicate(library: &SkillIndex, draft: &SkillContent) -> Result<Option<SimilarSkill>> {
    let (SkillIndex { index, weights, .. }, fields) = (library, &draft.fields);
    let query = Query::new(&format!("{}\n{}", fields.name, fields.description), "", weights);
    let others = ranking::rank(index, &query, weights, MAX_COMPARED, |other| other.path != fields.path)?;
    let vector = compute_vector(library, draft)?;
    let mut nearest: Option<SimilarSkill> = None;
    for hit in others.iter().take(MAX_COMPARED).filter(|hit| hit.entry.fields.directory().is_some()) {
        let Ok(other) = SkillContent::read(&hit.entry.fields.path) else { continue };
        let terms = compute_vector(library, &other)?.into_iter();
        let similarity = terms.filter_map(|(word, x)| Some(x * vector.get(&word)?)).sum::<f32>().min(1.0);
        if similarity >= nearest.as_ref().map_or(MIN_SIMILARITY, |nearest| nearest.similarity) {
            nearest = Some(SimilarSkill { name: other.fields.name, path: other.fields.path, similarity });
        }
    }
    Ok(nearest)
}

/// Returns a unit vector of the skill's words. Squaring each level makes its topic outweigh its boilerplate.
fn compute_vector(library: &SkillIndex, skill: &SkillContent) -> Result<FxHashMap<Word, f32>> {
    let SkillIndex { index, weights, .. } = library;
    let mut vector = FxHashMap::default();
    for (word, level) in Profile::new(skill, &weights.fields).words {
        let idf = ranking::compute_idf(index, word, index.postings(word)?.skill_count, weights);
        vector.insert(word, (level * level) as f32 * idf);
    }
    let norm = vector.values().map(|x| x * x).sum::<f32>().sqrt();
    vector.values_mut().for_each(|x| *x /= norm);
    Ok(vector)
}
