//! The shell language as a tree. It is parsed from bytes, one line of commands at a time.

mod compound;
mod error;
mod parameter;
mod parser;
pub mod print;
mod words;

use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

pub use compound::{is_binary_test, is_unary_test};
pub use error::{Construct, SyntaxError};
pub use parser::{Dialect, KEYWORDS, Parser};

use crate::text::Bytes;

pub type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chain {
    pub first: Pipeline,
    /// Each with true after `&&` and false after `||`.
    pub rest: Vec<(bool, Pipeline)>,
    pub background: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pipeline {
    pub commands: Vec<Rc<Command>>,
    pub negated: bool,
    pub timing: Option<Timing>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Timing {
    Default,
    Posix,
}

#[derive(Serialize, Deserialize)]
pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
    pub line: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Group(List),
    Subshell(List),
    If {
        condition: List,
        then: List,
        otherwise: List,
    },
    While {
        until: bool,
        condition: List,
        body: List,
    },
    For {
        name: Bytes,
        words: Vec<Word>,
        body: List,
    },
    ArithmeticFor {
        start: Word,
        condition: Word,
        step: Word,
        body: List,
    },
    Case {
        subject: Word,
        arms: Vec<Arm>,
    },
    Arithmetic(Word),
    Condition(Condition),
    Function {
        name: Bytes,
        body: Rc<Command>,
    },
    /// Valid in bash, and not run here: the keyword.
    Unsupported(String),
}

#[derive(Serialize, Deserialize)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: List,
    pub end: ArmEnd,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ArmEnd {
    Stop,
    FallThrough,
    KeepTesting,
}

/// The inside of `[[ ]]`.
#[derive(Serialize, Deserialize)]
pub enum Condition {
    Not(Box<Condition>),
    And(Box<Condition>, Box<Condition>),
    Or(Box<Condition>, Box<Condition>),
    Group(Box<Condition>),
    Unary(u8, Word),
    Binary(Word, Bytes, Word),
}

#[derive(Serialize, Deserialize)]
pub struct Redirect {
    pub fd: u32,
    /// The name in `{name}>file`, which takes the place of `fd`.
    pub variable: Option<String>,
    pub action: Action,
    pub target: Word,
}

#[derive(Serialize, Deserialize)]
pub enum Action {
    Read,
    Write,
    Clobber,
    Append,
    ReadWrite,
    WriteBoth,
    AppendBoth,
    CopyInput,
    CopyOutput,
    HereString,
    /// Shared with the parser, which meets the body only after the end of the line.
    HereDocument(Rc<RefCell<Word>>),
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub name: String,
    pub subscript: Option<Word>,
    pub append: bool,
    pub value: Assigned,
    pub source: Bytes,
}

#[derive(Serialize, Deserialize)]
pub enum Assigned {
    Scalar(Word),
    Array(Vec<Element>),
}

#[derive(Serialize, Deserialize)]
pub struct Element {
    pub key: Option<Word>,
    pub append: bool,
    pub value: Word,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Word {
    pub parts: Vec<Part>,
    pub source: Bytes,
    /// Where `source` has an unquoted `{`, `,` or `}`, from the first `{` on.
    pub braces: Vec<usize>,
}

impl Word {
    /// The text of a word that has neither quotes nor expansions.
    pub fn literal(&self) -> Option<&[u8]> {
        match &self.parts[..] {
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Part {
    Literal(Bytes),
    Quoted(Bytes),
    DoubleQuoted(Vec<Part>),
    Parameter(Box<Parameter>),
    Command(List),
    /// Parsed only when it runs, as in bash.
    Backquoted(Bytes),
    Arithmetic(Word),
    Process {
        writes: bool,
        body: List,
    },
    /// An argument of `declare` or its kin. It is always a whole word.
    Assignment(Box<Assignment>),
    /// A `${...}` that is an error once it is expanded.
    Bad(Bytes),
}

#[derive(Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub subscript: Option<Word>,
    pub indirect: bool,
    pub braced: bool,
    pub operation: Operation,
}

#[derive(Serialize, Deserialize)]
pub enum Operation {
    Value,
    Length,
    /// `${!prefix*}` and `${!prefix@}`.
    Names {
        star: bool,
    },
    /// `sign` is one of `-`, `=`, `?` and `+`.
    Default {
        sign: u8,
        colon: bool,
        word: Word,
    },
    Trim {
        suffix: bool,
        longest: bool,
        pattern: Word,
    },
    Replace {
        scope: ReplaceScope,
        pattern: Word,
        with: Word,
    },
    Slice {
        offset: Word,
        length: Option<Word>,
    },
    /// `sign` is one of `^`, `,` and `~`.
    Case {
        sign: u8,
        all: bool,
        pattern: Word,
    },
    Transform(u8),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ReplaceScope {
    First,
    All,
    Start,
    End,
}
