//! Replaces words consistently across files and file names, so that matching words still match.

use std::collections::HashSet;
use std::sync::LazyLock;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use regex::{Captures, Regex};

use crate::derive::vary::plan::{Plan, create_rng};

/// Keywords that programs recognize even if no prompt or command contains them.
const KEYWORDS: &str =
    "true false null none http https info warn warning error debug fatal trace critical post head
    patch delete january february march april june july august september october november december sept monday
    tuesday wednesday thursday friday saturday sunday";

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z]+").unwrap());

/// A case-insensitive set of words.
pub struct Vocabulary(HashSet<String>);

impl Vocabulary {
    pub fn new(text: &str) -> Self {
        Self(WORD.find_iter(text).map(|word| word.as_str().to_lowercase()).collect())
    }

    pub fn contains(&self, word: &str) -> bool {
        self.0.contains(&word.to_lowercase())
    }

    /// Replaces some of the words that are not in this set, and puts `insert` in the middle of each new word.
    pub fn replace_words(&self, text: &str, plan: &Plan, insert: &str) -> String {
        if plan.replacement_rate == 0.0 || text.contains(['\\', '&', '%']) || is_hash(text) {
            return text.to_owned();
        }
        let replace = |groups: &Captures| {
            let (word, lower) = (&groups[0], groups[0].to_ascii_lowercase());
            let mut rng = create_rng(plan.seed, &lower);
            let is_reserved =
                || self.0.contains(&lower) || KEYWORDS.split_whitespace().any(|keyword| keyword == lower);
            if word.len() < 4 || !rng.random_bool(plan.replacement_rate) || is_reserved() {
                return word.to_owned();
            }
            let mut new = generate_word(word, &mut rng);
            new.insert_str(word.len() / 2, insert);
            new
        };
        WORD.replace_all(text, replace).into_owned()
    }
}

/// Returns true if `text` looks like a hash or a UUID.
fn is_hash(text: &str) -> bool {
    text.len() >= 6 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

/// Returns a random word with the length and capitalization of `template`.
pub fn generate_word(template: &str, rng: &mut impl Rng) -> String {
    let letters = template.bytes().enumerate().map(|(index, old)| {
        let choices: &[u8] = if index % 2 == 0 { b"bcdfghjklmnprstvwz" } else { b"aeiou" };
        let new = *choices.choose(rng).expect("`choices` is not empty");
        char::from(if old.is_ascii_uppercase() { new.to_ascii_uppercase() } else { new })
    });
    letters.collect()
}

/// Returns `None` unless `text` is a version, such as `1.4.7`. Equal versions get equal replacements.
pub fn replace_version(text: &str, seed: u64) -> Option<String> {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([v^~]?)[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{1,3}$").unwrap());
    let (prefix, mut rng) = (VERSION.captures(text)?.get(1)?.as_str(), create_rng(seed, text));
    let [major, minor, patch] = [5, 13, 20].map(|end| rng.random_range(0..end));
    Some(format!("{prefix}{major}.{minor}.{patch}"))
}

/// Returns a value with the format of `text`, for an added record or file. Dates stay valid.
pub fn generate_similar(text: &str, rng: &mut impl Rng) -> String {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("((?:19|20)[0-9]{2}[-_/]?(?:0[1-9]|1[0-2]))([-_/]?[0-3][0-9])?").unwrap()
    });
    static DIGITS: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]{1,6}").unwrap());
    let (range, new) = if let Some(date) = DATE.find(text) {
        let last = if date.len() > 7 { 28 } else { 12 };
        (date.end() - 2..date.end(), format!("{:02}", rng.random_range(1..=last)))
    } else if let Some(digits) = DIGITS.find(text).filter(|_| !text.contains([':', '/'])) {
        let number = digits.as_str().parse::<u32>().unwrap_or(0) + rng.random_range(10..90);
        (digits.range(), format!("{number:0width$}", width = digits.len()))
    } else if let Some(word) = WORD.find_iter(text).find(|word| word.len() > 2).or(WORD.find(text)) {
        (word.range(), generate_word(word.as_str(), rng))
    } else {
        return text.to_owned();
    };
    [&text[..range.start], &new, &text[range.end..]].concat()
}
