//! Reads and writes the files of a cache, in which each entry is one JSON document.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::{IoContext, Result, files};

/// A missing or truncated file is a cache miss.
pub fn read_cache_entry<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// Does not sync, since a truncated file is only a cache miss.
pub fn write_cache_entry(path: &Path, result: &impl Serialize) -> Result<()> {
    path.parent().map(files::create_private_dir).transpose()?;
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(json!(result).to_string().as_bytes())).writing(path)
}
