//! `declare`, `typeset`, `local`, `export`, `readonly` and `unset`.

use std::rc::Rc;

use super::for_each;
use crate::state::{Flow, Item, Key, Shell, Stop, Table, Value, Variable, split_reference};
use crate::syntax::{Parser, print};
use crate::text::{Bytes, as_name, join, quoted_if_needed, single_quoted};

/// The attributes to give and to take away, as option letters.
#[derive(Default)]
struct Request {
    on: Bytes,
    off: Bytes,
    /// The scope to declare in, or none for wherever the variable is.
    scope: Option<usize>,
}

impl Request {
    fn sets(&self, letter: u8) -> bool {
        self.on.contains(&letter)
    }

    fn change(&self, letter: u8, flag: &mut bool) {
        *flag = (*flag || self.sets(letter)) && !self.off.contains(&letter);
    }
}

fn read_request<'a>(shell: &Shell, mut arguments: &'a [Bytes]) -> Result<(Request, &'a [Bytes]), Stop> {
    let known = match shell.builtin {
        "local" if shell.dash => "",
        _ if shell.dash => "p",
        "export" => "fnp",
        "readonly" => "aAfp",
        _ => "aAfFgiIlnprtux",
    };
    let mut request = Request::default();
    while let Some([sign @ (b'-' | b'+'), letters @ ..]) =
        arguments.first().map(Vec::as_slice).filter(|word| word.len() > 1)
    {
        arguments = &arguments[1..];
        if letters == b"-" {
            break;
        }
        if let Some(&letter) = letters.iter().find(|letter| !known.as_bytes().contains(letter)) {
            return Err(match shell.dash && shell.builtin == "local" {
                true => shell.invalid_name(&join!([*sign], letters)),
                false => shell.invalid_option(letter),
            });
        }
        if *sign == b'-' { &mut request.on } else { &mut request.off }.extend(letters);
    }
    match shell.builtin {
        "export" if request.sets(b'n') => {
            request.on.retain(|&letter| letter != b'n');
            request.off.push(b'x');
        }
        "export" => request.on.push(b'x'),
        "readonly" => request.on.push(b'r'),
        "local" if shell.function_scope().is_none() => {
            return Err(shell.complain(if shell.dash {
                "not in a function"
            } else {
                "can only be used in a function"
            }));
        }
        _ => request.scope = Some(shell.function_scope().filter(|_| !request.sets(b'g')).unwrap_or(0)),
    }
    Ok((request, arguments))
}

pub fn declare(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let mut arrays = std::mem::take(&mut shell.array_arguments);
    let (request, operands) = read_request(shell, arguments)?;
    if request.sets(b'f') || request.sets(b'F') {
        return declare_functions(shell, &request, operands);
    }
    if operands.is_empty() {
        return list_variables(shell, &request);
    }
    let mut argument_index = arguments.len() - operands.len();
    for_each(shell, operands, |shell, operand| {
        argument_index += 1;
        if request.sets(b'p') && request.scope.is_some() {
            let found = as_name(operand).and_then(|name| Some(shell.variable(name)?.declaration(name)));
            return shell.print_lines([found.ok_or_else(|| shell.complain(join!(operand, ": not found")))?]);
        }
        let items =
            arrays.iter().position(|array| array.0 == argument_index).map(|at| arrays.swap_remove(at).1);
        declare_one(shell, &request, operand, items).map(|()| 0)
    })
}

