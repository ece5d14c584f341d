//! Finds the test command that a session turned from failing to passing.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use forge_core::documents::Trace;
use forge_eval::trial::script::{self, Step};
use forge_util::Result;
use forge_util::tree::Tree;
use regex::Regex;

use crate::derive::replay::{ReplayInput, ReplayRunner};
use crate::derive::result::{TaskResult, is_scratch};
use crate::derive::search::{SearchText, has_extension};
use crate::derive::session::RecordedSession;

const TEST_TIMEOUT: Duration = Duration::from_secs(300);
/// Only the session's last test commands are tried.
const MAX_COMMANDS: usize = 3;
/// These files configure a test command, so they are protected like tests.
const TEST_SETTINGS: [&str; 6] =
    ["Makefile", "justfile", "mise.toml", "package.json", "pytest.ini", "tox.ini"];
/// Pairs of a path suffix and a file that test runners then load implicitly. Adding one could make any test pass.
const HOOKS: [(&str, &str); 3] = [(".py", "conftest.py"), (".py", "pytest.ini"), ("Makefile", "GNUmakefile")];
const SOURCE_EXTENSIONS: &str =
    "py|js|mjs|cjs|jsx|ts|tsx|go|rs|rb|java|kt|c|h|cc|cpp|hpp|cs|php|pl|lua|sh|swift";

pub struct TestCommand {
    pub command: String,
    /// Whether the tests from before the session detect the fix, which confirms the result independently.
    pub is_independent: bool,
    /// The duration of a passing run.
    pub duration: Duration,
}

/// Returns the distinct test commands of `trace`, most recent first.
pub fn find_test_commands(trace: &Trace) -> Vec<String> {
    static RUNS_TESTS: LazyLock<Regex> = LazyLock::new(|| {
        let runners = [
            r"pytest|jest|vitest|rspec|ctest",
            r"(?:python3?|bash|sh|node|ruby) (?:-m )?\S*(?:test|check)\S*",
            r"\./\S*(?:test|check)\S*",
            r"(?:make|cargo|go|npm|pnpm|yarn|mise|just|mvn|dotnet|\./gradlew) (?:run )?(?:test|check|lint)\S*",
        ];
        let prefix = r"(?:cd \S+ && )?(?:[A-Z_]+=\S+ )*(?:uv run |poetry run |npx |bundle exec )?";
        // A pipe only trims the output, and would hide the exit status.
        let runners = runners.join("|");
        let pattern =
            format!(r"(?m)(?:^|&& |; )({prefix}(?:{runners})(?: [^|;&>\n]*?)?)(?: *2>&1)?(?: *[|;].*)?$");
        Regex::new(&pattern).unwrap()
    });
    let mut commands = Vec::new();
    for step in script::extract_steps(trace).iter().rev() {
        let Step::Command(command) = step else { continue };
        let Some(captures) = RUNS_TESTS.captures(command) else { continue };
        let command = captures[1].trim().trim_start_matches("cd . && ").to_owned();
        commands.extend((!commands.contains(&command)).then_some(command));
    }
    commands
}

impl TestCommand {
    pub fn find(runner: &ReplayRunner, session: &RecordedSession) -> Result<Option<Self>> {
        let RecordedSession { trace, before, after } = session;
        let _span = tracing::info_span!("find_test_command").entered();
        let has_failed = |command: &str| {
            let failures = trace.calls.iter().filter(|call| call.exit_code().unwrap_or(0) != 0);
            failures.filter_map(|call| call.arg("command")).any(|failed| failed.contains(command))
        };
        if !before.files().any(|(path, _)| is_test_file(path) || path.ends_with("Cargo.toml")) {
            return Ok(None);
        }
        let is_about_code = SearchText::new(&runner.prompt).has_any_stem("test|failing|lint")
            || list_changed_sources(before, after).next().is_some();
        let is_candidate = |command: &String| is_about_code || has_failed(command);
        for command in find_test_commands(trace).into_iter().filter(is_candidate).take(MAX_COMMANDS) {
            let mut candidate = Self { command, is_independent: true, duration: TEST_TIMEOUT };
            for (tests, is_independent) in [(before, true), (after, false)] {
                // The failing run comes first, so that `duration` excludes the cold start.
                if candidate.run(runner, overlay_tests(tests, before))? == Some(true) {
                    continue;
                }
                let started = Instant::now();
                if candidate.run(runner, overlay_tests(tests, after))? == Some(true) {
                    (candidate.is_independent, candidate.duration) = (is_independent, started.elapsed());
                    return Ok(Some(candidate));
                }
            }
        }
        Ok(None)
    }

    /// Returns whether the tests pass on `tree`, or `None` if the sandbox cannot run them or they exceed a limit.
    pub fn run(&self, runner: &ReplayRunner, tree: Tree) -> Result<Option<bool>> {
        let (input, timeout) =
            (ReplayInput::new(tree)?, TEST_TIMEOUT.min(self.duration * 5 + Duration::from_secs(5)));
        let output = runner.runtime.start(&runner.build_spec(&input))?.run(&self.command, timeout)?;
        Ok((output.gaps.is_empty() && output.limit.is_none()).then_some(output.exit_code == 0))
    }
}

/// Returns a case's expected result: the test files of `solved` unchanged, and no new hook file.
pub fn protect_tests(solved: &Tree) -> TaskResult {
    let tests = solved.0.iter().filter(|(path, _)| is_test_file(path) && solved.file(path).is_some());
    let files = Tree(tests.map(|(path, entry)| (path.clone(), entry.clone())).collect());
    let has_suffix = |suffix| files.0.keys().any(|path| path.to_string_lossy().ends_with(suffix));
    let hooks =
        HOOKS.into_iter().filter(|(suffix, _)| has_suffix(*suffix)).map(|(_, hook)| PathBuf::from(hook));
    let absent = hooks.filter(|hook| !solved.0.contains_key(hook)).collect();
    TaskResult { files, absent, facts: Vec::new() }
}

pub fn overlay_tests(tests: &Tree, tree: &Tree) -> Tree {
    Tree(tree.0.clone().into_iter().chain(protect_tests(tests).files.0).collect())
}

/// Yields the path, the old text and the new text of each modified source file.
pub fn list_changed_sources<'a>(
    before: &'a Tree,
    after: &'a Tree,
) -> impl Iterator<Item = (&'a Path, &'a str, &'a str)> {
    list_sources(after).filter_map(|(path, new)| {
        let old = str::from_utf8(before.file(path)?).ok()?;
        (old != new).then_some((path, old, new))
    })
}

pub fn list_sources(tree: &Tree) -> impl Iterator<Item = (&Path, &str)> {
    let files = tree.files().filter(|(path, _)| is_source(path));
    files.filter_map(|(path, bytes)| Some((path, str::from_utf8(bytes).ok()?)))
}

pub fn is_source(path: &Path) -> bool {
    has_extension(path, SOURCE_EXTENSIONS) && !is_test_file(path) && !is_scratch(path)
}

pub fn is_test_file(path: &Path) -> bool {
    let words = path.to_string_lossy().to_lowercase();
    let is_test = |word: &str| ["test", "tests", "conftest", "spec", "runtests"].contains(&word);
    let is_named = words.split(|c: char| !c.is_alphanumeric()).any(is_test) || words.starts_with("check.");
    (is_named || TEST_SETTINGS.iter().any(|name| path.ends_with(name))) && !is_scratch(path)
}
