//! Searches prompts and commands for words and file names.

use std::ops::Range;
use std::path::Path;

/// Returns the byte ranges where `word` occurs in `text`, except inside a longer word, number or file name.
pub fn find_word<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let is_word_char = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).map(|(start, _)| start..start + word.len()).filter(move |range| {
        !text[..range.start].trim_end_matches('.').ends_with(is_word_char)
            && !text[range.end..].trim_start_matches('.').starts_with(is_word_char)
    })
}

/// Text for case-insensitive searches.
pub struct SearchText(String);

impl SearchText {
    pub fn new(text: &str) -> Self {
        Self(text.to_lowercase())
    }

    pub fn has_word(&self, word: &str) -> bool {
        !word.is_empty() && find_word(&self.0, &word.to_lowercase()).next().is_some()
    }

    pub fn has_file_name(&self, path: &Path) -> bool {
        self.has_word(&path.file_name().unwrap_or_default().to_string_lossy())
    }

    /// Returns true if the lower-case `stem` occurs at the start of a word.
    pub fn has_stem(&self, stem: &str) -> bool {
        self.0.match_indices(stem).any(|(start, _)| !self.0[..start].ends_with(char::is_alphanumeric))
    }

    /// `stems` are separated by `|`.
    pub fn has_any_stem(&self, stems: &str) -> bool {
        stems.split('|').any(|stem| self.has_stem(stem))
    }
}

pub fn is_script(path: &Path) -> bool {
    has_extension(path, "py|sh|bash|awk|sed|jq|pl|rb|js|sql")
}

/// `extensions` are separated by `|`, and match in any letter case.
pub fn has_extension(path: &Path, extensions: &str) -> bool {
    path.extension()
        .is_some_and(|actual| extensions.split('|').any(|other| actual.eq_ignore_ascii_case(other)))
}

pub fn is_recording(path: &Path) -> bool {
    path.starts_with(forge_core::documents::RECORDINGS_DIRECTORY)
}

/// Returns the byte ranges of `literal` that no letter or digit adjoins, and that are not part of a longer number.
pub fn find_token<'a>(text: &'a str, literal: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    fn adjoins(edge: Option<char>, mut neighbours: impl Iterator<Item = char>) -> bool {
        let (Some(edge), Some(next)) = (edge, neighbours.next()) else { return false };
        let is_decimal =
            next == '.' && edge.is_ascii_digit() && neighbours.next().is_some_and(|c| c.is_ascii_digit());
        is_decimal || (edge.is_alphanumeric() && next.is_alphanumeric())
    }
    text.match_indices(literal).map(|(start, _)| start..start + literal.len()).filter(move |range| {
        !literal.is_empty()
            && !adjoins(literal.chars().next(), text[..range.start].chars().rev())
            && !adjoins(literal.chars().next_back(), text[range.end..].chars())
    })
}

pub fn has_token(text: &str, literal: &str) -> bool {
    find_token(text, literal).next().is_some()
}

/// Like [`find_token`], except inside a longer file name. A suffix may follow an extension, as in `a.db-wal`.
pub fn find_path<'a>(text: &'a str, path: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    find_token(text, path).filter(move |range| {
        let after = &text[range.end..];
        let has_suffix =
            after.strip_prefix(['.', '-', '_']).is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        !text[..range.start].ends_with(['_', '-', '.'])
            && (!has_suffix || path.contains('.') || path.ends_with('/'))
    })
}

/// Sorts `matches`, and removes each one that overlaps an earlier or a longer one. Of equal ranges, the first stays.
pub fn remove_overlaps<T>(mut matches: Vec<(Range<usize>, T)>) -> Vec<(Range<usize>, T)> {
    matches.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    matches.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
    matches
}

/// Replaces the ranges of `text` simultaneously, after [`remove_overlaps`].
pub fn replace_ranges(text: &str, replacements: Vec<(Range<usize>, impl AsRef<str>)>) -> String {
    let (mut replaced, mut end) = (String::new(), 0);
    for (range, new) in remove_overlaps(replacements) {
        replaced.extend([&text[end..range.start], new.as_ref()]);
        end = range.end;
    }
    replaced + &text[end..]
}

pub fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns the file name without any of its extensions.
pub fn get_stem(path: &str) -> &str {
    get_file_name(path).split('.').next().unwrap_or_default()
}
