//! Parsing `$name` and `${...}`.

use super::parser::{Parsed, Parser};
use super::words::Context;
use super::{Operation, Parameter, Part, ReplaceScope, Word};

const TO_BRACE: Context = Context::Inner(b"}");

impl Parser {
    pub(super) fn plain_parameter(&mut self) -> Option<Part> {
        let name =
            self.name().or_else(|| self.one_of(b"@*#?-$!0123456789").map(|sign| char::from(sign).into()))?;
        let parameter =
            Parameter { name, subscript: None, indirect: false, braced: false, operation: Operation::Value };
        Some(Part::Parameter(Box::new(parameter)))
    }

    /// After `${`.
    pub(super) fn braced_parameter(&mut self, quoted: bool) -> Parsed<Part> {
        let (start, line) = (self.at, self.line);
        if let Some(parameter) = self.parameter(quoted)?
            && self.eat("}")
        {
            return Ok(Part::Parameter(Box::new(parameter)));
        }
        (self.at, self.line) = (start, line);
        self.word_in(TO_BRACE)?;
        if !self.eat("}") {
            return Err(self.unmatched(b'}', line));
        }
        Ok(Part::Bad(self.source[start - 2..self.at].to_vec()))
    }

    fn one_of(&mut self, signs: &[u8]) -> Option<u8> {
        self.peek().filter(|byte| signs.contains(byte)).and_then(|_| self.take())
    }

    fn parameter(&mut self, quoted: bool) -> Parsed<Option<Parameter>> {
        let prefixed = !matches!(self.rest().get(1), None | Some(b'}' | b':'));
        let length = prefixed && self.eat("#");
        let indirect = prefixed && !length && !self.dialect.dash && self.eat("!");
        let digits: String = std::iter::from_fn(|| self.one_of(b"0123456789")).map(char::from).collect();
        let name = Some(digits).filter(|digits| !digits.is_empty()).or_else(|| self.name());
        let Some(name) = name.or_else(|| self.one_of(b"@*#?-$!").map(|sign| char::from(sign).into())) else {
            return Ok(None);
        };
        let subscript = self.subscript();
        if subscript.as_ref().is_some_and(|word| word.source.is_empty()) {
            return Ok(None);
        }
        let operation = if length {
            Some(Operation::Length)
        } else if indirect && subscript.is_none() && matches!(self.rest(), [b'*' | b'@', b'}', ..]) {
            Some(Operation::Names { star: self.take() == Some(b'*') })
        } else {
            self.operation(quoted)?
        };
        Ok(operation.map(|operation| Parameter { name, subscript, indirect, braced: true, operation }))
    }

    fn operation(&mut self, quoted: bool) -> Parsed<Option<Operation>> {
        if self.peek() == Some(b'}') {
            return Ok(Some(Operation::Value));
        }
        let colon = self.eat(":");
        Ok(Some(if let Some(sign) = self.one_of(b"-=?+") {
            let word = self.word_in(if quoted { Context::QuotedInner } else { TO_BRACE })?;
            Operation::Default { sign, colon, word }
        } else if !colon && let Some(sign) = self.one_of(b"#%") {
            let longest = self.one_of(&[sign]).is_some();
            Operation::Trim { suffix: sign == b'%', longest, pattern: self.word_in(TO_BRACE)? }
        } else if self.dialect.dash || self.peek() == Some(b'}') {
            return Ok(None);
        } else if colon {
            let offset = self.word_in(Context::Arithmetic(b":}"))?;
            let length = if self.eat(":") { Some(self.word_in(Context::Arithmetic(b"}"))?) } else { None };
            Operation::Slice { offset, length }
        } else if self.eat("/") {
            self.replacement()?
        } else if let Some(sign) = self.one_of(b"^,~") {
            Operation::Case { sign, all: self.one_of(&[sign]).is_some(), pattern: self.word_in(TO_BRACE)? }
        } else if self.eat("@") {
            return Ok(self.one_of(b"QEPAKakUuL").map(Operation::Transform));
        } else {
            return Ok(None);
        }))
    }

    fn replacement(&mut self) -> Parsed<Operation> {
        let scope = match self.one_of(b"/#%") {
            Some(b'/') => ReplaceScope::All,
            Some(b'#') => ReplaceScope::Start,
            Some(_) => ReplaceScope::End,
            None => ReplaceScope::First,
        };
        // In `${x////_}` the third slash is the pattern.
        let slash = scope == ReplaceScope::All && self.eat("/");
        let mut pattern = self.word_in(Context::Inner(b"/}"))?;
        if slash {
            pattern.parts.insert(0, Part::Literal(vec![b'/']));
        }
        let with = if self.eat("/") { self.word_in(TO_BRACE)? } else { Word::default() };
        Ok(Operation::Replace { scope, pattern, with })
    }
}
