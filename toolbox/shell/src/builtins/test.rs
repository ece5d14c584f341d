//! `test` and `[`.

use crate::state::{Flow, Shell, Stop};
use crate::syntax::{is_binary_test, is_unary_test};
use crate::text::{Bytes, integer, join};

pub fn test(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let mut words: Vec<_> = arguments.iter().map(Vec::as_slice).collect();
    if shell.builtin == "[" && words.pop() != Some(b"]") {
        return Err(shell.misused(if shell.dash { "missing ]" } else { "missing `]'" }));
    }
    Ok((!by_count(shell, &words)?).into())
}

/// POSIX decides what up to four words mean by their number alone.
fn by_count(shell: &mut Shell, words: &[&[u8]]) -> Result<bool, Stop> {
    match *words {
        [] => Ok(false),
        [word] => Ok(!word.is_empty()),
        [left, operator, right] if is_binary(shell, operator) => binary(shell, left, operator, right),
        [left, b"-a", right] => Ok(!left.is_empty() && !right.is_empty()),
        [left, b"-o", right] => Ok(!left.is_empty() || !right.is_empty()),
        [b"!", ref rest @ ..] if rest.len() < 4 => Ok(!by_count(shell, rest)?),
        [b"(", ref inner @ .., b")"] if matches!(inner.len(), 1 | 2) => by_count(shell, inner),
        [operator, word] if is_unary_test(operator) => shell.unary_test(operator[1], word),
        [first, _] | [first, _, _] if shell.dash => Err(shell.misused(join!(first, ": unexpected operator"))),
        [operator, _] => Err(shell.misused(join!(operator, ": unary operator expected"))),
        [_, operator, _] => Err(shell.misused(join!(operator, ": binary operator expected"))),
        _ => {
            let mut rest = words;
            let holds = any(shell, &mut rest)?;
            match rest.first() {
                None => Ok(holds),
                Some(_) if shell.dash => {
                    Err(shell.misused(join!(words[words.len() - rest.len() - 1], ": unexpected operator")))
                }
                Some(word) if word.starts_with(b"-") => {
                    Err(shell.misused(join!("syntax error: `", word, "' unexpected")))
                }
                Some(_) => Err(shell.misused("too many arguments")),
            }
        }
    }
}

fn is_binary(shell: &Shell, operator: &[u8]) -> bool {
    is_binary_test(operator) && !(shell.dash && operator == b"==")
}

fn binary(shell: &mut Shell, left: &[u8], operator: &[u8], right: &[u8]) -> Result<bool, Stop> {
    shell.binary_test(left, operator, right, |shell, text| match integer(text) {
        None if shell.dash => Err(shell.misused(join!("Illegal number: ", text))),
        None if shell.as_program => Err(shell.misused(join!("invalid integer ‘", text, "’"))),
        None => Err(shell.misused(join!(text, ": integer expression expected"))),
        value => Ok(value),
    })
}

fn eat(words: &mut &[&[u8]], expected: &str) -> bool {
    words.first().is_some_and(|word| *word == expected.as_bytes()) && words.split_off_first().is_some()
}

fn any(shell: &mut Shell, words: &mut &[&[u8]]) -> Result<bool, Stop> {
    let mut holds = all(shell, words)?;
    while eat(words, "-o") {
        holds |= all(shell, words)?;
    }
    Ok(holds)
}

fn all(shell: &mut Shell, words: &mut &[&[u8]]) -> Result<bool, Stop> {
    let mut holds = term(shell, words)?;
    while eat(words, "-a") {
        holds &= term(shell, words)?;
    }
    Ok(holds)
}

fn term(shell: &mut Shell, words: &mut &[&[u8]]) -> Result<bool, Stop> {
    if eat(words, "!") {
        return Ok(!term(shell, words)?);
    }
    if eat(words, "(") {
        let holds = any(shell, words)?;
        if eat(words, ")") {
            return Ok(holds);
        }
        let actual = words.first().copied().or((shell.builtin == "[").then_some(b"]"));
        return Err(shell
            .misused(join!("`)' expected", actual.map(|word| join!(", found ", word)).unwrap_or_default())));
    }
    let (holds, used) = match **words {
        [] => return Err(shell.misused("argument expected")),
        [left, operator, right, ..] if is_binary(shell, operator) => {
            (binary(shell, left, operator, right)?, 3)
        }
        [operator, word, ..] if is_unary_test(operator) => (shell.unary_test(operator[1], word)?, 2),
        [word, ..] => (!word.is_empty(), 1),
    };
    *words = &words[used..];
    Ok(holds)
}
