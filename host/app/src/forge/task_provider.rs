//! Finds or generates the task on which a skill is tried.

use std::path::Path;

use forge_core::RunId;
use forge_core::documents::{DerivationRecord, Dispute, SandboxKind};
use forge_core::skill::Skill;
use forge_eval::task::{Checker, Task};
use forge_generate::derive::{
    DEFAULT_CASES, DeriveProgress, Deriver, DisputeSide, RecordedSession, TaskRoute,
};
use forge_generate::synthesize::TaskAuthor;
use forge_trace::Redactor;
use forge_util::{Result, files, text};

use super::Source;
use crate::skills::FROM_DESCRIPTION;
use crate::{PipelineContext, Progress};

/// Resolves a label conflict: by `trust` if it is set, and otherwise by calling `ask`.
pub struct ConflictResolver<'a> {
    pub trust: Option<DisputeSide>,
    pub ask: &'a dyn Fn(&Dispute) -> Option<DisputeSide>,
    /// Asks whether the session's result is right, after the model could not solve the task.
    pub confirm: &'a dyn Fn(&DerivationRecord) -> bool,
}

pub struct TaskProvider<'a> {
    pipeline: &'a PipelineContext<'a>,
}

impl<'a> TaskProvider<'a> {
    pub fn new(pipeline: &'a PipelineContext<'a>) -> Self {
        Self { pipeline }
    }

    /// Returns the task for the skill in `directory`. If the skill has too few tests, a model writes more.
    pub(crate) fn load_for_skill(&self, directory: &Path) -> Result<Task> {
        match self.pipeline.skill_manager().find_task_file(directory)? {
            Some(path) => Task::load(&path, None),
            None => self.generate_task(directory),
        }
    }

    /// Returns the task that a model writes, once for each description, for the skill in `directory`.
    pub fn generate_task(&self, directory: &Path) -> Result<Task> {
        let Skill { name, description, .. } = Skill::load(directory, &[])?;
        let evals = directory.join("evals/evals.json");
        let cases = if evals.is_file() { Task::load(&evals, None)?.load_stored_cases()? } else { Vec::new() };
        let description = self.pipeline.agent.redactor.redact_text(&description);
        let key = cases.iter().fold(description.clone(), |key, case| key + &case.digest);
        self.load_or_write(&name, FROM_DESCRIPTION, &key, |author| {
            self.pipeline.report_progress(&format!("Writing cases for {name} from its description alone"));
            author.write_skill_task(&description, &cases)
        })
    }

    /// Generates a task from `session`, and stores it under `name`. `redactor` also knows the user's name.
    pub(super) fn derive_from_session(
        &self,
        name: &str,
        session: &RecordedSession,
        redactor: &Redactor,
        resolver: &ConflictResolver<'_>,
    ) -> Result<(Task, Source)> {
        let _span = tracing::info_span!("derive", skill = name).entered();
        let pipeline @ PipelineContext { agent, store, options, .. } = self.pipeline;
        let spent_before = agent.model.spending();
        if TaskRoute::from_session(session) == TaskRoute::Prose {
            let trace = redactor.with_secrets_from(&session.trace).redact_trace(session.trace.clone());
            let task = self.load_or_write(name, "from-session", &trace.prompt, |author| {
                let note = "The session's result is prose. Writing a rubric from your words, and cases like this one";
                pipeline.report_progress(note);
                author.write_session_task(&trace)
            })?;
            return Ok((task, Source::Prose(Box::new(trace), spent_before)));
        }
        pipeline
            .report_progress("Deriving a task from the session, and solving it again to check the result");
        let may_use_native = options.allow_native && options.sandbox != Some(SandboxKind::Wasi);
        let deriver = Deriver {
            name,
            runtime: &agent.runtime,
            redactor,
            native_grants: may_use_native.then_some(&options.grants[..]),
            solver: Some(agent),
            trust: resolver.trust,
            resolver: resolver.ask,
            confirm: resolver.confirm,
            progress: &|event| forward_progress(event, pipeline.progress),
            case_count: DEFAULT_CASES,
            first_seed: 0,
        };
        let mut derived = deriver.derive(session)?;

        let tasks = store.tasks_directory().join(name);
        files::create_private_dir(&tasks)?;
        // Sessions that cannot be varied accumulate in `waiting`, until there are enough for a trial.
        let waiting = tasks.join("waiting");
        let must_wait = derived.record.is_trusted() && derived.record.unvaried.is_some();
        let (directory, record) = match DerivationRecord::read(&waiting)? {
            Some(first) if must_wait && has_check_command(&waiting, derived.check_command())? => {
                let case = derived.add_to(&waiting)?;
                let note = format!("This session is now held-out case {case} of the waiting draft");
                pipeline.report_progress(&note);
                (waiting, first)
            }
            first => {
                let id = RunId::generate("", jiff::Timestamp::now());
                let directory = if must_wait && first.is_none() { waiting } else { tasks.join(&*id) };
                derived.write(&directory)?;
                pipeline.report_progress(&derived.format_summary());
                (directory, derived.record.clone())
            }
        };
        pipeline.report_progress(&format!("The task is in {}", directory.display()));
        let mut task = Task::load(&directory, None)?;
        task.case_factory = derived.into_generator();
        Ok((task, Source::Derived(Box::new(record), spent_before)))
    }

    /// Calls `write` only if no task is stored for `key`, so that a rerun gets the same cases.
    fn load_or_write(
        &self,
        name: &str,
        kind: &str,
        key: &str,
        write: impl FnOnce(TaskAuthor<'_>) -> Result<usize>,
    ) -> Result<Task> {
        let pipeline @ PipelineContext { agent, store, options, .. } = self.pipeline;
        let directory =
            &store.tasks_directory().join(name).join(kind).join(&blake3::hash(key.as_bytes()).to_hex()[..12]);
        if !directory.exists() {
            let (model, redactor) = (&agent.model, &agent.redactor);
            let case_count =
                write(TaskAuthor { model, redactor, concurrency: options.concurrency, name, directory })?;
            pipeline.report_progress(&format!("Wrote {}", text::format_count(case_count, "case")));
        }
        pipeline.report_progress(&format!("The task is in {}, where you can edit it", directory.display()));
        Task::load(directory, None)
    }
}

pub fn forward_progress(event: DeriveProgress<'_>, report: &dyn Fn(Progress<'_>)) {
    match event {
        DeriveProgress::Count { label, done, total } => report(Progress::Count { label, done, total }),
        DeriveProgress::Parameters(_) => report(Progress::Finding(&event.to_string())),
    }
}

fn has_check_command(directory: &Path, expected: Option<&str>) -> Result<bool> {
    Ok(match Task::load(directory, None)?.checker {
        Checker::Command(command) => expected == Some(&command),
        Checker::Program(..) | Checker::Judge => expected.is_none(),
    })
}
