//! Splits a session into tasks. A task is a request with its follow-up corrections and answers.

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use forge_core::documents::{Correction, Trace};
use forge_util::Result;

use super::ImportError;
use super::follow_up::{find_task_starts, is_confirmation, is_long_answer};
use super::session::{Session, Turn};

/// An inclusive, 1-based range of turns: `3`, or `2-4`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TurnRange {
    pub first: usize,
    pub last: usize,
}

impl std::fmt::Display for TurnRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { first, last } = self;
        if first == last { write!(f, "{first}") } else { write!(f, "{first}-{last}") }
    }
}

impl FromStr for TurnRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if 1 <= first && first <= last => Ok(Self { first, last }),
            _ => Err("give a turn such as 3, or a run of turns such as 2-4".into()),
        }
    }
}

pub fn extract_task(mut session: Session, selection: Option<TurnRange>, path: &Path) -> Result<Trace> {
    let turns = &mut session.turns;
    turns.iter_mut().for_each(remove_forge_calls);
    turns.retain(is_work);
    if turns.is_empty() {
        return Err(ImportError::NoRequest { path: path.into() }.into());
    }
    let range = match selection {
        None => find_last_task(turns),
        Some(TurnRange { first, last }) if 1 <= first && first <= last && last <= turns.len() => {
            first - 1..last
        }
        Some(_) => return Err(ImportError::TurnsOutOfRange { turn_count: turns.len() }.into()),
    };
    Ok(take_turns(&mut session, range))
}

/// Returns every task of `session`, in order.
pub fn extract_all_tasks(mut session: Session) -> impl Iterator<Item = (TurnRange, Trace)> {
    session.turns.retain(is_work);
    let mut tasks = Vec::new();
    for first in find_task_starts(&session.turns).into_iter().rev() {
        let last = session.turns.len();
        tasks.push((TurnRange { first: first + 1, last }, take_turns(&mut session, first..last)));
    }
    tasks.into_iter().rev()
}

/// Calls to this program's MCP tools, and the searches for those tools, are not part of the task.
fn remove_forge_calls(turn: &mut Turn) {
    const TOOLS: [&str; 3] = ["find_skills", "forge_skill", "forge_status"];
    let is_forge_tool = |tool: &str| TOOLS.iter().any(|name| tool.ends_with(name));
    if turn.calls.iter().any(|call| is_forge_tool(&call.tool)) {
        turn.calls.retain(|call| !is_forge_tool(&call.tool) && call.tool != "ToolSearch");
    }
}

/// Commands such as `/clear` and `/learn` control the agent, and are not part of any task.
fn is_work(turn: &Turn) -> bool {
    let is_idle = turn.calls.is_empty() && turn.answer.is_empty();
    !(turn.prompt.starts_with("[/learn]") || (is_idle && turn.prompt.starts_with('/')))
}

fn take_turns(session: &mut Session, range: Range<usize>) -> Trace {
    let turns = &mut session.turns;
    // `session.commit` describes the directory only until the first tool call.
    let is_unmodified = turns[..range.start].iter().all(|turn| turn.calls.is_empty());
    let mut trace = Trace {
        commit: session.commit.clone().filter(|_| is_unmodified),
        cwd: turns[range.start].cwd.clone().or(session.cwd.clone()),
        session: Some(session.id.clone()).filter(|id| !id.is_empty()),
        ..Trace::default()
    };
    for turn in turns.drain(range) {
        if trace.prompt.is_empty() {
            trace.prompt = turn.prompt;
        } else if !is_confirmation(&turn.prompt) {
            trace.prompt.extend(["\n\n", &turn.prompt]);
            trace.corrections.push(Correction { text: turn.prompt, call_index: trace.calls.len() });
        }
        trace.calls.extend(turn.calls);
        trace.answer = turn.answer;
    }
    trace
}

/// The range ends at the last turn with a tool call, so that a closing "thanks" is not mistaken for the task.
fn find_last_task(turns: &[Turn]) -> Range<usize> {
    let last = turns.iter().rposition(|turn| !turn.calls.is_empty()).unwrap_or(turns.len() - 1);
    let starts = find_task_starts(turns);
    let first = starts.iter().rfind(|start| **start <= last).copied().unwrap_or(0);
    // A correction to prose needs no tool call.
    let is_revision = |index: &usize| {
        !starts.contains(index) && is_long_answer(&turns[*index]) && !is_confirmation(&turns[*index].prompt)
    };
    first..(last + 1..turns.len()).find(|index| !is_revision(index)).unwrap_or(turns.len())
}
