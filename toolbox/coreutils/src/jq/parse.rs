//! Reads a stream of JSON values, with jq 1.6's leniency and its error messages.

use std::rc::Rc;

use program::number;

use super::value::{Object, Value};

const DEEPEST: usize = 256;

enum Open {
    Array(Vec<Value>),
    /// The members so far, and the key that awaits its value.
    Object(Object, Option<Rc<str>>),
}

type Step<T = ()> = Result<T, &'static str>;

pub struct Parser {
    text: Vec<u8>,
    pub at: usize,
    open: Vec<Open>,
    /// A complete value that has not been put into its container yet.
    pending: Option<Value>,
    is_at_end: bool,
    /// The end of the last line that was counted, and the count.
    counted: (usize, usize),
}

impl Parser {
    pub fn new(text: Vec<u8>) -> Self {
        let at = if text.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 };
        Self { text, at, open: Vec::new(), pending: None, is_at_end: false, counted: (0, 0) }
    }

    /// How many newlines jq, which reads whole lines, would have read by now.
    pub fn lines_read(&mut self) -> usize {
        while self.counted.0 < self.at {
            let newline = memchr::memchr(b'\n', &self.text[self.counted.0..]);
            self.counted = newline.map_or((self.text.len(), self.counted.1), |at| {
                (self.counted.0 + at + 1, self.counted.1 + 1)
            });
        }
        self.counted.1
    }

    fn value(&mut self) -> Step<Option<Value>> {
        while self.pending.is_none() || !self.open.is_empty() {
            let Some(byte) = self.take() else {
                return if self.open.is_empty() { Ok(None) } else { Err("Unfinished JSON term") };
            };
            let value = match byte {
                b' ' | b'\t' | b'\r' | b'\n' => None,
                b'"' => Some(self.string()?),
                b'[' | b']' | b'{' | b'}' | b':' | b',' => self.structure(byte)?,
                _ => Some(self.literal()?),
            };
            if value.is_some() && std::mem::replace(&mut self.pending, value).is_some() {
                return Err("Expected separator between values");
            }
        }
        Ok(self.pending.take())
    }

    fn take(&mut self) -> Option<u8> {
        let byte = self.text.get(self.at).copied();
        (self.at, self.is_at_end) = (self.at + usize::from(byte.is_some()), byte.is_none());
        byte
    }

    fn structure(&mut self, byte: u8) -> Step<Option<Value>> {
        let is_too_deep = self.open.len() >= DEEPEST;
        match (byte, self.pending.take(), self.open.last_mut()) {
            (b'[' | b'{', Some(_), _) => return Err("Expected separator between values"),
            (b'[' | b'{', ..) if is_too_deep => return Err("Exceeds depth limit for parsing"),
            (b'[', ..) => self.open.push(Open::Array(Vec::new())),
            (b'{', ..) => self.open.push(Open::Object(Object::default(), None)),
            (b':', None, _) => return Err("Expected string key before ':'"),
            (b':', Some(Value::String(name)), Some(Open::Object(_, key @ None))) => *key = Some(name),
            (b':', _, Some(Open::Object(_, None))) => return Err("Object keys must be strings"),
            (b':', ..) => return Err("':' not as part of an object"),
            (b',', None, _) => return Err("Expected value before ','"),
            (b',' | b']', Some(item), Some(Open::Array(items))) => items.push(item),
            (b',' | b'}', Some(value), Some(Open::Object(object, key))) => {
                object.insert(key.take().ok_or("Objects must consist of key:value pairs")?, value);
            }
            (b']', None, Some(Open::Array(items))) if !items.is_empty() => {
                return Err("Expected another array element");
            }
            (b'}', None, Some(Open::Object(object, None))) if !object.is_empty() => {
                return Err("Expected another key-value pair");
            }
            (b']', None, Some(Open::Array(_))) | (b'}', None, Some(Open::Object(_, None))) => {}
            (b']', ..) => return Err("Unmatched ']'"),
            (b'}', Some(_), Some(_)) => return Err("Objects must consist of key:value pairs"),
            _ => return Err("Unmatched '}'"),
        }
        Ok(self.open.pop_if(|_| matches!(byte, b']' | b'}')).map(|closed| match closed {
            Open::Array(items) => Value::Array(items.into()),
            Open::Object(object, _) => Value::Object(object.into()),
        }))
    }

    fn literal(&mut self) -> Step<Value> {
        let rest = &self.text[self.at - 1..];
        let ends = |byte: &u8| {
            matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'[' | b']' | b'{' | b'}' | b':' | b',')
        };
        let word = &rest[..rest.iter().position(ends).unwrap_or(rest.len())];
        let value = match word {
            b"true" => Ok(Value::Bool(true)),
            b"false" => Ok(Value::Bool(false)),
            b"null" => Ok(Value::Null),
            [b't' | b'f' | b'n', ..] if word != b"nan" => Err("Invalid literal"),
            _ => match number::leading_float(word) {
                Some((number, end)) if end == word.len() && !word.contains(&b'x') => {
                    Ok(Value::Number(number))
                }
                _ => Err("Invalid numeric literal"),
            },
        };
        self.at += word.len() - 1;
        // jq judges a word only once it has read the byte after it.
        if value.is_err() || self.pending.is_some() {
            self.take();
        }
        value
    }

    fn string(&mut self) -> Step<Value> {
        let start = self.at;
        loop {
            match self.take().ok_or("Unfinished string")? {
                b'"' => break,
                b'\\' => _ = self.take(),
                _ => {}
            }
        }
        let body = String::from_utf8_lossy(&self.text[start..self.at - 1]);
        if !body.bytes().any(|byte| byte == b'\\' || byte < b' ') {
            return Ok(Value::String(body.into()));
        }
        let (mut units, mut rest) = (Vec::new(), body.chars());
        while let Some(character) = rest.next() {
            match character {
                '\x01'..='\x1e' => {
                    return Err(
                        "Invalid string: control characters from U+0000 through U+001F must be escaped",
                    );
                }
                '\\' => units.push(match rest.next().unwrap_or_default() {
                    same @ ('"' | '\\' | '/') => same as u16,
                    letter @ ('b' | 'f' | 'n' | 'r' | 't') => {
                        program::text::c_escape(&[letter as u8]).map_or(0, |escape| escape.0.into())
                    }
                    'u' => {
                        let (digits, after) =
                            rest.as_str().split_at_checked(4).ok_or("Invalid \\uXXXX escape")?;
                        rest = after.chars();
                        u16::from_str_radix(digits, 16).map_err(|_| "Invalid characters in \\uXXXX escape")?
                    }
                    _ => return Err("Invalid escape"),
                }),
                _ => units.extend(character.encode_utf16(&mut [0; 2]).iter()),
            }
        }
        Ok(String::from_utf16_lossy(&units).into())
    }
}

impl Iterator for Parser {
    type Item = Result<Value, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let located = self.value().map_err(|problem| {
            let read = &self.text[..self.at];
            let (line, column) = (
                read.split(|&byte| byte == b'\n').count(),
                read.iter().rev().take_while(|&&byte| byte != b'\n').count(),
            );
            format!(
                "{problem}{} at line {line}, column {column}",
                if self.is_at_end { " at EOF" } else { "" }
            )
        });
        located.transpose()
    }
}

/// The one value in `text`.
pub fn single(text: &str) -> Result<Value, String> {
    let mut parser = Parser::new(text.into());
    let value = match (parser.next(), parser.next()) {
        (Some(Ok(value)), None) => Ok(value),
        (Some(Err(problem)), _) | (_, Some(Err(problem))) => Err(problem),
        (None, _) => Err("Expected JSON value".into()),
        _ => Err("Unexpected extra JSON values".into()),
    };
    value.map_err(|problem| format!("{problem} (while parsing '{text}')"))
}
