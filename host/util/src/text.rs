//! Decodes text from files, and formats it for a terminal or a model.

use std::borrow::Cow;

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and normalizes line endings to `\n`.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let ending = if text.contains('\n') { "\r\n" } else { "\r" };
    (!malformed).then(|| text.replace(ending, "\n"))
}

/// Escapes control characters and bidirectional overrides, except `\n` and `\t`.
pub fn escape_control_characters(text: &str) -> String {
    let is_control = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_control(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Collapses whitespace to single spaces and escapes control characters.
pub fn to_single_line(text: &str) -> String {
    escape_control_characters(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Truncates `text` to about `max_bytes` by replacing its middle with a marker that counts the omitted bytes.
pub fn truncate_middle(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let head = text.floor_char_boundary(max_bytes * 2 / 3);
    let tail = text.ceil_char_boundary(text.len() - max_bytes / 3);
    format!("{}\n[... {} bytes left out ...]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// Quotes `word` as a single shell argument.
pub fn shell_quote(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./=:,@%+".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// Returns a Markdown code fence that is longer than any run of backticks in `text`.
pub fn create_code_fence(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest.max(2) + 1)
}

/// The placeholder for the time of the run in an expected file.
pub const NOW: &str = "<now>";

/// Replaces each ISO date, and its time of day if present, with [`NOW`] if `is_current` accepts it.
pub fn mask_times(text: &str, is_current: impl Fn(&str) -> bool) -> String {
    const TIME_SUFFIXES: [&str; 7] = ["0", ":00", ".0", "Z", "+00", "-00:00", " UTC"];
    // In a pattern, `0` matches any digit.
    let matches_byte = |(byte, symbol): (&u8, u8)| *byte == symbol || symbol == b'0' && byte.is_ascii_digit();
    let matches_at = |index: usize, pattern: &str| {
        let window = text.as_bytes().get(index..index + pattern.len());
        window.is_some_and(|window| window.iter().zip(pattern.bytes()).all(matches_byte))
    };
    let (mut masked, mut offset) = (String::new(), 0);
    for start in (0..text.len()).filter(|index| matches_at(*index, "0000-00-00")) {
        let mut end = start + 10;
        if matches_at(end, "T00:00") || matches_at(end, " 00:00") {
            end += 6;
            while let Some(suffix) = TIME_SUFFIXES.iter().find(|suffix| matches_at(end, suffix)) {
                end += suffix.len();
            }
        }
        if start >= offset && is_current(&text[start..end]) {
            masked.extend([&text[offset..start], NOW]);
            offset = end;
        }
    }
    masked + &text[offset..]
}

/// Formats `count` with `noun` in the singular or plural: "1 case", "2 cases".
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_handles_byte_order_marks_and_crlf() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb\r\n").as_deref(), Some("a\nb\n"));
        assert_eq!(decode(b"\xff\xfea\0\r\0\n\0").as_deref(), Some("a\n"));
        assert_eq!(decode(b"caf\xe9"), None);
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(escape_control_characters("\x1b[2Ja\r\u{202e}\n"), "\\u{1b}[2Ja\\r\\u{202e}\n");
    }

    #[test]
    fn truncation_keeps_both_ends_at_character_boundaries() {
        assert_eq!(truncate_middle("ééééééééé", 6), "éé\n[... 12 bytes left out ...]\né");
    }
}
