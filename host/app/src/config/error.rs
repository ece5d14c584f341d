//! Errors in the user's configuration.

use std::path::PathBuf;

pub type BoxedError = Box<dyn std::error::Error + Send + Sync>;

forge_util::define_error! {
    pub enum ConfigError {
        #[error("there is no home directory")]
        NoHome => Input("Set SKILL_FORGE_HOME."),
        #[error("{path}: version {version} is not supported")]
        UnsupportedVersion { path: PathBuf, version: u32, hint: &'static str } => Input("{hint}"),
        #[error("{name} is not valid: {source} (got {value:?})")]
        InvalidVariable { name: String, value: String, source: BoxedError } => Input("Correct it, or unset it."),
    }
}
