//! Runs an experiment on each task, and stores the result.

use std::collections::BTreeMap;
use std::mem;

use forge_core::documents::{Experiment, TaskStudy};
use forge_eval::trial::EpisodeError;
use forge_retrieve::SkillSources;
use forge_store::Store;
use forge_util::{Result, files};

use super::study::{ExperimentDesign, ExperimentTask, study_task};
use super::summary::summarize_arm;
use crate::PipelineContext;

/// Installs nothing, and changes no skill's standing. `checkpoint` is called after each task.
pub fn run_experiment(
    pipeline: &mut PipelineContext<'_>,
    subjects: Vec<ExperimentTask>,
    design: &ExperimentDesign,
    checkpoint: impl Fn() -> Result<()>,
) -> Result<Experiment> {
    let spent_before = pipeline.agent.model.spending();
    let (mut tasks, mut unscored) = (Vec::new(), BTreeMap::new());
    let (task_count, mut stop_reason) = (subjects.len(), None::<String>);
    for (number, subject) in (1..).zip(subjects) {
        let name = subject.task.name.clone();
        if let Some(cause) = &stop_reason {
            unscored.insert(name, cause.clone());
            continue;
        }
        pipeline.report_progress(&format!("\nTask {number} of {task_count}: {name}"));
        match study_isolated(pipeline, subject, design) {
            Ok(study) => tasks.push(study),
            Err(EpisodeError::Fatal(error)) if tasks.is_empty() => return Err(error),
            Err(error) => {
                let cause = pipeline.agent.redactor.redact_text(&error.to_string());
                stop_reason = error.is_fatal().then(|| format!("not reached: {cause}"));
                unscored.insert(name, cause);
            }
        }
        checkpoint()?;
    }
    let (model, at) = (&pipeline.agent.model, jiff::Timestamp::now());
    let experiment = Experiment {
        version: Experiment::VERSION,
        id: forge_core::RunId::generate("bench-", at),
        at,
        model: model.name().to_owned(),
        replayed: model.settings().is_none(),
        arms: design.policies().into_iter().filter_map(|arm| summarize_arm(arm, &tasks)).collect(),
        tasks,
        unscored,
        spent: model.spending().since(&spent_before),
    };
    pipeline.store.record_experiment(&experiment)?;
    Ok(experiment)
}

/// Uses an empty library, so that neither the user's skills nor another task's affect the result.
fn study_isolated(
    pipeline: &mut PipelineContext<'_>,
    subject: ExperimentTask,
    design: &ExperimentDesign,
) -> Result<TaskStudy, EpisodeError> {
    let scratch = files::create_scratch_dir()?;
    let store = Store { home: scratch.path().join("state"), skills: scratch.path().join("skills") };
    let mut options = pipeline.options.clone();
    options.episode_cache.get_or_insert_with(|| pipeline.store.episodes_directory());
    options.memory_file = None;
    // A recording must replay on a machine that has no native sandbox.
    options.screen_natively = false;
    let original = (
        mem::replace(&mut pipeline.sources, SkillSources::from_directory(&store.skills)),
        mem::replace(&mut pipeline.store, store),
        mem::replace(&mut pipeline.options, options),
    );
    let study = study_task(pipeline, subject, design);
    (pipeline.sources, pipeline.store, pipeline.options) = original;
    study
}
