//! Processes each session's events in order on its own thread, so that no session blocks another.

use std::collections::HashMap;
use std::sync::{Mutex, mpsc};
use std::thread::Scope;
use std::time::Duration;

use forge_core::documents::hermes::Settings;
use forge_core::documents::{TurnOutcome, UsageEvent};
use forge_util::{Result, files, lock};
use serde_json::{Value, json};

use super::drafts::direct_writes::DirectWriteMonitor;
use super::recorder::{SessionRecorder, SnapshotState, can_change_files};
use super::{
    ForgeService, Notifier, OfferService, Peer, Request, Role, StateDirectory, ToolCall, Turn, TurnEnd,
    TurnStart, WriteInterceptor, state,
};
use crate::servers::log_error;

const IDLE_TIMEOUT: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Copy)]
pub struct SessionServices {
    pub app: &'static forge_app::App,
    pub state: &'static StateDirectory,
    pub plugin: &'static Peer,
    pub notifier: &'static Notifier,
    pub offers: &'static OfferService,
    pub interceptor: &'static WriteInterceptor,
    pub forges: ForgeService,
    pub recurrence: &'static super::recurrence::RecurrenceDetector,
}

/// The queue of each running worker.
#[derive(Default)]
pub struct SessionWorkers(Mutex<HashMap<String, mpsc::Sender<Request>>>);

impl SessionWorkers {
    pub fn dispatch<'a>(&'a self, scope: &'a Scope<'a, '_>, services: SessionServices, request: Request) {
        let turn = &request.params["turn"];
        let session = turn["session"].as_str().unwrap_or_default().to_owned();
        // The key includes the role, because a review runs concurrently with the user's next turn.
        let key = format!("{} {session}", turn["role"]);
        let mut queues = lock(&self.0);
        let queue = queues.entry(key.clone()).or_insert_with(|| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move || {
                let recorder = SessionRecorder::new(services.app, services.state, session);
                let mut handler = SessionHandler { services, recorder, turn: TurnState::default() };
                while let Some(request) = self.receive_request(&key, &receiver) {
                    if let Some(task) = handler.handle(request) {
                        scope.spawn(task);
                    }
                }
            });
            sender
        });
        let _ = queue.send(request);
    }

    /// Each worker exits after it has drained its queue.
    pub fn close(&self) {
        lock(&self.0).clear();
    }

    fn receive_request(&self, key: &str, receiver: &mpsc::Receiver<Request>) -> Option<Request> {
        receiver.recv_timeout(IDLE_TIMEOUT).ok().or_else(|| {
            let mut queues = lock(&self.0);
            receiver.try_recv().inspect_err(|_| drop(queues.remove(key))).ok()
        })
    }
}

/// Runs after an event's reply, concurrently with the session's next event.
type DeferredTask = Box<dyn FnOnce() + Send>;

struct SessionHandler {
    services: SessionServices,
    recorder: SessionRecorder,
    turn: TurnState,
}

#[derive(Default)]
struct TurnState {
    id: String,
    snapshots: SnapshotState,
    /// The text of every offer in the conversation.
    shown: String,
    loaded_skills: Vec<String>,
    has_inline_skill: bool,
    mutating_call_count: usize,
    direct_writes: DirectWriteMonitor,
}

impl SessionHandler {
    fn handle(&mut self, request: Request) -> Option<DeferredTask> {
        let id = request.params["turn"]["id"].as_str().unwrap_or_default();
        if self.turn.id != id {
            self.turn = TurnState { id: id.into(), ..TurnState::default() };
        }
        let (services, mut task) = (self.services, None::<DeferredTask>);
        match request.method.as_str() {
            "turn.begin" => services.plugin.handle(request, |start: TurnStart| {
                if start.turn.role == Role::User {
                    let (speaker, notifier) = (start.turn.speaker.clone(), services.notifier);
                    task = Some(Box::new(move || {
                        services.forges.report_interrupted();
                        notifier.drain_queue(&speaker, |notice| notifier.try_send(&speaker, notice));
                    }));
                }
                self.start_turn(start)
            }),
            "tool.before" => services.plugin.handle(request, |call| self.start_call(&call)),
            "tool.after" => services.plugin.handle(request, |call| self.end_call(&call)),
            _ => services.plugin.handle(request, |end: TurnEnd| {
                let used_skill = self.turn.has_inline_skill || !self.turn.loaded_skills.is_empty();
                let turn = end.turn.clone();
                let is_task = turn.role == Role::User && end.completed && self.turn.mutating_call_count > 1;
                task = Some(Box::new(move || services.finish_turn(&turn, is_task && !used_skill)));
                self.end_turn(&end)
            }),
        }
        task
    }

