//! A request as a unit vector of its words, to compare it with other requests.

use super::words::{Word, visit_words};

/// A request states its task at the start. The remainder is mostly pasted data.
const MAX_PREFIX_BYTES: usize = 600;
const FILLER_WEIGHT: f32 = 0.4;

pub(crate) struct TermVector {
    /// Each distinct word with its weight and spelling, in order of occurrence.
    pub words: Vec<(Word, f32, String)>,
    /// Each word with its predecessor.
    ordered_pairs: Vec<(Word, Word)>,
}

impl TermVector {
    pub fn new(request: &str) -> Self {
        let (mut words, mut ordered_pairs) = (Vec::<(Word, f32, String)>::new(), Vec::new());
        visit_words(&request[..request.floor_char_boundary(MAX_PREFIX_BYTES)], |token| {
            // Dates, counts and ids vary between runs of the same task.
            let is_value = token.spelling.contains(|c: char| c.is_ascii_digit());
            if !is_value && words.iter().all(|(word, ..)| *word != token.word) {
                let weight = if token.word.is_filler() { FILLER_WEIGHT } else { 1.0 };
                words.push((token.word, weight, token.spelling.to_lowercase()));
            }
            ordered_pairs.extend(token.previous.map(|previous| (previous, token.word)));
        });
        let norm = words.iter().map(|(_, weight, _)| weight * weight).sum::<f32>().sqrt();
        words.iter_mut().for_each(|(_, weight, _)| *weight /= norm);
        Self { words, ordered_pairs }
    }

    /// Like `new`, but omits paths, URLs and versions. A file name is reduced to its extension.
    pub fn without_values(request: &str) -> Self {
        let mut text = String::new();
        let is_separator = |c: char| !c.is_ascii_graphic();
        for piece in request[..request.floor_char_boundary(MAX_PREFIX_BYTES)].split_inclusive(is_separator) {
            let token = piece.trim_end_matches(is_separator);
            let token = token.trim_end_matches(|c: char| c.is_ascii_punctuation() && c != '/');
            let start = token.rfind(['.', '/']).map(|index| index + 1);
            let is_value = |start: usize| token[..start].ends_with('/') || token[start..].contains('-');
            text += &piece[start.map_or(0, |start| if is_value(start) { token.len() } else { start })..];
        }
        Self::new(&text)
    }

    pub fn get_weight(&self, word: Word) -> f32 {
        self.words.iter().find(|(other, ..)| *other == word).map_or(0.0, |(_, weight, _)| *weight)
    }

    pub fn compute_cosine(&self, other: &Self) -> f32 {
        self.words.iter().map(|(word, weight, _)| weight * other.get_weight(*word)).sum()
    }

    /// Returns the share of the adjacent words of `self` that `other` has in the same order.
    pub fn compute_order_share(&self, other: &Self) -> f32 {
        let shared = self.ordered_pairs.iter().filter(|pair| other.ordered_pairs.contains(pair));
        shared.count() as f32 / self.ordered_pairs.len().max(1) as f32
    }
}

#[test]
fn values_are_omitted() {
    let vector =
        TermVector::without_values("Merge (scans/may.pdf), old/ and https://a.org/b for v1.2. 把café合并");
    let spellings: Vec<_> = vector.words.iter().map(|(.., spelling)| spelling).collect();
    assert_eq!(spellings, ["merge", "pdf", "把", "café", "合并"]);
}
