//! Named endpoint presets.

use forge_core::documents::Protocol;
use forge_util::Result;

use super::SettingsError;

#[derive(Debug, Clone, Copy)]
pub struct Preset {
    pub name: &'static str,
    pub base_url: &'static str,
    pub model: Option<&'static str>,
    /// The environment variable that holds the API key. `None` if no key is needed.
    pub key_variable: Option<&'static str>,
    pub protocol: Protocol,
}

pub const PRESETS: [Preset; 7] = [
    Preset {
        model: Some("nvidia/nemotron-3-super-120b-a12b"),
        ..Preset::new("nebius", "https://api.tokenfactory.nebius.com/v1", Some("NEBIUS_API_KEY"))
    },
    Preset::new("openrouter", "https://openrouter.ai/api/v1", Some("OPENROUTER_API_KEY")),
    Preset::new("openai", "https://api.openai.com/v1", Some("OPENAI_API_KEY")),
    Preset {
        protocol: Protocol::Anthropic,
        ..Preset::new("anthropic", "https://api.anthropic.com", Some("ANTHROPIC_API_KEY"))
    },
    Preset::new("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", Some("GEMINI_API_KEY")),
    Preset::new("ollama", "http://127.0.0.1:11434/v1", None),
    // This server ignores the model name and uses the loaded model.
    Preset { model: Some("default"), ..Preset::new("llama.cpp", "http://127.0.0.1:8080/v1", None) },
];

impl Preset {
    const fn new(name: &'static str, base_url: &'static str, key_variable: Option<&'static str>) -> Self {
        Self { name, base_url, model: None, key_variable, protocol: Protocol::Auto }
    }

    pub fn from_name(name: &str) -> Result<&'static Self> {
        let preset = PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name));
        let known_names = PRESETS.map(|preset| preset.name).join(", ");
        Ok(preset.ok_or_else(|| SettingsError::UnknownPreset { name: name.into(), known_names })?)
    }
}