fn declare_one(
    shell: &mut Shell,
    request: &Request,
    operand: &[u8],
    items: Option<Vec<Item>>,
) -> Result<(), Stop> {
    if operand == b"-" && shell.builtin == "local" {
        return Err(Stop::Failed(shell.gap("local -")));
    }
    let mut brackets = 0;
    let equals = operand.iter().position(|&byte| {
        brackets += i32::from(byte == b'[') - i32::from(byte == b']');
        byte == b'=' && brackets == 0
    });
    let (left, value) = equals.map_or((operand, None), |at| (&operand[..at], Some(&operand[at + 1..])));
    let (left, append) =
        left.strip_suffix(b"+").filter(|_| value.is_some()).map_or((left, false), |left| (left, true));
    let invalid = || shell.invalid_name(if shell.dash { left } else { operand });
    let (name, subscript) = split_reference(left).ok_or_else(invalid)?;
    let is_reference = request.sets(b'n') || request.off.contains(&b'n');
    let is_new_local = request.scope.is_some_and(|scope| scope > 0 && shell.scope_of(name) < Some(scope));
    let name = &*if is_reference || is_new_local { name.into() } else { shell.resolve(name)?.name };
    if shell.stored(name).is_some_and(|old| old.readonly) && (value.is_some() || is_new_local) {
        return Err(match request.scope {
            None if !shell.dash => {
                shell.report(join!(name, ": readonly variable"));
                Stop::Failed(1)
            }
            _ => {
                shell.complain(join!(name, if shell.dash { ": is read only" } else { ": readonly variable" }))
            }
        });
    }
    let scope = request.scope.or(shell.scope_of(name)).unwrap_or(0);
    if is_new_local {
        let outer = shell.stored(name).cloned().unwrap_or_default();
        let value = if shell.dash { outer.value.clone() } else { Value::Unset };
        *shell.variable_in(scope, name) = Variable { exported: outer.exported, ..Variable::holding(value) };
    }
    if let Err(problem) = set_attributes(shell.variable_in(scope, name), request) {
        return Err(shell.complain(join!(name, ": ", problem)));
    }
    if let Some(value) = value.filter(|_| request.scope.is_none() && items.is_none() && !shell.dash) {
        shell.trace(|| join!(name, "=", if value.is_empty() { Vec::new() } else { quoted_if_needed(value) }));
    }
    // `declare -g` reaches past a local of the same name.
    let hidden = shell.scopes.split_off(if shell.scope_of(name) == Some(scope) {
        shell.scopes.len()
    } else {
        scope + 1
    });
    let assigned = match value {
        Some(value) if is_reference => shell.assign(name.into(), value.to_vec(), false),
        Some(value) => assign(shell, (name, subscript), value, items, append),
        None => Ok(()),
    };
    shell.scopes.extend(hidden);
    shell.variable_in(scope, name).readonly |= request.sets(b'r');
    assigned
}

fn set_attributes(variable: &mut Variable, request: &Request) -> Result<(), &'static str> {
    let was_unset = matches!(variable.value, Value::Unset);
    match &mut variable.value {
        Value::Indexed(_) if request.sets(b'A') => return Err("cannot convert indexed to associative array"),
        Value::Associative(_) if request.sets(b'a') => {
            return Err("cannot convert associative to indexed array");
        }
        value @ (Value::Unset | Value::Scalar(_)) if request.sets(b'A') => {
            if let Value::Scalar(text) = std::mem::replace(value, Value::Associative(Table::default())) {
                *value.slot(None) = text;
            }
        }
        value if request.sets(b'a') => value.make_indexed(),
        _ => {}
    }
    variable.only_declared |= was_unset && variable.value.is_array();
    request.change(b'x', &mut variable.exported);
    request.change(b'i', &mut variable.integer);
    request.change(b'n', &mut variable.reference);
    for (letter, upper) in [(b'l', false), (b'u', true)] {
        if request.sets(letter) {
            variable.upper_case = Some(upper);
        } else if request.off.contains(&letter) {
            variable.upper_case.take_if(|case| *case == upper);
        }
    }
    Ok(())
}

fn assign(
    shell: &mut Shell,
    (name, subscript): (&str, Option<&[u8]>),
    value: &[u8],
    mut items: Option<Vec<Item>>,
    append: bool,
) -> Result<(), Stop> {
    let is_array = shell.stored(name).is_some_and(|variable| variable.value.is_array());
    if is_array
        && subscript.is_none()
        && matches!(value, [b'(', .., b')'])
        && let Ok(elements) = Parser::new(value.to_vec(), shell.line, shell.dialect()).elements()
    {
        items = Some(shell.expand_elements(&elements)?);
    }
    if let Some(items) = items {
        return shell.assign_array(name, items, append);
    }
    let subscript = subscript.map(|text| shell.expand_subscript(text)).transpose()?;
    let target = shell.target(name, subscript)?;
    shell.assign(target, value.to_vec(), append)
}

