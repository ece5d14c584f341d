//! Reduces a session's commands to those that produce its result.

use std::path::PathBuf;

use forge_core::documents::Trace;
use forge_eval::trial::script::{self, Step};
use forge_sandbox::{SandboxOutput, WORKSPACE};
use forge_util::{Result, text};

use crate::derive::error::ReplayError;
use crate::derive::lift::ShellSyntax;
use crate::derive::program::changes::ChangeLog;
use crate::derive::replay::{ReplayInput, ReplayRunner, STEP_TIMEOUT, read_workspace};
use crate::derive::result::{FactExtractor, Question, SourceTexts, TaskResult, TextSource, collect_texts};
use crate::derive::search::{SearchText, find_word};
use crate::derive::session::build_replay_steps;

/// Part of the command that replays an edit by the agent's `patch` tool.
const PATCH_LOOP: &str = "\nfor old, new, count in [";

/// A step, or one of its statements, and its index among the session's steps.
type IndexedStep = (usize, Step);

#[derive(Clone, Default)]
pub struct CommandProgram {
    pub(super) steps: Vec<IndexedStep>,
    /// Whether each command starts in `/workspace`, as with agents that start a new shell for each.
    resets_cwd: bool,
    /// `None` if no command prints the answer's facts.
    pub(super) extractor: Option<FactExtractor>,
    /// Whether a step also fails or writes to stderr on the session's input.
    pub(super) is_noisy: bool,
    /// The deliverables that the prompt names.
    pub(super) named_files: Vec<PathBuf>,
    /// Whether every deliverable is well formed on the session's input.
    pub(super) is_well_formed: bool,
    /// The helper scripts and intermediate files in the working directory.
    pub(super) scratch_paths: Vec<PathBuf>,
    /// Whether a required step only corrects what an earlier one got wrong.
    pub(super) undoes_change: bool,
    /// Whether the agent typed in a deliverable or an edit, instead of computing it.
    pub is_manual: bool,
    /// Whether a required step reports an error, as one written for another platform does.
    pub has_errors: bool,
}

/// Why a replay did not reproduce the session's result.
pub struct Mismatch {
    /// The index of the most likely cause. `None` if the session has no steps.
    pub step: Option<usize>,
    pub error: ReplayError,
}

#[derive(Default)]
struct Replay {
    result: TaskResult,
    outputs: Vec<(usize, SandboxOutput)>,
    /// The index of the last step that changed a deliverable, if every step was inspected.
    last_change: Option<usize>,
    changes: ChangeLog,
}

impl Replay {
    fn list_texts(&self) -> SourceTexts {
        let outputs = self.outputs.chunk_by(|(one, _), (other, _)| one == other).map(|outputs| {
            (
                outputs[0].0,
                outputs.iter().map(|(_, output)| String::from_utf8_lossy(&output.stdout)).collect(),
            )
        });
        collect_texts(&self.result.files, outputs)
    }
}

