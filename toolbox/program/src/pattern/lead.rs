//! The fixed text that a Perl pattern starts with, as in `user=\K\w+` and `(?<=user=)\w+`.
//!
//! The backtracking engine tries every index in turn, so looking for that text first saves most of its work.

use memchr::memmem::Finder;

pub struct Lead {
    text: Finder<'static>,
    /// How far after the start of the text a match is tried.
    offset: usize,
}

impl Lead {
    pub fn of(source: &str) -> Option<Self> {
        let behind = source.strip_prefix("(?<=");
        let (mut text, mut rest) = (Vec::new(), behind.unwrap_or(source).as_bytes());
        loop {
            let (byte, after) = match rest {
                [b'\\', byte, after @ ..] if byte.is_ascii_punctuation() => (byte, after),
                [byte, after @ ..] if byte.is_ascii() && !br"\^$.|?*+()[]{}".contains(byte) => (byte, after),
                _ => break,
            };
            if is_repeated(after) {
                break;
            }
            text.push(*byte);
            rest = after;
        }
        let is_required =
            behind.is_none() || rest.strip_prefix(b")").is_some_and(|after| !is_repeated(after));
        let offset = behind.map_or(0, |_| text.len());
        // An alternative may do without the text, and a comment may stand before a repetition.
        (is_required && !text.is_empty() && !source.contains('|') && !source.contains("(?#"))
            .then(|| Self { text: Finder::new(&text).into_owned(), offset })
    }

    /// The first index from `from` on at which the pattern could match.
    pub fn find_candidate(&self, haystack: &[u8], from: usize) -> Option<usize> {
        let start = from.saturating_sub(self.offset);
        Some(start + self.text.find(&haystack[start..])? + self.offset)
    }
}

fn is_repeated(after: &[u8]) -> bool {
    matches!(after, [b'*' | b'?' | b'{', ..])
}
