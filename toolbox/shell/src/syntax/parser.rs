//! Reading the source: lists, pipelines, simple commands, redirections and here-documents.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::error::{Construct, Problem, SyntaxError};
use super::words::Context;
use super::{Action, Chain, Command, Kind, List, Part, Pipeline, Redirect, Timing, Word};
use crate::files::File;
use crate::text::{Bytes, as_name, integer, is_name_byte, join};

pub type Parsed<T> = Result<T, Box<SyntaxError>>;

pub const KEYWORDS: &[&str] = &[
    "if", "then", "else", "elif", "fi", "case", "esac", "for", "while", "until", "do", "done", "in", "{",
    "}", "!", "select", "function", "time", "[[", "]]", "coproc",
];
/// dash knows the keywords before this one.
const DASH_KEYWORDS: usize = 16;
const OPERATORS: &[&str] = &[
    ";;&", "<<<", "<<-", "&>>", ";;", ";&", "&&", "||", "|&", "<<", ">>", "<&", ">&", "<>", ">|", "&>", ";",
    "&", "|", "(", ")", "<", ">",
];
const BASH_OPERATORS: &[&str] = &[";;&", "<<<", "&>>", ";&", "|&", "&>"];
const DECLARATIONS: &[&[u8]] = &[b"declare", b"typeset", b"local", b"export", b"readonly"];

/// The settings that change how text is parsed.
#[derive(Clone, Default)]
pub struct Dialect {
    pub dash: bool,
    pub extglob: bool,
    pub aliases: Option<Rc<BTreeMap<Bytes, Bytes>>>,
}

struct PendingDocument {
    delimiter: Bytes,
    quoted: bool,
    strip_tabs: bool,
    body: Rc<RefCell<Word>>,
}

#[derive(Default)]
pub struct Parser {
    pub(super) source: Bytes,
    pub(super) at: usize,
    pub(super) line: u32,
    pub dialect: Dialect,
    /// Each with its line.
    pub warnings: Vec<(u32, Bytes)>,
    /// A script on standard input is read no further than needed, as its commands share that input.
    more: Option<File>,
    documents: Vec<PendingDocument>,
    in_substitution: bool,
    /// The aliases being read, each with the length of the source that follows it.
    open_aliases: Vec<(Bytes, usize)>,
}

pub(super) fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

impl Parser {
    pub fn new(source: Bytes, line: u32, dialect: Dialect) -> Self {
        Self { source, line, dialect, ..Self::default() }
    }

    pub fn reading(file: File) -> Self {
        Self { line: 1, more: Some(file), ..Self::default() }
    }

    /// The commands up to the next line end that is inside nothing, or none at the end.
    pub fn next_line(&mut self) -> Parsed<Option<List>> {
        self.skip_lines();
        if self.peek().is_none() {
            return Ok(None);
        }
        let mut list = Vec::new();
        loop {
            let (chain, separated) = self.chain()?;
            list.push(chain);
            self.skip_blanks();
            if matches!(self.peek(), None | Some(b'\n')) {
                self.end_line();
                return Ok(Some(list));
            }
            if !separated {
                return Err(self.unexpected(None));
            }
        }
    }

    pub(super) fn peek(&mut self) -> Option<u8> {
        if self.at == self.source.len()
            && let Some(file) = &self.more
        {
            self.source.extend(file.read_through(Some(b'\n')).unwrap_or_default());
        }
        self.source.get(self.at).copied()
    }

    pub(super) fn rest(&self) -> &[u8] {
        &self.source[self.at..]
    }

    pub(super) fn take(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.at += 1;
        self.line += u32::from(byte == b'\n');
        Some(byte)
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.peek();
        let found = self.rest().starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Skips blanks, continued lines and a comment.
    pub(super) fn skip_blanks(&mut self) {
        while let Some(byte) = self.peek() {
            match byte {
                b' ' | b'\t' => self.at += 1,
                b'\\' if self.eat("\\\n") => self.line += 1,
                b'#' => self.at += self.rest().iter().take_while(|&&byte| byte != b'\n').count(),
                _ => break,
            }
        }
    }

    pub(super) fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.peek() == Some(b'\n') {
            self.end_line();
            self.skip_blanks();
        }
    }

