//! Loads a task from its directory.

use std::path::{Path, PathBuf};
use std::time::Duration;

use forge_core::Digest;
use forge_core::documents::{AgentLimits, CheckResult, EvidenceKind, SandboxKind, TaskFile};
use forge_sandbox::{EpisodeSpec, Limits, Program, Runtime};
use forge_util::{Error, IoContext, Result, limits, yaml};
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::error::{FORMAT_HINT, TaskError};
use super::generator::Generator;
use super::paths::find_entry;
use super::{Case, CaseFactory, Checker, evals};

pub(super) enum Cases {
    Directories(Vec<PathBuf>),
    Listed(Vec<Case>),
    Generated(Generator),
}

pub struct Task {
    pub name: String,
    /// The prompt of cases that have none of their own.
    pub prompt: String,
    /// The file that the task was read from.
    pub file: PathBuf,
    pub checker: Checker,
    /// If not empty, a judge compares the arms by it on each case that both pass.
    pub rubric: Vec<String>,
    /// Passed to a checker component.
    pub settings: Map<String, Value>,
    /// The requested sandbox. Only the user can grant the native one.
    pub sandbox: SandboxKind,
    pub limits: AgentLimits,
    /// Flaws that the checker may accept. Only `task test` reads this.
    pub tolerates: Vec<String>,
    pub tools: Vec<(String, Program)>,
    pub(super) cases: Cases,
    /// Supplies cases once the stored ones are used up. Set for a task that was just derived.
    pub case_factory: Option<CaseFactory>,
    /// The identities of an experiment's test cases, which every `CaseQueue` skips.
    pub withheld: Vec<Digest>,
}

impl Task {
    /// `path` is a task's directory or its file. `checker` replaces the task's own. Runs and writes nothing.
    pub fn load(path: &Path, checker: Option<&Path>) -> Result<Self> {
        let path = Self::find_file(path)?;
        let checker = checker.map(Checker::load).transpose()?;
        if is_evals_file(&path) {
            let checker = checker.unwrap_or(Checker::Judge);
            let (name, cases) = evals::load_cases(&path, matches!(checker, Checker::Judge))?;
            return Self::new(path, TaskFile { name, ..TaskFile::default() }, checker, Cases::Listed(cases));
        }
        let file: TaskFile = yaml::read(&path, FORMAT_HINT)?;
        if file.version != 1 {
            return Err(TaskError::UnsupportedVersion { path, version: file.version }.into());
        }
        if file.limits.turns == 0 || file.limits.seconds == 0 {
            let key = if file.limits.turns == 0 { "turns" } else { "seconds" };
            return Err(TaskError::ZeroLimit { path, key }.into());
        }
        let checker = checker.map_or_else(|| select_checker(&path, &file), Ok)?;
        let directory = get_parent(&path);
        let cases = match (&file.generator, find_entry(directory, &["cases"])) {
            (Some(name), _) => Cases::Generated(Generator::load(resolve_path(&path, name), directory)?),
            (None, Some(cases)) => Cases::Directories(list_case_directories(&cases)?),
            (None, None) => return Err(TaskError::NoCases { path }.into()),
        };
        Self::new(path, file, checker, cases)
    }

    fn new(path: PathBuf, file: TaskFile, checker: Checker, cases: Cases) -> Result<Self> {
        let load_tool = |(name, tool): (_, String)| Ok((name, Program::load(&resolve_path(&path, &tool))?));
        Ok(Self {
            tools: file.tools.into_iter().map(load_tool).collect::<Result<_>>()?,
            name: file.name,
            prompt: file.prompt.trim().to_owned(),
            checker,
            rubric: file.rubric,
            settings: file.settings,
            sandbox: file.sandbox,
            limits: file.limits,
            tolerates: file.tolerates,
            cases,
            case_factory: None,
            withheld: Vec::new(),
            file: path,
        })
    }

    /// Returns the task file at or in `path`.
    pub fn find_file(path: &Path) -> Result<PathBuf> {
        if !path.metadata().reading(path)?.is_dir() {
            return Ok(path.to_owned());
        }
        let file = find_entry(path, &["task.yaml", "task.yml"]).or_else(|| find_entry(path, &["evals.json"]));
        file.ok_or_else(|| TaskError::NoTaskFile { path: path.into() }.into())
    }

    pub fn directory(&self) -> &Path {
        get_parent(&self.file)
    }

    /// Whether the task was read from an agentskills `evals.json`.
    pub fn is_from_evals(&self) -> bool {
        is_evals_file(&self.file)
    }

    pub fn get_evidence_kind(&self) -> EvidenceKind {
        let is_judged = matches!(self.checker, Checker::Judge) || !self.rubric.is_empty();
        if is_judged { EvidenceKind::ModelLabelled } else { EvidenceKind::CheckedByCode }
    }

    /// Returns the path of the reference solution, which `task test` runs.
    pub fn find_solution(&self) -> Option<PathBuf> {
        find_entry(self.directory(), &["solution.py", "solution.sh"])
    }

