//! Starts forges: for `/forge`, and automatically for Hermes's drafts within the daily budget.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use forge_app::jobs::{self, CandidateSkill, CaseSource, Job, JobRequest, Jobs};
use forge_core::documents::Trace;
use forge_core::documents::hermes::{DraftState, Settings, Speaker};
use forge_model::Model;
use forge_trace::TurnRange;
use forge_util::{IoContext, Result, text};

use super::drafts::load_version;
use super::listener::ChatListener;
use super::relay::PluginRelay;
use super::{
    AgentModel, BudgetReservation, Command, DraftService, DraftStore, HermesError, LibraryService, Notifier,
    Peer, StateDirectory, Turn, recorder, state,
};
use crate::servers::log_error;

#[derive(Clone, Copy)]
pub struct ForgeService {
    pub app: &'static forge_app::App,
    pub state: &'static StateDirectory,
    pub plugin: &'static Peer,
    pub jobs: &'static Jobs,
    pub notifier: &'static Notifier,
    pub library: &'static LibraryService,
    pub draft_store: &'static DraftStore,
    pub drafts: &'static DraftService,
}

impl ForgeService {
    pub fn list_running(&self, viewer: &Speaker) -> Vec<Arc<Job>> {
        self.jobs.list_running().into_iter().filter(|job| viewer.can_view(job.user.as_deref())).collect()
    }

    /// Handles `/forge <name> <task>`, and returns the reply.
    pub fn start_requested(&self, command: &Command, name: &str, task: &str) -> Result<String> {
        let draft = self.drafts.lock().and_then(|_lock| self.draft_store.get_for(&command.speaker, name))?;
        let candidate = self.load_hermes_draft(&draft)?;
        if candidate.is_none() {
            forge_core::skill::spec::check_name(name)?;
            self.library.with_manager(|manager| manager.check_name_available(name))?;
        }
        // A task that cannot be varied accumulates sessions, which must all belong to one user.
        if self.app.store.tasks_directory().join(name).join("waiting").exists() {
            let owner = state::read_json(&self.owner_path(name))?.unwrap_or(Speaker::local().user);
            if !command.speaker.can_view(owner.as_deref()) {
                return Err(HermesError::NameTaken { name: name.into() }.into());
            }
        }
        let case_source = match self.draft_store.read_trace(name)? {
            Some(trace) if candidate.is_some() && task.is_empty() => to_case_source(trace, None),
            _ => self.resolve_case_source(command, task)?,
        };
        let source = match &case_source {
            CaseSource::Task(directory, _) => format!("the task in {}", directory.display()),
            CaseSource::Session { trace, prompt_override, .. } => {
                let prompt = text::to_single_line(prompt_override.as_deref().unwrap_or(trace.get_request()));
                format!("\"{prompt:.80}{}\"", if prompt.chars().count() > 80 { "..." } else { "" })
            }
        };
        let (verb, link) = if candidate.is_some() { ("Trying the draft", "on") } else { ("Forging", "from") };
        let model = self.select_model(&command.model)?;
        let summary = format!("{verb} {name} {link} {source}, with {}", model.name());
        let request = JobRequest { name: name.into(), case_source, candidate };
        self.start_job(request, model, &command.speaker, None)?;
        Ok(format!("{summary}. Carry on; the verdict will appear here."))
    }

    /// After `turn`, accepts, tests, admits or holds each draft that has not been reported to its owner.
    pub fn process_new_drafts(&self, turn: &Turn) -> Result<()> {
        let limits = Settings::read(&self.app.store.home)?.daily_budget;
        for draft in self.drafts.take_unreported(&turn.speaker)? {
            let (name, owner) = (&draft.name, &draft.owner);
            if draft.by_hermes.as_ref().is_some_and(|provenance| provenance.is_user_requested) {
                let notice = self.drafts.accept(owner, name).unwrap_or_else(|error| error.to_string());
                self.notifier.send(owner, &notice);
                continue;
            }
            let today = jiff::ZonedDateTime::now().date();
            if self.draft_store.read_trace(name)?.is_some()
                && !self.plugin.is_disconnected()
                && let Some(reservation) = BudgetReservation::acquire(self.state, limits, today)?
                && log_error(self.start_automatic(&draft, turn, reservation)).is_some()
            {
                continue;
            }
            self.notifier.send(owner, &self.drafts.admit_or_hold(&draft)?);
        }
        Ok(())
    }

