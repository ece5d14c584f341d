//! Toolchains outside the system directories, which a native episode sees only if the user grants them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use forge_core::documents::Grant;

use crate::{EpisodeSpec, Mount};

impl<'a> Extend<&'a Grant> for EpisodeSpec {
    fn extend<T: IntoIterator<Item = &'a Grant>>(&mut self, grants: T) {
        let to_text = |path: &PathBuf| path.to_string_lossy().into_owned();
        for grant in grants {
            self.read_only.extend(grant.directories.iter().map(|path| Mount::read_only(path, to_text(path))));
            self.path.extend(grant.path.iter().map(to_text));
            self.variables.extend_from_slice(&grant.variables);
        }
    }
}

/// Returns a grant for each toolchain on `search_path`, in order, limited to directories without credentials.
pub fn propose_grants(home: &Path, search_path: &OsStr) -> Vec<Grant> {
    let excludes_home = |path: &PathBuf| path.canonicalize().is_ok_and(|real| !home.starts_with(real));
    let mut grants = Vec::new();
    for bin_directory in env::split_paths(search_path).filter(|directory| directory.is_absolute()) {
        let Some(grant) = detect_toolchain(home, &bin_directory) else { continue };
        if grant.directories.iter().all(excludes_home) && !grants.contains(&grant) {
            grants.push(grant);
        }
    }
    grants
}

fn detect_toolchain(home: &Path, bin_directory: &Path) -> Option<Grant> {
    let prefix = bin_directory.parent().filter(|prefix| !prefix.starts_with("/usr"))?;
    let grant_prefix = |name: &str, prefix: &Path| Grant {
        name: name.into(),
        directories: vec![prefix.into()],
        path: vec![prefix.join("bin")],
        variables: Vec::new(),
    };
    if let Ok(settings) = fs::read_to_string(prefix.join("pyvenv.cfg")) {
        let mut grant = grant_prefix("virtualenv", prefix);
        // The virtualenv's python is a symlink into its base installation.
        let base = settings.lines().find_map(|line| line.strip_prefix("home = "));
        let base = base.and_then(|path| Path::new(path.trim()).parent());
        let base = base.filter(|base| !base.starts_with("/usr") && base.parent().is_some());
        grant.directories.extend(base.map(Into::into));
        Some(grant)
    } else if prefix.join("conda-meta").is_dir() {
        Some(grant_prefix("conda", prefix))
    } else if bin_directory.ends_with("shims") && prefix.join("versions").is_dir() {
        let version = fs::read_to_string(prefix.join("version")).ok()?;
        let name = prefix.file_name()?.to_str()?.trim_start_matches('.');
        Some(grant_prefix(name, &prefix.join("versions").join(version.split_whitespace().next()?)))
    } else if bin_directory.join("node").is_file()
        && prefix.join("lib/node_modules").is_dir()
        && !prefix.ends_with(".local")
    {
        Some(grant_prefix("node", prefix))
    } else if bin_directory.join("rustup").is_file() {
        // `prefix` holds Cargo's registry tokens, so it is not granted.
        let candidates = [home.join(".rustup"), prefix.with_file_name("rustup")];
        let toolchains = candidates.into_iter().find(|path| path.is_dir())?;
        Some(Grant {
            name: "rustup".into(),
            variables: vec![("RUSTUP_HOME".into(), toolchains.to_str()?.into())],
            directories: vec![bin_directory.into(), toolchains],
            path: vec![bin_directory.into()],
        })
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proposes_toolchains_without_the_directories_that_hold_credentials() {
        let scratch = tempfile::tempdir().unwrap();
        let home = &scratch.path().canonicalize().unwrap();
        let write = |path: &str, text: &str| {
            fs::create_dir_all(home.join(path).parent().unwrap()).unwrap();
            fs::write(home.join(path), text).unwrap();
        };
        write("app/.venv/pyvenv.cfg", &format!("home = {}/.pyenv/versions/3.12.1/bin\n", home.display()));
        write(".pyenv/versions/3.12.1/bin/python3", "");
        write(".pyenv/version", "3.12.1\n");
        write(".cargo/bin/rustup", "");
        write(".rustup/settings.toml", "");
        write(".nvm/versions/node/v22/bin/node", "");
        write(".nvm/versions/node/v22/lib/node_modules/npm/index.js", "");
        // A virtualenv in the home directory itself would expose all of it.
        write("pyvenv.cfg", "home = /usr/bin\n");
        let search_path = "app/.venv/bin:bin:.pyenv/shims:.cargo/bin:.cargo/bin:.nvm/versions/node/v22/bin";
        let search_path = env::join_paths(env::split_paths(search_path).map(|path| home.join(path))).unwrap();

        let grants = propose_grants(home, &search_path);

        let actual: Vec<_> = grants.iter().map(|grant| (&*grant.name, grant.directories.clone())).collect();
        let directories = |names: &[&str]| names.iter().map(|name| home.join(name)).collect::<Vec<_>>();
        let expected = [
            ("virtualenv", directories(&["app/.venv", ".pyenv/versions/3.12.1"])),
            ("pyenv", directories(&[".pyenv/versions/3.12.1"])),
            ("rustup", directories(&[".cargo/bin", ".rustup"])),
            ("node", directories(&[".nvm/versions/node/v22"])),
        ];
        assert_eq!(actual, expected);
    }
}
