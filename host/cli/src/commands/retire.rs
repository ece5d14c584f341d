use forge_core::documents::Standing;
use forge_core::documents::output::{RetireOutput, RollbackOutput};
use forge_util::Result;

use crate::{Context, Report};

/// Stop offering a skill. One that we forged also leaves the skills directory
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge retire csv-totals")]
pub struct RetireArgs {
    /// An installed skill's name, or its directory
    skill: String,
}

impl RetireArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let result = context.with_skill_manager(|manager| manager.retire(&self.skill))?;
        let (skill, path, removed) = (&result.skill.name, result.directory.display(), result.removed);
        let detail = if removed {
            "It has left the skills directory, and a copy is kept.".to_owned()
        } else {
            format!("Its files in {path} are not ours to remove, so the agent's own list still shows it.")
        };
        let text = format!("Retired {skill}. {detail}\n`skill-forge rollback {skill}` undoes this.");
        Ok(Report::new(text, RetireOutput { skill, path: result.directory, removed }))
    }
}

/// Restore a forged skill's earlier version, or undo `retire`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge rollback csv-totals")]
pub struct RollbackArgs {
    /// The skill's name
    name: String,
}

impl RollbackArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let skill = context.with_skill_manager(|manager| manager.roll_back(&self.name))?;
        let (skill, hash, library) = (&skill.name, skill.hash(), context.store.read_library()?);
        let standing = library.find_version(skill, &hash).map_or(Standing::Unproven, |mark| mark.standing);
        let text = format!("{skill} is back at version {hash:.8}, marked {standing}.");
        Ok(Report::new(text, RollbackOutput { skill, hash, standing }))
    }
}
