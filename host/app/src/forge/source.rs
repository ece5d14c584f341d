//! The session that a skill is distilled from.

use forge_core::documents::{DerivationRecord, Spending, Trace};
use forge_core::gate::Ground;
use forge_eval::task::{Case, CaseQueue, Checker, Task};
use forge_eval::trial::{Agent, DEFAULT_CASES};
use forge_generate::derive::ORIGINAL_CASE;
use forge_generate::draft::leakage;
use forge_util::{Result, text};

use crate::pipeline::RunResult;

/// A `Spending` is the total before the task was generated, so that generating it counts towards the run.
pub enum Source {
    /// An episode on a development case.
    Episode,
    /// A past session. It need not be redacted.
    Trace(Box<Trace>),
    /// The session that the task was derived from.
    Derived(Box<DerivationRecord>, Spending),
    /// The session that a model wrote the task from.
    Prose(Box<Trace>, Spending),
}

impl Source {
    /// Returns the redacted session, and the total spent before the run began.
    pub(super) fn resolve(&self, agent: &Agent) -> (Option<Trace>, Spending) {
        match self {
            Self::Episode => (None, agent.model.spending()),
            Self::Trace(trace) => (Some(agent.redactor.redact_trace(*trace.clone())), agent.model.spending()),
            Self::Derived(record, spent) => (Some(record.trace.clone()), *spent),
            Self::Prose(trace, spent) => (Some(agent.redactor.redact_trace(*trace.clone())), *spent),
        }
    }

    /// Returns the reason why a derived task has no variants, if it has none.
    pub(super) fn unvaried_reason(&self) -> Option<&str> {
        if let Self::Derived(record, _) = self { record.unvaried.as_deref() } else { None }
    }

    /// Returns the run's result if the session is unconfirmed, in which case nothing may be drafted from it.
    pub(super) fn check_confirmed(&self) -> Option<RunResult> {
        let Self::Derived(record, _) = self else { return None };
        record.find_distrust_reason().map(|(reason, next)| RunResult::new(Ground::Unconfirmed, reason, next))
    }

    /// Returns the run's result for a task without variants, whose `held_out_count` later sessions are too few.
    pub(super) fn check_varied(&self, name: &str, held_out_count: usize) -> Option<RunResult> {
        let (cause, cases) = (self.unvaried_reason()?, text::format_count(held_out_count, "case"));
        let reason = format!(
            "the task cannot be varied enough ({cause}), so a skill could pass by remembering it; {cases} held out so far"
        );
        let next = format!("Forge later sessions of this task as {name} too: each becomes a held-out case.");
        Some(RunResult::new(Ground::TooLittleEvidence, reason, next))
    }
}

/// Returns the run's result if a trial on `task` would not show that a skill does the next request.
pub fn check_parameterized(task: &Task, derivation: Option<&DerivationRecord>) -> Result<Option<RunResult>> {
    let Some(record) = derivation else { return Ok(None) };
    // Release 0.1 recorded no variations, and its cases all have the session's names and values.
    let is_file_task = matches!(task.checker, Checker::Program(..)) && record.unvaried.is_none();
    let (cause, next) = match &record.unparameterised {
        Some(cause) => (
            cause.as_str(),
            "Write a task whose cases differ as the next request will; docs/tasks.md shows how.",
        ),
        None if is_file_task && record.variations.is_empty() => {
            ("an earlier release derived the task", "Forge from the session again.")
        }
        None => return Ok(None),
    };
    if record.is_edited(task.directory())? {
        return Ok(None);
    }
    let reason = format!("a trial would not show that a skill does the next request: {cause}");
    Ok(Some(RunResult::new(Ground::TooLittleEvidence, reason, next)))
}

/// Removes the cases that a trial of `max_cases` does not need, evenly over the queue. A script runs on them for free,
/// and its drafter may see those that it fails.
pub fn take_surplus_cases(queue: &mut CaseQueue<'_>, max_cases: usize) -> Vec<Case> {
    let total = queue.remaining_cases().count();
    let (surplus, mut index) = (total.saturating_sub(max_cases.max(DEFAULT_CASES)), 0);
    queue.take_where(|_| {
        index += 1;
        index * surplus / total > (index - 1) * surplus / total
    })
}

/// Removes the cases that `trace` worked on, since they cannot test a skill that was learned from it.
pub fn take_seen_cases(queue: &mut CaseQueue<'_>, development: &[Case], trace: &Trace) -> Vec<Case> {
    let mut transcript = String::new();
    for call in &trace.calls {
        transcript.extend(call.args.as_object().into_iter().flatten().filter_map(|(_, arg)| arg.as_str()));
        transcript += &call.output();
    }
    let cases: Vec<&Case> = queue.remaining_cases().chain(development).collect();
    let seen = leakage::find_quoted_cases(&(transcript + &trace.answer), &cases, true);
    let has_prompt = |case: &Case| case.prompt == trace.prompt.trim();
    let is_unique = cases.iter().filter(|case| has_prompt(case)).count() == 1;
    queue.take_where(|case| {
        case.name == ORIGINAL_CASE || seen.contains(&case.name) || (is_unique && has_prompt(case))
    })
}
