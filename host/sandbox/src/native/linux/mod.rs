//! An episode in bubblewrap. Its files are on a tmpfs, which is removed with the sandbox.

mod copy;
mod layout;
mod monitor;
mod root;
mod sandbox;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use forge_util::limits::{KIB, MIB};
use forge_util::{IoContext, Result, files};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use tempfile::TempDir;
use walkdir::os::unix::MetadataExt;

use self::copy::Direction;
use self::layout::{STATE_DIRECTORY, Workspace};
use self::sandbox::Sandbox;
use super::walk_tree;
use crate::{
    CpuPermit, ENVIRONMENT, Episode, EpisodeSpec, HOME, Limits, NativeError, SandboxOutput, WORKSPACE,
};

/// An input within both limits is copied. An overlay starts faster, but cannot rename the input's directories.
const MAX_COPIED_ENTRIES: usize = 2_000;
const MAX_COPIED_BYTES: u64 = 32 * MIB;
/// Linux refuses an argument of over 128 KiB, so a longer command goes through a file.
const MAX_ARGUMENT_BYTES: u64 = 100 * KIB;

pub struct NativeEpisode {
    sandbox: Sandbox,
    limits: Limits,
    has_overlay: bool,
    /// The device nodes that bubblewrap has mounted.
    _devices: Option<TempDir>,
    /// The directory that `get_workspace` last returned.
    copy: Option<TempDir>,
}

impl NativeEpisode {
    pub fn start(spec: &EpisodeSpec, private_directory: &Path) -> Result<Self> {
        let bubblewrap = find_bubblewrap()?;
        let input = spec.input.canonicalize().reading(&spec.input)?;
        fs::read_dir(&input).reading(&spec.input)?;
        let devices = geteuid().is_root().then(|| layout::create_devices(private_directory)).transpose()?;
        let device_directory = devices.as_ref().map(TempDir::path);
        let start = |workspace| -> Result<Sandbox> {
            let command = layout::build_command(&bubblewrap, spec, workspace, device_directory)?;
            let sandbox = Sandbox::start(command, matches!(workspace, Workspace::Overlay(_)));
            sandbox.map_err(|source| NativeError::Start { source }.into())
        };

        // Overlays need bubblewrap 0.11 and Linux 6.6.
        let log_fallback = |error: &_| tracing::info!(%error, "no overlay; copying the input");
        let start_overlay = || start(Workspace::Overlay(&input)).inspect_err(log_fallback).ok();
        let overlay = should_use_overlay(&input).then(start_overlay).flatten();
        let has_overlay = overlay.is_some();
        let mut sandbox =
            overlay.map_or_else(|| start(Workspace::Empty { bytes: measure_tree(&input) }), Ok)?;
        if !has_overlay {
            let workspace = sandbox.root.open_directory(WORKSPACE).map_err(NativeError::from)?;
            copy::copy_tree(&input, &workspace.path(), Direction::In).reading(&spec.input)?;
        }
        for (path, contents) in build_initial_files(spec) {
            sandbox.root.write(path, contents.as_bytes()).map_err(NativeError::from)?;
        }
        sandbox.monitor.record_baseline().map_err(NativeError::from)?;
        Ok(Self { sandbox, limits: spec.limits.clone(), has_overlay, _devices: devices, copy: None })
    }

    fn resolve_path(&self, path: &str) -> io::Result<PathBuf> {
        if path.is_empty() { Err(Errno::NOENT.into()) } else { Ok(Path::new(&self.cwd()).join(path)) }
    }

    fn copy_out(&self, to: &Path, direction: Direction) -> Result<()> {
        // If the agent removed or replaced the directory, there is nothing to copy.
        let Ok(workspace) = self.sandbox.root.open_directory_no_follow(WORKSPACE) else { return Ok(()) };
        copy::copy_tree(&workspace.path(), to, direction).writing(to)
    }
}

impl Episode for NativeEpisode {
    fn run(&mut self, command: &str, timeout: Duration) -> Result<SandboxOutput> {
        let mut command = command.replace('\0', "");
        // An EXIT trap in the command replaces the one that saves the state.
        if command.contains("trap") && command.contains("EXIT") {
            command.push_str("\n\n__save_state");
        }
        if command.len() as u64 > MAX_ARGUMENT_BYTES {
            let path = format!("{STATE_DIRECTORY}/command");
            self.sandbox.root.write(&path, command.as_bytes()).map_err(NativeError::from)?;
            command = format!("eval \"$(<{path})\"");
        }
        let limits = Limits { timeout: timeout.min(self.limits.timeout), ..self.limits.clone() };
        let _permit = CpuPermit::acquire();
        let mut output = self.sandbox.run(&command, &limits).map_err(NativeError::from)?;
        let is_cross_device = |output| String::from_utf8_lossy(output).contains("Invalid cross-device link");
        if self.has_overlay && is_cross_device(&output.combined) {
            output.gaps.push("a large workspace cannot rename its first folders, or a file from /tmp".into());
        }
        Ok(output)
    }

