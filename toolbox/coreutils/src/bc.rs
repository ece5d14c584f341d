//! `bc` as a calculator: expressions, variables and `scale`. Its statements and functions are gaps.

use std::cmp::Ordering;
use std::collections::HashMap;

use num_bigint::{BigInt, Sign};
use program::{Options, gap, input, outln, output, text};

/// A longer result goes on in the next line, after a backslash.
const LINE_DIGITS: usize = 68;
const LACKING: [&str; 18] = [
    "auto", "break", "continue", "define", "else", "for", "halt", "ibase", "if", "last", "length", "limits",
    "obase", "print", "read", "return", "warranty", "while",
];
/// The binary operators, loosest first. `<=` must be tried before `<`.
const LEVELS: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];
/// An assignment binds more tightly than a comparison: its value is read at this level.
const SUMS: usize = 3;

/// `digits` divided by ten to the power of `scale`.
#[derive(Clone, Default)]
struct Decimal {
    digits: BigInt,
    scale: u32,
}

impl Decimal {
    fn whole(number: impl Into<BigInt>) -> Self {
        Self { digits: number.into(), scale: 0 }
    }

    /// Further digits are cut off, not rounded.
    fn at(&self, scale: u32) -> Self {
        let factor = BigInt::from(10).pow(scale.abs_diff(self.scale));
        Self { digits: if scale < self.scale { &self.digits / factor } else { &self.digits * factor }, scale }
    }

    fn is_zero(&self) -> bool {
        self.digits.sign() == Sign::NoSign
    }

    fn small(&self) -> i32 {
        let whole = i32::try_from(&self.digits).ok().filter(|_| self.scale == 0);
        whole.unwrap_or_else(|| gap("a scale or an exponent that is not a small whole number"))
    }

    fn times(&self, other: &Self) -> Self {
        Self { digits: &self.digits * &other.digits, scale: self.scale + other.scale }
    }

    fn minus(&self, other: &Self) -> Self {
        let scale = self.scale.max(other.scale);
        Self { digits: self.at(scale).digits - other.at(scale).digits, scale }
    }

    fn negated(&self) -> Self {
        Self::default().minus(self)
    }

    fn over(&self, other: &Self, scale: u32) -> Self {
        if other.is_zero() {
            gap("the report of a division by zero");
        }
        Self { digits: self.at(scale + other.scale).digits / &other.digits, scale }
    }

    fn shown(&self) -> String {
        if self.is_zero() {
            return "0".into();
        }
        let scale = self.scale as usize;
        let digits = self.digits.magnitude().to_string();
        let mut shown = "0".repeat(scale.saturating_sub(digits.len())) + &digits;
        if scale > 0 {
            shown.insert(shown.len() - scale, '.');
        }
        if self.digits.sign() == Sign::Minus { format!("-{shown}") } else { shown }
    }
}

/// Evaluates as it reads. None is a syntax error.
struct Calculator<'a> {
    rest: &'a str,
    variables: HashMap<&'a str, Decimal>,
}

