//! The whole `forge` job, which every front end calls.

use forge_core::documents::Trace;
use forge_core::gate::Verdict;
use forge_core::skill::Skill;
use forge_eval::task::Task;
use forge_generate::derive::RecordedSession;
use forge_trace::Redactor;
use forge_util::{Result, text};

use super::{ConflictResolver, Forger, Source, TaskProvider};
use crate::{App, Outcome, PipelineContext, Progress};

pub enum ForgeInput {
    /// A task, and the session to distil, which the caller has passed through `App::build_session_redactor`.
    Task(Box<Task>, Option<Trace>),
    /// The user's own session. Its commands have already run on this machine, so it may use the native sandbox.
    Session(RecordedSession),
    /// The session behind a stored task whose labels are unconfirmed. The task is derived again.
    Unconfirmed(RecordedSession),
}

/// An existing skill to try instead of drafting one.
pub struct CandidateSkill {
    pub skill: Skill,
    /// The version that it must beat.
    pub baseline: Option<Skill>,
}

pub fn run_forge(
    app: &App,
    pipeline: &mut PipelineContext<'_>,
    name: &str,
    input: ForgeInput,
    candidate: Option<CandidateSkill>,
    resolver: &ConflictResolver<'_>,
) -> Result<Outcome> {
    pipeline.options.allow_native |= matches!(input, ForgeInput::Session(_));
    let (task, source) = match input {
        ForgeInput::Task(task, trace) => (*task, trace.map(Box::new).map_or(Source::Episode, Source::Trace)),
        ForgeInput::Session(session) | ForgeInput::Unconfirmed(session) => {
            if candidate.is_none() {
                pipeline.check_name_available(name)?;
            }
            let redactor = pipeline.agent.redactor.with_user(app.get_user_name().as_deref());
            report_request(pipeline, &session.trace, &redactor.with_secrets_from(&session.trace));
            TaskProvider::new(pipeline).derive_from_session(name, &session, &redactor, resolver)?
        }
    };
    let forger = Forger::new(pipeline);
    let outcome = match candidate {
        Some(CandidateSkill { skill, baseline }) => {
            forger.try_candidate(&skill, baseline.as_ref(), &task, source)
        }
        None => forger.forge(name, &task, source),
    }?;
    // With the same replies, a rerun derives the same cases and so continues the same test.
    if outcome.run.decision.verdict != Verdict::Error {
        pipeline.agent.model.retain_replies();
    }
    Ok(outcome)
}

fn report_request(pipeline: &PipelineContext<'_>, trace: &Trace, redactor: &Redactor) {
    const MAX_MESSAGE_BYTES: usize = 600;
    let corrections = trace.corrections.iter().map(|correction| ("Correction", correction.text.as_str()));
    for (label, message) in [("Request", trace.get_request())].into_iter().chain(corrections) {
        let message =
            text::to_single_line(&text::truncate_middle(&redactor.redact_text(message), MAX_MESSAGE_BYTES));
        (pipeline.progress)(Progress::Finding(&format!("{label}: {message}")));
    }
}
