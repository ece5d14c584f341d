//! Compares a request with the example requests of one skill, to decide whether its proof covers the request.

use rustc_hash::FxHashMap;

use super::{TermVector, Word, extract_words};
use crate::sources::StoredFields;

/// The minimum cosine of a request with an example that it restates.
const MIN_COSINE: f32 = 0.5;
/// Replaces `MIN_COSINE` for a short request, and for a skill that has no look-alikes.
const STRICT_MIN_COSINE: f32 = 0.6;
/// A request that shares fewer words with an example may differ in what it asks by a single word.
const MIN_SHARED_WORDS: usize = 5;
/// Word order separates "CSV to JSON" from "JSON to CSV".
const ORDER_WEIGHT: f32 = 0.2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RequestFit {
    /// The request restates one that the skill is for.
    SameTask,
    Uncertain,
    /// The request is closer to one that the skill must not be used for.
    LookAlike,
}

pub(crate) fn classify_request(request: &str, fields: &StoredFields) -> RequestFit {
    // A kept skill has the prompts of its trial. A draft has none yet, and is previewed on those prompts.
    if !fields.has_examples() {
        return RequestFit::SameTask;
    }
    let request = TermVector::without_values(request);
    let vectorize = |text: &String| TermVector::without_values(text);
    let paraphrases: Vec<_> = fields.list_positive_texts().map(vectorize).collect();
    let is_known = |word| paraphrases.iter().any(|example| example.get_weight(word) > 0.0);
    // A request that has none of the words that distinguish a look-alike resembles it only as the skill does.
    let is_applicable = |look_alike: &TermVector| {
        let mut distinct = look_alike.words.iter().filter(|(word, ..)| !is_known(*word)).peekable();
        distinct.peek().is_none() || distinct.any(|(word, ..)| request.get_weight(*word) > 0.0)
    };
    let look_alikes: Vec<_> =
        fields.examples.look_alikes.iter().map(vectorize).filter(is_applicable).collect();
    let compute_max_similarity = |examples: &[TermVector]| {
        let compare =
            |other| request.compute_cosine(other) + ORDER_WEIGHT * request.compute_order_share(other);
        examples.iter().map(compare).fold(0.0, f32::max)
    };
    let look_alike_similarity = compute_max_similarity(&look_alikes);
    if look_alike_similarity >= compute_max_similarity(&paraphrases).max(MIN_COSINE) {
        return RequestFit::LookAlike;
    }

    let words = || request.words.iter().map(|(word, ..)| *word);
    let has_only_known_words = words().all(|word| word.is_filler() || is_known(word));
    let has_look_alikes = !fields.examples.look_alikes.is_empty();
    let min_cosine = if has_look_alikes { MIN_COSINE } else { STRICT_MIN_COSINE };
    let is_restated = |example: &TermVector| {
        let cosine = request.compute_cosine(example);
        let shared_count = words().filter(|word| example.get_weight(*word) > 0.0).count();
        (shared_count >= MIN_SHARED_WORDS && cosine >= min_cosine)
            || (has_only_known_words && cosine >= STRICT_MIN_COSINE)
    };
    if paraphrases.iter().any(is_restated) { RequestFit::SameTask } else { RequestFit::Uncertain }
}

/// Returns the number of occurrences of each word in the skill's name, description and paraphrases.
pub(crate) fn count_example_words(fields: &StoredFields) -> FxHashMap<Word, f32> {
    let mut counts = FxHashMap::default();
    for word in fields.list_positive_texts().chain([&fields.name]).flat_map(|text| extract_words(text)) {
        *counts.entry(word).or_default() += 1.0;
    }
    counts
}
