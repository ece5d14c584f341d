//! The model client, with its budget, recording and interruption.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forge_core::documents::{
    Budget, Price, Protocol, RESUME_HINT, RecordingHeader, Reply, Spending, VERSION,
};
use forge_util::{Error, Result, lock};
use tokio::sync::watch;

use self::ChatError::{ContextOverflow, Fatal, Outage, OverBudget, ToolsUnsupported};
use crate::cache::ReplyCache;
use crate::http::Endpoint;
use crate::{Recording, Request, Settings};

/// The minimum `max_tokens` of a retry after reasoning used up the whole output limit.
const MIN_RETRY_MAX_TOKENS: u64 = 8192;
const MAX_EMPTY_REPLY_RETRIES: u32 = 2;
const EMPTY_REPLY_HINT: &str = "Raise `max_tokens` in the config, or try another model.";

forge_util::define_error! {
    enum ClientError {
        #[error("cannot start a thread: {source}")]
        Runtime { source: std::io::Error } => Unavailable("Close some programs, then try again."),
        #[error("that is a recording of {model}, with protocol {protocol:?}")]
        RecordingMismatch { model: String, protocol: Protocol }
            => Input("Use the same model and protocol, or record into another file.", Model, Protocol, Record),
        #[error("the run was interrupted")]
        Interrupted => Unavailable("{RESUME_HINT}"),
        #[error("the model did not answer within {} s", timeout.as_secs_f64())]
        Timeout { timeout: Duration } => Unavailable("Allow it more time."),
        #[error("the model spent its whole output limit on reasoning")]
        ReasoningOnly => Unavailable("{EMPTY_REPLY_HINT}"),
        #[error("the model sent only empty replies")]
        EmptyReplies => Unavailable("{EMPTY_REPLY_HINT}"),
    }
}

/// A failed chat request. Only a context overflow can be caused by the agent.
#[derive(Debug, Clone)]
pub enum ChatError {
    /// This request failed after its retries. Others may succeed.
    Outage(Error),
    /// No request can succeed, for example because of an invalid key or a stale recording.
    Fatal(Error),
    /// The conversation exceeds the model's context window.
    ContextOverflow(Error),
    /// The server rejects every request that offers tools.
    ToolsUnsupported(Error),
    OverBudget(Error),
}

pub type ChatResult = Result<Reply, ChatError>;

impl From<ChatError> for Error {
    fn from(failure: ChatError) -> Self {
        match failure {
            Outage(error) | Fatal(error) | OverBudget(error) => error,
            ContextOverflow(error) | ToolsUnsupported(error) => error,
        }
    }
}

/// Clones share one budget, one reply cache and one recording.
#[derive(Clone)]
pub struct Model {
    header: RecordingHeader,
    backend: Arc<Backend>,
    budget: Budget,
    spending: Arc<Mutex<Spending>>,
    recorder: Option<Arc<Mutex<Recording>>>,
    cache: Option<Arc<ReplyCache>>,
    interrupted: Arc<watch::Sender<bool>>,
}

enum Backend {
    Live(Box<Endpoint>, tokio::runtime::Runtime),
    Replay(Recording),
}

pub(crate) fn create_runtime() -> Result<tokio::runtime::Runtime> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    Ok(runtime.map_err(|source| ClientError::Runtime { source })?)
}

impl Model {
    pub fn from_settings(settings: Settings) -> Result<Self> {
        Self::from_endpoint(Endpoint::new(settings)?)
    }

    pub(crate) fn from_endpoint(endpoint: Endpoint) -> Result<Self> {
        let Settings { model, protocol, .. } = &endpoint.settings;
        let header = RecordingHeader { version: VERSION, model: model.clone(), protocol: *protocol };
        Ok(Self::new(header, Backend::Live(Box::new(endpoint), create_runtime()?)))
    }

    pub fn from_recording(recording: Recording) -> Self {
        Self::new(recording.header.clone(), Backend::Replay(recording))
    }

    fn new(header: RecordingHeader, backend: Backend) -> Self {
        let (budget, spending, recorder, cache, interrupted) = Default::default();
        Self { header, backend: Arc::new(backend), budget, spending, recorder, cache, interrupted }
    }

    pub fn with_budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Stores each live reply in `directory`, and reuses those that an earlier job left there.
    pub fn with_reply_cache(self, directory: PathBuf) -> Self {
        let cache = self.settings().map(|settings| ReplyCache::new(directory, settings.to_cache_key()));
        Self { cache: cache.map(Arc::new), ..self }
    }

    /// Makes [`Self::release_replies`] do nothing. A failed request does the same, since its job will be run again.
    pub fn retain_replies(&self) {
        self.cache.iter().for_each(|cache| cache.retain());
    }

    /// Deletes the cached replies at the end of a job, so that a rerun does not get the same unusable ones.
    pub fn release_replies(&self) {
        self.cache.iter().for_each(|cache| cache.release());
    }

    /// Deletes the cached replies of the conversations that start with `prefix`, once their result is stored.
    pub fn discard_replies(&self, prefix: &str) {
        self.cache.iter().for_each(|cache| cache.discard(prefix));
    }

    /// Records every later reply, for [`Self::recording`].
    pub fn with_recorder(self) -> Self {
        Self { recorder: Some(Arc::new(Mutex::new(Recording::new(self.header.clone())))), ..self }
    }

