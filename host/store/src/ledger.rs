//! The ledger: an append-only log with one JSON line for each event.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;

use forge_core::documents::LedgerEntry;
use forge_util::{IoContext, Result, files};

use crate::Store;

/// The initial size of the blocks in which the ledger is read backwards.
const BLOCK_BYTES: u64 = 64 << 10;

impl Store {
    /// The caller holds the lock.
    pub(crate) fn append_entry(&self, entry: &LedgerEntry) -> Result<()> {
        let path = self.home.join("ledger.jsonl");
        files::append_line(&path, serde_json::json!(entry).to_string().as_bytes())?.sync_data().writing(&path)
    }

    /// Returns the last `max_entries` valid entries of `skill`, or of all skills, oldest first.
    pub fn read_ledger(&self, skill: Option<&str>, max_entries: usize) -> Result<Vec<LedgerEntry>> {
        // Parsing is the main cost, so only the lines that contain the name are parsed.
        let quoted_name = skill.map(|name| serde_json::json!(name).to_string()).unwrap_or_default();
        let has_name = |line: &&[u8]| str::from_utf8(line).is_ok_and(|line| line.contains(&quoted_name));
        let path = self.home.join("ledger.jsonl");
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            opened => opened.reading(&path)?,
        };
        let (mut entries, mut block_bytes) = (Vec::new(), BLOCK_BYTES);
        let mut end = file.metadata().reading(&path)?.len();
        while end > 0 && entries.len() < max_entries {
            let start = end.saturating_sub(block_bytes);
            let mut block = vec![0; (end - start) as usize];
            file.read_exact_at(&mut block, start).reading(&path)?;
            let first_line = if start == 0 { Some(0) } else { block.iter().position(|byte| *byte == b'\n') };
            let Some(offset) = first_line else {
                block_bytes *= 2;
                continue;
            };
            let lines = block[offset..].rsplit(|byte| *byte == b'\n').filter(has_name);
            let parsed = lines.filter_map(|line| serde_json::from_slice::<LedgerEntry>(line).ok());
            let matching = parsed.filter(|entry| skill.is_none_or(|name| entry.skill == name));
            entries.extend(matching.take(max_entries - entries.len()));
            end = start + offset as u64;
        }
        entries.reverse();
        Ok(entries)
    }
}

#[test]
fn lines_of_any_length_are_read_across_blocks() {
    use forge_core::documents::LedgerEvent;
    let home = tempfile::tempdir().unwrap();
    let store = Store { home: home.path().into(), skills: home.path().into() };
    let entry = |index: usize| {
        let reason = "x".repeat(if index % 100 == 7 { 3 * BLOCK_BYTES as usize } else { index * 37 % 900 });
        LedgerEntry::now(LedgerEvent::Kept, ["even", "odd"][index % 2], None, None, &reason)
    };
    let all: Vec<_> = (0..500).map(entry).collect();
    let lines: String = all.iter().map(|entry| format!("{}\n", serde_json::json!(entry))).collect();
    std::fs::write(home.path().join("ledger.jsonl"), lines + "{\"torn").unwrap();
    assert!(store.read_ledger(None, usize::MAX).unwrap() == all);
    assert!(store.read_ledger(None, 10).unwrap() == all[490..]);
    assert!(store.read_ledger(Some("even"), 200).unwrap().iter().eq(all[100..].iter().step_by(2)));
}
