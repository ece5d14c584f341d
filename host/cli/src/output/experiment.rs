//! Formats an experiment's results.

use std::fmt::Write;

use forge_core::documents::output::BenchOutput;
use forge_core::documents::{ArmSummary, Experiment, SavePolicy, TaskStudy};
use forge_store::report::{Metric, format_headline};
use forge_util::text;

use super::{Exit, Report, format_table, verdict};

pub fn build_report(experiment: &Experiment) -> Report {
    let Experiment { arms, tasks, unscored, .. } = experiment;
    let mut text = format!("\n{}\n", format_headline(experiment));
    if !arms.is_empty() {
        let (metrics, tasks) = (format_metrics(arms), format_tasks(arms, tasks));
        let _ = write!(text, "\n{metrics}  In brackets: 95% intervals.\n\n{tasks}");
    }
    let voided_count = tasks.iter().flat_map(|task| &task.cases).filter(|case| case.voided.is_some()).count();
    if voided_count > 0 {
        let cases = text::format_count(voided_count, "case");
        let _ = writeln!(text, "  {cases} could not be scored, and counted for no arm.");
    }
    for (task, reason) in unscored {
        let _ = writeln!(text, "  Not scored: {}", text::to_single_line(&format!("{task}: {reason}")));
    }
    text.push('\n');
    for source in forge_store::report::describe_sources(experiment) {
        let _ = writeln!(text, "  {source}");
    }
    text += &verdict::format_model_line(&experiment.model, experiment.replayed, &experiment.spent);
    let _ = writeln!(text, "  The whole of it: skill-forge report {} --out bench.html", experiment.id);
    let is_incomplete = !unscored.is_empty() || arms.is_empty();
    if is_incomplete {
        text += "  Run it again to go on: finished episodes are not paid for twice.\n";
    }
    Report::new(text, BenchOutput::from(experiment)).with_exit_if(is_incomplete, Exit::CouldNotRun)
}

fn format_metrics(arms: &[ArmSummary]) -> String {
    let build_row = |label: &str, cells: Vec<String>| [vec![label.to_owned()], cells].concat();
    let mut rows = vec![build_row("", arms.iter().map(|arm| arm.arm.label().into()).collect())];
    for metric in Metric::ALL {
        let cells = arms.iter().map(|arm| {
            let interval = metric.get_estimate(arm)?;
            let [value, low, high] =
                [interval.value, interval.low, interval.high].map(|value| metric.format_value(value));
            Some(format!("{value} ({low} to {high})"))
        });
        rows.extend(cells.collect::<Option<_>>().map(|cells| build_row(metric.label(), cells)));
    }
    rows.push(build_row("skills saved", arms.iter().map(|arm| arm.saved.len().to_string()).collect()));
    format_table(&[], rows, &[])
}

fn format_tasks(arms: &[ArmSummary], tasks: &[TaskStudy]) -> String {
    let format_cell = |task: &TaskStudy, policy: SavePolicy| {
        let episodes = task.episodes(policy);
        let pass_count = episodes.iter().filter(|episode| episode.passed).count();
        let marker = if task.saved.contains_key(&policy) { " *" } else { "" };
        format!("{pass_count} of {}{marker}", episodes.len())
    };
    let rows = tasks.iter().map(|task| {
        let cells = arms.iter().map(|arm| format_cell(task, arm.arm)).collect();
        let verdict = format!("{}, {}", task.gate.decision.verdict, task.gate.evidence.label());
        [vec![task.name.clone()], cells, vec![verdict]].concat()
    });
    let header = [vec!["cases passed"], arms.iter().map(|arm| arm.arm.label()).collect(), vec!["verdict"]];
    format_table(&header.concat(), rows, &[])
        + "  * The arm saved a skill. Without one, it shares the episodes of the no-skill arm.\n"
}
