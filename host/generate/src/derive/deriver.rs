//! Runs the stages of a derivation.

use std::path::Path;

use forge_core::documents::{DerivationRecord, Dispute, Grant, LabelStanding, SandboxKind, Trace};
use forge_sandbox::{EpisodeSpec, Runtime};
use forge_trace::Redactor;
use forge_util::{Result, text};

use crate::derive::code::{TestCommand, find_test_commands, generate_code_cases, is_source, protect_tests};
use crate::derive::confirm::{Solver, Vote};
use crate::derive::error::ReplayError;
use crate::derive::generalize::Generalizer;
use crate::derive::label::depends_on_input;
use crate::derive::program::{
    LiftContext, LiftedProgram, Reproduction, find_unrecorded_read, reproduce_session,
};
use crate::derive::progress::DeriveProgress;
use crate::derive::reference::{DisputeSide, Reference};
use crate::derive::replay::{ReplayRunner, test_checker};
use crate::derive::result::TaskResult;
use crate::derive::session::{RecordedSession, SideEffectKind, find_side_effect, format_script};
use crate::derive::task::{DerivedTask, format_task_file};
use crate::derive::vary::VariantGenerator;
use crate::derive::web::add_recordings;

/// Enough for the development cases and two full trials.
pub const DEFAULT_CASES: usize = 66;
/// With fewer cases of faulty code, too few are held out for a trial to keep a skill.
const MIN_FAULT_CASES: usize = 24;

pub struct Deriver<'a> {
    pub name: &'a str,
    pub runtime: &'a Runtime,
    pub redactor: &'a Redactor,
    /// The grants of the native sandbox, for commands that WASI cannot replay. `None` allows only WASI.
    pub native_grants: Option<&'a [Grant]>,
    /// `None` calls no model, and leaves the labels unconfirmed.
    pub solver: Option<&'a dyn Solver>,
    /// The side that the user chose in advance. `Side::Session` skips the vote.
    pub trust: Option<DisputeSide>,
    /// Asks the user to resolve a dispute. Returns `None` if there is no answer.
    pub resolver: &'a dyn Fn(&Dispute) -> Option<DisputeSide>,
    /// Asks the user whether the session's result is right, after the solver could not solve the task.
    pub confirm: &'a dyn Fn(&DerivationRecord) -> bool,
    pub progress: &'a dyn Fn(DeriveProgress<'_>),
    /// The number of cases, including the recorded one.
    pub case_count: usize,
    pub first_seed: u64,
}

