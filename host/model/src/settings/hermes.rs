//! Hermes's own model settings, from its `config.yaml` and `.env`.

use std::path::Path;

use forge_core::documents::Protocol;
use forge_util::json_text::as_slice;
use forge_util::{Result, files, limits, yaml};
use serde_json::Value;

use super::{Preset, SettingsLayer};

/// Reads the variables in Hermes's `.env`.
pub fn read_hermes_variables(home: &Path) -> Vec<(String, String)> {
    let dotenv = files::read_text(&home.join(".env"), limits::SETTINGS_BYTES).unwrap_or_default();
    dotenvy::from_read_iter(dotenv.as_bytes()).flatten().collect()
}

/// Loads Hermes's model settings. They are empty if Hermes is not configured, or uses an unsupported API.
pub fn load_hermes_layer(home: &Path, variable: impl Fn(&str) -> Option<String>) -> Result<SettingsLayer> {
    let path = home.join("config.yaml");
    if !path.is_file() {
        return Ok(SettingsLayer::default());
    }
    let config: Value = yaml::read(&path, "Fix Hermes's config, or set SF_BASE_URL and SF_MODEL.")?;
    let dotenv = read_hermes_variables(home);
    let lookup = |name: &str| {
        dotenv.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone()).or_else(|| variable(name))
    };
    let resolve_string = |value: &Value| {
        let text = value.as_str().map(str::trim).filter(|text| !text.is_empty())?;
        text.strip_circumfix("${", '}').map_or(Some(text.to_owned()), lookup)
    };

    let model = &config["model"];
    let provider = resolve_string(&model["provider"]).unwrap_or_else(|| "auto".into());
    let name = provider.trim_start_matches("custom:");
    let custom = as_slice(&config["custom_providers"]).iter().find(|entry| entry["name"] == name);
    let provider_config = custom.unwrap_or(&config["providers"][name]);
    let field = |key: &str| resolve_string(&model[key]).or_else(|| resolve_string(&provider_config[key]));
    let preset = Preset::from_name(if name == "auto" { "openrouter" } else { name }).ok();

    let Some(base_url) = field("base_url").or(preset.map(|preset| preset.base_url.into())) else {
        return Ok(SettingsLayer::default());
    };
    let protocol = match field("api_mode").as_deref() {
        None | Some("chat_completions") => None,
        Some("anthropic_messages") => Some(Protocol::Anthropic),
        Some(_) => return Ok(SettingsLayer::default()),
    };
    let matching_preset =
        super::PRESETS.iter().find(|preset| base_url.trim_end_matches('/') == preset.base_url);
    let key_variable = field("key_env").or_else(|| Some(matching_preset?.key_variable?.to_owned()));
    Ok(SettingsLayer {
        model: resolve_string(&model["default"]).or_else(|| resolve_string(model)),
        api_key: field("api_key").or_else(|| lookup(&key_variable?)).map(Into::into),
        base_url: Some(base_url),
        protocol,
        ..SettingsLayer::default()
    })
}
