//! The flags and variables that choose a model.

use std::path::PathBuf;

use clap::ArgMatches;
use forge_core::documents::{Price, Protocol};
use forge_model::Settings;
use forge_model::settings::SettingsLayer;
use forge_util::Result;

use crate::{Context, logging};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// A known endpoint: nebius, openrouter, openai, anthropic, gemini, ollama or llama.cpp [env: SF_PRESET]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// An OpenAI-compatible endpoint [env: SF_BASE_URL]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model's name at the endpoint [env: SF_MODEL]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A file that holds the key [env: SF_API_KEY_FILE, or the key itself in SF_API_KEY]
    #[arg(long, value_name = "FILE")]
    api_key_file: Option<PathBuf>,
    /// How tools are called: auto, tools, json or anthropic [env: SF_PROTOCOL]
    #[arg(long, value_name = "NAME")]
    protocol: Option<Protocol>,
    /// [default: the provider's] [env: SF_TEMPERATURE]
    #[arg(long, value_name = "NUMBER")]
    temperature: Option<f64>,
    /// The maximum number of tokens in one reply [env: SF_MAX_TOKENS]
    #[arg(long, value_name = "N")]
    reply_tokens: Option<u64>,
    /// US dollars for a million tokens, if the provider reports no cost
    #[arg(long, value_name = "IN,OUT")]
    price: Option<Price>,
}

/// Returns `--api-key-file` of the subcommand in `matches`, if it has that flag.
pub fn find_key_file(matches: &ArgMatches) -> Option<&PathBuf> {
    matches.try_get_one("api_key_file").ok().flatten().or_else(|| find_key_file(matches.subcommand()?.1))
}

impl ModelArgs {
    /// In order of precedence: flags, the environment, the config file, Hermes's config file.
    pub fn resolve_settings(&self, context: &Context) -> Result<Settings> {
        let settings = forge_app::resolve_model_settings(context, &[self.to_layer()]);
        settings.inspect(|settings| logging::redact_model_key(context, settings))
    }

    pub fn to_layer(&self) -> SettingsLayer {
        SettingsLayer {
            preset: self.preset.clone(),
            base_url: self.base_url.clone(),
            model: self.model.clone(),
            api_key_file: self.api_key_file.clone(),
            protocol: self.protocol,
            temperature: self.temperature,
            max_tokens: self.reply_tokens,
            price: self.price,
            ..SettingsLayer::default()
        }
    }
}
