//! The request that starts a background forge.

use std::path::PathBuf;

use forge_core::documents::Trace;
use forge_eval::task::Task;
use forge_generate::derive::{RecordedSession, SessionDirectories};
use forge_sandbox::Runtime;
use forge_trace::SnapshotStore;
use forge_util::Result;

use crate::App;
use crate::forge::{CandidateSkill, ForgeInput};

pub struct JobRequest {
    pub name: String,
    pub case_source: CaseSource,
    pub candidate: Option<CandidateSkill>,
}

/// The source of the cases.
pub enum CaseSource {
    /// A task directory, and a session to distil.
    Task(PathBuf, Option<Trace>),
    Session {
        trace: Trace,
        before: Option<PathBuf>,
        after: Option<PathBuf>,
        /// Replaces the session's first prompt.
        prompt_override: Option<String>,
    },
}

impl CaseSource {
    pub(super) fn load_input(self, app: &App, runtime: &Runtime) -> Result<ForgeInput> {
        let redactor = app.build_session_redactor();
        match self {
            Self::Task(directory, trace) => {
                let task = Box::new(Task::load(&directory, None)?);
                Ok(ForgeInput::Task(task, trace.map(|trace| redactor.redact_trace(trace))))
            }
            Self::Session { trace, before, after, prompt_override } => {
                let (before, after, home) = (before.as_deref(), after.as_deref(), app.user_home.as_deref());
                let snapshots = &SnapshotStore::new(&app.store.home);
                let directories = SessionDirectories { before, after, home, snapshots };
                let mut session = RecordedSession::gather(trace, &directories, &redactor, runtime)?;
                if let Some(prompt) = prompt_override {
                    (session.trace.prompt, session.trace.corrections) = (prompt, Vec::new());
                }
                Ok(ForgeInput::Session(session))
            }
        }
    }
}
