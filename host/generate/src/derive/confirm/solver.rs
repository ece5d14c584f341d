//! Asks a model for independent solutions, and for single replies.

use forge_core::documents::{ResponseIndex, Trace};
use forge_eval::trial::{Agent, EpisodeError};
use forge_model::Request;
use forge_sandbox::EpisodeSpec;
use forge_sandbox::recorded::CALL_TOOL;
use forge_util::tree::Tree;
use forge_util::{Result, json_text};
use serde_json::Value;

use crate::derive::replay::read_workspace;

const MAX_TURNS: usize = 20;

/// Attempts get different instructions, so that their mistakes are less correlated.
const APPROACHES: [&str; 3] = [
    "Use Python.",
    "Look closely at the input before you start.",
    "Go through the request word by word, and check the result against it.",
];

pub struct Solution {
    pub trace: Trace,
    pub after: Tree,
}

pub type SolverResult = Result<Option<Solution>, EpisodeError>;

pub trait Solver: Sync {
    /// Solves the task from `prompt` alone. Returns `None` if the attempt did not finish.
    fn solve(&self, attempt: usize, sandbox: &EpisodeSpec, prompt: &str) -> SolverResult;

    /// Returns the JSON object in the reply to one message, or null if there is none.
    fn ask(&self, _conversation: &str, _instructions: &str, _message: &str) -> Result<Value> {
        Ok(Value::Null)
    }
}

impl Solver for Agent {
    fn solve(&self, attempt: usize, sandbox: &EpisodeSpec, prompt: &str) -> SolverResult {
        let approach = APPROACHES[attempt % APPROACHES.len()];
        let mut prompt = format!(
            "{prompt}\n\nWork the result out with commands, and do not type it in by hand. {approach}"
        );
        if ResponseIndex::read(&sandbox.input)?.is_some_and(|index| !index.tools.is_empty()) {
            prompt +=
                &format!(" To use a web, MCP or sending tool, run `{CALL_TOOL} NAME 'ARGUMENTS AS JSON'`.");
        }
        let conversation = format!("derive/solution-{}", attempt + 1);
        let mut work = self.run_prompt(&conversation, sandbox, &prompt, None, MAX_TURNS)?;
        let after = read_workspace(&mut *work.episode).map_err(EpisodeError::Recoverable)?;
        Ok(work.abort_reason.is_none().then_some(Solution { trace: work.trace, after }))
    }

    fn ask(&self, conversation: &str, instructions: &str, message: &str) -> Result<Value> {
        let request = Request::from_prompt(instructions, self.redactor.redact_text(message));
        match self.model.chat(conversation, &request).map_err(EpisodeError::from) {
            Ok(reply) => Ok(json_text::extract_first_object(&reply.text).map_or(Value::Null, Value::from)),
            Err(EpisodeError::Fatal(error) | EpisodeError::OverBudget(error)) => Err(error),
            Err(EpisodeError::Recoverable(_) | EpisodeError::Gap(_)) => Ok(Value::Null),
        }
    }
}
