//! The MCP server, for Claude Code, Codex and other agents. `docs/mcp.md` describes it for users.

mod agent;
mod export;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub use agent::Agent;
use forge_app::jobs::{CaseSource, Job, JobListener, JobRequest, Jobs};
use forge_app::retrieval::{SharedIndex, open_usage_log};
use forge_app::{App, ModificationTimes, Outcome, status};
use forge_core::documents::UsageEvent;
use forge_core::gate::Ground;
use forge_core::skill::{Skill, resolve_skill_paths, spec};
use forge_retrieve::{BundleRequest, MAX_SKILLS};
use forge_util::{Result, limits, lock, text};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, Implementation, ServerCapabilities, ServerConfig};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{describe_publications, leak, log_error};
use crate::output::{describe_error, print_note, verdict};

const INSTRUCTIONS: &str = "Before a task of several steps, call find_skills with the user's request. When the \
user asks to turn finished work into a skill, call forge_skill: it keeps the skill only if a replay shows that it helps.";
/// Some clients time out a call after 60 s.
const DEFAULT_WAIT_SECONDS: u64 = 45;
const DEFAULT_SKILL_COUNT: usize = 5;

forge_util::define_error! {
    enum McpError {
        #[error("the MCP session failed: {source}")]
        SessionFailed { source: Box<dyn std::error::Error + Send + Sync> }
            => Unavailable("Start this command from an MCP client."),
        #[error("skill-forge has a fault")]
        Panicked { source: tokio::task::JoinError } => Unavailable("Please report it."),
        #[error("`turns` is not understood")]
        InvalidTurns => Input("give a turn such as 3, or a run of turns such as 2-4"),
        #[error("no transcript of a session in {directory} was found")]
        NoTranscript { directory: PathBuf } => Input("Give `transcript` or `task`, or start the server with --agent."),
        #[error("{path} was edited, or is not ours, so it is left as it is")]
        ExportConflict { path: PathBuf } => Input("Move it away to get the forged skill."),
    }
}

pub struct Options {
    /// The agent whose transcripts `forge_skill` reads if `transcript` is omitted.
    pub agent: Option<Agent>,
    /// An additional skills directory, which gets a copy of each forged skill.
    pub export_directory: Option<PathBuf>,
    /// The agent's working directory.
    pub directory: PathBuf,
}

struct Server(&'static ToolService);

struct ToolService {
    app: App,
    index: SharedIndex,
    options: Options,
    jobs: Jobs,
    /// As of the last time that `index` was opened.
    modification_times: Mutex<ModificationTimes>,
    /// The command line that repeats each forge from a session, by skill name.
    command_lines: Mutex<BTreeMap<String, String>>,
}

// The names and doc comments of these three types are sent to the model, in the tools' schemas.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Find {
    /// The user's request, in their own words
    query: String,
    /// The most skills to return; 5 by default
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Forge {
    /// The skill's name: lower-case letters, digits and hyphens
    name: String,
    /// A transcript file; by default, this session's
    transcript: Option<PathBuf>,
    /// Which turns to take, such as "3" or "2-4"; by default, the last task
    turns: Option<String>,
    /// The folder as it was before the work; by default, rebuilt from git or the transcript
    before: Option<PathBuf>,
    /// The folder as it was after the work; by default, the session's folder as it is now
    after: Option<PathBuf>,
    /// A folder with a task.yaml, in place of a task derived from the session
    task: Option<PathBuf>,
    /// How long to wait for the verdict; 45 by default
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Status {
    /// How long to wait for running forges to end; 0 by default
    wait_seconds: Option<u64>,
}

/// Serves on stdin and stdout until the client disconnects.
pub fn serve(app: App, settings: forge_app::TrialSettings, options: Options) -> Result<()> {
    let (index, jobs) = (SharedIndex::new(&app), Jobs::new(&app, settings));
    let (modification_times, command_lines) = Default::default();
    let service = leak(ToolService { app, index, options, jobs, modification_times, command_lines });
    export::export_skills(&service.app.store, &service.options);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| McpError::SessionFailed { source: error.into() })?;
    let result = runtime.block_on(async {
        let (input, output) = rmcp::transport::stdio();
        let transport = AsyncRwTransport::new_server(input, output)
            .with_max_line_length(limits::MCP_MESSAGE_BYTES as usize);
        Server(service).serve(transport).await?.waiting().await?;
        Ok(())
    });
    service.jobs.stop_all();
    runtime.shutdown_background();
    result.map_err(|source| McpError::SessionFailed { source }.into())
}

#[tool_router]
impl Server {
    #[tool(
        description = "Find installed skills that fit a request. It calls no model. Follow a skill's \
                       `instructions` if they are given, and otherwise read its `path`.",
        annotations(read_only_hint = true, open_world_hint = false)
    )]
    async fn find_skills(&self, Parameters(params): Parameters<Find>) -> CallToolResult {
        let service = self.0;
        run_blocking(move || service.find_skills(&params)).await
    }

    #[tool(
        description = "Make a skill from a finished task, replay the task in a sandbox with and without it, and \
                       install it only if it helps. This spends about a hundred model calls, so use it only when \
                       the user asks. If `state` is \"running\", get the verdict from forge_status.",
        annotations(destructive_hint = false)
    )]
    async fn forge_skill(&self, Parameters(params): Parameters<Forge>) -> CallToolResult {
        let service = self.0;
        run_blocking(move || service.forge_skill(params)).await
    }

    #[tool(
        description = "List the forges of this session with their verdicts, the forged skills, the waiting drafts \
                       and the ledger.",
        annotations(read_only_hint = true, open_world_hint = false)
    )]
    async fn forge_status(&self, Parameters(params): Parameters<Status>) -> CallToolResult {
        let service = self.0;
        run_blocking(move || service.get_status(&params)).await
    }
}

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("skill-forge", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}

