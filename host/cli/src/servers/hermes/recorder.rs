//! Records a session: its redacted hook events, and snapshots of the working directory around each task.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use SnapshotState::{Active, Missed, Unchanged};
use forge_app::App;
use forge_core::documents::hermes::{HookArguments, HookPayload, SessionEvent};
use forge_core::documents::{Call, SnapshotPhase, Trace};
use forge_trace::{Redactor, SnapshotScope, SnapshotStore, TaskSelector, TurnRange, import};
use forge_util::{IoContext, Result, files, limits};
use serde_json::{Value, json};

use super::{HermesError, Role, StateDirectory, ToolCall, Turn, TurnEnd, TurnStart};

const TURN_START_PREFIX: &str = "\n{\"hook\":\"pre_llm_call\"";

pub fn can_change_files(tool: &str) -> bool {
    let is_lookup = matches!(tool, "read_file" | "search_files" | "web_search" | "web_extract");
    let is_skill_tool = matches!(tool, "skills_list" | "skill_view" | "skill_manage");
    !(is_lookup || is_skill_tool || matches!(tool, "memory" | "todo" | "clarify" | "session_search"))
}

/// Returns `turns` of a recorded session, or by default its last task.
pub fn load_trace(state: &StateDirectory, session: &str, turns: Option<TurnRange>) -> Result<Trace> {
    let path = state.session_path(session);
    if !path.exists() {
        return Err(HermesError::EmptySession.into());
    }
    import(&path, &TaskSelector { session: None, turns })
}

pub struct SessionRecorder {
    app: &'static App,
    state: &'static StateDirectory,
    session: String,
    path: PathBuf,
    /// Accumulates the secrets seen in the session, and redacts them from every later event.
    redactor: Redactor,
    /// `None` until the file has been read.
    last_event: Option<String>,
    /// A directory that was too large for a snapshot, which is not traversed again.
    oversized_root: Option<PathBuf>,
}

/// The state of one turn's snapshots.
#[derive(Default)]
pub enum SnapshotState {
    #[default]
    Unchanged,
    /// Files changed before the first snapshot, so a later one would not show the initial state.
    Missed,
    Active(SnapshotTarget),
}

pub struct SnapshotTarget {
    root: PathBuf,
    /// The prompt that links the snapshots to their task.
    label: String,
    /// Stays true in the home directory, where each call gets a snapshot of the paths that it names.
    needs_before: bool,
}

impl SessionRecorder {
    pub fn new(app: &'static App, state: &'static StateDirectory, session: String) -> Self {
        let (path, redactor) = (state.session_path(&session), app.build_session_redactor());
        Self { app, state, session, path, redactor, last_event: None, oversized_root: None }
    }

    pub fn start_turn(&mut self, start: &TurnStart) -> Result<()> {
        if self.path.metadata().is_ok_and(|file| file.len() > limits::SESSION_RECORD_BYTES) {
            let text = fs::read_to_string(&self.path).reading(&self.path)?;
            let second_half = &text[text.floor_char_boundary(text.len() / 2)..];
            let retained = second_half.find(TURN_START_PREFIX).map_or("", |index| &second_half[index + 1..]);
            files::write_atomic(&self.path, retained.as_bytes())?;
        }
        let fragment = Trace { prompt: start.message.clone(), ..Trace::default() };
        let user_message = self.redact(&start.turn, fragment).prompt;
        self.append_event("pre_llm_call", &start.turn, &start.event, HookPayload::Prompt { user_message })
    }

    /// Takes a snapshot if `call` needs one.
    pub fn start_call(&mut self, call: &ToolCall, snapshots: &mut SnapshotState) -> Result<()> {
        let is_tracked = call.turn.role == Role::User && can_change_files(&call.tool);
        let Some(directory) = call.turn.directory.as_ref().filter(|_| is_tracked) else { return Ok(()) };
        if matches!(snapshots, Unchanged) {
            *snapshots = Missed;
            // Once this call is recorded, the last task is the one that this turn belongs to.
            self.append_call("pre_tool_call", call)?;
            let target = self.resolve_target(&call.turn, directory)?;
            if self.oversized_root.as_ref() != Some(&target.root) {
                *snapshots = Active(target);
            }
        }
        let Active(target @ SnapshotTarget { needs_before: true, .. }) = snapshots else { return Ok(()) };
        // A file that the user's message names is included even if git ignores it.
        let arguments = [call.args.clone(), json!({"message": call.turn.message})];
        let calls = arguments.map(|args| Call { args, ..Call::default() });
        let result = self.take_snapshot(target, SnapshotPhase::Before, &calls);
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        match result {
            Ok(scope) if now.as_secs_f64() < call.deadline => target.needs_before = scope.is_referenced_only,
            // The tool has already started, so the snapshot may contain some of its changes.
            Ok(_) => {
                *snapshots = Missed;
                SnapshotStore::new(&self.app.store.home).remove_last_mark(&self.session)?;
            }
            Err(error) => {
                self.oversized_root = Some(target.root.clone());
                *snapshots = Missed;
                return Err(error);
            }
        }
        Ok(())
    }

