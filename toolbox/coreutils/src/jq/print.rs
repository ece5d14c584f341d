//! Writes JSON as jq 1.6 does.

use std::fmt::Write;

use super::value::{Value, sorted_keys};

#[derive(Default)]
pub struct Style {
    /// One level of indentation. Empty for a single line.
    pub indent: String,
    pub sorts_keys: bool,
    pub is_ascii: bool,
}

impl Style {
    pub fn json(&self, value: &Value) -> String {
        let mut json = String::new();
        self.write(&mut json, value, 0);
        json
    }

    fn write(&self, json: &mut String, value: &Value, depth: usize) {
        match value {
            Value::Null => json.push_str("null"),
            Value::Bool(truth) => json.push_str(if *truth { "true" } else { "false" }),
            Value::Number(number) => write_number(json, *number),
            Value::String(text) => self.write_string(json, text),
            Value::Array(items) => {
                self.write_members(json, ['[', ']'], items.iter().map(|item| (None, item)), depth)
            }
            Value::Object(object) if self.sorts_keys => {
                self.write_members(
                    json,
                    ['{', '}'],
                    sorted_keys(object).into_iter().map(|key| (Some(&**key), &object[key])),
                    depth,
                );
            }
            Value::Object(object) => self.write_members(
                json,
                ['{', '}'],
                object.iter().map(|(key, value)| (Some(&**key), value)),
                depth,
            ),
        }
    }

    fn write_members<'a>(
        &self,
        json: &mut String,
        [open, close]: [char; 2],
        members: impl Iterator<Item = (Option<&'a str>, &'a Value)>,
        depth: usize,
    ) {
        let new_line = |json: &mut String, depth| {
            if !self.indent.is_empty() {
                json.push('\n');
                json.extend(std::iter::repeat_n(self.indent.as_str(), depth));
            }
        };
        json.push(open);
        let start = json.len();
        for (key, value) in members {
            json.extend((json.len() > start).then_some(','));
            new_line(json, depth + 1);
            if let Some(key) = key {
                self.write_string(json, key);
                json.push_str(if self.indent.is_empty() { ":" } else { ": " });
            }
            self.write(json, value, depth + 1);
        }
        if json.len() > start {
            new_line(json, depth);
        }
        json.push(close);
    }

    fn write_string(&self, json: &mut String, text: &str) {
        json.push('"');
        for character in text.chars() {
            match character {
                '"' | '\\' => json.extend(['\\', character]),
                ' '..='~' => json.push(character),
                '\x08' | '\t' | '\n' | '\x0C' | '\r' => {
                    json.extend(['\\'].into_iter().chain(program::text::escape_letter(character as u8)))
                }
                _ if character.is_ascii() || self.is_ascii => {
                    character
                        .encode_utf16(&mut [0; 2])
                        .iter()
                        .for_each(|unit| _ = write!(json, "\\u{unit:04x}"));
                }
                _ => json.push(character),
            }
        }
        json.push('"');
    }
}

/// The shortest digits that read back the same, with an exponent if there would be many zeros.
fn write_number(json: &mut String, number: f64) {
    let number = number.clamp(f64::MIN, f64::MAX);
    if number.is_nan() {
        return json.push_str("null");
    } else if number != 0.0 && !(1e-4..1e15).contains(&number.abs()) {
        let scientific = format!("{number:e}");
        let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
        let (digits, exponent) =
            (mantissa.matches(char::is_numeric).count() as i32, exponent.parse::<i32>().unwrap_or(0));
        if exponent < 0 || exponent >= digits + 15 {
            return json.push_str(&format!("{mantissa}e{exponent:+03}"));
        }
    }
    let _ = write!(json, "{number}");
}
