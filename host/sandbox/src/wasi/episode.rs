//! An episode in WASI: each command line is a fresh shell over the same files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use forge_util::Result;
use tempfile::TempDir;

use super::files::{self, At, Device, FileKind, FileTree, ModePolicy, NodeId, OpenOptions};
use super::kernel::{Kernel, Launch, RootProcess, Stream, install_tools};
use super::{EntryPoint, Errno, Loader, lock};
use crate::{Episode, EpisodeSpec, Format, HOME, SandboxOutput, WORKSPACE};

pub struct WasiEpisode {
    kernel: Arc<Kernel>,
    input: PathBuf,
    workspace: NodeId,
    null: NodeId,
    /// The directory that `get_workspace` last returned.
    copy: Option<TempDir>,
}

impl WasiEpisode {
    pub fn start(loader: &Arc<Loader>, spec: &EpisodeSpec) -> Result<Self> {
        let mut files = FileTree::new(&spec.limits);
        let workspace = files.mount(&spec.input, WORKSPACE, true)?;
        files.add_writable_directory("/tmp", 0o1777)?;
        files.add_writable_directory(HOME, 0o755)?;
        install_tools(&mut files, &spec.tools)?;
        for mount in &spec.read_only {
            files.mount(&mount.host, &mount.guest, false)?;
        }
        // A tool that does not compile is an error in the task, so it is reported before the agent starts.
        for (_, tool) in spec.tools.iter().filter(|(_, tool)| tool.0.format != Format::Python) {
            loader.prepare(tool)?;
        }
        let null = files.find(At::root("/dev/null"), false).expect("the devices were just added");
        let kernel = Kernel::new(loader, &spec.limits, files, &spec.tools, WORKSPACE);
        Ok(Self { kernel, input: spec.input.clone(), workspace, null, copy: None })
    }

    fn resolve_path(&self, path: &str) -> Vec<u8> {
        if path.is_empty() || path.starts_with('/') {
            return path.into();
        }
        [&lock(&self.kernel.session).cwd, &b"/"[..], path.as_bytes()].concat()
    }
}

impl Episode for WasiEpisode {
    fn run(&mut self, command: &str, timeout: Duration) -> Result<SandboxOutput> {
        self.kernel.run(RootProcess {
            launch: Launch::from_toolbox("bash", vec!["-c".into(), command.into()])?,
            entry: EntryPoint::Command,
            stdin: Stream::Device(Device::Null, self.null),
            preopens: vec!["/".into()],
            timeout: timeout.min(self.kernel.limits.timeout),
        })
    }

    fn cwd(&self) -> String {
        String::from_utf8_lossy(&lock(&self.kernel.session).cwd).into_owned()
    }

    fn read_file(&mut self, path: &str, max_bytes: u64) -> io::Result<Vec<u8>> {
        let (path, mut files) = (self.resolve_path(path), self.kernel.files());
        let node = files.open(At::root(&path), OpenOptions { read: true, ..OpenOptions::default() }, 0)?;
        if files.kind(node) == FileKind::File && files.size(node)? > max_bytes {
            return Err(Errno::TooLarge.into());
        }
        Ok(files.read(node, 0, usize::MAX)?)
    }

    fn write_file(&mut self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let (path, mut files) = (self.resolve_path(path), self.kernel.files());
        for end in (1..path.len()).filter(|&index| path[index] == b'/') {
            match files.create_directory(At::root(&path[..end]), 0o755) {
                Ok(()) | Err(Errno::Exists) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        let options = OpenOptions { write: true, create: true, truncate: true, ..OpenOptions::default() };
        let node = files.open(At::root(&path), options, 0o644)?;
        Ok(files.write(node, 0, bytes)?)
    }

    fn remove_file(&mut self, path: &str) -> io::Result<()> {
        let path = self.resolve_path(path);
        Ok(self.kernel.files().remove_file(At::root(&path))?)
    }

    fn list_files(&mut self, path: &str) -> io::Result<Vec<String>> {
        let (start, mut files) = (self.resolve_path(path), self.kernel.files());
        let mut pending = vec![(path.to_owned(), files.find(At::root(&start), true)?)];
        let mut paths = Vec::new();
        while let Some((path, node)) = pending.pop() {
            match files.kind(node) {
                FileKind::File => paths.push(path),
                FileKind::Directory => {
                    // Like `find`, this skips unreadable directories.
                    for entry in files.list_entries(node).unwrap_or_default() {
                        let name = String::from_utf8_lossy(&entry.name);
                        pending.push((format!("{}/{name}", path.trim_end_matches('/')), entry.node));
                    }
                }
                FileKind::Link | FileKind::Pipe | FileKind::Device => {}
            }
        }
        paths.sort();
        Ok(paths)
    }

    fn get_workspace(&mut self) -> Result<PathBuf> {
        let mut files = self.kernel.files();
        if !files.changed {
            return Ok(self.input.clone());
        }
        let copy = self.copy.insert(forge_util::files::create_scratch_dir()?).path();
        files.export(self.workspace, copy, ModePolicy::Accessible)?;
        Ok(copy.to_owned())
    }

    fn export(&mut self, to: &Path) -> Result<()> {
        // The input is listed first, in case `to` lies inside it.
        let mut files = self.kernel.files();
        files.load_recursively(self.workspace);
        files::require_empty(to)?;
        files.export(self.workspace, to, ModePolicy::Exact)
    }
}

impl Drop for WasiEpisode {
    fn drop(&mut self) {
        self.kernel.shut_down();
    }
}
