//! Locates the transcripts of other agents.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

/// An agent and its home directory, which defaults to `~/.claude` or `~/.codex`.
#[derive(Debug, Clone)]
pub enum Agent {
    ClaudeCode(PathBuf),
    Codex(PathBuf),
}

/// Both agents write the session's working directory within this many records.
const MAX_HEADER_RECORDS: usize = 20;

impl Agent {
    /// Returns the most recently modified transcript of the sessions that started in `directory`.
    pub fn find_latest_transcript(&self, directory: &Path) -> Option<PathBuf> {
        let (root, max_depth) = match self {
            // Subagents' transcripts are deeper.
            Self::ClaudeCode(home) => (home.join("projects"), 2),
            Self::Codex(home) => (home.join("sessions"), 4),
        };
        let entries = walkdir::WalkDir::new(root).max_depth(max_depth).into_iter().flatten();
        let transcripts: std::collections::BTreeSet<_> = entries
            .filter(|entry| entry.path().extension() == Some("jsonl".as_ref()))
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.into_path())))
            .collect();
        let mut paths = transcripts.into_iter().map(|(_, path)| path);
        paths.rfind(|path| read_working_directory(path).as_deref() == Some(directory))
    }
}

/// Returns `None` for a subagent's transcript.
fn read_working_directory(transcript: &Path) -> Option<PathBuf> {
    let reader = BufReader::new(File::open(transcript).ok()?.take(forge_util::limits::SETTINGS_BYTES));
    let lines = reader.lines().take(MAX_HEADER_RECORDS).map_while(Result::ok);
    let records = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    let is_main = |record: &Value| {
        record["isSidechain"] != true && record["payload"]["source"].get("subagent").is_none()
    };
    let mut records = records.take_while(is_main);
    records.find_map(|record| record["cwd"].as_str().or(record["payload"]["cwd"].as_str()).map(PathBuf::from))
}
