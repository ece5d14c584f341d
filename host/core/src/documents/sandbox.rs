//! Sandbox settings and results that appear in documents, and the index of recorded responses.

use std::path::{Path, PathBuf};

use forge_util::{Result, files, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::VERSION;

/// The directory of an input that holds recorded responses. It is not in the workspace while commands run.
pub const RECORDINGS_DIRECTORY: &str = ".recorded";

/// The sandbox that runs commands: the embedded WASI toolbox, or the machine's programs in bubblewrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = UnknownSandbox, parse_err_fn = UnknownSandbox::new)]
pub enum SandboxKind {
    #[default]
    Wasi,
    Native,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no sandbox named {0:?}; use wasi or native")]
pub struct UnknownSandbox(String);

impl UnknownSandbox {
    fn new(name: &str) -> Self {
        Self(name.into())
    }
}

/// The resource limit that stopped a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Limit {
    Time,
    Memory,
    Output,
    Disk,
    Processes,
}

/// Access to a toolchain in the native sandbox. Only the user's settings may supply one, never a task or a skill.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    /// The kind of toolchain, such as "virtualenv" or "rustup".
    pub name: String,
    /// Directories to mount read-only at their host paths, which their scripts and symlinks rely on.
    #[serde(rename = "folders")]
    pub directories: Vec<PathBuf>,
    /// Directories to prepend to `PATH`.
    pub path: Vec<PathBuf>,
    pub variables: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResponseIndex {
    version: u32,
    #[serde(default)]
    pub pages: Vec<RecordedPage>,
    #[serde(default)]
    pub tools: Vec<RecordedToolCall>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordedPage {
    pub url: String,
    /// The file that holds the response body, relative to the index's directory.
    pub file: String,
}

/// A recorded call of one of the agent's web or MCP tools.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordedToolCall {
    pub name: String,
    pub args: Map<String, Value>,
    /// The file that holds the result. A tool that sends data has none, and its `args` only show their types.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

forge_util::define_error! {
    enum IndexError {
        #[error("{path}: {source}")]
        InvalidJson { path: PathBuf, source: serde_json::Error } => Input("{INDEX_HINT}"),
        #[error("{path}: `version` must be {VERSION}, got {version}")]
        UnknownVersion { path: PathBuf, version: u32 } => Input("{INDEX_HINT}"),
        #[error("{path}: `file` {file:?} does not exist in the same directory")]
        MissingFile { path: PathBuf, file: String } => Input("{INDEX_HINT}"),
    }
}
const INDEX_HINT: &str = "Fix that file; docs/sessions.md gives its format.";

impl Default for ResponseIndex {
    fn default() -> Self {
        Self { version: VERSION, pages: Vec::new(), tools: Vec::new() }
    }
}

impl ResponseIndex {
    pub const PATH: &str = ".recorded/index.json";

    /// Returns `None` if `input` has no recordings. A symlink is ignored: it could point to the user's files.
    pub fn read(input: &Path) -> Result<Option<Self>> {
        let (directory, path) = (input.join(RECORDINGS_DIRECTORY), input.join(Self::PATH));
        if !path.is_file() || path.is_symlink() || directory.is_symlink() {
            return Ok(None);
        }
        let index: Self = serde_json::from_str(&files::read_text(&path, limits::SETTINGS_BYTES)?)
            .map_err(|source| IndexError::InvalidJson { path: path.clone(), source })?;
        if index.version != VERSION {
            return Err(IndexError::UnknownVersion { path, version: index.version }.into());
        }
        let pages = index.pages.iter().map(|page| &page.file);
        let mut file_names = pages.chain(index.tools.iter().filter_map(|tool| tool.file.as_ref()));
        if let Some(file) = file_names.find(|file| !directory.join(file).is_file()) {
            return Err(IndexError::MissingFile { path, file: file.clone() }.into());
        }
        Ok(Some(index))
    }
}
