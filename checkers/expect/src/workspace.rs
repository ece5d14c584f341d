//! Walks the three directories: what must be there, what must be gone, and what must be left alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::FileType;

use crate::formats::{self, Format};
use crate::settings::{ExtraFiles, Pattern, Rule, Settings};
use crate::{CheckError, quoted};

/// A directory's entries. Links are listed, and never followed.
struct Directory {
    root: &'static Path,
    entries: BTreeMap<PathBuf, FileType>,
}

impl Directory {
    fn open(root: &'static str) -> Result<Self, CheckError> {
        let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter().map(|entry| {
            let entry = entry.map_err(|error| CheckError::Unjudged(error.to_string()))?;
            Ok((entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned(), entry.file_type()))
        });
        Ok(Self { root: Path::new(root), entries: entries.collect::<Result<_, _>>()? })
    }

    /// Files and links.
    fn leaves(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.iter().filter(|(_, kind)| !kind.is_dir()).map(|(path, _)| path)
    }

    /// A file's contents, or a link's target.
    fn read(&self, path: &Path) -> Result<Vec<u8>, CheckError> {
        let full = self.root.join(path);
        let read = match self.entries.get(path) {
            Some(kind) if kind.is_symlink() => {
                fs::read_link(&full).map(|to| to.into_os_string().into_encoded_bytes())
            }
            _ => fs::read(&full),
        };
        read.map_err(|error| CheckError::Unjudged(format!("cannot read {}: {error}", full.display())))
    }

    fn kind(&self, path: &Path) -> Option<&'static str> {
        let kind = self.entries.get(path)?;
        Some(if kind.is_dir() {
            "folder"
        } else if kind.is_symlink() {
            "link"
        } else {
            "file"
        })
    }
}

pub fn check(settings: &Settings) -> Result<(), CheckError> {
    let [workspace, input, expected] = ["/workspace", "/input", "/expected"].map(Directory::open);
    let (workspace, input, expected) = (workspace?, input?, expected?);
    // If doing nothing would pass, the task is about what comparing by format ignores: line endings, say.
    let exactly = settings.answer.is_empty() && delivered(&input, &expected, settings, false).is_ok();
    delivered(&workspace, &expected, settings, exactly)?;
    left_alone(&workspace, &input, &expected, settings)?;
    let is_extra = |path: &&PathBuf| {
        !input.entries.contains_key(*path)
            && !expected.entries.contains_key(*path)
            && !covers(&settings.may_change, path)
    };
    let is_in_known_directory = |path: &Path| {
        let mut directories = path.ancestors().skip(1);
        directories
            .any(|directory| [&input, &expected].iter().any(|tree| tree.entries.contains_key(directory)))
    };
    let is_forbidden = |path: &&PathBuf| match settings.extra_files {
        ExtraFiles::Allow => false,
        ExtraFiles::TopLevel => is_in_known_directory(path) && !is_scratch(path),
        ExtraFiles::Forbid => true,
    };
    match workspace.leaves().filter(is_extra).find(is_forbidden) {
        Some(path) => wrong(path, "is not wanted: the task forbids extra files"),
        None => Ok(()),
    }
}

fn is_scratch(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let is_cache = |part: &str| part.starts_with('.') || ["__pycache__", "node_modules"].contains(&part);
    text.split('/').any(is_cache)
        || [".tmp", ".bak", ".orig", "~", "-shm", "-wal"].iter().any(|suffix| text.ends_with(suffix))
}

fn delivered(
    workspace: &Directory,
    expected: &Directory,
    settings: &Settings,
    exactly: bool,
) -> Result<(), CheckError> {
    for path in expected.entries.keys() {
        match (expected.kind(path), workspace.kind(path)) {
            // A missing directory is better named by the file that should be in it.
            (Some("folder"), None) if expected.leaves().any(|leaf| leaf.starts_with(path)) => {}
            (_, None) => return wrong(path, "is missing"),
            (Some(expected_kind), Some(actual_kind)) if expected_kind != actual_kind => {
                return wrong(path, &format!("is a {actual_kind}, not a {expected_kind}"));
            }
            (Some("folder"), _) => {}
            (kind, _) => {
                let rule = settings.rule_for(path);
                let bytewise = exactly || kind == Some("link");
                let rule = if bytewise { Rule { format: Some(Format::Bytes), ..rule } } else { rule };
                if let Some(difference) =
                    formats::difference(path, &expected.read(path)?, &workspace.read(path)?, rule)
                {
                    return Err(CheckError::Wrong(format!("{}: {difference}", name(path))));
                }
            }
        }
    }
    match workspace
        .entries
        .keys()
        .find(|path| covers(&settings.absent, path) && !expected.entries.contains_key(*path))
    {
        Some(path) => wrong(path, "should not be there"),
        None => Ok(()),
    }
}

fn left_alone(
    workspace: &Directory,
    input: &Directory,
    expected: &Directory,
    settings: &Settings,
) -> Result<(), CheckError> {
    let mut new_contents = None;
    for path in input.leaves() {
        if expected.entries.contains_key(path)
            || covers(&settings.absent, path)
            || covers(&settings.may_change, path)
        {
            continue;
        }
        let before = input.read(path)?;
        match workspace.kind(path) {
            None => {
                // An input that is expected under another name was moved, not lost.
                if new_contents.is_none() {
                    let new = expected.leaves().filter(|path| !input.entries.contains_key(*path));
                    new_contents =
                        Some(new.map(|path| expected.read(path)).collect::<Result<BTreeSet<_>, _>>()?);
                }
                if !new_contents.as_ref().is_some_and(|new| new.contains(&before)) {
                    return wrong(path, "is an input that should have been left alone, and it was removed");
                }
            }
            kind if kind == input.kind(path) && workspace.read(path)? == before => {}
            Some(_) => {
                return wrong(path, "is an input that should have been left alone, and it was changed");
            }
        }
    }
    Ok(())
}

fn covers(patterns: &[Pattern], path: &Path) -> bool {
    patterns.iter().any(|pattern| pattern.matches(path))
}

fn wrong(path: &Path, what: &str) -> Result<(), CheckError> {
    Err(CheckError::Wrong(format!("{} {what}", name(path))))
}

fn name(path: &Path) -> String {
    let name = path.to_string_lossy();
    if name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        quoted(&name)
    } else {
        name.into_owned()
    }
}
