//! Collecting expanded text into fields, remembering which bytes were quoted.

use std::ops::Range;

use crate::text::{Bytes, chars, escape};

#[derive(Default)]
pub struct Field {
    pub text: Bytes,
    quoted: Vec<Range<usize>>,
    /// It has an unquoted `*`, `?`, `[` or `(`.
    pub may_be_pattern: bool,
}

impl Field {
    /// The text, with a backslash before each quoted byte that is in `special`.
    pub fn escaped(&self, special: &[u8]) -> Bytes {
        let (mut out, mut done) = (Vec::with_capacity(self.text.len()), 0);
        for range in &self.quoted {
            out.extend(&self.text[done..range.start]);
            out.extend(escape(&self.text[range.clone()], special));
            done = range.end;
        }
        out.extend(&self.text[done..]);
        out
    }

    /// The text as a regular expression. Inside brackets a backslash would stand for itself.
    pub fn regex(&self) -> Bytes {
        let (mut out, mut open_bracket) = (Vec::new(), None);
        for (at, &byte) in self.text.iter().enumerate() {
            let quoted = self.quoted.iter().any(|range| range.contains(&at));
            match (byte, open_bracket) {
                (b'[', None) if !quoted && !out.ends_with(b"\\") => open_bracket = Some(at),
                (b']', Some(open)) if at > open + 1 && !out.ends_with(b":") => open_bracket = None,
                (_, None) if quoted && b"\\.[()*+?{|^$".contains(&byte) => out.push(b'\\'),
                _ => {}
            }
            out.push(byte);
        }
        out
    }
}

#[derive(Default)]
pub struct Fields {
    done: Vec<Field>,
    current: Field,
    /// The current field counts, even if it is empty.
    started: bool,
    /// The last field was ended by white space, which a delimiter such as `,` then belongs to.
    after_space: bool,
    /// Everything goes into one field.
    pub single: bool,
}

impl Fields {
    pub fn single() -> Self {
        Self { single: true, ..Self::default() }
    }

    pub fn push(&mut self, text: &[u8], quoted: bool) {
        let field = &mut self.current;
        if quoted {
            field.quoted.push(field.text.len()..field.text.len() + text.len());
        } else if text.is_empty() {
            return;
        } else if !self.single {
            field.may_be_pattern |= text.iter().any(|byte| b"*?[(".contains(byte));
        }
        field.text.extend(text);
        (self.started, self.after_space) = (true, false);
    }

    /// Adds the result of an unquoted expansion, split at the characters of `separators`.
    pub fn push_split(&mut self, text: &[u8], separators: &[u8]) {
        if self.single {
            return self.push(text, false);
        }
        let utf8 = !separators.is_ascii();
        let (mut start, mut at) = (0, 0);
        for letter in chars(text, utf8) {
            at += letter.len();
            if !is_separator(letter, separators) {
                continue;
            }
            self.push(&text[start..at - letter.len()], false);
            start = at;
            if is_space(letter) {
                self.after_space |= self.started;
            } else {
                self.started |= !std::mem::take(&mut self.after_space);
            }
            self.end_field();
        }
        self.push(&text[start..], false);
    }

    pub fn end_field(&mut self) {
        if std::mem::take(&mut self.started) {
            self.done.push(std::mem::take(&mut self.current));
        }
    }

    pub fn finish(mut self) -> Vec<Field> {
        self.end_field();
        self.done
    }

    pub fn into_single(self) -> Field {
        self.current
    }
}

pub fn is_separator(letter: &[u8], separators: &[u8]) -> bool {
    match letter {
        [byte] => separators.contains(byte),
        _ => separators.windows(letter.len()).any(|window| window == letter),
    }
}

pub fn is_space(letter: &[u8]) -> bool {
    matches!(letter, b" " | b"\t" | b"\n")
}
