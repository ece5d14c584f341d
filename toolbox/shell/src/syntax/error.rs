//! Syntax errors, in the words of bash and of dash.

use super::KEYWORDS;
use crate::text::{Bytes, join, printable};

pub struct SyntaxError {
    pub problem: Problem,
    pub line: u32,
    pub line_text: Bytes,
    pub expected: Option<&'static str>,
    pub construct: Construct,
}

/// What was being read, which decides bash's exit status.
pub enum Construct {
    Array,
    Condition,
    Other,
}

pub enum Problem {
    Token(Bytes),
    EndOfFile,
    Unmatched(u8),
    /// One or more lines, as they are.
    Other(Bytes),
}

impl SyntaxError {
    pub(super) fn within(mut self: Box<Self>, construct: Construct) -> Box<Self> {
        self.construct = construct;
        self
    }

    pub fn bash_lines(&self) -> Vec<Bytes> {
        match &self.problem {
            Problem::Token(token) => {
                vec![
                    join!("syntax error near unexpected token `", printable(token), "'"),
                    join!("`", self.line_text, "'"),
                ]
            }
            Problem::EndOfFile => vec![join!("syntax error: unexpected end of file")],
            Problem::Unmatched(close) => {
                vec![join!("unexpected EOF while looking for matching `", [*close], "'")]
            }
            Problem::Other(text) => text.split(|&byte| byte == b'\n').map(Vec::from).collect(),
        }
    }

    pub fn dash_line(&self) -> Bytes {
        let actual = match &self.problem {
            Problem::Token(token) if token == b"newline" => join!("newline"),
            Problem::Token(token) if b"<>".contains(&token[0]) => join!("redirection"),
            Problem::Token(token)
                if b"();&|".contains(&token[0]) || KEYWORDS.iter().any(|word| word.as_bytes() == token) =>
            {
                join!("\"", token, "\"")
            }
            Problem::Token(_) => join!("word"),
            Problem::EndOfFile => join!("end of file"),
            Problem::Unmatched(b'}') => return join!("Syntax error: Missing '}'"),
            Problem::Unmatched(b'`') => return join!("Syntax error: EOF in backquote substitution"),
            Problem::Unmatched(b')') => {
                return join!("Syntax error: end of file unexpected (expecting \")\")");
            }
            Problem::Unmatched(_) => return join!("Syntax error: Unterminated quoted string"),
            Problem::Other(text) => return join!("Syntax error: ", text),
        };
        let expected = self.expected.map(|word| format!(" (expecting \"{word}\")")).unwrap_or_default();
        join!("Syntax error: ", actual, " unexpected", expected)
    }
}
