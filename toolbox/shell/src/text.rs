//! Byte strings: characters, numbers, backslash escapes and quoting. Nothing is ever re-encoded.

pub type Bytes = Vec<u8>;

/// Joins anything that can be seen as bytes.
macro_rules! join {
    ($($piece:expr),* $(,)?) => {
        [$(AsRef::<[u8]>::as_ref(&$piece)),*].concat()
    };
}
pub(crate) use join;

/// A byte that is no character gets this code plus its value, which is past all of Unicode.
const RAW_BYTE: u32 = 0x11_0000;

/// The code and width of the first character of `text`, which must not be empty.
pub fn first_char(text: &[u8], utf8: bool) -> (u32, usize) {
    if text[0].is_ascii() {
        return (text[0].into(), 1);
    }
    let chunk = text[..text.len().min(4)].utf8_chunks().next().filter(|_| utf8);
    match chunk.and_then(|chunk| chunk.valid().chars().next()) {
        Some(found) => (found.into(), found.len_utf8()),
        None => (RAW_BYTE + u32::from(text[0]), 1),
    }
}

/// The code and width of the last character of `text`, which must not be empty.
pub fn last_char(text: &[u8], utf8: bool) -> (u32, usize) {
    let ending = |width: usize| first_char(&text[text.len() - width..], utf8);
    let single = ending(1);
    if single.0 < RAW_BYTE {
        return single;
    }
    (2..=text.len().min(4)).find(|&width| ending(width).1 == width).map_or(single, ending)
}

pub fn chars(mut text: &[u8], utf8: bool) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let width = (!text.is_empty()).then(|| first_char(text, utf8).1)?;
        text.split_off(..width)
    })
}

pub fn char_count(text: &[u8], utf8: bool) -> usize {
    if text.is_ascii() { text.len() } else { chars(text, utf8).count() }
}

pub fn push_char(out: &mut Bytes, code: u32) {
    out.extend(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut [0; 4]).bytes());
}

/// One character in upper or lower case. Those that would become several stay as they are.
pub fn char_in_case(code: u32, upper: bool) -> u32 {
    let Some(letter) = char::from_u32(code) else { return code };
    match upper {
        true if letter.to_uppercase().len() == 1 => letter.to_uppercase().next().map_or(code, u32::from),
        true => code,
        false => letter.to_lowercase().next().map_or(code, u32::from),
    }
}

