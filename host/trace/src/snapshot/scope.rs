//! Selects the files of a directory that belong to a task.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use forge_core::documents::{Call, FileStat};
use forge_util::tree::{Entry, Tree};
use forge_util::{IoContext, Result, files, limits, lock};
use ignore::{WalkBuilder, WalkState};
use serde_json::Value;

use super::SnapshotError;
use crate::is_secret_file;

/// An ignored directory that a call references is included only up to this size, which excludes build output.
const MAX_IGNORED_DIRECTORY_ENTRIES: usize = 1_000;
const EXCLUDED_NAMES: [&str; 5] = [".git", ".hg", ".jj", ".svn", "__pycache__"];

/// A directory, and the paths in it that the tool calls reference.
#[derive(Debug, Clone)]
pub struct SnapshotScope {
    pub root: PathBuf,
    /// These are included even if git ignores them.
    pub referenced_paths: BTreeSet<PathBuf>,
    /// True in the home directory and its ancestors, where only the referenced paths are included.
    pub is_referenced_only: bool,
    excluded: Option<PathBuf>,
}

/// A file, link or directory, with its path relative to the root.
pub struct ScannedEntry {
    pub path: PathBuf,
    pub metadata: Metadata,
}

impl ScannedEntry {
    pub fn stat(&self) -> FileStat {
        let m = &self.metadata;
        [m.len() as i64, m.ino() as i64, m.mtime(), m.mtime_nsec(), m.ctime(), m.ctime_nsec()]
    }

    pub fn is_too_large(&self) -> bool {
        self.metadata.len() > limits::SNAPSHOT_FILE_BYTES
    }
}

impl SnapshotScope {
    /// `cwd` is the path of `root` in the calls, if that differs.
    pub fn new(root: &Path, home: Option<&Path>, calls: &[Call], cwd: Option<&str>) -> Result<Self> {
        let root = root.canonicalize().reading(root)?;
        fs::read_dir(&root).reading(&root)?;
        let home = home.and_then(|home| home.canonicalize().ok());
        let is_referenced_only = home.as_ref().is_some_and(|home| home.starts_with(&root));
        let mut referenced_paths = BTreeSet::new();
        for word in calls.iter().flat_map(|call| extract_path_candidates(&call.args)) {
            let in_home = ["~/", "$HOME/"].iter().find_map(|start| word.strip_prefix(start));
            let path = in_home.zip(home.as_ref()).map_or_else(|| word.into(), |(rest, home)| home.join(rest));
            let inside = cwd.and_then(|cwd| path.strip_prefix(cwd).ok()).or(path.strip_prefix(&root).ok());
            let parts = inside.unwrap_or(&path).components().filter(|part| *part != Component::CurDir);
            let path: PathBuf = parts.collect();
            let is_below = path.components().all(|part| matches!(part, Component::Normal(_)));
            let contains_home = home.as_ref().is_some_and(|home| home.starts_with(root.join(&path)));
            if is_below && !contains_home && !path.as_os_str().is_empty() {
                referenced_paths.insert(path);
            }
        }
        Ok(Self { root, referenced_paths, is_referenced_only, excluded: None })
    }

    /// Excludes `directory`, which is the snapshot store, in case it is under the root.
    pub fn exclude_directory(self, directory: &Path) -> Self {
        let directory = directory.canonicalize().unwrap_or(directory.to_owned());
        Self { excluded: directory.strip_prefix(&self.root).ok().map(Path::to_owned), ..self }
    }

    /// Reads the files without storing or redacting them.
    pub fn read(&self) -> Result<Tree> {
        let mut tree = Tree::default();
        for scanned in self.scan()? {
            if let Some(entry) = self.read_entry(&scanned)? {
                tree.0.insert(scanned.path, entry);
            }
        }
        Ok(tree)
    }

    /// Returns `None` for a file that is too large, no longer exists, or starts with a private key.
    pub(super) fn read_entry(&self, scanned: &ScannedEntry) -> Result<Option<Entry>> {
        let path = self.root.join(&scanned.path);
        if scanned.metadata.is_dir() {
            return Ok(Some(Entry::Directory));
        }
        if scanned.metadata.is_symlink() {
            return Ok(fs::read_link(&path).ok().map(Entry::Link));
        }
        if scanned.is_too_large() || !path.exists() {
            return Ok(None);
        }
        let bytes = files::read(&path, limits::SNAPSHOT_FILE_BYTES)?;
        let first_line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
        let is_key = first_line.starts_with(b"-----BEGIN") && first_line.ends_with(b"PRIVATE KEY-----");
        Ok((!is_key).then_some(Entry::File { bytes, executable: scanned.metadata.mode() & 0o100 != 0 }))
    }

