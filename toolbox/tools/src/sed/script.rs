//! Parses a sed script.

use std::collections::HashMap;

use program::pattern::{Flags, Pattern, Syntax};
use program::{die, exit, gap, text, warn};

/// The text of one `-e` or `-f`.
pub struct Part {
    pub text: Vec<u8>,
    pub file: Option<String>,
}

/// None stands for `//`, the last pattern that was used.
pub type Regex = Option<Box<Pattern>>;

pub enum Address {
    Line(u64),
    Last,
    Matching(Regex),
    /// `first~step`.
    Every(u64, u64),
    /// `,+count`.
    Following(u64),
    /// `,~multiple`.
    UpToMultiple(u64),
}

pub struct Command {
    pub from: Option<Address>,
    pub to: Option<Address>,
    pub negated: bool,
    pub action: Action,
}

pub enum Action {
    /// A command that takes no argument, by its letter.
    Plain(u8),
    /// `{`, and the index after its `}`.
    Block(usize),
    /// `b`, `t` or `T`, and the index to go to.
    Branch(u8, usize),
    /// `a`, `i` or `c`.
    Text(u8, Vec<u8>),
    /// `r`, `R`, `w` or `W`.
    File(u8, String),
    /// `q`, `Q` or `l`.
    Counted(u8, Option<u64>),
    Execute(Vec<u8>),
    Substitute(Substitution),
    Transliterate(Vec<(Vec<u8>, Vec<u8>)>),
}

#[derive(Default)]
pub struct Substitution {
    pub regex: Regex,
    pub replacement: Vec<Piece>,
    /// Which match to replace first, counting from 1.
    pub occurrence: u64,
    pub global: bool,
    pub prints: bool,
    pub executes: bool,
    pub file: Option<String>,
}

pub enum Piece {
    Text(Vec<u8>),
    Group(usize),
    /// `\U`, `\L`, `\E`, `\u` or `\l`.
    Case(u8),
}

#[derive(Default)]
struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    file: Option<&'a str>,
    expression: usize,
    is_extended: bool,
    commands: Vec<Command>,
    open_blocks: Vec<usize>,
    labels: HashMap<Vec<u8>, usize>,
    branches: Vec<(usize, Vec<u8>)>,
    /// Whether the text of an `a`, `i` or `c` goes on in the next part.
    text_continues: bool,
}

/// Ends the process if the script has an error.
pub fn parse(parts: &[Part], is_extended: bool) -> Vec<Command> {
    let mut parser = Parser { is_extended, ..Parser::default() };
    for part in parts {
        (parser.text, parser.at, parser.file) = (&part.text, 0, part.file.as_deref());
        parser.expression += usize::from(part.file.is_none());
        if parser.text_continues {
            let more = parser.read_text();
            if let Some(Command { action: Action::Text(_, text), .. }) = parser.commands.last_mut() {
                text.extend(more);
            }
        }
        while parser.skip(|byte| text::is_space(byte) || byte == b';').is_some() {
            parser.command();
        }
    }
    if !parser.open_blocks.is_empty() {
        parser.at = 0;
        parser.error("unmatched `{'");
    }
    for (index, label) in &parser.branches {
        let target = if label.is_empty() { Some(&usize::MAX) } else { parser.labels.get(label) };
        match (&mut parser.commands[*index].action, target) {
            (Action::Branch(_, to), Some(target)) => *to = *target,
            _ => {
                warn!("can't find label for jump to `{}'", text::from_bytes(label));
                exit(1);
            }
        }
    }
    parser.commands
}

/// Reads the escape after a backslash that stands for one byte, such as `\t` or `\x2C`.
fn byte_escape(bytes: &[u8]) -> Option<(u8, usize)> {
    let digits =
        |radix, most| text::leading_digits(&bytes[1..], radix, most).map(|(byte, length)| (byte, length + 1));
    match bytes.first()? {
        b'a' | b'f' | b'n' | b'r' | b't' | b'v' => text::c_escape(bytes),
        b'c' => bytes.get(1).map(|letter| (letter.to_ascii_uppercase() ^ 64, 2)),
        b'd' => digits(10, 3),
        b'o' => digits(8, 3),
        b'x' => digits(16, 2),
        _ => None,
    }
}

