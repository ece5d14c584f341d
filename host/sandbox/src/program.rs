//! A checker, generator or tool, read from a file or embedded, and validated as runnable.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use forge_util::{Result, files, limits};

use crate::error::SandboxError;
use crate::wasi::{inspect, toolbox};

/// Cheap to clone.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<ProgramData>);

pub(crate) struct ProgramData {
    pub name: String,
    pub digest: String,
    pub format: Format,
    /// True for the toolbox and the built-in checkers, which are trusted and whose `bytes` are compressed.
    pub embedded: bool,
    pub bytes: Cow<'static, [u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Python,
    /// A WASI preview 1 command.
    Module,
    /// A WASI preview 2 command.
    Command,
    Checker,
}

impl Program {
    /// Reads a `.py` script, a preview 1 or 2 command, or a `checker` component. It writes nothing.
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = files::read(path, limits::COMPONENT_BYTES)?;
        let format = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py")) {
            Format::Python
        } else {
            inspect::detect_format(&bytes)
                .map_err(|source| SandboxError::InvalidProgram { path: path.into(), source })?
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let digest = blake3::hash(&bytes).to_hex().to_string();
        Ok(Self(Arc::new(ProgramData { name, digest, format, embedded: false, bytes: bytes.into() })))
    }

    /// Returns the embedded checker `name`, such as "expect".
    pub fn find_built_in(name: &str) -> Option<Self> {
        toolbox::PROGRAMS.iter().find(|program| program.is_checker_world() && program.0.name == name).cloned()
    }

    pub fn is_checker_world(&self) -> bool {
        self.0.format == Format::Checker
    }

    /// The BLAKE3 hash of the program, in hex.
    pub fn digest(&self) -> String {
        self.0.digest.clone()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.0.name).finish()
    }
}
