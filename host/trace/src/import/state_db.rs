//! Hermes's `state.db`, opened read-only so that Hermes can keep running.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use forge_util::json_text::{as_slice, as_str};
use forge_util::{Result, files, limits};
use rusqlite::{Connection, OpenFlags, Row};
use serde_json::{Value, json};

use super::ImportError;
use super::messages::read_message;
use super::session::Session;

pub fn read_session(path: &Path, id: Option<&str>) -> Result<Session> {
    let wrap_error = |source| ImportError::Database { path: path.into(), source };
    let (database, sessions) = open_database(path).map_err(wrap_error)?;
    let session = super::choose_session(sessions, |session| !session.is_subagent, id, path)?;
    let session = load_messages(&database, session).map_err(wrap_error)?;
    session.ok_or_else(|| files::create_size_error(path, limits::TRANSCRIPT_BYTES))
}

/// Visits the latest `limit` top-level sessions, one at a time. Skips any over `TRANSCRIPT_BYTES`.
pub fn visit_sessions(path: &Path, limit: usize, mut visit: impl FnMut(Session)) -> Result<()> {
    let wrap_error = |source| ImportError::Database { path: path.into(), source };
    let (database, mut sessions) = open_database(path).map_err(wrap_error)?;
    sessions.retain(|session| !session.is_subagent);
    for session in sessions.split_off(sessions.len().saturating_sub(limit)) {
        load_messages(&database, session).map_err(wrap_error)?.into_iter().for_each(&mut visit);
    }
    Ok(())
}

fn open_database(path: &Path) -> rusqlite::Result<(Connection, Vec<Session>)> {
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    database.busy_timeout(Duration::from_secs(5))?;
    list_sessions(&database).map(|sessions| (database, sessions))
}

/// Lists the sessions that have messages, least recently used first.
fn list_sessions(database: &Connection) -> rusqlite::Result<Vec<Session>> {
    let mut query = database.prepare(
        "SELECT *, (SELECT max(id) FROM messages WHERE session_id = sessions.id) AS latest
         FROM sessions WHERE latest IS NOT NULL ORDER BY latest",
    )?;
    let sessions = query.query_map([], |row| {
        let mut session = Session::new(&row.get::<_, String>("id")?);
        session.cwd = get_column(row, "cwd");
        session.is_subagent =
            matches!(get_column::<String>(row, "source").as_deref(), Some("subagent" | "curator"));
        Ok(session)
    })?;
    sessions.collect()
}

/// Returns `session` with its turns, or `None` if its messages exceed `TRANSCRIPT_BYTES`.
fn load_messages(database: &Connection, mut session: Session) -> rusqlite::Result<Option<Session>> {
    let size_query = "SELECT total(octet_length(content)) + total(octet_length(tool_calls))
                      FROM messages WHERE session_id = ?";
    let size: f64 = database.query_row(size_query, [&session.id], |row| row.get(0))?;
    if size > limits::TRANSCRIPT_BYTES as f64 {
        return Ok(None);
    }
    let mut query = database.prepare("SELECT * FROM messages WHERE session_id = ? ORDER BY id")?;
    let mut rows = query.query([session.id.clone()])?;
    // Compaction archives the rows, then inserts copies of some of them next to its summary.
    let mut archived = HashSet::new();
    while let Some(row) = rows.next()? {
        let is_compacted = get_column(row, "compacted") == Some(1);
        if get_column(row, "active") == Some(0) && !is_compacted {
            continue;
        }
        let message = parse_row(row);
        let identity = hash_message(&message);
        if !archived.contains(&identity) {
            read_message(&message, &mut session);
        }
        if is_compacted {
            archived.insert(identity);
        }
    }
    Ok(Some(session))
}

fn parse_row(row: &Row) -> Value {
    let text = |name| get_column::<String>(row, name).unwrap_or_default();
    let parse_json = |json: &str| serde_json::from_str(json).unwrap_or(Value::Null);
    let content = text("content");
    json!({
        "role": text("role"),
        "content": content.strip_prefix("\0json:").map_or_else(|| json!(content), parse_json),
        "tool_calls": parse_json(&text("tool_calls")),
        "tool_call_id": text("tool_call_id"),
    })
}

/// Calls and results are identified by id, because their copies may be truncated.
fn hash_message(message: &Value) -> blake3::Hash {
    let mut ids: Vec<_> = as_slice(&message["tool_calls"]).iter().map(|call| as_str(&call["id"])).collect();
    ids.push(as_str(&message["tool_call_id"]));
    let ids = ids.concat();
    let key = if ids.is_empty() { message["content"].to_string() } else { ids };
    blake3::hash(format!("{} {key}", message["role"]).as_bytes())
}

/// Older databases lack some columns.
fn get_column<T: rusqlite::types::FromSql>(row: &Row, name: &str) -> Option<T> {
    row.get(name).ok()
}
