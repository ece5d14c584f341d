//! Selects a skill's tests: its own task, the task of its last trial, or cases that a model writes.

use std::path::Path;

use forge_core::documents::{EvidenceKind, TestPlan, TestRoute};
use forge_core::gate::{FALSE_KEEP_RATE, KeepRule};
use forge_core::skill::Skill;
use forge_eval::task::Task;
use forge_store::Store;
use forge_util::Result;

/// The subdirectory of a skill's tasks that holds those generated from its description.
pub const FROM_DESCRIPTION: &str = "from-description";

/// Calls no model, and runs nothing.
pub fn find_tests(store: &Store, directory: &Path) -> Result<TestPlan> {
    let skill = Skill::load(directory, &[])?;
    let create_tests = |route, task: Task| {
        let evidence = Some(task.get_evidence_kind());
        Ok(TestPlan { route, evidence, task: Some(task.file), obstacle: None })
    };
    let min_cases = KeepRule { false_keep_rate: FALSE_KEEP_RATE, kind_count: 1 }.min_cases();
    let own_file = Task::find_file(&directory.join("evals")).ok();
    if let Some(task) = own_file.as_deref().map(|file| Task::load(file, None)).transpose()? {
        if !task.is_from_evals() {
            return create_tests(TestRoute::OwnTask, task);
        }
        if task.load_stored_cases()?.len() >= min_cases {
            return create_tests(TestRoute::OwnEvals, task);
        }
    }
    let library = store.read_library()?;
    let paths = library.get_versions(&skill.name).iter().rev().filter_map(|mark| mark.task.as_deref());
    let mut paths = paths.filter(|path| !path.iter().any(|part| part == FROM_DESCRIPTION));
    if let Some(task) = paths.find_map(|path| Task::load(path, None).ok()) {
        return create_tests(TestRoute::LastTask, task);
    }
    if let Some(obstacle) = forge_generate::synthesize::find_obstacle(&skill) {
        let obstacle = format!("the skill has too few tests of its own, and {obstacle}");
        return Ok(TestPlan::with_obstacle(TestRoute::Blocked, obstacle));
    }
    let evidence = Some(EvidenceKind::ModelLabelled);
    Ok(TestPlan { route: TestRoute::Generated, task: own_file, evidence, obstacle: None })
}
