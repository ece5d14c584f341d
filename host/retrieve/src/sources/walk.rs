//! Finds every SKILL.md below a directory, by Hermes's rules, without opening any.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use forge_util::IoContext;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{SourceError, SourceProblem};

/// Metadata, caches and dependencies.
const EXCLUDED_DIRECTORIES: [&[&str]; 3] = [
    &[".archive", ".git", ".github", ".hub"],
    &[".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__"],
    &[".nox", ".tox", ".venv", "node_modules", "site-packages", "venv"],
];
/// Skipped if they are siblings of a SKILL.md. Hermes does search `evals`, but it holds test data.
const SKILL_PARTS: [&str; 5] = ["assets", "evals", "references", "scripts", "templates"];

pub(crate) struct SkillFile {
    pub path: PathBuf,
    /// The index of the root that contains it.
    pub root: usize,
    pub stamp: u64,
}

/// Returns a hash that changes with the file, even if its size and modification time are restored.
pub(crate) fn compute_stamp(path: &Path, file: &Metadata) -> u64 {
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()].map(i64::to_le_bytes);
    let identity = [file.ino(), file.len()].map(u64::to_le_bytes);
    crate::hash_parts(&[path.as_os_str().as_encoded_bytes(), times.as_flattened(), identity.as_flattened()])
}

struct Directory {
    path: PathBuf,
    /// With symlinks resolved, so that each directory is searched once.
    canonical: PathBuf,
}

#[derive(Default)]
struct Contents {
    skill: Option<(PathBuf, u64)>,
    directories: Vec<Directory>,
    problems: Vec<SourceProblem>,
}

/// Follows symlinks that stay inside `boundary`. A skill under several `roots` belongs to the first.
pub(crate) fn find_skill_files(
    roots: &[PathBuf],
    boundary: Option<&Path>,
) -> (Vec<SkillFile>, Vec<SourceProblem>) {
    let (mut files, mut problems, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    for (root, path) in roots.iter().enumerate() {
        let canonical = path.canonicalize().unwrap_or_else(|_| path.clone());
        let mut level = vec![Directory { path: path.clone(), canonical }];
        while !level.is_empty() {
            level.retain(|directory| boundary.is_none_or(|path| directory.canonical.starts_with(path)));
            level.retain(|directory| seen.insert(directory.canonical.clone().into_os_string()));
            let results: Vec<_> = level.par_iter().with_min_len(32).map(scan_directory).collect();
            level.clear();
            for contents in results {
                files.extend(contents.skill.map(|(path, stamp)| SkillFile { path, root, stamp }));
                level.extend(contents.directories);
                problems.extend(contents.problems);
            }
        }
    }
    (files, problems)
}

fn scan_directory(directory: &Directory) -> Contents {
    let mut contents = Contents::default();
    let result = read_entries(directory, &mut contents);
    if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
        && let Err(error) = result.reading(&directory.path)
    {
        contents.problems.push(SourceProblem::new(&directory.path, error));
    }
    if contents.skill.is_some() {
        contents.directories.retain(|child| !SKILL_PARTS.iter().any(|part| child.path.ends_with(part)));
    }
    contents.directories.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    contents
}

fn read_entries(directory: &Directory, contents: &mut Contents) -> io::Result<()> {
    for entry in fs::read_dir(&directory.path)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if name.eq_ignore_ascii_case("SKILL.md") && !kind.is_dir() {
            let path = entry.path();
            let file = if kind.is_symlink() { fs::metadata(&path) } else { entry.metadata() };
            match file.reading(&path).and_then(|file| check_file(&path, file)) {
                Ok(file) if contents.skill.as_ref().is_none_or(|(other, _)| path < *other) => {
                    let stamp = compute_stamp(&path, &file);
                    contents.skill = Some((path, stamp));
                }
                Ok(_) => {}
                Err(error) => contents.problems.push(SourceProblem::new(&path, error)),
            }
        } else if EXCLUDED_DIRECTORIES.into_iter().flatten().any(|excluded| name == *excluded) {
            continue;
        } else if kind.is_dir() {
            let canonical = directory.canonical.join(name);
            contents.directories.push(Directory { path: entry.path(), canonical });
        } else if kind.is_symlink()
            && let Ok(canonical) = entry.path().canonicalize()
            && canonical.is_dir()
        {
            contents.directories.push(Directory { path: entry.path(), canonical });
        }
    }
    Ok(())
}

/// Reading a pipe would block forever, and an agent cannot be given a path that is not UTF-8.
fn check_file(path: &Path, file: Metadata) -> forge_util::Result<Metadata> {
    match (file.is_file(), path.to_str()) {
        (true, Some(_)) => Ok(file),
        (false, _) => Err(SourceError::NotRegularFile { path: path.into() }.into()),
        (true, None) => Err(SourceError::NonUtf8Path { path: path.into() }.into()),
    }
}
