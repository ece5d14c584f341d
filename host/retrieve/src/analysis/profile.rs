//! Computes the weight of each word and word pair of a skill.
//!
//! A profile depends on its own skill alone, so changing one skill reindexes no other.

use rustc_hash::FxHashMap;

use super::words::{Word, visit_words};
use crate::FieldWeights;
use crate::sources::SkillContent;

/// Weights are quantized to integer levels, from 1 to this.
pub(crate) const LEVELS: u32 = 31;
/// The score of each level.
pub(crate) type ScoreTable = [f32; LEVELS as usize + 1];

/// The rest of a longer body would add index size and chance matches.
const MAX_BODY_BYTES: usize = 128 << 10;

/// Mean lengths in words, over 1,322 public skills.
const MEAN_NAME_WORDS: f32 = 2.6;
const MEAN_DESCRIPTION_WORDS: f32 = 33.0;
const MEAN_TAGS_WORDS: f32 = 20.0;
const MEAN_BODY_WORDS: f32 = 1040.0;

pub(crate) struct Profile {
    /// Each word with its level.
    pub words: Vec<(Word, u32)>,
    pub pairs: Pairs,
}

impl Profile {
    pub fn new(skill: &SkillContent, weights: &FieldWeights) -> Self {
        let fields = &skill.fields;
        let mut counter = TermCounter::default();

        counter.add_text(&fields.name, weights.name);
        counter.close_field(MEAN_NAME_WORDS, 0.5);

        counter.add_text(&fields.description, weights.description);
        counter.close_field(MEAN_DESCRIPTION_WORDS, 0.5);

        skill.tags.iter().for_each(|tag| counter.add_text(tag, weights.tags));
        counter.close_field(MEAN_TAGS_WORDS, 0.5);

        for example in &fields.examples.paraphrases {
            counter.add_text(example, weights.tags);
            counter.close_field(MEAN_TAGS_WORDS, 0.5);
        }

        let body = &skill.body[..skill.body.floor_char_boundary(MAX_BODY_BYTES)];
        weigh_lines(body, weights).for_each(|(line, weight)| counter.add_text(line, weight));
        counter.close_field(MEAN_BODY_WORDS, 0.9);

        let pairs = quantize(counter.pairs, weights.pair).map(|(pair, level)| pair & !LEVELS | level);
        let mut pairs: Vec<u32> = pairs.collect();
        pairs.sort_unstable();
        Self { words: quantize(counter.words, 1.0).collect(), pairs: Pairs(pairs) }
    }
}

/// Returns each non-empty line of a Markdown body, with its weight as code, a heading or prose.
fn weigh_lines<'a>(body: &'a str, weights: &FieldWeights) -> impl Iterator<Item = (&'a str, f32)> {
    let mut in_code = false;
    body.lines().map(str::trim_start).filter(|line| !line.is_empty()).map(move |line| {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        in_code ^= is_fence;
        let text_weight = if line.starts_with('#') { weights.heading } else { weights.prose };
        (line, if in_code || is_fence { weights.code } else { text_weight })
    })
}

/// Saturates a weighted count. The square root lets a first mention count for more than in BM25.
fn quantize<K>(counts: FxHashMap<K, f32>, scale: f32) -> impl Iterator<Item = (K, u32)> {
    counts.into_iter().filter(|&(_, count)| count > 0.0).map(move |(key, count)| {
        let root = (count * scale).sqrt();
        (key, ((root / (1.0 + root) * LEVELS as f32).round() as u32).max(1))
    })
}

#[derive(Default)]
struct TermCounter {
    words: FxHashMap<Word, f32>,
    pairs: FxHashMap<u32, f32>,
    /// The current field, whose length is not known yet: each word, its predecessor and its weight.
    pending: Vec<(Word, Option<Word>, f32)>,
}

impl TermCounter {
    fn add_text(&mut self, text: &str, weight: f32) {
        visit_words(text, |token| self.pending.push((token.word, token.previous, weight)));
    }

    /// Counts the field with BM25F's length normalization. `slope` is its `b` parameter.
    fn close_field(&mut self, mean_length: f32, slope: f32) {
        let discount = 1.0 - slope + slope * self.pending.len() as f32 / mean_length;
        self.words.reserve(self.pending.len() / 2);
        self.pairs.reserve(self.pending.len());
        for (word, previous, weight) in self.pending.drain(..) {
            *self.words.entry(word).or_default() += weight / discount;
            if let Some(before) = previous {
                *self.pairs.entry(before.hash_pair(word)).or_default() += weight / discount;
            }
        }
    }
}

/// Sorted hashes of word pairs, each with its level in the lowest bits.
pub(crate) struct Pairs(Vec<u32>);

impl Pairs {
    /// Returns 0 for a pair that the skill lacks.
    pub fn level(&self, pair: u32) -> u32 {
        let hash = pair & !LEVELS;
        let next = self.0.get(self.0.partition_point(|&entry| entry < hash));
        next.filter(|&entry| entry & !LEVELS == hash).map_or(0, |entry| entry & LEVELS)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|entry| entry.to_le_bytes()).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
    }
}

#[test]
fn comment_in_code_is_not_a_heading() {
    let weights @ FieldWeights { heading, code, prose, .. } = FieldWeights::default();
    let actual: Vec<_> = weigh_lines("# A\n```sh\n# b\n```\nc", &weights).map(|line| line.1).collect();
    assert_eq!(actual, [heading, code, code, code, prose]);
}
