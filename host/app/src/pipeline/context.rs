//! What the services of one job share, and the job's estimated cost.

use std::path::PathBuf;

use forge_core::documents::{CostEstimate, Grant, PairRecord, SandboxKind};
use forge_core::skill::Skill;
use forge_eval::trial::Agent;
use forge_model::Model;
use forge_retrieve::SkillSources;
use forge_store::Store;
use forge_util::{Hint, Result};

use crate::SkillManager;

/// Measured by the calibration benchmark.
pub const MEAN_TRIAL_EPISODES: u64 = 26;
/// Rough figures for one episode of a file-processing task.
const CALLS_PER_EPISODE: u64 = 4;
const TOKENS_PER_EPISODE: u64 = 6000;

pub struct PipelineContext<'a> {
    pub agent: Agent,
    pub store: Store,
    /// The installed skills, among which a draft must be retrievable and must not be a duplicate.
    pub sources: SkillSources,
    pub options: PipelineOptions,
    pub format_hint: fn(&Hint) -> String,
    pub progress: &'a (dyn Fn(Progress<'_>) + Sync),
}

#[derive(Debug, Clone)]
pub struct PipelineOptions {
    /// The user's choice of sandbox, which overrides the task's.
    pub sandbox: Option<SandboxKind>,
    /// Whether a task may use the native sandbox.
    pub allow_native: bool,
    /// Whether a draft's script also runs in the native sandbox, if there is one.
    pub screen_natively: bool,
    pub grants: Vec<Grant>,
    /// The maximum number of concurrent episodes.
    pub concurrency: usize,
    /// The maximum number of new held-out cases for each trial.
    pub max_cases: usize,
    /// The directory of the episode cache, if not the store's.
    pub episode_cache: Option<PathBuf>,
    /// The agent's MEMORY.md, which may name an existing skill for the task.
    pub memory_file: Option<PathBuf>,
}

pub enum Progress<'a> {
    Note(&'a str),
    /// The expected cost of the trial that is about to start.
    Estimate(&'a str),
    /// A line that every front end shows, such as the parameters that were found.
    Finding(&'a str),
    Count {
        label: &'a str,
        done: usize,
        total: usize,
    },
    Pair(&'a PairRecord),
}

impl PipelineContext<'_> {
    pub(crate) fn report_progress(&self, note: &str) {
        (self.progress)(Progress::Note(note));
    }

    /// Describes the expected cost of `trial_count` trials.
    pub fn describe_estimate(&self, trial_count: usize, has_rubric: bool) -> String {
        let episodes = MEAN_TRIAL_EPISODES * trial_count as u64;
        format!("Estimate: {}", estimate_cost(episodes, has_rubric, &self.agent.model))
    }

    pub fn skill_manager(&self) -> SkillManager<'_> {
        SkillManager { store: &self.store, sources: &self.sources, redactor: &self.agent.redactor }
    }

    /// Checks that `name` can be saved, before a trial is paid for. Returns the version that it would replace.
    pub fn check_name_available(&self, name: &str) -> Result<Option<Skill>> {
        forge_store::check_writable(&self.store.home)?;
        forge_store::check_writable(&self.store.forged_directory())?;
        self.skill_manager().check_name_available(name)
    }
}

pub fn estimate_cost(episodes: u64, has_rubric: bool, model: &Model) -> CostEstimate {
    // A judge reads each pair twice, and sometimes four times.
    let judge_calls = if has_rubric { episodes * 3 / 2 } else { 0 };
    let tokens = TOKENS_PER_EPISODE * (episodes + judge_calls / 4);
    // An agent reads about ten times what it writes.
    let cost = model.price().map(|price| price.compute_cost(tokens * 9 / 10, tokens / 10));
    CostEstimate { episodes, model_calls: CALLS_PER_EPISODE * episodes + judge_calls, tokens, cost }
}
