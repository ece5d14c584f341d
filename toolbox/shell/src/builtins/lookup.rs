//! What a name stands for: `command`, `builtin`, `type`, `hash`, `compgen` and aliases.

use std::rc::Rc;

use super::declare::function_source;
use super::{find, for_each, is_special};
use crate::run::Process;
use crate::state::{Flow, Shell};
use crate::syntax::KEYWORDS;
use crate::text::{Bytes, join, single_quoted, split_once};

struct Meaning {
    /// As `type -t` says it.
    kind: &'static str,
    /// As `command -v` says it.
    short: Bytes,
    /// What follows "NAME is ".
    long: Bytes,
}

/// Everything that `name` could run, in the order that it is looked for.
fn meanings(shell: &Shell, name: &[u8]) -> Vec<Meaning> {
    let named = |kind, long: Bytes| Meaning { kind, short: name.to_vec(), long };
    let alias = shell.dialect().aliases.and_then(|aliases| aliases.get(name).cloned()).map(|text| Meaning {
        kind: "alias",
        short: join!("alias ", name, "=", single_quoted(&text)),
        long: if shell.dash { join!("an alias for ", text) } else { join!("aliased to `", text, "'") },
    });
    let is_keyword = KEYWORDS.iter().any(|keyword| keyword.as_bytes() == name);
    let keyword = is_keyword.then(|| named("keyword", join!("a shell keyword")));
    let function = function_source(shell, name).map(|source| {
        named("function", if shell.dash { join!("a shell function") } else { join!("a function\n", source) })
    });
    let builtin = find(name, shell.dash).map(|builtin| {
        named(
            "builtin",
            join!(if shell.dash && is_special(builtin.name) { "a special" } else { "a" }, " shell builtin"),
        )
    });
    let file = shell.locate(name).map(|path| Meaning { kind: "file", short: path.clone(), long: path });
    [alias, keyword, function, builtin, file].into_iter().flatten().collect()
}

fn not_found(shell: &Shell, name: &[u8]) -> Flow {
    match shell.dash {
        true => shell.print(join!(name, ": not found\n")).map(|_| 127),
        false => Err(shell.complain(join!(name, ": not found"))),
    }
}

pub fn command(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "pvV")?;
    if operands.is_empty() {
        return Ok(0);
    }
    if !flags.has(b'v') && !flags.has(b'V') {
        return shell.start_builtin_or_program(operands).map(Process::wait);
    }
    let mut status = if shell.dash { 127 } else { 1 };
    for name in operands {
        match meanings(shell, name).into_iter().next() {
            Some(meaning) if flags.has(b'v') => status = shell.print_lines([meaning.short])?,
            Some(meaning) => status = shell.print_lines([join!(name, " is ", meaning.long)])?,
            None if flags.has(b'V') => drop(not_found(shell, name)),
            None => {}
        }
    }
    Ok(status)
}

pub fn builtin(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let Some(name) = arguments.first() else { return Ok(0) };
    let builtin = find(name, false).ok_or_else(|| shell.complain(join!(name, ": not a shell builtin")))?;
    shell.run_builtin(builtin, arguments)
}

pub fn describe(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "afptP")?;
    let paths = flags.has(b'p') || flags.has(b'P');
    for_each(shell, operands, |shell, name| {
        let mut found = meanings(shell, name);
        found.retain(|meaning| {
            if flags.has(b'P') {
                meaning.kind == "file"
            } else {
                !flags.has(b'f') || meaning.kind != "function"
            }
        });
        found.truncate(if flags.has(b'a') { found.len() } else { 1 });
        if found.is_empty() {
            return if paths || flags.has(b't') { Ok(1) } else { not_found(shell, name) };
        }
        shell.print_lines(found.into_iter().filter_map(|meaning| match () {
            () if flags.has(b't') => Some(meaning.kind.into()),
            () if paths => (meaning.kind == "file").then_some(meaning.short),
            () => Some(join!(name, " is ", meaning.long)),
        }))
    })
}

/// Nothing is remembered, so all that is left is to say whether a program exists.
pub fn hash(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    match arguments {
        [flag] if flag == b"-r" => Ok(0),
        [first, ..] if !first.starts_with(b"-") => for_each(shell, arguments, |shell, name| {
            if meanings(shell, name).is_empty() {
                shell.complain(join!(name, ": not found"));
                return Ok(1);
            }
            Ok(0)
        }),
        _ => Ok(shell.gap("the table of hash")),
    }
}

/// The forms that scripts use: to test a glob, and to list variables or functions.
pub fn compgen(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let words: Vec<_> = arguments.iter().map(Vec::as_slice).collect();
    let (mut found, prefix): (Vec<Bytes>, _) = match words[..] {
        [b"-G", pattern] => {
            let plain = || Vec::from_iter(shell.stat(pattern, false).ok().map(|_| pattern.to_vec()));
            (shell.glob(pattern).unwrap_or_else(plain), None)
        }
        [b"-v", ref prefix @ ..] | [b"-A", b"variable", ref prefix @ ..] => {
            (shell.visible_variables().keys().map(|name| name.as_bytes().to_vec()).collect(), prefix.last())
        }
        [b"-A", b"function", ref prefix @ ..] => (shell.functions.keys().cloned().collect(), prefix.last()),
        _ => return Ok(shell.gap(join!("compgen ", words.first().copied().unwrap_or_default()))),
    };
    found.retain(|name| prefix.is_none_or(|prefix| name.starts_with(prefix)));
    if found.is_empty() { Ok(1) } else { shell.print_lines(found) }
}

pub fn alias(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (_, operands) = shell.flags(arguments, "p")?;
    let prefix = if shell.dash { "" } else { "alias " };
    let line = |(name, text): (&Bytes, &Bytes)| join!(prefix, name, "=", single_quoted(text));
    if operands.is_empty() {
        return shell.print_lines(shell.aliases.iter().map(line));
    }
    for_each(shell, operands, |shell, operand| {
        match (split_once(operand, b'='), shell.aliases.get_key_value(operand)) {
            (Some((name, text)), _) if !name.is_empty() => {
                Rc::make_mut(&mut shell.aliases).insert(name.to_vec(), text.to_vec());
                Ok(0)
            }
            (_, Some(alias)) => shell.print_lines([line(alias)]),
            (_, None) => Err(shell.complain(join!(operand, ": not found"))),
        }
    })
}

pub fn unalias(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "a")?;
    if flags.has(b'a') {
        shell.aliases = Rc::default();
    }
    for_each(shell, operands, |shell, name| match Rc::make_mut(&mut shell.aliases).remove(name) {
        Some(_) => Ok(0),
        None => Err(shell.complain(join!(name, ": not found"))),
    })
}
