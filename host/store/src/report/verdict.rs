//! The report of one run: its verdict, both arms, the test statistics and every case.

use forge_core::documents::{Comparison, EpisodeRecord, PairRecord, Run, Tally, TrialRecord};
use forge_core::gate::{KeepRule, Preference, Stage, TrajectoryPoint};
use forge_util::{Result, text};
use serde_json::{Value, json};

use crate::report::numbers::{self, format_integer, format_percent, to_percent};
use crate::report::{ReportRenderer, skill, transcript};

impl ReportRenderer<'_> {
    pub fn render_verdict(&self, run: &Run) -> Result<String> {
        self.render("verdict.html", json!({"run": build_view(run, self.build_skill_view(run)?)}))
    }
}

pub fn build_view(run: &Run, skill: Value) -> Value {
    let trial = run.deciding_trial().filter(|trial| !trial.pairs.is_empty());
    let drafts = run.drafts.iter().map(|draft| {
        let problems: Vec<_> =
            draft.problems.iter().map(|problem| text::truncate_middle(problem, 600)).collect();
        json!({"hash": skill::shorten_hash(&draft.hash), "origin": draft.origin, "problems": problems})
    });
    json!({
        "id": run.id,
        "at": numbers::format_time(run.at),
        "name": run.skill,
        "hash": run.hash.as_deref().map(skill::shorten_hash),
        "verdict": run.decision.verdict,
        "reason": run.decision.reason,
        "next": run.next,
        "model": run.model,
        "replayed": run.replayed,
        "task": run.task.name,
        "evidence": run.evidence.label(),
        "sandbox": run.sandbox,
        "spent": numbers::format_spending(&run.spent),
        "repaid_after": run.compute_break_even().map(|uses| text::format_count(uses as usize, "use")),
        "reused": run.episodes().filter(|episode| episode.reused).count(),
        "drafts": drafts.collect::<Vec<_>>(),
        "trial": trial.map(build_trial_view),
        "skill": skill,
    })
}

fn build_trial_view(trial: &TrialRecord) -> Value {
    let baseline_label = if trial.baseline_hash.is_some() { "Installed version" } else { "No skill" };
    let skill_label = "With the skill";
    let max_calls = trial.pairs.iter().flat_map(PairRecord::episodes).map(|episode| episode.calls).max();
    let build_bar = |episode: &EpisodeRecord| {
        let height = to_percent(episode.calls.into(), 0.0, max_calls.unwrap_or(0).into());
        json!({"height": height, "calls": episode.calls, "passed": episode.passed})
    };
    let cases = trial.pairs.iter().map(|pair| {
        let arms = [(baseline_label, pair.baseline.as_ref()), (skill_label, pair.skill.as_ref())];
        json!({
            "name": pair.case,
            "kind": pair.kind.name(),
            "voided": pair.voided,
            "judged": pair.comparison.as_ref().map(describe_comparison),
            "prompt": pair.episodes().next().map(|episode| text::truncate_middle(&episode.trace.prompt, 4000)),
            "bars": arms.map(|(_, episode)| episode.map(build_bar)),
            "arms": arms.map(|(label, episode)| transcript::build_view(label, episode)),
        })
    });
    let tallies = trial.compute_tallies();
    json!({
        "labels": [baseline_label, skill_label],
        "tiles": (tallies.skill.episodes > 0).then(|| build_tiles(tallies)),
        "cases": cases.collect::<Vec<_>>(),
        "confirmed": trial.pairs.iter().any(|pair| pair.stage == Stage::Confirm),
        "trajectory": plot_trajectory(trial),
        "false_keep_rate": format!("{:.1}%", 100.0 * trial.false_keep_rate),
    })
}

fn describe_comparison(comparison: &Comparison) -> String {
    let choice = match comparison.preference {
        Preference::Skill => "preferred the work with the skill",
        Preference::Baseline => "preferred the other arm's work",
        Preference::LongerBaseline => "preferred the other arm's work, perhaps for its length",
        Preference::Tie => "found the two as good",
        Preference::Undecided => "gave no steady answer",
    };
    format!("The judge, a model, {choice}. {}", text::truncate_middle(&comparison.reason, 2000))
}

fn build_tiles(tallies: forge_core::Arms<Tally>) -> [Value; 3] {
    let tallies = [tallies.baseline, tallies.skill];
    let tile = |title: &str, value: fn(&Tally) -> f64, format: &dyn Fn(&Tally) -> String, min_scale: f64| {
        let scale = tallies.iter().map(value).fold(min_scale, f64::max);
        let bars = tallies.map(|tally| {
            let text = if tally.episodes == 0 { "not run".into() } else { format(&tally) };
            json!({"width": to_percent(value(&tally), 0.0, scale), "text": text})
        });
        json!({"title": title, "bars": bars})
    };
    let success = |arm: &Tally| arm.passed as f64 / arm.episodes.max(1) as f64;
    let passed =
        |arm: &Tally| format!("{} ({} of {})", format_percent(success(arm)), arm.passed, arm.episodes);
    [
        tile("Cases passed", success, &passed, 1.0),
        tile("Tool calls a case", |arm| arm.mean_calls, &|arm| format!("{:.1}", arm.mean_calls), 0.0),
        tile("Tokens a case", |arm| arm.mean_tokens, &|arm| format_integer(arm.mean_tokens), 0.0),
    ]
}

/// Plots both test statistics on one scale: 0 is the initial value, and 1 is the threshold to keep.
fn plot_trajectory(trial: &TrialRecord) -> Value {
    let scored: Vec<_> = trial.pairs.iter().filter_map(PairRecord::to_scored_pair).collect();
    if scored.is_empty() {
        return Value::Null;
    }
    let steps =
        KeepRule { false_keep_rate: trial.false_keep_rate, kind_count: 1 }.compute_trajectory(&scored);
    let values = || steps.iter().flat_map(|step| [step.gain, step.non_inferiority]);
    let (min, max) = (values().fold(0.0, f64::min) - 0.1, values().fold(1.0, f64::max) + 0.15);
    let height = |value: f64| to_percent(-value, -max, -min);
    let line = |value: fn(&TrajectoryPoint) -> f64| {
        let x = |case_count: usize| to_percent(case_count as f64, 0.0, scored.len() as f64);
        let format_point = |(index, step)| format!("{},{}", x(index), height(value(step)));
        steps.iter().enumerate().map(format_point).collect::<Vec<_>>().join(" ")
    };
    json!({
        "cases": scored.len(),
        "gain": line(|step| step.gain),
        "harmless": line(|step| step.non_inferiority),
        "start": height(0.0),
        "needed": height(1.0),
    })
}
