//! `iconv`, between Unicode and the common Western encodings.

use program::output::{self, Output};
use program::{Options, die, fail, gap, input, reason};

/// Bytes 128 to 159 of Windows-1252. A NUL marks one that is not assigned.
const WINDOWS: &str = "€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ";

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Ascii,
    Latin1,
    Windows1252,
    Utf8,
    /// Whether it is big-endian. None means that it starts with a byte order mark.
    Utf16(Option<bool>),
}

impl Encoding {
    fn named(name: &str) -> Self {
        match name.split("//").next().unwrap_or_default().to_uppercase().replace(['-', '_'], "").as_str() {
            "ASCII" | "USASCII" => Self::Ascii,
            "LATIN1" | "ISO88591" | "L1" => Self::Latin1,
            "CP1252" | "WINDOWS1252" => Self::Windows1252,
            "UTF8" | "" => Self::Utf8,
            "UTF16" => Self::Utf16(None),
            "UTF16LE" => Self::Utf16(Some(false)),
            "UTF16BE" => Self::Utf16(Some(true)),
            _ => gap(&format!("the encoding {name}")),
        }
    }

    /// The first character, if it is valid, and its length.
    fn decode(self, bytes: &[u8]) -> (Option<char>, usize) {
        match (self, bytes[0]) {
            (Self::Utf16(is_big), _) => {
                let unit = if is_big == Some(true) { u16::from_be_bytes } else { u16::from_le_bytes };
                let character = char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit))
                    .next()
                    .and_then(Result::ok);
                (character, character.map_or(bytes.len().min(2), |character| character.len_utf16() * 2))
            }
            (Self::Utf8, 128..) => {
                let character = bytes[..bytes.len().min(4)]
                    .utf8_chunks()
                    .next()
                    .and_then(|chunk| chunk.valid().chars().next());
                (character, character.map_or(1, char::len_utf8))
            }
            (Self::Ascii, 128..) => (None, 1),
            (Self::Windows1252, byte @ 128..160) => {
                (WINDOWS.chars().nth(usize::from(byte - 128)).filter(|&character| character != '\0'), 1)
            }
            (_, byte) => (Some(byte.into()), 1),
        }
    }

    fn encode(self, character: char, target: &mut Vec<u8>) -> Option<()> {
        match (self, u8::try_from(character)) {
            (Self::Utf16(is_big), _) => {
                let bytes = if is_big == Some(true) { u16::to_be_bytes } else { u16::to_le_bytes };
                target.extend(character.encode_utf16(&mut [0; 2]).iter().copied().flat_map(bytes));
            }
            (Self::Utf8, _) => target.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            (_, Ok(byte @ ..128)) | (Self::Latin1, Ok(byte)) | (Self::Windows1252, Ok(byte @ 160..)) => {
                target.push(byte)
            }
            (Self::Windows1252, _) => {
                target.push(128 + WINDOWS.chars().position(|known| known == character)? as u8)
            }
            _ => return None,
        }
        Some(())
    }
}

pub fn main(arguments: &[String]) {
    let options =
        Options::parse(arguments, "f|from-code= t|to-code= c o|output= s|silent ! l|list verbose V");
    let [from, to] = ["f", "t"].map(|name| options.value(name).unwrap_or_default().to_uppercase());
    let (skips, transliterates) = (options.has("c") || to.contains("IGNORE"), to.contains("TRANSLIT"));
    let (from, to) = (Encoding::named(&from), Encoding::named(&to));
    let read = |path| {
        input::read(path)
            .inspect_err(|&error| fail!("cannot open input file `{path}': {}", reason(error)))
            .ok()
    };
    let contents: Vec<_> = options.operands_or("-").into_iter().filter_map(read).collect();
    if let Some(path) = options.value("o") {
        output::redirect(
            Output::create(path, false)
                .unwrap_or_else(|error| die!("cannot open output file: {}", reason(error))),
        );
    }
    for bytes in contents {
        let (from, mut at) = match (from, &bytes[..]) {
            (Encoding::Utf16(None), [0xFE, 0xFF, ..]) => (Encoding::Utf16(Some(true)), 2),
            (Encoding::Utf16(None), [0xFF, 0xFE, ..]) => (from, 2),
            _ => (from, 0),
        };
        let mut converted =
            if to == Encoding::Utf16(None) && !bytes.is_empty() { vec![0xFF, 0xFE] } else { Vec::new() };
        while at < bytes.len() {
            let (character, length) = from.decode(&bytes[at..]);
            match character.map(|character| to.encode(character, &mut converted)) {
                Some(None) if transliterates => gap("transliteration"),
                Some(None) | None if !skips => {
                    output::bytes(&converted);
                    die!("illegal input sequence at position {at}");
                }
                _ => at += length,
            }
        }
        output::bytes(&converted);
    }
}