fn list_variables(shell: &mut Shell, request: &Request) -> Flow {
    let local = shell.builtin == "local";
    if request.on.is_empty() && !local {
        return super::settings::list_everything(shell);
    }
    let listed = shell.visible_variables().into_iter().filter(|(name, variable)| {
        let letters = variable.letters();
        request.on.iter().all(|letter| b"pg".contains(letter) || letters.contains(letter))
            && (!local || shell.scope_of(name) == request.scope)
    });
    shell.print_lines(listed.map(|(name, variable)| match variable.value.get(None) {
        _ if !shell.dash => variable.declaration(&name),
        Some(text) => join!(shell.builtin, " ", *name, "=", single_quoted(text)),
        None => join!(shell.builtin, " ", *name),
    }))
}

pub fn function_source(shell: &Shell, name: &[u8]) -> Option<Bytes> {
    Some(join!(name, " () \n", print::function_body(&shell.functions.get(name)?.body)))
}

fn declare_functions(shell: &mut Shell, request: &Request, operands: &[Bytes]) -> Flow {
    if operands.is_empty() {
        let listed = shell.functions.iter().filter(|entry| entry.1.exported || !request.sets(b'x'));
        return shell.print_lines(listed.flat_map(|(name, function)| {
            let source = function_source(shell, name).filter(|_| !request.sets(b'F'));
            let declaration = join!(if function.exported { "declare -fx " } else { "declare -f " }, name);
            let declaration = (source.is_none() || function.exported).then_some(declaration);
            source.into_iter().chain(declaration)
        }));
    }
    for_each(shell, operands, |shell, name| match function_source(shell, name) {
        None if request.scope.is_none() => Err(shell.complain(join!(name, ": not a function"))),
        None => Ok(1),
        Some(_) if request.sets(b'r') => Ok(shell.gap("a readonly function")),
        Some(_) if request.sets(b'x') || request.off.contains(&b'x') => {
            Rc::make_mut(&mut shell.functions)
                .entry(name.clone())
                .and_modify(|it| request.change(b'x', &mut it.exported));
            Ok(0)
        }
        Some(source) => shell.print_lines([if request.sets(b'F') { name.clone() } else { source }]),
    })
}

pub fn unset(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "fvn")?;
    for_each(shell, operands, |shell, operand| {
        let reference = split_reference(operand);
        let no_variable = reference.is_none_or(|(name, _)| shell.stored(name).is_none());
        if flags.has(b'f') || no_variable && flags.0.is_empty() && !shell.dash {
            if shell.functions.contains_key(operand) {
                Rc::make_mut(&mut shell.functions).remove(operand);
            }
            return Ok(0);
        }
        let (name, subscript) = reference.ok_or_else(|| shell.invalid_name(operand))?;
        let target = match subscript {
            _ if flags.has(b'n') => name.into(),
            Some(b"@" | b"*") => shell.resolve(name)?,
            _ => shell.named_target(operand)?.unwrap_or(name.into()),
        };
        let name = &*target.name;
        match (shell.stored(name).map(|variable| variable.readonly), &target.key) {
            (None, _) => {}
            (Some(true), _) if shell.dash => return Err(shell.complain(join!(name, ": is read only"))),
            (Some(true), _) => return Err(shell.complain(join!(name, ": cannot unset: readonly variable"))),
            (_, Some(Key::Index(..0))) => {
                return Err(shell.complain(join!(
                    "[",
                    subscript.unwrap_or_default(),
                    "]: bad array subscript"
                )));
            }
            (_, Some(key)) => shell.variable_mut(name).value.remove(key),
            (_, None) if subscript.is_some() => shell.variable_mut(name).value.clear(),
            (_, None) => shell.remove_variable(name),
        }
        Ok(0)
    })
}