impl CommandProgram {
    /// Reduces `trace` to the steps that produce `result` from `input`.
    pub fn from_trace(
        runner: &ReplayRunner,
        trace: &Trace,
        input: &ReplayInput,
        result: &TaskResult,
    ) -> Result<Result<Self, Mismatch>> {
        let prompt = SearchText::new(&runner.prompt);
        let paths = result.files.files().map(|(path, _)| path.to_owned());
        let mut program = Self {
            steps: build_replay_steps(trace, trace.calls.len()).into_iter().enumerate().collect(),
            named_files: paths.filter(|path| prompt.has_file_name(path)).collect(),
            is_well_formed: result.find_malformed().is_none(),
            ..Self::default()
        };
        let find_difference = |replay: &Replay| runner.find_difference(&input.tree, result, &replay.result);
        let mut full_replay = program.replay(runner, &program.steps, input, true)?;
        if find_difference(&full_replay)?.is_some() && find_word(&program.to_bash(), "cd").next().is_some() {
            program.resets_cwd = true;
            full_replay = program.replay(runner, &program.steps, input, true)?;
        }
        if let Some(difference) = find_difference(&full_replay)? {
            return Ok(Err(program.diagnose_mismatch(&full_replay, difference)));
        }
        program.extractor = program.find_extractor(runner, &full_replay, result);

        let extractor = program.extractor.as_ref();
        let is_read = |step: usize| extractor.is_some_and(|extractor| extractor.needs_output_of(step));
        let is_needed = |(step, _): &&IndexedStep| Some(*step) == full_replay.last_change || is_read(*step);
        let extract_facts =
            |replay: &Replay| extractor.map(|extractor| extractor.extract(&replay.list_texts()));
        let reproduces = |program: &Self, steps: &[IndexedStep]| -> Result<bool> {
            let replay = program.replay(runner, steps, input, false)?;
            Ok(extract_facts(&replay) == extract_facts(&full_replay) && find_difference(&replay)?.is_none())
        };
        // Most results come from a single final command, so that is tried before the search.
        let mut steps: Vec<_> = program.steps.iter().filter(is_needed).cloned().collect();
        if !reproduces(&program, &steps)? {
            let end = steps.last().map_or(0, |(last, _)| last + 1);
            let is_within_limits = |(step, _): &&IndexedStep| full_replay.outputs[*step].1.limit.is_none();
            let candidates = program.steps[..end].iter().filter(is_within_limits).cloned().collect();
            let is_reproduced;
            (steps, is_reproduced) = script::minimize_steps(candidates, |steps| reproduces(&program, steps))?;
            if !is_reproduced {
                return Ok(Err(Mismatch {
                    step: full_replay.last_change,
                    error: ReplayError::Nondeterministic,
                }));
            }
        }
        let mut reduced = Self { steps: program.insert_resets(steps), resets_cwd: false, ..program.clone() };
        let statements = split_steps(&reduced.steps);
        if statements.len() > reduced.steps.len() && reproduces(&reduced, &statements)? {
            // A statement that clears an earlier result does nothing on the session's input, but is needed.
            let rerun_input = reduced.create_rerun_input(input, result)?;
            let has_same_rerun = |steps: &[IndexedStep]| -> Result<bool> {
                let rerun = reduced.replay(runner, steps, &rerun_input, false)?;
                Ok(rerun.outputs.iter().all(|(_, output)| output.exit_code == 0)
                    && runner.find_difference(&rerun_input.tree, result, &rerun.result)?.is_none())
            };
            let checks_rerun = rerun_input.tree != input.tree && has_same_rerun(&statements)?;
            let is_equivalent = |steps: &[IndexedStep]| {
                Ok(reproduces(&reduced, steps)? && (!checks_rerun || has_same_rerun(steps)?))
            };
            reduced.steps = script::minimize_steps(statements, is_equivalent)?.0;
        }
        reduced.inspect_steps(runner, input, result)?;
        Ok(Ok(reduced))
    }

    /// Returns `steps` with a `cd` wherever `resets_cwd` implies one.
    fn insert_resets(&self, steps: Vec<IndexedStep>) -> Vec<IndexedStep> {
        let (mut explicit, mut has_workdir) = (Vec::new(), true);
        for (index, step) in steps {
            let reset = Step::Command(format!("cd {WORKSPACE}"));
            explicit.extend((self.resets_cwd && !has_workdir).then_some((index, reset)));
            // A call's `workdir` is a separate step before its command.
            has_workdir = step.to_bash().starts_with("cd -- ");
            explicit.push((index, step));
        }
        explicit
    }

    /// Returns `input` with other contents at each new text file that the prompt names.
    fn create_rerun_input(&self, input: &ReplayInput, result: &TaskResult) -> Result<ReplayInput> {
        let mut tree = input.tree.clone();
        for path in self.named_files.iter().filter(|path| !input.tree.0.contains_key(*path)) {
            let text = result.files.file(path).filter(|bytes| !bytes.contains(&0));
            text.iter().for_each(|text| tree.add_file(path, text.repeat(2), false));
        }
        ReplayInput::new(tree)
    }

    /// Sets the fields that describe the required steps.
    fn inspect_steps(
        &mut self,
        runner: &ReplayRunner,
        input: &ReplayInput,
        result: &TaskResult,
    ) -> Result<()> {
        let Replay { outputs, changes, .. } = self.replay(runner, &self.steps, input, true)?;
        let error_stems = "cannot |no such file|not found|invalid |traceback|syntax error";
        for (_, output) in &outputs {
            self.is_noisy |= describe_failure(output).is_some();
            self.has_errors |=
                SearchText::new(&String::from_utf8_lossy(&output.stderr)).has_any_stem(error_stems);
        }
        self.scratch_paths = changes.list_scratch_paths(&input.tree, result, &self.to_bash());
        self.undoes_change = changes.has_undo;
        self.is_manual = self.steps.iter().any(|(_, step)| match step {
            Step::File { path, .. } => result.files.file(path).is_some(),
            Step::Command(command) => command.contains(PATCH_LOOP),
        });
        Ok(())
    }

