//! Parses expressions, from the loosest operator to the tightest.

use std::rc::Rc;

use program::text;

use super::super::lexer::{Kind, Token};
use super::super::record::compile;
use super::super::syntax::*;
use super::{CallSite, Parsed, Parser};

impl Parser<'_> {
    pub(super) fn expressions(&mut self) -> Parsed<Vec<Expr>> {
        let mut items = vec![self.expression()?];
        while self.take(",") {
            items.push(self.expression()?);
        }
        Ok(items)
    }

    /// The expressions up to `closer`.
    pub(super) fn list(&mut self, closer: &str) -> Parsed<Vec<Expr>> {
        let in_print = std::mem::take(&mut self.in_print);
        let items = self.expressions()?;
        self.in_print = in_print;
        self.expect(closer).map(|()| items)
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let condition = self.chain(&["||"], Self::conjunction, |_, left, right| Expr::Or(left, right))?;
        if !self.take("?") {
            return Ok(condition);
        }
        let then = self.expression()?;
        self.expect(":")?;
        Ok(Expr::Choose(Box::new([condition, then, self.expression()?])))
    }

    /// Operands joined, left to right, by any of `operators`.
    fn chain(
        &mut self,
        operators: &[&str],
        operand: fn(&mut Self) -> Parsed<Expr>,
        join: fn(&str, Box<Expr>, Box<Expr>) -> Expr,
    ) -> Parsed<Expr> {
        let mut left = operand(self)?;
        while operators.contains(&self.symbol()) && !(self.in_print && self.symbol() == ">") {
            let operator = self.symbol();
            self.advance();
            left = join(operator, Box::new(left), Box::new(operand(self)?));
        }
        Ok(left)
    }

    fn conjunction(&mut self) -> Parsed<Expr> {
        self.chain(&["&&"], Self::membership, |_, left, right| Expr::And(left, right))
    }

    fn membership(&mut self) -> Parsed<Expr> {
        let mut left =
            self.chain(&["~", "!~"], Self::comparison, |operator, left, right| match operator {
                "~" => Expr::Matches(left, right),
                _ => Expr::Not(Box::new(Expr::Matches(left, right))),
            })?;
        while self.take("in") {
            left = Expr::In(vec![left], self.array()?);
            if let operator @ ("==" | "!=") = self.symbol() {
                self.advance();
                left = compare(operator, Box::new(left), Box::new(self.comparison()?));
            }
        }
        Ok(left)
    }

    fn comparison(&mut self) -> Parsed<Expr> {
        self.chain(&["<", "<=", "==", "!=", ">=", ">"], Self::concatenation, compare)
    }

    fn starts_operand(&self) -> bool {
        match self.token().kind {
            Kind::Symbol(symbol) => ["$", "(", "!", "++", "--"].contains(&symbol),
            Kind::Unexpected | Kind::Runaway | Kind::End => false,
            _ => true,
        }
    }

    fn concatenation(&mut self) -> Parsed<Expr> {
        let mut parts = vec![self.sum()?];
        while self.starts_operand() {
            parts.push(self.sum()?);
        }
        let mut joined = if parts.len() == 1 { parts.remove(0) } else { Expr::Concatenate(parts) };
        while self.symbol() == "|" && self.symbol_at(1) == "getline" {
            self.advance();
            self.advance();
            joined = Expr::Getline(Source::Command(Box::new(joined)), self.getline_lvalue()?);
        }
        Ok(joined)
    }

    fn sum(&mut self) -> Parsed<Expr> {
        self.chain(&["+", "-"], |parser| parser.chain(&["*", "/", "%"], Self::unary, arithmetic), arithmetic)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        if self.take("!") {
            return Ok(Expr::Not(Box::new(self.unary()?)));
        } else if self.take("-") {
            return Ok(Expr::Negate(Box::new(self.unary()?)));
        } else if self.take("+") {
            return Ok(arithmetic("*", Box::new(self.unary()?), Box::new(Expr::Number(1.0))));
        }
        let base = self.assignment()?;
        Ok(if self.take("^") { arithmetic("^", Box::new(base), Box::new(self.unary()?)) } else { base })
    }

    /// An assignment binds to the lvalue just before it, whatever stands further left.
    fn assignment(&mut self) -> Parsed<Expr> {
        let follows_operand = self.at > 0
            && matches!(self.tokens[self.at - 1].kind, Kind::Name | Kind::Text(_) | Kind::Number(_));
        let primary = self.primary()?;
        let symbol = self.symbol();
        let assigns = ["=", "+=", "-=", "*=", "/=", "%=", "^="].contains(&symbol) && !follows_operand;
        if !primary.is_lvalue() || !(assigns || symbol == "++" || symbol == "--") {
            return Ok(primary);
        }
        self.advance();
        let operand = Box::new(if assigns { self.expression()? } else { Expr::Number(1.0) });
        Ok(match symbol.as_bytes()[0] {
            b'=' => Expr::Assign(Box::new(primary), operand),
            operator => Expr::Update { lvalue: Box::new(primary), operator, operand, yields_old: !assigns },
        })
    }

    fn lvalue(&mut self) -> Parsed<Expr> {
        if self.token().kind == Kind::Name || self.symbol() == "$" {
            self.primary()
        } else {
            self.syntax_error()
        }
    }

    fn getline_lvalue(&mut self) -> Parsed<Option<Box<Expr>>> {
        (self.token().kind == Kind::Name || self.symbol() == "$")
            .then(|| self.lvalue().map(Box::new))
            .transpose()
    }

    fn primary(&mut self) -> Parsed<Expr> {
        if !self.starts_operand() && self.symbol() != "getline" {
            return self.syntax_error();
        }
        let Token { kind, spelling, line } = self.token().clone();
        self.advance();
        Ok(match kind {
            Kind::Number(value) => Expr::Number(value),
            Kind::Text(contents) => Expr::Text(contents.into()),
            Kind::Regex(source) => {
                compile(&source).map(|pattern| Expr::Regex(Rc::new(pattern))).unwrap_or_else(|message| {
                    self.error_on(line, &message);
                    Expr::Number(0.0)
                })
            }
            Kind::Name if spelling == "NF" => Expr::FieldCount,
            Kind::Name if self.take("[") => {
                Expr::Element(self.variable(&spelling, Shape::Array), self.list("]")?)
            }
            Kind::Name => Expr::Variable(self.variable(&spelling, Shape::Scalar)),
            Kind::Call
                if self.parameters.contains(&spelling)
                    || self.program.global_slots.contains_key(&spelling) =>
            {
                Expr::Variable(self.variable(&spelling, Shape::Scalar))
            }
            Kind::Call => self.call(&spelling, line)?,
            Kind::Builtin => self.builtin(&spelling)?,
            Kind::Symbol("$") if ["-", "+", "!"].contains(&self.symbol()) => {
                Expr::Field(Box::new(self.unary()?))
            }
            Kind::Symbol("$") => Expr::Field(Box::new(self.primary()?)),
            Kind::Symbol("(") => self.group()?,
            Kind::Symbol("getline") => {
                let lvalue = self.getline_lvalue()?;
                let source =
                    if self.take("<") { Source::File(Box::new(self.primary()?)) } else { Source::Main };
                Expr::Getline(source, lvalue)
            }
            _ => {
                let (lvalue, operand) = (Box::new(self.lvalue()?), Box::new(Expr::Number(1.0)));
                Expr::Update { lvalue, operator: text::to_bytes(&spelling)[0], operand, yields_old: false }
            }
        })
    }

    fn group(&mut self) -> Parsed<Expr> {
        let follows_print =
            self.at > 1 && matches!(self.tokens[self.at - 2].kind, Kind::Symbol("print" | "printf"));
        let mut items = self.list(")")?;
        match &items[..] {
            [only] if only.is_lvalue() => Ok(Expr::Group(items)),
            [_] => Ok(items.remove(0)),
            _ if self.take("in") => Ok(Expr::In(items, self.array()?)),
            _ if follows_print && (self.at_statement_end() || [">", ">>", "|"].contains(&self.symbol())) => {
                Ok(Expr::Group(items))
            }
            _ => self.syntax_error(),
        }
    }

    /// An argument that may be the bare name of an array.
    fn argument(&mut self) -> Parsed<Expr> {
        let is_bare = self.token().kind == Kind::Name && [",", ")"].contains(&self.symbol_at(1));
        if !is_bare || self.token().spelling == "NF" {
            return self.expression();
        }
        self.name().map(|name| Expr::Variable(self.variable(&name, Shape::Unknown)))
    }

    /// Reads `(...)`, giving `read` the position of each of up to `most` arguments.
    fn arguments(
        &mut self,
        most: usize,
        read: impl Fn(&mut Self, usize) -> Parsed<Expr>,
    ) -> Parsed<Vec<Expr>> {
        self.expect("(")?;
        let (in_print, mut arguments) = (std::mem::take(&mut self.in_print), Vec::new());
        while !self.take(")") {
            if arguments.len() == most {
                return self.syntax_error();
            } else if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(read(self, arguments.len())?);
        }
        self.in_print = in_print;
        Ok(arguments)
    }

    fn call(&mut self, name: &str, line: usize) -> Parsed<Expr> {
        let callee = self.function_slot(name);
        let arguments = self.arguments(usize::MAX, |parser, _| parser.argument())?;
        let variable =
            |argument: &Expr| if let Expr::Variable(variable) = argument { Some(*variable) } else { None };
        self.calls.push(CallSite {
            caller: self.function,
            callee,
            arguments: arguments.iter().map(variable).collect(),
            line,
        });
        Ok(Expr::Call(callee, arguments))
    }

    fn builtin(&mut self, name: &str) -> Parsed<Expr> {
        let (builtin, least, most) = builtin(name).expect("the lexer knew the name");
        // These have rules of their own in mawk's grammar, so a surplus argument is a syntax error.
        let limit = if ["match", "split", "sub", "gsub"].contains(&name) { most } else { usize::MAX };
        let mut arguments = match self.symbol() {
            "(" => self.arguments(limit, |parser, position| match (builtin, position) {
                (Builtin::Length, 0) => parser.argument(),
                (Builtin::Split, 1) => parser.array().map(Expr::Variable),
                (Builtin::Sub | Builtin::Gsub, 2) => parser.lvalue(),
                _ => parser.expression(),
            })?,
            _ if name == "length" => Vec::new(),
            _ => return self.syntax_error(),
        };
        if !(least..=most).contains(&arguments.len()) {
            self.error(&format!("wrong number of arguments in call to {name}"));
        } else if arguments.len() < most && matches!(builtin, Builtin::Length | Builtin::Sub | Builtin::Gsub)
        {
            arguments.push(Expr::whole_record());
        }
        Ok(Expr::Builtin(builtin, arguments))
    }
}

fn arithmetic(operator: &str, left: Box<Expr>, right: Box<Expr>) -> Expr {
    Expr::Arithmetic(operator.as_bytes()[0], left, right)
}

fn compare(operator: &str, left: Box<Expr>, right: Box<Expr>) -> Expr {
    let results = ['<', '=', '>'].map(|relation| operator.contains(relation) != (operator == "!="));
    Expr::Compare(results, left, right)
}
