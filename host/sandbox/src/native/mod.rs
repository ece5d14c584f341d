//! The native sandbox, for work that needs the machine's own programs. It runs on Linux, in bubblewrap.

mod grants;
#[cfg(target_os = "linux")]
mod linux;
mod needs;

use std::path::Path;

use forge_util::{Result, files};
use walkdir::{DirEntry, WalkDir};

pub use self::grants::propose_grants;
pub use self::needs::{Workload, find_native_reason, is_heavy_python};
use crate::{Episode, EpisodeSpec, NativeError};

/// `private_directory` belongs to the user, and no episode can see it.
pub(crate) fn start(spec: &EpisodeSpec, private_directory: &Path) -> Result<Box<dyn Episode>> {
    if let Some((name, _)) = spec.tools.first() {
        return Err(NativeError::TaskTool { name: name.clone() }.into());
    }
    cfg_select! {
        target_os = "linux" => Ok(Box::new(linux::NativeEpisode::start(spec, private_directory)?)),
        _ => {
            let _ = private_directory;
            Err(NativeError::UnsupportedPlatform.into())
        }
    }
}

/// Runs one command in an empty episode.
pub(crate) fn probe(private_directory: &Path) -> Result<()> {
    let input = files::create_scratch_dir()?;
    let spec = EpisodeSpec { input: input.path().into(), ..EpisodeSpec::default() };
    let output = start(&spec, private_directory)?.run("cat /dev/null", spec.limits.timeout)?;
    if output.exit_code != 0 {
        return Err(NativeError::Probe { stderr: String::from_utf8_lossy(&output.stderr).into() }.into());
    }
    Ok(())
}

/// Walks `root` with at most 10 open descriptors, because a guest controls the depth of the tree.
fn walk_tree(root: &Path) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> + use<> {
    WalkDir::new(root).max_open(10).into_iter()
}
