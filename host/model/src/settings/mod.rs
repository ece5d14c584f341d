//! Resolves the model's settings from layered sources.

mod hermes;
mod presets;

use std::path::PathBuf;
use std::time::Duration;

use forge_core::documents::{Price, Protocol};
use forge_util::{Result, files, limits};
pub use hermes::{load_hermes_layer, read_hermes_variables};
pub use presets::{PRESETS, Preset};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};

forge_util::define_error! {
    enum SettingsError {
        #[error("no model is set up")]
        NoBaseUrl => Input(
            "Set SF_BASE_URL and SF_MODEL (and SF_API_KEY), or choose a preset; `skill-forge demo` needs none.", Preset
        ),
        #[error("no model is named")]
        NoModel => Input("Set SF_MODEL, or name a model.", Model),
        // The message omits the value, which may hold a password.
        #[error("the model's base URL is not an http or https address")]
        InvalidBaseUrl => Input("Give one such as http://127.0.0.1:8080/v1."),
        #[error("the API key holds a space, a line break or a character that is not ASCII")]
        InvalidKey => Input("Give the key alone, on one line."),
        #[error("{endpoint} needs an API key, and none is set for it")]
        MissingKey { endpoint: String, variable: &'static str }
            => Input("Set {variable}, or SF_API_KEY together with SF_BASE_URL."),
        #[error("there is no preset named {name:?}")]
        UnknownPreset { name: String, known_names: String } => Input("Use one of: {known_names}."),
    }
}

/// The settings from one source: the flags, the environment, the config file or Hermes.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettingsLayer {
    pub preset: Option<String>,
    pub base_url: Option<String>,
    #[serde(alias = "name")]
    pub model: Option<String>,
    #[serde(default, deserialize_with = "parse_secret")]
    pub api_key: Option<SecretString>,
    pub api_key_file: Option<PathBuf>,
    pub protocol: Option<Protocol>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    /// The timeout for one reply, in seconds.
    pub timeout: Option<u64>,
    pub price: Option<Price>,
}

fn parse_secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SecretString>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.map(SecretString::from))
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub base_url: Url,
    pub model: String,
    pub api_key: Option<SecretString>,
    pub protocol: Protocol,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub timeout: Duration,
    pub price: Option<Price>,
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl Settings {
    /// Returns the settings that affect a reply.
    pub fn to_cache_key(&self) -> serde_json::Value {
        serde_json::json!([self.display_url(), self.model, self.protocol, self.temperature, self.max_tokens])
    }

    /// `layers` are in descending precedence. `variable` looks up a preset's key, such as `NEBIUS_API_KEY`.
    pub fn resolve(layers: &[SettingsLayer], variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let urls = layers.iter().map(SettingsLayer::parse_url).collect::<Result<Vec<_>>>()?;
        let base_url = urls.iter().flatten().next().ok_or(SettingsError::NoBaseUrl)?;
        let is_same_origin = |url: &Url| url.origin() == base_url.origin();
        let preset =
            PRESETS.iter().find(|preset| Url::parse(preset.base_url).is_ok_and(|url| is_same_origin(&url)));

        // A layer's key belongs to its own URL or, if it has none, to the next URL in a lower layer. So a key
        // that was set for one server is never sent to another.
        let key_layer = layers.iter().enumerate().find(|(index, layer)| {
            let has_key = layer.api_key.is_some() || layer.api_key_file.is_some();
            has_key && urls[*index..].iter().flatten().next().is_none_or(is_same_origin)
        });
        // The other settings of a layer that has no URL apply to any endpoint.
        let applicable = layers.iter().zip(&urls).filter(|(_, url)| url.as_ref().is_none_or(is_same_origin));
        let applicable = || applicable.clone().map(|(layer, _)| layer);
        let model = applicable().find_map(|layer| layer.model.as_deref()).or_else(|| preset?.model);
        let protocol = applicable().find_map(|layer| layer.protocol).or(preset.map(|preset| preset.protocol));
        let key_variable = preset.and_then(|preset| preset.key_variable);
        let mut settings = Self {
            base_url: base_url.clone(),
            model: model.ok_or(SettingsError::NoModel)?.into(),
            api_key: match key_layer {
                Some((_, layer)) => layer.read_api_key()?,
                None => key_variable.and_then(variable).map(SecretString::from),
            },
            protocol: protocol.unwrap_or_default(),
            temperature: applicable().find_map(|layer| layer.temperature),
            max_tokens: applicable().find_map(|layer| layer.max_tokens),
            timeout: Duration::ZERO,
            price: applicable().find_map(|layer| layer.price),
        };
        // A local server is slow, and queues concurrent requests.
        let default_timeout = if settings.is_local() { 1800 } else { 300 };
        let timeout = applicable().find_map(|layer| layer.timeout).unwrap_or(default_timeout);
        settings.timeout = Duration::from_secs(timeout);
        settings.api_key = settings.validate_key(key_variable)?;
        Ok(settings)
    }

    /// Returns the trimmed API key, which is required if there is a `key_variable`.
    fn validate_key(&self, key_variable: Option<&'static str>) -> Result<Option<SecretString>> {
        let key = self.api_key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty());
        if key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(SettingsError::InvalidKey.into());
        }
        if let (Some(variable), None) = (key_variable, key) {
            return Err(SettingsError::MissingKey { endpoint: self.display_url(), variable }.into());
        }
        Ok(key.map(SecretString::from))
    }

    pub fn is_local(&self) -> bool {
        is_loopback(&self.base_url)
    }

    /// Formats the endpoint for display, without its password and query.
    pub fn display_url(&self) -> String {
        if self.base_url.scheme() == crate::relay::SCHEME {
            return format!("the agent's provider {}", self.base_url.path());
        }
        self.base_url.origin().ascii_serialization() + self.base_url.path().trim_end_matches('/')
    }
}