    fn end_line(&mut self) {
        let line = self.line;
        self.take();
        for document in std::mem::take(&mut self.documents) {
            self.read_document(&document, line);
        }
    }

    pub(super) fn operator(&mut self) -> Option<&'static str> {
        self.skip_blanks();
        if !ends_word(self.peek()?) || self.at_process_substitution() {
            return None;
        }
        let known = |operator: &str| !self.dialect.dash || !BASH_OPERATORS.contains(&operator);
        OPERATORS
            .iter()
            .copied()
            .find(|operator| self.rest().starts_with(operator.as_bytes()) && known(operator))
    }

    pub(super) fn eat_operator(&mut self, operator: &str) -> bool {
        self.operator() == Some(operator) && self.eat(operator)
    }

    pub(super) fn at_process_substitution(&self) -> bool {
        !self.dialect.dash && matches!(self.rest(), [b'<' | b'>', b'(', ..])
    }

    pub(super) fn at_word(&mut self) -> bool {
        self.skip_blanks();
        self.peek().is_some_and(|byte| !ends_word(byte)) || self.at_process_substitution()
    }

    /// The coming text up to a blank or an operator, with no regard for quotes.
    pub(super) fn bare_word(&mut self) -> &[u8] {
        self.skip_blanks();
        self.rest().split(|&byte| ends_word(byte)).next().unwrap_or_default()
    }

    pub(super) fn keyword(&mut self) -> Option<&'static str> {
        let known = if self.dialect.dash { &KEYWORDS[..DASH_KEYWORDS] } else { KEYWORDS };
        let word = self.bare_word();
        known.iter().copied().find(|keyword| keyword.as_bytes() == word)
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.bare_word() == word.as_bytes() && self.eat(word)
    }

    pub(super) fn expect(&mut self, word: &'static str) -> Parsed<()> {
        let found = if word == ")" { self.eat_operator(word) } else { self.eat_word(word) };
        if found { Ok(()) } else { Err(self.unexpected(Some(word))) }
    }

    pub(super) fn error(&self, problem: Problem) -> Box<SyntaxError> {
        let start = self.source[..self.at].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let line_text = self.source[start..].iter().copied().take_while(|&byte| byte != b'\n').collect();
        Box::new(SyntaxError {
            problem,
            line: self.line,
            line_text,
            expected: None,
            construct: Construct::Other,
        })
    }

    /// The text of the coming token, for an error message.
    pub(super) fn token(&mut self) -> Bytes {
        if let Some(operator) = self.operator() {
            return operator.into();
        }
        let before = (self.at, self.line);
        let word = self.word().map_or_else(|_| join!("newline"), |word| word.source);
        (self.at, self.line) = before;
        if word.is_empty() { join!("newline") } else { word }
    }

    pub(super) fn unexpected(&mut self, expected: Option<&'static str>) -> Box<SyntaxError> {
        let token = self.token();
        let at_end = self.peek().is_none();
        let mut error = self.error(if at_end { Problem::EndOfFile } else { Problem::Token(token) });
        // bash ends the last line itself.
        error.line += u32::from(at_end && !self.dialect.dash && !self.source.ends_with(b"\n"));
        error.expected = expected;
        error
    }

    pub(super) fn required_word(&mut self) -> Parsed<Word> {
        match self.at_word() {
            true => self.word(),
            false if self.peek().is_none() && !self.dialect.dash => {
                Err(self.error(Problem::Token(join!("newline"))))
            }
            false => Err(self.unexpected(None)),
        }
    }

    /// Commands up to whatever closes the enclosing construct. There may be none.
    pub(super) fn optional_list(&mut self) -> Parsed<List> {
        let mut list = Vec::new();
        loop {
            self.skip_lines();
            let closes = matches!(self.operator(), Some(")" | ";;" | ";&" | ";;&"))
                || matches!(
                    self.keyword(),
                    Some("then" | "else" | "elif" | "fi" | "do" | "done" | "esac" | "}")
                );
            if closes || self.peek().is_none() {
                return Ok(list);
            }
            let (chain, separated) = self.chain()?;
            list.push(chain);
            if !separated && self.peek() != Some(b'\n') {
                return Ok(list);
            }
        }
    }

    pub(super) fn list(&mut self) -> Parsed<List> {
        let list = self.optional_list()?;
        // At the end of the source, the caller says which word is missing.
        if list.is_empty() && self.peek().is_some() { Err(self.unexpected(None)) } else { Ok(list) }
    }

    /// The inside of `$( )`. Here-documents that were opened before it are not read at its line ends.
    pub(super) fn substituted_list(&mut self) -> Parsed<List> {
        let outer = std::mem::take(&mut self.documents);
        let was_inside = std::mem::replace(&mut self.in_substitution, true);
        let list = self.optional_list();
        self.in_substitution = was_inside;
        self.documents.splice(0..0, outer);
        let list = list?;
        self.expect(")").map_err(|mut error| {
            if matches!(error.problem, Problem::EndOfFile) {
                error.problem = Problem::Unmatched(b')');
            }
            error
        })?;
        Ok(list)
    }

    /// Also says whether a `;` or `&` followed.
    fn chain(&mut self) -> Parsed<(Chain, bool)> {
        let first = self.pipeline()?;
        let mut rest = Vec::new();
        while let Some(operator @ ("&&" | "||")) = self.operator() {
            self.eat(operator);
            self.skip_lines();
            rest.push((operator == "&&", self.pipeline()?));
        }
        let background = self.eat_operator("&");
        Ok((Chain { first, rest, background }, background || self.eat_operator(";")))
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut pipeline = Pipeline::default();
        while let Some(keyword @ ("!" | "time")) = self.keyword() {
            if self.dialect.extglob && self.rest().starts_with(b"!(") {
                break;
            }
            self.eat(keyword);
            match keyword {
                "!" => pipeline.negated ^= true,
                _ if self.eat_word("-p") => pipeline.timing = Some(Timing::Posix),
                _ => pipeline.timing = Some(Timing::Default),
            }
        }
        loop {
            let mut command = self.command()?;
            let both = self.eat_operator("|&");
            if both {
                let target =
                    Word { parts: vec![Part::Literal(join!("1"))], source: join!("1"), braces: vec![] };
                command.redirects.push(Redirect {
                    fd: 2,
                    variable: None,
                    action: Action::CopyOutput,
                    target,
                });
            }
            pipeline.commands.push(Rc::new(command));
            if !both && !self.eat_operator("|") {
                return Ok(pipeline);
            }
            self.skip_lines();
        }
    }

    pub(super) fn command(&mut self) -> Parsed<Command> {
        self.expand_aliases();
        let line = self.line;
        let Some(kind) = self.compound()? else { return self.simple_command() };
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Command { kind, line: if redirects.is_empty() { line } else { self.line }, redirects })
    }

    fn expand_aliases(&mut self) {
        let Some(aliases) = self.dialect.aliases.clone() else { return };
        while let Some((name, text)) = aliases.get_key_value(self.bare_word()) {
            let after = self.rest().len() - name.len();
            self.open_aliases.retain(|open| open.1 <= after);
            if self.open_aliases.iter().any(|open| open.0 == *name) {
                return;
            }
            self.open_aliases.push((name.clone(), after));
            self.source.splice(self.at..self.at + name.len(), text.iter().copied());
        }
    }

    fn simple_command(&mut self) -> Parsed<Command> {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::<Word>::new(), Vec::new());
        let mut line = self.line;
        loop {
            let declares =
                words.first().and_then(Word::literal).is_some_and(|name| DECLARATIONS.contains(&name));
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if !self.at_word() {
                break;
            } else if (words.is_empty() || declares)
                && let Some(assignment) = self.assignment()?
            {
                if declares {
                    let source = assignment.source.clone();
                    words.push(Word {
                        parts: vec![Part::Assignment(Box::new(assignment))],
                        source,
                        braces: vec![],
                    });
                } else {
                    assignments.push(assignment);
                }
            } else {
                words.push(self.word()?);
            }
            // bash notes the line once it has looked at the second token.
            if !self.dialect.dash && words.len() + redirects.len() + 2 * assignments.len() <= 2 {
                line = self.line;
            }
        }
        let only_words = assignments.is_empty() && redirects.is_empty();
        if only_words && words.is_empty() {
            return Err(self.unexpected(None));
        }
        if only_words && words.len() == 1 && self.eat_operator("(") {
            if !self.at_word() && self.peek().is_none() && !self.dialect.dash {
                return Err(self.error(Problem::Token(join!("newline"))));
            }
            self.expect(")")?;
            return Ok(Command { kind: self.function(words.remove(0).source)?, redirects, line });
        }
        Ok(Command { kind: Kind::Simple { assignments, words }, redirects, line })
    }

    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        let prefix = self.bare_word().len();
        let (prefix, after) = self.rest().split_at(prefix);
        let (mut fd, mut variable) = (None, None);
        if !prefix.is_empty() {
            match prefix {
                _ if !matches!(after, [b'<' | b'>', ..]) || after.get(1) == Some(&b'(') => return Ok(None),
                [b'{', name @ .., b'}'] if !self.dialect.dash => variable = as_name(name).map(String::from),
                [b'0'..=b'9', ..] => fd = integer(prefix).and_then(|fd| u32::try_from(fd).ok()),
                _ => {}
            }
            if fd.is_none() && variable.is_none() {
                return Ok(None);
            }
            self.at += prefix.len();
        }
        let Some(operator) = self.operator() else { return Ok(None) };
        let action = match operator {
            "<" => Action::Read,
            ">" => Action::Write,
            ">|" => Action::Clobber,
            ">>" => Action::Append,
            "<>" => Action::ReadWrite,
            "&>" => Action::WriteBoth,
            "&>>" => Action::AppendBoth,
            "<&" => Action::CopyInput,
            ">&" => Action::CopyOutput,
            "<<<" => Action::HereString,
            "<<" | "<<-" => Action::HereDocument(Rc::default()),
            _ => return Ok(None),
        };
        self.eat(operator);
        let target = self.required_word()?;
        if let Action::HereDocument(body) = &action {
            let is_quote = |byte: &u8| b"'\"\\".contains(byte);
            self.documents.push(PendingDocument {
                delimiter: target.source.iter().copied().filter(|byte| !is_quote(byte)).collect(),
                quoted: target.source.iter().any(is_quote),
                strip_tabs: operator == "<<-",
                body: body.clone(),
            });
        }
        let fd = fd.unwrap_or(u32::from(!operator.starts_with('<')));
        Ok(Some(Redirect { fd, variable, action, target }))
    }

    fn read_document(&mut self, document: &PendingDocument, opened_on: u32) {
        let mut body = Vec::new();
        loop {
            let at_end = self.peek().is_none();
            // bash lets `EOF)` end both the document and the substitution around it.
            let closes = self.in_substitution
                && !self.dialect.dash
                && self
                    .rest()
                    .strip_prefix(&document.delimiter[..])
                    .is_some_and(|rest| rest.starts_with(b")"));
            if at_end || closes {
                self.at += if closes { document.delimiter.len() } else { 0 };
                let suffix = join!(" delimited by end-of-file (wanted `", document.delimiter, "')");
                let warning = join!("warning: here-document at line ", opened_on.to_string(), suffix);
                self.warnings.push((self.line - u32::from(at_end && self.source.ends_with(b"\n")), warning));
                break;
            }
            while document.strip_tabs && self.eat("\t") {}
            let length = self.rest().iter().take_while(|&&byte| byte != b'\n').count();
            let line = self.at..self.at + length;
            self.at += length;
            let ended = self.take().is_some();
            if self.source[line.clone()] == document.delimiter {
                break;
            }
            body.extend(&self.source[line]);
            if ended || !self.dialect.dash {
                body.push(b'\n');
            }
        }
        let parts = if document.quoted {
            vec![Part::Quoted(body.clone())]
        } else {
            let parsed =
                Parser::new(body.clone(), opened_on, self.dialect.clone()).word_in(Context::Document);
            parsed.map_or_else(|_| vec![Part::Bad(body.clone())], |word| word.parts)
        };
        *document.body.borrow_mut() = Word { parts, source: join!(body, document.delimiter), braces: vec![] };
    }

    /// The name of a variable, if one comes next.
    pub(super) fn name(&mut self) -> Option<String> {
        let length = self.rest().iter().take_while(|&&byte| is_name_byte(byte)).count();
        let name = as_name(&self.rest()[..length])?.to_owned();
        self.at += length;
        Some(name)
    }
}
