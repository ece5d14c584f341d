//! An in-memory directory tree, so that the same bytes are hashed, evaluated and saved.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::{FileError, IoContext, Result, archive, files, limits};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    File {
        bytes: Vec<u8>,
        executable: bool,
    },
    Directory,
    /// A symbolic link, which is never followed.
    Link(PathBuf),
}

/// Entries by their path relative to the root.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tree(pub BTreeMap<PathBuf, Entry>);

impl Tree {
    /// Reads the entries whose relative path `filter` accepts. Fails if the files total over `max_bytes`.
    pub fn read(root: &Path, max_bytes: u64, filter: impl Fn(&Path) -> bool) -> Result<Self> {
        let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
        // Without `max_open`, a deep tree would hold one file descriptor for each level.
        let walk = walkdir::WalkDir::new(root).min_depth(1).max_open(10).into_iter();
        let (mut tree, mut total_bytes) = (Self::default(), 0);
        for child in walk.filter_entry(|child| filter(&relative(child.path()))) {
            let child = child.map_err(std::io::Error::from).reading(root)?;
            let path = child.path();
            let metadata = fs::symlink_metadata(path).reading(path)?;
            let entry = if metadata.is_symlink() {
                Entry::Link(fs::read_link(path).reading(path)?)
            } else if metadata.is_dir() {
                Entry::Directory
            } else if metadata.is_file() {
                total_bytes += metadata.len();
                if total_bytes > max_bytes {
                    return Err(files::create_size_error(root, max_bytes));
                }
                let executable = metadata.permissions().mode() & 0o100 != 0;
                Entry::File { bytes: files::read(path, max_bytes)?, executable }
            } else {
                continue;
            };
            tree.0.insert(relative(path), entry);
            if tree.0.len() > limits::TREE_ENTRIES {
                return Err(FileError::TooManyEntries { path: root.into() }.into());
            }
        }
        Ok(tree)
    }

    pub fn add_file(&mut self, path: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>, executable: bool) {
        self.0.insert(path.into(), Entry::File { bytes: bytes.into(), executable });
    }

    pub fn file(&self, path: impl AsRef<Path>) -> Option<&[u8]> {
        match self.0.get(path.as_ref())? {
            Entry::File { bytes, .. } => Some(bytes),
            Entry::Directory | Entry::Link(_) => None,
        }
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.0.keys().filter_map(|path| Some((path.as_path(), self.file(path)?)))
    }

    /// Iterates over the entries for scanning. Each readable archive yields an empty file and then its members. Only
    /// one archive is unpacked at a time.
    pub fn iter_unpacked(&self) -> impl Iterator<Item = (PathBuf, Cow<'_, Entry>)> {
        let file = |bytes: &[u8]| Cow::Owned(Entry::File { bytes: bytes.into(), executable: false });
        self.0.iter().flat_map(move |(path, entry)| {
            let Some(Ok(contents)) = self.file(path).and_then(archive::open) else {
                return vec![(path.clone(), Cow::Borrowed(entry))];
            };
            let files = contents.files(&path.to_string_lossy()).into_iter();
            let files = files.map(|(name, bytes)| (name.into(), file(bytes)));
            [(path.clone(), file(b""))].into_iter().chain(files).collect()
        })
    }

    /// Returns true if an existing file is an ancestor or a descendant of `path`, so that `path` cannot be a file.
    pub fn has_path_conflict(&self, path: &Path) -> bool {
        self.files().any(|(other, _)| other != path && (other.starts_with(path) || path.starts_with(other)))
    }

    /// Writes the entries into `root`, which must be new or empty.
    pub fn write(&self, root: &Path) -> Result<()> {
        fs::create_dir_all(root).writing(root)?;
        for (relative, entry) in &self.0 {
            let path = root.join(relative);
            fs::create_dir_all(path.parent().unwrap_or(root)).writing(&path)?;
            match entry {
                Entry::Directory => fs::create_dir_all(&path),
                Entry::Link(target) => symlink(target, &path),
                Entry::File { bytes, executable } => fs::write(&path, bytes).and_then(|()| {
                    let mode = if *executable { 0o755 } else { 0o644 };
                    fs::set_permissions(&path, fs::Permissions::from_mode(mode))
                }),
            }
            .writing(&path)?;
        }
        Ok(())
    }

    /// Replaces `directory` with the entries. They are first written under `staging_parent`, which must be on the same
    /// file system, so that no reader sees a partial tree.
    pub fn replace(&self, directory: &Path, staging_parent: &Path) -> Result<()> {
        let parent = directory.parent().unwrap_or(staging_parent);
        fs::create_dir_all(parent).writing(parent)?;
        let staging = tempfile::tempdir_in(staging_parent).writing(staging_parent)?;
        let new = staging.path().join("new");
        self.write(&new)?;
        if directory.exists() {
            fs::rename(directory, staging.path().join("old")).writing(directory)?;
        }
        fs::rename(new, directory).writing(directory)
    }

    /// Returns the BLAKE3 hash of the paths, contents and execute bits of the files and links.
    pub fn hash(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for (path, entry) in &self.0 {
            let (tag, bytes) = match entry {
                Entry::File { bytes, executable } => (u8::from(*executable), bytes.as_slice()),
                Entry::Link(target) => (2, target.as_os_str().as_encoded_bytes()),
                Entry::Directory => continue,
            };
            hasher.update(path.as_os_str().as_encoded_bytes()).update(&[0, tag]);
            hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        }
        hasher.finalize().to_hex().to_string()
    }
}
