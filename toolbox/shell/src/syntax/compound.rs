//! Parsing compound commands, function definitions and `[[ ]]`.

use std::rc::Rc;

use super::error::{Construct, Problem, SyntaxError};
use super::parser::{Parsed, Parser};
use super::words::Context;
use super::{Arm, ArmEnd, Chain, Command, Condition, Kind, List, Pipeline, Word};
use crate::text::{Bytes, as_name, join};

pub fn is_unary_test(word: &[u8]) -> bool {
    matches!(word, [b'-', letter] if b"abcdefghknoprstuvwxzGLNORS".contains(letter))
}

pub fn is_binary_test(word: &[u8]) -> bool {
    let known = ["=", "==", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"];
    known.iter().any(|operator| operator.as_bytes() == word)
}

impl Parser {
    /// None if a simple command comes next.
    pub(super) fn compound(&mut self) -> Parsed<Option<Kind>> {
        if self.operator() == Some("(") {
            if !self.dialect.dash
                && let Some(expression) = self.double_parentheses()?
            {
                return Ok(Some(Kind::Arithmetic(expression)));
            }
            self.eat("(");
            return Ok(Some(Kind::Subshell(self.list_until(")")?)));
        }
        let keyword = match self.keyword() {
            None | Some("time" | "!") => return Ok(None),
            Some("then" | "else" | "elif" | "fi" | "do" | "done" | "esac" | "}" | "in" | "]]") => {
                return Err(self.unexpected(None));
            }
            Some(keyword) => keyword,
        };
        self.eat(keyword);
        Ok(Some(match keyword {
            "{" => Kind::Group(self.list_until("}")?),
            "if" => self.if_clause()?,
            "while" | "until" => {
                let condition = self.list_until("do")?;
                Kind::While { until: keyword == "until", condition, body: self.list_until("done")? }
            }
            "for" => self.for_clause()?,
            "case" => self.case_clause()?,
            "[[" => {
                let condition = self.any_condition()?;
                if !self.eat_word("]]") {
                    let token = self.operator().map(|operator| format!(": unexpected token `{operator}'"));
                    return Err(self.bad_condition(join!(
                        "syntax error in conditional expression",
                        token.unwrap_or_default()
                    )));
                }
                Kind::Condition(condition)
            }
            "function" => {
                let name = self.required_word()?.source;
                if self.eat_operator("(") {
                    self.expect(")")?;
                }
                self.function(name)?
            }
            "select" => self.for_clause().map(|_| Kind::Unsupported(keyword.into()))?,
            _ => {
                let start = self.at;
                if self.name_then_group().is_none() {
                    self.at = start;
                }
                self.command().map(|_| Kind::Unsupported(keyword.into()))?
            }
        }))
    }

    fn name_then_group(&mut self) -> Option<String> {
        self.skip_blanks();
        self.name().filter(|_| self.keyword() == Some("{"))
    }

    fn list_until(&mut self, close: &'static str) -> Parsed<List> {
        let list = self.list()?;
        self.expect(close)?;
        Ok(list)
    }

    /// The body of a function, after its name and parentheses.
    pub(super) fn function(&mut self, name: Bytes) -> Parsed<Kind> {
        self.skip_lines();
        if !self.dialect.dash && self.keyword().is_none() && self.operator() != Some("(") {
            return Err(self.unexpected(None));
        }
        Ok(Kind::Function { name, body: Rc::new(self.command()?) })
    }

    fn if_clause(&mut self) -> Parsed<Kind> {
        let condition = self.list_until("then")?;
        let then = self.list()?;
        let otherwise = if self.eat_word("elif") {
            let command = Command { line: self.line, kind: self.if_clause()?, redirects: vec![] };
            let first = Pipeline { commands: vec![Rc::new(command)], ..Pipeline::default() };
            vec![Chain { first, rest: vec![], background: false }]
        } else if self.eat_word("else") {
            self.list_until("fi")?
        } else {
            self.expect("fi").map(|()| vec![])?
        };
        Ok(Kind::If { condition, then, otherwise })
    }

    fn for_clause(&mut self) -> Parsed<Kind> {
        if self.dialect.dash && as_name(self.bare_word()).is_none() {
            return Err(self.error(Problem::Other(join!("Bad for loop variable"))));
        }
        self.skip_blanks();
        if self.eat("((") {
            let mut clause = |close: &str| {
                let word = self.word_in(Context::Arithmetic(b";)"))?;
                let problem = Problem::Other(join!("syntax error: arithmetic expression required"));
                if self.eat(close) { Ok(word) } else { Err(self.error(problem)) }
            };
            let (start, condition, step) = (clause(";")?, clause(";")?, clause("))")?);
            return Ok(Kind::ArithmeticFor { start, condition, step, body: self.loop_body()? });
        }
        let name = self.required_word()?.source;
        self.skip_lines();
        let mut words = Vec::new();
        if self.eat_word("in") {
            while self.at_word() {
                words.push(self.word()?);
            }
        } else {
            words.push(Parser::new(join!("\"$@\""), self.line, self.dialect.clone()).word()?);
        }
        Ok(Kind::For { name, words, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.eat_operator(";");
        self.skip_lines();
        if !self.dialect.dash && self.eat_word("{") {
            return self.list_until("}");
        }
        self.expect("do")?;
        self.list_until("done")
    }

    fn case_clause(&mut self) -> Parsed<Kind> {
        let subject = self.required_word()?;
        self.skip_lines();
        self.expect("in")?;
        let mut arms = Vec::new();
        loop {
            self.skip_lines();
            if self.eat_word("esac") {
                return Ok(Kind::Case { subject, arms });
            }
            if self.peek().is_none() {
                return Err(self.unexpected(Some(")")));
            }
            self.eat_operator("(");
            let mut patterns = vec![self.required_word()?];
            while self.eat_operator("|") {
                patterns.push(self.required_word()?);
            }
            self.expect(")")?;
            let body = self.optional_list()?;
            let end = match () {
                () if self.eat_operator(";&") => ArmEnd::FallThrough,
                () if self.eat_operator(";;&") => ArmEnd::KeepTesting,
                () if self.eat_operator(";;") || self.keyword() == Some("esac") => ArmEnd::Stop,
                () => return Err(self.unexpected(Some(";;"))),
            };
            arms.push(Arm { patterns, body, end });
        }
    }

    fn any_condition(&mut self) -> Parsed<Condition> {
        let left = self.all_conditions()?;
        Ok(if self.eat_operator("||") {
            Condition::Or(left.into(), self.any_condition()?.into())
        } else {
            left
        })
    }

    fn all_conditions(&mut self) -> Parsed<Condition> {
        let left = self.one_condition()?;
        self.skip_lines();
        Ok(if self.eat_operator("&&") {
            Condition::And(left.into(), self.all_conditions()?.into())
        } else {
            left
        })
    }

    fn one_condition(&mut self) -> Parsed<Condition> {
        self.skip_lines();
        if self.eat_word("!") {
            return Ok(Condition::Not(self.one_condition()?.into()));
        }
        if self.eat_operator("(") {
            let inner = self.any_condition()?;
            self.expect(")")?;
            return Ok(Condition::Group(inner.into()));
        }
        let left = self.operand("in conditional command")?;
        if is_unary_test(&left.source) {
            return Ok(Condition::Unary(left.source[1], self.operand("to conditional unary operator")?));
        }
        if self.keyword() == Some("]]") || matches!(self.operator(), Some("&&" | "||" | ")")) {
            return Ok(Condition::Unary(b'n', left));
        }
        let operator = self.token();
        if operator != b"=~" && !is_binary_test(&operator) {
            let expected = "conditional binary operator expected";
            return Err(match &operator[..] {
                _ if self.at_word() => self.bad_condition(expected),
                _ => self.bad_condition(join!("unexpected token `", operator, "', ", expected)),
            });
        }
        self.at += operator.len();
        self.skip_blanks();
        let right = match &operator[..] {
            b"=~" => self.word_in(Context::Regex)?,
            _ => self.operand("to conditional binary operator")?,
        };
        Ok(Condition::Binary(left, operator, right))
    }

    fn operand(&mut self, context: &str) -> Parsed<Word> {
        if !self.at_word() || self.keyword() == Some("]]") {
            let token = self.token();
            let message = join!("unexpected argument `", token, "' ", context);
            return Err(self.bad_condition(message));
        }
        let extglob = std::mem::replace(&mut self.dialect.extglob, true);
        let word = self.word();
        self.dialect.extglob = extglob;
        word
    }

    fn bad_condition(&mut self, message: impl AsRef<[u8]>) -> Box<SyntaxError> {
        self.error(Problem::Other(join!(message))).within(Construct::Condition)
    }
}
