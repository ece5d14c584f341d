//! Checks that a task can run, and selects its sandbox.

use forge_core::documents::{SandboxKind, Trace};
use forge_eval::task::{Case, CaseQueue, Checker, Task};
use forge_eval::trial::{EpisodeRunner, script};
use forge_sandbox::{Workload, find_native_reason};
use forge_util::{Result, files};

use super::PipelineContext;

forge_util::define_error! {
    enum PreflightError {
        #[error("case {case} of task {task} expects nothing, so no attempt could fail it")]
        NoExpectation { case: String, task: String }
            => Input("Put files in its expected/ directory, or `answer`, `absent` or `assertions` in its case.yaml."),
    }
}

/// Fills `queue`, and returns a runner for `task`. The commands in `trace` may call for the native sandbox.
pub fn create_runner<'a>(
    pipeline: &'a PipelineContext<'a>,
    task: &'a Task,
    queue: &mut CaseQueue<'_>,
    trace: Option<&Trace>,
) -> Result<EpisodeRunner<'a>> {
    let PipelineContext { agent, store, options, .. } = pipeline;
    forge_store::check_writable(&store.home)?;
    queue.fill_to(options.max_cases)?;
    if let Some(case) = find_unfailable_case(task, queue) {
        return Err(PreflightError::NoExpectation { case: case.name.clone(), task: task.name.clone() }.into());
    }
    let may_fall_back = options.allow_native && options.sandbox.is_none() && task.tools.is_empty();
    let sandbox = match (options.sandbox, task.sandbox) {
        (Some(sandbox), _) => sandbox,
        (None, SandboxKind::Native) if !options.allow_native => return Err(task.to_native_denied_error()),
        (None, SandboxKind::Wasi)
            if may_fall_back
                && let Some(reason) = find_native_requirement(trace, queue.remaining_cases().next())
                && agent.runtime.probe_native().is_ok() =>
        {
            pipeline.report_progress(&format!("Using the native sandbox, because {reason}"));
            SandboxKind::Native
        }
        (None, sandbox) => sandbox,
    };
    tracing::info!(task = %task.name, %sandbox, may_fall_back, "selected the sandbox");
    let native = (sandbox == SandboxKind::Native || may_fall_back).then(|| options.grants.clone());
    let cache_directory = options.episode_cache.clone().unwrap_or_else(|| store.episodes_directory());
    Ok(EpisodeRunner { agent, task, sandbox, native, cache_directory, concurrency: options.concurrency })
}

/// Every attempt passes such a case, so a skill that says "do nothing" would be kept.
fn find_unfailable_case<'a>(task: &Task, queue: &'a CaseQueue<'_>) -> Option<&'a Case> {
    let expects_nothing = |case: &Case| {
        case.answer.is_empty() && case.absent.is_empty() && files::is_empty_directory(&case.expected)
    };
    let mut cases = queue.remaining_cases();
    let is_empty_task = task.rubric.is_empty() && queue.remaining_cases().all(expects_nothing);
    match &task.checker {
        Checker::Program(_, None) if is_empty_task => cases.next(),
        Checker::Judge => cases.find(|case| case.assertions.is_empty()),
        Checker::Program(..) | Checker::Command(_) => None,
    }
}

/// Returns the reason why WASI does not suffice, if there is one.
fn find_native_requirement(trace: Option<&Trace>, sample: Option<&Case>) -> Option<String> {
    // A case with recordings gets a mock `curl` in either sandbox.
    if sample.is_some_and(|case| case.input.join(forge_core::documents::RECORDINGS_DIRECTORY).is_dir()) {
        return None;
    }
    let commands: Vec<_> =
        trace.into_iter().flat_map(script::extract_steps).map(|step| step.to_bash()).collect();
    let entries = sample.into_iter().flat_map(|case| walkdir::WalkDir::new(&case.input).max_open(10));
    let sizes = entries.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len()));
    let (input_files, input_bytes) = sizes.fold((0, 0), |(count, total), size| (count + 1, total + size));
    find_native_reason(&Workload { commands: &commands, python_sources: &[], input_bytes, input_files })
}
