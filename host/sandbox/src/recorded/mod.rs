//! Serves web requests from recordings, and stores outgoing requests in an outbox, in either sandbox.
//!
//! An input that has a `.recorded` directory gets the stub clients in `clients/`. No network is involved.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use forge_core::documents::{RECORDINGS_DIRECTORY, ResponseIndex};
use forge_util::tree::Tree;
use forge_util::{IoContext, Result, limits};

use crate::{Episode, SandboxError, SandboxOutput, WORKSPACE};

/// A file in the final workspace, with one line for each outgoing request. No command can write it.
pub const OUTBOX: &str = ".outbox.jsonl";
/// `CALL_TOOL NAME ARGUMENTS` prints a recorded tool's result. The real terminal has no such command.
pub const CALL_TOOL: &str = "/tmp/.recorded/bin/call-tool";
/// The prefix of the gap that the clients report for a request with no recording.
pub const UNRECORDED_PREFIX: &str = "there is no recording of ";

const ROOT: &str = "/tmp/.recorded";
const SETUP_TIMEOUT: Duration = Duration::from_secs(60);
const COMMANDS: [(&str, &str); 3] = [("curl", "curl"), ("wget", "wget"), ("call-tool", "call_tool")];
/// The modules in `python/` shadow the standard library's.
const CLIENTS: [(&str, &str); 7] = [
    ("clients/_recorded.py", include_str!("clients/_recorded.py")),
    ("clients/curl.py", include_str!("clients/curl.py")),
    ("clients/wget.py", include_str!("clients/wget.py")),
    ("clients/call_tool.py", include_str!("clients/call_tool.py")),
    ("python/requests.py", include_str!("clients/requests.py")),
    ("python/urllib/__init__.py", include_str!("clients/urllib_package.py")),
    ("python/urllib/request.py", include_str!("clients/urllib_request.py")),
];

/// Returns the requested URL, if `gap` reports a page that has no recording.
pub fn parse_unrecorded_url(gap: &str) -> Option<&str> {
    gap.strip_prefix(UNRECORDED_PREFIX)?.strip_prefix("GET ")
}

struct StubbedEpisode {
    inner: Box<dyn Episode>,
    recordings: Tree,
    /// Whether the recordings and the outbox are in the workspace now, for a checker.
    is_exposed: bool,
}

/// Returns `episode` unchanged if `input` has no recordings.
pub(crate) fn serve_recordings(mut episode: Box<dyn Episode>, input: &Path) -> Result<Box<dyn Episode>> {
    if ResponseIndex::read(input)?.is_none() {
        return Ok(episode);
    }
    let recordings = Tree::read(&input.join(RECORDINGS_DIRECTORY), limits::SNAPSHOT_BYTES, |_| true)?;
    let mut install = |path: &str, bytes: &[u8]| {
        episode.write_file(&format!("{ROOT}/{path}"), bytes).writing(Path::new(ROOT))
    };
    for (path, bytes) in recordings.files() {
        install(&format!("data/{}", path.display()), bytes)?;
    }
    for (path, source) in CLIENTS {
        install(path, source.as_bytes())?;
    }
    for (command, module) in COMMANDS {
        let script = format!("#!/bin/sh\nexec python3 -E {ROOT}/clients/{module}.py \"$@\"\n");
        install(&format!("bin/{command}"), script.as_bytes())?;
    }
    let setup = format!(
        "rm -rf {WORKSPACE}/{RECORDINGS_DIRECTORY} && chmod +x {ROOT}/bin/* && cp {ROOT}/clients/_recorded.py {ROOT}/python \
         && export PATH={ROOT}/bin:$PATH PYTHONPATH={ROOT}/python"
    );
    let output = episode.run(&setup, SETUP_TIMEOUT)?;
    if output.exit_code != 0 {
        let (exit_code, output) = (output.exit_code, String::from_utf8_lossy(&output.combined).trim().into());
        return Err(SandboxError::RecordingSetup { exit_code, output }.into());
    }
    Ok(Box::new(StubbedEpisode { inner: episode, recordings, is_exposed: false }))
}

impl StubbedEpisode {
    fn read_client_file(&mut self, name: &str) -> Option<Vec<u8>> {
        self.inner.read_file(&format!("{ROOT}/{name}"), limits::SNAPSHOT_FILE_BYTES).ok()
    }

    fn expose_recordings(&mut self) -> Result<()> {
        let outbox = self.read_client_file("outbox");
        let directory = Path::new(RECORDINGS_DIRECTORY);
        let recordings = self.recordings.files().map(|(path, bytes)| (directory.join(path), Some(bytes)));
        for (path, bytes) in recordings.chain([(OUTBOX.into(), outbox.as_deref())]) {
            // Removes the existing file first, so that a command cannot fake a request by writing the outbox.
            let guest_path = format!("{WORKSPACE}/{}", path.display());
            let _ = self.inner.remove_file(&guest_path);
            bytes.map_or(Ok(()), |bytes| self.inner.write_file(&guest_path, bytes)).writing(&path)?;
        }
        self.is_exposed = true;
        Ok(())
    }

    fn hide_recordings(&mut self) {
        if std::mem::take(&mut self.is_exposed) {
            let recordings =
                self.recordings.files().map(|(path, _)| Path::new(RECORDINGS_DIRECTORY).join(path));
            for path in recordings.chain([OUTBOX.into()]) {
                let _ = self.inner.remove_file(&format!("{WORKSPACE}/{}", path.display()));
            }
        }
    }
}

impl Episode for StubbedEpisode {
    fn run(&mut self, command: &str, timeout: Duration) -> Result<SandboxOutput> {
        self.hide_recordings();
        let mut output = self.inner.run(command, timeout)?;
        if let Some(gaps) = self.read_client_file("gaps") {
            output.gaps.splice(..0, String::from_utf8_lossy(&gaps).lines().map(str::to_owned));
            self.inner.remove_file(&format!("{ROOT}/gaps")).writing(Path::new(ROOT))?;
        }
        Ok(output)
    }

    fn cwd(&self) -> String {
        self.inner.cwd()
    }

    fn read_file(&mut self, path: &str, max_bytes: u64) -> io::Result<Vec<u8>> {
        self.inner.read_file(path, max_bytes)
    }

    fn write_file(&mut self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.inner.write_file(path, bytes)
    }

    fn remove_file(&mut self, path: &str) -> io::Result<()> {
        self.inner.remove_file(path)
    }

    fn list_files(&mut self, path: &str) -> io::Result<Vec<String>> {
        self.inner.list_files(path)
    }

    fn get_workspace(&mut self) -> Result<PathBuf> {
        self.expose_recordings()?;
        self.inner.get_workspace()
    }

    fn export(&mut self, to: &Path) -> Result<()> {
        self.expose_recordings()?;
        self.inner.export(to)
    }
}
