//! Integer arithmetic, evaluated while it is read.

use crate::state::{Opt, Shell, Stop, Target};
use crate::text::{Bytes, integer, is_name_byte, join, number};

/// How deep parentheses and variables that hold expressions may nest, as in bash.
const MAX_NESTING: u32 = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Number(i64),
    Name(&'a str, Option<&'a [u8]>),
    Operator(&'static str),
    End,
}

/// The longer ones first.
const OPERATORS: &[&str] = &[
    "<<=", ">>=", "**", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=",
    "%=", "&=", "|=", "^=", "+", "-", "*", "/", "%", "<", ">", "=", "!", "~", "&", "|", "^", "?", ":", ",",
    "(", ")",
];

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        "**" => 11,
        _ => return None,
    })
}

struct Evaluator<'a> {
    shell: &'a mut Shell,
    text: &'a [u8],
    /// Goes before an error, as in `let: `.
    prefix: &'a str,
    token: Token<'a>,
    token_start: usize,
    at: usize,
    /// In a branch that is not taken: it is read, and has no effect.
    skipping: bool,
    nesting: u32,
}

impl Shell {
    pub fn arithmetic(&mut self, text: &[u8]) -> Result<i64, Stop> {
        evaluate(self, text, "", 0)
    }

    /// For `((` and `let`, where an error is only a failure.
    pub fn arithmetic_command(&mut self, text: &[u8], prefix: &str) -> Result<Option<i64>, Stop> {
        match evaluate(self, text, prefix, 0) {
            Err(Stop::Abort) => Ok(None),
            result => result.map(Some),
        }
    }
}

fn evaluate(shell: &mut Shell, text: &[u8], prefix: &str, nesting: u32) -> Result<i64, Stop> {
    if matches!(text, [b'1'..=b'9', ..] | b"0")
        && let Some(value) = integer(text)
    {
        return Ok(value);
    }
    let mut evaluator =
        Evaluator { shell, text, prefix, token: Token::End, token_start: 0, at: 0, skipping: false, nesting };
    evaluator.advance()?;
    if evaluator.token == Token::End {
        return Ok(0);
    }
    let value = evaluator.sequence()?;
    if evaluator.token == Token::End { Ok(value) } else { Err(evaluator.error("syntax error in expression")) }
}

impl<'a> Evaluator<'a> {
    fn error(&self, problem: &str) -> Stop {
        if self.shell.dash {
            let problem = match problem {
                "division by 0" => "division by zero",
                "syntax error: operand expected" => "expecting primary",
                "missing `)'" => "expecting ')'",
                _ => "expecting EOF",
            };
            return self.shell.fail(join!("arithmetic expression: ", problem, ": \"", self.text, "\""));
        }
        let blanks = self.text.iter().take_while(|byte| b" \t".contains(byte)).count();
        let token = join!(" (error token is \"", self.text[self.token_start..], "\")");
        self.shell.abort(join!(self.prefix, self.text[blanks..], ": ", problem, token))
    }

    fn advance(&mut self) -> Result<(), Stop> {
        let text = self.text;
        self.at += text[self.at..].iter().take_while(|byte| b" \t\n".contains(byte)).count();
        let rest = &text[self.at..];
        let Some(&first) = rest.first() else {
            self.token = Token::End;
            return Ok(());
        };
        self.token_start = self.at;
        let after_operand = matches!(self.token, Token::Number(_) | Token::Name(..) | Token::Operator(")"));
        self.token = if first.is_ascii_digit() {
            let length = rest.iter().take_while(|&&byte| is_name_byte(byte) || b"#@".contains(&byte)).count();
            self.at += length;
            Token::Number(constant(&rest[..length]).map_err(|problem| {
                self.text = &text[..self.at];
                self.error(problem)
            })?)
        } else if is_name_byte(first) {
            let length = rest.iter().take_while(|&&byte| is_name_byte(byte)).count();
            self.at += length;
            Token::Name(str::from_utf8(&rest[..length]).unwrap_or_default(), self.subscript()?)
        } else {
            let found = OPERATORS
                .iter()
                .find(|sign| sign.as_bytes()[0] == first && rest.starts_with(sign.as_bytes()));
            let Some(mut operator) = found.copied() else {
                let problem = "syntax error: invalid arithmetic operator";
                return Err(self.error(if after_operand {
                    problem
                } else {
                    "syntax error: operand expected"
                }));
            };
            let splits = match operator {
                "**" => self.shell.dash,
                "++" | "--" => {
                    let before_name = rest[2..]
                        .trim_ascii_start()
                        .first()
                        .is_some_and(|&byte| is_name_byte(byte) && !byte.is_ascii_digit());
                    self.shell.dash || !before_name && !matches!(self.token, Token::Name(..))
                }
                _ => false,
            };
            if splits {
                operator = &operator[..1];
            }
            self.at += operator.len();
            Token::Operator(operator)
        };
        Ok(())
    }

