//! A summary in GitHub's Markdown: one row for each skill, then the cases of each.

use std::fmt::Write;

use forge_core::documents::{Run, Tally};
use forge_util::text;

use super::Row;
use crate::output::verdict;

pub fn render_summary(command: &str, rows: &[Row]) -> String {
    let mut page = format!("## skill-forge {command}\n\n");
    page.push_str("| Skill | Result | Passed, without → with | Tool calls | Evidence | Why |\n|---|---|---|---|---|---|\n");
    for Row { skill, result, reason, run, .. } in rows {
        let arms = run.as_ref().and_then(Run::deciding_trial).map(|trial| trial.compute_tallies());
        let format_arms = |format_arm: fn(Tally) -> String| {
            arms.filter(|arms| arms.skill.episodes > 0)
                .map_or_default(|arms| format!("{} → {}", format_arm(arms.baseline), format_arm(arms.skill)))
        };
        let passes = format_arms(|arm| format!("{}/{}", arm.passed, arm.episodes));
        let calls = format_arms(|arm| format!("{:.1}", arm.mean_calls));
        let evidence = run.as_ref().map_or("", |run| run.evidence.label());
        let (skill, reason) = (escape_cell(skill), escape_cell(reason));
        let _ = writeln!(page, "| {skill} | **{result}** | {passes} | {calls} | {evidence} | {reason} |");
    }
    for run in rows.iter().filter_map(|row| row.run.as_ref()) {
        let details =
            text::escape_control_characters(&(verdict::format_run(run) + &verdict::format_cases(run)));
        let fence = text::create_code_fence(&details);
        // A skill's name is only letters, digits and `._-`, so it needs no escaping.
        let _ = write!(page, "\n<details><summary>{}</summary>\n\n{fence}text\n", run.skill);
        let _ = write!(page, "{}\n{fence}\n\n</details>\n", details.trim_end());
    }
    page
}

/// Escapes markup and autolinks in `text`, for a table cell.
fn escape_cell(text: &str) -> String {
    let mut escaped = String::new();
    for character in text::to_single_line(text).chars() {
        escaped.extend(r"\`*_[]<>|~&$@".contains(character).then_some('\\'));
        escaped.push(character);
    }
    escaped.replace("://", r"\://").replace("www.", r"www\.")
}
