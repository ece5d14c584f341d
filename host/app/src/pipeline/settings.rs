//! The user's choices for every job that runs trials.

use std::num::NonZeroUsize;

use forge_core::documents::{Budget, SandboxKind};
use forge_eval::trial::Agent;
use forge_model::Model;
use forge_model::settings::SettingsLayer;
use forge_sandbox::Runtime;
use forge_util::Result;

use super::{PipelineContext, PipelineOptions, Progress};
use crate::config::{App, is_model_configured, resolve_model_settings};

const DEFAULT_CONCURRENCY: usize = 16;

#[derive(Clone, Default)]
pub struct TrialSettings {
    pub sandbox: Option<SandboxKind>,
    pub allow_native: bool,
    pub jobs: Option<NonZeroUsize>,
    pub max_cases: Option<NonZeroUsize>,
    pub budget: Budget,
    /// Overrides the environment and the config files.
    pub model: SettingsLayer,
}

impl TrialSettings {
    /// Returns the model that the user has configured or, if there is none, `agent_model`.
    pub fn select_model(&self, app: &App, agent_model: Option<Model>) -> Result<Model> {
        let model = match agent_model {
            Some(model) if !is_model_configured(app)? => model,
            _ => Model::from_settings(resolve_model_settings(app, std::slice::from_ref(&self.model))?)?,
        };
        Ok(model.with_budget(self.budget))
    }

    pub fn build_pipeline<'a>(
        &self,
        app: &App,
        model: Model,
        runtime: Runtime,
        progress: &'a (dyn Fn(Progress<'_>) + Sync),
    ) -> Result<PipelineContext<'a>> {
        let config = app.read_config()?;
        let redactor = app.build_model_redactor(model.settings());
        Ok(PipelineContext {
            agent: Agent::new(model, runtime, redactor),
            store: app.store.clone(),
            sources: app.read_skill_sources()?,
            options: PipelineOptions {
                sandbox: self.sandbox,
                allow_native: self.allow_native || config.allow_native,
                screen_natively: true,
                grants: config.grants,
                concurrency: self.jobs.map_or(DEFAULT_CONCURRENCY, usize::from),
                max_cases: self.max_cases.map_or(forge_eval::trial::DEFAULT_CASES, usize::from),
                memory_file: Some(app.hermes_home.join("memories/MEMORY.md")),
                episode_cache: None,
            },
            progress,
            format_hint: app.format_hint,
        })
    }
}