/// Resolves such escapes. Of any other, a regular expression keeps the backslash.
fn unescape(mut rest: &[u8], is_regex: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'\\' {
            bytes.push(byte);
        } else if let Some((byte, length)) = byte_escape(rest) {
            bytes.push(byte);
            rest = &rest[length..];
        } else {
            bytes.extend(is_regex.then_some(b'\\').iter().chain(rest.split_off_first()));
        }
    }
    bytes
}

fn replacement(mut rest: &[u8]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let Some(&first) = rest.split_off_first() {
        let (piece, length) = match (first, rest.first()) {
            (b'&', _) => (Piece::Group(0), 0),
            (b'\\', Some(digit @ b'0'..=b'9')) => (Piece::Group(usize::from(digit - b'0')), 1),
            (b'\\', Some(&case @ (b'U' | b'L' | b'E' | b'u' | b'l'))) => (Piece::Case(case), 1),
            (b'\\', Some(&next)) => byte_escape(rest)
                .map_or((Piece::Text(vec![next]), 1), |(byte, length)| (Piece::Text(vec![byte]), length)),
            _ => (Piece::Text(vec![first]), 0),
        };
        rest = &rest[length..];
        match (pieces.last_mut(), piece) {
            (Some(Piece::Text(text)), Piece::Text(more)) => text.extend(more),
            (_, piece) => pieces.push(piece),
        }
    }
    pieces
}

