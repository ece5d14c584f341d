//! Runs a draft's script on cases, with no model.

use std::path::Path;

use forge_core::documents::{CaseKind, SandboxKind};
use forge_core::gate;
use forge_core::skill::SKILL_DIR_VARIABLE;
use forge_eval::task::{Case, Checker};
use forge_eval::trial::{Arm, EpisodeRunner, map_in_parallel};
use forge_trace::read_without_secret_files;
use forge_util::{Error, Result, text};

use crate::draft::types::{Draft, Invocation};

const MAX_OUTPUT_BYTES: usize = 600;

#[derive(Debug, Clone)]
pub struct DryRunResult {
    pub case: String,
    pub kind: CaseKind,
    /// The reason for the failure, for the next drafter. `None` if the case passed.
    pub failure: Option<String>,
}

pub fn compute_quality(results: &[DryRunResult]) -> f64 {
    gate::compute_quality(results.iter().map(|result| (result.kind.name(), result.failure.is_none())))
}

/// Skips the cases for whose prompt `draft` has no command, and those that `sandbox` cannot run.
pub fn dry_run(
    runner: &EpisodeRunner<'_>,
    draft: &Draft,
    cases: &[Case],
    sandbox: SandboxKind,
) -> Result<Vec<DryRunResult>> {
    let _span = tracing::info_span!("dry_run", cases = cases.len()).entered();
    let arm = Arm::from_skill(&draft.skill)?;
    let concurrency = std::thread::available_parallelism().map_or(1, usize::from);
    let results = map_in_parallel(cases, concurrency, |case| {
        let Some(command) = draft.invocation.format_command(case) else { return Ok(None) };
        let spec = runner.build_spec(case, &arm, sandbox);
        let mut episode = runner.runtime().start(&spec)?;
        let command = command.replace(SKILL_DIR_VARIABLE, &draft.skill.mount_point());
        let output = episode.run(&command, spec.limits.timeout)?;
        let printed = runner.agent.redactor.redact_text(&String::from_utf8_lossy(&output.combined));
        let reason = match (output.gaps.first(), &runner.task.checker) {
            (Some(_), _) if sandbox != runner.sandbox => return Ok(None),
            (Some(gap), _) => Some(format!("it needs what the sandbox lacks: {gap}")),
            (None, Checker::Judge) => {
                (output.exit_code != 0 && case.kind == CaseKind::Happy).then(|| "it failed".into())
            }
            (None, _) => match runner.check_episode(case, &mut *episode, &printed, sandbox)? {
                verdict if !verdict.passed => Some(verdict.reason),
                _ if matches!(draft.invocation, Invocation::ByPrompt(_)) => None,
                _ => find_unchecked_fault(case, &episode.get_workspace()?, output.exit_code)?,
            },
        };
        let failure = reason.map(|reason| match printed.trim() {
            "" => reason,
            printed => {
                format!("{reason}. The script printed: {}", text::truncate_middle(printed, MAX_OUTPUT_BYTES))
            }
        });
        Ok::<_, Error>(Some(DryRunResult { case: case.name.clone(), kind: case.kind, failure }))
    });
    results.into_iter().filter_map(Result::transpose).collect()
}

/// Finds what a checker tolerates in an agent, but a script must not do: leave a file behind, or report a failure.
fn find_unchecked_fault(case: &Case, workspace: &Path, exit_code: i32) -> Result<Option<String>> {
    let (files, expected) =
        (read_without_secret_files(workspace)?, read_without_secret_files(&case.expected)?);
    let is_stray = |path: &&Path| {
        let is_cache = path.iter().any(|part| part == "__pycache__");
        !is_cache && expected.file(path).is_none() && case.input.join(path).symlink_metadata().is_err()
    };
    if let Some(path) = files.files().map(|(path, _)| path).find(is_stray) {
        return Ok(Some(format!("it leaves {} behind, which the request does not ask for", path.display())));
    }
    // A script that finds nothing to do says so with its exit status.
    let has_work = !case.answer.is_empty() || expected.files().any(|(_, bytes)| !bytes.is_empty());
    Ok((exit_code != 0 && has_work).then(|| format!("it exits with status {exit_code}")))
}
