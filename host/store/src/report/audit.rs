//! The audit report: each skill's finding and run.

use std::collections::BTreeMap;

use forge_core::documents::{Audit, AuditFinding, AuditRow};
use forge_util::{Result, text};
use serde_json::{Value, json};

use crate::report::{ReportRenderer, numbers, verdict};

impl ReportRenderer<'_> {
    pub fn render_audit(&self, audit: &Audit) -> Result<String> {
        let mut counts = BTreeMap::<AuditFinding, usize>::new();
        audit.skills.iter().for_each(|row| *counts.entry(row.finding).or_default() += 1);
        let total = text::format_count(audit.skills.len(), "skill");
        let [helps, harms] =
            [AuditFinding::Helps, AuditFinding::Harms].map(|key| counts.get(&key).unwrap_or(&0));
        let mut rows: Vec<_> = audit.skills.iter().collect();
        rows.sort_by_key(|row| (row.finding != AuditFinding::Harms, row.finding));
        let counts = counts.iter().map(|(finding, count)| json!({"label": finding.label(), "value": count}));
        let data = json!({
            "id": audit.id,
            "at": numbers::format_time(audit.at),
            "model": audit.model,
            "spent": numbers::format_spending(&audit.spent),
            "headline": format!("Of {total}, the trials show a gain for {helps} and harm for {harms}."),
            "counts": counts.collect::<Vec<_>>(),
            "skills": rows.into_iter().map(|row| self.build_audit_row(row)).collect::<Result<Vec<_>>>()?,
        });
        self.render("audit.html", data)
    }

    fn build_audit_row(&self, row: &AuditRow) -> Result<Value> {
        let run = self.find_run(row.run.as_deref())?;
        let skill = run.as_ref().map(|run| self.build_skill_view(run)).transpose()?;
        let run = run.zip(skill).map(|(run, skill)| verdict::build_view(&run, skill));
        Ok(json!({"name": row.name, "finding": row.finding, "reason": row.reason, "run": run}))
    }
}
