//! Retrieves skills for a turn, a subagent or the steps of a plan.

use std::sync::{Arc, Mutex};

use forge_app::retrieval::{SharedIndex, open_usage_log};
use forge_app::{App, ModificationTimes};
use forge_core::documents::hermes::{Settings, SkillList};
use forge_core::documents::{SkillBundle, UsageEvent};
use forge_retrieve::{BundleRequest, SkillIndex};
use forge_util::{Result, lock, text};
use serde_json::{Map, Value};

use super::{ToolCall, Turn, TurnStart};
use crate::servers::log_error;

/// Independent of the session and of the installed skills, so that the provider's prompt cache stays valid.
const SKILL_LIST_REPLACEMENT: &str = "<available_skills>\nThe skills that fit a request are named after the \
user's message. To see them all, call skills_list.\n</available_skills>";

const MAX_PLAN_STEPS: usize = 12;
const MAX_SKILLS_PER_STEP: usize = 3;
const MAX_TOKENS_PER_STEP: usize = 250;

pub struct OfferService {
    app: &'static App,
    index: SharedIndex,
    /// Scanning every skill is too slow for a turn, so [`Self::refresh_index`] does it between turns.
    cache: Mutex<Option<(ModificationTimes, Option<Arc<SkillIndex>>)>>,
}

impl OfferService {
    pub fn new(app: &'static App) -> Self {
        Self { app, index: SharedIndex::new(app), cache: Mutex::default() }
    }

    /// Returns the text to append to the user's message, and whether it inlines a skill.
    pub fn offer_for_turn(&self, start: &TurnStart) -> Result<(String, bool)> {
        // An asynchronous subagent result is not a new request.
        let is_request = !start.message.starts_with("[ASYNC DELEGATION");
        let Some(library) = self.get_library()?.filter(|_| is_request) else { return Ok(Default::default()) };
        let request = build_request(&start.turn, &start.message, &start.parent_message);
        let bundle = self.compose_bundle(&library, &start.turn, &request)?;
        let is_inline = bundle.skills.iter().any(|skill| skill.inline);
        Ok((request.omit_repeats(bundle, &start.shown).block, is_inline))
    }

    /// Returns a block for each open step of a `todo` call, by step id, and appends the blocks to `shown`.
    pub fn offer_for_plan(&self, call: &ToolCall, shown: &mut String) -> Result<Map<String, Value>> {
        let mut blocks = Map::new();
        let Some(library) = self.get_library()? else { return Ok(blocks) };
        let steps = call.args["todos"].as_array().into_iter().flatten();
        let open = steps.filter(|step| !matches!(step["status"].as_str(), Some("completed" | "cancelled")));
        for (index, step) in open.take(MAX_PLAN_STEPS).enumerate() {
            let query = step["content"].as_str().unwrap_or_default();
            let mut request = build_request(&call.turn, query, &call.turn.message);
            (request.limit, request.budget_tokens) = (MAX_SKILLS_PER_STEP, MAX_TOKENS_PER_STEP);
            let block =
                request.omit_repeats(self.compose_bundle(&library, &call.turn, &request)?, shown).block;
            if !block.is_empty() {
                shown.push_str(&block);
                let step_id = step["id"].as_str().map_or((index + 1).to_string(), text::to_single_line);
                blocks.insert(step_id, block.into());
            }
        }
        Ok(blocks)
    }

    /// Returns the replacement for Hermes's skill list, if `skill_list` is `retrieval` and retrieval is enabled.
    pub fn get_skill_list(&self) -> Result<Option<&'static str>> {
        let is_replaced = Settings::read(&self.app.store.home)?.skill_list == SkillList::Retrieval;
        Ok((is_replaced && self.get_library()?.is_some()).then_some(SKILL_LIST_REPLACEMENT))
    }

    pub fn invalidate(&self) {
        lock(&self.cache).take();
    }

    /// Loads the latest usage, and the edits that the modification times do not reveal.
    pub fn refresh_index(&self) -> Result<()> {
        let Some((times, _)) = lock(&self.cache).clone() else { return Ok(()) };
        let library = self.index.get(false)?;
        if let Some(cached) = lock(&self.cache).as_mut().filter(|cached| cached.0 == times) {
            cached.1 = library;
        }
        Ok(())
    }

    pub fn get_library(&self) -> Result<Option<Arc<SkillIndex>>> {
        let (times, mut cache) = (self.app.get_modification_times(), lock(&self.cache));
        match &*cache {
            Some((cached_times, library)) if *cached_times == times => Ok(library.clone()),
            _ => Ok(cache.insert((times, self.index.get(true)?)).1.clone()),
        }
    }

    fn compose_bundle(
        &self,
        index: &SkillIndex,
        turn: &Turn,
        request: &BundleRequest,
    ) -> Result<SkillBundle> {
        let bundle = index.compose_bundle(request)?;
        log_error(open_usage_log(self.app).append(&UsageEvent::from_offer(&turn.id, &bundle)));
        Ok(bundle)
    }
}

fn build_request<'a>(turn: &'a Turn, query: &'a str, context: &'a str) -> BundleRequest<'a> {
    BundleRequest { platform: Some(&turn.platform), context, ..BundleRequest::new(query) }
}
