//! The providers' formats: OpenAI's chat completions and Anthropic's messages.

mod anthropic;
mod openai;

use forge_core::documents::{Protocol, Reply};
use forge_util::json_text::{as_slice, as_str};
pub use openai::Dialect;
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::{Request, Settings, TransportError};

pub fn build_post(client: &reqwest::Client, settings: &Settings) -> reqwest::RequestBuilder {
    let key = settings.api_key.as_ref().map(ExposeSecret::expose_secret);
    let base = settings.base_url.path().trim_end_matches('/');
    let mut url = settings.base_url.clone();
    if settings.protocol == Protocol::Anthropic {
        url.set_path(&format!("{}/v1/messages", base.trim_end_matches("/v1")));
        let post = client.post(url).header("anthropic-version", "2023-06-01");
        key.into_iter().fold(post, |post, key| post.header("x-api-key", key))
    } else {
        url.set_path(&format!("{}/chat/completions", base.trim_end_matches("/chat/completions")));
        key.into_iter().fold(client.post(url), reqwest::RequestBuilder::bearer_auth)
    }
}

pub fn build_body(settings: &Settings, dialect: Dialect, request: &Request, limit: Option<u64>) -> Value {
    let mut body = match settings.protocol {
        Protocol::Anthropic => anthropic::build_body(request, limit),
        Protocol::Auto | Protocol::Tools | Protocol::Json => openai::build_body(dialect, request, limit),
    };
    body["model"] = settings.model.as_str().into();
    // Behind OpenRouter, Claude's prompt cache is opt-in.
    let is_claude =
        settings.base_url.host_str() == Some("openrouter.ai") && settings.model.starts_with("anthropic/");
    if is_claude && settings.protocol != Protocol::Anthropic && !request.tools.is_empty() {
        body["cache_control"] = serde_json::json!({"type": "ephemeral"});
    }
    // Omitted unless it is set, because reasoning models reject it.
    if let Some(temperature) = settings.temperature {
        body["temperature"] = temperature.into();
    }
    body
}

pub fn parse_reply(settings: &Settings, json: &Value) -> Result<Reply, TransportError> {
    match settings.protocol {
        Protocol::Anthropic => anthropic::parse_reply(json),
        Protocol::Auto | Protocol::Tools | Protocol::Json => openai::parse_reply(json),
    }
}

/// Content is a string, null, or a list of typed parts.
fn extract_text(content: &Value) -> String {
    let parts = as_slice(content).iter().filter(|part| part["type"] == "text");
    let join_parts = || parts.map(|part| as_str(&part["text"])).collect();
    content.as_str().map_or_else(join_parts, str::to_owned)
}
