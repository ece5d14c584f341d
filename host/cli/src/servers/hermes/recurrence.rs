//! Suggests `/forge` once when a user repeats a task without a skill.

use forge_app::{App, HistoricalTask};
use forge_core::documents::Trace;
use forge_core::documents::hermes::PastRequest;
use forge_util::Result;

use super::{Notifier, OfferService, StateDirectory, Turn, recorder, state};

const MAX_REQUESTS: usize = 200;
const MAX_PROMPT_CHARS: usize = 600;

pub struct RecurrenceDetector {
    pub app: &'static App,
    pub state: &'static StateDirectory,
    pub notifier: &'static Notifier,
    pub offers: &'static OfferService,
}

impl RecurrenceDetector {
    pub fn record_turn(&self, turn: &Turn) -> Result<()> {
        let Some(user) = &turn.speaker.user else { return Ok(()) };
        let trace = recorder::load_trace(self.state, &turn.session, None)?;
        let message = self.app.build_session_redactor().redact_text(turn.message.trim());
        // A correction is part of the previous task, not a repetition of it.
        if !trace.prompt.starts_with(&message[..message.floor_char_boundary(MAX_PROMPT_CHARS)]) {
            return Ok(());
        }
        let prompt: String = trace.prompt.chars().take(MAX_PROMPT_CHARS).collect();
        let (lock, path) = (self.state.lock()?, self.state.path("requests").join(state::to_file_name(user)));
        let mut history: Vec<PastRequest> = state::read_json(&path)?.unwrap_or_default();
        let index = history.iter().position(|request| forge_retrieve::is_same_task(&request.prompt, &prompt));
        let (name, was_suggested) = match index.map(|index| history.remove(index)) {
            Some(previous) if !previous.was_suggested => (self.suggest_name(previous.prompt, trace)?, false),
            previous => (None, previous.is_some()),
        };
        history.insert(0, PastRequest { prompt, was_suggested: was_suggested || name.is_some() });
        history.truncate(MAX_REQUESTS);
        state::write_json(&path, &history)?;
        drop(lock);
        if let Some(name) = name {
            let hint = format!("/forge {name} makes a skill of it, if one helps.");
            self.notifier.send(&turn.speaker, &format!("You have done this task before. {hint}"));
        }
        Ok(())
    }

    /// Returns `None` if a skill already covers the task, or if the task cannot be replayed.
    fn suggest_name(&self, previous_prompt: String, trace: Trace) -> Result<Option<String>> {
        let Some(library) = self.offers.get_library()? else { return Ok(None) };
        let traces = [Trace { prompt: previous_prompt, session: None, ..trace.clone() }, trace];
        let tasks = traces.map(|trace| HistoricalTask { trace, source: Default::default(), turns: None });
        let mut suggestions = forge_app::suggest_skills(&tasks, &library, tasks.len())?.into_iter();
        Ok(suggestions.find(|suggestion| suggestion.route.is_checkable()).map(|suggestion| suggestion.name))
    }
}
