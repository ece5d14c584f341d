//! Shell patterns. Matching carries the set of reachable positions along, so it never backtracks.

use std::collections::BTreeSet;

use crate::text::{Bytes, char_in_case, first_char, last_char};

/// The bytes to escape so that text matches only itself.
pub const SPECIAL: &[u8] = b"\\*?[]()|!^-+@";

#[derive(Clone, Copy)]
pub struct Rules {
    pub extended: bool,
    pub ignore_case: bool,
    pub utf8: bool,
}

enum Token {
    Char(u32),
    Any,
    Star,
    Set {
        negated: bool,
        members: Vec<Member>,
    },
    /// `@(a|b)` and its kin, with the leading sign.
    Group(u8, Vec<Vec<Token>>),
}

enum Member {
    Range(u32, u32),
    Class(Bytes),
}

pub struct Pattern {
    tokens: Vec<Token>,
    rules: Rules,
}

/// Text read from one of its ends. Positions count the bytes from that end.
#[derive(Clone, Copy)]
struct View<'a> {
    text: &'a [u8],
    backward: bool,
    utf8: bool,
}

impl View<'_> {
    fn step(self, at: usize) -> Option<(u32, usize)> {
        let (code, width) = match self.backward {
            _ if at == self.text.len() => return None,
            true => last_char(&self.text[..self.text.len() - at], self.utf8),
            false => first_char(&self.text[at..], self.utf8),
        };
        Some((code, at + width))
    }

    fn positions_from(self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), move |&at| self.step(at).map(|step| step.1))
    }
}

impl Pattern {
    pub fn new(mut source: &[u8], rules: Rules) -> Self {
        Self { tokens: parse(&mut source, rules, false), rules }
    }

    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    pub fn is_literal(&self) -> bool {
        self.tokens.iter().all(|token| matches!(token, Token::Char(_)))
    }

    pub fn starts_with_star(&self) -> bool {
        matches!(self.tokens.first(), Some(Token::Star))
    }

    pub fn starts_with_dot(&self) -> bool {
        fn dotted(tokens: &[Token]) -> bool {
            match tokens.first() {
                Some(Token::Char(code)) => *code == u32::from(b'.'),
                Some(Token::Group(sign, choices)) => {
                    *sign != b'!' && choices.iter().any(|choice| dotted(choice))
                }
                _ => false,
            }
        }
        dotted(&self.tokens)
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        self.match_length(text, false, true) == Some(text.len())
    }

    /// The length of the shortest or longest match at the start of `text`, or at its end.
    pub fn match_length(&self, text: &[u8], at_end: bool, longest: bool) -> Option<usize> {
        let view = View { text, backward: at_end, utf8: self.rules.utf8 };
        let lengths = self.advance(&self.tokens, view, vec![0]);
        if longest { lengths.last().copied() } else { lengths.first().copied() }
    }

    /// Where `tokens` can end when they start at one of `positions`. Both are in ascending order.
    fn advance(&self, tokens: &[Token], view: View, mut positions: Vec<usize>) -> Vec<usize> {
        for index in 0..tokens.len() {
            let Some(&first) = positions.first() else { break };
            match &tokens[if view.backward { tokens.len() - 1 - index } else { index }] {
                Token::Star => positions = view.positions_from(first).collect(),
                Token::Group(sign, choices) => {
                    positions = self.advance_group(*sign, choices, view, positions)
                }
                token => positions.retain_mut(|at| match view.step(*at) {
                    Some((code, next)) if self.accepts(token, code) => {
                        *at = next;
                        true
                    }
                    _ => false,
                }),
            }
        }
        positions
    }

    fn advance_group(
        &self,
        sign: u8,
        choices: &[Vec<Token>],
        view: View,
        mut starts: Vec<usize>,
    ) -> Vec<usize> {
        let once = |starts: &[usize]| -> BTreeSet<usize> {
            choices.iter().flat_map(|choice| self.advance(choice, view, starts.to_vec())).collect()
        };
        let mut ends = BTreeSet::new();
        if matches!(sign, b'?' | b'*') {
            ends.extend(&starts);
        }
        match sign {
            b'!' => {
                for start in starts {
                    let excluded = once(&[start]);
                    ends.extend(view.positions_from(start).filter(|end| !excluded.contains(end)));
                }
            }
            b'@' | b'?' => ends.extend(once(&starts)),
            _ => {
                while !starts.is_empty() {
                    starts = once(&starts).into_iter().filter(|&end| ends.insert(end)).collect();
                }
            }
        }
        ends.into_iter().collect()
    }

