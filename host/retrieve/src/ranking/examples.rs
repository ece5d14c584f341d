//! Scores the skills that have example requests by their similarity to a request.
//!
//! A loose paraphrase shares only a word or two with its skill, as it does with dozens of others. A match with the
//! examples raises a skill above those, but never above a skill that the request describes well.

use std::sync::Arc;

use forge_util::Result;

use super::{SkillMatch, compute_idf, sort_matches};
use crate::Weights;
use crate::analysis::Query;
use crate::embedding::EmbeddingModel;
use crate::index::{IndexEntry, IndexView};
use crate::sources::StoredFields;

/// The range of the score that a similarity above 0 guarantees.
const MIN_SCORE: f32 = 4.0;
const MAX_SCORE: f32 = 12.0;
/// The mean cosine of this many nearest examples is a skill's similarity.
const NEAREST_COUNT: usize = 3;
/// The cosine that unrelated requests reach by chance.
const CHANCE_COSINE: f32 = 0.25;
/// Added to a request's total IDF, so that one word of a short request does not cover all of it.
const COVERAGE_SMOOTHING: f32 = 10.0;

/// Sets `example_similarity`, and adds the skills that only their examples match.
pub(crate) fn add_example_matches(
    matches: &mut Vec<SkillMatch>,
    index: &IndexView,
    similarities: Vec<f32>,
    is_visible: impl Fn(&StoredFields) -> bool,
) -> Result<()> {
    let word_match_count = matches.len();
    for (entry, similarity) in index.list_example_entries()?.iter().zip(similarities) {
        if similarity <= 0.0 || !is_visible(&entry.fields) {
            continue;
        }
        let is_same = |hit: &SkillMatch| hit.entry.fields.path.as_os_str() == entry.fields.path.as_os_str();
        let position = matches[..word_match_count].iter().position(is_same).unwrap_or_else(|| {
            matches.push(SkillMatch::new(Arc::clone(entry), 0.0));
            matches.len() - 1
        });
        let hit = &mut matches[position];
        hit.example_similarity = similarity;
        hit.score = hit.score.max(MIN_SCORE + (MAX_SCORE - MIN_SCORE) * (2.5 * similarity).tanh());
    }
    sort_matches(matches);
    Ok(())
}

/// Returns, for each skill with examples, the IDF-weighted share of the request's words that they contain.
pub(crate) fn compare_words(index: &IndexView, query: &Query, weights: &Weights) -> Result<Vec<f32>> {
    let entries = index.list_example_entries()?;
    let (mut terms, mut total) = (Vec::new(), COVERAGE_SMOOTHING);
    for word in query.request_terms().map(|term| term.key).filter(|_| !entries.is_empty()) {
        let idf = compute_idf(index, word, index.postings(word)?.skill_count, weights);
        let specificity = if word.is_filler() {
            0.4
        } else if word.is_everyday() {
            0.7
        } else {
            1.0
        };
        terms.push((word, idf * specificity));
        total += idf;
    }
    let compute_coverage = |entry: &Arc<IndexEntry>| {
        let counts = entry.example_word_counts();
        let matched = terms.iter().filter_map(|(word, weight)| Some((weight, counts.get(word)?)));
        matched.map(|(weight, count)| weight * count / (count + 0.3)).sum::<f32>() / total
    };
    Ok(entries.iter().map(compute_coverage).collect())
}

/// Returns, for each skill with examples, how far their cosine with the request exceeds chance.
pub(crate) fn compare_embeddings(
    index: &IndexView,
    request: &str,
    model: &EmbeddingModel,
) -> Result<Vec<f32>> {
    let entries = index.list_example_entries()?;
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let request = model.embed_text(request)?;
    let compute_similarity = |entry: &Arc<IndexEntry>| {
        let mut cosines =
            model.compute_cosines(&request, &Vec::from_iter(entry.fields.list_positive_texts()))?;
        cosines.sort_by(|a, b| b.total_cmp(a));
        cosines.truncate(NEAREST_COUNT);
        Ok(cosines.iter().sum::<f32>() / cosines.len() as f32 - CHANCE_COSINE)
    };
    entries.iter().map(compute_similarity).collect()
}
