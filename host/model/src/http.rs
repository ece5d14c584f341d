//! Sends one request, with retries after rate limits and outages, and fallbacks for servers' dialects.

use std::sync::Mutex;
use std::time::Duration;

use forge_core::documents::{Reply, Usage};
use forge_util::Parameter::{Jobs, JsonProtocol};
use forge_util::{Error, ErrorKind, Hint, Result, limits, lock, text};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Url};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::ChatError::{Fatal, Outage};
use crate::provider_error::{ProviderError, ProviderErrorKind as Kind, TransportError, find_root_cause};
use crate::relay::{self, Relay};
use crate::settings::is_loopback;
use crate::wire::{self, Dialect};
use crate::{ChatError, Request, Settings};

const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(250);

forge_util::define_error! {
    enum EndpointError {
        #[error("cannot set up HTTPS: {}", find_root_cause(source))]
        ClientSetup { source: reqwest::Error } => Unavailable("Install the system's CA certificates."),
        #[error("{endpoint} answered {status}: {source}")]
        Status { endpoint: String, status: u16, source: ProviderError, hint: Hint }
            => { (ErrorKind::Unavailable, hint.clone()) },
        #[error("no usable answer from {endpoint}: {source}")]
        NoResponse { endpoint: String, source: ProviderError, hint: Hint } => { (ErrorKind::Unavailable, hint.clone()) },
    }
}

pub struct Endpoint {
    pub settings: Settings,
    transport: Transport,
    /// The dialect of the last request that succeeded.
    dialect: Mutex<Dialect>,
}

enum Transport {
    Http(reqwest::Client),
    Relay(Box<dyn Relay>),
}

pub struct RawResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

pub fn create_client(
    url: &Url,
    configure: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<reqwest::Client> {
    // The default provider's post-quantum key exchange is not needed. This fails only if a provider is installed.
    #[allow(deprecated, reason = "the default provider adds minutes to a build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("skill-forge/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15));
    if is_loopback(url) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's certificates is slow, and fails where there are none.
            builder = builder.tls_certs_only([]);
        }
    }
    Ok(configure(builder).build().map_err(|source| EndpointError::ClientSetup { source })?)
}

pub async fn read_body(response: &mut reqwest::Response, max_bytes: u64) -> Result<Vec<u8>, TransportError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > max_bytes {
            return Err(TransportError::TooLarge(max_bytes));
        }
    }
    Ok(bytes)
}

impl Endpoint {
    pub fn new(settings: Settings) -> Result<Self> {
        // A redirect could send the API key to another server.
        let configure = |builder: ClientBuilder| builder.redirect(Policy::none()).timeout(settings.timeout);
        let client = create_client(&settings.base_url, configure)?;
        Ok(Self { settings, transport: Transport::Http(client), dialect: Mutex::default() })
    }

    pub fn from_relay(settings: Settings, relay: Box<dyn Relay>) -> Self {
        Self { settings, transport: Transport::Relay(relay), dialect: Mutex::default() }
    }

