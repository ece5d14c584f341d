//! The errors of the store and its reports.

use std::path::PathBuf;

use forge_core::documents::VERSION;

forge_util::define_error! {
    pub(crate) enum StoreError {
        #[error("{path} is not a writable folder")]
        NotWritable { path: PathBuf }
            => Unavailable("Change its permissions, or set SKILL_FORGE_HOME or the skills directory.", SkillsDir),
        #[error("{path} is damaged: {source}")]
        Corrupt { path: PathBuf, source: serde_json::Error } => Unavailable("Restore it from a backup, or move it away."),
        #[error("{path} has format {version}, and this release reads format {VERSION}")]
        UnsupportedFormat { path: PathBuf, version: u32 } => Unavailable("Upgrade skill-forge."),
        #[error("the stored copy at {path} is missing or was edited")]
        InvalidCopy { path: PathBuf }
            => Unavailable("Forge the skill again, or run `skill-forge gate` on the edited copy and save it.", Save),
        #[error("{path} was edited, or was not written by skill-forge")]
        Unmanaged { path: PathBuf } => Input("Use another name, or move that folder away first."),
        #[error("another version of {name} was installed while this one was being tried")]
        ConcurrentInstall { name: String } => Unavailable("Run it again, to try this one against that."),
        #[error("no draft named {name:?} is waiting")]
        NoDraft { name: String } => Input("`skill-forge status` lists the drafts."),
        #[error("no forged or retired skill is named {name:?}")]
        UnknownSkill { name: String } => Input("`skill-forge status` lists them."),
        #[error("{name} has no earlier version")]
        NoEarlierVersion { name: String } => Input("To remove it, run `skill-forge retire {name}`."),
        #[error("cannot render {template}: {source}")]
        Render { template: &'static str, source: minijinja::Error } => Unavailable("Please report this as a bug."),
    }
}
