//! Runs a task's checker on an agent's final workspace.

use std::path::{Path, PathBuf};
use std::time::Duration;

use forge_core::Digest;
use forge_core::documents::CheckResult;
use forge_sandbox::{
    CheckerAttempt, EpisodeSpec, Limits, Mount, Program, Runtime, SandboxJob, SandboxOutput,
};
use forge_util::tree::{Entry, Tree};
use forge_util::{Result, files, limits, text};
use serde_json::{Map, Value, json};

use super::Case;
use super::error::TaskError;
use super::workspace_checks::{find_link_to_case, find_wrong_mode};

const CHECKER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REASON_BYTES: usize = 2000;

/// A verdict, or the reason why the checker gave none.
type CheckOutcome = Result<CheckResult, String>;

#[derive(Clone)]
pub enum Checker {
    /// A component, a WASI command or a Python script, and the file that it came from.
    Program(Program, Option<PathBuf>),
    /// A command that must exit with 0 once `expected/` has been copied over the workspace. Changing a file
    /// that is the same in `input/` and `expected/` fails.
    Command(String),
    /// A model grades the case's assertions. The trial runs it, since this module calls no model.
    Judge,
}

impl Checker {
    pub fn load(path: &Path) -> Result<Self> {
        let build_script = path.with_file_name("build.sh");
        match path.to_str().filter(|_| !path.exists()).and_then(Self::find_built_in) {
            Some(checker) => Ok(checker),
            None if !path.exists() && build_script.is_file() => {
                let quoted_script = text::shell_quote(&build_script.to_string_lossy()).into_owned();
                Err(TaskError::UnbuiltChecker { path: path.into(), quoted_script }.into())
            }
            None => Ok(Self::Program(Program::load(path)?, Some(path.to_owned()))),
        }
    }

    pub(super) fn find_built_in(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "judge" => Some(Self::Judge),
            name => Program::find_built_in(name).map(|program| Self::Program(program, None)),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Program(_, path) => path.as_deref(),
            Self::Command(_) | Self::Judge => None,
        }
    }

    pub fn digest(&self) -> Digest {
        Digest::new(match self {
            Self::Program(program, _) => program.digest(),
            Self::Command(command) => blake3::hash(command.as_bytes()).to_hex().to_string(),
            Self::Judge => "judge".into(),
        })
    }

    pub(super) fn run(
        &self,
        runtime: &Runtime,
        settings: &Map<String, Value>,
        case: &Case,
        spec: &EpisodeSpec,
        answer: &str,
    ) -> Result<CheckOutcome> {
        let outcome = match self {
            Self::Program(program, file) => {
                let failure = match file {
                    Some(_) => find_link_to_case(&spec.input, &case.input, &case.expected),
                    None => find_wrong_mode(&case.prompt, &spec.input, &case.input, &case.expected),
                };
                match failure {
                    Some(reason) => Ok(CheckResult::new(false, reason)),
                    None => run_program(runtime, program, settings, case, &spec.input, answer)?,
                }
            }
            Self::Command(command) => run_command(runtime, command, case, spec)?,
            Self::Judge => {
                Err("this task is judged by a model, which only `gate`, `audit` and `forge` call".into())
            }
        };
        let clip = |reason: &str| text::truncate_middle(reason, MAX_REASON_BYTES).into_owned();
        Ok(outcome.map(|result| CheckResult { reason: clip(&result.reason), ..result }))
    }
}

fn run_program(
    runtime: &Runtime,
    program: &Program,
    settings: &Map<String, Value>,
    case: &Case,
    workspace: &Path,
    answer: &str,
) -> Result<CheckOutcome> {
    let mounts = [(workspace, "/workspace"), (&case.input, "/input"), (&case.expected, "/expected")]
        .map(|(host, guest)| Mount { host: host.to_owned(), guest: guest.into(), writable: false });
    let limits = Limits { timeout: CHECKER_TIMEOUT, ..Limits::default() };
    if !program.is_checker_world() {
        let stdin = json!({"prompt": case.prompt, "answer": answer, "case": case.name}).to_string().into();
        let (cwd, mounts) = ("/workspace".into(), mounts.into());
        let job = SandboxJob { stdin, cwd, mounts, limits, ..SandboxJob::default() };
        return Ok(parse_verdict(&runtime.run(program, &job)?));
    }
    let mut settings = settings.clone();
    for (key, values) in [("answer", &case.answer), ("absent", &case.absent)] {
        settings.extend((!values.is_empty()).then(|| (key.to_owned(), values.clone().into())));
    }
    let (prompt, settings) = (case.prompt.clone(), Value::Object(settings).to_string());
    let attempt = CheckerAttempt { prompt, answer: answer.into(), case: case.name.clone(), settings };
    let verdict = runtime.call_checker(program, &mounts, &attempt, &limits)?;
    Ok(verdict.map(|raw| CheckResult { passed: raw.passed, reason: raw.reason, score: raw.score }))
}

/// Ignores the exit status: WASI 0.2 collapses it, and many checkers exit with 1 on a failure.
fn parse_verdict(output: &SandboxOutput) -> CheckOutcome {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    // A checker may print notes before its verdict, but nothing after it.
    let starts = stdout.rfind("\n{").into_iter().chain([0]);
    let mut verdicts = starts.filter_map(|start| serde_json::from_str(&stdout[start..]).ok());
    if let Some(verdict) = verdicts.next().filter(|_| output.limit.is_none() && output.gaps.is_empty()) {
        return Ok(verdict);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let diagnostic = stderr.trim().lines().last().or(output.gaps.first().map(String::as_str));
    Err(diagnostic
        .map_or(r#"it did not print {"passed": true or false, "reason": text}"#.into(), text::to_single_line))
}

fn run_command(runtime: &Runtime, command: &str, case: &Case, spec: &EpisodeSpec) -> Result<CheckOutcome> {
    let mut episode = runtime.start(spec)?;
    let fail = |reason: String| Ok(Ok(CheckResult::new(false, reason)));
    if let Some(path) = case.absent.iter().find(|path| spec.input.join(path).symlink_metadata().is_ok()) {
        return fail(format!("{path} should not be there"));
    }
    for (path, entry) in Tree::read(&case.expected, limits::SNAPSHOT_BYTES, |_| true)?.0 {
        let Entry::File { bytes, executable } = entry else { continue };
        let original = files::read(&case.input.join(&path), limits::SNAPSHOT_BYTES);
        let actual = episode.read_file(&path.to_string_lossy(), limits::SNAPSHOT_BYTES);
        if original.is_ok_and(|original| original == bytes) && !actual.is_ok_and(|actual| actual == bytes) {
            return fail(format!("{} is part of the check, and it was changed", path.display()));
        }
        let path = format!("/workspace/{}", path.display());
        // Removed first, because the agent may have left a link or a read-only file at that path.
        let _ = episode.remove_file(&path);
        if let Err(error) = episode.write_file(&path, &bytes) {
            return fail(format!("{path} cannot be restored: {error}"));
        }
        if executable {
            episode.run(&format!("chmod +x {}", text::shell_quote(&path)), spec.limits.timeout)?;
        }
    }
    let output = episode.run(command, spec.limits.timeout)?;
    if let Some(gap) = output.gaps.first() {
        return Ok(Err(format!("the sandbox cannot run the check command: {gap}")));
    }
    let combined = String::from_utf8_lossy(&output.combined);
    let reason = format!("`{command}` exited with {}\n{combined}", output.exit_code);
    Ok(Ok(CheckResult::new(output.exit_code == 0, reason.trim_end())))
}
