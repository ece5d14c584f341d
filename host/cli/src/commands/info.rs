use std::cmp::Reverse;
use std::fmt::Write;

use forge_app::retrieval::{ManagedIndex, open_usage_log};
use forge_core::documents::UsageSummary;
use forge_core::documents::output::InfoOutput;
use forge_util::{Result, text};

use crate::output::format_table;
use crate::{Context, Report};

const MAX_USAGE_ROWS: usize = 15;

/// Show what is indexed, what was left out, and how the offered skills were used
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge info --json")]
pub struct InfoArgs;

impl InfoArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let ManagedIndex { library, sources, .. } = ManagedIndex::open(context)?;
        let directories = [sources.agent_directories, sources.other_directories].concat();
        let problems: Vec<_> = library.problems().collect();
        let usage = &library.history.usage;

        let mut text = format!("{} indexed, from:\n", text::format_count(library.skill_count(), "skill"));
        for path in directories.iter().chain(&sources.trees) {
            let _ = writeln!(text, "  {}{}", path.display(), if path.exists() { "" } else { " (missing)" });
        }
        if !problems.is_empty() {
            let rows = problems.iter().map(|problem| [problem.cause.clone()]);
            let _ = write!(text, "\nLeft out:\n{}", format_table(&[], rows, &[]));
        }
        let turns = text::format_count(usage.turns as usize, "recent turn");
        let _ = writeln!(text, "\nSkills were offered in {} of {turns}.", usage.answered);
        text.extend((!usage.skills.is_empty()).then(|| format_usage(usage)));
        let directories = directories.iter().map(|directory| directory.to_string_lossy()).collect();
        let (skills, trees) = (library.skill_count(), &sources.trees);
        let usage_log = open_usage_log(context).path.display().to_string();
        Ok(Report::new(text, InfoOutput { skills, directories, trees, problems, usage, usage_log }))
    }
}

fn format_usage(usage: &UsageSummary) -> String {
    let mut skills: Vec<_> = usage.skills.iter().collect();
    skills.sort_by_key(|(_, counts)| Reverse((counts.loaded, counts.offered)));
    let rows = skills.into_iter().take(MAX_USAGE_ROWS).map(|(name, counts)| {
        let counts = [counts.offered, counts.loaded, counts.succeeded, counts.failed];
        [name.clone()].into_iter().chain(counts.map(|count| count.to_string())).collect::<Vec<_>>()
    });
    format_table(&["skill", "offered", "loaded", "succeeded", "failed"], rows, &[1, 2, 3, 4])
}
