//! Host-side symlink and file-mode checks, which a checker inside WASI cannot make.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::paths::walk_tree;

/// Finds a symlink into `input` or `expected`, whose target a checker would mistake for the agent's output.
pub fn find_link_to_case(workspace: &Path, input: &Path, expected: &Path) -> Option<String> {
    let root = workspace.canonicalize().ok()?;
    list_entries(workspace).find_map(|path| {
        let target = fs::read_link(root.join(&path)).ok()?;
        let names_a_mount = target.iter().any(|part| part == "expected" || part == "input");
        let relative = target.strip_prefix(forge_sandbox::WORKSPACE).unwrap_or(&path);
        let stays_inside = root.join(relative).canonicalize().is_ok_and(|real| real.starts_with(&root));
        let has_link =
            |directory: &Path| fs::read_link(directory.join(&path)).is_ok_and(|link| link == target);
        (names_a_mount && !stays_inside && !has_link(input) && !has_link(expected))
            .then(|| format!("{} is a link that leads out of the workspace", path.display()))
    })
}

/// Finds a file with the wrong execute bit, in a case that is about that bit. In other cases the bit depends
/// only on how the task was stored.
pub fn find_wrong_mode(prompt: &str, workspace: &Path, input: &Path, expected: &Path) -> Option<String> {
    let is_executable = |directory: &Path, path: &Path| {
        let file = directory.join(path).symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        Some(file.permissions().mode() & 0o100 != 0)
    };
    let prompt = prompt.to_lowercase();
    let is_requested =
        ["executable", "chmod", "execute bit", "execute permission"].iter().any(|term| prompt.contains(term));
    let differs_only_in_mode = |path: &PathBuf| {
        is_executable(input, path) == Some(false)
            && fs::read(input.join(path)).ok() == fs::read(expected.join(path)).ok()
    };
    let executables = list_entries(expected).filter(|path| is_executable(expected, path) == Some(true));
    let executables: Vec<_> = executables.filter(|path| is_requested || differs_only_in_mode(path)).collect();
    if executables.is_empty() {
        return None;
    }
    if let Some(path) = executables.iter().find(|path| is_executable(workspace, path) == Some(false)) {
        return Some(format!("{} is not executable", path.display()));
    }
    let became_executable = |path: &PathBuf| {
        [is_executable(input, path), is_executable(workspace, path)] == [Some(false), Some(true)]
            && is_executable(expected, path) != Some(true)
    };
    let path = list_entries(input).find(became_executable)?;
    Some(format!("{} should not have been made executable", path.display()))
}

fn list_entries(root: &Path) -> impl Iterator<Item = PathBuf> {
    walk_tree(root).filter_map(move |entry| Some(entry.ok()?.path().strip_prefix(root).ok()?.to_owned()))
}
