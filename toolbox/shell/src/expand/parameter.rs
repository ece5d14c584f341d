//! `$name` and `${...}`.

use std::rc::Rc;

use super::Mode;
use super::fields::Fields;
use super::pattern::{Pattern, Rules};
use crate::state::{Opt, Shell, Stop, Target, Variable, split_reference};
use crate::syntax::{Operation, Parameter, ReplaceScope, Word};
use crate::text::{
    self, Bytes, Escapes, always_quoted, char_count, chars, first_char, in_case, join, number,
};

/// What a parameter refers to.
enum Source<'a> {
    Special(Option<Bytes>),
    Element(Target<'a>),
    /// `star` joins the items in double quotes, where `@` keeps them apart.
    Positional {
        star: bool,
    },
    Array {
        name: String,
        variable: Rc<Variable>,
        star: bool,
    },
}

enum Found {
    One(Option<Bytes>),
    Many { items: Vec<Bytes>, star: bool },
}

impl Found {
    fn map(self, mut change: impl FnMut(&[u8]) -> Bytes) -> Self {
        match self {
            Self::One(text) => Self::One(text.map(|text| change(&text))),
            Self::Many { items, star } => {
                Self::Many { items: items.iter().map(|item| change(item)).collect(), star }
            }
        }
    }
}

fn label(parameter: &Parameter) -> Bytes {
    let subscript = parameter.subscript.as_ref().map(|word| join!("[", word.source, "]"));
    join!(if parameter.indirect { "!" } else { "" }, parameter.name, subscript.unwrap_or_default())
}

impl Shell {
    pub(super) fn expand_parameter(
        &mut self,
        from: &Parameter,
        quoted: bool,
        out: &mut Fields,
    ) -> Result<(), Stop> {
        let source = self.source_of(from)?;
        let counts_element = matches!(from.operation, Operation::Length) && from.subscript.is_some();
        if counts_element {
            let name = self.resolve(&from.name)?.name;
            if self.options.has(Opt::NOUNSET) && !self.is_assigned_array(&name) {
                return Err(self.fail(join!(from.name, ": unbound variable")));
            }
        }
        let mut found = match (&from.operation, &source) {
            (Operation::Names { star }, _) => {
                let names = self.visible_variables().into_keys().filter(|name| name.starts_with(&from.name));
                Found::Many { items: names.map(|name| name.as_bytes().to_vec()).collect(), star: *star }
            }
            (_, Source::Array { variable, star, .. }) if from.indirect && from.subscript.is_some() => {
                Found::Many { items: variable.value.keys(), star: *star }
            }
            (Operation::Length, Source::Array { variable, .. }) => {
                Found::One(Some(number(variable.value.count())))
            }
            (Operation::Length, Source::Positional { .. }) => Found::One(Some(number(self.positional.len()))),
            (Operation::Slice { offset, length }, _) => self.slice(&source, offset, length.as_ref())?,
            (Operation::Transform(letter @ (b'a' | b'A')), _) => Found::One(self.describe(&source, *letter)),
            (Operation::Length, _) => self.values(&source).map(|text| number(char_count(text, self.utf8()))),
            _ => self.values(&source),
        };
        if let Operation::Default { sign, colon, word } = &from.operation {
            let missing = match &found {
                Found::One(text) => text.as_ref().is_none_or(|text| *colon && text.is_empty()),
                Found::Many { items, .. } => {
                    items.is_empty() || *colon && items.len() == 1 && items[0].is_empty()
                }
            };
            match (sign, missing) {
                (b'-', true) | (b'+', false) => {
                    if quoted && word.parts.is_empty() {
                        out.push(b"", true);
                    }
                    return self.expand_parts(
                        &word.parts,
                        if quoted { Mode::Quoted } else { Mode::Substituted },
                        out,
                    );
                }
                (b'=', true) => {
                    let Source::Element(target) = source else {
                        return Err(self.fail(join!("$", from.name, ": cannot assign in this way")));
                    };
                    let text = self.expand_text(word)?;
                    self.assign(target.clone(), text, false)?;
                    found = Found::One(self.get(&target));
                }
                (b'?', true) => {
                    let message = match (word.parts.is_empty(), colon) {
                        (false, _) => self.expand_text(word)?,
                        (true, false) => join!("parameter not set"),
                        (true, true) if self.dash => join!("parameter not set or null"),
                        (true, true) => join!("parameter null or not set"),
                    };
                    return Err(self.fatal(join!(label(from), ": ", message)));
                }
                _ => {}
            }
        } else if matches!(found, Found::One(None)) && self.options.has(Opt::NOUNSET) && !counts_element {
            let positional = from.name.starts_with(|first: char| first.is_ascii_digit() || first == '!');
            return Err(self.unbound(&join!(
                if positional && !from.braced && !self.dash { "$" } else { "" },
                label(from)
            )));
        } else if matches!((&from.operation, &found), (Operation::Length, Found::One(None))) {
            found = Found::One(Some(number(0)));
        }
        match self.rewrite(found, &from.operation)? {
            Found::One(text) => self.push_value(&text.unwrap_or_default(), quoted, out),
            Found::Many { items, star } => self.push_items(&items, star, quoted, out),
        }
        Ok(())
    }

