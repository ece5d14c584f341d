//! Installs the plugin in Hermes's home directory, and uninstalls it.

mod config;

use std::path::{Path, PathBuf};

use config::ConfigEdit;
pub(super) use config::ConfigError;
use forge_core::documents::VERSION;
use forge_core::documents::hermes::HostManifest;
use forge_util::tree::Tree;
use forge_util::{IoContext, Result};

use super::error::HermesError;

const PLUGIN_NAME: &str = "skill-forge";
/// Also marks the directory as installed by this program.
const MANIFEST_FILE: &str = "host.json";

macro_rules! embed_files {
    ($($file:literal),*) => {
        [$(($file, include_str!(concat!("../../../../../../integrations/hermes/skill_forge_hermes/", $file)))),*]
    };
}

const PLUGIN_FILES: [(&str, &str); 8] = embed_files! {
    "plugin.yaml", "__init__.py", "cache.py", "chats.py", "host.py", "internals.py", "plugin.py", "relay.py"
};

pub fn get_plugin_directory(hermes_home: &Path) -> PathBuf {
    hermes_home.join("plugins").join(PLUGIN_NAME)
}

/// Installs or upgrades the plugin, which will run `binary` with `state_directory`.
pub fn install_plugin(hermes_home: &Path, binary: &Path, state_directory: &Path) -> Result<()> {
    let directory = check_plugin_directory(hermes_home)?;
    let config = ConfigEdit::new(hermes_home, PLUGIN_NAME, &[("disabled", false), ("enabled", true)])?;
    let mut files = Tree::default();
    PLUGIN_FILES.iter().for_each(|(name, text)| files.add_file(name, *text, false));
    let variables = [("SKILL_FORGE_HOME", state_directory.to_string_lossy())].into();
    let manifest = HostManifest { version: VERSION, command: &binary.to_string_lossy(), variables };
    files.add_file(MANIFEST_FILE, serde_json::json!(manifest).to_string(), false);
    // Staged outside `plugins`, where Hermes would load a leftover staging directory as a plugin.
    files.replace(&directory, hermes_home)?;
    config.save()
}

/// Returns whether the plugin was installed or enabled. Skills, drafts and settings are not removed.
pub fn uninstall_plugin(hermes_home: &Path) -> Result<bool> {
    let directory = check_plugin_directory(hermes_home)?;
    let config = ConfigEdit::new(hermes_home, PLUGIN_NAME, &[("enabled", false)])?;
    config.save()?;
    let is_installed = directory.exists();
    if is_installed {
        std::fs::remove_dir_all(&directory).writing(&directory)?;
    }
    Ok(is_installed || config.is_modified)
}

/// Returns the plugin's directory, unless it exists without a manifest.
fn check_plugin_directory(hermes_home: &Path) -> Result<PathBuf> {
    let directory = get_plugin_directory(hermes_home);
    if directory.symlink_metadata().is_ok() && !directory.join(MANIFEST_FILE).is_file() {
        return Err(HermesError::ForeignPlugin { directory }.into());
    }
    Ok(directory)
}
