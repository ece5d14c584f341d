//! Redacts a file's bytes and keeps its format valid. A file with no findings is unchanged.

use std::path::Path;

use forge_util::archive::{self, Contents};
use forge_util::tree::Entry;
use rusqlite::Connection;

use super::{MIN_SECRET_BYTES, Redactor, SensitiveMatch, is_secret_file, replace_findings};
use crate::database;

impl Redactor {
    /// Redacts a file's contents or a link's target.
    pub fn redact_entry(&self, entry: Entry) -> Entry {
        match entry {
            Entry::File { bytes, executable } => {
                let bytes = match archive::open(&bytes) {
                    Some(Ok(contents)) => self.redact_archive(contents).unwrap_or(bytes),
                    _ => self.redact_bytes(&bytes),
                };
                Entry::File { bytes, executable }
            }
            Entry::Link(ref target) if let Some(target) = target.to_str() => {
                Entry::Link(self.redact_text(target).into())
            }
            Entry::Link(_) | Entry::Directory => entry,
        }
    }

    /// Returns `None` if no member changes.
    fn redact_archive(&self, mut contents: Contents) -> Option<Vec<u8>> {
        let mut changed = false;
        contents.retain(&mut |name, bytes| {
            let (redacted, keep) = (self.redact_bytes(bytes), !is_secret_file(Path::new(name)));
            changed |= !keep || redacted != *bytes;
            *bytes = redacted;
            keep
        });
        // If repacking fails, the file is emptied, since the original holds secrets.
        changed.then(|| contents.pack().unwrap_or_default())
    }

    fn redact_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        if let Some(redacted) = self.redact_utf16(bytes) {
            return redacted;
        }
        if !bytes.iter().take(8192).any(|byte| *byte == 0) {
            // Each valid UTF-8 chunk is redacted separately, so that the invalid bytes are preserved.
            let redact = |chunk: std::str::Utf8Chunk| {
                [self.redact_text(chunk.valid()).as_bytes(), chunk.invalid()].concat()
            };
            return bytes.utf8_chunks().flat_map(redact).collect();
        }
        let masked = self.mask_secrets(bytes);
        let database = database::edit(bytes, |database, tables| {
            let changed = self.redact_tables(database, &tables)?;
            // A deleted row is in no table, but may still be in the file.
            (changed || masked != bytes).then_some(())
        });
        database.unwrap_or(masked)
    }

    fn redact_utf16(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let is_swapped = match bytes.as_chunks() {
            ([[0xff, 0xfe], ..], []) => false,
            ([[0xfe, 0xff], ..], []) => true,
            _ => return None,
        };
        let to_byte_order = |unit: u16| if is_swapped { unit.swap_bytes() } else { unit };
        let units = bytes.as_chunks().0.iter().map(|pair| to_byte_order(u16::from_le_bytes(*pair)));
        let text: String = char::decode_utf16(units).collect::<Result<_, _>>().ok()?;
        let redacted = self.redact_text(&text);
        Some(redacted.encode_utf16().flat_map(|unit| to_byte_order(unit).to_le_bytes()).collect())
    }

    /// Overwrites each secret in place, since a binary format depends on byte offsets.
    fn mask_secrets(&self, bytes: &[u8]) -> Vec<u8> {
        let (mut masked, mut offset) = (bytes.to_vec(), 0);
        for run in bytes.split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace()) {
            if run.len() >= 2 * MIN_SECRET_BYTES {
                let findings = self.find_matches(&String::from_utf8_lossy(run));
                for finding in findings.into_iter().filter(SensitiveMatch::is_secret) {
                    masked[offset..][finding.range].fill(b'*');
                }
            }
            offset += run.len() + 1;
        }
        masked
    }

    /// Returns whether any value changed, or `None` after a database error.
    fn redact_tables(&self, database: &Connection, tables: &[String]) -> Option<bool> {
        let mut changed = false;
        database.execute_batch("CREATE TEMP TABLE redacted (old PRIMARY KEY, new); BEGIN").ok()?;
        for table in tables {
            let statement = database.prepare(&format!("SELECT * FROM main.{table}")).ok()?;
            for name in statement.column_names() {
                let column = format!("{table}.{}", database::quote_identifier(name));
                let texts = format!("SELECT {column} FROM main.{table} WHERE typeof({column}) = 'text'");
                let mut has_matches = false;
                for old in database.prepare(&texts).ok()?.query_map([], |row| row.get(0)).ok()?.flatten() {
                    let old: String = old;
                    let findings = self.find_in_field(name, &old);
                    if !findings.is_empty() {
                        let pair = [&old, &replace_findings(&old, &findings)];
                        database.execute("REPLACE INTO temp.redacted VALUES (?, ?)", pair).ok()?;
                        has_matches = true;
                    }
                }
                if has_matches {
                    let update = format!(
                        "UPDATE OR REPLACE main.{table} SET {} = r.new FROM temp.redacted AS r \
                         WHERE r.old = {column}; DELETE FROM temp.redacted",
                        database::quote_identifier(name)
                    );
                    database.execute_batch(&update).ok()?;
                    changed = true;
                }
            }
        }
        database.execute_batch("COMMIT").ok().map(|()| changed)
    }
}
