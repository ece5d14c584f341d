//! Formats a run's verdict.

use std::fmt::Write;

use forge_app::Outcome;
use forge_core::Arms;
use forge_core::documents::output::{NoRunOutput, PublicationOutput, VerdictOutput};
use forge_core::documents::{
    Budget, DraftRecord, EpisodeRecord, PairRecord, Run, Spending, Tally, TrialRecord,
};
use forge_core::gate::Ground;
use forge_util::{Error, ErrorKind, Result, text};

use super::{Report, format_table, session};

/// `published` is `None` if the caller reports the automatic targets itself.
pub fn build_report(outcome: &Outcome, published: Option<Vec<PublicationOutput>>) -> Report {
    let Outcome { run, saved, draft } = outcome;
    let mut text =
        format!("\n{}{}", format_run(run), session::format_summary(run, saved.as_ref().or(draft.as_ref())));
    if let Some(saved) = saved {
        let _ = writeln!(text, "  Saved to {}", saved.display());
    }
    if let Some(draft) = draft {
        let _ = writeln!(text, "  Nothing was installed. The draft is in {}", draft.display());
    }
    let _ = writeln!(text, "  Each case: skill-forge show {}", run.id);
    let _ = writeln!(text, "  As a page: skill-forge report {} --out report.html", run.id);
    let document = VerdictOutput { run: run.into(), saved, draft, published };
    Report::new(text, document).with_exit(run.decision.verdict)
}

/// Converts an error that occurred before a run existed into a verdict. An input error stays an error.
pub fn build_error_report(error: Error, budget: Budget, spending: Spending) -> Result<Report> {
    if error.kind() == ErrorKind::Input {
        return Err(error);
    }
    let ground =
        if budget.find_exceeded_limit(&spending).is_some() { Ground::OverBudget } else { Ground::Fault };
    let (error, verdict, model_calls) = (&super::print_error(&error), ground.verdict(), spending.model_calls);
    let document =
        NoRunOutput { error, verdict, ground, reason: &error.error, run: None, episodes: 0, model_calls };
    Ok(Report::new("", document).with_exit(verdict))
}

pub fn format_run(run: &Run) -> String {
    let verdict = run.decision.verdict.to_string().to_uppercase();
    let mut text = format!("{verdict}  {}: {}\n", run.skill, text::to_single_line(&run.decision.reason));
    if let Some(next) = &run.next {
        let _ = writeln!(text, "{next}");
    }
    if let Some(trial) = run.deciding_trial().filter(|trial| trial.compute_tallies().skill.episodes > 0) {
        let _ = write!(text, "\n{}", format_arms(trial));
        let mut episodes = trial.pairs.iter().filter_map(|pair| Some((&pair.case, pair.skill.as_ref()?)));
        if let Some((case, episode)) = episodes.find(|(_, episode)| !episode.passed) {
            let failure =
                format!("Its first failure, {case}: {}", text::truncate_middle(&episode.reason, 200));
            let _ = writeln!(text, "\n  {}", text::to_single_line(&failure));
        }
        let voided_count = trial.pairs.iter().filter(|pair| pair.voided.is_some()).count();
        if voided_count > 0 {
            let cases = text::format_count(voided_count, "case");
            let _ = writeln!(text, "  {cases} could not be scored, and counted for neither arm.");
        }
    }
    let (task, evidence) = (text::to_single_line(&run.task.name), run.evidence.label());
    let _ = writeln!(text, "\n  Task {task}, {evidence}, in the {} sandbox", run.sandbox);
    text += &format_model_line(&run.model, run.replayed, &run.spent);
    if let Some(use_count) = run.compute_break_even() {
        let uses = text::format_count(use_count as usize, "use");
        let _ = writeln!(text, "  It repays those tokens after {uses}");
    }
    text
}

/// Returns a table of both arms' results on each case or, if no case ran, the drafts' problems.
pub fn format_cases(run: &Run) -> String {
    let Some(trial) = run.deciding_trial().filter(|trial| !trial.pairs.is_empty()) else {
        let mut text = String::new();
        for DraftRecord { origin, problems, .. } in &run.drafts {
            let problems = problems.iter().map(|problem| text::to_single_line(problem));
            text.extend(problems.map(|problem| format!("  {origin} draft: {problem}\n")));
        }
        return text;
    };
    let build_row = |pair: &PairRecord| {
        let failure = [&pair.skill, &pair.baseline].into_iter().flatten().find(|episode| !episode.passed);
        let reason = match (&pair.voided, failure, &pair.comparison) {
            (Some(reason), ..) => format!("not scored: {reason}"),
            (None, Some(episode), _) => episode.reason.clone(),
            (None, None, Some(judgment)) => format!("{}: {}", judgment.preference.label(), judgment.reason),
            (None, None, None) => String::new(),
        };
        let [baseline, skill] = [&pair.baseline, &pair.skill]
            .map(|episode| if pair.voided.is_some() { "-".into() } else { format_episode(episode.as_ref()) });
        [pair.case.clone(), pair.kind.name().into(), baseline, skill, reason.chars().take(100).collect()]
    };
    let header = ["case", "kind", "without", "with", "why"];
    format!("\n{}\n", format_table(&header, trial.pairs.iter().map(build_row), &[]))
}

fn format_arms(trial: &TrialRecord) -> String {
    let build_row = |label: &str, Tally { passed, episodes, mean_calls, mean_tokens, .. }| {
        let percentage = format!("{:.0}%", 100.0 * passed as f64 / episodes.max(1) as f64);
        let (calls, tokens) = (format!("{mean_calls:.1}"), format!("{mean_tokens:.0}"));
        [label.to_owned(), format!("{passed} of {episodes}"), percentage, calls, tokens]
    };
    let Arms { baseline, skill } = trial.compute_tallies();
    let baseline_label = if trial.baseline_hash.is_some() { "installed" } else { "no skill" };
    let rows = [build_row(baseline_label, baseline), build_row("this skill", skill)];
    format_table(&["", "passed", "", "tool calls", "tokens"], rows, &[1, 2, 3, 4])
}

pub fn format_episode(episode: Option<&EpisodeRecord>) -> String {
    let Some(episode) = episode else { return "not needed".into() };
    let status = if episode.passed { "pass" } else { "FAIL" };
    format!("{status}, {}", text::format_count(episode.calls as usize, "call"))
}

pub fn format_model_line(model: &str, is_replayed: bool, spending: &Spending) -> String {
    let source = if is_replayed { ", replayed from a recording" } else { "" };
    format!("  Model {model}{source}: {}\n", format_spending(spending))
}

pub fn format_spending(&Spending { model_calls, tokens, tokens_estimated, cost }: &Spending) -> String {
    let qualifier = if tokens_estimated { "about " } else { "" };
    let cost = match cost {
        _ if tokens == 0 => String::new(),
        Some(cost) => format!(", ${cost:.4}"),
        None => ", price unknown".into(),
    };
    format!("{}, {qualifier}{tokens} tokens{cost}", text::format_count(model_calls as usize, "call"))
}
