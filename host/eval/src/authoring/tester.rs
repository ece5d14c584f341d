//! Runs the checker on a task's reference result and on flawed copies of it. Calls no model.

use std::path::Path;

use forge_core::documents::{CaseKind, CheckResult, Flaw, Grant, Probe};
use forge_core::gate::{FALSE_KEEP_RATE, KeepRule};
use forge_sandbox::{EpisodeSpec, Mount, Runtime};
use forge_util::text::{self, shell_quote};
use forge_util::tree::{Entry, Tree};
use forge_util::{Result, files, limits};
use rayon::prelude::*;

use super::error::AuthoringError;
use super::flaws::{Attempt, Mutant, inject_flaws, parse_tolerated_flaw};
use crate::task::{Case, CaseQueue, Checker, Task};

const MAX_DIAGNOSTIC_BYTES: usize = 300;

pub struct TaskTester<'a> {
    pub task: &'a Task,
    pub runtime: &'a Runtime,
    /// A `.py` or shell script. Without one, the reference result is `expected/` copied over the input.
    pub solution: Option<&'a Path>,
    /// For a task in the native sandbox.
    pub grants: &'a [Grant],
    pub max_cases: usize,
}

pub struct TaskTestResult {
    pub case_count: usize,
    /// The minimum number of cases on which a trial could keep a skill.
    pub min_cases: usize,
    pub probes: Vec<Probe>,
}

impl TaskTester<'_> {
    pub fn run(&self) -> Result<TaskTestResult> {
        let task = self.task.name.clone();
        match (&self.task.checker, self.solution) {
            (Checker::Judge, _) => return Err(AuthoringError::ModelJudged { task }.into()),
            (Checker::Command(_), None) => return Err(AuthoringError::NoSolution { task }.into()),
            _ => {}
        }
        if let Some(name) = self.task.tolerates.iter().find(|name| parse_tolerated_flaw(name).is_none()) {
            return Err(AuthoringError::UnknownFlaw { task, name: name.clone() }.into());
        }
        let mut queue = CaseQueue::new(self.task, self.runtime)?;
        queue.fill_to(self.max_cases)?;
        let rule = KeepRule { false_keep_rate: FALSE_KEEP_RATE, kind_count: queue.count_kinds() };
        let cases = queue.take_cases(self.max_cases);
        if cases.is_empty() {
            return Err(AuthoringError::NoCases { task }.into());
        }
        let probes: Vec<_> = cases.par_iter().map(|case| self.probe_case(case)).collect::<Result<_>>()?;
        Ok(TaskTestResult { case_count: cases.len(), min_cases: rule.min_cases(), probes: probes.concat() })
    }

    fn probe_case(&self, case: &Case) -> Result<Vec<Probe>> {
        let (input, expected) = (read_tree(&case.input)?, read_tree(&case.expected)?);
        let probe = |flaw, file, ok, reason| Probe { case: case.name.clone(), flaw, file, ok, reason };
        let (correct, failure) = match self.solution {
            Some(script) => self.run_solution(script, case)?,
            None => (overlay_expected(case, &input, &expected), None),
        };
        match self.check_attempt(case, &correct)? {
            Ok(result) if result.passed => {}
            outcome => {
                let reason = outcome.map_or_else(|cause| cause, |result| result.reason);
                let reason = [reason].into_iter().chain(failure).collect::<Vec<_>>().join("; ");
                return Ok(vec![probe(None, None, false, reason)]);
            }
        }

        let mut mutants = inject_flaws(&correct, &input, &expected, !case.answer.is_empty());
        // An edge or error case may ask for nothing to be done.
        if case.kind == CaseKind::Happy || !mutants.is_empty() {
            let attempt = Attempt { files: input, answer: String::new() };
            mutants.insert(0, Mutant { flaw: Flaw::Untouched, file: None, attempt });
        }
        for name in &self.task.tolerates {
            mutants.retain(|mutant| parse_tolerated_flaw(name) != Some(mutant.flaw));
        }
        let probes = mutants.into_iter().map(|Mutant { flaw, file, attempt }| {
            Ok(match self.check_attempt(case, &attempt)? {
                Ok(result) => probe(Some(flaw), file, !result.passed, result.reason),
                // In a trial this would void the case, and hide the agent's mistake.
                Err(cause) => probe(Some(flaw), file, false, cause),
            })
        });
        [Ok(probe(None, None, true, String::new()))].into_iter().chain(probes).collect()
    }

    /// Returns the result of `script` and its failure, if any. It sees an agent's workspace, and its own file.
    fn run_solution(&self, script: &Path, case: &Case) -> Result<(Attempt, Option<String>)> {
        let is_python = script.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py"));
        let (program, name) = if is_python { ("python3", "solution.py") } else { ("bash", "solution.sh") };
        let directory = files::create_scratch_dir()?;
        let mut copy = Tree::default();
        copy.add_file(name, files::read_text(script, limits::SETTINGS_BYTES)?, false);
        copy.write(directory.path())?;

        let mut spec = self.build_spec(&case.input);
        spec.read_only.push(Mount::read_only(directory.path(), "/solution"));
        let mut episode = self.runtime.start(&spec)?;
        let command = format!("PROMPT={} {program} /solution/{name}", shell_quote(&case.prompt));
        let output = episode.run(&command, spec.limits.timeout)?;
        let failure = (output.exit_code != 0 || !output.gaps.is_empty()).then(|| {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let line = output.gaps.first().map(String::as_str).or(stderr.trim().lines().last());
            let diagnostic = text::truncate_middle(line.unwrap_or_default(), MAX_DIAGNOSTIC_BYTES);
            format!("the solution exited with {}: {diagnostic}", output.exit_code)
        });
        let answer = String::from_utf8_lossy(&output.stdout).into_owned();
        Ok((Attempt { files: read_tree(&episode.get_workspace()?)?, answer }, failure))
    }

    fn check_attempt(&self, case: &Case, attempt: &Attempt) -> Result<Result<CheckResult, String>> {
        let workspace = files::create_scratch_dir()?;
        attempt.files.write(workspace.path())?;
        let spec = self.build_spec(workspace.path());
        let result = self.task.check_workspace(self.runtime, case, &spec, &attempt.answer)?;
        Ok(result.map_err(|cause| format!("the checker gave no verdict: {cause}")))
    }

    fn build_spec(&self, workspace: &Path) -> EpisodeSpec {
        let mut spec = self.task.build_episode_spec(self.task.sandbox, workspace);
        spec.extend(self.grants.iter());
        spec
    }
}

/// Returns `input` without `case.absent`, and with `expected` copied over it.
fn overlay_expected(case: &Case, input: &Tree, expected: &Tree) -> Attempt {
    let mut files = input.clone();
    let absent = case.absent.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/'));
    for pattern in absent {
        let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build();
        let glob = glob.map(|glob| glob.compile_matcher());
        let is_absent =
            |path: &Path| path == Path::new(pattern) || glob.as_ref().is_ok_and(|glob| glob.is_match(path));
        files.0.retain(|path, _| !path.ancestors().any(is_absent));
    }
    // A file below a symlink would be written outside the scratch directory.
    let is_leaf = |tree: &Tree, path: &Path| tree.0.get(path).is_some_and(|entry| *entry != Entry::Directory);
    files.0.retain(|path, _| !path.ancestors().any(|ancestor| is_leaf(expected, ancestor)));
    files.0.extend(expected.0.clone());
    Attempt { files, answer: case.answer.join("\n") }
}

fn read_tree(directory: &Path) -> Result<Tree> {
    Tree::read(directory, limits::SNAPSHOT_BYTES, |_| true)
}