    pub fn to_bash(&self) -> String {
        self.steps.iter().map(|(_, step)| step.to_bash() + "\n").collect()
    }

    pub fn gives_facts(&self) -> bool {
        self.extractor.is_some()
    }

    fn replay(
        &self,
        runner: &ReplayRunner,
        steps: &[IndexedStep],
        input: &ReplayInput,
        track_changes: bool,
    ) -> Result<Replay> {
        let mut episode = runner.runtime.start(&runner.build_spec(input))?;
        let (mut replay, steps) = (Replay::default(), self.insert_resets(steps.to_vec()));
        for (position, (index, step)) in steps.iter().enumerate() {
            let output = episode.run(&step.to_bash(), STEP_TIMEOUT)?;
            if self.resets_cwd && steps.get(position + 1).is_some_and(|(next, _)| next == index) {
                continue;
            }
            replay.outputs.push((*index, output));
            if track_changes || position + 1 == steps.len() {
                let workspace = read_workspace(&mut *episode)?;
                if track_changes {
                    replay.changes.record_step(&input.tree, &workspace);
                }
                let result = runner.diff_trees(&input.tree, &workspace);
                if result != replay.result {
                    (replay.result, replay.last_change) = (result, Some(*index));
                }
            }
        }
        Ok(replay)
    }

    fn find_extractor(
        &self,
        runner: &ReplayRunner,
        full_replay: &Replay,
        result: &TaskResult,
    ) -> Option<FactExtractor> {
        if result.facts.is_empty() {
            return None;
        }
        let mut texts = full_replay.list_texts();
        // The output of a command that contains a fact as a literal does not depend on the input.
        texts.retain(|(source, _)| {
            let TextSource::Output(step) = source else { return true };
            let command = self.steps[*step].1.to_bash();
            !result.facts.iter().any(|fact| fact.len() > 2 && find_word(&command, fact).next().is_some())
        });
        Question::parse(&runner.prompt, result)?.find_extractor(&result.facts, &texts)
    }

    fn diagnose_mismatch(&self, replay: &Replay, difference: String) -> Mismatch {
        let mut failures =
            replay.outputs.iter().rev().filter(|(_, output)| describe_failure(output).is_some());
        let unsupported =
            failures.clone().find(|(_, output)| !output.gaps.is_empty() || output.exit_code == 127);
        if let Some((step, output)) =
            unsupported.or_else(|| failures.find(|(step, _)| Some(*step) >= replay.last_change))
            && let Some(step_failure) = describe_failure(output)
        {
            let error = ReplayError::StepFailed { step_failure, difference };
            return Mismatch { step: Some(*step), error };
        }
        let names_deliverable = |(_, step): &IndexedStep| {
            self.named_files.iter().any(|path| SearchText::new(&step.to_bash()).has_file_name(path))
        };
        let step = replay.last_change.or(self.steps.iter().rposition(names_deliverable));
        let step = step.or(self.steps.len().checked_sub(1));
        Mismatch { step, error: ReplayError::DifferentResult { difference } }
    }
}

/// Separates the statements of each command, so that a spot check or a clean-up can be dropped by itself.
fn split_steps(steps: &[IndexedStep]) -> Vec<IndexedStep> {
    let statements = steps.iter().flat_map(|(index, step)| match step {
        Step::Command(command) => {
            let statements = ShellSyntax::scan(command).split_statements().into_iter();
            statements.map(|statement| (*index, Step::Command(statement.into()))).collect()
        }
        Step::File { .. } => vec![(*index, step.clone())],
    });
    statements.collect()
}

/// Returns a failed step's first sandbox gap, its last line of stderr, or its exit status.
pub fn describe_failure(output: &SandboxOutput) -> Option<String> {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let message = output.gaps.first().map(String::as_str).or(stderr.trim().lines().last());
    let exit = (output.exit_code != 0).then(|| format!("exit status {}", output.exit_code));
    message.map(|message| text::to_single_line(message).chars().take(160).collect()).or(exit)
}