    pub fn end_call(&mut self, call: &ToolCall, snapshots: &mut SnapshotState) -> Result<()> {
        if matches!(snapshots, Unchanged) && can_change_files(&call.tool) {
            *snapshots = Missed;
        }
        self.append_call("post_tool_call", call)
    }

    pub fn end_turn(&mut self, end: &TurnEnd, snapshots: &SnapshotState) -> Result<()> {
        let TurnEnd { turn, event, answer, .. } = end;
        let fragment = Trace { answer: answer.clone(), ..Trace::default() };
        let assistant_response = self.redact(turn, fragment).answer;
        self.append_event("post_llm_call", turn, event, HookPayload::Answer { assistant_response })?;
        let is_tracked = turn.role == Role::User && self.oversized_root.is_none();
        let target = match (snapshots, &turn.directory) {
            (Active(target), _) => target,
            // The host that took the first snapshot may have been killed since.
            (Missed, Some(directory)) if is_tracked => &self.resolve_target(turn, directory)?,
            _ => return Ok(()),
        };
        let mut calls = load_trace(self.state, &self.session, None)?.calls;
        calls.retain(|call| can_change_files(&call.tool));
        self.take_snapshot(target, SnapshotPhase::After, &calls).map(drop)
    }

    /// Assumes that the call about to run is the last recorded one.
    fn resolve_target(&self, turn: &Turn, directory: &Path) -> Result<SnapshotTarget> {
        let trace = load_trace(self.state, &self.session, None)?;
        let mutating_call_count = trace.calls.iter().filter(|call| can_change_files(&call.tool)).count();
        let message = self.redactor.redact_text(turn.message.trim());
        // A reply such as "yes" is not part of the task's prompt, so it cannot label a snapshot.
        let is_in_prompt = trace.prompt.contains(&message[..message.floor_char_boundary(500)]);
        let root = trace.cwd.map_or(directory.to_owned(), PathBuf::from);
        let label = if mutating_call_count > 1 && is_in_prompt { message } else { trace.prompt };
        Ok(SnapshotTarget { root, label, needs_before: mutating_call_count == 1 || is_in_prompt })
    }

    fn take_snapshot(
        &self,
        target: &SnapshotTarget,
        phase: SnapshotPhase,
        calls: &[Call],
    ) -> Result<SnapshotScope> {
        let App { store, user_home, .. } = self.app;
        let scope = SnapshotScope::new(&target.root, user_home.as_deref(), calls, None)?
            .exclude_directory(&store.home);
        let snapshots = SnapshotStore::new(&store.home);
        snapshots.mark_turn(&self.session, &target.label, phase, &scope, &self.redactor)?;
        Ok(scope)
    }

    fn append_call(&mut self, hook: &str, call: &ToolCall) -> Result<()> {
        let (tool, args, result) = (call.tool.clone(), call.args.clone(), call.result_text());
        let calls = vec![Call { tool, args, result, remark: None }];
        let Call { tool, args, result, .. } =
            self.redact(&call.turn, Trace { calls, ..Trace::default() }).calls.remove(0);
        // The id pairs a result with its `pre_tool_call` event.
        let tool_call_id = if can_change_files(&tool) { tool.clone() } else { call.event.clone() };
        let payload = HookPayload::ToolCall { tool_call_id, tool_name: tool, args, result };
        self.append_event(hook, &call.turn, &call.event, payload)
    }

    fn redact(&mut self, turn: &Turn, mut fragment: Trace) -> Trace {
        fragment.cwd = turn.directory.as_ref().map(|directory| directory.to_string_lossy().into_owned());
        self.redactor = self.redactor.with_secrets_from(&fragment);
        self.redactor.redact_trace(fragment)
    }

    fn append_event(&mut self, hook: &str, turn: &Turn, event: &str, payload: HookPayload) -> Result<()> {
        if self.last_event.is_none() {
            self.last_event = Some(self.repair_file()?);
        }
        if self.last_event.replace(event.to_owned()).as_deref() == Some(event) {
            return Ok(());
        }
        let platform = if turn.role == Role::Subagent { "subagent" } else { &turn.platform };
        let kwargs = HookArguments { payload, session_id: &self.session, platform };
        // `cwd` is not redacted, because a forge must open that directory.
        let line = json!(SessionEvent { hook, event, cwd: turn.directory.as_deref(), kwargs });
        let file = File::options().create(true).append(true).open(&self.path);
        file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())).writing(&self.path)
    }

    /// Truncates a partial last line left by a killed host, and returns the id of the last complete event.
    fn repair_file(&self) -> Result<String> {
        files::create_private_dir(&self.state.sessions_directory())?;
        let Ok(bytes) = fs::read(&self.path) else { return Ok(String::new()) };
        let length = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |index| index + 1);
        let file = File::options().write(true).open(&self.path);
        file.and_then(|file| file.set_len(length as u64)).writing(&self.path)?;
        let last_line = bytes[..length].trim_ascii_end().rsplit(|byte| *byte == b'\n').next();
        let last_event: Value = serde_json::from_slice(last_line.unwrap_or_default()).unwrap_or_default();
        Ok(last_event["event"].as_str().unwrap_or_default().to_owned())
    }
}
