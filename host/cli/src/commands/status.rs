use std::fmt::Write;

use forge_core::documents::output::StatusOutput;
use forge_core::documents::{EvidenceKind, LedgerEntry, RetestReason};
use forge_util::{Result, text};

use crate::output::format_table;
use crate::{Context, Report};

/// List the forged skills, the drafts that were not kept, and the latest events
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge status --last 50")]
pub struct StatusArgs {
    /// The number of ledger events to show
    #[arg(long, value_name = "N", default_value_t = forge_app::status::DEFAULT_EVENT_COUNT)]
    last: usize,
}

impl StatusArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let (store, status) = (&context.store, forge_app::status::get_status(context, self.last)?);
        let StatusOutput { skills, stale, drafts, ledger, .. } = &status;
        let rows = skills.iter().map(|skill| {
            let (model, run) = (skill.model.as_deref().unwrap_or(""), skill.run.as_deref().unwrap_or(""));
            let evidence = skill.evidence.map_or("", EvidenceKind::label);
            [&skill.name, &skill.format_standing(), model, run, evidence].map(String::from)
        });
        let (skills_path, forged_path) = (store.skills.display(), store.forged_directory());
        let mut text = match skills.is_empty() {
            true => format!("No forged skills in {skills_path} yet. `skill-forge forge` makes one.\n"),
            false => format!("Forged skills in {}\n{}", forged_path.display(), format_table(&[], rows, &[])),
        };
        let format_stale = |is_outdated: bool| {
            let skills =
                stale.iter().filter(|skill| (skill.due == Some(RetestReason::Outdated)) == is_outdated);
            format_table(
                &[],
                skills.map(|skill| {
                    [skill.name.as_str(), skill.due.map_or("", RetestReason::label)].map(String::from)
                }),
                &[],
            )
        };
        let drafts = drafts.iter().map(|draft| [draft.name.clone(), draft.path.display().to_string()]);
        let drafts = format_table(&[], drafts, &[]);
        for (heading, table) in [
            ("Proofs that are out of date (`skill-forge audit` tries them again)", format_stale(false)),
            (
                "Stale skills, which are not inlined until `skill-forge forge NAME` replaces them",
                format_stale(true),
            ),
            ("Drafts that were not kept (`skill-forge accept NAME` installs one, unproven)", drafts),
            ("Latest events", format_ledger(ledger)),
        ] {
            if !table.is_empty() {
                let _ = write!(text, "\n{heading}\n{table}");
            }
        }
        Ok(Report::new(text, status))
    }
}

pub fn format_ledger(ledger: &[LedgerEntry]) -> String {
    let rows = ledger.iter().map(|entry| {
        let event = serde_json::json!(entry.event).as_str().unwrap_or_default().replace('_', " ");
        let mut reason: String = text::to_single_line(&entry.reason).chars().take(90).collect();
        reason.extend(entry.evidence.map(|evidence| format!(" [{}]", evidence.label())));
        [entry.at.strftime("%Y-%m-%d %H:%M UTC").to_string(), entry.skill.clone(), event, reason]
    });
    format_table(&[], rows, &[])
}
