//! Scores skills against a request: words over the whole library, then pairs and names over the best.
//!
//! Scores were fitted as log odds, so a lead of 1 means about 2.7 times as likely to be the right skill.

mod examples;
mod weights;

use std::sync::Arc;

pub(crate) use examples::{add_example_matches, compare_embeddings, compare_words};
use forge_util::Result;
pub use weights::{FieldWeights, Weights};

use crate::analysis::{LEVELS, Query, ScoreTable, Word};
use crate::index::{IndexEntry, IndexView, Totals};
use crate::sources::StoredFields;

/// The number of best single-word matches that are rescored with pairs and names.
const RESCORE_COUNT: usize = 64;
/// The inverse document frequency that has a weight of 1.
const REFERENCE_IDF: f32 = 3.0;
/// Bounds the weight of the rarest words as a library grows.
const SHARE_SMOOTHING: f32 = 0.001;
/// The score of one word of `REFERENCE_IDF` at the top level, in a request of typical length.
const SCALE: f32 = 5.25;
const TYPICAL_REQUEST_WORDS: f32 = 15.0;

pub(crate) struct SkillMatch {
    pub entry: Arc<IndexEntry>,
    pub score: f32,
    /// The share of the skill's name that the request contains, from 0 to 1.
    pub name_coverage: f32,
    /// `score`, before a match with the skill's example requests raised it.
    pub word_score: f32,
    /// From 0 to 1.
    pub example_similarity: f32,
}

impl SkillMatch {
    fn new(entry: Arc<IndexEntry>, score: f32) -> Self {
        Self { entry, score, name_coverage: 0.0, word_score: score, example_similarity: 0.0 }
    }
}

/// Returns at least the best `min_count` visible skills that share a word with `query`, best first.
pub(crate) fn rank(
    index: &IndexView,
    query: &Query,
    weights: &Weights,
    min_count: usize,
    is_visible: impl Fn(&StoredFields) -> bool,
) -> Result<Vec<SkillMatch>> {
    let length = query.request_terms().count().max(1) as f32 / TYPICAL_REQUEST_WORDS;
    let level_scores = compute_score_table(length, weights);
    let mut totals = Totals::new(index);
    for term in &query.words {
        let postings = index.postings(term.key)?;
        let idf = compute_idf(index, term.key, postings.skill_count, weights);
        postings.add_to(&mut totals, term.emphasis * idf / REFERENCE_IDF, &level_scores)?;
    }

    let max_count = min_count.max(RESCORE_COUNT);
    let mut matches = Vec::new();
    for (address, score) in totals.into_sorted() {
        let entry = index.read_entry(address)?;
        if is_visible(&entry.fields) {
            matches.push(SkillMatch::new(entry, score));
        }
        if matches.len() == max_count {
            break;
        }
    }
    add_pair_scores(&mut matches, max_count, query, weights);

    let scale = SCALE * length.powf(-0.4);
    for hit in &mut matches {
        hit.name_coverage = match_name(index, &hit.entry, query, weights)?;
        let bonus = weights.whole_name * (0.75 * hit.name_coverage + 0.25 * hit.name_coverage.powi(3));
        hit.score = hit.score * scale + bonus;
        hit.word_score = hit.score;
    }
    sort_matches(&mut matches);
    Ok(matches)
}

fn sort_matches(matches: &mut [SkillMatch]) {
    let by_path = |a: &SkillMatch, b: &SkillMatch| a.entry.fields.path.cmp(&b.entry.fields.path);
    matches.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| by_path(a, b)));
}

/// A long request shares many words with any long skill, so low levels are discounted as `length` grows.
fn compute_score_table(length: f32, weights: &Weights) -> ScoreTable {
    const PIVOT: f32 = 0.35;
    let power = 1.0 + weights.focus * length.ln().max(0.0);
    std::array::from_fn(|level| PIVOT * (level as f32 / LEVELS as f32 / PIVOT).powf(power))
}

/// Returns the inverse document frequency of a word that `frequency` skills contain.
pub(crate) fn compute_idf(index: &IndexView, word: Word, frequency: u32, weights: &Weights) -> f32 {
    let prior = if word.is_common() { weights.common_share * weights.prior_weight } else { 0.0 };
    let share = (frequency as f32 + prior) / (index.skill_count() as f32 + weights.prior_weight);
    -(share + SHARE_SMOOTHING).min(0.99).ln()
}

/// Computes a pair's document frequency within `matches`, so that the index needs no postings for pairs.
fn add_pair_scores(matches: &mut [SkillMatch], max_count: usize, query: &Query, weights: &Weights) {
    let mut levels = Vec::with_capacity(matches.len());
    for term in &query.pairs {
        let pair = term.key.0.hash_pair(term.key.1);
        levels.clear();
        levels.extend(matches.iter().map(|hit| hit.entry.pairs.level(pair)));
        let frequency = levels.iter().filter(|&&level| level > 0).count();
        let idf = ((max_count as f32 + 1.0) / (frequency as f32 + 0.5)).ln();
        let weight = weights.pairs * term.emphasis * idf / REFERENCE_IDF / LEVELS as f32;
        for (hit, &level) in matches.iter_mut().zip(&levels) {
            hit.score += weight * level as f32;
        }
    }
}

/// Returns the IDF-weighted share of the words of the skill's name that occur in the request.
fn match_name(index: &IndexView, entry: &IndexEntry, query: &Query, weights: &Weights) -> Result<f32> {
    let in_request = |word: Word| query.request_terms().any(|term| term.key == word);
    if !entry.name.iter().copied().any(in_request) {
        return Ok(0.0);
    }
    let (mut matched, mut total) = (0.0, 0.0);
    for (&word, &frequency) in entry.name.iter().zip(index.name_counts(entry)?) {
        let idf = compute_idf(index, word, frequency, weights);
        total += idf;
        matched += if in_request(word) { idf } else { 0.0 };
    }
    Ok(matched / total)
}