    pub(super) fn unbound(&self, name: &[u8]) -> Stop {
        self.fatal(join!(name, if self.dash { ": parameter not set" } else { ": unbound variable" }))
    }

    fn push_items(&self, items: &[Bytes], star: bool, quoted: bool, out: &mut Fields) {
        let separator = chars(self.separators(), true).next().unwrap_or_default();
        if out.single || star && quoted {
            return out.push(&items.join(if star { separator } else { b" " }), quoted);
        }
        // bash joins them and splits again, so empty items count when the separator is not white space.
        if !quoted && !separator.is_empty() && !self.dash {
            return self.push_value(&items.join(separator), false, out);
        }
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                out.end_field();
            }
            self.push_value(item, quoted, out);
        }
    }

    fn source_of<'a>(&mut self, parameter: &'a Parameter) -> Result<Source<'a>, Stop> {
        let whole =
            parameter.subscript.as_ref().and_then(Word::literal).filter(|text| matches!(*text, b"@" | b"*"));
        let subscript = parameter.subscript.as_ref().map(|word| self.expand_text(word)).transpose()?;
        let source = self.source_named(&parameter.name, subscript, whole.is_some())?;
        if !parameter.indirect || whole.is_some() || matches!(parameter.operation, Operation::Names { .. }) {
            return Ok(source);
        }
        if let Some(reference) = self.stored(&parameter.name).filter(|variable| variable.reference) {
            return Ok(Source::Special(reference.value.get(None).cloned()));
        }
        let Found::One(Some(text)) = self.values(&source) else {
            return Err(self.fail(join!(parameter.name, ": invalid indirect expansion")));
        };
        let special = text.len() == 1 && b"@*#?-$!".contains(&text[0]) || text::integer(&text).is_some();
        let special = str::from_utf8(&text).ok().filter(|_| special).map(|name| (name, None));
        let Some((name, subscript)) = special.or(split_reference(&text)) else {
            return Err(self.fail(join!(text, ": invalid variable name")));
        };
        let whole = matches!(subscript, Some(b"@" | b"*"));
        let subscript = subscript.map(|subscript| self.expand_subscript(subscript)).transpose()?;
        Ok(match self.source_named(name, subscript, whole)? {
            Source::Element(Target { name, key }) => {
                Source::Element(Target { name: name.into_owned().into(), key })
            }
            Source::Special(text) => Source::Special(text),
            Source::Positional { star } => Source::Positional { star },
            Source::Array { name, variable, star } => Source::Array { name, variable, star },
        })
    }

    fn source_named<'a>(
        &mut self,
        name: &'a str,
        subscript: Option<Bytes>,
        whole: bool,
    ) -> Result<Source<'a>, Stop> {
        Ok(Source::Special(match name.as_bytes() {
            b"@" | b"*" => return Ok(Source::Positional { star: name == "*" }),
            b"#" => Some(number(self.positional.len())),
            b"?" => Some(number(self.status)),
            b"$" => Some(number(self.pid)),
            b"!" => self.last_job.map(number),
            b"-" => {
                Some(join!(self.options.letters(), if self.from_argument && !self.dash { "c" } else { "" }))
            }
            [b'0'..=b'9', ..] => match name.parse::<usize>() {
                Ok(0) => Some(self.name.clone()),
                position => position.ok().and_then(|position| self.positional.get(position - 1)).cloned(),
            },
            _ if whole => {
                let name = self.resolve(name)?.name.into_owned();
                let variable = self.variable(&name).unwrap_or_default();
                return Ok(Source::Array {
                    name,
                    variable,
                    star: subscript.is_some_and(|text| text == b"*"),
                });
            }
            _ => {
                let target = self.target(name, subscript)?;
                if target.has_bad_key() {
                    self.report(join!(name, ": bad array subscript"));
                }
                return Ok(Source::Element(target));
            }
        }))
    }

    fn values(&self, source: &Source) -> Found {
        match source {
            Source::Special(text) => Found::One(text.clone()),
            Source::Element(target) => Found::One(self.get(target)),
            Source::Positional { star } => {
                Found::Many { items: self.positional.iter().cloned().collect(), star: *star }
            }
            Source::Array { variable, star, .. } => {
                Found::Many { items: variable.value.values(), star: *star }
            }
        }
    }

    /// `${name@a}` and `${name@A}`.
    fn describe(&self, source: &Source, letter: u8) -> Option<Bytes> {
        let name = match source {
            Source::Element(target) => &*target.name,
            Source::Array { name, .. } => name,
            Source::Special(_) | Source::Positional { .. } => return Some(Vec::new()),
        };
        let variable = self.variable(name)?;
        let letters = variable.letters();
        Some(match source {
            _ if letter == b'a' => letters,
            Source::Array { .. } => variable.declaration(name),
            _ => {
                let command = if letters.is_empty() { letters } else { join!("declare -", letters, " ") };
                join!(command, name, "=", always_quoted(variable.value.get(None)?))
            }
        })
    }

    fn slice(&mut self, source: &Source, offset: &Word, length_word: Option<&Word>) -> Result<Found, Stop> {
        let offset = self.evaluate_word(offset)?;
        let length = length_word.map(|word| self.evaluate_word(word)).transpose()?;
        let start = |end: i64| {
            Some(if offset < 0 { end + offset } else { offset }).filter(|at| (0..=end).contains(at))
        };
        let negative = || {
            let written = length_word.map(|word| &word.source[..]).unwrap_or_default();
            self.fail(join!(written, ": substring expression < 0"))
        };
        let most = || {
            length.map_or(Ok(usize::MAX), |length| match length {
                ..0 => Err(negative()),
                _ => Ok(usize::try_from(length).unwrap_or(usize::MAX)),
            })
        };
        Ok(match source {
            Source::Positional { star } => {
                let all = std::iter::once(&self.name).chain(self.positional.iter());
                let skipped = start(self.positional.len() as i64 + 1).map_or(usize::MAX, |at| at as usize);
                Found::Many { items: all.skip(skipped).take(most()?).cloned().collect(), star: *star }
            }
            Source::Array { variable, star, .. } => {
                let most = most()?;
                let items = start(variable.value.end()).map(|at| variable.value.values_from(at, most));
                Found::Many { items: items.unwrap_or_default(), star: *star }
            }
            Source::Special(_) | Source::Element(_) => {
                let Found::One(Some(text)) = self.values(source) else { return Ok(Found::One(None)) };
                let utf8 = !text.is_ascii() && self.utf8();
                let count = char_count(&text, utf8) as i64;
                let Some(start) = start(count) else { return Ok(Found::One(Some(Vec::new()))) };
                let end = length
                    .map_or(count, |n| if n < 0 { count + n } else { start.saturating_add(n).min(count) });
                if end < start {
                    return Err(negative());
                }
                let byte = |at: i64| match utf8 {
                    true => chars(&text, true).take(at as usize).map(<[u8]>::len).sum(),
                    false => at as usize,
                };
                Found::One(Some(text[byte(start)..byte(end)].to_vec()))
            }
        })
    }

    /// The operations that change each value by itself.
    fn rewrite(&mut self, found: Found, operation: &Operation) -> Result<Found, Stop> {
        Ok(match operation {
            Operation::Trim { suffix, longest, pattern } => {
                let rules =
                    Rules { extended: self.options.has(Opt::EXTGLOB), ignore_case: false, utf8: self.utf8() };
                let pattern = Pattern::new(&self.expand_pattern(pattern)?, rules);
                found.map(|text| {
                    let length = pattern.match_length(text, *suffix, *longest).unwrap_or(0);
                    if *suffix { &text[..text.len() - length] } else { &text[length..] }.to_vec()
                })
            }
            Operation::Replace { scope, pattern, with } => {
                let pattern = self.expand_pattern(pattern)?;
                let pattern = self.pattern(&pattern, false);
                let with = self.expand_single(&with.parts, Mode::Plain)?;
                let pieces = match self.options.has(Opt::PATSUB_REPLACEMENT) {
                    true => split_at_ampersands(&with.escaped(b"\\&")),
                    false => vec![with.text],
                };
                found.map(|text| replace(text, &pattern, *scope, &pieces, self.utf8()))
            }
            Operation::Case { sign, all, pattern } => {
                let pattern = self.expand_pattern(pattern)?;
                let (pattern, utf8) = (self.pattern(&pattern, false), self.utf8());
                found.map(|text| {
                    let mut out = Vec::with_capacity(text.len());
                    for letter in chars(text, utf8) {
                        if (*all || out.is_empty()) && (pattern.is_empty() || pattern.matches(letter)) {
                            let upper =
                                *sign == b'^' || *sign == b'~' && in_case(letter, true, utf8) != letter;
                            out.extend(in_case(letter, upper, utf8));
                        } else {
                            out.extend(letter);
                        }
                    }
                    out
                })
            }
            Operation::Transform(letter @ (b'P' | b'K' | b'k')) => {
                self.gap(join!("${name@", [*letter], "}"));
                return Err(Stop::Abort);
            }
            Operation::Transform(letter) => found.map(|text| transform(text, *letter, self.utf8())),
            _ => found,
        })
    }
}

