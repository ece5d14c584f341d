//! Finding and changing variables: scopes, references, attributes and the computed ones.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Key, Opt, Shell, Stop, Value, Variable, now};
use crate::syntax::print;
use crate::text::{Bytes, as_name, in_case, integer, join, number, split_once};

/// The global variables, a function's locals, or the assignments before a command.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scope {
    pub variables: Rc<FxHashMap<Rc<str>, Rc<Variable>>>,
    pub of_function: bool,
}

/// A variable, or one element of it.
#[derive(Clone)]
pub struct Target<'a> {
    pub name: Cow<'a, str>,
    pub key: Option<Key>,
}

impl<'a> From<&'a str> for Target<'a> {
    fn from(name: &'a str) -> Self {
        Self { name: name.into(), key: None }
    }
}

impl Target<'_> {
    /// An index before the first element, or an empty key.
    pub fn has_bad_key(&self) -> bool {
        match &self.key {
            Some(Key::Index(index)) => *index < 0,
            Some(Key::Name(name)) => name.is_empty(),
            None => false,
        }
    }
}

/// One item of `name=(...)`, expanded.
#[derive(Clone)]
pub struct Item {
    pub key: Option<Bytes>,
    pub append: bool,
    pub value: Bytes,
}

/// Splits `name[subscript]`, or a plain name.
pub fn split_reference(text: &[u8]) -> Option<(&str, Option<&[u8]>)> {
    match split_once(text, b'[') {
        Some((name, rest)) => Some((as_name(name)?, Some(rest.strip_suffix(b"]")?))),
        None => Some((as_name(text)?, None)),
    }
}

/// bash gives up on a chain of references at this length too.
const MAX_REFERENCES: usize = 8;

impl Shell {
    /// The variable of this very name, without following references.
    pub fn stored(&self, name: &str) -> Option<&Rc<Variable>> {
        self.scopes.iter().rev().find_map(|scope| scope.variables.get(name))
    }

    /// For the shell's own settings, such as `IFS` and `PATH`.
    pub fn setting(&self, name: &str) -> Option<&[u8]> {
        self.stored(name)?.value.get(None).map(Vec::as_slice)
    }

    pub fn scope_of(&self, name: &str) -> Option<usize> {
        self.scopes.iter().rposition(|scope| scope.variables.contains_key(name))
    }

    pub fn variable(&self, name: &str) -> Option<Rc<Variable>> {
        self.stored(name)
            .cloned()
            .or_else(|| self.computed(name).map(|value| Variable::holding(value).into()))
    }

    pub fn is_assigned_array(&self, name: &str) -> bool {
        self.variable(name).is_some_and(|variable| variable.value.is_array() && !variable.only_declared)
    }

    pub fn variable_in(&mut self, scope: usize, name: &str) -> &mut Variable {
        let variables = Rc::make_mut(&mut self.scopes[scope].variables);
        if !variables.contains_key(name) {
            variables.insert(name.into(), Rc::default());
        }
        Rc::make_mut(variables.get_mut(name).expect("inserted above"))
    }

    pub fn variable_mut(&mut self, name: &str) -> &mut Variable {
        self.variable_in(self.scope_of(name).unwrap_or(0), name)
    }

    /// For the variables that the shell sets itself.
    pub fn store(&mut self, name: &str, text: impl Into<Bytes>) {
        self.variable_mut(name).value = Value::Scalar(text.into());
    }

    pub fn remove_variable(&mut self, name: &str) {
        let Some(scope) = self.scope_of(name) else { return };
        if Some(scope) == self.function_scope() {
            *self.variable_in(scope, name) = Variable::default();
        } else {
            Rc::make_mut(&mut self.scopes[scope].variables).remove(name);
        }
    }

    pub fn function_scope(&self) -> Option<usize> {
        self.scopes.iter().rposition(|scope| scope.of_function)
    }

    pub fn visible_variables(&self) -> BTreeMap<Rc<str>, Rc<Variable>> {
        let all = self.scopes.iter().flat_map(|scope| scope.variables.iter());
        all.map(|(name, variable)| (name.clone(), variable.clone())).collect()
    }