    fn start_turn(&mut self, start: TurnStart) -> Result<Value> {
        let mut context = String::new();
        if start.turn.role != Role::Review {
            self.recorder.start_turn(&start)?;
            (context, self.turn.has_inline_skill) = self.services.offers.offer_for_turn(&start)?;
            self.turn.loaded_skills.extend(parse_invoked_skill(&start.turn));
            self.turn.shown = start.shown + &context;
        }
        Ok(json!({"context": context, "skill_list": self.services.offers.get_skill_list()?}))
    }

    /// In the reply, `instead` is the result of a call that must not run, and `also` is merged into the result.
    fn start_call(&mut self, call: &ToolCall) -> Result<Value> {
        if let Some(result) = self.services.interceptor.intercept(call)? {
            return Ok(json!({"instead": result}));
        }
        self.turn.direct_writes.watch_call(self.services.app, call);
        if call.turn.role != Role::Review {
            // Without a snapshot, `/forge` rebuilds the directory from git or reports why it cannot.
            log_error(self.recorder.start_call(call, &mut self.turn.snapshots));
            if call.tool == "todo" {
                let blocks = self.services.offers.offer_for_plan(call, &mut self.turn.shown)?;
                return Ok(json!({"also": (!blocks.is_empty()).then(|| json!({"skills_by_step": blocks}))}));
            }
        }
        Ok(json!({}))
    }

    fn end_call(&mut self, call: &ToolCall) -> Result<Value> {
        if call.turn.role != Role::Review {
            self.recorder.end_call(call, &mut self.turn.snapshots)?;
            self.turn.mutating_call_count += usize::from(can_change_files(&call.tool));
        }
        if call.tool == "skill_view" && call.is_successful() {
            let name = call.args["name"].as_str().and_then(|name| name.rsplit('/').next());
            self.turn.loaded_skills.extend(name.map(str::to_owned));
        }
        let modified_skills = self.turn.direct_writes.take_modified_skills();
        self.services.interceptor.mark_written_skills(call, modified_skills)?;
        Ok(json!({}))
    }

    fn end_turn(&mut self, end: &TurnEnd) -> Result<Value> {
        if end.turn.role != Role::Review {
            log_error(self.recorder.end_turn(end, &self.turn.snapshots));
            let outcome = if end.completed { TurnOutcome::Success } else { TurnOutcome::Failure };
            let loaded_skills = std::mem::take(&mut self.turn.loaded_skills);
            let outcome = (!end.interrupted).then_some(outcome);
            let report = UsageEvent::from_report(&end.turn.id, loaded_skills, outcome);
            forge_app::retrieval::open_usage_log(self.services.app).append(&report)?;
        }
        Ok(json!({}))
    }
}

impl SessionServices {
    /// `is_manual_task` is true if `turn` completed a task of several steps without a skill.
    fn finish_turn(&self, turn: &Turn, is_manual_task: bool) {
        log_error(self.forges.process_new_drafts(turn));
        if is_manual_task {
            log_error(self.recurrence.record_turn(turn));
        }
        if !self.plugin.is_disconnected() {
            log_error(self.offers.refresh_index());
        }
        log_error(self.collect_garbage_daily());
    }

    fn collect_garbage_daily(&self) -> Result<()> {
        let (marker, home) = (self.state.path("collected"), &self.app.store.home);
        if marker.exists() && !state::is_older(&marker, DAY) {
            return Ok(());
        }
        files::write_atomic(&marker, b"")?;
        let max_age = DAY * Settings::read(home)?.keep_days.max(1);
        self.state.remove_expired(max_age)?;
        state::remove_older_files(&self.app.store.replies_directory(), max_age)?;
        forge_trace::SnapshotStore::new(home).collect_garbage(max_age).map(drop)
    }
}

/// `/some-skill` loads a skill without a tool call.
fn parse_invoked_skill(turn: &Turn) -> Option<String> {
    let rest = turn.expanded_message.strip_prefix("[IMPORTANT: The user has invoked the \"")?;
    Some(rest.split_once('"')?.0.to_owned())
}
