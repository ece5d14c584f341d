//! Shared utilities: errors, limits, file trees, archives, text, JSON and YAML.

pub mod archive;
#[cfg(unix)]
pub mod cache;
mod error;
pub mod files;
mod hint;
pub mod json_text;
pub mod limits;
#[cfg(unix)]
mod scratch;
mod sync;
pub mod text;
#[cfg(unix)]
pub mod tree;
pub mod yaml;

pub use error::{Diagnostic, Error, ErrorKind, FileError, IoContext, Result};
pub use hint::{Hint, Parameter};
pub use sync::lock;