pub fn in_case(text: &[u8], upper: bool, utf8: bool) -> Bytes {
    let mut out = Vec::with_capacity(text.len());
    for letter in chars(text, utf8) {
        match first_char(letter, utf8).0 {
            RAW_BYTE.. => out.extend(letter),
            code => push_char(&mut out, char_in_case(code, upper)),
        }
    }
    out
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// `text` if it can name a variable.
pub fn as_name(text: &[u8]) -> Option<&str> {
    let valid = !text.first()?.is_ascii_digit() && text.iter().all(|&byte| is_name_byte(byte));
    str::from_utf8(text).ok().filter(|_| valid)
}

pub fn integer(text: &[u8]) -> Option<i64> {
    let text = str::from_utf8(text.trim_ascii_start()).ok()?;
    text.trim_end_matches([' ', '\t']).parse().ok()
}

pub fn number(value: impl ToString) -> Bytes {
    value.to_string().into_bytes()
}

pub fn split_once(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|&byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

/// The contexts where backslash escapes are read, each with rules of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Escapes {
    Echo,
    /// An argument of `%b`.
    Argument,
    Format,
    /// `$'...'`.
    Dollar,
    DashEcho,
    DashFormat,
}

/// Appends `text` with its escapes read. Returns false after `\c`, which ends all output.
pub fn unescape(mut text: &[u8], style: Escapes, out: &mut Bytes) -> bool {
    while let Some((plain, rest)) = split_once(text, b'\\') {
        out.extend(plain);
        let Some(used) = unescape_one(rest, style, out) else { return false };
        text = &rest[used..];
    }
    out.extend(text);
    true
}

/// Reads the escape that follows a backslash, and returns its length, or none for `\c`.
pub fn unescape_one(text: &[u8], style: Escapes, out: &mut Bytes) -> Option<usize> {
    use Escapes::*;
    let digits = |from: usize, most: usize, radix: u32| {
        let found = text[from..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        found.fold((0, from), |(value, end), digit| (value * radix + digit, end + 1))
    };
    let dash = matches!(style, DashEcho | DashFormat);
    let echo = matches!(style, Echo | Argument | DashEcho);
    let (byte, used) = match *text {
        [b'a', ..] => (7, 1),
        [b'b', ..] => (8, 1),
        [b'e', ..] => (27, 1),
        [b'E', ..] if !dash => (27, 1),
        [b'f', ..] => (12, 1),
        [b'n', ..] => (10, 1),
        [b'r', ..] => (13, 1),
        [b't', ..] => (9, 1),
        [b'v', ..] => (11, 1),
        [b'\\', ..] => (b'\\'.into(), 1),
        [quote @ (b'\'' | b'"' | b'?'), ..] if matches!(style, Format | Dollar) => (quote.into(), 1),
        [b'c', ..] if echo => return None,
        [b'c', control, ..] if style == Dollar => (u32::from(control & 0x1f), 2),
        [b'0', ..] if echo => digits(1, 3, 8),
        [b'0'..=b'7', ..] if style != Echo => digits(0, 3, 8),
        [b'x', digit, ..] if !dash && digit.is_ascii_hexdigit() => digits(1, 2, 16),
        [kind @ (b'u' | b'U'), digit, ..] if !dash && digit.is_ascii_hexdigit() => {
            let (code, used) = digits(1, if kind == b'u' { 4 } else { 8 }, 16);
            push_char(out, code);
            return Some(used);
        }
        _ => (b'\\'.into(), 0),
    };
    out.push(byte as u8);
    Some(used)
}

/// `text` with a backslash before each byte that is in `special`.
pub fn escape(text: &[u8], special: &[u8]) -> Bytes {
    let mut out = Vec::with_capacity(text.len());
    for &byte in text {
        if special.contains(&byte) {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out
}

/// `$'...'`, for text that cannot be shown as it is.
fn dollar_quoted(text: &[u8]) -> Option<Bytes> {
    let printable =
        |letter: &[u8]| char::from_u32(first_char(letter, true).0).is_some_and(|c| !c.is_control());
    if chars(text, true).all(printable) {
        return None;
    }
    let mut out = b"$'".to_vec();
    for letter in chars(text, true) {
        match b"\x07\x08\x1b\x0c\n\r\t\x0b\\'".iter().position(|&byte| byte == letter[0]) {
            Some(at) => out.extend([b'\\', b"abEfnrtv\\'"[at]]),
            None if printable(letter) => out.extend(letter),
            None => out.extend(letter.iter().flat_map(|byte| format!("\\{byte:03o}").into_bytes())),
        }
    }
    Some(join!(out, "'"))
}

pub fn single_quoted(text: &[u8]) -> Bytes {
    join!("'", text.split(|&byte| byte == b'\'').collect::<Vec<_>>().join(&b"'\\''"[..]), "'")
}

/// As `${x@Q}` writes it.
pub fn always_quoted(text: &[u8]) -> Bytes {
    dollar_quoted(text).unwrap_or_else(|| single_quoted(text))
}

/// As `declare -p` writes it.
pub fn double_quoted(text: &[u8]) -> Bytes {
    dollar_quoted(text).unwrap_or_else(|| join!("\"", escape(text, b"\"\\$`"), "\""))
}

const SPECIAL: &[u8] = b" \t\n'\"\\|&;()<>!{}*[?]^$`";

pub fn has_special(text: &[u8]) -> bool {
    matches!(text.first(), Some(b'~' | b'#')) || text.iter().any(|byte| SPECIAL.contains(byte))
}

/// As `set -x` writes it.
pub fn quoted_if_needed(text: &[u8]) -> Bytes {
    if text.is_empty() || has_special(text) {
        return single_quoted(text);
    }
    printable(text)
}

/// `text`, in `$'...'` if it holds control characters.
pub fn printable(text: &[u8]) -> Bytes {
    dollar_quoted(text).unwrap_or_else(|| text.to_vec())
}

/// As `printf %q` writes it.
pub fn backslash_quoted(text: &[u8]) -> Bytes {
    if text.is_empty() {
        return b"''".to_vec();
    }
    let lead = if matches!(text[0], b'~' | b'#') { "\\" } else { "" };
    dollar_quoted(text).unwrap_or_else(|| join!(lead, escape(text, &join!(SPECIAL, ","))))
}
