use std::path::Path;

use forge_core::documents::output::{AcceptOutput, RejectOutput};
use forge_core::skill::Skill;
use forge_util::Result;

use crate::{Context, Report};

/// Install a draft that no trial has kept. It is marked unproven
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  skill-forge accept csv-totals\n  skill-forge accept ./my-skill")]
pub struct AcceptArgs {
    /// The name of a pending draft, or a path with a slash in it to a skill's directory
    skill: String,
}

/// Drop a pending draft
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge reject csv-totals")]
pub struct RejectArgs {
    /// The draft's name
    name: String,
}

impl AcceptArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let skill = match self.skill.contains('/') || self.skill == "." {
            true => Skill::load(Path::new(&self.skill), &[])?,
            false => context.store.read_draft(&self.skill)?,
        };
        let path = context.with_skill_manager(|manager| manager.install_skill(&skill))?;
        let (name, hash) = (&skill.name, skill.hash());
        let standing = context.store.read_library()?.find_version(name, &hash).map(|mark| mark.standing);
        let label = standing.map_or_default(|standing| standing.to_string());
        let mut text = format!("Installed {name} at {}, marked {label}.\n", path.display());
        text += &format!("`skill-forge audit {name}` tries it, and `skill-forge retire {name}` removes it.");
        Ok(Report::new(text, AcceptOutput { skill: name, path, hash, standing }))
    }
}

impl RejectArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let skill = &self.name;
        context.store.reject_draft(skill)?;
        Ok(Report::new(format!("The draft of {skill} no longer waits."), RejectOutput { skill }))
    }
}
