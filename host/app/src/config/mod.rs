//! Paths, the environment and the user's settings.

mod app;
mod environment;
mod error;
mod model;

pub use app::{App, Config, ModificationTimes, read_named_sources, write_named_sources};
pub use environment::Environment;
pub use model::{is_model_configured, resolve_model_settings};
