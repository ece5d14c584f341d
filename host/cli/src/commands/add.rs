use forge_app::retrieval::ManagedIndex;
use forge_core::documents::AddStatus;
use forge_core::documents::output::AddOutput;
use forge_core::skill::{Skill, lint};
use forge_retrieve::community::CommunitySource;
use forge_util::{Result, text};

use crate::output::format_table;
use crate::{Context, Exit, Report};

/// Install other people's skills from a directory or a git repository: screened, unproven, overwriting nothing
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if any skill was refused.

Example:\n  skill-forge add https://github.com/anthropics/skills --only webapp-testing")]
pub struct AddArgs {
    /// A directory, or the URL of a git repository
    source: String,
    /// Install only this skill; may be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
}

impl AddArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let redactor = context.build_redactor(&[]);
        let source = CommunitySource::fetch(&self.source)
            .map_err(|error| error.redact(|text| redactor.redact_text(text)))?;
        let find_dangers = |skill: &Skill| {
            let problems = lint::lint(skill, &redactor).into_iter();
            problems.filter(lint::LintProblem::is_dangerous).map(|problem| problem.message).collect()
        };
        let library = ManagedIndex::open(context)?.library;
        let skills = source.install(&self.only, &context.store.skills, &library, find_dangers)?;

        let rows = skills.iter().map(|skill| match &skill.status {
            AddStatus::Added { path, .. } => ["added".into(), skill.name.clone(), path.display().to_string()],
            AddStatus::Exists => {
                ["skipped", &skill.name, "a skill of this name is installed"].map(String::from)
            }
            AddStatus::Refused { reason } => ["refused", &skill.name, reason].map(String::from),
        });
        let added = skills.iter().filter(|skill| matches!(skill.status, AddStatus::Added { .. })).count();
        let any_refused = skills.iter().any(|skill| matches!(skill.status, AddStatus::Refused { .. }));
        let suffix = if added > 0 { ", unproven until `skill-forge gate` has kept them" } else { "" };
        let text =
            format!("{}Added {}{suffix}.", format_table(&[], rows, &[]), text::format_count(added, "skill"));
        Ok(Report::new(text, AddOutput { added, skills }).with_exit_if(any_refused, Exit::Failed))
    }
}
