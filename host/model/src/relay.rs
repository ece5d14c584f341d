//! Relays requests to a model that only the agent can reach, such as one behind OAuth.
//!
//! The agent acts as an OpenAI-compatible server, so retries, dialects and budgets work as over HTTP.

use std::time::Duration;

use forge_core::documents::{Price, Protocol};
use forge_util::Result;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use serde_json::Value;

use crate::http::{Endpoint, RawResponse};
use crate::{Model, Settings, TransportError};

pub(crate) const SCHEME: &str = "relay";
/// The agent's model may be a slow local one.
const TIMEOUT: Duration = Duration::from_secs(900);

forge_util::define_error! {
    enum RelayError {
        #[error("the agent names no model for provider {provider:?}")]
        NoModel { provider: String } => Input("Choose a model in the agent's settings."),
    }
}

pub trait Relay: Send + Sync {
    /// Sends a chat completion request, and calls `callback` once. It must not block.
    fn post(&self, body: Value, timeout: Duration, callback: Box<dyn FnOnce(Result<RelayResponse>) + Send>);
}

pub struct RelayResponse {
    pub status: u16,
    pub retry_after: Option<String>,
    pub body: Value,
}

impl Model {
    pub fn from_relay(
        provider: &str,
        model: &str,
        price: Option<Price>,
        relay: Box<dyn Relay>,
    ) -> Result<Self> {
        let base_url = Url::parse(&format!("{SCHEME}:{provider}")).ok().filter(|_| !model.is_empty());
        let settings = Settings {
            base_url: base_url.ok_or_else(|| RelayError::NoModel { provider: provider.into() })?,
            model: model.into(),
            api_key: None,
            protocol: Protocol::Auto,
            temperature: None,
            max_tokens: None,
            timeout: TIMEOUT,
            price,
        };
        Self::from_endpoint(Endpoint::from_relay(settings, relay))
    }
}

pub async fn post(relay: &dyn Relay, body: &str, timeout: Duration) -> Result<RawResponse, TransportError> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    relay.post(serde_json::from_str(body)?, timeout, Box::new(move |response| drop(sender.send(response))));
    let response = tokio::time::timeout(timeout, receiver).await.ok().and_then(Result::ok);
    let RelayResponse { status, retry_after, body } = response.ok_or(TransportError::Timeout(timeout))??;
    let retry_after = retry_after.and_then(|text| HeaderValue::from_str(&text).ok());
    let headers = HeaderMap::from_iter(retry_after.map(|value| (RETRY_AFTER, value)));
    Ok(RawResponse { status, headers, bytes: body.to_string().into_bytes() })
}
