use std::fmt::Write;

use forge_core::documents::output::LintOutput;
use forge_util::{Result, text};

use crate::{Context, Exit, Report};

/// Check skills for format errors, secrets and injected instructions. It calls no model
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  skill-forge lint\n  skill-forge lint csv-totals ./my-skills --strict")]
pub struct LintArgs {
    /// Names of installed skills, or directories that hold skills [default: the one here, else all installed]
    skills: Vec<String>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

impl LintArgs {
    pub fn run(mut self, context: &Context) -> Result<Report> {
        if self.skills.is_empty() && forge_core::skill::Skill::find_document(".".as_ref()).is_ok() {
            self.skills.push(".".into());
        }
        let skills = context.with_skill_manager(|manager| manager.lint(&self.skills))?;
        let (mut text, mut errors, mut warnings) = (String::new(), 0, 0);
        for skill in skills.iter().filter(|skill| !(skill.errors.is_empty() && skill.warnings.is_empty())) {
            let _ = writeln!(text, "{}", text::to_single_line(&skill.directory.to_string_lossy()));
            for (label, problems) in [("error", &skill.errors), ("warning", &skill.warnings)] {
                for problem in problems {
                    let _ = writeln!(text, "  {label}: {}", text::to_single_line(&problem.message));
                }
            }
            (errors, warnings) = (errors + skill.errors.len(), warnings + skill.warnings.len());
        }
        let (error_count, warning_count) =
            (text::format_count(errors, "error"), text::format_count(warnings, "warning"));
        let _ = write!(text, "{}: {error_count}, {warning_count}", text::format_count(skills.len(), "skill"));
        let passed = errors == 0 && !(self.strict && warnings > 0);
        let exit = if passed { Exit::Passed } else { Exit::Failed };
        Ok(Report::new(text, LintOutput { passed, errors, warnings, skills }).with_exit(exit))
    }
}