impl SettingsLayer {
    fn parse_url(&self) -> Result<Option<Url>> {
        let preset = self.preset.as_deref().map(Preset::from_name).transpose()?;
        let Some(text) = self.base_url.as_deref().or(preset.map(|preset| preset.base_url)) else {
            return Ok(None);
        };
        match Url::parse(text.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
            _ => Err(SettingsError::InvalidBaseUrl.into()),
        }
    }

    pub fn read_api_key(&self) -> Result<Option<SecretString>> {
        match (&self.api_key, &self.api_key_file) {
            (None, Some(path)) => Ok(Some(files::read_text(path, limits::SETTINGS_BYTES)?.into())),
            (key, _) => Ok(key.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layer(url: Option<&str>, key: Option<&str>) -> SettingsLayer {
        let (base_url, api_key) = (url.map(String::from), key.map(SecretString::from));
        SettingsLayer { base_url, api_key, model: Some("m".into()), ..SettingsLayer::default() }
    }

    fn resolve_key(layers: &[SettingsLayer]) -> Option<String> {
        Settings::resolve(layers, |_| None).unwrap().api_key.map(|key| key.expose_secret().to_owned())
    }

    #[test]
    fn a_key_is_sent_only_to_its_own_endpoint() {
        let (a, b) = (Some("http://127.0.0.1:1/v1"), Some("http://127.0.0.1:2/v1"));
        assert_eq!(resolve_key(&[layer(a, None), layer(b, Some("for-b"))]), None);
        assert_eq!(resolve_key(&[layer(a, None), layer(None, Some("for-b")), layer(b, None)]), None);
        assert_eq!(resolve_key(&[layer(a, None), layer(a, Some("for-a"))]).as_deref(), Some("for-a"));
        assert_eq!(resolve_key(&[layer(None, Some("new")), layer(b, Some("old"))]).as_deref(), Some("new"));
        assert_eq!(resolve_key(&[layer(a, None), layer(None, Some("loose\n"))]).as_deref(), Some("loose"));
    }

    #[test]
    fn a_preset_provides_its_model_and_key_variable() {
        let nebius = [SettingsLayer { preset: Some("Nebius".into()), ..SettingsLayer::default() }];
        let settings =
            Settings::resolve(&nebius, |name| (name == "NEBIUS_API_KEY").then(|| "k".into())).unwrap();
        assert_eq!(settings.display_url(), "https://api.tokenfactory.nebius.com/v1");
        assert_eq!(settings.model, "nvidia/nemotron-3-super-120b-a12b");
        assert!(Settings::resolve(&nebius, |_| None).unwrap_err().hint().text.contains("NEBIUS_API_KEY"));
    }
}
