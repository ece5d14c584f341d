//! Paths and the settings files, and the runtime, redactors and skill sources that are built from them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Once;
use std::time::SystemTime;

use forge_core::documents::{Grant, NamedSources, VERSION};
use forge_model::Settings;
use forge_model::settings::{SettingsLayer, load_hermes_layer, read_hermes_variables};
use forge_retrieve::{HermesSkills, SkillSources, Visibility};
use forge_sandbox::Runtime;
use forge_store::Store;
use forge_store::publish::NamedTarget;
use forge_trace::Redactor;
use forge_util::{Hint, Result, files, yaml};
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::Environment;
use super::error::ConfigError;
use crate::SkillManager;

/// The suffixes of the names of variables that hold a secret.
const SECRET_SUFFIXES: [&str; 8] =
    ["_KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSPHRASE", "_PASS", "_PWD"];
/// Local servers take placeholder keys such as `ollama`, which must not be redacted from ordinary text.
const MIN_KEY_BYTES: usize = 12;
const SOURCES_FILE: &str = "sources.json";

#[derive(Clone)]
pub struct App {
    pub environment: Environment,
    /// Shows a notice to the user.
    pub notify: fn(&str),
    /// Formats a hint in the front end's syntax, for the `next` field of a stored run.
    pub format_hint: fn(&Hint) -> String,
    /// The user's home directory, if there is one.
    pub user_home: Option<PathBuf>,
    pub hermes_home: PathBuf,
    /// Our state directory and the agent's skills directory.
    pub store: Store,
}

/// The modification times of the files that every install, verdict or setting changes.
pub type ModificationTimes = [Option<SystemTime>; 5];

/// `config.yaml` in the state directory.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Option<u32>,
    pub model: SettingsLayer,
    pub allow_native: bool,
    /// `false` makes `compose` offer nothing.
    pub retrieval: Option<bool>,
    /// A model on the hub, as `owner/name`, or an absolute directory.
    pub embedding_model: Option<String>,
    pub grants: Vec<Grant>,
    pub publish: BTreeMap<String, NamedTarget>,
}

impl App {
    /// Reads no file, and writes none.
    pub fn new(
        environment: Environment,
        notify: fn(&str),
        format_hint: fn(&Hint) -> String,
        skills_dir: Option<PathBuf>,
    ) -> Result<Self> {
        let user_home = environment.user_home.clone().filter(|home| home.is_absolute());
        let data =
            environment.get_path("XDG_DATA_HOME").or_else(|| Some(user_home.as_ref()?.join(".local/share")));
        let home = environment.get_path("SKILL_FORGE_HOME").or(data.map(|data| data.join("skill-forge")));
        let home = home.ok_or(ConfigError::NoHome)?;
        let default_hermes_home = user_home.as_ref().unwrap_or(&home).join(".hermes");
        let hermes_home = environment.get_path("HERMES_HOME").unwrap_or(default_hermes_home);
        let skills = skills_dir.unwrap_or_else(|| hermes_home.join("skills"));
        let store = Store { home: to_absolute(home), skills: to_absolute(skills) };
        Ok(Self { environment, notify, format_hint, user_home, hermes_home, store })
    }

    pub fn config_file(&self) -> PathBuf {
        self.store.home.join("config.yaml")
    }

    pub fn read_config(&self) -> Result<Config> {
        let (path, hint) = (self.config_file(), "Fix that file; docs/settings.md gives its keys.");
        let config: Option<Config> = if path.exists() { yaml::read(&path, hint)? } else { None };
        match config.unwrap_or_default() {
            Config { version: Some(version @ (0 | 2..)), .. } => {
                Err(ConfigError::UnsupportedVersion { path, version, hint }.into())
            }
            config => Ok(config),
        }
    }

    /// The directory of compiled components, if the user has named one.
    pub fn get_cache_override(&self) -> Option<PathBuf> {
        self.environment.get_path("SKILL_FORGE_CACHE")
    }

    pub fn create_runtime(&self) -> Result<Runtime> {
        self.create_runtime_in(self.get_cache_override().unwrap_or_else(|| self.store.home.join("cache")))
    }

    pub fn create_runtime_in(&self, cache: PathBuf) -> Result<Runtime> {
        let notify = self.notify;
        Runtime::new(cache, move |name| {
            notify(&format!("Compiling {name} for this machine. This happens once."))
        })
    }

    /// Redacts only the keys. A skill that stays on this machine may name the home directory.
    pub fn build_key_redactor(&self) -> Redactor {
        Self { user_home: None, ..self.clone() }.build_redactor(&[])
    }

    pub fn get_modification_times(&self) -> ModificationTimes {
        let Self { store, hermes_home, .. } = self;
        let configs = [&store.home, hermes_home].map(|home| home.join("config.yaml"));
        [&store.library_path(), &store.skills, &store.forged_directory(), &configs[0], &configs[1]]
            .map(|path| path.metadata().and_then(|metadata| metadata.modified()).ok())
    }

