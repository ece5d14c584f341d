//! The result of a run, and the objections that override a trial's decision.

use forge_core::documents::{Call, CaseKind, DerivationRecord, EpisodeRecord, TrialRecord};
use forge_core::gate::{Decision, Ground, MIN_QUALITY, Verdict};
use forge_core::skill::Skill;
use forge_eval::task::Task;
use forge_generate::derive::ORIGINAL_CASE;
use forge_util::{Hint, Parameter, Result, text};
use regex::Regex;

/// A single workaround may follow from the agent's own mistake in calling the script.
const MIN_WORKAROUNDS: usize = 2;

pub struct RunResult {
    pub decision: Decision,
    pub next: Option<Hint>,
}

impl RunResult {
    pub fn new(ground: Ground, reason: impl Into<String>, next: impl Into<Hint>) -> Self {
        Self { decision: Decision::new(ground, reason.into()), next: Some(next.into()) }
    }
}

/// Returns the result that replaces the decision of `trial`, if there is one.
pub fn find_objection(task: &Task, skill: &Skill, trial: &TrialRecord) -> Result<Option<RunResult>> {
    let Some(record) = DerivationRecord::read(task.directory())? else {
        return Ok(check_workarounds(skill, trial));
    };
    let objection = check_labels(task, record, trial)?.or_else(|| check_original_case(trial));
    Ok(objection.or_else(|| check_workarounds(skill, trial)))
}

/// The keep rule tolerates a few failures, but the user's own request must not be one of them.
fn check_original_case(trial: &TrialRecord) -> Option<RunResult> {
    let original = trial.pairs.iter().find(|pair| pair.case == ORIGINAL_CASE && pair.voided.is_none())?;
    let failure = original
        .skill
        .as_ref()
        .filter(|episode| !episode.passed && trial.decision.verdict == Verdict::Kept)?;
    let reason = format!("it fails the session's own request: {}", failure.reason);
    Some(RunResult::new(Ground::LowQuality, reason, "Fix the skill, and try it again."))
}

/// Labels from a single session may be wrong. A verdict that depends on them stands only if the baseline arm
/// reproduces them: otherwise a skill would be kept for repeating the session's mistake, or discarded for avoiding it.
fn check_labels(task: &Task, record: DerivationRecord, trial: &TrialRecord) -> Result<Option<RunResult>> {
    let baseline = trial.compute_tallies().baseline;
    let depends_on_labels = match trial.decision.ground {
        Ground::PassesMore => true,
        Ground::FewerCalls | Ground::Preferred | Ground::LowQuality => baseline.quality < MIN_QUALITY,
        _ => false,
    };
    if !depends_on_labels || record.is_trusted() || record.is_edited(task.directory())? {
        return Ok(None);
    }
    let (passed, cases) = (baseline.passed, text::format_count(baseline.episodes, "case"));
    let reason = format!(
        "the task's expected results rest on one session's word, and the other arm gave them in only {passed} of {cases}"
    );
    let next = "Derive the task again with a model, or check its results yourself and trust the session.";
    Ok(Some(RunResult::new(Ground::Unconfirmed, reason, Hint::new(next, &[Parameter::Trust]))))
}

/// The trial scores only the result, so an agent that does the work after the skill's script has failed hides that failure.
fn check_workarounds(skill: &Skill, trial: &TrialRecord) -> Option<RunResult> {
    let program = regex::escape(&skill.mount_point());
    let runs_script =
        Regex::new(&format!(r#"(?m)(^|[;&|(]|\b(bash|sh|python3?|node)) *["']?{program}/"#)).ok()?;
    let is_workaround = |episode: &EpisodeRecord| {
        let is_script = |call: &&Call| call.code().is_some_and(|code| runs_script.is_match(code));
        let mut attempts = episode.trace.calls.iter().filter(is_script).peekable();
        let has_failed =
            attempts.peek().is_some() && attempts.all(|call| call.exit_code().is_some_and(|code| code != 0));
        episode.passed && has_failed && episode.trace.calls.last().is_some_and(|call| !is_script(&call))
    };
    // On an error case, a script is right to fail.
    let pairs = trial.pairs.iter().filter(|pair| pair.kind != CaseKind::Error);
    let count = pairs.filter(|pair| pair.skill.as_ref().is_some_and(is_workaround)).count();
    let reason = format!(
        "its script failed on {}, where the agent did the work without it",
        text::format_count(count, "case")
    );
    let is_disqualified = trial.decision.verdict == Verdict::Kept && count >= MIN_WORKAROUNDS;
    is_disqualified
        .then(|| RunResult::new(Ground::LowQuality, reason, "Fix the script, and try the skill again."))
}
