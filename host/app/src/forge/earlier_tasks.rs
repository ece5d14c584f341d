//! The tasks of the sessions that an installed skill was forged from. Its next version must still pass them.

use std::path::PathBuf;

use forge_core::documents::{DerivationRecord, TaskParameter};
use forge_core::skill::Skill;
use forge_eval::task::{Case, Task};
use forge_generate::derive::ORIGINAL_CASE;
use forge_util::Result;

use crate::pipeline::EvaluationRun;

/// The number of most recent sessions that are checked, and of cases from each.
const MAX_TASKS: usize = 8;
const MAX_CASES: usize = 12;

pub struct EarlierTask {
    pub task: Task,
    pub parameters: Vec<TaskParameter>,
    /// The session's own case comes first.
    pub cases: Vec<Case>,
}

impl EarlierTask {
    /// Returns the tasks behind `installed`, newest first. A task that has been deleted is skipped.
    pub fn load_all(run: &EvaluationRun<'_>, installed: &Skill) -> Result<Vec<Self>> {
        let store = &run.pipeline.store;
        // A later audit replaces the run in the library, so the forge is found through the ledger.
        let entries = store.read_ledger(Some(&installed.name), usize::MAX)?;
        let runs = entries.iter().rev().filter_map(|entry| store.read_run(entry.run.as_deref()?).ok()?);
        let mut forges = runs.filter(|forge| forge.hash == Some(installed.hash()));
        let paths =
            forges.find_map(|forge| Some([vec![forge.task.path], forge.summary?.earlier_tasks].concat()));
        let own_path = run.runner.task.file.canonicalize().ok();
        let paths =
            paths.into_iter().flatten().filter(|path| path.exists() && Some(path) != own_path.as_ref());
        paths.take(MAX_TASKS).filter_map(|path| Self::load(path).transpose()).collect()
    }

    fn load(path: PathBuf) -> Result<Option<Self>> {
        let task = Task::load(&path, None)?;
        let Some(DerivationRecord { parameters, .. }) = DerivationRecord::read(task.directory())? else {
            return Ok(None);
        };
        let mut cases = task.load_stored_cases()?;
        cases.sort_by_key(|case| (case.name != ORIGINAL_CASE, case.identity.clone()));
        cases.truncate(MAX_CASES);
        Ok(Some(Self { task, parameters, cases }))
    }

    /// Returns the session's own case, which is the only one that a drafter may see.
    pub fn get_original_case(&self) -> Option<&Case> {
        self.cases.first().filter(|case| case.name == ORIGINAL_CASE)
    }
}
