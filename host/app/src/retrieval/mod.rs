//! Retrieves this machine's skills.

mod composer;
mod embedding;
mod index;
mod selector;

pub use composer::{ComposeRequest, Composer, SharedIndex};
pub use index::{ManagedIndex, open_usage_log};
pub use selector::ModelSelector;

pub use crate::config::{read_named_sources, write_named_sources};
