//! Errors in a task's files.

use std::path::PathBuf;

use forge_util::limits::TASK_CASES;
use forge_util::{Error, text};

pub const FORMAT_HINT: &str = "Fix that file; docs/tasks.md gives the format.";
const EVALS_HINT: &str = "Fix that file; docs/tasks.md gives the fields that are read.";
const GENERATOR_HINT: &str =
    "Fix the generator: it gets the seed as its argument, and writes one case into /out.";

forge_util::define_error! {
    pub enum TaskError {
        #[error("{path} has no task.yaml")]
        NoTaskFile { path: PathBuf } => Input("Name a task's directory; docs/tasks.md shows one."),
        #[error("{path}: version {version} is not supported; this program reads version 1")]
        UnsupportedVersion { path: PathBuf, version: u32 } => Input("{FORMAT_HINT}"),
        #[error("{path}: `limits.{key}` must be at least 1, got 0")]
        ZeroLimit { path: PathBuf, key: &'static str } => Input("{FORMAT_HINT}"),
        #[error("{path}: give `checker` or `check_command`, not both")]
        ConflictingCheckers { path: PathBuf } => Input("{FORMAT_HINT}"),
        #[error("{path}: checker {name:?} is not `expect`, `judge`, or the path of a .wasm or .py file")]
        UnknownChecker { path: PathBuf, name: String } => Input("{FORMAT_HINT}"),
        #[error("{path} has not been built")]
        UnbuiltChecker { path: PathBuf, quoted_script: String } => Input("Run `sh {quoted_script}`."),
        #[error("{path}: the task has no cases/ directory and names no `generator`")]
        NoCases { path: PathBuf } => Input("{FORMAT_HINT}"),
        #[error("{path} holds over {TASK_CASES} cases")]
        TooManyCases { path: PathBuf } => Input("Keep a sample of them: a trial uses about 30."),
        #[error("task {task} has no case named {name:?}")]
        UnknownCase { task: String, name: String, examples: String }
            => Input("Name one of its cases, such as: {examples}."),
        #[error("case {case} has no prompt")]
        NoPrompt { case: String } => Input("Add `prompt` to task.yaml or to its case.yaml."),
        #[error("{path} is not a directory")]
        NotADirectory { path: PathBuf } => Input("{FORMAT_HINT}"),
        #[error("{path} leads outside {root}")]
        OutsideTask { path: PathBuf, root: PathBuf } => Input("Copy the files into the task."),
        #[error("task {task} asks for the native sandbox, which runs this machine's own programs")]
        NativeNotAllowed { task: String } => Input("Allow the native sandbox, if you trust the task.", AllowNative),
        #[error("{path}: {source}")]
        InvalidEvals { path: PathBuf, source: serde_json::Error } => Input("{EVALS_HINT}"),
        #[error("{path}: eval {name} has no `assertions` and no `expected_output`")]
        NoAssertions { path: PathBuf, name: String } => Input("{EVALS_HINT}"),
        #[error("{path} failed on seed {seed}: {}", text::to_single_line(diagnostic))]
        GeneratorFailed { path: PathBuf, seed: u64, diagnostic: String } => Input("{GENERATOR_HINT}"),
        #[error("{path} failed on seed {seed}: it wrote nothing")]
        NoGeneratedCase { path: PathBuf, seed: u64 } => Input("{GENERATOR_HINT}"),
        /// `host_path` is the host directory that the generator sees as `/out`.
        #[error("{path} failed on seed {seed}: {}", text::to_single_line(&source.to_string().replace(host_path, "/out")))]
        InvalidGeneratedCase { path: PathBuf, seed: u64, host_path: String, source: Error }
            => Input("{GENERATOR_HINT}"),
    }
}