    fn cwd(&self) -> String {
        let saved = self.sandbox.root.read(format!("{STATE_DIRECTORY}/cwd"), 4 * KIB).unwrap_or_default();
        if saved.starts_with(b"/") { String::from_utf8_lossy(&saved).into_owned() } else { WORKSPACE.into() }
    }

    fn read_file(&mut self, path: &str, max_bytes: u64) -> io::Result<Vec<u8>> {
        self.sandbox.root.read(self.resolve_path(path)?, max_bytes)
    }

    fn write_file(&mut self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let used = self.sandbox.monitor.get_disk_usage()?;
        if used.bytes + bytes.len() as u64 > self.limits.disk_bytes || used.files >= self.limits.max_files {
            return Err(Errno::NOSPC.into());
        }
        self.sandbox.root.write(self.resolve_path(path)?, bytes)
    }

    fn remove_file(&mut self, path: &str) -> io::Result<()> {
        self.sandbox.root.remove(&self.resolve_path(path)?)
    }

    fn list_files(&mut self, path: &str) -> io::Result<Vec<String>> {
        let start = self.resolve_path(path)?;
        let directory = match self.sandbox.root.open_directory(&start) {
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
                self.sandbox.root.open_file(&start, rustix::fs::OFlags::RDONLY)?;
                return Ok(vec![path.into()]);
            }
            directory => directory?,
        };
        let (root, prefix) = (directory.path(), path.trim_end_matches('/'));
        // Like `find`, this skips unreadable directories.
        let files = walk_tree(&root).flatten().filter(|entry| entry.file_type().is_file());
        let to_guest_path = |path: &Path| format!("{prefix}/{}", path.display());
        let mut paths: Vec<_> =
            files.filter_map(|file| file.path().strip_prefix(&root).ok().map(to_guest_path)).collect();
        paths.sort();
        Ok(paths)
    }

    fn get_workspace(&mut self) -> Result<PathBuf> {
        let copy = self.copy.insert(files::create_scratch_dir()?).path().to_owned();
        self.copy_out(&copy, Direction::OutAccessible).map(|()| copy)
    }

    fn export(&mut self, to: &Path) -> Result<()> {
        crate::wasi::require_empty(to)?;
        self.copy_out(to, Direction::Out)
    }
}

/// Skips relative directories on `PATH`, which could hold a `bwrap` that the task supplied.
fn find_bubblewrap() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let directories = env::split_paths(&path).filter(|directory| directory.is_absolute());
    let program = directories.map(|directory| directory.join("bwrap")).find(|program| program.is_file());
    Ok(program.ok_or(NativeError::MissingBubblewrap)?)
}

/// Returns true if `input` is large and owned by the user: an overlay cannot modify other users' files.
fn should_use_overlay(input: &Path) -> bool {
    let (owner, mut bytes) = ((geteuid().as_raw(), getegid().as_raw()), 0);
    for (count, entry) in walk_tree(input).enumerate() {
        match entry.and_then(|entry| entry.metadata()) {
            Ok(metadata) if (metadata.uid(), metadata.gid()) == owner => bytes += metadata.len(),
            _ => return false,
        }
        if count > MAX_COPIED_ENTRIES || bytes > MAX_COPIED_BYTES {
            return true;
        }
    }
    false
}

/// Returns the tmpfs capacity in bytes that a copy of `input` needs.
fn measure_tree(input: &Path) -> u64 {
    let sizes = walk_tree(input).flatten().filter_map(|entry| entry.metadata().ok());
    sizes.map(|metadata| metadata.len().next_multiple_of(rustix::param::page_size() as u64)).sum()
}

/// Returns the path and contents of each file that the host writes into a new sandbox.
fn build_initial_files(spec: &EpisodeSpec) -> [(String, String); 5] {
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let mut state = format!("cd {WORKSPACE}\nunset OLDPWD\nSHLVL=1\n");
    let granted = spec.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in ENVIRONMENT.into_iter().chain(granted) {
        state += &format!("export {}\n", quote(&format!("{name}={value}")));
    }
    for directory in spec.path.iter().rev() {
        state += &format!("PATH={}:$PATH\n", quote(directory));
    }
    [
        (format!("{STATE_DIRECTORY}/prelude"), include_str!("prelude.sh").into()),
        (format!("{STATE_DIRECTORY}/state"), state),
        ("/etc/passwd".into(), format!("user:x:1000:1000::{HOME}:/bin/bash\n")),
        ("/etc/group".into(), "user:x:1000:\n".into()),
        ("/etc/hosts".into(), "127.0.0.1 localhost sandbox\n::1 localhost\n".into()),
    ]
}
