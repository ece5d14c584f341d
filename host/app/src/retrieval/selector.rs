//! Selects skills from the shortlist with one model call.

use std::time::Duration;

use forge_core::documents::SkillBundle;
use forge_model::settings::SettingsLayer;
use forge_model::{Model, Request};
use forge_retrieve::Shortlist;
use forge_trace::Redactor;
use forge_util::json_text::extract_first_object;
use forge_util::{Error, Result};
use serde_json::Value;

use crate::App;

pub struct ModelSelector {
    model: Model,
    redactor: Redactor,
    timeout: Duration,
}

impl ModelSelector {
    pub fn new(app: &App, flags: SettingsLayer, timeout_seconds: u64) -> Result<Self> {
        let overrides = SettingsLayer {
            base_url: app.environment.get("SKILL_RETRIEVER_LLM_BASE_URL"),
            model: app.environment.get("SKILL_RETRIEVER_LLM_MODEL"),
            api_key: app.environment.get("SKILL_RETRIEVER_LLM_API_KEY").map(Into::into),
            temperature: app.environment.parse("SKILL_RETRIEVER_TEMPERATURE")?,
            ..SettingsLayer::default()
        };
        let settings = crate::resolve_model_settings(app, &[flags, overrides])?;
        let redactor = app.build_model_redactor(Some(&settings));
        let timeout = Duration::from_secs(timeout_seconds);
        Ok(Self { redactor, model: Model::from_settings(settings)?, timeout })
    }

    pub fn name(&self) -> &str {
        self.model.name()
    }

    /// The error is the `fallback` reason in the answer.
    pub fn choose(&self, shortlist: Shortlist) -> Result<SkillBundle, String> {
        let question = shortlist.build_prompt(|text| self.redactor.redact_text(text));
        let schema = Some(Shortlist::build_schema());
        let request = Request { schema, ..Request::from_prompt(Shortlist::INSTRUCTIONS, question) };
        let reply = self.model.chat_with_timeout("compose", &request, self.timeout);
        let reply = reply.map_err(|failure| Error::from(failure).to_string())?;
        let choices = parse_choices(&reply.text).filter(|_| !reply.is_truncated);
        let choices = choices.ok_or("its answer holds no list of skills")?;
        shortlist.into_bundle(&choices).ok_or_else(|| "it chose only skills that were not candidates".into())
    }
}

/// Some models leave out the object around the list.
fn parse_choices(reply: &str) -> Option<Vec<Value>> {
    let parse_list = |text: &str| serde_json::from_value(extract_first_object(text)?.remove("skills")?).ok();
    parse_list(reply).or_else(|| {
        parse_list(&format!("{{\"skills\": {}}}", reply.get(reply.find('[')?..=reply.rfind(']')?)?))
    })
}
