//! The `skill-forge` command. Only this crate prints, or reads the environment.

mod commands;
mod error;
mod logging;
mod model_args;
mod output;
mod servers;
mod session_args;
mod trial_args;

use std::env;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser};
use error::CommandError;
use forge_app::{App, Environment};
use forge_util::Result;
use model_args::ModelArgs;
use output::{Exit, Report};
use session_args::SessionArgs;
use trial_args::TrialArgs;

/// Keeps an agent's skill only when a replay shows that it helps.
#[derive(Parser)]
#[command(name = "skill-forge", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Print one JSON document on stdout; progress stays on stderr
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// The agent's skills directory [default: $HERMES_HOME/skills, else ~/.hermes/skills]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    skills_dir: Option<PathBuf>,
    /// Log retries, cache hits and stage times to stderr; -vv adds the libraries' logs [env: RUST_LOG]
    #[arg(long, short, global = true, action = ArgAction::Count, help_heading = "Global options")]
    verbose: u8,
}

const AFTER_HELP: &str = "Start with `skill-forge demo`: it needs no model and no key.

Exit codes: 0 kept or passed, 1 discarded or failed, 2 bad usage or input, 3 inconclusive, 4 could not run.";

/// The argument of every command.
struct Context {
    json: bool,
    app: App,
}

impl Deref for Context {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

fn main() -> ExitCode {
    forge_sandbox::run_compiler_if_requested();
    let parsed = Cli::command().try_get_matches();
    let (cli, matches) = match parsed.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches))) {
        Ok(parsed) => parsed,
        Err(source) if source.use_stderr() && env::args_os().any(|arg| arg == "--json") => {
            return Report::from_error(&CommandError::Usage { source }.into()).print(true);
        }
        Err(error) => error.exit(),
    };
    let json = cli.json;
    let report = run_command(cli, &matches);
    forge_util::files::remove_scratch();
    report.unwrap_or_else(|error| Report::from_error(&error)).print(json)
}

fn run_command(cli: Cli, matches: &ArgMatches) -> Result<Report> {
    let environment = Environment { variables: env::vars_os().collect(), user_home: env::home_dir() };
    let app = App::new(environment, output::print_note, output::format_hint, cli.skills_dir)?;
    logging::init_logging(&app, cli.verbose, model_args::find_key_file(matches));
    cli.command.run(&Context { json: cli.json, app })
}
