//! One case: an initial workspace and its expected result.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forge_core::Digest;
use forge_core::documents::{CaseFile, CaseKind};
use forge_util::{IoContext, Result, files, yaml};
use tempfile::TempDir;

use super::error::{FORMAT_HINT, TaskError};
use super::paths::{check_inside, find_entry, walk_tree};

#[derive(Debug, Clone)]
pub struct Case {
    pub name: String,
    pub prompt: String,
    pub kind: CaseKind,
    /// What the agent's last message must state.
    pub answer: Vec<String>,
    /// Paths that must not exist at the end.
    pub absent: Vec<String>,
    /// Statements in prose, for the model judge.
    pub assertions: Vec<String>,
    /// The value of each of the task's parameters in `prompt`.
    pub arguments: BTreeMap<String, String>,
    /// Whether it is the user's own case or a counter-example to the session's commands.
    pub is_required: bool,
    pub input: PathBuf,
    pub expected: PathBuf,
    /// The hash of `prompt` and `input`. Cases that share it are duplicates.
    pub identity: Digest,
    /// The hash of the whole case.
    pub digest: Digest,
    /// Temporary directories that live as long as the case does.
    scratch: Vec<Arc<TempDir>>,
}

impl Case {
    /// Reads a case's `directory`, whose contents must resolve inside `root`.
    pub(super) fn read(name: &str, directory: &Path, root: &Path, task_prompt: &str) -> Result<Self> {
        let file = find_entry(directory, &["case.yaml", "case.yml"]);
        let file: Option<CaseFile> = file.map_or(Ok(None), |path| yaml::read(&path, FORMAT_HINT))?;
        let [input, expected] = ["input", "expected"].map(|name| find_entry(directory, &[name]));
        for path in input.iter().chain(&expected) {
            check_inside(root, path)?;
            if !path.is_dir() {
                return Err(TaskError::NotADirectory { path: path.clone() }.into());
            }
        }
        let mut file = file.unwrap_or_default();
        file.prompt.get_or_insert_with(|| task_prompt.into());
        Self::new(name.into(), file, input, expected)
    }

    /// A missing `input` or `expected` means an empty directory, since git cannot store one.
    pub(super) fn new(
        name: String,
        CaseFile { prompt, kind, answer, absent, assertions, arguments, required }: CaseFile,
        input: Option<PathBuf>,
        expected: Option<PathBuf>,
    ) -> Result<Self> {
        let prompt = prompt.unwrap_or_default().trim().to_owned();
        if prompt.is_empty() {
            return Err(TaskError::NoPrompt { case: name }.into());
        }
        let empty = (input.is_none() || expected.is_none()).then(files::create_scratch_dir).transpose()?;
        let empty_path = empty.as_ref().map(|empty| empty.path().to_owned()).unwrap_or_default();
        let (input, expected) = (input.unwrap_or(empty_path.clone()), expected.unwrap_or(empty_path));
        let scratch = Vec::from_iter(empty.map(Arc::new));

        let mut hasher = blake3::Hasher::new();
        let identity = hash_directory(hasher.update(prompt.as_bytes()), &input)?;
        let fields = serde_json::json!([name, answer, absent, assertions]).to_string();
        let digest = hash_directory(hasher.update(fields.as_bytes()), &expected)?;
        Ok(Self {
            name,
            prompt,
            kind,
            answer,
            absent,
            assertions,
            arguments,
            is_required: required,
            input,
            expected,
            identity,
            digest,
            scratch,
        })
    }

    /// Keeps `directory` until the last clone of the case is dropped.
    pub(super) fn with_scratch(mut self, directory: TempDir) -> Self {
        self.scratch.push(Arc::new(directory));
        self
    }
}

/// Adds the tree at `root` to `hasher`, and returns the hash of all its input so far.
fn hash_directory(hasher: &mut blake3::Hasher, root: &Path) -> Result<Digest> {
    for entry in walk_tree(root) {
        let entry = entry?;
        let path = entry.path();
        let relative = path.strip_prefix(root).unwrap_or(path).as_os_str();
        hasher.update(b"\0").update(relative.as_encoded_bytes()).update(b"\0");
        if entry.file_type().is_symlink() {
            hasher.update(fs::read_link(path).reading(path)?.as_os_str().as_encoded_bytes());
        } else if entry.file_type().is_file() {
            let file = fs::File::open(path).reading(path)?;
            hasher.update(blake3::Hasher::new().update_reader(file).reading(path)?.finalize().as_bytes());
        }
    }
    Ok(Digest::new(hasher.finalize().to_string()))
}
