//! The inputs and outputs that both sandboxes share.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use forge_core::documents::{Limit, SandboxKind};
use forge_util::Result;
use forge_util::limits::{GIB, MIB};
use wasmtime::component::{ComponentType, Lift, Lower};

use crate::Program;

pub const WORKSPACE: &str = "/workspace";
pub const HOME: &str = "/home/user";
/// The initial environment of a guest, apart from `PWD`.
pub(crate) const ENVIRONMENT: [(&str, &str); 6] = [
    ("HOME", HOME),
    ("LANG", "C.UTF-8"),
    ("LC_ALL", "C.UTF-8"),
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("TZ", "UTC"),
    ("USER", "user"),
];

/// The sandbox of one agent run. Dropping it removes the scratch directory and kills every process.
///
/// The file methods resolve guest paths as the guest does, relative to [`Episode::cwd`], and quotas apply. Their errors
/// are shown to the agent, so they contain no host path.
pub trait Episode: Send {
    /// Runs one bash command line, for at most the shorter of `timeout` and [`Limits::timeout`]. The working directory,
    /// variables, functions and `/tmp` persist through the episode, also after a limit is reached.
    fn run(&mut self, command: &str, timeout: Duration) -> Result<SandboxOutput>;
    fn cwd(&self) -> String;
    /// Fails with [`io::ErrorKind::FileTooLarge`] if the file holds over `max_bytes` bytes.
    fn read_file(&mut self, path: &str, max_bytes: u64) -> io::Result<Vec<u8>>;
    /// Creates missing parent directories.
    fn write_file(&mut self, path: &str, bytes: &[u8]) -> io::Result<()>;
    fn remove_file(&mut self, path: &str) -> io::Result<()>;
    /// Returns the regular files at or below `path`, sorted, each prefixed with `path`. Symlinks are not followed.
    fn list_files(&mut self, path: &str) -> io::Result<Vec<String>>;
    /// Returns a host directory with the current contents of `/workspace`, valid until the next call or the drop. Only
    /// read it, without following symlinks: mount it read-only for a checker.
    fn get_workspace(&mut self) -> Result<PathBuf>;
    /// Copies `/workspace` into the new or empty host directory `to`, and preserves symlinks and modes.
    fn export(&mut self, to: &Path) -> Result<()>;
}

#[derive(Clone, Default)]
pub struct EpisodeSpec {
    pub kind: SandboxKind,
    /// Mounted at `/workspace`, and never modified. It must not change during the episode.
    pub input: PathBuf,
    /// Further mounts, such as the skill at `/skills/<name>`.
    pub read_only: Vec<Mount>,
    /// A task's extra tools, by command name.
    pub tools: Vec<(String, Program)>,
    /// Directories to prepend to `PATH` in the native sandbox, from grants.
    pub path: Vec<String>,
    /// Extra environment variables for the native sandbox, from grants.
    pub variables: Vec<(String, String)>,
    pub limits: Limits,
}

/// A host directory and its path in the guest.
#[derive(Clone, Debug)]
pub struct Mount {
    pub host: PathBuf,
    pub guest: String,
    /// If true, a job's changes are copied to `host` when the job ends.
    pub writable: bool,
}

impl Mount {
    pub fn read_only(host: impl Into<PathBuf>, guest: impl Into<String>) -> Self {
        Self { host: host.into(), guest: guest.into(), writable: false }
    }
}

/// One run of a checker, generator or other program.
#[derive(Clone, Debug, Default)]
pub struct SandboxJob {
    /// The arguments, without the program name.
    pub args: Vec<String>,
    pub stdin: Vec<u8>,
    pub cwd: String,
    pub mounts: Vec<Mount>,
    pub limits: Limits,
}

/// The `attempt` record of `wit/checker`.
#[derive(Clone, Debug, Default, ComponentType, Lower)]
#[component(record)]
pub struct CheckerAttempt {
    pub prompt: String,
    pub answer: String,
    pub case: String,
    pub settings: String,
}

/// The `verdict` record of `wit/checker`.
#[derive(Clone, Debug, ComponentType, Lift)]
#[component(record)]
pub struct CheckerVerdict {
    pub passed: bool,
    pub reason: String,
    pub score: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// The timeout of each command or job.
    pub timeout: Duration,
    /// The maximum memory of all running processes together.
    pub memory_bytes: u64,
    /// The maximum size of stdout plus stderr, for each command or job.
    pub output_bytes: u64,
    /// The maximum size of the created and modified files.
    pub disk_bytes: u64,
    /// The maximum number of new files, directories and links.
    pub max_files: u64,
    pub max_processes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(180),
            memory_bytes: 2 * GIB,
            output_bytes: 16 * MIB,
            disk_bytes: 2 * GIB,
            max_files: 100_000,
            max_processes: 256,
        }
    }
}

impl Limits {
    /// Returns the one-line reason for a stop at `limit`. It reaches the model.
    pub(crate) fn describe_stop(&self, limit: Limit) -> String {
        let size = |bytes: u64| match bytes % MIB {
            0 => format!("{} MiB", bytes / MIB),
            _ => format!("{bytes} bytes"),
        };
        let description = match limit {
            Limit::Time => format!("time limit of {} s", self.timeout.as_secs_f64()),
            Limit::Memory => format!("memory limit of {}", size(self.memory_bytes)),
            Limit::Output => format!("output limit of {}", size(self.output_bytes)),
            Limit::Disk => format!("disk limit of {} or {} new files", size(self.disk_bytes), self.max_files),
            Limit::Processes => format!("limit of {} processes", self.max_processes),
        };
        format!("stopped at the {description}")
    }
}

#[derive(Clone, Debug, Default)]
pub struct SandboxOutput {
    pub exit_code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Both streams in write order. The native sandbox only approximates the order.
    pub combined: Vec<u8>,
    /// The limit that stopped the command. A one-line reason is also appended to `stderr` and `combined`.
    pub limit: Option<Limit>,
    /// Behaviour of real programs that the sandbox could not reproduce. A gap is not the agent's failure.
    pub gaps: Vec<String>,
}

impl SandboxOutput {
    /// Records `limit`, with the exit code of `timeout` (124) or of SIGKILL (137).
    pub(crate) fn record_stop(&mut self, limit: Limit, limits: &Limits) {
        let line = format!("sandbox: {}\n", limits.describe_stop(limit));
        for stream in [&mut self.stderr, &mut self.combined] {
            if stream.last().is_some_and(|&last| last != b'\n') {
                stream.push(b'\n');
            }
            stream.extend(line.as_bytes());
        }
        self.exit_code = if limit == Limit::Time { 124 } else { 137 };
        self.limit = Some(limit);
    }
}
