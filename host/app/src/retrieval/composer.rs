//! Answers requests for skills, for `compose` and for a server.

use std::sync::{Arc, Mutex};

use forge_core::documents::{ComposeResult, UsageEvent};
use forge_retrieve::{BundleRequest, MAX_SKILLS, SkillIndex};
use forge_util::{Result, lock};
use serde::Deserialize;

use super::{ManagedIndex, ModelSelector, open_usage_log};
use crate::App;

#[derive(Default, Deserialize)]
pub struct ComposeRequest {
    pub query: String,
    /// What the request is part of, such as a parent agent's brief.
    pub context: Option<String>,
    pub platform: Option<String>,
    /// If `None`, nothing is written to the usage log.
    pub turn: Option<String>,
    #[serde(default)]
    pub phases: Vec<String>,
    pub limit: Option<u16>,
    #[serde(default)]
    pub all: bool,
    /// In tokens.
    pub budget: Option<usize>,
}

/// Threads may share one. A request that waits for the model blocks no other.
pub struct Composer {
    app: App,
    /// `None` when the user has disabled retrieval.
    index: Option<Mutex<ManagedIndex>>,
    selector: Option<ModelSelector>,
}

impl Composer {
    /// `get_selector` is not called if retrieval is off, which must work whatever the model's settings are.
    pub fn open(app: &App, get_selector: impl FnOnce() -> Result<Option<ModelSelector>>) -> Result<Self> {
        if let Some(cause) = find_disable_reason(app)? {
            (app.notify)(&format!("Retrieval is off: {cause}."));
            return Ok(Self { app: app.clone(), index: None, selector: None });
        }
        let selector = get_selector()?;
        Ok(Self { app: app.clone(), selector, index: Some(Mutex::new(ManagedIndex::open(app)?)) })
    }

    /// For a process that answers many requests: call it before each.
    pub fn refresh_if_due(&self) -> Result<()> {
        self.index.as_ref().map_or(Ok(()), |index| lock(index).refresh_if_due())
    }

    pub fn library(&self) -> Option<Arc<SkillIndex>> {
        self.index.as_ref().map(|index| Arc::clone(&lock(index).library))
    }

    pub fn compose_skills(&self, question: &ComposeRequest) -> Result<ComposeResult> {
        let Some(library) = self.library() else { return Ok(ComposeResult::default()) };
        let platform = question.platform.clone().or_else(|| self.app.environment.get("HERMES_PLATFORM"));
        let request = BundleRequest {
            query: &question.query,
            context: question.context.as_deref().unwrap_or_default(),
            platform: platform.as_deref().or(Some("cli")),
            limit: question.limit.map_or(MAX_SKILLS, usize::from).max(1),
            all: question.all,
            budget_tokens: question.budget.unwrap_or(BundleRequest::BUDGET_TOKENS),
        };
        let mut answer = self.select_skills(&library, &request)?;
        for phase in &question.phases {
            let request = BundleRequest { query: phase, context: &question.query, ..request };
            let selection = self.select_skills(&library, &request)?;
            answer.phases.push(ComposeResult { phase: Some(phase.clone()), ..selection });
        }
        if let Some(turn) = &question.turn {
            for ComposeResult { bundle, .. } in [&answer].into_iter().chain(&answer.phases) {
                if let Err(error) = open_usage_log(&self.app).append(&UsageEvent::from_offer(turn, bundle)) {
                    (self.app.notify)(&format!("This turn is not in the usage log: {error}"));
                }
            }
        }
        Ok(answer)
    }

    fn select_skills(&self, library: &SkillIndex, request: &BundleRequest) -> Result<ComposeResult> {
        let mut fallback = None;
        if let Some(selector) = &self.selector
            && let shortlist = library.build_shortlist(request)?
            && !shortlist.is_empty()
        {
            let model = Some(selector.name().into());
            let cause = match selector.choose(shortlist) {
                Ok(bundle) => return Ok(ComposeResult { bundle, model, ..ComposeResult::default() }),
                Err(cause) => fallback.insert(cause),
            };
            (self.app.notify)(&format!("Picking without the model: {cause}"));
        }
        Ok(ComposeResult { bundle: library.compose_bundle(request)?, fallback, ..ComposeResult::default() })
    }
}

fn find_disable_reason(app: &App) -> Result<Option<&'static str>> {
    let is_false = |value: &str| matches!(&*value.trim().to_ascii_lowercase(), "0" | "false" | "no" | "off");
    Ok(match app.environment.get("SKILL_RETRIEVER_DISABLE") {
        Some(value) => (!is_false(&value)).then_some("SKILL_RETRIEVER_DISABLE is set"),
        None => (app.read_config()?.retrieval == Some(false)).then_some("the config says `retrieval: false`"),
    })
}

/// The index of a server, which is opened on first use and kept current.
pub struct SharedIndex {
    app: App,
    composer: Mutex<Option<Composer>>,
}

impl SharedIndex {
    pub fn new(app: &App) -> Self {
        Self { app: app.clone(), composer: Mutex::default() }
    }

    /// Returns `None` if retrieval is off. Without `must_reopen`, a change since the last check may be missed.
    pub fn get(&self, must_reopen: bool) -> Result<Option<Arc<SkillIndex>>> {
        let mut composer = lock(&self.composer);
        match composer.as_ref().filter(|_| !must_reopen) {
            Some(open) => open.refresh_if_due().map(|()| open.library()),
            None => Ok(composer.insert(Composer::open(&self.app, || Ok(None))?).library()),
        }
    }
}