    /// Appends to `previous`. A request that it already answers is not sent or charged.
    pub fn resume_recording(self, previous: Recording) -> Result<Self> {
        if previous.header != self.header {
            let RecordingHeader { model, protocol, .. } = previous.header;
            return Err(ClientError::RecordingMismatch { model, protocol }.into());
        }
        Ok(Self { recorder: Some(Arc::new(Mutex::new(previous))), ..self })
    }

    pub fn recording(&self) -> Option<Recording> {
        self.recorder.as_deref().map(|recorder| lock(recorder).clone())
    }

    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    pub fn name(&self) -> &str {
        &self.header.model
    }

    /// The live endpoint's settings. None for a replay.
    pub fn settings(&self) -> Option<&Settings> {
        match &*self.backend {
            Backend::Live(endpoint, _) => Some(&endpoint.settings),
            Backend::Replay(_) => None,
        }
    }

    pub fn protocol(&self) -> Protocol {
        self.header.protocol
    }

    pub fn price(&self) -> Option<Price> {
        self.settings()?.price
    }

    pub fn spending(&self) -> Spending {
        *lock(&self.spending)
    }

    /// Fails every request in flight, and every later one.
    pub fn interrupt(&self) {
        self.interrupted.send_replace(true);
    }

    /// Returns the reason why no further request will be sent, if there is one.
    pub fn halt_reason(&self) -> Option<String> {
        let interrupted = self.interrupted.borrow().then(|| ClientError::Interrupted.to_string());
        interrupted.or_else(|| Some(self.budget.find_exceeded_limit(&self.spending())?.to_string()))
    }

    /// Blocks until the reply arrives. `conversation` is the key of this exchange in a recording, so it must be unique
    /// within a run.
    pub fn chat(&self, conversation: &str, request: &Request) -> ChatResult {
        self.chat_with_timeout(conversation, request, Duration::MAX)
    }

    /// As [`Self::chat`], but fails after `timeout`, which includes retries.
    pub fn chat_with_timeout(&self, conversation: &str, request: &Request, timeout: Duration) -> ChatResult {
        let _span = tracing::debug_span!("chat", conversation).entered();
        if let Some(recorder) = &self.recorder
            && let Ok(reply) = lock(recorder).find_reply(conversation, request)
        {
            return Ok(reply);
        }
        let send = || self.send_request(conversation, request, timeout);
        let reply = match &self.cache {
            Some(cache) => cache.get_or_send(conversation, request, send)?,
            None => send()?,
        };
        if let Some(recorder) = &self.recorder {
            lock(recorder).add_reply(conversation, request, &reply);
        }
        Ok(reply)
    }

    fn send_request(&self, conversation: &str, request: &Request, timeout: Duration) -> ChatResult {
        match &*self.backend {
            Backend::Live(endpoint, runtime) => runtime.block_on(async {
                let mut interrupted = self.interrupted.subscribe();
                tokio::select! {
                    biased;
                    _ = interrupted.wait_for(|flag| *flag) => Err(Fatal(ClientError::Interrupted.into())),
                    reply = self.retry_empty_replies(endpoint, request) => reply,
                    () = tokio::time::sleep(timeout) => Err(Outage(ClientError::Timeout { timeout }.into())),
                }
            }),
            Backend::Replay(recording) => {
                self.reserve_call()?;
                Ok(self.record_usage(recording.find_reply(conversation, request).map_err(Fatal)?))
            }
        }
    }

    async fn retry_empty_replies(&self, endpoint: &Endpoint, request: &Request) -> ChatResult {
        let (mut max_tokens, mut retry_count) = (endpoint.settings.max_tokens, 0);
        loop {
            self.reserve_call()?;
            let reply = match endpoint.send(request, max_tokens).await {
                // The conversation fit until `max_tokens` was raised.
                Err(ContextOverflow(error)) if retry_count > 0 => return Err(Outage(error)),
                reply => self.record_usage(reply?),
            };
            // An empty reply is valid from an agent that has finished its work.
            let is_empty = reply.text.is_empty() && reply.calls.is_empty();
            if !is_empty || (!reply.is_truncated && request.messages.len() > 1) {
                return Ok(reply);
            }
            if retry_count == MAX_EMPTY_REPLY_RETRIES {
                let error =
                    if reply.is_truncated { ClientError::ReasoningOnly } else { ClientError::EmptyReplies };
                return Err(Outage(error.into()));
            }
            if reply.is_truncated {
                max_tokens =
                    Some((2 * max_tokens.unwrap_or(0).max(reply.usage.output)).max(MIN_RETRY_MAX_TOKENS));
            }
            retry_count += 1;
            tracing::info!(attempt = retry_count, max_tokens, "retrying after an empty reply");
        }
    }

    /// Counts a call before it starts, so that concurrent calls cannot exceed the budget.
    fn reserve_call(&self) -> Result<(), ChatError> {
        let mut spent = lock(&self.spending);
        if let Some(error) = self.budget.find_exceeded_limit(&spent) {
            return Err(OverBudget(error.into()));
        }
        spent.model_calls += 1;
        Ok(())
    }

    fn record_usage(&self, mut reply: Reply) -> Reply {
        let usage = &mut reply.usage;
        usage.cost = usage.cost.or(self.price().map(|price| price.compute_usage_cost(usage)));
        lock(&self.spending).add(usage);
        reply
    }
}
