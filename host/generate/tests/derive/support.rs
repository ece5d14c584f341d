//! Sessions recorded from real commands, and a solver that runs scripted commands.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use forge_core::documents::{Call, Trace};
use forge_generate::derive::{
    DEFAULT_CASES, DerivedTask, Deriver, RecordedSession, Solution, Solver, SolverResult,
};
use forge_sandbox::{EpisodeSpec, Runtime};
use forge_trace::Redactor;
use forge_util::Result;
use forge_util::tree::Tree;
use serde_json::{Value, json};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let cache = std::env::var_os("SKILL_FORGE_CACHE").map(PathBuf::from);
    Runtime::new(cache.unwrap_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")), |_| {}).unwrap()
});
static REDACTOR: LazyLock<Redactor> = LazyLock::new(Redactor::default);

pub fn create_deriver(solver: Option<&dyn Solver>) -> Deriver<'_> {
    Deriver {
        name: "chore",
        runtime: &RUNTIME,
        redactor: &REDACTOR,
        native_grants: None,
        solver,
        trust: None,
        resolver: &|_| None,
        confirm: &|_| false,
        progress: &|_| {},
        case_count: DEFAULT_CASES,
        first_seed: 0,
    }
}

pub fn build_tree<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Tree {
    let mut tree = Tree::default();
    files.into_iter().for_each(|(path, text)| tree.add_file(path, text, false));
    tree
}

pub fn write_temp(tree: &Tree) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    tree.write(directory.path()).unwrap();
    directory
}

/// Derives without a model, and writes the task.
pub fn derive_offline(session: &RecordedSession) -> Result<(DerivedTask, tempfile::TempDir)> {
    let (mut derived, directory) = (create_deriver(None).derive(session)?, tempfile::tempdir().unwrap());
    derived.write(directory.path())?;
    Ok((derived, directory))
}

pub fn build_call(command: &str, output: &str, exit_code: i64) -> Call {
    let result = json!({"output": output, "exit_code": exit_code}).to_string();
    Call { tool: "terminal".into(), args: json!({"command": command}), result, remark: None }
}

/// Runs each of `commands` in the workspace. The answer is the last one's stdout.
pub fn run_commands(sandbox: &EpisodeSpec, prompt: &str, commands: &[impl AsRef<str>]) -> Solution {
    let mut episode = RUNTIME.start(sandbox).unwrap();
    let mut trace = Trace { prompt: prompt.into(), ..Trace::default() };
    for command in commands.iter().map(AsRef::as_ref) {
        let output = episode.run(&format!("cd /workspace\n{command}"), Duration::from_secs(60)).unwrap();
        trace.answer = String::from_utf8_lossy(&output.stdout).into_owned();
        let printed = String::from_utf8_lossy(&output.combined);
        trace.calls.push(build_call(command, &printed, output.exit_code.into()));
    }
    Solution { trace, after: Tree::read(&episode.get_workspace().unwrap(), u64::MAX / 2, |_| true).unwrap() }
}

/// Cycles through its lists of commands, one per attempt.
pub struct ScriptedSolver(pub Vec<Vec<String>>);

impl Solver for ScriptedSolver {
    fn solve(&self, attempt: usize, sandbox: &EpisodeSpec, prompt: &str) -> SolverResult {
        Ok(Some(run_commands(sandbox, prompt, &self.0[attempt % self.0.len()])))
    }
}

/// An episode of the recorded run in ../shared.
pub struct RecordedEpisode {
    pub id: String,
    pub task: String,
    pub seed: u64,
    pub passed: bool,
    pub session: RecordedSession,
}

/// Returns no episodes if ../shared is missing.
pub fn load_episodes() -> Vec<RecordedEpisode> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/nemotron-run/episodes.jsonl");
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let read_tree = |files: &Value| {
        let files = files.as_object().unwrap().iter();
        build_tree(files.map(|(path, text)| (path.as_str(), text.as_str().unwrap())))
    };
    let episode = |line: &str| {
        let episode: Value = serde_json::from_str(line).unwrap();
        let calls = episode["steps"].as_array().unwrap().iter().map(|step| {
            let output = text(&step["stdout"]) + &text(&step["stderr"]);
            build_call(&text(&step["command"]), &output, step["exit_code"].as_i64().unwrap())
        });
        let (prompt, answer) = (text(&episode["prompt"]), text(&episode["final"]));
        let trace = Trace { prompt, answer, calls: calls.collect(), ..Trace::default() };
        let (before, after) = (read_tree(&episode["before"]), read_tree(&episode["after"]));
        let (id, task, seed) =
            (text(&episode["id"]), text(&episode["task"]), episode["seed"].as_u64().unwrap());
        let session = RecordedSession { trace, before, after };
        RecordedEpisode { id, task, seed, passed: episode["passed"] == true, session }
    };
    std::fs::read_to_string(path).unwrap_or_default().lines().map(episode).collect()
}
