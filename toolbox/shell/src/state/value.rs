//! What a variable holds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::text::{Bytes, double_quoted, has_special, join, number};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Variable {
    pub value: Value,
    pub exported: bool,
    pub readonly: bool,
    pub integer: bool,
    pub reference: bool,
    /// True for `declare -u`, false for `declare -l`.
    pub upper_case: Option<bool>,
    /// An array that was declared and never assigned.
    pub only_declared: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Unset,
    Scalar(Bytes),
    Indexed(BTreeMap<i64, Bytes>),
    Associative(Table),
}

#[derive(Clone)]
pub enum Key {
    Index(i64),
    Name(Bytes),
}

/// An associative array. Each value comes with the number of its insertion.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Table {
    entries: FxHashMap<Bytes, (u64, Bytes)>,
    insertions: u64,
}

impl Table {
    /// In bash's order, which scripts come to rely on: by bucket of an FNV-1 hash, the newest first.
    fn ordered(&self) -> Vec<(&Bytes, &Bytes)> {
        let mut buckets = 1024;
        while self.entries.len() > 2 * buckets as usize {
            buckets *= 4;
        }
        let hash = |key: &[u8]| {
            key.iter()
                .fold(2_166_136_261_u32, |hash, &byte| hash.wrapping_mul(16_777_619) ^ byte as i8 as u32)
        };
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_cached_key(|(key, (insertion, _))| (hash(key) % buckets, Reverse(*insertion)));
        entries.into_iter().map(|(key, (_, value))| (key, value)).collect()
    }
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = Bytes>) -> Self {
        Self::Indexed((0..).zip(items).collect())
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Self::Indexed(_) | Self::Associative(_))
    }

    pub fn is_associative(&self) -> bool {
        matches!(self, Self::Associative(_))
    }

    /// With no key, the scalar or element zero.
    pub fn get(&self, key: Option<&Key>) -> Option<&Bytes> {
        match (self, key) {
            (Self::Scalar(text), None | Some(Key::Index(0))) => Some(text),
            (Self::Indexed(items), None) => items.get(&0),
            (Self::Indexed(items), Some(Key::Index(index))) => items.get(index),
            (Self::Associative(table), None) => table.entries.get(&b"0"[..]).map(|entry| &entry.1),
            (Self::Associative(table), Some(Key::Name(name))) => {
                table.entries.get(name).map(|entry| &entry.1)
            }
            _ => None,
        }
    }

    /// The storage of an element, made if need be. A subscript turns a scalar into an array.
    pub fn slot(&mut self, key: Option<Key>) -> &mut Bytes {
        if key.is_some() {
            self.make_indexed();
        } else if matches!(self, Self::Unset) {
            *self = Self::Scalar(Vec::new());
        }
        match (self, key) {
            (Self::Scalar(text), _) => text,
            (Self::Indexed(items), Some(Key::Index(index))) => items.entry(index).or_default(),
            (Self::Indexed(items), _) => items.entry(0).or_default(),
            (Self::Associative(table), key) => {
                let name = if let Some(Key::Name(name)) = key { name } else { join!("0") };
                table.insertions += 1;
                &mut table.entries.entry(name).or_insert((table.insertions, Vec::new())).1
            }
            (Self::Unset, _) => unreachable!("given a value above"),
        }
    }

    pub fn make_indexed(&mut self) {
        match self {
            Self::Unset => *self = Self::list([]),
            Self::Scalar(text) => *self = Self::list([std::mem::take(text)]),
            Self::Indexed(_) | Self::Associative(_) => {}
        }
    }

    pub fn remove(&mut self, key: &Key) {
        match (&mut *self, key) {
            (Self::Scalar(_), Key::Index(0)) => *self = Self::Unset,
            (Self::Indexed(items), Key::Index(index)) => drop(items.remove(index)),
            (Self::Associative(table), Key::Name(name)) => drop(table.entries.remove(name)),
            _ => {}
        }
    }

    /// Empties it, leaving an array of the same kind.
    pub fn clear(&mut self) {
        *self = if self.is_associative() { Self::Associative(Table::default()) } else { Self::list([]) };
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Unset => 0,
            Self::Scalar(_) => 1,
            Self::Indexed(items) => items.len(),
            Self::Associative(table) => table.entries.len(),
        }
    }

    /// One past the highest index.
    pub fn end(&self) -> i64 {
        match self {
            Self::Indexed(items) => items.last_key_value().map_or(0, |(index, _)| index.saturating_add(1)),
            _ => self.count() as i64,
        }
    }

    pub fn keys(&self) -> Vec<Bytes> {
        match self {
            Self::Unset => vec![],
            Self::Scalar(_) => vec![number(0)],
            Self::Indexed(items) => items.keys().map(number).collect(),
            Self::Associative(table) => table.ordered().into_iter().map(|entry| entry.0.clone()).collect(),
        }
    }

    pub fn values(&self) -> Vec<Bytes> {
        self.values_from(0, usize::MAX)
    }

    pub fn values_from(&self, start: i64, most: usize) -> Vec<Bytes> {
        let all = match self {
            Self::Indexed(items) => {
                return items.range(start..).take(most).map(|item| item.1.clone()).collect();
            }
            Self::Unset => vec![],
            Self::Scalar(text) => vec![text],
            Self::Associative(table) => table.ordered().into_iter().map(|entry| entry.1).collect(),
        };
        all.into_iter().skip(start as usize).take(most).cloned().collect()
    }

    /// As it stands after the `=` in `declare -p`.
    pub fn source(&self) -> Bytes {
        if let Self::Scalar(text) = self {
            return double_quoted(text);
        }
        let element = |(key, value): (Bytes, Bytes)| {
            let key = if has_special(&key) || key == b"@" { double_quoted(&key) } else { key };
            join!("[", key, "]=", double_quoted(&value))
        };
        let elements: Vec<_> = self.keys().into_iter().zip(self.values()).map(element).collect();
        join!("(", elements.join(&b' '), if self.is_associative() && self.count() > 0 { " )" } else { ")" })
    }
}

impl Variable {
    pub fn holding(value: Value) -> Self {
        Self { value, ..Self::default() }
    }

    /// The options that `declare` would need to make it.
    pub fn letters(&self) -> Bytes {
        let flags = [
            (b'a', matches!(self.value, Value::Indexed(_))),
            (b'A', self.value.is_associative()),
            (b'i', self.integer),
            (b'n', self.reference),
            (b'r', self.readonly),
            (b'x', self.exported),
            (b'l', self.upper_case == Some(false)),
            (b'u', self.upper_case == Some(true)),
        ];
        flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0).collect()
    }

    pub fn declaration(&self, name: &str) -> Bytes {
        let letters = Some(self.letters()).filter(|letters| !letters.is_empty()).unwrap_or(join!("-"));
        let assigned = !self.only_declared && !matches!(self.value, Value::Unset);
        join!(
            "declare -",
            letters,
            " ",
            name,
            if assigned { join!("=", self.value.source()) } else { vec![] }
        )
    }
}
