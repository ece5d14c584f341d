//! Compiles a filter with jaq, and refuses what jq 1.6 refuses.

use jaq_core::load::lex::{StrPart, Tok, Token};
use jaq_core::load::{self, Arena, File, Lexer, Loader};
use jaq_core::{Compiler, Filter, compile::Undefined};
use program::{exit, gap, output};

use super::{Data, natives};

/// jaq's definitions that jq 1.6 has too, and that the prelude does not replace.
const KEPT: &str = "empty error true false not select tostring range repeat recurse while until getpath setpath \
    map map_values first last combinations isempty all any";
/// What jq 1.6 has and we lack.
const LACKING: &str = "JOIN acos acosh asin asinh atan2 atanh bsearch builtins cbrt copysign cosh drem erf erfc exp10 \
    exp2 expm1 fdim finites fma fmax fmin fmod frexp fromstream gamma get_jq_origin get_prog_origin get_search_list \
    hypot j0 j1 jn ldexp lgamma lgamma_r log1p logb modf modulemeta nearbyint nextafter nexttoward normals pow10 \
    recurse_down remainder rint scalars_or_empty scalb scalbln significand sinh tan tanh tgamma truncate_stream y0 y1 \
    yn $__loc__";

/// A message, and the part of the code that it is about.
type Problem<'a> = (String, &'a str);

fn unexpected<'a>(what: &str, at: &'a str) -> Problem<'a> {
    (format!("syntax error, unexpected {what} (Unix shell quoting issues?)"), at)
}

fn unexpected_token(at: &str) -> Problem<'_> {
    match at.chars().next() {
        None => unexpected("$end", at),
        Some('\\' | '\'' | '`' | '&' | '!' | '^' | '~' | ')' | ']' | '}') => {
            unexpected("INVALID_CHARACTER, expecting $end", at)
        }
        Some(first) if first.is_alphabetic() => unexpected("IDENT, expecting $end", at),
        Some(first) => unexpected(&format!("'{first}'"), at),
    }
}

/// Finds the syntax that came after jq 1.6: `if` without `else`, and `.a.[0]`.
fn find_newer_syntax<'a>(tokens: &[Token<&'a str>], problems: &mut Vec<Problem<'a>>) {
    let mut conditionals = Vec::new();
    for (at, Token(spelling, kind)) in tokens.iter().enumerate() {
        let (before, after) = (tokens[..at].last(), tokens.get(at + 1).map_or("", |token| token.0));
        let follows_path = before.is_some_and(|before| {
            matches!(before.1, Tok::Block(_) | Tok::Var) || (before.0.len() > 1 && before.0.starts_with('.'))
        });
        match (*spelling, kind) {
            (_, Tok::Block(inner)) => find_newer_syntax(inner, problems),
            (_, Tok::Str(parts)) => parts.iter().for_each(|part| {
                if let StrPart::Term(token) = part {
                    find_newer_syntax(std::slice::from_ref(token), problems);
                }
            }),
            _ if after == ":" => {}
            ("if", _) => conditionals.push(Some(*spelling)),
            ("else", _) => conditionals.last_mut().into_iter().for_each(|open| *open = None),
            ("end", _) => {
                if let Some(Some(start)) = conditionals.pop() {
                    problems.extend([
                        unexpected("end", spelling),
                        ("Possibly unterminated 'if' statement".into(), start),
                    ]);
                }
            }
            (".", _) if follows_path && after.starts_with('[') => {
                problems.push(unexpected("'[', expecting FORMAT or QQSTRING_START", after))
            }
            _ => {}
        }
    }
}

fn refuse(code: &str, problems: &[Problem]) -> ! {
    for (message, part) in problems {
        let at = (part.as_ptr() as usize)
            .checked_sub(code.as_ptr() as usize)
            .filter(|&at| at <= code.len())
            .unwrap_or(0);
        let at = if part.is_empty() { code.trim_end().len().saturating_sub(1) } else { at };
        let before = &code[..code.floor_char_boundary(at)];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let (line, number, indent) =
            (code[start..].lines().next().unwrap_or_default(), before.matches('\n').count() + 1, at - start);
        output::to_stderr(&format!(
            "jq: error: {message} at <top-level>, line {number}:\n{line}{:indent$}\n",
            ""
        ));
    }
    output::to_stderr(&format!(
        "jq: {} compile error{}\n",
        problems.len(),
        if problems.len() == 1 { "" } else { "s" }
    ));
    exit(3)
}

pub fn compile(code: &str, variables: &[String]) -> Filter<Data> {
    let prelude =
        load::parse(include_str!("prelude.jq"), |parser| parser.defs()).expect("the prelude is valid");
    let definitions = jaq_core::defs()
        .filter(|definition| KEPT.split(' ').any(|name| name == definition.name))
        .chain(prelude);
    let (arena, mut problems) = (Arena::default(), Vec::new());
    find_newer_syntax(&Lexer::new(code).lex().unwrap_or_default(), &mut problems);
    if !problems.is_empty() {
        refuse(code, &problems);
    }
    #[expect(clippy::map_identity, reason = "it shortens the definitions' lifetime to that of the code")]
    let loader = Loader::new(definitions.map(|definition| -> load::parse::Def<&str> { definition }));
    let modules = loader.load(&arena, File { code, path: () }).unwrap_or_else(|errors| match &errors[0].1 {
        load::Error::Lex(errors) => refuse(code, &[unexpected_token(errors[0].1)]),
        load::Error::Parse(errors) if !code.contains("?//") => refuse(code, &[unexpected_token(errors[0].1)]),
        _ => gap("modules, or the operator ?//"),
    });
    let compiler = Compiler::<_, Data>::default()
        .with_funs(natives::all().map(|(name, arguments, run)| (name as &str, arguments, run)));
    compiler.with_global_vars(variables.iter().map(String::as_str)).compile(modules).unwrap_or_else(
        |errors| {
            let problem = |(name, undefined): &(_, Undefined)| match undefined {
                _ if LACKING.split(' ').any(|lacking| lacking == *name) => gap(&format!("the filter {name}")),
                Undefined::Filter(arity) => (format!("{name}/{arity} is not defined"), *name),
                _ => (format!("{name} is not defined"), *name),
            };
            refuse(code, &errors.iter().flat_map(|(_, errors)| errors).map(problem).collect::<Vec<_>>())
        },
    )
}
