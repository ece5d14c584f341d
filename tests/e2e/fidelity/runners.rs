//! The two command runners: the WASI sandbox, and the system's programs under bubblewrap as the reference.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use forge_sandbox::{Episode, EpisodeSpec, Runtime};
use tempfile::TempDir;

use crate::support::{check_requirement, get_component_cache_directory};

/// The type, mode, and link target or contents of each workspace entry.
pub type FileDescriptions = BTreeMap<PathBuf, String>;

pub struct CommandResult {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub files: FileDescriptions,
    pub gaps: Vec<String>,
}

/// Failure messages show the contents of files up to this size, and a hash of larger files.
const MAX_INLINE_BYTES: usize = 400;

/// Returns true if bubblewrap and the Debian 12 programs that the toolbox emulates are installed. Otherwise
/// reports a skip; see [`check_requirement`].
pub fn has_reference_programs() -> bool {
    let is_debian_12 =
        fs::read_to_string("/etc/debian_version").is_ok_and(|version| version.starts_with("12."));
    let programs = ["bc", "column", "file", "jq", "mawk", "patch", "python3", "xxd"];
    let missing: Vec<_> =
        programs.into_iter().filter(|name| !Path::new("/usr/bin").join(name).exists()).collect();
    check_requirement(is_debian_12, "the reference programs must be those of Debian 12")
        && check_requirement(missing.is_empty(), &format!("/usr/bin lacks {}", missing.join(", ")))
        && check_requirement(RUNTIME.probe_native().is_ok(), "bubblewrap (bwrap) is unavailable")
}

/// Returns a command line that runs `command` in a new `shell` process.
pub fn wrap_in_shell(shell: &str, command: &str) -> String {
    format!("{shell} -c '{}'", command.replace('\'', r"'\''"))
}

fn describe_entry(path: &Path) -> String {
    let metadata = fs::symlink_metadata(path).unwrap();
    let mode = metadata.mode() & 0o7777;
    if metadata.is_symlink() {
        return format!("link to {:?}", fs::read_link(path).unwrap());
    }
    match metadata.is_file().then(|| fs::read(path)) {
        None => format!("directory {mode:o}"),
        Some(Ok(bytes)) if bytes.len() <= MAX_INLINE_BYTES => {
            format!("file {mode:o} \"{}\"", bytes.escape_ascii())
        }
        Some(Ok(bytes)) => format!("file {mode:o} of {} bytes, {}", bytes.len(), blake3::hash(&bytes)),
        Some(Err(_)) => format!("unreadable file {mode:o} of {} bytes", metadata.len()),
    }
}

fn describe_files(root: &Path) -> FileDescriptions {
    let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter().filter_map(Result::ok);
    entries
        .map(|entry| (entry.path().strip_prefix(root).unwrap().into(), describe_entry(entry.path())))
        .collect()
}

/// Runs the system's programs with a temporary workspace, `/tmp` and home directory.
pub struct ReferenceRunner(TempDir);

impl ReferenceRunner {
    pub fn new() -> Self {
        let runner = Self(TempDir::new().unwrap());
        for directory in ["workspace", "tmp", "home"] {
            fs::create_dir(runner.0.path().join(directory)).unwrap();
        }
        runner
    }

    pub fn get_workspace(&self) -> PathBuf {
        self.0.path().join("workspace")
    }

    pub fn copy(&self) -> Self {
        let copy = Self::new();
        assert!(
            Command::new("cp")
                .arg("-a")
                .arg(self.get_workspace())
                .arg(copy.0.path())
                .status()
                .unwrap()
                .success()
        );
        copy
    }

    /// Runs `command` as an unprivileged user, with no network and no host files except the programs.
    pub fn run(&self, command: &str) -> CommandResult {
        let bwrap_args = "--unshare-all --die-with-parent --uid 1000 --gid 1000 --cap-drop ALL --hostname sandbox \
            --ro-bind /usr /usr --ro-bind-try /etc/alternatives /etc/alternatives --symlink usr/bin /bin \
            --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev \
            --bind workspace /workspace --bind tmp /tmp --bind home /home/user --chdir /workspace \
            --clearenv --setenv HOME /home/user --setenv LANG C.UTF-8 --setenv LC_ALL C.UTF-8 \
            --setenv PATH /usr/bin:/bin --setenv TZ UTC --setenv USER user";
        let output = Command::new("bwrap")
            .current_dir(self.0.path())
            .args(bwrap_args.split_whitespace())
            .args([
                "timeout",
                "120",
                "bash",
                "-c",
                r#"umask 022; unset SHLVL; exec bash -c "$1""#,
                "-",
                command,
            ])
            .output()
            .expect("the differential test needs bubblewrap");
        assert!(!output.stderr.starts_with(b"bwrap:"), "{}", output.stderr.escape_ascii());
        CommandResult {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
            files: describe_files(&self.get_workspace()),
            gaps: Vec::new(),
        }
    }
}

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Runtime::new(get_component_cache_directory(), |_| {}).unwrap());

pub struct SandboxRunner(Box<dyn Episode>);

impl SandboxRunner {
    pub fn new(input: &Path) -> Self {
        Self(RUNTIME.start(&EpisodeSpec { input: input.into(), ..EpisodeSpec::default() }).unwrap())
    }

    pub fn run(&mut self, command: &str) -> CommandResult {
        let output = self.0.run(command, Duration::from_secs(120)).unwrap();
        CommandResult {
            status: output.exit_code,
            stdout: output.stdout,
            stderr: output.stderr,
            files: describe_files(&self.0.get_workspace().unwrap()),
            gaps: output.gaps,
        }
    }
}
