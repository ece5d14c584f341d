//! Splits text of any script into words, and maps the inflections of a word to one hash.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::LazyLock;

use frostem::{Algorithm, Stemmer};
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use rustc_hash::{FxHashMap, FxHashSet};

/// A longer run of letters is a hash or encoded data.
const MAX_WORD_BYTES: usize = 64;
/// Bounds each thread's spelling cache in a long-running process.
const MAX_CACHED_SPELLINGS: usize = 200_000;
/// Particles and pronouns. Two characters that include one are seldom a word.
const CHINESE_PARTICLES: &str = "的了吗嗎呢吧啊呀我你您他她它们們这這那是把帮幫很么麼个個";

/// A hash of a word's stem. The two lowest bits are the `COMMON` and `EVERYDAY` flags.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Word(u64);

impl Word {
    pub const KEY_BYTES: usize = 8;
    const COMMON: u64 = 1;
    const EVERYDAY: u64 = 2;
    const FILLER: u64 = Self::COMMON | Self::EVERYDAY;

    /// Skills of every subject use it.
    pub fn is_common(self) -> bool {
        self.0 & Self::COMMON != 0
    }

    /// Small talk uses it.
    pub fn is_everyday(self) -> bool {
        self.0 & Self::EVERYDAY != 0
    }

    pub fn is_filler(self) -> bool {
        self.is_common() && self.is_everyday()
    }

    /// Its term in the index, which must be text: 56 bits of the hash, as ASCII.
    pub fn key(self) -> [u8; Self::KEY_BYTES] {
        self.0.to_le_bytes().map(|byte| byte & 0x7f)
    }

    /// Returns a symmetric hash, so that "merge PDFs" matches "PDF merging".
    pub fn hash_pair(self, other: Self) -> u32 {
        (self.0.wrapping_add(other.0) >> 32) as u32
    }

    /// `None` for a stop word.
    fn parse(spelling: &str) -> Option<Self> {
        static STOP_WORDS: LazyLock<FxHashSet<&str>> =
            LazyLock::new(|| parse_list(include_str!("lists/stop.txt")).collect());
        static KINDS: LazyLock<FxHashMap<String, u64>> = LazyLock::new(|| {
            let read = |list, kind: u64| parse_list(list).map(move |word| (stem(word), kind));
            read(include_str!("lists/technical.txt"), Word::COMMON)
                .chain(read(include_str!("lists/filler.txt"), Word::FILLER))
                .chain(read(include_str!("lists/daily-life.txt"), Word::EVERYDAY))
                .collect()
        });

        let lower = spelling.to_lowercase();
        if STOP_WORDS.contains(lower.as_str()) {
            return None;
        }
        let stem = stem(&lower);
        let is_grammar = !stem.is_ascii()
            && (stem.chars().all(|c| matches!(c, 'ぁ'..='ゖ'))
                || stem.contains(|c| CHINESE_PARTICLES.contains(c)));
        let kind = if is_grammar { Self::FILLER } else { KINDS.get(&stem).copied().unwrap_or(0) };
        Some(Self(crate::hash_parts(&[stem.as_bytes()]) << 2 | kind))
    }
}

fn parse_list(list: &str) -> impl Iterator<Item = &str> {
    list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
}

fn stem(lower: &str) -> String {
    let (algorithm, letters) = match lower.chars().next() {
        Some('\u{370}'..='\u{3ff}') => (Algorithm::Greek, lower.into()),
        Some('\u{400}'..='\u{4ff}') => (Algorithm::Russian, lower.into()),
        Some('\u{600}'..='\u{6ff}') => (Algorithm::Arabic, lower.into()),
        _ => (Algorithm::English, strip_accents(singularize_acronym(lower))),
    };
    Stemmer::new(algorithm).stem(&letters).into_owned()
}

/// The stemmer leaves the plural on a word that has no early vowel, such as "pdfs" or "gpus".
fn singularize_acronym(lower: &str) -> &str {
    let is_consonant = |letter: &u8| letter.is_ascii_lowercase() && !b"aeiouy".contains(letter);
    match lower.strip_suffix('s').map(str::as_bytes) {
        Some([.., b's']) | None => lower,
        Some([start @ .., _]) if start.len() >= 2 && start.iter().all(is_consonant) => &lower[..=start.len()],
        Some(_) => lower,
    }
}

fn strip_accents(lower: &str) -> Cow<'_, str> {
    if lower.is_ascii() || lower.starts_with(is_unspaced) {
        return lower.into();
    }
    let decomposed = DecomposingNormalizerBorrowed::new_nfd().normalize(lower);
    decomposed.replace(|c| matches!(c, '\u{300}'..='\u{36f}'), "").replace('ß', "ss").into()
}

