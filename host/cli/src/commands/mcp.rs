use std::path::{Path, PathBuf};

use forge_util::{IoContext, Result};

use crate::servers::mcp::{self, Agent, Options};
use crate::{CommandError, Context, Report, TrialArgs};

/// Serve tools to find, forge and list skills, over MCP on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claude mcp add skill-forge -- skill-forge mcp --agent claude-code
  codex mcp add skill-forge -- skill-forge mcp --agent codex")]
pub struct McpArgs {
    /// Forge from this agent's transcripts, and copy forged skills to its skills directory
    #[arg(long, value_name = "NAME")]
    agent: Option<AgentName>,
    /// Copy forged skills into this directory [default: the agent's]
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    #[command(flatten)]
    trial: TrialArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum AgentName {
    ClaudeCode,
    Codex,
}

impl McpArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        if self.trial.uses_recording() {
            return Err(CommandError::RecordingInServer.into());
        }
        let (agent, skills) = self.agent.map(|name| name.locate_agent(context)).transpose()?.unzip();
        let directory = std::env::current_dir().reading(Path::new("."))?;
        let export_directory = self.export.or(skills).map(|export| directory.join(export));
        let options = Options { agent, export_directory, directory };
        mcp::serve(context.app.clone(), self.trial.to_settings(), options)?;
        Ok(Report::EMPTY)
    }
}

impl AgentName {
    /// Returns the agent and its personal skills directory.
    fn locate_agent(self, context: &Context) -> Result<(Agent, PathBuf)> {
        let home = context.user_home.as_ref().ok_or(CommandError::NoHomeDirectory)?;
        let resolve = |name, default| context.environment.get(name).map_or(home.join(default), PathBuf::from);
        Ok(match self {
            Self::ClaudeCode => {
                let directory = resolve("CLAUDE_CONFIG_DIR", ".claude");
                (Agent::ClaudeCode(directory.clone()), directory.join("skills"))
            }
            Self::Codex => (Agent::Codex(resolve("CODEX_HOME", ".codex")), home.join(".agents/skills")),
        })
    }
}