impl Deriver<'_> {
    /// A session that cannot be replayed is rejected before the solver is called.
    pub fn derive(&self, recorded: &RecordedSession) -> Result<DerivedTask> {
        let _span = tracing::info_span!("derive", name = self.name).entered();
        let redacted = recorded.redact(self.redactor);
        let trace = &redacted.trace;
        if !find_test_commands(trace).is_empty() {
            for runner in self.create_runners(&trace.prompt) {
                if let Some(tests) = TestCommand::find(&runner, &redacted)? {
                    // The tests of a new feature are part of its result, and the next request is another feature.
                    if !tests.is_independent && adds_source_files(&redacted) {
                        break;
                    }
                    let directory = recorded.trace.cwd.as_deref().map(Path::new);
                    return self.derive_from_tests(&runner, &redacted, &tests, directory);
                }
            }
        }
        if let Some(index) = find_side_effect(trace, SideEffectKind::Write) {
            return Err(ReplayError::ExternalWrite.at_call(trace, index).into());
        }
        let mut last_error = None;
        for mut runner in self.create_runners(&trace.prompt) {
            let mut session = match add_recordings(&mut runner, &redacted)? {
                Ok(session) => session,
                Err(error) => {
                    last_error = Some(error);
                    continue;
                }
            };
            let mut reproduction = reproduce_session(&mut runner, &session)?;
            // A redaction placeholder can change a result, through its length or its sort order.
            let is_redacted = redacted.before != recorded.before;
            if reproduction.is_err() && is_redacted && reproduce_session(&mut runner, recorded)?.is_ok() {
                session.after = runner.run_trace(&session.trace, &session.before)?;
                reproduction = reproduce_session(&mut runner, &session)?;
            }
            match reproduction {
                Ok(reproduction) => {
                    return self.derive_from_result(runner, redacted.trace.clone(), reproduction);
                }
                Err(error) => last_error = Some(error),
            }
        }
        Err(last_error.expect("WASI is always tried").into())
    }

    /// Yields a WASI runner, and then a native one if that sandbox is allowed and available.
    fn create_runners(&self, prompt: &str) -> impl Iterator<Item = ReplayRunner> {
        let native =
            self.native_grants.into_iter().filter(|_| self.runtime.probe_native().is_ok()).map(|grants| {
                tracing::info!("WASI did not reproduce the session; trying the native sandbox");
                let mut sandbox = EpisodeSpec { kind: SandboxKind::Native, ..EpisodeSpec::default() };
                sandbox.extend(grants.iter());
                sandbox
            });
        let sandboxes = [EpisodeSpec::default()].into_iter().chain(native);
        sandboxes.map(move |sandbox| ReplayRunner::new(self.runtime, sandbox, prompt))
    }

    fn derive_from_tests(
        &self,
        runner: &ReplayRunner,
        session: &RecordedSession,
        tests: &TestCommand,
        directory: Option<&Path>,
    ) -> Result<DerivedTask> {
        let standing = match (tests.is_independent, self.trust) {
            (true, _) => LabelStanding::Confirmed,
            (false, Some(DisputeSide::Session)) => LabelStanding::Vouched,
            (false, _) => LabelStanding::Unconfirmed,
        };
        let count = self.case_count.saturating_sub(1);
        let cases =
            generate_code_cases(runner, tests, session, self.redactor, directory, self.first_seed, count)?;
        let unvaried = (cases.len() < MIN_FAULT_CASES.min(count)).then(|| {
            format!("the tests catch a like fault in only {}", text::format_count(cases.len(), "other place"))
        });
        let trace = session.trace.clone();
        let record = DerivationRecord { standing, unvaried, trace, ..DerivationRecord::default() };
        let reference = Reference { record, result: protect_tests(&session.after), ..Reference::default() };
        let task =
            reference.into_task(format_task_file(self.name, runner, Some(tests)), &session.before, cases);
        Ok(DerivedTask { check_command: Some(tests.command.clone()), ..task })
    }

    fn derive_from_result(
        &self,
        mut runner: ReplayRunner,
        trace: Trace,
        reproduction: Reproduction,
    ) -> Result<DerivedTask> {
        let Reproduction { input, result, program } = reproduction;
        test_checker(&mut runner, &input.tree, &result, &trace.answer)?;
        // Commands spell a version as a regular expression, too.
        let variants =
            VariantGenerator::new(&input.tree, &runner.prompt, &program.to_bash().replace(r"\.", "."));
        if let Some(error) = find_unrecorded_read(&runner, &trace) {
            let (columns, transcript) = (variants.columns(), &format_script(&trace));
            let context =
                LiftContext { runner: &runner, input: &input, result: &result, columns, transcript };
            match LiftedProgram::lift(&program, &[], &context)? {
                Some(lifted) if depends_on_input(&lifted, &[], &variants, &context)? => {}
                _ => return Err(error.into()),
            }
        }

        let record = DerivationRecord { trace, commands: program.to_bash(), ..DerivationRecord::default() };
        let mut reference = Reference { record, result, program: Some(program), supporters: Vec::new() };
        let choose_side = |dispute: &Dispute| self.trust.or_else(|| (self.resolver)(dispute));
        if self.trust == Some(DisputeSide::Session) {
            reference.record.standing = LabelStanding::Vouched;
        } else if let Some(solver) = self.solver {
            let vote = Vote::run_majority_vote(&runner, solver, &input, &reference.result, self.progress)?;
            reference.apply_vote(vote, &choose_side);
            let is_unsolved = reference.record.standing == LabelStanding::Unconfirmed && self.trust.is_none();
            if is_unsolved && (self.confirm)(&reference.record) {
                reference.record.standing = LabelStanding::Vouched;
            }
        }
        if reference.record.standing == LabelStanding::Disputed {
            return Ok(reference.into_task(
                format_task_file(self.name, &runner, None),
                &input.tree,
                Vec::new(),
            ));
        }
        let generalizer = Generalizer {
            name: self.name,
            // Nothing is drafted from an unconfirmed result, so it is not worth further calls.
            solver: self.solver.filter(|_| reference.record.is_trusted()),
            choose_side: &choose_side,
            progress: self.progress,
            variant_count: self.case_count.saturating_sub(1),
            first_seed: self.first_seed,
        };
        generalizer.generalize(reference, runner, variants, &input)
    }
}

fn adds_source_files(RecordedSession { trace, before, after }: &RecordedSession) -> bool {
    let result = TaskResult::from_diff(before, after, &trace.prompt);
    result.files.0.keys().any(|path| is_source(path) && !before.0.contains_key(path))
}