    /// The `NAME=value` entries for the program at `path`.
    pub fn environment_for(&self, path: &[u8]) -> Vec<Bytes> {
        let mut exported = BTreeMap::new();
        for (name, variable) in self.scopes.iter().flat_map(|scope| scope.variables.iter()) {
            if let (true, Value::Scalar(text)) = (variable.exported, &variable.value) {
                exported.insert(name, text);
            }
        }
        let variables = exported.into_iter().map(|(name, text)| join!(name.as_bytes(), "=", text));
        let functions = self.functions.iter().filter(|entry| entry.1.exported);
        let functions = functions.map(|(name, function)| {
            join!("BASH_FUNC_", name, "%%=() ", print::function_body(&function.body))
        });
        let program = (!self.dash).then(|| join!("_=", path));
        variables.chain(functions).chain(self.foreign_environment.iter().cloned()).chain(program).collect()
    }

    /// Follows references (`declare -n`) to the variable or element that they stand for.
    pub fn resolve<'a>(&mut self, name: &'a str) -> Result<Target<'a>, Stop> {
        let mut target = Target::from(name);
        for _ in 0..MAX_REFERENCES {
            let reference = self.stored(&target.name).filter(|variable| variable.reference);
            let Some(text) = reference.and_then(|variable| variable.value.get(None)).cloned() else { break };
            let Some((name, subscript)) = split_reference(&text) else { break };
            target.name = name.to_owned().into();
            if let Some(subscript) = subscript {
                let subscript = self.expand_subscript(subscript)?;
                target.key = Some(self.key(name, subscript)?);
                break;
            }
        }
        Ok(target)
    }

    /// What an expanded subscript means for this variable.
    pub fn key(&mut self, name: &str, subscript: Bytes) -> Result<Key, Stop> {
        if self.stored(name).is_some_and(|variable| variable.value.is_associative()) {
            return Ok(Key::Name(subscript));
        }
        let index = self.arithmetic(&subscript)?;
        let base = if index < 0 { self.variable(name).map_or(0, |variable| variable.value.end()) } else { 0 };
        Ok(Key::Index(base + index))
    }

    /// A variable, or with an expanded subscript one of its elements.
    pub fn target<'a>(&mut self, name: &'a str, subscript: Option<Bytes>) -> Result<Target<'a>, Stop> {
        let mut target = self.resolve(name)?;
        if let Some(subscript) = subscript {
            target.key = Some(self.key(&target.name, subscript)?);
        }
        Ok(target)
    }

    /// The target that text such as `a[i+1]` names, as `read` and `unset` are given it.
    pub fn named_target<'a>(&mut self, text: &'a [u8]) -> Result<Option<Target<'a>>, Stop> {
        let Some((name, subscript)) = split_reference(text) else { return Ok(None) };
        let subscript = subscript.map(|subscript| self.expand_subscript(subscript)).transpose()?;
        self.target(name, subscript).map(Some)
    }

    pub fn get(&self, target: &Target) -> Option<Bytes> {
        self.variable(&target.name)?.value.get(target.key.as_ref()).cloned()
    }

    pub fn check_writable(&self, name: &str) -> Result<(), Stop> {
        match self.stored(name).is_some_and(|variable| variable.readonly) {
            true => {
                Err(self.fail(join!(name, if self.dash { ": is read only" } else { ": readonly variable" })))
            }
            false => Ok(()),
        }
    }

    pub fn assign(&mut self, target: Target, mut text: Bytes, mut append: bool) -> Result<(), Stop> {
        let name = &*target.name;
        self.check_writable(name)?;
        if target.has_bad_key() {
            return Err(self.fail(join!(name, "[]: bad array subscript")));
        }
        let (is_integer, case) = self.stored(name).map_or((false, None), |old| (old.integer, old.upper_case));
        if is_integer {
            let old = self.get(&target).filter(|_| append).unwrap_or_default();
            text = number(self.arithmetic(&old)?.wrapping_add(self.arithmetic(&text)?));
            append = false;
        }
        if let Some(upper) = case {
            text = in_case(&text, upper, self.utf8());
        }
        match name {
            "RANDOM" if !self.dash => self.random.set(integer(&text).unwrap_or(0) as u32),
            "SECONDS" if !self.dash => self.started = now().as_secs() as i64 - integer(&text).unwrap_or(0),
            "_" => {}
            "GLOBIGNORE" | "BASH_XTRACEFD" if !self.dash => {
                self.gap(format!("setting {name}"));
                return Err(Stop::Abort);
            }
            _ => {
                self.option_offset *= usize::from(name != "OPTIND");
                let export = self.options.has(Opt::ALLEXPORT);
                let variable = self.variable_mut(name);
                variable.exported |= export;
                variable.only_declared = false;
                let slot = variable.value.slot(target.key);
                if append { slot.extend(text) } else { *slot = text }
            }
        }
        Ok(())
    }

    pub fn assign_named(&mut self, name: &str, text: Bytes) -> Result<(), Stop> {
        let target = self.resolve(name)?;
        self.assign(target, text, false)
    }

    pub fn assign_array(&mut self, name: &str, items: Vec<Item>, append: bool) -> Result<(), Stop> {
        let name = &*self.resolve(name)?.name;
        self.check_writable(name)?;
        let variable = self.variable_mut(name);
        variable.only_declared = false;
        if append {
            variable.value.make_indexed()
        } else {
            variable.value.clear()
        }
        let (associative, mut next) = (variable.value.is_associative(), variable.value.end());
        let mut items = items.into_iter();
        while let Some(Item { key, append, mut value }) = items.next() {
            let key = match key {
                Some(subscript) => self.key(name, subscript)?,
                // Without subscripts, the words of an associative array are keys and values in turn.
                None if associative => Key::Name(std::mem::replace(
                    &mut value,
                    items.next().map(|item| item.value).unwrap_or_default(),
                )),
                None => Key::Index(next),
            };
            if let Key::Index(index) = key {
                next = index.saturating_add(1);
            }
            self.assign(Target { name: name.into(), key: Some(key) }, value, append)?;
        }
        Ok(())
    }

    fn computed(&self, name: &str) -> Option<Value> {
        if self.dash {
            return None;
        }
        let calls = self.calls.iter().rev();
        let script = self.script.iter().cloned();
        let enabled = |shopt| Opt::all(shopt).filter(|&option| self.options.has(option)).map(Opt::name);
        Some(Value::Scalar(match name {
            "PIPESTATUS" => return Some(Value::list(self.pipe_status.iter().map(number))),
            "FUNCNAME" if self.function_scope().is_some() => {
                return Some(Value::list(
                    calls.map(|call| call.name.clone()).chain(script.map(|_| join!("main"))),
                ));
            }
            "BASH_SOURCE" => return Some(Value::list(calls.map(|call| call.file.to_vec()).chain(script))),
            "BASH_LINENO" => {
                return Some(Value::list(
                    calls.map(|call| number(call.line)).chain(script.map(|_| number(0))),
                ));
            }
            "BASH_VERSINFO" => {
                return Some(Value::list(
                    ["5", "2", "15", "1", "release", "x86_64-pc-linux-gnu"].map(Vec::from),
                ));
            }
            "DIRSTACK" => return Some(Value::list(self.directory_stack())),
            "_" => self.last_argument.to_vec(),
            "BASH" => join!("/usr/bin/bash"),
            "BASH_COMMAND" => self.current_command.as_deref().map(print::command).unwrap_or_default(),
            "BASH_SUBSHELL" => number(self.subshells),
            "BASH_VERSION" => join!("5.2.15(1)-release"),
            "BASHOPTS" => enabled(true).collect::<Vec<_>>().join(":").into(),
            "BASHPID" => number(self.own_pid),
            "EPOCHREALTIME" => format!("{}.{:06}", now().as_secs(), now().subsec_micros()).into(),
            "EPOCHSECONDS" => number(now().as_secs()),
            "EUID" | "UID" | "GROUPS" => number(1000),
            "HOSTNAME" => join!("sandbox"),
            "HOSTTYPE" => join!("x86_64"),
            "LINENO" => number(self.line),
            "MACHTYPE" => join!("x86_64-pc-linux-gnu"),
            "OSTYPE" => join!("linux-gnu"),
            "PPID" => number(1),
            "RANDOM" => number(self.next_random()),
            "SECONDS" => number(now().as_secs() as i64 - self.started),
            "SHELLOPTS" => enabled(false).collect::<Vec<_>>().join(":").into(),
            "SRANDOM" => number(super::entropy()),
            _ => return None,
        }))
    }

    /// The Park-Miller generator, folded to 15 bits, so that a seed gives the numbers it gives in bash.
    fn next_random(&self) -> u32 {
        let seed = Some(self.random.get()).filter(|&seed| seed != 0).unwrap_or(123_459_876);
        let next = (u64::from(seed) * 16_807 % 0x7fff_ffff) as u32;
        self.random.set(next);
        (next >> 16 ^ next) & 0x7fff
    }
}
