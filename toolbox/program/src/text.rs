//! Lossless conversion between bytes and strings.
//!
//! A byte that is not UTF-8 becomes U+10FF00 plus its value, as in the host's WASI file calls.

use std::borrow::Cow;
use std::sync::LazyLock;

const STAND_INS: u32 = 0x10FF00;
const STAND_IN_LEAD: u8 = 0xF4;

pub fn stand_in(byte: u8) -> char {
    char::from_u32(STAND_INS + u32::from(byte)).expect("the last plane holds every byte")
}

/// The byte that `character` stands in for, if it does.
pub fn raw_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(STAND_INS).map(|byte| byte as u8)
}

pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(stand_in));
    }
    Cow::Owned(text)
}

pub fn from_vec(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| from_bytes(error.as_bytes()).into_owned())
}

pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if !text.as_bytes().contains(&STAND_IN_LEAD) {
        return Cow::Borrowed(text.as_bytes());
    }
    let mut bytes = Vec::new();
    for character in text.chars() {
        match raw_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Cow::Owned(bytes)
}

/// Whether the locale reads text as UTF-8, rather than as single bytes.
pub fn is_utf8_locale() -> bool {
    static UTF8: LazyLock<bool> = LazyLock::new(|| {
        let mut settings =
            ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(|name| std::env::var(name).ok());
        let locale = settings.find(|value| !value.is_empty()).unwrap_or_default().to_ascii_lowercase();
        locale.ends_with("utf-8") || locale.ends_with("utf8")
    });
    *UTF8
}

/// The length of the character that `bytes` starts with. A stray byte counts as one.
pub fn character_length(bytes: &[u8]) -> usize {
    if bytes.first().is_none_or(u8::is_ascii) || !is_utf8_locale() {
        return 1;
    }
    let first = bytes[..bytes.len().min(4)].utf8_chunks().next();
    first.and_then(|chunk| chunk.valid().chars().next()).map_or(1, char::len_utf8)
}

/// C's `isblank`.
pub fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// C's `isspace`, which unlike Rust's includes the vertical tab.
pub fn is_space(byte: u8) -> bool {
    byte == b' ' || (9..=13).contains(&byte)
}

/// Whether `byte` is in a POSIX class such as `alpha`. None for an unknown class.
pub fn in_class(class: &str, byte: u8) -> Option<bool> {
    Some(match class {
        "alpha" => byte.is_ascii_alphabetic(),
        "alnum" => byte.is_ascii_alphanumeric(),
        "blank" => is_blank(byte),
        "cntrl" => byte.is_ascii_control(),
        "digit" => byte.is_ascii_digit(),
        "graph" => byte.is_ascii_graphic(),
        "lower" => byte.is_ascii_lowercase(),
        "print" => byte.is_ascii_graphic() || byte == b' ',
        "punct" => byte.is_ascii_punctuation(),
        "space" => is_space(byte),
        "upper" => byte.is_ascii_uppercase(),
        "xdigit" => byte.is_ascii_hexdigit(),
        _ => return None,
    })
}

const CONTROLS: &[(u8, u8)] =
    &[(b'a', 7), (b'b', 8), (b't', 9), (b'n', 10), (b'v', 11), (b'f', 12), (b'r', 13)];

/// The letter of C's escape for a control character, such as `n` for a newline.
pub fn escape_letter(byte: u8) -> Option<char> {
    CONTROLS.iter().find(|control| control.1 == byte).map(|control| char::from(control.0))
}

/// Up to `most` leading digits as a byte, and how many there were.
pub fn leading_digits(bytes: &[u8], radix: u32, most: usize) -> Option<(u8, usize)> {
    let digits = bytes.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
    (count > 0).then_some((value as u8, count))
}

/// Reads the C escape that follows a backslash: its byte and its length.
pub fn c_escape(bytes: &[u8]) -> Option<(u8, usize)> {
    match *bytes.first()? {
        b'\\' => Some((b'\\', 1)),
        b'0'..=b'7' => leading_digits(bytes, 8, 3),
        letter => CONTROLS.iter().find(|control| control.0 == letter).map(|control| (control.1, 1)),
    }
}

/// `line` without its final `delimiter`.
#[inline]
pub fn chomp(line: &[u8], delimiter: u8) -> &[u8] {
    line.strip_suffix(&[delimiter]).unwrap_or(line)
}

/// The lines of `bytes`, each with its delimiter if it has one.
pub fn lines(mut bytes: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = memchr::memchr(delimiter, bytes).map_or(bytes.len(), |at| at + 1);
        bytes.split_off(..length).filter(|line| !line.is_empty())
    })
}