    pub async fn send(&self, request: &Request, max_tokens: Option<u64>) -> Result<Reply, ChatError> {
        let initial_dialect = *lock(&self.dialect);
        let (mut dialect, mut retry_count) = (initial_dialect, 0);
        loop {
            let body = wire::build_body(&self.settings, dialect, request, max_tokens).to_string();
            let error = match self.request_reply(body).await {
                Ok(reply) => {
                    *lock(&self.dialect) = dialect;
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let (status, kind) = (error.status, error.kind());
            if let Some(status) = status
                && matches!(kind, Kind::InvalidRequest | Kind::Outage)
                && let Some(fallback) = dialect.find_fallback(status, &error.message, request)
            {
                tracing::info!(status, ?fallback, "falling back to other request parameters");
                dialect = fallback;
                continue;
            }
            let max_retries = match kind {
                Kind::RateLimit => limits::RATE_LIMIT_RETRIES,
                Kind::Outage => limits::OUTAGE_RETRIES,
                _ => 0,
            };
            let delay = error.retry_after.unwrap_or_else(|| INITIAL_RETRY_DELAY * (1 << retry_count));
            if retry_count >= max_retries || delay > limits::MAX_RETRY_DELAY {
                return Err(self.convert_error(error));
            }
            // Jitter spreads out the retries of requests that failed at the same time.
            let delay = delay.mul_f64(rand::random_range(1.0..1.25));
            (dialect, retry_count) = (initial_dialect, retry_count + 1);
            tracing::info!(attempt = retry_count, ?delay, status, ?kind, "retrying the request");
            tokio::time::sleep(delay).await;
        }
    }

    async fn post(&self, body: String) -> Result<RawResponse, TransportError> {
        let client = match &self.transport {
            Transport::Http(client) => client,
            Transport::Relay(relay) => return relay::post(&**relay, &body, self.settings.timeout).await,
        };
        let post = wire::build_post(client, &self.settings).header("content-type", "application/json");
        let mut response = post.body(body).send().await.map_err(reqwest::Error::without_url)?;
        let bytes = read_body(&mut response, limits::REPLY_BYTES).await?;
        Ok(RawResponse { status: response.status().as_u16(), headers: response.headers().clone(), bytes })
    }

    async fn request_reply(&self, body: String) -> Result<Reply, ProviderError> {
        let input = body.len() as u64 / 4;
        let RawResponse { status, headers, bytes } = self.post(body).await?;
        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(error) = ProviderError::from_response(status, &headers, &json, &bytes) {
            return Err(error);
        }
        let mut reply = wire::parse_reply(&self.settings, &json)?;
        if reply.usage.tokens() == 0 {
            let argument_bytes: usize = reply.calls.iter().map(|call| call.arguments.len()).sum();
            let output = (reply.text.len() + argument_bytes) as u64 / 4;
            reply.usage = Usage { input, output, estimated: true, ..reply.usage };
        }
        Ok(reply)
    }

    fn convert_error(&self, mut source: ProviderError) -> ChatError {
        let kind = source.kind();
        // Some providers quote the key that they rejected.
        if let Some(key) = &self.settings.api_key {
            source.message = source.message.replace(key.expose_secret(), "[key]");
        }
        source.message = text::to_single_line(&text::truncate_middle(&source.message, 400));
        let is_relayed = matches!(self.transport, Transport::Relay(_));
        let (variant, hint, parameters): (fn(Error) -> ChatError, _, &[_]) = match kind {
            Kind::ContextOverflow => (ChatError::ContextOverflow, "Use a model with a longer context.", &[]),
            Kind::NoCredit => (Fatal, "Add credit with the provider, then run it again.", &[]),
            Kind::ToolsUnsupported => {
                (ChatError::ToolsUnsupported, "Use another model, or the json protocol.", &[JsonProtocol])
            }
            Kind::Authentication | Kind::NotFound if is_relayed => {
                (Fatal, "Check the agent's model and its login.", &[])
            }
            Kind::Authentication => (Fatal, "Set SF_API_KEY to a key for this endpoint and model.", &[]),
            Kind::NotFound => (Fatal, "Check SF_BASE_URL (it usually ends in /v1) and SF_MODEL.", &[]),
            Kind::RateLimit => (Outage, "Run it again later, or with fewer jobs.", &[Jobs]),
            Kind::InvalidRequest if source.message.to_lowercase().contains("tool") => {
                (Outage, "If the model has no tool calls, use the json protocol.", &[JsonProtocol])
            }
            Kind::InvalidRequest | Kind::Outage => {
                (Outage, "Check the endpoint with `skill-forge doctor`, then run it again.", &[])
            }
        };
        let (endpoint, hint) = (self.settings.display_url(), Hint::new(hint, parameters));
        match source.status {
            Some(status) => variant(EndpointError::Status { endpoint, status, source, hint }.into()),
            None => variant(EndpointError::NoResponse { endpoint, source, hint }.into()),
        }
    }
}
