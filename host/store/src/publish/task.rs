//! Collects the task that is published with a skill, under `evals/`.

use std::path::{Path, PathBuf};

use forge_core::Digest;
use forge_core::documents::{DERIVATION_FILE, Run};
use forge_util::tree::{Entry, Tree};
use forge_util::{Result, files, limits};

use super::PublishError;
use crate::Store;

/// Build output, and the record of a derivation, which holds the user's session.
const EXCLUDED_NAMES: [&str; 4] = [".git", "__pycache__", "node_modules", DERIVATION_FILE];

/// What publishing needs to know about a task.
pub struct TaskLayout {
    pub digest: Digest,
    /// The task's own files, relative to `root`.
    pub own_paths: Vec<PathBuf>,
}

/// Loads a task. `checker` replaces its own. The caller supplies this, so that the store needs no sandbox.
pub type TaskLoader = fn(task: &Path, checker: Option<&Path>, root: &Path) -> Result<TaskLayout>;

/// Returns true if the cases may come from the user's files or sessions, as those in the store may.
pub fn is_private(store: &Store, run: &Run) -> bool {
    let is_in_store =
        store.tasks_directory().canonicalize().is_ok_and(|tasks| run.task.path.starts_with(tasks));
    is_in_store || run.task.path.with_file_name(DERIVATION_FILE).exists()
}

/// Returns the files of the task that `run` used, keyed by their paths in the published skill.
pub fn read_files(run: &Run, skill_directory: &Path, load_task: TaskLoader) -> Result<Tree> {
    let name = run.task.name.clone();
    let directory = run.task.path.parent().unwrap_or(skill_directory);
    let task = load_task(&run.task.path, None, directory)?;
    if task.digest != run.task.digest {
        return Err(PublishError::TaskChanged { name }.into());
    }
    let is_shared_directory = skill_directory.canonicalize().is_ok_and(|skill| skill == directory);
    let is_included = |path: &Path| {
        let overlaps = |task_path: &PathBuf| path.starts_with(task_path) || task_path.starts_with(path);
        let is_task_file = !is_shared_directory || task.own_paths.iter().any(overlaps);
        let is_build_output =
            path.ends_with("target") && directory.join(path).with_file_name("Cargo.toml").exists();
        let is_case_data = path.starts_with("cases");
        is_task_file
            && (is_case_data || !(is_build_output || EXCLUDED_NAMES.iter().any(|name| path.ends_with(name))))
    };
    let mut tree = Tree::read(directory, limits::SKILL_BYTES, is_included)?;
    tree.0 = tree.0.into_iter().map(|(path, entry)| (Path::new("evals").join(path), entry)).collect();
    if let Some(path) = tree.0.keys().find(|path| is_empty_in_case(&tree, path)) {
        return Err(PublishError::EmptyDirectory { name, path: path.clone() }.into());
    }

    let copy = files::create_scratch_dir()?;
    tree.write(copy.path())?;
    match load_task(&copy.path().join("evals"), None, copy.path()) {
        Ok(copied) if copied.digest == run.task.digest => Ok(tree),
        _ => Err(PublishError::TaskNotRelocatable { name }.into()),
    }
}

/// An empty directory inside a case's `input/` or `expected/` is part of that case.
fn is_empty_in_case(tree: &Tree, directory: &Path) -> bool {
    let next = tree.0.range(directory.to_owned()..).nth(1);
    tree.0[directory] == Entry::Directory
        && directory.starts_with("evals/cases")
        && directory.iter().count() > 4
        && next.is_none_or(|(path, _)| !path.starts_with(directory))
}
