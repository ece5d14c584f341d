//! Resolves the model's settings.

use forge_model::Settings;
use forge_model::settings::{SettingsLayer, load_hermes_layer};
use forge_util::Result;

use super::App;

/// Resolves `overrides`, then the environment, then our config file, then Hermes's.
pub fn resolve_model_settings(app: &App, overrides: &[SettingsLayer]) -> Result<Settings> {
    let variable = |name: &str| app.environment.get(name);
    let environment = SettingsLayer {
        preset: variable("SF_PRESET"),
        base_url: variable("SF_BASE_URL"),
        model: variable("SF_MODEL"),
        api_key: variable("SF_API_KEY").map(Into::into),
        api_key_file: variable("SF_API_KEY_FILE").map(Into::into),
        protocol: app.environment.parse("SF_PROTOCOL")?,
        temperature: app.environment.parse("SF_TEMPERATURE")?,
        max_tokens: app.environment.parse("SF_MAX_TOKENS")?,
        timeout: app.environment.parse("SF_TIMEOUT")?,
        price: None,
    };
    let mut layers = [overrides, &[environment, app.read_config()?.model]].concat();
    match load_hermes_layer(&app.hermes_home, variable) {
        Ok(hermes) => layers.push(hermes),
        // An error in Hermes's config matters only if nothing else names a model.
        Err(error) => return Settings::resolve(&layers, variable).map_err(|_| error),
    }
    Settings::resolve(&layers, variable)
}

/// Whether the user has chosen an endpoint or a model for skill-forge itself.
pub fn is_model_configured(app: &App) -> Result<bool> {
    let SettingsLayer { preset, base_url, model, .. } = app.read_config()?.model;
    let variables = ["SF_PRESET", "SF_BASE_URL", "SF_MODEL"].map(|name| app.environment.get(name));
    Ok([preset, base_url, model].iter().chain(&variables).any(Option::is_some))
}
