//! Formats `/forge-status` as short lines that any chat can display.

use std::collections::BTreeSet;
use std::sync::Arc;

use forge_app::App;
use forge_app::jobs::Job;
use forge_app::status::get_status;
use forge_core::documents::hermes::Speaker;
use forge_core::skill::Skill;
use forge_util::{Result, text};

use super::DraftStore;
use super::drafts::load_version;

const MAX_SKILLS: usize = 30;
const MAX_EVENTS: usize = 8;
const MAX_DIFF_BYTES: usize = 3000;

pub struct StatusReporter {
    pub app: &'static App,
    pub library: &'static super::library::LibraryService,
    pub draft_store: &'static DraftStore,
}

impl StatusReporter {
    pub fn format_status(&self, viewer: &Speaker, jobs: &[Arc<Job>]) -> Result<String> {
        let (status, drafts) = (get_status(self.app, MAX_EVENTS)?, self.draft_store.list_pending(viewer)?);
        let skill_lines = status.skills.iter().take(MAX_SKILLS).map(|skill| {
            let evidence = skill.evidence.map(|evidence| format!(", {}", evidence.label()));
            format!("{}: {}{}", skill.name, skill.format_standing(), evidence.unwrap_or_default())
        });
        let omitted = status.skills.len().saturating_sub(MAX_SKILLS);
        let overflow = (omitted > 0).then(|| format!("and {omitted} more: `skill-forge status` lists them"));
        let draft_lines = drafts.iter().map(|draft| match (&draft.by_hermes, &draft.original) {
            (Some(_), None) => format!("{}: written by Hermes, not tried", draft.name),
            (Some(_), Some(_)) => format!("{}: edited by Hermes, not tried", draft.name),
            (None, _) => format!("{}: tried, and not kept", draft.name),
        });

        // An entry's reason can quote a user's files, and a draft's name is private too.
        let skill_names = status.skills.iter().map(|skill| &skill.name);
        let visible: BTreeSet<_> = skill_names.chain(drafts.iter().map(|draft| &draft.name)).collect();
        let is_visible = |name: &String| viewer.is_local() || visible.contains(name);
        let ledger_lines = status.ledger.iter().filter(|entry| is_visible(&entry.skill)).map(|entry| {
            let event = serde_json::json!(entry.event).as_str().unwrap_or_default().replace('_', " ");
            format!("{} {}: {event}", entry.at.strftime("%Y-%m-%d %H:%M UTC"), entry.skill)
        });

        let job_lines = jobs.iter().map(|job| format!("{}: {}", job.name, job.describe_step()));
        let drafts_title = "Waiting drafts (/forge-status, /forge, /forge-accept or /forge-reject <name>)";
        let sections = [
            format_section("Forging now", job_lines),
            format_section("Forged skills", skill_lines.chain(overflow))
                .or(Some("No forged skills yet. After a task, send /forge <name>.".into())),
            format_section(drafts_title, draft_lines),
            format_section("Ledger", ledger_lines),
        ];
        Ok(sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
    }

    /// Returns the diff that accepting the draft would apply.
    pub fn format_draft(&self, viewer: &Speaker, name: &str) -> Result<String> {
        let (_, version) = self.draft_store.get_pending(viewer, name)?;
        let diff = format_diff(self.library.find_skill(name)?.0.as_ref(), &load_version(&version)?);
        let (fence, diff) = (text::create_code_fence(&diff), text::truncate_middle(&diff, MAX_DIFF_BYTES));
        Ok(format!("The draft {name} is in {}\n{fence}diff\n{diff}{fence}", version.copy.display()))
    }
}

fn format_section(title: &str, lines: impl Iterator<Item = String>) -> Option<String> {
    let lines: String = lines.map(|line| format!("\n- {}", text::to_single_line(&line))).collect();
    (!lines.is_empty()).then(|| format!("{title}{lines}"))
}

fn format_diff(before: Option<&Skill>, after: &Skill) -> String {
    let files = before.into_iter().chain([after]).flat_map(|skill| skill.files.files());
    let diffs = files.map(|(path, _)| path).collect::<BTreeSet<_>>().into_iter().map(|path| {
        let contents = [before.and_then(|skill| skill.files.file(path)), after.files.file(path)];
        let [old, new] = contents.map(|bytes| String::from_utf8_lossy(bytes.unwrap_or_default()));
        let name = path.to_string_lossy();
        similar::TextDiff::from_lines(&*old, &*new).unified_diff().header(&name, &name).to_string()
    });
    diffs.collect()
}
