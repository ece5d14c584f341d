//! From words to arguments: braces, tildes, substitutions, field splitting and globs.

mod arithmetic;
mod braces;
mod fields;
mod glob;
mod parameter;
mod pattern;
mod regex;

pub use fields::{is_separator, is_space};
pub use pattern::Pattern;

use crate::state::{Item, Opt, Shell, Stop};
use crate::syntax::{Assigned, Assignment, Element, Parser, Part, Word};
use crate::text::{Bytes, as_name, escape, join, number, split_once};
use fields::{Field, Fields};
use pattern::Rules;

/// How the plain text of a word is treated.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plain,
    /// A tilde also counts after each colon.
    Assignment,
    /// The word in an unquoted `${x:-word}`, which is split like the value it replaces.
    Substituted,
    Quoted,
}

impl Shell {
    pub fn separators(&self) -> &[u8] {
        self.setting("IFS").unwrap_or(b" \t\n")
    }

    pub fn expand_words(&mut self, words: &[Word]) -> Result<Vec<Bytes>, Stop> {
        let mut out = Vec::with_capacity(words.len());
        let mut arrays = Vec::new();
        for word in words {
            match &word.parts[..] {
                [Part::Assignment(assignment)] => {
                    arrays.extend(
                        self.expand_declaration(assignment, &mut out)?.map(|items| (out.len() - 1, items)),
                    );
                }
                _ => self.expand_word(word, &mut out)?,
            }
        }
        self.array_arguments = arrays;
        Ok(out)
    }

    /// Adds an argument such as `name=value`, and returns the items if the value is an array.
    fn expand_declaration(
        &mut self,
        from: &Assignment,
        out: &mut Vec<Bytes>,
    ) -> Result<Option<Vec<Item>>, Stop> {
        let subscript = from.subscript.as_ref().map(|word| join!("[", word.source, "]")).unwrap_or_default();
        let head = join!(from.name, subscript, if from.append { "+=" } else { "=" });
        let (value, items) = match &from.value {
            Assigned::Scalar(word) => (self.expand_assigned(word)?, None),
            Assigned::Array(elements) => (Vec::new(), Some(self.expand_elements(elements)?)),
        };
        out.push(join!(head, value));
        Ok(items)
    }

    pub fn expand_elements(&mut self, elements: &[Element]) -> Result<Vec<Item>, Stop> {
        let mut items = Vec::new();
        for Element { key, append, value } in elements {
            if let Some(key) = key {
                let key = Some(self.expand_text(key)?);
                items.push(Item { key, append: *append, value: self.expand_assigned(value)? });
            } else {
                let mut values = Vec::new();
                self.expand_word(value, &mut values)?;
                items.extend(values.into_iter().map(|value| Item { key: None, append: false, value }));
            }
        }
        Ok(items)
    }

    pub fn expand_word(&mut self, word: &Word, out: &mut Vec<Bytes>) -> Result<(), Stop> {
        let has_braces = !word.braces.is_empty() && !self.dash && self.options.has(Opt::BRACEEXPAND);
        let Some(sources) = has_braces.then(|| braces::expand(word)).flatten() else {
            return self.expand_fields(word, out);
        };
        for source in sources {
            match Parser::new(source.clone(), self.line, self.dialect()).word() {
                Ok(word) => self.expand_fields(&word, out)?,
                Err(_) => out.push(source),
            }
        }
        Ok(())
    }

    fn expand_fields(&mut self, word: &Word, out: &mut Vec<Bytes>) -> Result<(), Stop> {
        if let Some(text) = word.literal().filter(|text| !text.iter().any(|byte| b"*?[(~".contains(byte))) {
            out.push(text.to_vec());
            return Ok(());
        }
        let mut fields = Fields::default();
        self.expand_parts(&word.parts, Mode::Plain, &mut fields)?;
        for field in fields.finish() {
            let is_pattern = field.may_be_pattern && field.text != b"[" && !self.options.has(Opt::NOGLOB);
            match is_pattern.then(|| self.glob(&field.escaped(pattern::SPECIAL))).flatten() {
                Some(paths) if paths.is_empty() && self.options.has(Opt::FAILGLOB) => {
                    return Err(self.fail(join!("no match: ", field.text)));
                }
                Some(paths) if !paths.is_empty() || self.options.has(Opt::NULLGLOB) => out.extend(paths),
                _ => out.push(field.text),
            }
        }
        Ok(())
    }

    fn expand_single(&mut self, parts: &[Part], mode: Mode) -> Result<Field, Stop> {
        let mut fields = Fields::single();
        self.expand_parts(parts, mode, &mut fields)?;
        Ok(fields.into_single())
    }

    /// One string, neither split nor globbed.
    pub fn expand_text(&mut self, word: &Word) -> Result<Bytes, Stop> {
        Ok(self.expand_single(&word.parts, Mode::Plain)?.text)
    }

    pub fn expand_assigned(&mut self, word: &Word) -> Result<Bytes, Stop> {
        Ok(self.expand_single(&word.parts, Mode::Assignment)?.text)
    }

    pub fn expand_document(&mut self, word: &Word) -> Result<Bytes, Stop> {
        Ok(self.expand_single(&word.parts, Mode::Quoted)?.text)
    }

