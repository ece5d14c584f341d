//! A static site with both well-known indexes: the one that Hermes reads, and version 0.2 of the discovery draft.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use forge_core::documents::{PublishResult, SiteIndexEntry};
use forge_util::archive::{Contents, Kind, Member};
use forge_util::tree::{Entry, Tree};
use forge_util::{IoContext, Result, files, limits};
use serde_json::{Value, json};

use super::proof::EVIDENCE_PATH;
use super::{PublishBundle, PublishError};

const DISCOVERY_SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
/// Hermes's scanner blocks a larger skill.
const MAX_HERMES_BYTES: u64 = limits::MIB;

pub fn write_bundle(bundle: &PublishBundle, root: &Path) -> Result<PublishResult> {
    let PublishBundle { name, description, files, .. } = bundle;
    let hermes_root = root.join(".well-known/skills");
    let discovery_root = root.join(".well-known/agent-skills");
    fs::create_dir_all(root).writing(root)?;
    // Without the lock, concurrent publishers would overwrite each other's index entries.
    let _lock = File::open(root).and_then(|root| root.lock().map(|()| root)).writing(root)?;

    let (directory, archive_name) = (hermes_root.join(name), format!("{name}.tar.gz"));
    let archive = pack_archive(files).writing(&discovery_root)?;
    let digest = ring::digest::digest(&ring::digest::SHA256, &archive);
    let hex: String = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let (url, digest) = (&archive_name, format!("sha256:{hex}"));
    let hermes_entry = SiteIndexEntry::Hermes { name, description, files: list_hermes_files(files) };
    let discovery_entry = SiteIndexEntry::Discovery { name, r#type: "archive", description, url, digest };
    let indexes = [
        (&hermes_root, json!({"skills": []}), hermes_entry),
        (&discovery_root, json!({"$schema": DISCOVERY_SCHEMA, "skills": []}), discovery_entry),
    ];
    let is_managed = directory.join(EVIDENCE_PATH).is_file() && !directory.is_symlink();
    let mut is_taken = directory.symlink_metadata().is_ok();
    let mut writes = vec![(discovery_root.join(&archive_name), archive)];
    for (parent, empty, entry) in indexes {
        let path = parent.join("index.json");
        let (index, was_listed) = upsert_entry(&path, empty, json!(entry))?;
        is_taken |= was_listed;
        writes.push((path, index));
    }
    if is_taken && !is_managed {
        return Err(bundle.create_conflict_error());
    }

    // Write the indexes last, so that they never refer to a missing file.
    let mut changed = replace_directory(&directory, files)?;
    for (path, bytes) in &writes {
        changed |= replace_file(path, bytes).writing(path)?;
    }
    let paths = [directory].into_iter().chain(writes.into_iter().map(|(path, _)| path)).collect();
    let install = format!("hermes skills install well-known:<site>/.well-known/skills/{name}");
    let next = format!("Serve that directory as the root of a site. Then: {install}");
    Ok(PublishResult { changed, paths, next, ..PublishResult::default() })
}

/// Returns a note if Hermes will not install every file.
pub fn describe_omission(files: &Tree) -> Option<String> {
    let listed = list_hermes_files(files);
    let omitted = files.files().map(|(path, _)| path).find(|path| !listed.contains(path))?;
    let subject = if omitted.starts_with("evals") { "the task".into() } else { omitted.to_string_lossy() };
    let reason = "it takes only text files, 1 MiB in all";
    Some(format!("Hermes will not install {subject}: {reason}. The archive has everything."))
}

/// Returns the text files, since Hermes corrupts others. The task is included entirely or not at all.
fn list_hermes_files(files: &Tree) -> Vec<&Path> {
    let is_supported = |(path, bytes): &(&Path, &[u8])| {
        str::from_utf8(bytes).is_ok()
            && path.to_str().is_some_and(|path| !path.contains(['#', '?', '%', '\\']))
    };
    let is_task = |path: &Path| path.starts_with("evals") && path != Path::new(EVIDENCE_PATH);
    let task_fits = files.files().filter(|(path, _)| is_task(path)).all(|file| is_supported(&file))
        && files.files().map(|(_, bytes)| bytes.len() as u64).sum::<u64>() <= MAX_HERMES_BYTES;
    let mut paths: Vec<_> = files.files().filter(is_supported).map(|(path, _)| path).collect();
    paths.retain(|path| task_fits || !is_task(path));
    paths.sort_by_key(|path| *path != Path::new("SKILL.md"));
    paths
}

fn pack_archive(files: &Tree) -> io::Result<Vec<u8>> {
    let members = files.0.iter().filter_map(|(path, entry)| {
        let Entry::File { bytes, executable } = entry.clone() else { return None };
        let name = path.to_string_lossy().into_owned();
        Some(Member { name, kind: Kind::File { executable }, contents: Contents::Plain(bytes) })
    });
    Contents::Gzip(Contents::Tar(members.collect()).into()).pack()
}

/// Returns the index at `path` with `entry` added or replaced, and whether it was replaced. Other entries and
/// keys keep their values and order.
fn upsert_entry(path: &Path, empty: Value, entry: Value) -> Result<(Vec<u8>, bool)> {
    let mut index = empty.clone();
    if path.exists() {
        let parsed = serde_json::from_str(&files::read_text(path, limits::SETTINGS_BYTES)?);
        index = parsed.map_err(|source| PublishError::InvalidIndex { path: path.into(), source })?;
    }
    if empty.get("$schema").is_some_and(|schema| index.get("$schema") != Some(schema)) {
        return Err(PublishError::UnsupportedIndex { path: path.into() }.into());
    }
    let skills = index.get_mut("skills").and_then(Value::as_array_mut);
    let skills = skills.ok_or_else(|| PublishError::MissingSkillList { path: path.into() })?;
    let position = skills.iter().position(|listed| listed["name"] == entry["name"]);
    match position {
        Some(position) => skills[position] = entry,
        None => skills.push(entry),
    }
    Ok((format!("{index:#}\n").into(), position.is_some()))
}

fn replace_directory(directory: &Path, files: &Tree) -> Result<bool> {
    let max_bytes = 2 * limits::SKILL_BYTES;
    if directory.exists() && Tree::read(directory, max_bytes, |_| true)?.hash() == files.hash() {
        return Ok(false);
    }
    files.replace(directory, directory.parent().unwrap_or(directory))?;
    Ok(true)
}

/// Writes atomically, with a mode that a web server can read. Returns whether the file changed.
fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    if fs::read(path).is_ok_and(|current| current == bytes) {
        return Ok(false);
    }
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent)?;
    let permissions = fs::Permissions::from_mode(0o644);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(parent)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(true)
}
