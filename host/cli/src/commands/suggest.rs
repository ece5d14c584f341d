use std::fmt::Write;
use std::path::PathBuf;

use forge_app::{HistoricalTask, Suggestion};
use forge_core::documents::output::{RoutedTask, SuggestEachOutput, SuggestOutput, SuggestedTask};
use forge_generate::derive::TaskRoute;
use forge_util::{Error, Result, text};

use crate::{CommandError, Context, Report, output};

const MAX_PROMPT_CHARS: usize = 70;

/// Find tasks that recur in past sessions and have no skill yet. It calls no model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skill-forge suggest
  skill-forge suggest ~/.claude/projects --least 3
  skill-forge suggest --each session.jsonl")]
pub struct SuggestArgs {
    /// Transcripts, or directories of them [default: Hermes's state.db]
    transcripts: Vec<PathBuf>,
    /// The minimum number of sessions in which a task must occur
    #[arg(long, value_name = "N", default_value_t = 2)]
    least: usize,
    /// The number of recent sessions to read from each transcript
    #[arg(long, value_name = "N", default_value_t = 500)]
    last: usize,
    /// List every task, with its route to a verdict or what blocks it
    #[arg(long)]
    each: bool,
}

impl SuggestArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let database = context.hermes_home.join("state.db");
        if self.transcripts.is_empty() && !database.exists() {
            return Err(CommandError::NoSessionDatabase { path: database }.into());
        }
        let paths = if self.transcripts.is_empty() { vec![database] } else { self.transcripts };
        let warn = |error: Error| {
            output::print_note(&format!("Left out: {}", text::to_single_line(&error.to_string())))
        };
        let tasks =
            forge_app::read_historical_tasks(&paths, self.last, &context.build_session_redactor(), warn)?;
        if self.each {
            return Ok(build_route_report(&tasks));
        }
        let index = context.store.home.join("index");
        let (library, _) = forge_retrieve::SkillIndex::open(&index, &context.read_skill_sources()?)?;
        let recurring = forge_app::suggest_skills(&tasks, &library, self.least)?;

        let (mut text, mut suggestions) = (String::new(), Vec::new());
        for &Suggestion { ref name, ref prompt, sessions, mean_calls, ref route, ref latest } in &recurring {
            let command = route.is_checkable().then(|| format_forge_command(name, latest));
            let session_count = text::format_count(sessions, "session");
            let _ = writeln!(text, "{name}: {session_count}, {mean_calls:.1} tool calls each");
            let _ = writeln!(text, "  \"{}\"\n  Route: {}", truncate_prompt(prompt), route.label());
            let _ = writeln!(text, "{}", command.as_ref().map_or_default(|command| format!("  {command}\n")));
            let latest = summarize_task(latest, route);
            suggestions.push(SuggestedTask { latest, name, sessions, mean_calls, command });
        }
        let task_count = text::format_count(tasks.len(), "past task");
        let _ = write!(text, "{} among {task_count}", text::format_count(suggestions.len(), "suggestion"));
        Ok(Report::new(text, SuggestOutput { suggestions, tasks: tasks.len() }))
    }
}

fn build_route_report(tasks: &[HistoricalTask]) -> Report {
    let routed: Vec<_> = tasks.iter().map(|task| (task, TaskRoute::from_trace(&task.trace))).collect();
    let rows = routed.iter().map(|(task, route)| {
        let file_name = task.source.file_name().unwrap_or_default().display().to_string();
        let turns = task.turns.map_or_default(|turns| turns.to_string());
        let session = task.trace.session.clone().unwrap_or(file_name);
        [session, turns, truncate_prompt(&task.trace.prompt), route.label()]
    });
    let table = output::format_table(&["session", "turns", "request", "route"], rows, &[]);
    let (counts, routes) = output::count_names(routed.iter().map(|(_, route)| route.name()));
    let tasks = routed.iter().map(|(task, route)| summarize_task(task, route)).collect();
    Report::new(format!("{table}\n{counts}"), SuggestEachOutput { tasks, routes })
}

fn summarize_task<'a>(task: &'a HistoricalTask, route: &'a TaskRoute) -> RoutedTask<'a> {
    RoutedTask {
        prompt: &task.trace.prompt,
        transcript: &task.source,
        session: task.trace.session.as_deref(),
        turns: task.turns.map(|turns| turns.to_string()),
        route: route.name(),
        obstacle: if let TaskRoute::Blocked(obstacle) = route { Some(obstacle) } else { None },
    }
}

fn format_forge_command(name: &str, task: &HistoricalTask) -> String {
    let transcript = task.source.to_string_lossy();
    let mut command = format!("skill-forge forge {name} --trace {}", text::shell_quote(&transcript));
    command.extend(task.trace.session.iter().map(|id| format!(" --session {}", text::shell_quote(id))));
    command.extend(task.turns.map(|turns| format!(" --turns {turns}")));
    text::to_single_line(&command)
}

fn truncate_prompt(prompt: &str) -> String {
    let line = text::to_single_line(prompt);
    let ellipsis = if line.chars().count() > MAX_PROMPT_CHARS { "..." } else { "" };
    format!("{line:.MAX_PROMPT_CHARS$}{ellipsis}")
}