    fn subscript(&mut self) -> Result<Option<&'a [u8]>, Stop> {
        let (text, start, mut depth) = (self.text, self.at, 0);
        if text.get(start) != Some(&b'[') {
            return Ok(None);
        }
        while let Some(&byte) = text.get(self.at) {
            self.at += if byte == b'\\' { 2 } else { 1 };
            depth += i32::from(byte == b'[') - i32::from(byte == b']');
            if depth == 0 {
                return Ok(Some(&text[start + 1..self.at - 1]));
            }
        }
        Err(self.error("bad array subscript"))
    }

    fn eat(&mut self, operator: &'static str) -> Result<bool, Stop> {
        let found = self.token == Token::Operator(operator);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn skipped_if(
        &mut self,
        skip: bool,
        read: impl FnOnce(&mut Self) -> Result<i64, Stop>,
    ) -> Result<i64, Stop> {
        let before = self.skipping;
        self.skipping |= skip;
        let value = read(self);
        self.skipping = before;
        value
    }

    fn sequence(&mut self) -> Result<i64, Stop> {
        let mut value = self.conditional()?;
        while self.eat(",")? {
            value = self.conditional()?;
        }
        Ok(value)
    }

    fn conditional(&mut self) -> Result<i64, Stop> {
        let test = self.binary(1)?;
        if self.assignment_operator().is_some() {
            return Err(self.error("attempted assignment to non-variable"));
        }
        if !self.eat("?")? {
            return Ok(test);
        }
        let then = self.skipped_if(test == 0, Self::sequence)?;
        if !self.eat(":")? {
            return Err(self.error("`:' expected for conditional expression"));
        }
        let otherwise = self.skipped_if(test != 0, Self::conditional)?;
        Ok(if test != 0 { then } else { otherwise })
    }

    /// The operator before the `=` of a coming assignment, which is empty for a plain one.
    fn assignment_operator(&self) -> Option<&'static str> {
        let Token::Operator(operator) = self.token else { return None };
        operator.strip_suffix('=').filter(|_| precedence(operator).is_none())
    }

    fn binary(&mut self, lowest: u8) -> Result<i64, Stop> {
        let mut left = self.unary()?;
        while let Token::Operator(operator) = self.token
            && let Some(level) = precedence(operator).filter(|&level| level >= lowest)
        {
            self.advance()?;
            let right_start = self.token_start;
            let decided = operator == "&&" && left == 0 || operator == "||" && left != 0;
            let right = self.skipped_if(decided, |this| this.binary(level + u8::from(operator != "**")))?;
            left = self.apply(operator, left, right, right_start)?;
        }
        Ok(left)
    }

    fn apply(&mut self, operator: &str, left: i64, right: i64, right_start: usize) -> Result<i64, Stop> {
        Ok(match operator {
            _ if self.skipping => 0,
            "/" | "%" if right == 0 => {
                self.token_start = right_start;
                return Err(self.error("division by 0"));
            }
            "**" if right < 0 => return Err(self.error("exponent less than 0")),
            "**" => left.wrapping_pow(u32::try_from(right).unwrap_or(u32::MAX)),
            "+" => left.wrapping_add(right),
            "-" => left.wrapping_sub(right),
            "*" => left.wrapping_mul(right),
            "/" => left.wrapping_div(right),
            "%" => left.wrapping_rem(right),
            "<<" => left.wrapping_shl(right as u32),
            ">>" => left.wrapping_shr(right as u32),
            "&" => left & right,
            "|" => left | right,
            "^" => left ^ right,
            "&&" => (left != 0 && right != 0).into(),
            "||" => (left != 0 || right != 0).into(),
            "==" => (left == right).into(),
            "!=" => (left != right).into(),
            "<" => (left < right).into(),
            ">" => (left > right).into(),
            "<=" => (left <= right).into(),
            ">=" => (left >= right).into(),
            _ => right,
        })
    }

    fn unary(&mut self) -> Result<i64, Stop> {
        if self.nesting >= MAX_NESTING {
            return Err(self.error("expression recursion level exceeded"));
        }
        self.nesting += 1;
        let value = self.operand();
        self.nesting -= 1;
        value
    }

    fn operand(&mut self) -> Result<i64, Stop> {
        let token = self.token;
        let starts = |operator| matches!(operator, "(" | "+" | "-" | "!" | "~" | "++" | "--");
        if token == Token::End || matches!(token, Token::Operator(operator) if !starts(operator)) {
            return Err(self.error("syntax error: operand expected"));
        }
        self.advance()?;
        match token {
            Token::Number(value) => Ok(value),
            Token::Name(name, subscript) => self.variable(name, subscript),
            Token::Operator("(") => {
                let value = self.sequence()?;
                if self.eat(")")? { Ok(value) } else { Err(self.error("missing `)'")) }
            }
            Token::Operator("-") => Ok(self.unary()?.wrapping_neg()),
            Token::Operator("!") => Ok((self.unary()? == 0).into()),
            Token::Operator("~") => Ok(!self.unary()?),
            Token::Operator(step @ ("++" | "--")) => {
                let Token::Name(name, subscript) = self.token else {
                    return Err(self.error("syntax error: operand expected"));
                };
                self.advance()?;
                let target = self.target(name, subscript)?;
                let value = self.read(&target)?.wrapping_add(if step == "++" { 1 } else { -1 });
                self.write(target, value)
            }
            Token::Operator(_) | Token::End => self.unary(),
        }
    }

    /// A variable's value, with the assignment or step that follows it.
    fn variable(&mut self, name: &'a str, subscript: Option<&[u8]>) -> Result<i64, Stop> {
        let target = self.target(name, subscript)?;
        if let Some(operator) = self.assignment_operator() {
            let old = if operator.is_empty() { 0 } else { self.read(&target)? };
            self.advance()?;
            let right_start = self.token_start;
            let right = self.conditional()?;
            let value = self.apply(operator, old, right, right_start)?;
            return self.write(target, value);
        }
        let value = self.read(&target)?;
        if let Token::Operator(step @ ("++" | "--")) = self.token {
            self.advance()?;
            self.write(target, value.wrapping_add(if step == "++" { 1 } else { -1 }))?;
        }
        Ok(value)
    }

    fn target(&mut self, name: &'a str, subscript: Option<&[u8]>) -> Result<Target<'a>, Stop> {
        let subscript = subscript.filter(|_| !self.skipping);
        let subscript: Option<Bytes> = subscript.map(|text| self.shell.expand_subscript(text)).transpose()?;
        self.shell.target(name, subscript)
    }

    fn read(&mut self, target: &Target) -> Result<i64, Stop> {
        if self.skipping {
            return Ok(0);
        }
        match self.shell.get(target) {
            Some(text) if self.shell.dash && !text.is_empty() => {
                let digits = text.trim_ascii();
                let value = constant(digits.strip_prefix(b"-").unwrap_or(digits));
                let value = value.map_err(|_| self.shell.fail(join!("Illegal number: ", text)))?;
                Ok(if digits.starts_with(b"-") { value.wrapping_neg() } else { value })
            }
            Some(text) => evaluate(self.shell, &text, self.prefix, self.nesting),
            None if self.shell.options.has(Opt::NOUNSET) && !self.shell.is_assigned_array(&target.name) => {
                Err(self.shell.unbound(target.name.as_bytes()))
            }
            None => Ok(0),
        }
    }

    fn write(&mut self, target: Target, value: i64) -> Result<i64, Stop> {
        if !self.skipping {
            self.shell.assign(target, number(value), false)?;
        }
        Ok(value)
    }
}

/// `17`, `021`, `0x11` or `2#10001`.
fn constant(text: &[u8]) -> Result<i64, &'static str> {
    let (base, digits) = match (crate::text::split_once(text, b'#'), text) {
        (Some((_, [])), _) => return Err("invalid integer constant"),
        (Some((base, digits)), _) => {
            (integer(base).filter(|base| (2..=64).contains(base)).ok_or("invalid arithmetic base")?, digits)
        }
        (None, [b'0', b'x' | b'X', digits @ ..]) => (16, digits),
        (None, [b'0', digits @ ..]) => (8, digits),
        (None, digits) => (10, digits),
    };
    digits.iter().try_fold(0_i64, |value, &byte| {
        let digit = i64::from(match byte {
            b'0'..=b'9' => byte - b'0',
            b'a'..=b'z' => byte - b'a' + 10,
            b'A'..=b'Z' => byte - b'A' + if base > 36 { 36 } else { 10 },
            b'@' => 62,
            b'_' => 63,
            _ => 64,
        });
        if digit < base {
            Ok(value.wrapping_mul(base).wrapping_add(digit))
        } else {
            Err("value too great for base")
        }
    })
}