    /// Loads the case `name`. A generator's cases are named `seed-N`.
    pub fn load_case(&self, runtime: &Runtime, name: &str) -> Result<Case> {
        let examples: Vec<String> = match &self.cases {
            Cases::Generated(generator) => match name.trim_start_matches("seed-").parse() {
                Ok(seed) => return generator.generate_case(runtime, seed, &self.prompt),
                Err(_) => vec!["seed-1".into(), "seed-2".into()],
            },
            Cases::Directories(paths) => match paths.iter().find(|path| get_file_name(path) == name) {
                Some(path) => return self.read_case(path),
                None => paths.iter().take(5).map(|path| get_file_name(path)).collect(),
            },
            Cases::Listed(cases) => match cases.iter().find(|case| case.name == name) {
                Some(case) => return Ok(case.clone()),
                None => cases.iter().take(5).map(|case| case.name.clone()).collect(),
            },
        };
        let (task, examples) = (self.name.clone(), examples.join(", "));
        Err(TaskError::UnknownCase { task, name: name.into(), examples }.into())
    }

    /// Loads every stored case. A task with a generator has none.
    pub fn load_stored_cases(&self) -> Result<Vec<Case>> {
        match &self.cases {
            Cases::Directories(paths) => paths.par_iter().map(|path| self.read_case(path)).collect(),
            Cases::Listed(cases) => Ok(cases.clone()),
            Cases::Generated(_) => Ok(Vec::new()),
        }
    }

    fn read_case(&self, directory: &Path) -> Result<Case> {
        Case::read(&get_file_name(directory), directory, self.directory(), &self.prompt)
    }

    /// Returns the specification of a sandbox whose workspace is a copy of `input`.
    pub fn build_episode_spec(&self, kind: SandboxKind, input: &Path) -> EpisodeSpec {
        let limits = Limits { timeout: Duration::from_secs(self.limits.seconds), ..Limits::default() };
        EpisodeSpec { kind, input: input.into(), tools: self.tools.clone(), limits, ..EpisodeSpec::default() }
    }

    /// Checks the workspace at `spec.input`. A check command runs in the sandbox that `spec` describes.
    /// The inner error says why the checker gave no verdict, which never counts against the agent.
    pub fn check_workspace(
        &self,
        runtime: &Runtime,
        case: &Case,
        spec: &EpisodeSpec,
        answer: &str,
    ) -> Result<Result<CheckResult, String>> {
        let _span = tracing::debug_span!("check", case = %case.name).entered();
        self.checker.run(runtime, &self.settings, case, spec, answer)
    }

    pub fn to_native_denied_error(&self) -> Error {
        TaskError::NativeNotAllowed { task: self.name.clone() }.into()
    }

    /// Hashes everything that determines an episode's outcome, apart from its case.
    pub fn digest(&self) -> Digest {
        let tools: Vec<_> = self.tools.iter().map(|(name, tool)| (name, tool.digest())).collect();
        let AgentLimits { turns, seconds } = self.limits;
        let parts = json!([self.checker.digest(), self.settings, tools, turns, seconds]);
        Digest::new(blake3::hash(parts.to_string().as_bytes()).to_string())
    }

    /// Returns the task's files relative to `root`. An agent that is given `root` must not see them.
    pub fn list_paths_below(&self, root: &Path) -> Vec<PathBuf> {
        let (Ok(root), Ok(directory)) = (root.canonicalize(), self.directory().canonicalize()) else {
            return Vec::new();
        };
        let mut paths = Vec::from_iter(self.checker.path().map(Path::to_owned));
        if directory == root {
            paths.push(self.file.clone());
            paths.extend(self.find_solution());
            paths.extend(find_entry(&directory, &["cases"]));
            if let Cases::Generated(generator) = &self.cases {
                paths.push(generator.path.clone());
            }
        } else {
            paths.push(directory);
        }
        let to_relative = |path: PathBuf| Some(path.canonicalize().ok()?.strip_prefix(&root).ok()?.into());
        paths.into_iter().filter_map(to_relative).collect()
    }
}

fn select_checker(path: &Path, file: &TaskFile) -> Result<Checker> {
    match (file.checker.as_deref(), &file.check_command) {
        (Some(_), Some(_)) => Err(TaskError::ConflictingCheckers { path: path.into() }.into()),
        (None, Some(command)) => Ok(Checker::Command(command.clone())),
        (Some(name), None) if name.contains(['.', '/', '\\']) => Checker::load(&resolve_path(path, name)),
        (name, None) => {
            let (path, name) = (path.into(), name.unwrap_or("expect").to_owned());
            Checker::find_built_in(&name).ok_or_else(|| TaskError::UnknownChecker { path, name }.into())
        }
    }
}

fn is_evals_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Resolves a path that `task_file` contains, which may have Windows separators.
fn resolve_path(task_file: &Path, relative: &str) -> PathBuf {
    get_parent(task_file).join(relative.replace('\\', "/"))
}

fn get_parent(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn list_case_directories(root: &Path) -> Result<Vec<PathBuf>> {
    let entries = root.read_dir().reading(root)?.flatten().map(|entry| entry.path());
    let is_metadata = |name: String| name.starts_with('.') || name == "__MACOSX";
    let cases = entries.filter(|path| path.is_dir() && !is_metadata(get_file_name(path)));
    let mut directories: Vec<_> = cases.take(limits::TASK_CASES + 1).collect();
    if directories.len() > limits::TASK_CASES {
        return Err(TaskError::TooManyCases { path: root.into() }.into());
    }
    directories.sort();
    Ok(directories)
}