    fn accepts(&self, token: &Token, code: u32) -> bool {
        let within = |low: u32, high: u32| {
            let range = low..=high;
            range.contains(&code)
                || self.rules.ignore_case
                    && [true, false].iter().any(|&up| range.contains(&char_in_case(code, up)))
        };
        match token {
            Token::Char(expected) => within(*expected, *expected),
            Token::Set { negated, members } => {
                let has = |member: &Member| match member {
                    Member::Range(low, high) => within(*low, *high),
                    Member::Class(name) => char::from_u32(code).is_some_and(|letter| in_class(name, letter)),
                };
                members.iter().any(has) != *negated
            }
            Token::Any | Token::Star | Token::Group(..) => true,
        }
    }
}

fn in_class(name: &[u8], letter: char) -> bool {
    let space = letter.is_whitespace() && !matches!(letter, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}');
    match name {
        b"alnum" => letter.is_alphanumeric(),
        b"alpha" => letter.is_alphabetic(),
        b"ascii" => letter.is_ascii(),
        b"blank" => letter == '\t' || space && !letter.is_control(),
        b"cntrl" => letter.is_control(),
        b"digit" => letter.is_ascii_digit(),
        b"graph" => !letter.is_control() && !space,
        b"lower" => letter.is_lowercase(),
        b"print" => !letter.is_control(),
        b"punct" => !letter.is_control() && !space && !letter.is_alphanumeric(),
        b"space" => space,
        b"upper" => letter.is_uppercase(),
        b"word" => letter.is_alphanumeric() || letter == '_',
        b"xdigit" => letter.is_ascii_hexdigit(),
        _ => false,
    }
}

fn parse(source: &mut &[u8], rules: Rules, in_group: bool) -> Vec<Token> {
    let mut tokens = Vec::new();
    while let Some(&byte) = source.first() {
        if in_group && matches!(byte, b'|' | b')') {
            break;
        }
        let bracketed = match source {
            [b'?' | b'*' | b'+' | b'@' | b'!', b'(', rest @ ..] if rules.extended => {
                parse_group(byte, rest, rules)
            }
            [b'[', rest @ ..] => parse_set(rest, rules.utf8),
            [b'*', rest @ ..] => Some((Token::Star, rest)),
            [b'?', rest @ ..] => Some((Token::Any, rest)),
            _ => None,
        };
        tokens.push(match bracketed {
            Some((token, rest)) => {
                *source = rest;
                token
            }
            None => Token::Char(take_char(source, rules.utf8)),
        });
    }
    tokens
}

fn take_char(source: &mut &[u8], utf8: bool) -> u32 {
    if matches!(source, [b'\\', _, ..]) {
        *source = &source[1..];
    }
    let (code, width) = first_char(source, utf8);
    *source = &source[width..];
    code
}

fn parse_group(sign: u8, mut source: &[u8], rules: Rules) -> Option<(Token, &[u8])> {
    let mut choices = Vec::new();
    loop {
        choices.push(parse(&mut source, rules, true));
        if *source.split_off_first()? == b')' {
            return Some((Token::Group(sign, choices), source));
        }
    }
}

fn parse_set(mut source: &[u8], utf8: bool) -> Option<(Token, &[u8])> {
    let negated = matches!(source.first()?, b'!' | b'^');
    source = &source[usize::from(negated)..];
    let mut members = Vec::new();
    loop {
        if *source.first()? == b']' && !members.is_empty() {
            return Some((Token::Set { negated, members }, &source[1..]));
        }
        if let Some(rest) = source.strip_prefix(b"[:")
            && let Some(end) = rest.windows(2).position(|pair| pair == b":]")
        {
            members.push(Member::Class(rest[..end].to_vec()));
            source = &rest[end + 2..];
            continue;
        }
        let low = take_char(&mut source, utf8);
        let mut high = low;
        if matches!(source, [b'-', next, ..] if *next != b']') {
            source = &source[1..];
            high = take_char(&mut source, utf8);
        }
        members.push(Member::Range(low, high));
    }
}
