//! One background forge, which can be observed, answered and stopped.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use forge_core::documents::{DerivationRecord, Dispute};
use forge_generate::derive::DisputeSide;
use forge_model::Model;
use forge_util::{Result, lock, text};

use super::JobRequest;
use crate::publishing::{Publication, publish_automatically};
use crate::{App, ConflictResolver, Outcome, Progress, TrialSettings, run_forge};

/// A question about the session's result that only the user may answer.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    Dispute(&'a Dispute),
    /// The model could not solve the task, so nothing confirms the result.
    Unconfirmed(&'a DerivationRecord),
}

/// Receives a job's events. Every method is called on the job's threads.
pub trait JobListener: Send + Sync {
    fn on_progress(&self, _step: &str, _event: &Progress<'_>) {}

    /// Shows `question` to the user, and returns the timeout for [`Job::answer_question`].
    fn on_question(&self, _question: Question<'_>) -> Duration {
        Duration::ZERO
    }

    fn on_finish(&self, _job: &Job, _result: &Result<Outcome>) {}
}

pub struct Job {
    pub name: String,
    /// The owner, if several people share the agent.
    pub user: Option<String>,
    pub model: Model,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    step: String,
    findings: Vec<String>,
    case_count: usize,
    has_question: bool,
    answer: Option<DisputeSide>,
    is_stopped: bool,
    published: Arc<[Publication]>,
    result: Option<Arc<Result<Outcome>>>,
}

impl State {
    fn record_progress(&mut self, progress: &Progress<'_>) {
        let step = match *progress {
            Progress::Pair(_) => return self.case_count += 1,
            Progress::Note(note) | Progress::Estimate(note) => note.to_owned(),
            Progress::Finding(finding) => self.findings.push_mut(finding.into()).clone(),
            Progress::Count { label, done, total } => format!("{label}: {done} of {total}"),
        };
        (self.step, self.case_count) = (text::to_single_line(&step), 0);
    }
}

impl Job {
    pub(super) fn new(name: String, user: Option<String>, model: Model) -> Self {
        let state = Mutex::new(State { step: "Starting".into(), ..State::default() });
        Self { name, user, model, state, changed: Condvar::new() }
    }

    pub(super) fn set_result(&self, result: Result<Outcome>) {
        self.update_state(|state| state.result = Some(Arc::new(result)));
    }

    /// Describes the current step.
    pub fn describe_step(&self) -> String {
        let state = lock(&self.state);
        match state.case_count {
            _ if state.has_question => "Waiting to hear which result is right".into(),
            0 => state.step.clone(),
            case_count => format!("{}: {} so far", state.step, text::format_count(case_count, "case")),
        }
    }

    /// Returns the request, its corrections and its parameters, as far as they are known.
    pub fn list_findings(&self) -> Vec<String> {
        lock(&self.state).findings.clone()
    }

    pub fn result(&self) -> Option<Arc<Result<Outcome>>> {
        lock(&self.state).result.clone()
    }

    /// Returns the results of automatic publishing, if the user has enabled it.
    pub fn publications(&self) -> Arc<[Publication]> {
        lock(&self.state).published.clone()
    }

    pub fn wait(&self, timeout: Duration) {
        drop(self.changed.wait_timeout_while(lock(&self.state), timeout, |state| state.result.is_none()));
    }

    /// Answers the pending question. Returns false if there is none.
    pub fn answer_question(&self, side: DisputeSide) -> bool {
        self.update_state(|state| {
            state.answer = state.has_question.then_some(side);
            state.has_question
        })
    }

    pub fn stop(&self) {
        self.model.interrupt();
        self.update_state(|state| state.is_stopped = true);
    }

    pub fn is_stopped(&self) -> bool {
        lock(&self.state).is_stopped
    }

    fn update_state<T>(&self, update: impl FnOnce(&mut State) -> T) -> T {
        let value = update(&mut lock(&self.state));
        self.changed.notify_all();
        value
    }

    fn wait_for_answer(&self, listener: &dyn JobListener, question: Question<'_>) -> Option<DisputeSide> {
        self.update_state(|state| state.has_question = true);
        let timeout = listener.on_question(question);
        let is_pending = |state: &mut State| state.answer.is_none() && !state.is_stopped;
        let waited = self.changed.wait_timeout_while(lock(&self.state), timeout, is_pending);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        state.has_question = false;
        state.answer.take()
    }

    pub(super) fn run(
        &self,
        app: &App,
        settings: &TrialSettings,
        request: JobRequest,
        listener: &dyn JobListener,
    ) -> Result<Outcome> {
        let progress = |progress: Progress<'_>| {
            self.update_state(|state| state.record_progress(&progress));
            listener.on_progress(&self.describe_step(), &progress);
        };
        let ask = |dispute: &Dispute| self.wait_for_answer(listener, Question::Dispute(dispute));
        let confirm = |record: &DerivationRecord| {
            self.wait_for_answer(listener, Question::Unconfirmed(record)) == Some(DisputeSide::Session)
        };
        let mut pipeline =
            settings.build_pipeline(app, self.model.clone(), app.create_runtime()?, &progress)?;
        let JobRequest { name, case_source, candidate } = request;
        // Loading a session may replay its commands, so a name conflict is reported first.
        if candidate.is_none() {
            pipeline.check_name_available(&name)?;
        }
        let input = case_source.load_input(app, &pipeline.agent.runtime)?;
        let resolver = ConflictResolver { trust: None, ask: &ask, confirm: &confirm };
        let outcome = run_forge(app, &mut pipeline, &name, input, candidate, &resolver)?;
        let published = publish_automatically(app, &outcome).into();
        self.update_state(|state| state.published = published);
        Ok(outcome)
    }
}