async fn run_blocking(handler: impl FnOnce() -> Result<Value> + Send + 'static) -> CallToolResult {
    let result = tokio::task::spawn_blocking(handler).await;
    match result.unwrap_or_else(|source| Err(McpError::Panicked { source }.into())) {
        Ok(document) => CallToolResult::structured(document),
        Err(error) => CallToolResult::structured_error(json!(describe_error(&error))),
    }
}

impl ToolService {
    fn find_skills(&self, params: &Find) -> Result<Value> {
        let library = {
            let (mut previous, current) = (lock(&self.modification_times), self.app.get_modification_times());
            self.index.get(*previous != current).inspect(|_| *previous = current)?
        };
        let Some(library) = library else { return Ok(json!({"skills": []})) };
        let limit = params.limit.unwrap_or(DEFAULT_SKILL_COUNT).clamp(1, MAX_SKILLS);
        let bundle = library.compose_bundle(&BundleRequest { limit, ..BundleRequest::new(&params.query) })?;
        let turn_id = format!("mcp-{}", jiff::Timestamp::now().as_nanosecond());
        log_error(open_usage_log(&self.app).append(&UsageEvent::from_offer(&turn_id, &bundle)));
        let skills = bundle.skills.iter().map(|skill| {
            let instructions = skill.path.parent().filter(|_| skill.inline).and_then(|directory| {
                let body = Skill::load(directory, &[]).ok()?.to_portable(Some(directory)).body;
Some(resolve_skill_paths(&body, &text::shell_quote(&directory.to_string_lossy())))
            });
            json!({
                "name": skill.name, "description": skill.description, "path": skill.path, "standing": skill.standing,
                "load_as": skill.load_as, "confidence": skill.confidence, "reason": skill.reason,
                "instructions": instructions,
            })
        });
        Ok(json!({"skills": skills.collect::<Value>()}))
    }

    fn forge_skill(&'static self, params: Forge) -> Result<Value> {
        spec::check_name(&params.name)?;
        let turns = params.turns.map(|turns| turns.parse().or(Err(McpError::InvalidTurns))).transpose()?;
        let import =
            |path: PathBuf| forge_trace::import(&path, &forge_trace::TaskSelector { session: None, turns });
        let case_source = if let Some(task) = params.task {
            CaseSource::Task(task, params.transcript.map(import).transpose()?)
        } else {
            let Options { agent, directory, .. } = &self.options;
            let path = params.transcript.or_else(|| agent.as_ref()?.find_latest_transcript(directory));
            let path = path.ok_or_else(|| McpError::NoTranscript { directory: directory.clone() })?;
            let mut command = format!("skill-forge forge {}", params.name);
            for (flag, path) in
                [("trace", Some(&path)), ("before", params.before.as_ref()), ("after", params.after.as_ref())]
            {
                let path = path.map(|path| directory.join(path).display().to_string());
                command.extend(path.map(|path| format!(" --{flag} {}", text::shell_quote(&path))));
            }
            command.extend(turns.map(|turns| format!(" --turns {turns}")));
            let trace = import(path)?;
            lock(&self.command_lines).insert(params.name.clone(), command);
            CaseSource::Session { trace, before: params.before, after: params.after, prompt_override: None }
        };
        let request = JobRequest { name: params.name, case_source, candidate: None };
        let model = self.jobs.settings.select_model(&self.app, None)?;
        let job = self.jobs.start(request, (model, None), self)?;
        job.wait(Duration::from_secs(params.wait_seconds.unwrap_or(DEFAULT_WAIT_SECONDS)));
        match job.result().as_deref() {
            Some(Err(error)) => Err(error.clone()),
            _ => Ok(self.describe_job(&job)),
        }
    }

    fn describe_job(&self, job: &Job) -> Value {
        let (state, mut document) = match job.result().as_deref() {
            None => ("running", json!({"step": job.describe_step(), "findings": job.list_findings()})),
            Some(Err(error)) => ("failed", json!(describe_error(error))),
            Some(Ok(outcome)) => ("done", verdict::build_report(outcome, None).json),
        };
        // The cases would cost the agent thousands of tokens, and `skill-forge show` prints them.
        document.as_object_mut().map(|fields| fields.remove("cases"));
        // An agent must not vouch for its own work, so the user confirms the result outside this server.
        if document["ground"] == json!(Ground::Unconfirmed)
            && let Some(command) = lock(&self.command_lines).get(&job.name)
        {
            let next = format!(
                "Ask the user to check the result. If it is right, they run: {command} --trust session"
            );
            document["next"] = next.into();
        }
        document["published"] = describe_publications(job).into();
        (document["name"], document["state"]) = (job.name.as_str().into(), state.into());
        document
    }

    fn get_status(&self, params: &Status) -> Result<Value> {
        let (start, timeout) = (Instant::now(), Duration::from_secs(params.wait_seconds.unwrap_or(0)));
        self.jobs.list_running().iter().for_each(|job| job.wait(timeout.saturating_sub(start.elapsed())));
        let mut document = json!(status::get_status(&self.app, status::DEFAULT_EVENT_COUNT)?);
        document["forges"] = self.jobs.list_jobs().iter().map(|job| self.describe_job(job)).collect();
        Ok(document)
    }
}

impl JobListener for &ToolService {
    fn on_finish(&self, job: &Job, _: &Result<Outcome>) {
        describe_publications(job).iter().for_each(|message| print_note(message));
        export::export_skills(&self.app.store, &self.options);
    }
}
