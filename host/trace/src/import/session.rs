//! Groups a transcript's events into sessions and turns.

use std::collections::HashMap;

use forge_core::documents::Call;
use serde_json::Value;

use super::tools;

/// Prefixes, separated by `|`, of the messages that agents generate with the user's role.
const SYNTHETIC_PREFIXES: &str = "[ASYNC DELEGATION|[CONTEXT COMPACTION|[CONTEXT SUMMARY|\
    [IMPORTANT: Background process|[IMPORTANT: MCP servers|[System:|[Your active task list|[Request interrupted|\
    # AGENTS.md instructions|<bash-input>|<bash-stdout>|<environment_context>|<ide_opened_file>|<local-command-|\
    <skill>|<subagent_notification>|<system-reminder>|<task-notification>|<turn_aborted>|<user_instructions>|\
    <user_shell_command>";

/// One user message, and the agent's calls and answer.
#[derive(Debug, Default)]
pub struct Turn {
    pub prompt: String,
    pub calls: Vec<Call>,
    pub answer: String,
    /// The working directory at the start of the turn, if the transcript records it for each turn.
    pub cwd: Option<String>,
}

#[derive(Debug, Default)]
pub struct Session {
    pub id: String,
    pub cwd: Option<String>,
    pub commit: Option<String>,
    pub is_subagent: bool,
    pub turns: Vec<Turn>,
    /// The indexes of the current turn's calls that have no result, by id. Some providers give every call the same id.
    pending_calls: HashMap<String, Vec<usize>>,
}

impl Session {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    pub fn is_main(&self) -> bool {
        !self.is_subagent && !self.turns.is_empty()
    }

    /// Sets `cwd` unless it is already set.
    pub fn set_initial_cwd(&mut self, cwd: &Value) {
        if self.cwd.is_none() {
            self.cwd = cwd.as_str().map(str::to_owned);
        }
    }

    /// Starts a turn, unless all of `parts` are empty or synthetic.
    pub fn add_user_message<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>) {
        let is_synthetic = |part: &str| SYNTHETIC_PREFIXES.split('|').any(|prefix| part.starts_with(prefix));
        let is_typed = |part: &&str| !part.is_empty() && !is_synthetic(part);
        let prompt = parts.into_iter().map(str::trim).filter(is_typed).collect::<Vec<_>>().join("\n");
        if !prompt.is_empty() {
            self.pending_calls.clear();
            let prompt = parse_slash_command(&prompt).unwrap_or(prompt);
            self.turns.push(Turn { prompt, ..Turn::default() });
        }
    }

    pub fn set_answer(&mut self, text: &str) {
        let text = text.rsplit_once("</think>").map_or(text, |(_, after)| after).trim();
        if let Some(turn) = self.turns.last_mut().filter(|_| !text.is_empty()) {
            turn.answer = text.to_owned();
        }
    }

    pub fn add_call(&mut self, id: &str, tool: &str, args: &Value) {
        let Some(turn) = self.turns.last_mut() else { return };
        let mut calls = tools::normalize_call(tool, args, self.cwd.as_deref());
        // Text before a call is commentary, not the answer. The `finish` tool submits the answer as an argument.
        let submitted = calls.first().filter(|_| tool == "finish").and_then(|call| call.arg("message"));
        let remark = std::mem::replace(&mut turn.answer, submitted.unwrap_or_default().to_owned());
        calls[0].remark = Some(remark).filter(|remark| !remark.is_empty());
        turn.calls.extend(calls);
        self.pending_calls.entry(id.to_owned()).or_default().push(turn.calls.len() - 1);
    }

    pub fn is_pending(&self, id: &str) -> bool {
        self.pending_calls.get(id).is_some_and(|calls| !calls.is_empty())
    }

    pub fn add_result(&mut self, id: &str, result: String) {
        let Some(turn) = self.turns.last_mut() else { return };
        match self.pending_calls.get_mut(id).filter(|calls| !calls.is_empty()) {
            Some(calls) => turn.calls[calls.remove(0)].result = result,
            None if id.is_empty() => {
                if let Some(call) = turn.calls.last_mut().filter(|call| call.result.is_empty()) {
                    call.result = result;
                }
            }
            None => {}
        }
    }
}

/// Claude Code stores `/name arguments` as tags.
fn parse_slash_command(prompt: &str) -> Option<String> {
    let tag = |name: &str| {
        let (_, rest) = prompt.split_once(&format!("<{name}>"))?;
        Some(rest.split_once(&format!("</{name}>"))?.0)
    };
    let name = tag("command-name").filter(|_| prompt.starts_with("<command-"))?;
    Some(format!("{name} {}", tag("command-args").unwrap_or_default()).trim().to_owned())
}

#[derive(Default)]
pub struct Sessions {
    pub list: Vec<Session>,
    indexes: HashMap<String, usize>,
}

impl Sessions {
    pub fn get_or_insert(&mut self, id: &str) -> &mut Session {
        let index = *self.indexes.entry(id.to_owned()).or_insert(self.list.len());
        if index == self.list.len() {
            self.list.push(Session::new(id));
        }
        &mut self.list[index]
    }

    /// For formats whose records do not repeat the session's id.
    pub fn get_latest(&mut self) -> &mut Session {
        match self.list.len() {
            0 => self.get_or_insert(""),
            count => &mut self.list[count - 1],
        }
    }
}
