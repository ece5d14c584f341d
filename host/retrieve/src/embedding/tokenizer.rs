//! The WordPiece tokenizer of uncased BERT models.

use icu_normalizer::DecomposingNormalizerBorrowed;
use rustc_hash::FxHashMap;

/// A request states its task at the start, and the encoder's time grows with each token.
pub(super) const MAX_TOKENS: usize = 64;
const MAX_PREFIX_BYTES: usize = 1024;
const MAX_WORD_BYTES: usize = 100;

pub(super) struct Tokenizer {
    ids: FxHashMap<String, usize>,
    /// The ids of `[CLS]`, `[SEP]` and `[UNK]`.
    special_ids: [usize; 3],
}

impl Tokenizer {
    /// `vocabulary` has one token on each line. Returns `None` if it lacks a special token.
    pub fn new(vocabulary: &str) -> Option<Self> {
        let ids: FxHashMap<_, _> = vocabulary.lines().map(str::to_owned).zip(0..).collect();
        let special_ids = [*ids.get("[CLS]")?, *ids.get("[SEP]")?, *ids.get("[UNK]")?];
        Some(Self { ids, special_ids })
    }

    pub fn encode_text(&self, text: &str) -> Vec<usize> {
        let lower = text[..text.floor_char_boundary(MAX_PREFIX_BYTES)].to_lowercase();
        let mut spaced = String::new();
        for c in DecomposingNormalizerBorrowed::new_nfd().normalize_iter(lower.chars()) {
            match c {
                '\u{300}'..='\u{36f}' => {}
                c if c.is_alphanumeric() && !matches!(c, '\u{3400}'..='\u{9fff}') => spaced.push(c),
                c => spaced.extend([' ', c, ' ']),
            }
        }
        let [start, end, unknown] = self.special_ids;
        let ids = spaced.split_whitespace().flat_map(|word| self.split_word(word).unwrap_or(vec![unknown]));
        [start].into_iter().chain(ids.take(MAX_TOKENS - 2)).chain([end]).collect()
    }

    /// Takes the longest known prefix repeatedly. Returns `None` if a part of `word` is unknown.
    fn split_word(&self, word: &str) -> Option<Vec<usize>> {
        let (mut ids, mut rest) = (Vec::new(), Some(word).filter(|word| word.len() <= MAX_WORD_BYTES)?);
        while !rest.is_empty() {
            let marker = if ids.is_empty() { "" } else { "##" };
            let find_id = |end| Some((*self.ids.get(&format!("{marker}{}", rest.get(..end)?))?, end));
            let (id, end) = (1..=rest.len()).rev().find_map(find_id)?;
            ids.push(id);
            rest = &rest[end..];
        }
        Some(ids)
    }
}

#[test]
fn text_is_normalized_and_split_into_longest_pieces() {
    let tokenizer = Tokenizer::new("[UNK]\n[CLS]\n[SEP]\npd\npdf\n##s\nresume\n,\n合").unwrap();
    assert_eq!(tokenizer.encode_text("PDFs,Résumé 合并 pdfx"), [1, 4, 5, 7, 6, 8, 0, 0, 2]);
    assert_eq!(tokenizer.encode_text(&"pdf ".repeat(1000)).len(), MAX_TOKENS);
}
