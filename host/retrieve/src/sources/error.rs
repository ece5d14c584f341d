//! The errors of reading and fetching skill sources.

use std::io;
use std::path::PathBuf;

const CHECK_CLONE: &str = "Check that `git clone` works for it without asking for a password.";
const SEE_TREE_FORMAT: &str = "See docs/retrieval.md for the format of a tree.";

forge_util::define_error! {
    pub(crate) enum SourceError {
        #[error("{path} is not a regular file")]
        NotRegularFile { path: PathBuf } => Input("Move it out of the skills directory."),
        #[error("{path} has a path that is not UTF-8")]
        NonUtf8Path { path: PathBuf } => Input("Move it out of the skills directory."),
        #[error("{path}: {reason}")]
        InvalidFrontmatter { path: PathBuf, reason: String } => Input("Fix or remove the file."),
        #[error("{path}: it has neither a description nor a body")]
        EmptySkill { path: PathBuf } => Input("Fix or remove the file."),
        #[error("{path}: {source}")]
        InvalidTree { path: PathBuf, source: serde_yaml::Error } => Input("{SEE_TREE_FORMAT}"),
        #[error("{path}: it lists no skills")]
        EmptyTree { path: PathBuf } => Input("{SEE_TREE_FORMAT}"),
        #[error("the source holds no SKILL.md")]
        NoSkills => Input("Name a skill's directory, or one that contains skills."),
        #[error("its SKILL.md is a link that leads out of the source")]
        ExternalLink => Input("Ask its author to fix it."),
        #[error("cannot run git: {source}")]
        GitIo { source: io::Error } => Unavailable("Install git, or name a directory."),
        #[error("cannot clone the repository: {stderr}")]
        CloneFailed { stderr: String } => Unavailable("{CHECK_CLONE}"),
        #[error("cannot clone the repository: it timed out after {timeout_seconds} seconds")]
        CloneTimeout { timeout_seconds: u64 } => Unavailable("{CHECK_CLONE}"),
    }
}
