//! Parses and classifies a provider's error responses. `docs/providers.md` lists their forms.

use std::time::Duration;

use forge_util::limits;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

// Each constant lists lower-case phrases, separated by `|`.
const CONTEXT_OVERFLOW_PHRASES: &str =
    "context_length|context length|context window|context size|prompt is too long|input token count";
/// OpenAI sends the first with status 429, although no retry can succeed. Anthropic sends the others with 400.
const NO_CREDIT_PHRASES: &str = "insufficient_quota|credit balance|usage limits";
/// From Ollama, vLLM, OpenRouter and llama.cpp, in that order.
const NO_TOOLS_PHRASES: &str =
    "not support tools|enable-auto-tool-choice|support tool use|tools param requires";

/// A request that produced no complete response.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    /// Callers remove the URL from the source, since it may hold a secret.
    #[error("{}", find_root_cause(.0))]
    Http(#[from] reqwest::Error),
    #[error(transparent)]
    Relay(#[from] forge_util::Error),
    #[error(transparent)]
    InvalidRequestBody(#[from] serde_json::Error),
    #[error("the request timed out after {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("its reply is over {} MiB", .0 / limits::MIB)]
    TooLarge(u64),
    #[error("its reply is not a {expected}")]
    UnexpectedFormat { expected: &'static str },
    #[error("the provider aborted its reply")]
    Aborted,
}

pub fn find_root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    /// `None` if there was no complete response.
    pub status: Option<u16>,
    pub message: String,
    pub retry_after: Option<Duration>,
    source: Option<TransportError>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProviderErrorKind {
    RateLimit,
    Outage,
    ContextOverflow,
    NoCredit,
    ToolsUnsupported,
    Authentication,
    NotFound,
    /// Only this request is affected.
    InvalidRequest,
}

impl From<TransportError> for ProviderError {
    fn from(error: TransportError) -> Self {
        Self { status: None, message: error.to_string(), retry_after: None, source: Some(error) }
    }
}

impl ProviderError {
    /// Returns `None` if the response reports no error.
    pub fn from_response(status: u16, headers: &HeaderMap, json: &Value, bytes: &[u8]) -> Option<Self> {
        // OpenRouter reports an upstream error with status 200, and Gemini wraps its errors in a list.
        let pointers = ["/error", "/0/error", "/choices/0/error"];
        let error = pointers.iter().find_map(|path| json.pointer(path).filter(|error| !error.is_null()));
        let status = match status {
            200..300 => error?["code"].as_u64().and_then(|code| u16::try_from(code).ok()),
            _ => Some(status),
        };
        let error = error.unwrap_or(json);
        let reported = error["message"].as_str().or(error.as_str());
        let mut message = reported.map_or_else(|| String::from_utf8_lossy(bytes).into_owned(), str::to_owned);
        // OpenRouter's message for an upstream error is generic, and the details are in these fields.
        let details = [&error["code"], &error["metadata"]["raw"]].into_iter().filter_map(Value::as_str);
        message.extend(details.map(|detail| format!(" ({detail})")));
        Some(Self { status, message, retry_after: parse_retry_delay(headers, error), source: None })
    }

    pub fn kind(&self) -> ProviderErrorKind {
        let message = self.message.to_lowercase();
        let contains_any = |phrases: &str| phrases.split('|').any(|phrase| message.contains(phrase));
        match self.status {
            _ if contains_any(NO_CREDIT_PHRASES) => ProviderErrorKind::NoCredit,
            Some(402) => ProviderErrorKind::NoCredit,
            Some(429) => ProviderErrorKind::RateLimit,
            _ if contains_any(CONTEXT_OVERFLOW_PHRASES) => ProviderErrorKind::ContextOverflow,
            _ if contains_any(NO_TOOLS_PHRASES) => ProviderErrorKind::ToolsUnsupported,
            // OpenRouter's moderation rejects individual requests.
            Some(403) if contains_any("moderation|flagged") => ProviderErrorKind::InvalidRequest,
            Some(401 | 403) => ProviderErrorKind::Authentication,
            // Gemini reports an invalid key with status 400.
            Some(400) if contains_any("valid api key|api key expired") => ProviderErrorKind::Authentication,
            Some(300..400 | 404 | 405) => ProviderErrorKind::NotFound,
            None | Some(408 | 409 | 500..) => ProviderErrorKind::Outage,
            Some(_) => ProviderErrorKind::InvalidRequest,
        }
    }
}

/// `Retry-After` holds seconds or an HTTP date. OpenAI may add `retry-after-ms`, and Gemini uses the body.
fn parse_retry_delay(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let milliseconds = || Some(header("retry-after-ms")?.parse::<f64>().ok()? / 1000.0);
    let seconds = || {
        let value = header(RETRY_AFTER.as_str())?;
        value.parse().ok().or_else(|| {
            let retry_time = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
            Some(retry_time.duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
        })
    };
    let in_body = || {
        let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
        delay.strip_suffix('s')?.parse().ok()
    };
    Duration::try_from_secs_f64(milliseconds().or_else(seconds).or_else(in_body)?).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_providers_errors_are_classified() {
        use ProviderErrorKind::*;

        let wrap = |message: &str| json!({"error": {"message": message}});
        let upstream =
            json!({"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}});
        let overloaded = json!({"type": "overloaded_error", "message": "Overloaded"});
        let overflow = "This model's maximum context length is 8192.";
        for (status, body, expected) in [
            (429, json!({"error": {"message": "Over quota.", "code": "insufficient_quota"}}), NoCredit),
            (400, wrap("Your credit balance is too low to access the API."), NoCredit),
            (429, wrap("Quota exceeded for input token count per minute."), RateLimit),
            (200, json!({"error": {"code": 429, "message": "Slow down."}}), RateLimit),
            (200, json!({"choices": [{"error": {"code": 502, "message": "Down."}}]}), Outage),
            (529, json!({"type": "error", "error": overloaded}), Outage),
            (400, json!([wrap("API key not valid. Please pass a valid API key.")]), Authentication),
            (403, wrap("This model requires moderation, and your input was flagged."), InvalidRequest),
            (400, json!({"error": upstream}), ContextOverflow),
            (400, json!({"object": "error", "message": overflow}), ContextOverflow),
            (400, wrap("library/gemma3 does not support tools"), ToolsUnsupported),
            (404, wrap("No endpoints found that support tool use."), ToolsUnsupported),
            (404, json!({"error": "model not found"}), NotFound),
        ] {
            let error = ProviderError::from_response(status, &HeaderMap::new(), &body, b"").unwrap();
            assert_eq!(error.kind(), expected, "{body}");
        }
        let success = json!({"choices": [], "error": null});
        assert!(ProviderError::from_response(200, &HeaderMap::new(), &success, b"").is_none());
    }

    #[test]
    fn the_retry_delay_is_read_from_headers_and_body() {
        let delay = |name: &'static str, value: &str, error: Value| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            parse_retry_delay(&headers, &error).map(|delay| delay.as_secs_f64())
        };
        assert_eq!(delay("retry-after", "7", Value::Null), Some(7.0));
        assert_eq!(delay("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT", Value::Null), Some(0.0));
        assert_eq!(delay("retry-after-ms", "1500", Value::Null), Some(1.5));
        assert_eq!(delay("other", "", json!({"details": [{}, {"retryDelay": "17s"}]})), Some(17.0));
        assert_eq!(delay("retry-after", "-1", Value::Null), None);
    }
}
