//! `exit`, `return`, `break`, `continue`, `eval`, `source`, `exec`, `let` and `caller`.

use std::rc::Rc;

use system::{OpenMode, errno};

use crate::state::{Call, Flow, Shell, Stop};
use crate::syntax::Parser;
use crate::text::{Bytes, join, number};

fn without_dashes(arguments: &[Bytes]) -> &[Bytes] {
    &arguments[usize::from(arguments.first().is_some_and(|first| first == b"--"))..]
}

fn given_status(shell: &Shell, arguments: &[Bytes]) -> u8 {
    without_dashes(arguments).first().map_or(shell.status, |text| shell.numeric(text).unwrap_or(2) as u8)
}

pub fn exit(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    Err(Stop::Exit(given_status(shell, arguments)))
}

pub fn leave_function(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    if shell.calls.is_empty() && !shell.dash {
        return Err(shell.misused("can only `return' from a function or sourced script"));
    }
    Err(Stop::Return(given_status(shell, arguments)))
}

pub fn leave_loop(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    if shell.loops == 0 {
        if !shell.dash {
            shell.complain("only meaningful in a `for', `while', or `until' loop");
        }
        return Ok(0);
    }
    let count = arguments.first().map_or(Ok(1), |text| shell.numeric(text)).map_err(|_| Stop::Exit(128))?;
    if count < 1 {
        shell.complain(format!("{count}: loop count out of range"));
        return Err(Stop::Break(shell.loops));
    }
    let count = count.min(shell.loops.into()) as u32;
    Err(if shell.builtin == "break" { Stop::Break(count) } else { Stop::Continue(count) })
}

pub fn eval(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    shell.trace_depth += 1;
    let flow = shell.run_text(&without_dashes(arguments).join(&b' '), "eval: ");
    shell.trace_depth -= 1;
    flow
}

pub fn source(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let Some((name, arguments)) = without_dashes(arguments).split_first() else {
        shell.complain("filename argument required");
        return Err(shell.usage());
    };
    let on_path =
        shell.search_path().split(|&byte| byte == b':').map(|directory| join!(directory, "/", name));
    let is_file = |path: &Bytes| shell.stat(path, true).is_ok_and(|status| status.kind == system::Kind::File);
    let path = match on_path.take_while(|_| !name.contains(&b'/')).find(is_file) {
        None if shell.dash && !name.contains(&b'/') => return Err(shell.complain(join!(name, ": not found"))),
        found => found.unwrap_or(name.clone()),
    };
    let text =
        shell.open(&path, OpenMode::Read).and_then(|file| file.read_all()).map_err(|error| match error {
            errno::ENOENT if shell.dash => shell.complain(join!("cannot open ", name, ": No such file")),
            errno::EISDIR => shell.complain(join!(name, ": is a directory")),
            _ => {
                shell.report(join!(name, ": ", errno::text(error)));
                Stop::Failed(1)
            }
        })?;
    let given = (!arguments.is_empty() && !shell.dash).then(|| Rc::new(arguments.iter().cloned().collect()));
    let positional = given.map(|given| std::mem::replace(&mut shell.positional, given));
    let line = shell.line;
    shell.calls.push(Call { name: join!("source"), file: path.into(), line });
    shell.trace_depth += 1;
    let flow = shell.run_source(Parser::new(text, 1, shell.dialect()), "");
    shell.trace_depth -= 1;
    shell.calls.pop();
    shell.line = line;
    if let Some(positional) = positional {
        shell.positional = positional;
    }
    shell.returned(flow)
}

/// Only the form with a program: `exec` with redirections alone is handled where those are made.
pub fn exec(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, arguments) = shell.flags(arguments, "cla:")?;
    if let Some((letter, _)) = flags.0.first() {
        return Err(Stop::Exit(shell.gap(join!("exec -", [*letter]))));
    }
    let Some(name) = arguments.first() else { return Ok(0) };
    if !name.contains(&b'/') && shell.locate(name).is_none() {
        // Spawning it lets the host note which program is missing.
        let _ = shell.spawn(name.clone(), arguments.to_vec(), shell.environment_for(name));
        shell.complain(join!(name, ": not found"));
        return Err(Stop::Exit(127));
    }
    let process = shell.start_program(arguments)?;
    shell.traps.actions.clear();
    Err(Stop::Exit(process.wait()))
}

pub fn evaluate(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    if arguments.is_empty() {
        return Err(shell.complain("expression expected"));
    }
    let mut value = 0;
    for expression in without_dashes(arguments) {
        value = shell.arithmetic_command(expression, "let: ")?.ok_or(Stop::Failed(1))?;
    }
    Ok((value == 0).into())
}

pub fn caller(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let level = arguments.first().map(|text| shell.numeric(text)).transpose()?;
    let mut calls = shell.calls.iter().rev().skip(level.unwrap_or(0) as usize);
    let Some(call) = calls.next() else { return Ok(1) };
    let (function, file) = match (calls.next(), &shell.script) {
        (Some(outer), _) => (&outer.name[..], &outer.file[..]),
        (None, Some(script)) => (&b"main"[..], &script[..]),
        (None, None) if level.is_some() => return Ok(1),
        (None, None) => (&b""[..], &b"NULL"[..]),
    };
    let function = if level.is_some() { join!(function, " ") } else { Vec::new() };
    shell.print(join!(number(call.line), " ", function, file, "\n"))
}
