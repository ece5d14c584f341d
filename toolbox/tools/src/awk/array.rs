//! Associative arrays that `for (k in a)` walks in mawk's order.
//!
//! mawk chains its entries in buckets by the FNV-1a hash of the key, and moves an entry to the front of
//! its chain whenever it is looked up by text. So we note the time of that look-up, and sort by bucket
//! and time when asked for the keys. Look-ups by integer have chains of their own.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry as Slot;

use super::value::{Bytes, Value};

const FIRST_BUCKETS: usize = 64;
/// The average length of a chain at which mawk doubles its buckets.
const LONGEST_AVERAGE: usize = 12;

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Key<'a> {
    Integer(i32),
    Text(&'a [u8]),
}

impl Key<'_> {
    /// `a["7"]` is `a[7]`.
    #[inline]
    fn canonical(self) -> Self {
        let Key::Text(bytes @ ([b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..])) = self else {
            return self;
        };
        let integer =
            str::from_utf8(&bytes[..bytes.len().min(12)]).ok().and_then(|digits| digits.parse().ok());
        integer.map_or(self, Key::Integer)
    }

    #[inline]
    fn hashed(self) -> u64 {
        FixedState::default().hash_one(self)
    }
}

struct Entry {
    text: Option<Bytes>,
    integer: i32,
    /// Whether it has been looked up by integer, after which such look-ups leave the text chains alone.
    in_integer_chain: bool,
    moved_at: u64,
    value: Value,
}

impl Entry {
    #[inline]
    fn key(&self) -> Key<'_> {
        self.text.as_deref().map_or(Key::Integer(self.integer), Key::Text)
    }
}

#[derive(Default)]
pub struct Array {
    /// The elements from 1 up, as `split` left them. While this is in use, `table` is empty.
    pub list: Vec<Value>,
    table: HashTable<Entry>,
    largest: usize,
    clock: u64,
    has_text_chains: bool,
}

impl Array {
    pub fn len(&self) -> usize {
        self.list.len() + self.table.len()
    }

    pub fn clear(&mut self) {
        self.list.clear();
        (self.table, self.largest, self.has_text_chains) = Default::default();
    }

    fn bucket_mask(&self) -> u32 {
        (self.largest.div_ceil(LONGEST_AVERAGE).next_power_of_two().max(FIRST_BUCKETS) - 1) as u32
    }

    /// Moves the list into the table, and builds the text chains if they are needed now.
    #[inline]
    fn prepare(&mut self, by_text: bool) {
        if !self.list.is_empty() {
            for (index, value) in std::mem::take(&mut self.list).into_iter().enumerate() {
                *self.get(Key::Integer(index as i32 + 1)) = value;
            }
        }
        if by_text && !self.has_text_chains {
            self.has_text_chains = true;
            let mask = self.bucket_mask();
            let mut entries: Vec<_> = self.table.iter_mut().collect();
            entries.sort_unstable_by_key(|entry| (entry.integer as u32 & mask, Reverse(entry.moved_at)));
            for entry in entries {
                self.clock += 1;
                entry.moved_at = self.clock;
            }
        }
    }

    #[inline]
    fn look_up(&mut self, asked: Key, create: bool) -> Option<&mut Value> {
        let by_text = matches!(asked, Key::Text(_));
        match asked {
            Key::Integer(index) if index > 0 && index as usize <= self.list.len() => {
                return self.list.get_mut(index as usize - 1);
            }
            Key::Integer(_) if !create && !self.list.is_empty() => return None,
            _ => self.prepare(by_text),
        }
        let (key, size) = (asked.canonical(), self.table.len());
        let entry =
            match self.table.entry(key.hashed(), |entry| entry.key() == key, |entry| entry.key().hashed()) {
                Slot::Occupied(slot) => slot.into_mut(),
                Slot::Vacant(_) if !create => return None,
                Slot::Vacant(slot) => {
                    self.largest = self.largest.max(size + 1);
                    let (text, integer) = match key {
                        Key::Integer(integer) => (None, integer),
                        Key::Text(text) => (Some(text.into()), 0),
                    };
                    slot.insert(Entry {
                        text,
                        integer,
                        in_integer_chain: false,
                        moved_at: 0,
                        value: Value::Unset,
                    })
                    .into_mut()
                }
            };
        if by_text || !entry.in_integer_chain || !self.has_text_chains {
            self.clock += 1;
            entry.moved_at = self.clock;
        }
        entry.in_integer_chain |= !by_text;
        Some(&mut entry.value)
    }

    /// The element, which is created if it is missing.
    pub fn get(&mut self, key: Key) -> &mut Value {
        self.look_up(key, true).expect("it was created")
    }

    pub fn find(&mut self, key: Key) -> Option<&mut Value> {
        self.look_up(key, false)
    }

    pub fn remove(&mut self, key: Key) {
        self.prepare(matches!(key, Key::Text(_)));
        let key = key.canonical();
        if let Ok(slot) = self.table.find_entry(key.hashed(), |entry| entry.key() == key) {
            slot.remove();
            if self.table.is_empty() {
                self.clear();
            }
        }
    }

    pub fn keys(&mut self) -> Vec<Bytes> {
        self.prepare(self.len() > 0);
        let mask = self.bucket_mask();
        let fnv = |key: &[u8]| {
            key.iter().fold(0x811C_9DC5_u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
        };
        let rank = |entry: &Entry| {
            let key = entry.text.clone().unwrap_or_else(|| entry.integer.to_string().as_bytes().into());
            ((fnv(&key) & mask, Reverse(entry.moved_at)), key)
        };
        let mut ranks: Vec<_> = self.table.iter().map(rank).collect();
        ranks.sort_unstable_by_key(|rank| rank.0);
        ranks.into_iter().map(|rank| rank.1).collect()
    }
}
