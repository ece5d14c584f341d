//! Splits a program into tokens.

use program::{number, text};

use super::syntax;

const KEYWORDS: [&str; 19] = [
    "BEGIN", "END", "function", "if", "else", "while", "for", "do", "break", "continue", "next", "nextfile",
    "exit", "return", "delete", "in", "getline", "print", "printf",
];
const OPERATORS: [&str; 38] = [
    "+=", "-=", "*=", "/=", "%=", "^=", "==", "<=", ">=", "!=", "++", "--", "&&", "||", ">>", "!~", "{", "}",
    "(", ")", "[", "]", ";", ",", "+", "-", "*", "/", "%", "^", "!", ">", "<", "|", "?", ":", "~", "=",
];

#[derive(Clone, PartialEq)]
pub enum Kind {
    /// A keyword, an operator or a newline.
    Symbol(&'static str),
    Number(f64),
    Text(Vec<u8>),
    Regex(Vec<u8>),
    Name,
    /// A name with `(` right after it.
    Call,
    Builtin,
    Unexpected,
    /// A string or regular expression that never closes.
    Runaway,
    End,
}

#[derive(Clone)]
pub struct Token {
    pub kind: Kind,
    /// As messages show it.
    pub spelling: String,
    pub line: usize,
}

pub fn tokenize(source: &[u8]) -> Vec<Token> {
    let (mut tokens, mut rest, mut line) = (Vec::<Token>::new(), source, 1);
    while let Some(&first) = rest.first() {
        let skipped = match rest {
            [b'#', ..] => rest.iter().take_while(|&&byte| byte != b'\n').count(),
            [b'\\', after @ ..] => {
                let blanks = after.iter().take_while(|&&byte| byte != b'\n' && text::is_space(byte)).count();
                if after.get(blanks) == Some(&b'\n') { blanks + 2 } else { 0 }
            }
            _ => usize::from(first != b'\n' && text::is_space(first)),
        };
        let mut length = skipped;
        if skipped == 0 {
            let kind;
            (kind, length) = read_token(rest, tokens.last().is_some_and(ends_operand));
            let written = text::from_bytes(&rest[..length]);
            let spelling = match &kind {
                Kind::Symbol("\n") => "end of line".into(),
                Kind::Text(contents) => text::from_bytes(contents).into_owned(),
                _ => written.into_owned(),
            };
            tokens.push(Token { kind, spelling, line });
        }
        line += rest[..length].iter().filter(|&&byte| byte == b'\n').count();
        rest = &rest[length..];
    }
    tokens.push(Token { kind: Kind::End, spelling: "end of file".into(), line });
    tokens
}

/// After an operand, a slash divides.
fn ends_operand(token: &Token) -> bool {
    match token.kind {
        Kind::Symbol(symbol) => [")", "]", "++", "--", "getline"].contains(&symbol),
        Kind::Builtin => token.spelling == "length",
        _ => true,
    }
}

fn read_token(rest: &[u8], after_operand: bool) -> (Kind, usize) {
    match rest[0] {
        b'\n' => (Kind::Symbol("\n"), 1),
        b'$' => (Kind::Symbol("$"), 1),
        b'"' => read_quoted(rest, |body| Kind::Text(unescape(body))),
        b'/' if !after_operand => read_quoted(rest, |body| Kind::Regex(body.to_vec())),
        b'0'..=b'9' | b'.' => {
            let decimal = rest.iter().take_while(|byte| b"0123456789.eE+-".contains(byte)).count();
            number::leading_float(&rest[..decimal])
                .map_or((Kind::Unexpected, 1), |(value, end)| (Kind::Number(value), end))
        }
        b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
            let length =
                rest.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
            let name = text::from_bytes(&rest[..length]);
            match KEYWORDS.iter().find(|keyword| **keyword == name) {
                Some(keyword) => (Kind::Symbol(keyword), length),
                None if syntax::builtin(&name).is_some() => (Kind::Builtin, length),
                None if rest.get(length) == Some(&b'(') => (Kind::Call, length),
                None => (Kind::Name, length),
            }
        }
        _ => match OPERATORS.iter().find(|operator| rest.starts_with(operator.as_bytes())) {
            Some(operator) => (Kind::Symbol(operator), operator.len()),
            None => (Kind::Unexpected, 1),
        },
    }
}

fn read_quoted(rest: &[u8], make: fn(&[u8]) -> Kind) -> (Kind, usize) {
    let (quote, mut at) = (rest[0], 1);
    // Where the members of the open bracket expression start. A slash among them does not close a regex.
    let mut bracket = None;
    loop {
        match (rest.get(at), bracket) {
            (None | Some(b'\n'), _) => return (Kind::Runaway, at.min(rest.len())),
            (Some(b'\\'), _) => at += 1,
            (Some(&byte), None) if byte == quote => return (make(&rest[1..at]), at + 1),
            (Some(b'['), None) if quote == b'/' => {
                bracket = Some(at + 1 + usize::from(rest.get(at + 1) == Some(&b'^')))
            }
            (Some(b'['), Some(_)) if rest.get(at + 1) == Some(&b':') => {
                let name = rest[at + 2..].iter().take_while(|byte| byte.is_ascii_lowercase()).count();
                at += if rest[at + 2 + name..].starts_with(b":]") { name + 3 } else { 0 };
            }
            (Some(b']'), Some(first)) if at > first => bracket = None,
            _ => {}
        }
        at += 1;
    }
}

/// Resolves the escapes of a string. An unknown one keeps its backslash.
pub fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&byte) = rest.split_off_first() {
        let (byte, length) = match rest {
            _ if byte != b'\\' => (Some(byte), 0),
            [b'\n', ..] => (None, 1),
            [b'"', ..] => (Some(b'"'), 1),
            [b'x', digits @ ..] => text::leading_digits(digits, 16, 2)
                .map_or((Some(byte), 0), |(byte, length)| (Some(byte), length + 1)),
            _ => text::c_escape(rest).map_or((Some(byte), 0), |(byte, length)| (Some(byte), length)),
        };
        bytes.extend(byte);
        rest = &rest[length..];
    }
    bytes
}
