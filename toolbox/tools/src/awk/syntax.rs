//! The parsed program. Names are already resolved to slots.

use std::collections::HashMap;
use std::rc::Rc;

use program::pattern::Pattern;

use super::value::Bytes;

/// The built-in variables, which take the first global slots in this order.
pub const SPECIAL_NAMES: [&str; 15] = [
    "FS", "RS", "NR", "FNR", "OFS", "ORS", "SUBSEP", "CONVFMT", "OFMT", "RSTART", "RLENGTH", "FILENAME",
    "ARGC", "ARGV", "ENVIRON",
];
pub const FS: usize = 0;
pub const RS: usize = 1;
pub const NR: usize = 2;
pub const FNR: usize = 3;
pub const OFS: usize = 4;
pub const ORS: usize = 5;
pub const SUBSEP: usize = 6;
pub const CONVFMT: usize = 7;
pub const OFMT: usize = 8;
pub const RSTART: usize = 9;
pub const RLENGTH: usize = 10;
pub const FILENAME: usize = 11;
pub const ARGC: usize = 12;
pub const ARGV: usize = 13;
pub const ENVIRON: usize = 14;

#[derive(Default)]
pub struct Program {
    pub begin: Vec<Statement>,
    pub rules: Vec<Rule>,
    pub end: Vec<Statement>,
    pub reads_input: bool,
    pub functions: Vec<Function>,
    pub global_slots: HashMap<String, usize>,
    pub globals: Vec<Shape>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Unknown,
    Scalar,
    Array,
}

pub struct Rule {
    pub condition: Option<Expr>,
    /// The second pattern of a range.
    pub until: Option<Expr>,
    pub action: Statement,
}

pub struct Function {
    pub name: String,
    pub parameters: Vec<Shape>,
    pub body: Option<Statement>,
}

#[derive(Clone, Copy)]
pub enum Variable {
    Global(usize),
    Local(usize),
}

pub enum Statement {
    Expr(Expr),
    Print { formatted: bool, arguments: Vec<Expr>, target: Option<(Redirect, Expr)> },
    Block(Vec<Statement>),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    Loop { condition: Option<Expr>, step: Option<Expr>, body: Box<Statement>, tests_first: bool },
    ForIn(Expr, Variable, Box<Statement>),
    Delete(Variable, Vec<Expr>),
    Jump(Jump),
    Return(Option<Expr>),
    Exit(Option<Expr>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    Break,
    Continue,
    Next,
    NextFile,
    Return,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Redirect {
    Truncate,
    Append,
    Pipe,
}

pub enum Expr {
    Number(f64),
    Text(Bytes),
    Regex(Rc<Pattern>),
    Variable(Variable),
    FieldCount,
    Field(Box<Expr>),
    Element(Variable, Vec<Expr>),
    /// Parentheses, which make an lvalue a plain value. Several items only precede `in` or follow `print`.
    Group(Vec<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    /// `+=` and its kin, and `++`. With `yields_old` it is written after the lvalue.
    Update {
        lvalue: Box<Expr>,
        operator: u8,
        operand: Box<Expr>,
        yields_old: bool,
    },
    Arithmetic(u8, Box<Expr>, Box<Expr>),
    Negate(Box<Expr>),
    Concatenate(Vec<Expr>),
    /// The result for a left side that is less, equal and greater.
    Compare([bool; 3], Box<Expr>, Box<Expr>),
    Matches(Box<Expr>, Box<Expr>),
    In(Vec<Expr>, Variable),
    Not(Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Choose(Box<[Expr; 3]>),
    Call(usize, Vec<Expr>),
    Builtin(Builtin, Vec<Expr>),
    Getline(Source, Option<Box<Expr>>),
}

impl Expr {
    pub fn is_lvalue(&self) -> bool {
        matches!(self, Self::Variable(_) | Self::FieldCount | Self::Field(_) | Self::Element(..))
    }

    pub fn whole_record() -> Self {
        Self::Field(Box::new(Self::Number(0.0)))
    }
}

pub enum Source {
    Main,
    File(Box<Expr>),
    Command(Box<Expr>),
}

#[derive(Clone, Copy)]
pub enum Builtin {
    Math(fn(f64) -> f64),
    Atan2,
    Close,
    Flush,
    Gsub,
    Index,
    Length,
    Match,
    Mktime,
    Rand,
    Split,
    Sprintf,
    Srand,
    Strftime,
    Sub,
    Substr,
    System,
    Systime,
    ToLower,
    ToUpper,
}

/// A built-in function, with the least and most arguments that it takes.
pub fn builtin(name: &str) -> Option<(Builtin, usize, usize)> {
    Some(match name {
        "atan2" => (Builtin::Atan2, 2, 2),
        "close" => (Builtin::Close, 1, 1),
        "cos" => (Builtin::Math(f64::cos), 1, 1),
        "exp" => (Builtin::Math(f64::exp), 1, 1),
        "fflush" => (Builtin::Flush, 0, 1),
        "gsub" => (Builtin::Gsub, 2, 3),
        "index" => (Builtin::Index, 2, 2),
        "int" => (Builtin::Math(f64::trunc), 1, 1),
        "length" => (Builtin::Length, 0, 1),
        "log" => (Builtin::Math(f64::ln), 1, 1),
        "match" => (Builtin::Match, 2, 2),
        "mktime" => (Builtin::Mktime, 1, 1),
        "rand" => (Builtin::Rand, 0, 0),
        "sin" => (Builtin::Math(f64::sin), 1, 1),
        "split" => (Builtin::Split, 2, 3),
        "sprintf" => (Builtin::Sprintf, 1, 255),
        "sqrt" => (Builtin::Math(f64::sqrt), 1, 1),
        "srand" => (Builtin::Srand, 0, 1),
        "strftime" => (Builtin::Strftime, 0, 3),
        "sub" => (Builtin::Sub, 2, 3),
        "substr" => (Builtin::Substr, 2, 3),
        "system" => (Builtin::System, 1, 1),
        "systime" => (Builtin::Systime, 0, 0),
        "tolower" => (Builtin::ToLower, 1, 1),
        "toupper" => (Builtin::ToUpper, 1, 1),
        _ => return None,
    })
}
