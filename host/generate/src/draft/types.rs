//! The input and the output of a drafter.

use forge_core::documents::{TaskParameter, Trace};
use forge_core::skill::Skill;
use forge_eval::task::Case;

use crate::draft::entry_point;

pub struct DraftInput<'a> {
    pub name: &'a str,
    /// The redacted trace.
    pub source: &'a Trace,
    /// Why the result of `source` is wrong, if it is known to be.
    pub source_failure: Option<&'a str>,
    pub development: &'a [Case],
}

#[derive(Debug, Clone)]
pub struct Draft {
    pub skill: Skill,
    /// `session` or `model`.
    pub origin: &'static str,
    pub invocation: Invocation,
}

/// How a draft's script is run on a case.
#[derive(Debug, Clone)]
pub enum Invocation {
    /// Pairs of a prompt and the command that performs it. Empty if the skill has no script.
    ByPrompt(Vec<(String, String)>),
    /// The example command, with the case's `arguments` in place of these parameters' values.
    WithArguments(Vec<TaskParameter>),
}

impl Invocation {
    pub fn format_command(&self, case: &Case) -> Option<String> {
        match self {
            Self::ByPrompt(commands) => {
                commands.iter().find(|(prompt, _)| *prompt == case.prompt).map(|(_, command)| command.clone())
            }
            Self::WithArguments(parameters) => {
                let values = parameters
                    .iter()
                    .map(|parameter| case.arguments.get(&parameter.name).unwrap_or(&parameter.value));
                Some(entry_point::format_command(values))
            }
        }
    }

    /// Returns the invocation for the cases of another session, whose parameters are `others` and may have other names.
    pub fn adapt_to(&self, others: &[TaskParameter]) -> Self {
        let Self::WithArguments(parameters) = self else { return self.clone() };
        let mut unmatched = Vec::from_iter(others);
        unmatched.retain(|other| parameters.iter().all(|parameter| parameter.name != other.name));
        let mut adapted = parameters.clone();
        for parameter in &mut adapted {
            if others.iter().all(|other| other.name != parameter.name)
                && let Some(index) = unmatched.iter().position(|other| other.kind == parameter.kind)
            {
                parameter.name = unmatched.remove(index).name.clone();
            }
        }
        Self::WithArguments(adapted)
    }
}

/// Feedback on a draft, for the next request to the model.
#[derive(Debug, Clone)]
pub struct DraftProblem {
    /// The development case that fails, if the problem is about one.
    pub case: Option<String>,
    pub message: String,
}

impl DraftProblem {
    pub fn new(case: Option<&str>, message: impl Into<String>) -> Self {
        Self { case: case.map(String::from), message: message.into() }
    }
}

impl std::fmt::Display for DraftProblem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.case.iter().try_for_each(|case| write!(formatter, "case {case} fails: "))?;
        formatter.write_str(&self.message)
    }
}