    /// Returns the sources of the skills that the agent has.
    pub fn read_skill_sources(&self) -> Result<SkillSources> {
        Ok(self.read_sources()?.0)
    }

    /// Returns every source of skills, and which skills the user has disabled.
    pub(crate) fn read_sources(&self) -> Result<(SkillSources, Visibility)> {
        // Hermes also continues without a config that it cannot read.
        let hermes = HermesSkills::read(&self.hermes_home, |name| self.environment.get(name));
        let hermes = hermes.unwrap_or_else(|error| {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| (self.notify)(&format!("Ignoring Hermes's skill settings: {error}")));
            HermesSkills::default()
        });
        let external = hermes.external_directories.into_iter().map(to_absolute);
        let named = read_named_sources(&self.store)?;
        let records = self.store.read_library()?.skills.into_iter();
        let examples = records.map(|(name, record)| (name, record.prompts));
        let sources = SkillSources {
            agent_directories: [self.store.skills.clone()].into_iter().chain(external).collect(),
            other_directories: named.directories,
            trees: named.trees,
            examples: examples.filter(|(_, prompts)| !prompts.is_empty()).collect(),
        };
        Ok((sources, hermes.visibility))
    }

    pub fn with_skill_manager<T>(&self, job: impl FnOnce(SkillManager<'_>) -> Result<T>) -> Result<T> {
        job(SkillManager {
            store: &self.store,
            sources: &self.read_skill_sources()?,
            redactor: &self.build_redactor(&[]),
        })
    }

    pub fn get_user_name(&self) -> Option<String> {
        let home =
            self.user_home.as_ref().filter(|home| home.starts_with("/home") || home.starts_with("/Users"));
        let name = ["USER", "LOGNAME"].iter().find_map(|name| self.environment.get(name));
        name.or_else(|| Some(home?.file_name()?.to_str()?.to_owned()))
    }

    /// Also redacts the user's name, for their own transcripts and directories.
    pub fn build_session_redactor(&self) -> Redactor {
        self.build_redactor(&[]).with_user(self.get_user_name().as_deref())
    }

    /// Also redacts the API key in `settings`, which may come from a file.
    pub fn build_model_redactor(&self, settings: Option<&Settings>) -> Redactor {
        let key = settings.and_then(|settings| Some(settings.api_key.as_ref()?.expose_secret().to_owned()));
        self.build_redactor(key.as_slice())
    }

    /// Redacts the home directory, `secrets`, and every key in the environment, our settings and Hermes's. It keeps
    /// the user's name, which in a task's data is an ordinary word.
    pub fn build_redactor(&self, secrets: &[String]) -> Redactor {
        let is_secret = |name: String| SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        let variables = self.environment.variables.iter();
        let variables =
            variables.filter_map(|(name, value)| Some((name.to_str()?.into(), value.to_str()?.into())));
        let variables = variables.chain(read_hermes_variables(&self.hermes_home));
        // An error in one of these files is reported by whatever needs its settings.
        let api_key_file = self.environment.get_path("SF_API_KEY_FILE");
        let layers = [
            Some(SettingsLayer { api_key_file, ..SettingsLayer::default() }),
            self.read_config().ok().map(|config| config.model),
            load_hermes_layer(&self.hermes_home, |name| self.environment.get(name)).ok(),
        ];
        // A pipe can be read only once, and the model's client needs it.
        let can_read = |layer: &SettingsLayer| layer.api_key_file.as_ref().is_none_or(|path| path.is_file());
        let stored =
            layers.into_iter().flatten().filter(can_read).filter_map(|layer| layer.read_api_key().ok()?);
        let mut keys = Vec::from_iter(variables.filter_map(|(name, key)| is_secret(name).then_some(key)));
        keys.extend(stored.map(|key| key.expose_secret().to_owned()).chain(secrets.iter().cloned()));
        keys.retain(|key| key.len() >= MIN_KEY_BYTES);
        Redactor::new(self.user_home.as_deref(), None, &keys)
    }
}

fn to_absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

pub fn read_named_sources(store: &Store) -> Result<NamedSources> {
    let path = store.home.join(SOURCES_FILE);
    let hint = "Delete it, and name the sources to `skill-forge rebuild` again.";
    match path.exists().then(|| yaml::read(&path, hint)).transpose()? {
        Some(NamedSources { version, .. }) if version != VERSION => {
            Err(ConfigError::UnsupportedVersion { path, version, hint }.into())
        }
        sources => Ok(sources.unwrap_or_default()),
    }
}

pub fn write_named_sources(store: &Store, sources: NamedSources) -> Result<()> {
    let document = serde_json::json!(NamedSources { version: VERSION, ..sources });
    files::write_atomic(&store.home.join(SOURCES_FILE), document.to_string().as_bytes())
}