    /// A subscript that arrives as text, as in `unset 'a[$key]'`.
    pub fn expand_subscript(&mut self, text: &[u8]) -> Result<Bytes, Stop> {
        if text.iter().any(|byte| b"$`'\"\\".contains(byte))
            && let Ok(word) = Parser::new(text.to_vec(), self.line, self.dialect()).whole_word()
        {
            return self.expand_text(&word);
        }
        Ok(text.to_vec())
    }

    /// The text of an arithmetic expression. What is substituted into a subscript stays one key.
    pub fn expand_arithmetic(&mut self, word: &Word) -> Result<Bytes, Stop> {
        let (mut text, mut brackets) = (Vec::new(), 0);
        let unquoted = word.parts.iter().flat_map(|part| match part {
            Part::DoubleQuoted(inner) => inner,
            _ => std::slice::from_ref(part),
        });
        for part in unquoted {
            if let Part::Literal(literal) = part {
                brackets += literal
                    .iter()
                    .map(|&byte| i32::from(byte == b'[') - i32::from(byte == b']'))
                    .sum::<i32>();
                text.extend(literal);
            } else {
                let value = self.expand_single(std::slice::from_ref(part), Mode::Quoted)?.text;
                text.extend(if brackets > 0 { escape(&value, b"$`'\"\\[]") } else { value });
            }
        }
        Ok(text)
    }

    pub fn evaluate_word(&mut self, word: &Word) -> Result<i64, Stop> {
        let text = self.expand_arithmetic(word)?;
        self.arithmetic(&text)
    }

    /// The source of a pattern, in which quoted text matches only itself.
    pub fn expand_pattern(&mut self, word: &Word) -> Result<Bytes, Stop> {
        Ok(self.expand_single(&word.parts, Mode::Plain)?.escaped(pattern::SPECIAL))
    }

    pub fn pattern(&self, source: &[u8], extended: bool) -> Pattern {
        let extended = extended || self.options.has(Opt::EXTGLOB);
        Pattern::new(
            source,
            Rules { extended, ignore_case: self.options.has(Opt::NOCASEMATCH), utf8: self.utf8() },
        )
    }

    fn expand_parts(&mut self, parts: &[Part], mode: Mode, fields: &mut Fields) -> Result<(), Stop> {
        let quoted = mode == Mode::Quoted;
        for (index, part) in parts.iter().enumerate() {
            let value = match part {
                Part::Literal(text) => {
                    self.expand_literal(text, mode, (index == 0, index + 1 == parts.len()), fields);
                    continue;
                }
                Part::DoubleQuoted(inner) if !inner.is_empty() => {
                    self.expand_parts(inner, Mode::Quoted, fields)?;
                    continue;
                }
                Part::Parameter(parameter) => {
                    self.expand_parameter(parameter, quoted, fields)?;
                    continue;
                }
                Part::DoubleQuoted(_) => {
                    fields.push(b"", true);
                    continue;
                }
                Part::Quoted(text) => {
                    fields.push(text, true);
                    continue;
                }
                Part::Command(list) => self.substitute_command(list)?,
                Part::Backquoted(source) => self.capture(|shell| shell.run_backquoted(source))?,
                Part::Arithmetic(expression) => number(self.evaluate_word(expression)?),
                Part::Process { writes, body } => self.substitute_process(body, *writes)?,
                Part::Assignment(assignment) => assignment.source.clone(),
                Part::Bad(_) if self.dash => return Err(self.fail("Bad substitution")),
                Part::Bad(source) => return Err(self.fail(join!(source, ": bad substitution"))),
            };
            self.push_value(&value, quoted, fields);
        }
        Ok(())
    }

    fn push_value(&self, value: &[u8], quoted: bool, fields: &mut Fields) {
        if quoted || fields.single {
            fields.push(value, quoted)
        } else {
            fields.push_split(value, self.separators())
        }
    }

    /// Adds plain text, with its tildes. `first` and `last` say where it stands in its word.
    fn expand_literal(&self, mut text: &[u8], mode: Mode, (first, last): (bool, bool), fields: &mut Fields) {
        let push = |text: &[u8], fields: &mut Fields| match mode {
            Mode::Substituted => self.push_value(text, false, fields),
            _ => fields.push(text, mode == Mode::Quoted),
        };
        if mode == Mode::Quoted || !text.contains(&b'~') {
            return push(text, fields);
        }
        let mut after_colons = mode == Mode::Assignment;
        if first
            && mode == Mode::Plain
            && !self.dash
            && let Some((name, value)) = split_once(text, b'=').filter(|pair| as_name(pair.0).is_some())
        {
            push(&join!(name, "="), fields);
            (text, after_colons) = (value, true);
        }
        for (index, mut piece) in text.split_inclusive(|&byte| after_colons && byte == b':').enumerate() {
            let end = piece.iter().position(|byte| b"/:".contains(byte)).or(last.then_some(piece.len()));
            if let Some(end) = end.filter(|_| first || index > 0)
                && let Some(directory) = self.tilde(&piece[..end])
            {
                fields.push(directory, true);
                piece = &piece[end..];
            }
            push(piece, fields);
        }
    }

    fn tilde(&self, prefix: &[u8]) -> Option<&[u8]> {
        match prefix {
            b"~" => self.setting("HOME"),
            b"~+" => self.setting("PWD"),
            b"~-" => self.setting("OLDPWD"),
            b"~root" => Some(b"/root"),
            _ => None,
        }
    }
}
