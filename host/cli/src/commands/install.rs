use std::path::Path;

use forge_core::documents::hermes::{DailyBudget, Settings, SkillList, WritePolicy};
use forge_core::documents::output::{InstallOutput, UninstallOutput};
use forge_util::{IoContext, Result, text};

use crate::servers::hermes::{StateDirectory, install};
use crate::{Context, Report, output};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Agent {
    Hermes,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum WritesFlag {
    /// Until a trial keeps them or you accept them
    Hold,
    /// Install those that pass the free screens, marked unproven
    Admit,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SkillListFlag {
    /// Every skill, as Hermes lists them
    Full,
    /// None; each turn is offered those that fit it
    Retrieval,
}

/// Install and enable the Hermes plugin, or upgrade it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skill-forge install hermes
  skill-forge install hermes --writes admit --daily-calls 300")]
pub struct InstallArgs {
    agent: Agent,
    /// What becomes of skills that Hermes writes unasked [default: hold]
    #[arg(long, value_name = "HOW")]
    writes: Option<WritesFlag>,
    /// What the system prompt lists [default: full]
    #[arg(long, value_name = "WHAT")]
    skill_list: Option<SkillListFlag>,
    /// Try held skills unasked, within this many model calls a day; 0 turns that off
    #[arg(long, value_name = "N")]
    daily_calls: Option<u64>,
}

/// Disable and remove the Hermes plugin; skills, drafts and settings stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge uninstall hermes")]
pub struct UninstallArgs {
    agent: Agent,
}

impl InstallArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let (Agent::Hermes, home, hermes) = (self.agent, &context.store.home, &context.hermes_home);
        let (previous, is_first_install) = (Settings::read(home)?, !Settings::path(home).exists());
        let mut settings = previous.clone();
        let should_ask = is_first_install && !context.json;
        settings.writes = match self.writes.or_else(|| should_ask.then(ask_write_policy)?) {
            Some(WritesFlag::Hold) => WritePolicy::Hold,
            Some(WritesFlag::Admit) => WritePolicy::Admit,
            None => previous.writes,
        };
        settings.skill_list = match self.skill_list {
            Some(SkillListFlag::Full) => SkillList::Full,
            Some(SkillListFlag::Retrieval) => SkillList::Retrieval,
            None => previous.skill_list,
        };
        match self.daily_calls {
            Some(0) => settings.daily_budget = DailyBudget::default(),
            Some(calls) => settings.daily_budget.calls = Some(calls),
            None => {}
        }
        install::install_plugin(hermes, &std::env::current_exe().reading(Path::new("this program"))?, home)?;
        if is_first_install || settings != previous {
            settings.write(home)?;
        }
        let text = format_summary(context, &settings);
        let (plugin, sessions) =
            (install::get_plugin_directory(hermes), StateDirectory::new(home).sessions_directory());
        let (snapshots, settings_file) = (home.join("snapshots"), Settings::path(home));
        Ok(Report::new(text, InstallOutput { plugin, sessions, snapshots, settings_file, settings }))
    }
}

fn format_summary(context: &Context, settings: &Settings) -> String {
    let home = &context.store.home;
    let abbreviate = |path: &Path| {
        let relative = context.user_home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        relative.map_or(path.display().to_string(), |relative| format!("~/{}", relative.display()))
    };
    let recorded_data = [
        [
            "your messages, tool calls and their results".into(),
            abbreviate(&StateDirectory::new(home).sessions_directory()),
        ],
        ["the working directory, before and after a task".into(), abbreviate(&home.join("snapshots"))],
    ];
    let writes = match settings.writes {
        WritePolicy::Hold => {
            "held until you try or accept them (--writes admit installs them, marked unproven)"
        }
        WritePolicy::Admit => {
            "installed if they pass the free screens, marked unproven (--writes hold holds them)"
        }
    };
    let trials = match settings.daily_budget == DailyBudget::default() {
        true => "only on /forge (--daily-calls N also tries held skills)",
        false => "on /forge, and on held skills within your daily budget",
    };
    format!(
        "Installed and enabled the plugin in {}.\n\n\
         It records on this machine, with secrets taken out, and keeps for {}:\n{}\
         In your home directory it copies only the paths that are named, and never key files or .env.\n\n\
         Skills that Hermes writes unasked are {writes}.\n\
         Trials send the task to your model, {trials}.\n\
         The settings are in {}.\n\n\
         Start Hermes again, do a task, then send /forge NAME. To undo this: skill-forge uninstall hermes",
        abbreviate(&install::get_plugin_directory(&context.hermes_home)),
        text::format_count(settings.keep_days as usize, "day"),
        output::format_table(&[], recorded_data, &[]),
        abbreviate(&Settings::path(home)),
    )
}

fn ask_write_policy() -> Option<WritesFlag> {
    let question = "Hermes writes skills by itself. skill-forge holds them until a trial keeps them or you accept them.\n\
         Install those that pass the free screens at once instead, marked unproven?";
    output::ask_confirmation(question).then_some(WritesFlag::Admit)
}

impl UninstallArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let (Agent::Hermes, hermes) = (self.agent, &context.hermes_home);
        let removed = install::uninstall_plugin(hermes)?;
        let text = match removed {
            true => format!(
                "Disabled and removed the plugin; that takes effect when Hermes starts again.\n\
                 Your skills stay. So do drafts, evidence and settings, in {}.\n\
                 `skill-forge gc --days 0` removes the recorded sessions and snapshots.",
                context.store.home.display()
            ),
            false => format!("The plugin is not installed in {}.", hermes.display()),
        };
        Ok(Report::new(text, UninstallOutput { removed }))
    }
}
