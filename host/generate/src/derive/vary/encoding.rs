//! Inputs that are not UTF-8 text: single-byte encodings, gzip files and SQLite databases.

use forge_trace::database;
use forge_util::archive::{self, Contents};

use crate::derive::vary::plan::derive_seed;
use crate::derive::vary::record::MAX_RECORDS;

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Gzip,
    /// Any single-byte encoding, such as Windows-1252. Each byte maps to the code point with its value.
    SingleByte,
}

impl Encoding {
    /// Returns `None` if `bytes` is UTF-8 or has another encoding.
    pub fn decode(bytes: &[u8]) -> Option<(Self, Vec<u8>)> {
        if let Some(Ok(Contents::Gzip(inner))) = archive::open(bytes)
            && let Ok(plain) = inner.pack()
        {
            return Some((Self::Gzip, plain));
        }
        let is_text = |byte: &u8| *byte >= b' ' || byte.is_ascii_whitespace();
        (str::from_utf8(bytes).is_err() && bytes.iter().all(is_text))
            .then(|| (Self::SingleByte, String::from_iter(bytes.iter().copied().map(char::from)).into()))
    }

    pub fn encode(self, plain: &[u8]) -> Vec<u8> {
        match self {
            Self::Gzip => {
                Contents::Gzip(Contents::Plain(plain.into()).into()).pack().expect("writes to memory succeed")
            }
            Self::SingleByte => {
                String::from_utf8_lossy(plain).chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect()
            }
        }
    }
}

/// Deletes some rows of the largest table. Other tables are kept, because its rows tend to reference theirs. Returns
/// `None` if `bytes` is not a SQLite database.
pub fn sample_database(bytes: &[u8], seed: u64) -> Option<Vec<u8>> {
    database::edit(bytes, |database, tables| delete_rows(database, tables, seed))
}

/// Like [`sample_database`], but returns the write-ahead `log` with the deletion appended.
pub fn sample_write_ahead_log(bytes: &[u8], log: &[u8], seed: u64) -> Option<Vec<u8>> {
    database::edit_log(bytes, log, |database, tables| delete_rows(database, tables, seed))
}

fn delete_rows(database: &database::Connection, tables: Vec<String>, seed: u64) -> Option<()> {
    let list_rows = |table: String| {
        let mut query = database.prepare(&format!("SELECT rowid FROM {table}")).ok()?;
        let rows: Vec<i64> = query.query_map([], |row| row.get(0)).ok()?.flatten().collect();
        Some((table, rows))
    };
    let (table, rows) = tables.into_iter().filter_map(list_rows).max_by_key(|(_, rows)| rows.len())?;
    let kept = Vec::from_iter(sample_rows(rows, seed).iter().map(i64::to_string)).join(",");
    database.execute_batch(&format!("DELETE FROM {table} WHERE rowid NOT IN ({kept})")).ok()
}

/// Returns two thirds of `rows`, up to `MAX_RECORDS`.
pub fn sample_rows(mut rows: Vec<i64>, seed: u64) -> Vec<i64> {
    rows.sort_by_cached_key(|row| derive_seed(seed, row.to_le_bytes()));
    rows.truncate((rows.len() * 2).div_ceil(3).min(MAX_RECORDS));
    rows
}
