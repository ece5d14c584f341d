//! Imports a transcript in any supported agent's format.

mod follow_up;
mod formats;
mod messages;
mod session;
mod state_db;
mod tasks;
#[cfg(test)]
mod tests;
mod tools;

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use forge_core::documents::Trace;
use forge_util::{IoContext, Result, files, limits, text};
use formats::Format;
use regex::{Captures, regex};
use serde_json::Value;
use session::{Session, Sessions};
pub use tasks::TurnRange;

use crate::database::SQLITE_MAGIC;

forge_util::define_error! {
    enum ImportError {
        #[error("{path} is not valid JSON: {source}")]
        InvalidJson { path: PathBuf, source: serde_json::Error }
            => Input("Repair or remove that line, or export the session again."),
        #[error("{path} is in an unknown format")]
        UnknownFormat { path: PathBuf }
            => Input("Give a Hermes, Claude Code, Codex or ATIF transcript, or a JSON list of OpenAI-style messages."),
        #[error("{path} is not a valid trace: {source}")]
        InvalidTrace { path: PathBuf, source: serde_json::Error }
            => Input("Write it again as JSON with `skill-forge trace FILE`.", Json),
        #[error("cannot read {path} as a Hermes database: {source}")]
        Database { path: PathBuf, source: rusqlite::Error }
            => Input("Give Hermes's state.db, or a file from `hermes sessions export`."),
        #[error("{path} holds no session")]
        NoSessions { path: PathBuf } => Input("Do a task first, then try again."),
        #[error("{path} holds no session {id}")]
        NoSessionIds { path: PathBuf, id: String } => Input("Name no session: this transcript has no ids.", Session),
        #[error("{path} holds no session {id}")]
        UnknownSession { path: PathBuf, id: String, examples: String }
            => Input("Name one of its sessions, such as {examples}."),
        #[error("{path} holds several sessions that start with {id}")]
        AmbiguousSession { path: PathBuf, id: String, examples: String }
            => Input("Name one of its sessions, such as {examples}."),
        #[error("{path} holds no request from a user")]
        NoRequest { path: PathBuf } => Input("Give the transcript of a session in which a task was done."),
        #[error("the session has only {}", text::format_count(*turn_count, "turn"))]
        TurnsOutOfRange { turn_count: usize } => Input("Pick turns from 1 to {turn_count}."),
    }
}

/// Selects a task in a transcript. The default is the last task of the last session.
#[derive(Debug, Clone, Default)]
pub struct TaskSelector {
    /// A session id, or a prefix of one.
    pub session: Option<String>,
    pub turns: Option<TurnRange>,
}

/// Reads one task from a transcript. The trace is not yet redacted.
pub fn import(path: &Path, selector: &TaskSelector) -> Result<Trace> {
    let _span = tracing::info_span!("import", path = %path.display()).entered();
    let id = selector.session.as_deref();
    let session = match open_transcript(path)? {
        Transcript::Trace(trace) => return Ok(trace),
        Transcript::Sessions(sessions) => choose_session(sessions, Session::is_main, id, path)?,
        Transcript::Database => state_db::read_session(path, id)?,
    };
    tasks::extract_task(session, selector.turns, path)
}

/// Visits the tasks of the latest `limit` top-level sessions, oldest first. They are not yet redacted.
pub fn visit_tasks(path: &Path, limit: usize, mut visit: impl FnMut(Option<TurnRange>, Trace)) -> Result<()> {
    let visit_session =
        |session| tasks::extract_all_tasks(session).for_each(|(turns, trace)| visit(Some(turns), trace));
    match open_transcript(path)? {
        Transcript::Database => state_db::visit_sessions(path, limit, visit_session)?,
        Transcript::Trace(trace) => visit(None, trace),
        Transcript::Sessions(mut sessions) => {
            sessions.retain(Session::is_main);
            sessions.drain(sessions.len().saturating_sub(limit)..).for_each(visit_session);
        }
    }
    Ok(())
}

enum Transcript {
    Trace(Trace),
    Sessions(Vec<Session>),
    Database,
}

fn open_transcript(path: &Path) -> Result<Transcript> {
    // Reading the magic number from a pipe would consume it.
    if path.is_file() {
        let mut magic = Vec::new();
        File::open(path).and_then(|file| file.take(16).read_to_end(&mut magic)).reading(path)?;
        if magic == SQLITE_MAGIC {
            return Ok(Transcript::Database);
        }
    }
    let bytes = files::read(path, limits::TRANSCRIPT_BYTES)?;
    // Decoding is lossy, because a truncated last line may end inside a character.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let text = replace_lone_surrogates(&text);

    let mut sessions = Sessions::default();
    let mut is_recognized = false;
    let mut records = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    while let Some(record) = records.next() {
        let record = match record {
            Ok(record) => record,
            Err(_) if is_recognized && !text[records.byte_offset()..].trim().contains('\n') => break,
            Err(source) if is_recognized || text.trim_start().starts_with(['{', '[']) => {
                return Err(ImportError::InvalidJson { path: path.into(), source }.into());
            }
            Err(_) => break,
        };
        match Format::detect(&record) {
            Some(Format::Trace) => {
                let invalid = |source| ImportError::InvalidTrace { path: path.into(), source };
                return Ok(Transcript::Trace(serde_json::from_value(record).map_err(invalid)?));
            }
            Some(format) => {
                format.read(&record, &mut sessions);
                is_recognized = true;
            }
            None => {}
        }
    }
    if !is_recognized {
        return Err(ImportError::UnknownFormat { path: path.into() }.into());
    }
    Ok(Transcript::Sessions(sessions.list))
}

/// JavaScript agents truncate output inside a surrogate pair, which leaves an escape that JSON parsers reject.
fn replace_lone_surrogates(text: &str) -> Cow<'_, str> {
    let escape = regex!(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
    if !text.contains("\\ud") && !text.contains("\\uD") {
        return text.into();
    }
    escape.replace_all(text, |groups: &Captures| groups.get(1).map_or(&groups[0], |_| "\\ufffd").to_owned())
}

/// Returns the session that `id` names or, by default, the last of `sessions`, preferring one that `is_main`.
fn choose_session(
    mut sessions: Vec<Session>,
    is_main: fn(&Session) -> bool,
    id: Option<&str>,
    path: &Path,
) -> Result<Session, ImportError> {
    let path = path.to_owned();
    let Some(id) = id else {
        let index = sessions.iter().rposition(is_main).or(sessions.len().checked_sub(1));
        return index.map(|index| sessions.swap_remove(index)).ok_or(ImportError::NoSessions { path });
    };
    let latest = sessions.iter().rev().take(5).map(|session| &*session.id).filter(|id| !id.is_empty());
    let examples = text::to_single_line(&Vec::from_iter(latest).join(", "));
    let has_exact_match = sessions.iter().any(|session| session.id == id);
    sessions.retain(|session| if has_exact_match { session.id == id } else { session.id.starts_with(id) });
    let id = text::to_single_line(id);
    match sessions.len() {
        1 => Ok(sessions.remove(0)),
        _ if examples.is_empty() => Err(ImportError::NoSessionIds { path, id }),
        0 => Err(ImportError::UnknownSession { path, id, examples }),
        _ => Err(ImportError::AmbiguousSession { path, id, examples }),
    }
}
