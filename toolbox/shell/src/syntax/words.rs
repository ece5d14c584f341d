//! Parsing words: quotes, substitutions and assignments.

use super::error::{Construct, Problem, SyntaxError};
use super::parser::{Parsed, Parser, ends_word};
use super::{Assigned, Assignment, Element, Part, Word};
use crate::text::{Bytes, Escapes, unescape};

/// Where a word stands, which decides what ends it and which quotes count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Command,
    /// After `=~`.
    Regex,
    DoubleQuotes,
    Document,
    /// Inside `${...}` or a subscript, up to one of the bytes.
    Inner(&'static [u8]),
    /// The word of `${x:-word}` in double quotes, where single quotes are plain text.
    QuotedInner,
    Arithmetic(&'static [u8]),
}

impl Context {
    fn is_quoted(self) -> bool {
        matches!(self, Self::DoubleQuotes | Self::Document | Self::QuotedInner | Self::Arithmetic(_))
    }

    fn ends_at(self, byte: u8) -> bool {
        match self {
            Self::Command => ends_word(byte),
            Self::Regex => ends_word(byte) && byte != b'|' && byte != b'(',
            Self::DoubleQuotes => byte == b'"',
            Self::Document => false,
            Self::QuotedInner => byte == b'}',
            Self::Inner(ends) | Self::Arithmetic(ends) => ends.contains(&byte),
        }
    }

    fn escapes(self, byte: u8) -> bool {
        match byte {
            b'$' | b'`' | b'\\' => true,
            b'"' => self != Self::Document,
            b'}' if self == Self::QuotedInner => true,
            _ => !self.is_quoted(),
        }
    }
}

fn push_literal(parts: &mut Vec<Part>, byte: u8) {
    match parts.last_mut() {
        Some(Part::Literal(text)) => text.push(byte),
        _ => parts.push(Part::Literal(vec![byte])),
    }
}

impl Parser {
    pub fn word(&mut self) -> Parsed<Word> {
        self.word_in(Context::Command)
    }

    /// All of the source as one word, in which blanks and operators are plain text.
    pub fn whole_word(&mut self) -> Parsed<Word> {
        self.word_in(Context::Inner(b""))
    }

    /// All of the source, read like the body of a here-document.
    pub fn template(&mut self) -> Parsed<Word> {
        self.word_in(Context::Document)
    }

    pub(super) fn word_in(&mut self, context: Context) -> Parsed<Word> {
        let start = self.at;
        let (mut parts, mut braces) = (Vec::new(), Vec::new());
        // Open brackets, inside which nothing ends the word.
        let mut depth = 0;
        while let Some(byte) = self.peek() {
            if context == Context::Command && self.at_process_substitution() {
                self.at += 2;
                parts.push(Part::Process { writes: byte == b'>', body: self.substituted_list()? });
                continue;
            }
            let after_glob_sign = self.at > start && b"?*+@!".contains(&self.source[self.at - 1]);
            let opens = match context {
                Context::Command => byte == b'(' && (depth > 0 || self.dialect.extglob && after_glob_sign),
                Context::Regex => byte == b'(',
                Context::Arithmetic(ends) => {
                    byte == b'(' || byte == b'[' || byte == b'?' && ends.contains(&b':')
                }
                Context::Inner(b"]") => byte == b'[',
                _ => false,
            };
            let closers: &[u8] = match context {
                Context::Arithmetic(b":}") => b")]:",
                Context::Arithmetic(_) => b")]",
                Context::Inner(_) => b"]",
                _ => b")",
            };
            if opens {
                depth += 1;
            } else if depth > 0 {
                depth -= usize::from(closers.contains(&byte));
            } else if context.ends_at(byte) {
                break;
            }
            self.take();
            match byte {
                b'\\' => match self.peek() {
                    Some(b'\n') => drop(self.take()),
                    Some(next) if context.escapes(next) => {
                        parts.push(Part::Quoted(self.take().into_iter().collect()))
                    }
                    _ => push_literal(&mut parts, byte),
                },
                b'\'' if !context.is_quoted() => parts.push(Part::Quoted(self.text_until(b'\'', false)?)),
                b'"' if context != Context::Document => parts.push(self.double_quoted()?),
                b'`' => parts.push(self.backquoted(context == Context::DoubleQuotes)?),
                b'$' => match self.dollar(context)? {
                    Some(part) => parts.push(part),
                    None => push_literal(&mut parts, byte),
                },
                _ => {
                    if context == Context::Command
                        && (byte == b'{' || !braces.is_empty() && b",}".contains(&byte))
                    {
                        braces.push(self.at - 1 - start);
                    }
                    push_literal(&mut parts, byte);
                }
            }
        }
        let source = self.source[start..self.at].to_vec();
        // bash's message quotes all of the word.
        for part in &mut parts {
            if let Part::Bad(shown) = part {
                shown.clone_from(&source);
            }
        }
        Ok(Word { parts, source, braces })
    }

    pub(super) fn unmatched(&self, close: u8, opened_on: u32) -> Box<SyntaxError> {
        let mut error = self.error(Problem::Unmatched(close));
        if !self.dialect.dash {
            error.line = opened_on;
        }
        error
    }

    /// The text before `close`, as written.
    fn text_until(&mut self, close: u8, escapes: bool) -> Parsed<Bytes> {
        let (start, line) = (self.at, self.line);
        loop {
            match self.take() {
                None => return Err(self.unmatched(close, line)),
                Some(b'\\') if escapes => drop(self.take()),
                Some(byte) if byte == close => return Ok(self.source[start..self.at - 1].to_vec()),
                Some(_) => {}
            }
        }
    }

    fn double_quoted(&mut self) -> Parsed<Part> {
        let line = self.line;
        let word = self.word_in(Context::DoubleQuotes)?;
        if self.eat("\"") { Ok(Part::DoubleQuoted(word.parts)) } else { Err(self.unmatched(b'"', line)) }
    }

    fn backquoted(&mut self, in_double_quotes: bool) -> Parsed<Part> {
        let mut written = self.text_until(b'`', true)?.into_iter().peekable();
        let mut text = Vec::new();
        while let Some(byte) = written.next() {
            let escaped =
                |next: &u8| byte == b'\\' && (b"$`\\".contains(next) || in_double_quotes && *next == b'"');
            text.push(written.next_if(escaped).unwrap_or(byte));
        }
        Ok(Part::Backquoted(text))
    }

    /// What follows a `$`, or none if it stands for itself.
    fn dollar(&mut self, context: Context) -> Parsed<Option<Part>> {
        let bash = !self.dialect.dash;
        let quotes = bash && (!context.is_quoted() || context == Context::QuotedInner);
        Ok(Some(if let Some(expression) = self.double_parentheses()? {
            Part::Arithmetic(expression)
        } else if self.eat("(") {
            Part::Command(self.substituted_list()?)
        } else if self.eat("{") {
            self.braced_parameter(context.is_quoted())?
        } else if bash && self.eat("[") {
            let expression = self.word_in(Context::Arithmetic(b"]"))?;
            if !self.eat("]") {
                return Err(self.unmatched(b']', self.line));
            }
            Part::Arithmetic(expression)
        } else if quotes && self.eat("'") {
            let mut text = Vec::new();
            unescape(&self.text_until(b'\'', true)?, Escapes::Dollar, &mut text);
            text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
            Part::Quoted(text)
        } else if quotes && self.eat("\"") {
            self.double_quoted()?
        } else {
            return Ok(self.plain_parameter());
        }))
    }

    /// `((expression))`, or none if the parentheses are not there or turn out to be subshells.
    pub(super) fn double_parentheses(&mut self) -> Parsed<Option<Word>> {
        let before = (self.at, self.line);
        if !self.eat("((") {
            return Ok(None);
        }
        match self.word_in(Context::Arithmetic(b")")) {
            Ok(expression) if self.eat("))") => return Ok(Some(expression)),
            Ok(_) if self.peek().is_none() => return Err(self.unmatched(b')', before.1)),
            _ => (self.at, self.line) = before,
        }
        Ok(None)
    }

    /// `[subscript]`, if it comes next.
    pub(super) fn subscript(&mut self) -> Option<Word> {
        let before = (self.at, self.line);
        if !self.dialect.dash
            && self.eat("[")
            && let Ok(word) = self.word_in(Context::Inner(b"]"))
            && self.eat("]")
        {
            return Some(word);
        }
        (self.at, self.line) = before;
        None
    }

    /// True for `+=` and false for `=`.
    fn equals_sign(&mut self) -> Option<bool> {
        let append = !self.dialect.dash && self.eat("+=");
        (append || self.eat("=")).then_some(append)
    }

    pub(super) fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let before = (self.at, self.line);
        let Some(name) = self.name() else { return Ok(None) };
        let subscript = self.subscript();
        let Some(append) = self.equals_sign() else {
            (self.at, self.line) = before;
            return Ok(None);
        };
        let value = match !self.dialect.dash && self.peek() == Some(b'(') {
            true => Assigned::Array(self.elements().map_err(|error| error.within(Construct::Array))?),
            false => Assigned::Scalar(self.word()?),
        };
        Ok(Some(Assignment {
            name,
            subscript,
            append,
            value,
            source: self.source[before.0..self.at].to_vec(),
        }))
    }

    /// `(a b [key]=c)`.
    pub fn elements(&mut self) -> Parsed<Vec<Element>> {
        let (mut elements, line) = (Vec::new(), self.line);
        self.eat("(");
        loop {
            self.skip_lines();
            if self.eat(")") {
                return Ok(elements);
            }
            if !self.at_word() {
                return Err(if self.peek().is_none() {
                    self.unmatched(b')', line)
                } else {
                    self.unexpected(None)
                });
            }
            let before = (self.at, self.line);
            let (key, append) = match self.subscript().and_then(|key| Some((key, self.equals_sign()?))) {
                Some((key, append)) => (Some(key), append),
                None => {
                    (self.at, self.line) = before;
                    (None, false)
                }
            };
            elements.push(Element { key, append, value: self.word()? });
        }
    }
}
