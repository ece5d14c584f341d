//! `read_file`, `write_file` and `patch`.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use forge_sandbox::Episode;
use forge_util::limits;
use serde_json::{Value, json};

use super::Args;
use super::patch::{self, Edit};

pub(super) fn read_file(episode: &mut dyn Episode, args: Args<'_>) -> Result<Value, String> {
    let bytes = read_contents(episode, args.require_text("path")?)?;
    if is_binary(&bytes) {
        let size = bytes.len();
        return Ok(json!({"content": "", "file_size": size, "is_binary": true, "error": "Binary file"}));
    }
    let text = String::from_utf8_lossy(&bytes);
    let skipped = args.get_number("offset").unwrap_or(1).saturating_sub(1);
    let limit = args.get_number("limit").unwrap_or(500).clamp(1, 2000);
    let lines = text.lines().enumerate().skip(skipped).take(limit);
    let content: Vec<_> = lines.map(|(index, line)| format!("{}|{line}", index + 1)).collect();
    let total = text.lines().count();
    Ok(json!({
        "content": content.join("\n"),
        "total_lines": total,
        "file_size": bytes.len(),
        "truncated": skipped.saturating_add(limit) < total,
    }))
}

pub(super) fn write_file(episode: &mut dyn Episode, args: Args<'_>) -> Result<Value, String> {
    let (path, content) = (resolve_path(episode, args.require_text("path")?), args.require_text("content")?);
    episode.write_file(&path, content.as_bytes()).map_err(|error| format!("Cannot write {path}: {error}"))?;
    Ok(json!({"bytes_written": content.len(), "resolved_path": path}))
}

/// Computes every edit before writing any, so a patch that does not apply changes nothing.
pub(super) fn apply_patch(episode: &mut dyn Episode, args: Args<'_>) -> Result<Value, String> {
    let mut changes = BTreeMap::<String, Option<String>>::new();
    let mut diff = String::new();
    for Edit { path, moved_to, change } in patch::parse_edits(args.0)? {
        let path = resolve_path(episode, &path);
        let before = match changes.get(&path) {
            Some(pending) => pending.clone().unwrap_or_default(),
            None if change.is_creation() => String::new(),
            None => String::from_utf8(read_contents(episode, &path)?)
                .map_err(|_| format!("{path} is not UTF-8 text"))?,
        };
        let after = change.apply(&before).map_err(|error| format!("{path}: {error}"))?;
        let lines = similar::TextDiff::from_lines(before.as_str(), after.as_deref().unwrap_or_default());
        diff += &lines.unified_diff().header(&path, &path).to_string();
        let target = moved_to.map_or(path.clone(), |target| resolve_path(episode, &target));
        changes.insert(path, None);
        changes.insert(target, after);
    }
    for (path, text) in &changes {
        match text {
            Some(text) => episode.write_file(path, text.as_bytes()),
            None => episode.remove_file(path),
        }
        .map_err(|error| format!("Cannot write {path}: {error}"))?;
    }
    Ok(json!({"success": true, "diff": diff, "files_modified": changes.keys().collect::<Vec<_>>()}))
}

pub(super) fn read_contents(episode: &mut dyn Episode, path: &str) -> Result<Vec<u8>, String> {
    let resolved = resolve_path(episode, path);
    episode.read_file(&resolved, limits::TOOL_FILE_BYTES).map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!("File not found: {path}"),
        _ => format!("Cannot read {path}: {error}"),
    })
}

pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(8000).any(|byte| *byte == 0)
}

fn resolve_path(episode: &dyn Episode, path: &str) -> String {
    match path.strip_prefix("~/") {
        Some(rest) => format!("{}/{rest}", forge_sandbox::HOME),
        None if path.starts_with('/') => path.to_owned(),
        None => format!("{}/{}", episode.cwd().trim_end_matches('/'), path.trim_start_matches("./")),
    }
}