    /// Notifies the owner of each forge whose file in `running` is no longer locked.
    pub fn report_interrupted(&self) {
        for path in state::list_directory(&self.state.path("running")) {
            let Some(lock) = log_error(self.state.lock()) else { return };
            if File::open(&path).is_ok_and(|file| file.try_lock().is_ok()) {
                let contents = state::read_json::<(String, Speaker)>(&path);
                let _ = fs::remove_file(&path);
                drop(lock);
                let Ok(Some((name, owner))) = contents else { continue };
                let hint = format!("/forge {name} after its task starts it again.");
                self.notifier.send(&owner, &format!("The forge of {name} was cut off. {hint}"));
            }
        }
    }

    fn start_automatic(&self, draft: &DraftState, turn: &Turn, reservation: BudgetReservation) -> Result<()> {
        let trace = self.draft_store.read_trace(&draft.name)?.unwrap_or_default();
        let (case_source, candidate) = (to_case_source(trace, None), self.load_hermes_draft(draft)?);
        let request = JobRequest { name: draft.name.clone(), case_source, candidate };
        let model = self.select_model(&turn.model)?.with_budget(reservation.budget);
        self.start_job(request, model, &draft.owner, Some(reservation))
    }

    fn start_job(
        &self,
        request: JobRequest,
        model: Model,
        owner: &Speaker,
        reservation: Option<BudgetReservation>,
    ) -> Result<()> {
        tracing::info!(skill = request.name, is_automatic = reservation.is_some(), "starting a forge");
        let listener = ChatListener {
            service: *self,
            name: request.name.clone(),
            owner: owner.clone(),
            tested_hash: request.candidate.as_ref().map(|candidate| candidate.skill.hash()),
            reservation,
            last_progress: Mutex::new(std::time::Instant::now()),
            run_lock: self.acquire_run_lock(&request.name, owner)?,
        };
        state::write_json(&self.owner_path(&request.name), &owner.user)?;
        self.jobs.start(request, (model, owner.user.clone()), listener).map(drop)
    }

    fn select_model(&self, model: &AgentModel) -> Result<Model> {
        let relay = Box::new(PluginRelay { plugin: self.plugin, model_key: model.key.clone() });
        let relayed =
            Model::from_relay(&model.provider, &model.name, self.app.read_config()?.model.price, relay)?;
        self.jobs.settings.select_model(self.app, Some(relayed))
    }

    /// Returns the pending version, if Hermes wrote it and no trial has judged it.
    fn load_hermes_draft(&self, draft: &DraftState) -> Result<Option<CandidateSkill>> {
        let (Some(version), Some(_)) = (&draft.pending, &draft.by_hermes) else { return Ok(None) };
        let skill = load_version(version)?;
        Ok(Some(CandidateSkill { skill, baseline: self.library.find_skill(&draft.name)?.0 }))
    }

    /// `task` is empty, a range of turns, a task directory, or a restatement of the request.
    fn resolve_case_source(&self, command: &Command, task: &str) -> Result<CaseSource> {
        let directory = match task.strip_prefix("~/").zip(self.app.user_home.as_ref()) {
            Some((relative, home)) => home.join(relative),
            None => command.directory.as_deref().unwrap_or(Path::new("/")).join(task),
        };
        let is_path = task.contains('/') && !task.contains(' ');
        if is_path || (!task.is_empty() && directory.join("task.yaml").is_file()) {
            return forge_eval::task::Task::load(&directory, None).map(|_| CaseSource::Task(directory, None));
        }
        let turns = task.parse::<TurnRange>().ok();
        let trace = recorder::load_trace(self.state, command.session.as_deref().unwrap_or_default(), turns)?;
        if trace.cwd.is_none() {
            return Err(HermesError::RemoteTerminal.into());
        }
        Ok(to_case_source(trace, (turns.is_none() && !task.is_empty()).then(|| task.to_owned())))
    }

    /// Locks `running/<name>`, and writes the forge's name and owner to it.
    fn acquire_run_lock(&self, name: &str, owner: &Speaker) -> Result<(PathBuf, File)> {
        let _lock = self.state.lock()?;
        let relative = format!("running/{}", state::to_file_name(name));
        let (path, mut file) = (self.state.path(&relative), self.state.open_lock_file(&relative)?);
        file.try_lock().map_err(|_| jobs::create_already_running_error(name))?;
        let contents = serde_json::json!((name, owner)).to_string();
        file.set_len(0).and_then(|()| file.write_all(contents.as_bytes())).writing(&path)?;
        Ok((path, file))
    }

    /// The file that holds the id of the user who last forged `name`.
    fn owner_path(&self, name: &str) -> PathBuf {
        self.state.path("forgers").join(state::to_file_name(name))
    }
}

fn to_case_source(trace: Trace, prompt_override: Option<String>) -> CaseSource {
    CaseSource::Session { trace, before: None, after: None, prompt_override }
}
