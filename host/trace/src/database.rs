//! Edits a copy of a SQLite database, whose text cannot be edited in the raw bytes.

use forge_util::files;
pub use rusqlite::Connection;
use rusqlite::config::DbConfig;

pub const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// Returns a copy of the database after `edit`, which receives the quoted table names. Its free pages retain no deleted
/// or overwritten data. Returns `None` if `bytes` is not a database, or if `edit` returns `None`.
pub fn edit(bytes: &[u8], edit: impl FnOnce(&Connection, Vec<String>) -> Option<()>) -> Option<Vec<u8>> {
    let (directory, database) = edit_copy(bytes, &[], edit)?;
    database.execute_batch("VACUUM").ok()?;
    database.close().ok()?;
    std::fs::read(directory.path().join("copy.db")).ok()
}

/// Returns the database's write-ahead `log` with the changes of `edit` appended. `bytes` stays valid with it.
pub fn edit_log(
    bytes: &[u8],
    log: &[u8],
    edit: impl FnOnce(&Connection, Vec<String>) -> Option<()>,
) -> Option<Vec<u8>> {
    // Closing the connection would move the log into the database.
    let (directory, _database) = edit_copy(bytes, log, edit)?;
    std::fs::read(directory.path().join("copy.db-wal")).ok()
}

fn edit_copy(
    bytes: &[u8],
    log: &[u8],
    edit: impl FnOnce(&Connection, Vec<String>) -> Option<()>,
) -> Option<(tempfile::TempDir, Connection)> {
    if !bytes.starts_with(SQLITE_MAGIC) {
        return None;
    }
    let directory = files::create_scratch_dir().ok()?;
    let path = directory.path().join("copy.db");
    std::fs::write(&path, bytes).ok()?;
    std::fs::write(path.with_extension("db-wal"), log).ok()?;
    let database = Connection::open(&path).ok()?;
    // The database is untrusted, so its triggers and schema functions must not run.
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false).ok()?;
    let pragmas = "PRAGMA trusted_schema = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; PRAGMA wal_autocheckpoint = 0";
    database.execute_batch(pragmas).ok()?;
    let query =
        "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name";
    let names: Vec<String> =
        database.prepare(query).ok()?.query_map([], |row| row.get(0)).ok()?.flatten().collect();
    edit(&database, names.iter().map(|name| quote_identifier(name)).collect())?;
    Some((directory, database))
}

pub(crate) fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
