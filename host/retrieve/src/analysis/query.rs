//! The words and word pairs of a request, each with the emphasis that the request gives it.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::words::{Word, visit_words};
use crate::Weights;

/// The number of bytes read from each end of a request. The middle is assumed to be pasted data.
const END_BYTES: usize = 8 << 10;
/// The maximum number of words, and of pairs, to look up.
const MAX_TERMS: usize = 128;

pub(crate) struct Term<K> {
    pub key: K,
    pub spelling: String,
    /// About 1 for a term that occurs once, near the start.
    pub emphasis: f32,
    /// False if only the context has it.
    pub in_request: bool,
}

pub(crate) struct Query {
    pub words: Vec<Term<Word>>,
    pub pairs: Vec<Term<(Word, Word)>>,
}

impl Query {
    pub fn new(request: &str, context: &str, weights: &Weights) -> Self {
        let (mut words, mut pairs) = (Terms::new(), Terms::new());
        for (text, in_request) in [(request, true), (context, false)] {
            let mut tokens = Vec::new();
            for end in split_ends(text) {
                visit_words(end, |token| tokens.push((token.word, token.previous, token.spelling.into())));
            }
            let length = tokens.len();
            for (position, (word, previous, spelling)) in tokens.into_iter().enumerate() {
                // Users state the task first, or last after pasted data.
                let distance = position.min(weights.closing_distance + 2 * (length - 1 - position));
                let emphasis = (1.0 + distance as f32 / 10.0).powf(-weights.position_decay);
                let emphasis = if in_request { emphasis } else { emphasis * weights.context };
                if let Some(before) = previous {
                    let key = (before.min(word), before.max(word));
                    pairs.add(Term { key, spelling: String::new(), emphasis, in_request });
                }
                words.add(Term { key: word, spelling, emphasis, in_request });
            }
        }
        Self { words: words.into_top_terms(weights), pairs: pairs.into_top_terms(weights) }
    }

    /// Returns the words of the request without the context, by descending emphasis.
    pub fn request_terms(&self) -> impl Iterator<Item = &Term<Word>> {
        self.words.iter().filter(|term| term.in_request)
    }
}

fn split_ends(text: &str) -> [&str; 2] {
    if text.len() <= 2 * END_BYTES {
        return [text, ""];
    }
    [&text[..text.floor_char_boundary(END_BYTES)], &text[text.ceil_char_boundary(text.len() - END_BYTES)..]]
}

/// Distinct terms in order of first occurrence, each with its count.
struct Terms<K> {
    indexes: FxHashMap<K, usize>,
    terms: Vec<(Term<K>, f32)>,
}

impl<K: Copy + Eq + Hash> Terms<K> {
    fn new() -> Self {
        Self { indexes: FxHashMap::default(), terms: Vec::new() }
    }

    fn add(&mut self, term: Term<K>) {
        let index = *self.indexes.entry(term.key).or_insert(self.terms.len());
        match self.terms.get_mut(index) {
            Some((existing, count)) => {
                existing.emphasis = existing.emphasis.max(term.emphasis);
                *count += 1.0;
            }
            None => self.terms.push((term, 1.0)),
        }
    }

    fn into_top_terms(mut self, weights: &Weights) -> Vec<Term<K>> {
        self.terms.iter_mut().for_each(|(term, count)| term.emphasis *= count.powf(weights.repetition));
        let mut terms: Vec<_> = self.terms.into_iter().map(|(term, _)| term).collect();
        terms.sort_by(|a, b| b.emphasis.total_cmp(&a.emphasis));
        terms.truncate(MAX_TERMS);
        terms
    }
}
