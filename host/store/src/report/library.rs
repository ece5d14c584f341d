//! The installed skills: which are proven, which are used, and what that has saved.

use forge_core::documents::{InstalledSkill, Run, SkillLibrary, SkillUsage, Standing, UsageSummary};
use forge_util::{Result, text};
use serde_json::{Value, json};

use crate::report::numbers::{self, format_integer};
use crate::report::{ReportRenderer, verdict};

/// In display order.
const STANDINGS: [&str; 5] = ["proven", "stale", "harmful", "unproven", "retired"];

struct Row {
    skill: InstalledSkill,
    standing: &'static str,
    run: Option<Run>,
    used: SkillUsage,
    /// None unless the skill is proven.
    calls_saved: Option<f64>,
}

impl ReportRenderer<'_> {
    pub fn render_library(&self, skills: &[InstalledSkill], usage: &UsageSummary) -> Result<String> {
        let library = self.store.read_library()?;
        let get_usage = |name: &str| usage.skills.get(name).copied().unwrap_or_default();
        let rows = skills.iter().map(|skill| self.build_row(skill, &library, get_usage(&skill.name)));
        let mut rows = rows.collect::<Result<Vec<_>>>()?;
        let sort_key = |row: &Row| STANDINGS.iter().position(|standing| *standing == row.standing);
        rows.sort_by_key(|row| (sort_key(row), std::cmp::Reverse(row.used.loaded)));

        let count_rows = |standing: &str| rows.iter().filter(|row| row.standing == standing).count();
        let is_shown = |label: &&str| !["harmful", "retired"].contains(label) || count_rows(label) > 0;
        let tile = |label: &str, value: f64| json!({"label": label, "value": format_integer(value)});
        let shown = STANDINGS.into_iter().filter(is_shown);
        let mut counts: Vec<_> = shown.map(|standing| tile(standing, count_rows(standing) as f64)).collect();
        counts.push(tile("used lately", rows.iter().filter(|row| row.used.loaded > 0).count() as f64));
        counts.push(tile("tool calls saved", rows.iter().filter_map(|row| row.calls_saved).sum()));
        let total = text::format_count(rows.len(), "skill");
        let headline = match rows.len() {
            0 => "No skill is installed yet.".into(),
            _ => format!("A trial speaks for {} of your {total}.", count_rows("proven")),
        };
        let data = json!({
            "at": numbers::format_time(jiff::Timestamp::now()),
            "headline": headline,
            "turns": text::format_count(usage.turns as usize, "turn"),
            "counts": counts,
            "skills": rows.iter().map(build_row_view).collect::<Vec<_>>(),
        });
        self.render("library.html", data)
    }

    fn build_row(&self, skill: &InstalledSkill, library: &SkillLibrary, used: SkillUsage) -> Result<Row> {
        let standing = match skill.standing {
            Standing::Retired => "retired",
            Standing::Harmful => "harmful",
            _ if skill.is_stale() => "stale",
            Standing::Proven => "proven",
            Standing::Unproven | Standing::Edited => "unproven",
        };
        let run = self.find_run(skill.mark.as_ref().and_then(|mark| mark.run.as_deref()))?;
        let proof = run.as_ref().filter(|_| standing == "proven");
        let per_use = proof.map(|run| self.compute_calls_saved(run, library)).transpose()?.flatten();
        let calls_saved = per_use.map(|per_use| per_use * f64::from(used.loaded));
        Ok(Row { skill: skill.clone(), standing, run, used, calls_saved })
    }

    /// Returns the calls saved per use, against no skill. For an update, that arm is in an earlier run.
    fn compute_calls_saved(&self, run: &Run, library: &SkillLibrary) -> Result<Option<f64>> {
        let Some(trial) = run.deciding_trial() else { return Ok(None) };
        let tally = trial.compute_tallies().skill;
        let marks = library.get_versions(&run.skill).iter().rev();
        for id in [Some(&*run.id)].into_iter().chain(marks.map(|mark| mark.run.as_deref())) {
            let earlier = self.find_run(id)?;
            let trial = earlier.as_ref().and_then(Run::deciding_trial);
            if let Some(trial) = trial.filter(|trial| trial.baseline_hash.is_none()) {
                return Ok(Some(trial.compute_tallies().baseline.mean_calls - tally.mean_calls));
            }
        }
        Ok(None)
    }
}

fn build_row_view(row: &Row) -> Value {
    let saved =
        row.calls_saved.map_or_default(|calls| format!(", saving about {} calls", format_integer(calls)));
    let turns = text::format_count(row.used.offered as usize, "turn");
    let usage = match (row.used.offered, row.used.loaded) {
        (0, 0) => "Not offered lately".into(),
        (_, loaded) => format!("Offered in {turns}, and used in {loaded}{saved}"),
    };
    let run = row.run.as_ref().map(|run| {
        let mut view = verdict::build_view(run, Value::Null);
        // The page lists no transcripts, and a large library has many.
        let cases = view.pointer_mut("/trial/cases").and_then(Value::as_array_mut).into_iter().flatten();
        cases.for_each(|case| case["arms"] = Value::Null);
        view
    });
    json!({
        "name": row.skill.name,
        "standing": row.standing,
        "why": row.skill.due.filter(|_| run.is_some()).map(|due| format!("It was {}.", due.label())),
        "use": usage,
        "run": run,
    })
}