    /// Lists the entries, sorted by path. Links are not followed.
    pub(super) fn scan(&self) -> Result<Vec<ScannedEntry>> {
        let mut listing = if self.is_referenced_only { Vec::new() } else { self.walk(&self.root, true)? };
        sort_by_path(&mut listing);
        let mut extra = Vec::new();
        for relative in self.referenced_paths.iter().filter(|path| is_included(path)) {
            let path = self.root.join(relative);
            let position = listing.binary_search_by_key(&relative.as_os_str(), |file| file.path.as_os_str());
            if position.is_ok() || !path.canonicalize().is_ok_and(|canonical| canonical == path) {
                continue;
            }
            let mut walk = walkdir::WalkDir::new(&path).max_open(10).into_iter();
            if self.is_referenced_only || walk.nth(MAX_IGNORED_DIRECTORY_ENTRIES).is_none() {
                extra.extend(self.walk(&path, self.is_referenced_only)?);
                self.check_size(listing.iter().chain(&extra))?;
            }
        }
        if !extra.is_empty() {
            listing.extend(extra);
            sort_by_path(&mut listing);
            listing.dedup_by(|a, b| a.path == b.path);
        }
        Ok(listing)
    }

    fn walk(&self, start: &Path, use_ignore_files: bool) -> Result<Vec<ScannedEntry>> {
        let in_repository = start.ancestors().any(|directory| directory.join(".git").exists());
        let mut walk = WalkBuilder::new(start);
        walk.standard_filters(false).git_ignore(use_ignore_files).git_exclude(use_ignore_files);
        walk.require_git(in_repository).parents(in_repository);
        let prefix_length = self.root.as_os_str().len() + usize::from(self.root.parent().is_some());
        let (listing, entries, bytes) = (Mutex::new(Vec::new()), AtomicUsize::new(0), AtomicU64::new(0));
        walk.build_parallel().run(|| {
            Box::new(|entry| {
                // The session could not read an entry that cannot be listed.
                let Ok(entry) = entry else { return WalkState::Continue };
                let Some(path) = strip_byte_prefix(entry.path(), prefix_length) else {
                    return WalkState::Continue;
                };
                let is_excluded = self.excluded.as_ref().is_some_and(|excluded| path.starts_with(excluded));
                if is_excluded || !is_included(path) {
                    return WalkState::Skip;
                }
                let is_ordinary = |m: &Metadata| m.is_file() || m.is_dir() || m.is_symlink();
                let Some(metadata) = entry.metadata().ok().filter(is_ordinary) else {
                    return WalkState::Continue;
                };
                let scanned = ScannedEntry { path: path.to_owned(), metadata };
                let size = get_stored_size(&scanned);
                lock(&listing).push(scanned);
                let too_many = entries.fetch_add(1, Relaxed) > limits::TREE_ENTRIES;
                let too_large = bytes.fetch_add(size, Relaxed) > limits::SNAPSHOT_BYTES;
                if too_many || too_large { WalkState::Quit } else { WalkState::Continue }
            })
        });
        let listing = listing.into_inner().unwrap();
        self.check_size(listing.iter())?;
        Ok(listing)
    }

    fn check_size<'a>(&self, listing: impl Iterator<Item = &'a ScannedEntry>) -> Result<()> {
        let (entries, bytes) =
            listing.fold((0, 0), |(count, bytes), entry| (count + 1, bytes + get_stored_size(entry)));
        if entries <= limits::TREE_ENTRIES && bytes <= limits::SNAPSHOT_BYTES {
            return Ok(());
        }
        Err(SnapshotError::TooLarge { root: self.root.clone() }.into())
    }
}

fn get_stored_size(scanned: &ScannedEntry) -> u64 {
    if scanned.metadata.is_file() && !scanned.is_too_large() { scanned.metadata.len() } else { 0 }
}

/// Compares bytes, which is several times faster than comparing components.
fn sort_by_path(listing: &mut [ScannedEntry]) {
    listing.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
}

fn strip_byte_prefix(path: &Path, prefix_length: usize) -> Option<&Path> {
    use std::os::unix::ffi::OsStrExt;
    let bytes = path.as_os_str().as_bytes().get(prefix_length..).filter(|rest| !rest.is_empty())?;
    Some(Path::new(std::ffi::OsStr::from_bytes(bytes)))
}

fn is_included(path: &Path) -> bool {
    !is_secret_file(path) && !path.iter().any(|part| EXCLUDED_NAMES.iter().any(|name| part == *name))
}

/// Returns the possible paths in `args`: whole values, quoted parts and bare words.
fn extract_path_candidates(args: &Value) -> Vec<&str> {
    let values = args.as_object().into_iter().flat_map(|args| args.values()).filter_map(Value::as_str);
    let parts = values.flat_map(|value| {
        let bare = value.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=,".contains(c));
        value.split(['"', '\'']).chain(bare)
    });
    parts.filter(|part| part.len() < 256 && !part.contains('\n')).map(strip_glob).collect()
}

/// Returns the directory before the first wildcard: `logs` for `logs/*.txt`.
fn strip_glob(word: &str) -> &str {
    let Some((prefix, _)) = word.split_once(['*', '?']) else { return word };
    prefix.rsplit_once('/').map_or("", |(directory, _)| directory)
}