/// Scripts that put no spaces between words, and Korean, which joins particles to them.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' // Thai, Lao, Burmese, Khmer
        | '\u{3041}'..='\u{30fa}' | 'ー' | '々' // Kana
        | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' // Han
        | '\u{ac00}'..='\u{d7a3}') // Hangul
}

fn is_spaced_letter(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric();
    }
    // Accents, and the marks that Indic scripts write inside a word, but not their full stops.
    let is_mark = matches!(c, '\u{300}'..='\u{36f}' | '\u{900}'..='\u{963}' | '\u{966}'..='\u{dff}');
    !is_unspaced(c) && (is_mark || c.is_alphanumeric())
}

/// One occurrence of a word.
pub(crate) struct Occurrence<'a> {
    pub word: Word,
    pub spelling: &'a str,
    /// The previous word in the same clause, ignoring stop words.
    pub previous: Option<Word>,
}

/// Visits the words of `text` in order. An unspaced script gives every two adjacent characters.
pub(crate) fn visit_words(text: &str, mut visit: impl FnMut(Occurrence<'_>)) {
    thread_local! {
        static CACHE: RefCell<FxHashMap<Box<str>, Option<Word>>> = RefCell::default();
    }
    let nfkc = ComposingNormalizerBorrowed::new_nfkc();
    let text = if text.is_ascii() { text.into() } else { nfkc.normalize(text) };
    CACHE.with_borrow_mut(|cache| {
        if cache.len() > MAX_CACHED_SPELLINGS {
            cache.clear();
        }
        let mut previous = None;
        split(&text, |piece| {
            let Piece::Spelling(spelling) = piece else {
                previous = None;
                return;
            };
            let word = match cache.get(spelling) {
                Some(word) => *word,
                None => *cache.entry(spelling.into()).or_insert(Word::parse(spelling)),
            };
            if let Some(word) = word {
                visit(Occurrence { word, spelling, previous: previous.filter(|&before| before != word) });
                previous = Some(word);
            }
        });
    });
}

pub(crate) fn extract_words(text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    visit_words(text, |token| words.push(token.word));
    words
}

enum Piece<'a> {
    Spelling(&'a str),
    EndOfClause,
}

fn split<'a>(mut rest: &'a str, mut emit: impl FnMut(Piece<'a>)) {
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if is_spaced_letter(first) {
            length = rest.find(|c| !is_spaced_letter(c)).unwrap_or(rest.len());
            if length == 1 && first.is_ascii_alphabetic() {
                // C++, C# and F#.
                let suffix = ["++", "#"].into_iter().find(|suffix| rest[1..].starts_with(suffix));
                length += suffix.map_or(0, str::len);
            }
            if length <= MAX_WORD_BYTES {
                emit(Piece::Spelling(&rest[..length]));
            }
        } else if is_unspaced(first) {
            let run = &rest[..rest.find(|c| !is_unspaced(c)).unwrap_or(rest.len())];
            if run.len() == length {
                emit(Piece::Spelling(run));
            }
            for ((start, _), (second, c)) in run.char_indices().zip(run.char_indices().skip(1)) {
                emit(Piece::Spelling(&run[start..second + c.len_utf8()]));
            }
            length = run.len();
        } else if matches!(first, '\n' | '。' | '、')
            || (matches!(first, ',' | ';' | ':' | '.' | '!' | '?')
                && !rest[1..].starts_with(is_spaced_letter))
        {
            emit(Piece::EndOfClause);
        }
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_spellings(text: &str) -> Vec<String> {
        let mut spellings = Vec::new();
        visit_words(text, |token| spellings.push(token.spelling.to_owned()));
        spellings
    }

    #[test]
    fn inflections_map_to_the_same_word() {
        for (one, other) in [
            ("Merging PDFs", "merge a pdf"),
            ("GPUs and APIs", "gpu api"),
            ("Résumé", "resume"),
            ("re\u{301}sume\u{301}", "résumé"),
            ("ＣＳＶ", "csv"),
            ("Straße", "STRASSE"),
            ("таблицы", "Таблица"),
        ] {
            assert_eq!(extract_words(one), extract_words(other), "{one} and {other}");
        }
        assert_ne!(extract_words("C++"), extract_words("C#"));
    }

    #[test]
    fn unspaced_scripts_give_pairs_of_characters() {
        assert_eq!(list_spellings("合并PDF文件夹，图"), ["合并", "PDF", "文件", "件夹", "图"]);
        assert_eq!(list_spellings("हिन्दी अनुवाद।"), ["हिन्दी", "अनुवाद"]);
    }

    #[test]
    fn pairs_skip_stop_words_and_end_with_the_clause() {
        let mut paired = Vec::new();
        visit_words("merge the report.pdf, then print", |token| paired.push(token.previous.is_some()));
        assert_eq!(paired, [false, true, true, false]);
    }
}
