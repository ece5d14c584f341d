//! Replays commands on in-memory directory trees, and compares their results with the `expect` checker.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use forge_core::documents::Trace;
use forge_eval::task::find_wrong_mode;
use forge_eval::trial::script;
use forge_sandbox::{CheckerAttempt, Episode, EpisodeSpec, Limits, Mount, Program, Runtime};
use forge_util::tree::Tree;
use forge_util::{Result, files};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::derive::error::DeriveError;
use crate::derive::parameter::Substitution;
use crate::derive::result::{TaskResult, mask_current_times};
use crate::derive::search::SearchText;
use crate::derive::session::build_replay_steps;

pub const STEP_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct ReplayRunner {
    pub runtime: Runtime,
    /// The sandbox kind and its grants.
    pub sandbox: EpisodeSpec,
    pub prompt: String,
    /// The settings of the `expect` checker.
    pub settings: Map<String, Value>,
    /// The indexes of the session's calls whose web requests all have recordings.
    pub recorded_calls: BTreeSet<usize>,
    /// Whether the commands write the current time into the result.
    pub is_timestamped: bool,
    /// The day of the session, if its commands have that as a literal.
    pub session_date: Option<String>,
}

/// An initial directory tree and its copy on disk.
pub struct ReplayInput {
    pub tree: Tree,
    directory: TempDir,
}

impl ReplayInput {
    pub fn new(tree: Tree) -> Result<Self> {
        let directory = files::create_scratch_dir()?;
        tree.write(directory.path())?;
        Ok(Self { tree, directory })
    }
}

pub fn read_workspace(episode: &mut dyn Episode) -> Result<Tree> {
    forge_trace::read_without_secret_files(&episode.get_workspace()?)
}

impl ReplayRunner {
    pub fn new(runtime: &Runtime, sandbox: EpisodeSpec, prompt: &str) -> Self {
        let (runtime, prompt) = (runtime.clone(), prompt.into());
        let (settings, recorded_calls, is_timestamped, session_date) = Default::default();
        Self { runtime, sandbox, prompt, settings, recorded_calls, is_timestamped, session_date }
    }

    /// Returns a runner for the request with the values of `substitution`, which name its deliverables.
    pub fn with_request(&self, substitution: &Substitution) -> Self {
        Self { prompt: substitution.apply_to_request(&self.prompt), ..self.clone() }
    }

    pub fn build_spec(&self, input: &ReplayInput) -> EpisodeSpec {
        EpisodeSpec { input: input.directory.path().to_owned(), ..self.sandbox.clone() }
    }

    /// Runs every step of `trace` on `before`, and returns the final tree.
    pub fn run_trace(&self, trace: &Trace, before: &Tree) -> Result<Tree> {
        let input = ReplayInput::new(before.clone())?;
        let mut episode = self.runtime.start(&self.build_spec(&input))?;
        script::replay_steps(&mut *episode, &build_replay_steps(trace, trace.calls.len()), STEP_TIMEOUT)?;
        read_workspace(&mut *episode)
    }

    pub fn diff_trees(&self, before: &Tree, after: &Tree) -> TaskResult {
        let mut result = TaskResult::from_diff(before, after, &self.prompt);
        if self.is_timestamped {
            mask_current_times(&mut result, self.session_date.as_deref());
        }
        result
    }

    /// Returns the checker's reason for failing `actual` against `expected`, or `None` if it passes.
    pub fn find_mismatch(
        &self,
        before: &Tree,
        expected: &TaskResult,
        actual: &TaskResult,
        answer: &str,
    ) -> Result<Option<String>> {
        // Paths that neither result changes cannot differ, and may be large.
        let changed = [expected, actual].map(|result| result.files.0.keys().chain(&result.absent));
        let entries = changed.into_iter().flatten().filter_map(|path| before.0.get_key_value(path));
        let input = Tree(entries.map(|(path, entry)| (path.clone(), entry.clone())).collect());
        let scratch = files::create_scratch_dir()?;
        let mount = |name: &str, tree: &Tree| {
            let host = scratch.path().join(name);
            tree.write(&host).map(|()| Mount { host, guest: format!("/{name}"), writable: false })
        };
        let mounts = [
            mount("input", &input)?,
            mount("expected", &expected.files)?,
            mount("workspace", &actual.apply_to(&input))?,
        ];
        let [input_path, expected_path, workspace] = mounts.each_ref().map(|mount| &mount.host);
        if let Some(reason) = find_wrong_mode(&self.prompt, workspace, input_path, expected_path) {
            return Ok(Some(reason));
        }
        let mut settings = json!(self.settings);
        settings["answer"] = json!(expected.facts);
        settings["absent"] = json!(expected.list_forbidden(before));
        let (answer, settings) = (answer.into(), settings.to_string());
        let attempt = CheckerAttempt { answer, settings, ..CheckerAttempt::default() };
        let expect = Program::find_built_in("expect").expect("`expect` is a built-in checker");
        let verdict = self.runtime.call_checker(&expect, &mounts, &attempt, &Limits::default())?;
        let verdict =
            verdict.map_err(|error| DeriveError::NoVerdict { checker_failure: error.to_string() })?;
        Ok((!verdict.passed).then_some(verdict.reason))
    }

    /// Describes how `other` differs from `one`. Facts are compared only if both have some.
    pub fn find_difference(
        &self,
        before: &Tree,
        one: &TaskResult,
        other: &TaskResult,
    ) -> Result<Option<String>> {
        let normalize =
            |facts: &[String]| facts.iter().map(|fact| fact.to_lowercase()).collect::<BTreeSet<_>>();
        let both_have_facts = !one.facts.is_empty() && !other.facts.is_empty();
        if one.files == other.files
            && one.absent == other.absent
            && (!both_have_facts || normalize(&one.facts) == normalize(&other.facts))
        {
            return Ok(None);
        }
        // The checker accepts extra files and facts, but they make two solutions differ.
        let prompt = SearchText::new(&self.prompt);
        let is_extra = |path: &&Path| {
            prompt.has_file_name(path) && !one.files.0.contains_key(*path) && !before.0.contains_key(*path)
        };
        if let Some(path) = other.files.files().map(|(path, _)| path).find(is_extra) {
            return Ok(Some(format!("{} was also written", path.display())));
        }
        if both_have_facts && other.facts.len() > one.facts.len() {
            return Ok(Some(format!("the answer is {}", other.facts.join(", "))));
        }
        let facts = if both_have_facts { &other.facts } else { &one.facts };
        self.find_mismatch(before, one, other, &facts.join("\n"))
    }
}