impl Parser<'_> {
    fn error(&self, message: &str) -> ! {
        match self.file {
            Some(file) => {
                let line = 1 + memchr::memchr_iter(b'\n', &self.text[..self.at]).count();
                die!("file {file} line {line}: {message}")
            }
            None => die!("-e expression #{}, char {}: {message}", self.expression, self.at),
        }
    }

    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn take(&mut self, byte: u8) -> bool {
        (self.peek() == Some(byte)).then(|| self.at += 1).is_some()
    }

    fn take_while(&mut self, predicate: impl Fn(u8) -> bool) -> &[u8] {
        let start = self.at;
        self.at += self.text[start..].iter().take_while(|&&byte| predicate(byte)).count();
        &self.text[start..self.at]
    }

    /// Skips bytes, and shows the one after them.
    fn skip(&mut self, predicate: impl Fn(u8) -> bool) -> Option<u8> {
        self.take_while(predicate);
        self.peek()
    }

    fn skip_blanks(&mut self) -> Option<u8> {
        self.skip(text::is_blank)
    }

    fn number(&mut self) -> Option<u64> {
        self.skip_blanks();
        text::from_bytes(self.take_while(|byte| byte.is_ascii_digit())).parse().ok()
    }

    fn rest_of_line(&mut self) -> Vec<u8> {
        self.skip_blanks();
        self.take_while(|byte| byte != b'\n').to_vec()
    }

    fn file_name(&mut self) -> String {
        Some(text::from_vec(self.rest_of_line()))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| self.error("missing filename in r/R/w/W commands"))
    }

    fn label(&mut self) -> Vec<u8> {
        self.skip_blanks();
        self.take_while(|byte| !text::is_space(byte) && byte != b';' && byte != b'}').to_vec()
    }

    fn end_command(&mut self) {
        if !matches!(self.skip_blanks(), None | Some(b'}' | b'#'))
            && !matches!(self.next(), Some(b'\n' | b';'))
        {
            self.error("extra characters after command");
        }
    }

    /// The text up to `delimiter`, in which an escaped delimiter stands for itself.
    fn delimited(&mut self, delimiter: u8, is_regex: bool) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let byte = self.peek().filter(|&byte| byte != b'\n')?;
            self.at += 1;
            match byte {
                _ if byte == delimiter => return Some(bytes),
                b'\\' => match self.next()? {
                    next if next == b'\n' || (next == delimiter && (is_regex || next != b'&')) => {
                        bytes.push(next)
                    }
                    next => bytes.extend([b'\\', next]),
                },
                b'[' if is_regex => {
                    let start = self.at - 1;
                    self.skip_bracket()?;
                    bytes.extend(&self.text[start..self.at]);
                }
                _ => bytes.push(byte),
            }
        }
    }

    fn skip_bracket(&mut self) -> Option<()> {
        self.take(b'^');
        self.take(b']');
        loop {
            match self.next().filter(|&byte| byte != b'\n')? {
                b']' => return Some(()),
                b'[' if self.take(b':') => {
                    self.skip(|byte| byte != b']')?;
                    self.at += 1;
                }
                _ => {}
            }
        }
    }

    fn compile(&self, source: &[u8], ignore_case: bool, multi_line: bool) -> Regex {
        let syntax = if self.is_extended { Syntax::Extended } else { Syntax::Basic };
        let flags = Flags { syntax, ignore_case, multi_line, strict: true, ..Flags::default() };
        let compile =
            || Pattern::new(&unescape(source, true), flags).unwrap_or_else(|message| self.error(message));
        (!source.is_empty()).then(compile).map(Box::new)
    }

    fn address(&mut self) -> Option<Address> {
        Some(match self.skip_blanks()? {
            b'0'..=b'9' => match (self.number()?, self.take(b'~').then(|| self.number()).flatten()) {
                (first, Some(step @ 1..)) => Address::Every(first, step),
                (line, _) => Address::Line(line),
            },
            _ if self.take(b'$') => Address::Last,
            _ if self.take(b'+') => Address::Following(self.number().unwrap_or(0)),
            _ if self.take(b'~') => Address::UpToMultiple(self.number().unwrap_or(0)),
            b'/' | b'\\' => {
                self.take(b'\\');
                let source = self.next().and_then(|delimiter| self.delimited(delimiter, true));
                let source = source.unwrap_or_else(|| self.error("unterminated address regex"));
                let flags = self.take_while(|byte| b"IM ".contains(&byte)).to_vec();
                Address::Matching(self.compile(&source, flags.contains(&b'I'), flags.contains(&b'M')))
            }
            _ => return None,
        })
    }

    fn command(&mut self) {
        let from = self.address();
        if matches!(from, Some(Address::Following(_) | Address::UpToMultiple(_))) {
            self.error("invalid usage of +N or ~N as first address");
        }
        let to = (from.is_some() && self.skip_blanks() == Some(b',')).then(|| {
            self.at += 1;
            self.address().unwrap_or_else(|| {
                self.next();
                self.error("unexpected `,'")
            })
        });
        self.skip_blanks();
        let negated = self.take(b'!');
        self.skip_blanks();
        let letter = self.next();
        if matches!(from, Some(Address::Line(0))) && !matches!(to, Some(Address::Matching(_))) {
            if letter == Some(b'r') {
                gap("the command 0r");
            }
            self.error("invalid usage of line address 0");
        }
        let letter = letter.unwrap_or_else(|| self.error("missing command"));
        let index = self.commands.len();
        let action = match letter {
            b'#' if from.is_some() => self.error("comments don't accept any addresses"),
            b':' if from.is_some() => self.error(": doesn't want any addresses"),
            b'q' | b'Q' if to.is_some() => self.error("command only uses one address"),
            b'#' => return drop(self.rest_of_line()),
            b'v' => return drop(self.label()),
            b':' => match self.label() {
                label if label.is_empty() => self.error("\":\" lacks a label"),
                label => return self.labels.extend([(label, index)]),
            },
            b'{' => {
                self.open_blocks.push(index);
                Action::Block(0)
            }
            b'}' => {
                let opener = self.open_blocks.pop().unwrap_or_else(|| self.error("unexpected `}'"));
                self.commands[opener].action = Action::Block(index);
                return self.end_command();
            }
            b'b' | b't' | b'T' => {
                let label = self.label();
                self.branches.push((index, label));
                Action::Branch(letter, 0)
            }
            b'a' | b'i' | b'c' => Action::Text(letter, self.text_argument()),
            b'r' | b'R' | b'w' | b'W' => Action::File(letter, self.file_name()),
            b'e' => Action::Execute(self.rest_of_line()),
            b'q' | b'Q' | b'l' => Action::Counted(letter, self.number()),
            b's' => Action::Substitute(self.substitution()),
            b'y' => self.transliteration(),
            _ if b"=dDFgGhHnNpPxz".contains(&letter) => Action::Plain(letter),
            b'!' => self.error("multiple `!'s"),
            _ => self.error(&format!("unknown command: `{}'", text::from_bytes(&[letter]))),
        };
        if matches!(action, Action::Plain(_) | Action::Counted(..) | Action::Transliterate(_)) {
            self.end_command();
        }
        self.commands.push(Command { from, to, negated, action });
    }

    fn text_argument(&mut self) -> Vec<u8> {
        if self.skip_blanks().is_none() {
            self.error("expected \\ after `a', `c' or `i'");
        }
        if self.take(b'\\') && !self.take(b'\n') && self.peek().is_none() {
            self.text_continues = true;
            return Vec::new();
        }
        self.read_text()
    }

    fn read_text(&mut self) -> Vec<u8> {
        let start = self.at;
        self.text_continues = false;
        while let Some(byte) = self.peek().filter(|&byte| byte != b'\n') {
            self.at += 1;
            self.text_continues = byte == b'\\' && self.next().is_none();
        }
        [unescape(&self.text[start..self.at], false), vec![b'\n']].concat()
    }

    fn two_parts(&mut self, letter: char) -> (Vec<u8>, Vec<u8>) {
        let parts = self.next().and_then(|delimiter| {
            Some((self.delimited(delimiter, letter == 's')?, self.delimited(delimiter, false)?))
        });
        parts.unwrap_or_else(|| self.error(&format!("unterminated `{letter}' command")))
    }

    fn substitution(&mut self) -> Substitution {
        let (source, replaced_by) = self.two_parts('s');
        let mut result =
            Substitution { replacement: replacement(&replaced_by), occurrence: 1, ..Substitution::default() };
        let (mut ignore_case, mut multi_line) = (false, false);
        while !matches!(self.skip_blanks(), None | Some(b'}' | b'#')) {
            match self.next() {
                Some(b'g') if result.global => self.error("multiple `g' options to `s' command"),
                Some(b'g') => result.global = true,
                Some(b'p') => result.prints = true,
                Some(b'e') => result.executes = true,
                Some(b'i' | b'I') => ignore_case = true,
                Some(b'm' | b'M') => multi_line = true,
                Some(b'w') => result.file = Some(self.file_name()),
                Some(b'0'..=b'9') => {
                    self.at -= 1;
                    let occurrence = self.number().filter(|&occurrence| occurrence > 0);
                    result.occurrence = occurrence
                        .unwrap_or_else(|| self.error("number option to `s' command may not be zero"));
                }
                Some(b'\n' | b';') => break,
                Some(b'\r') if self.take(b'\n') => break,
                _ => self.error("unknown option to `s'"),
            }
        }
        result.regex = self.compile(&source, ignore_case, multi_line);
        let highest = result
            .replacement
            .iter()
            .map(|piece| if let Piece::Group(group) = piece { *group } else { 0 })
            .max();
        if let (Some(pattern), Some(highest)) = (&result.regex, highest)
            && highest > pattern.group_count
        {
            self.error(&format!("invalid reference \\{highest} on `s' command's RHS"));
        }
        result
    }

    fn transliteration(&mut self) -> Action {
        let characters = |written: &[u8]| {
            let bytes = unescape(written, false);
            let mut rest = &bytes[..];
            std::iter::from_fn(|| rest.split_off(..text::character_length(rest)).map(Vec::from))
                .collect::<Vec<_>>()
        };
        let (from, to) = self.two_parts('y');
        let (from, to) = (characters(&from), characters(&to));
        if from.len() != to.len() {
            self.error("strings for `y' command are different lengths");
        }
        Action::Transliterate(from.into_iter().zip(to).collect())
    }
}