impl<'a> Calculator<'a> {
    fn scale(&self) -> u32 {
        self.variables.get("scale").map_or(0, |scale| scale.small().max(0) as u32)
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        if self.rest.starts_with("++") || self.rest.starts_with("--") {
            gap("the operators ++ and --");
        }
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let word;
        (word, self.rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        word
    }

    fn apply(&self, left: &Decimal, operator: &str, right: &Decimal) -> Decimal {
        let (scale, order) = (self.scale(), || left.minus(right).digits.cmp(&BigInt::ZERO));
        let cut = |exact: Decimal, most: u32| exact.at(exact.scale.min(most.max(scale)));
        let truth = match operator {
            "+" => return left.minus(&right.negated()),
            "-" => return left.minus(right),
            "*" => return cut(left.times(right), left.scale.max(right.scale)),
            "/" => return left.over(right, scale),
            "%" => return left.minus(&left.over(right, scale).times(right)),
            "^" => {
                let times = right.small().unsigned_abs();
                let power = Decimal { digits: left.digits.pow(times), scale: left.scale * times };
                return if right.small() < 0 {
                    Decimal::whole(1).over(&power, scale)
                } else {
                    cut(power, left.scale)
                };
            }
            "||" => !left.is_zero() || !right.is_zero(),
            "&&" => !left.is_zero() && !right.is_zero(),
            "!=" => order().is_ne(),
            _ => operator.contains(match order() {
                Ordering::Less => '<',
                Ordering::Equal => '=',
                Ordering::Greater => '>',
            }),
        };
        Decimal::whole(u8::from(truth))
    }

    fn expression(&mut self, level: usize) -> Option<Decimal> {
        let Some(operators) = LEVELS.get(level) else { return self.power() };
        let mut left = self.expression(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            let right = self.expression(level + 1)?;
            left = self.apply(&left, operator, &right);
        }
        Some(left)
    }

    fn power(&mut self) -> Option<Decimal> {
        let base = self.operand()?;
        if !self.take("^") {
            return Some(base);
        }
        let exponent = self.power()?;
        Some(self.apply(&base, "^", &exponent))
    }

    fn operand(&mut self) -> Option<Decimal> {
        if self.take("-") {
            return self.operand().as_ref().map(Decimal::negated);
        } else if self.take("(") {
            return self.expression(0).filter(|_| self.take(")"));
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let written = self.take_while(|c| c.is_ascii_digit() || c == '.');
            let (whole, fraction) = written.split_once('.').unwrap_or((written, ""));
            return Some(Decimal {
                digits: [whole, fraction].concat().parse().ok()?,
                scale: fraction.len() as u32,
            });
        }
        let name = self.take_while(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        if name.is_empty() {
            return None;
        } else if name == "quit" {
            program::exit(0);
        } else if name == "sqrt" {
            let square = self.operand().filter(|square| square.digits.sign() != Sign::Minus);
            let square = square.unwrap_or_else(|| gap("this square root"));
            let scale =
                if square.minus(&Decimal::whole(1)).is_zero() { 0 } else { self.scale().max(square.scale) };
            return Some(Decimal { digits: square.at(2 * scale).digits.sqrt(), scale });
        } else if LACKING.contains(&name) || self.take("(") {
            gap(name);
        }
        let mut value = self.variables.get(name).cloned().unwrap_or_default();
        if let Some(operator) = assignment(self.rest) {
            self.rest = self.rest.split_once('=')?.1;
            let given = self.expression(SUMS)?;
            value = if operator.is_empty() { given } else { self.apply(&value, operator, &given) };
            self.variables.insert(name, value.clone());
        }
        Some(value)
    }

    /// What the line prints.
    fn line(&mut self, line: &'a str) -> Option<Vec<Decimal>> {
        let mut results = Vec::new();
        for statement in line.split(';').map(str::trim).filter(|statement| !statement.is_empty()) {
            self.rest = statement;
            let value = self.expression(0).filter(|_| self.rest.is_empty())?;
            let after_name = statement.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
            results.extend(assignment(after_name.trim_start()).is_none().then_some(value));
        }
        Some(results)
    }
}

/// What stands before the `=`, if `code` starts with an assignment's operator.
fn assignment(code: &str) -> Option<&str> {
    let (operator, value) = code.split_once('=')?;
    (["", "+", "-", "*", "/", "%", "^"].contains(&operator) && !value.starts_with('=')).then_some(operator)
}

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, "l|mathlib q|quiet ! h i|interactive s|standard v w|warn");
    if !options.operands.is_empty() {
        gap("reading a program from a file");
    }
    let source = text::from_vec(input::read("-").unwrap_or_default());
    let scale = Decimal::whole(if options.has("l") { 20 } else { 0 });
    let mut calculator = Calculator { rest: "", variables: [("scale", scale)].into() };
    for (line, number) in source.split_inclusive('\n').zip(1..) {
        let code = line.split(['#', '\n']).next().unwrap_or_default();
        let is_known =
            |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || " \t._;()+-*/%^=<>&|".contains(c);
        if !code.replace("!=", "").chars().all(is_known) || code.contains("/*") {
            gap(&format!("the line {code}"));
        }
        let Some(results) = line.ends_with('\n').then(|| calculator.line(code)).flatten() else {
            output::flush();
            output::to_stderr(&format!("(standard_in) {number}: syntax error\n"));
            continue;
        };
        for shown in results.iter().map(Decimal::shown) {
            let pieces: Vec<_> = shown.as_bytes().chunks(LINE_DIGITS).map(text::from_bytes).collect();
            outln!("{}", pieces.join("\\\n"));
        }
    }
}
