use clap::CommandFactory;
use clap_complete::Shell;
use forge_core::documents::output::CompletionsOutput;
use forge_util::Result;

use crate::{Cli, Context, Report};

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(skill-forge completions bash)")]
pub struct CompletionsArgs {
    shell: Shell,
}

impl CompletionsArgs {
    pub fn run(self, _: &Context) -> Result<Report> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "skill-forge", &mut script);
        let script = String::from_utf8_lossy(&script);
        Ok(Report::new(&*script, CompletionsOutput { script: &script }))
    }
}