fn transform(text: &[u8], letter: u8, utf8: bool) -> Bytes {
    match letter {
        b'Q' => always_quoted(text),
        b'U' | b'L' => in_case(text, letter == b'U', utf8),
        b'u' if !text.is_empty() => {
            let (first, rest) = text.split_at(first_char(text, utf8).1);
            join!(in_case(first, true, utf8), rest)
        }
        b'E' => {
            let mut out = Vec::new();
            text::unescape(text, Escapes::Dollar, &mut out);
            out
        }
        _ => text.to_vec(),
    }
}

/// The text around each `&` of a replacement, which stands for the match.
fn split_at_ampersands(replacement: &[u8]) -> Vec<Bytes> {
    let (mut pieces, mut piece) = (Vec::new(), Vec::new());
    let mut bytes = replacement.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'&' => pieces.push(std::mem::take(&mut piece)),
            b'\\' => piece.push(bytes.next_if(|next| b"\\&".contains(next)).unwrap_or(byte)),
            _ => piece.push(byte),
        }
    }
    pieces.push(piece);
    pieces
}

fn replace(text: &[u8], pattern: &Pattern, scope: ReplaceScope, pieces: &[Bytes], utf8: bool) -> Bytes {
    if matches!(scope, ReplaceScope::Start | ReplaceScope::End) || text.is_empty() && !pattern.is_empty() {
        let Some(length) = pattern.match_length(text, scope == ReplaceScope::End, true) else {
            return text.to_vec();
        };
        let (head, tail) =
            text.split_at(if scope == ReplaceScope::End { text.len() - length } else { length });
        return if scope == ReplaceScope::End {
            join!(head, pieces.join(tail))
        } else {
            join!(pieces.join(head), tail)
        };
    }
    let (mut out, mut rest) = (Vec::with_capacity(text.len()), text);
    while !rest.is_empty() {
        match pattern.match_length(rest, false, true) {
            Some(length @ 1..) => {
                out.extend(pieces.join(&rest[..length]));
                rest = &rest[length..];
                if scope == ReplaceScope::First {
                    break;
                }
            }
            // It has just been tried against every later start too.
            _ if pattern.starts_with_star() => break,
            _ => out.extend(rest.split_off(..first_char(rest, utf8).1).unwrap_or_default()),
        }
    }
    out.extend(rest);
    out
}
