//! Builds the bubblewrap command line, which defines what a native episode can see.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use forge_util::limits::{KIB, MIB};
use forge_util::{IoContext, Result, files};
use rustix::fs::{CWD, FileType, makedev, mknodat};
use tempfile::TempDir;

use crate::EpisodeSpec;

const SYSTEM_DIRECTORIES: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
/// Directories below /usr that may hold users' projects and settings.
const HIDDEN_DIRECTORIES: [&str; 5] =
    ["/usr/home", "/usr/src", "/usr/local/etc", "/usr/local/src", "/usr/local/var"];
/// The name prefixes of the entries of /etc that programs need. Other entries may hold passwords and tokens.
const ETC_PREFIXES: &str = "ImageMagick R alternatives crypto-policies fonts ghostscript java ld.so. libreoffice \
                            magic mime.types os-release perl protocols python3 services texmf";
/// Paths in subdirectories of /etc whose other files may hold passwords.
const ETC_PATHS: [&str; 3] = ["/etc/maven/logging", "/etc/maven/m2.conf", "/etc/ssl/openssl.cnf"];
/// The name, major number and minor number of each device.
const DEVICES: [(&str, u32, u32); 6] =
    [("null", 1, 3), ("zero", 1, 5), ("full", 1, 7), ("random", 1, 8), ("urandom", 1, 9), ("tty", 5, 0)];
/// `RLIMIT_NPROC` counts threads too, so it is only a backstop for `Limits::max_processes`.
const THREADS_PER_PROCESS: u32 = 16;
/// Extra tmpfs capacity, so that usage can be measured above the disk limit.
const DISK_SLACK_BYTES: u64 = MIB;

/// Holds the shell's state on a separate tmpfs, so that the state can be saved when the disk is full.
pub const STATE_DIRECTORY: &str = "/run/episode";
const STATE_BYTES: u64 = 16 * MIB;

#[derive(Clone, Copy)]
pub enum Workspace<'a> {
    /// An overlay of the directory, with changes kept in memory.
    Overlay(&'a Path),
    /// An empty directory, with `bytes` of extra capacity for a copy of the input.
    Empty { bytes: u64 },
}

trait Arguments {
    /// Appends the space-separated `words`.
    fn add(&mut self, words: &str) -> &mut Self;
}

impl Arguments for Command {
    fn add(&mut self, words: &str) -> &mut Self {
        self.args(words.split(' '))
    }
}

/// Builds the command that starts the sandbox and its supervisor. `devices` comes from [`create_devices`].
pub fn build_command(
    bubblewrap: &Path,
    spec: &EpisodeSpec,
    workspace: Workspace,
    devices: Option<&Path>,
) -> Result<Command> {
    let mut command = Command::new(bubblewrap);
    command.env_clear().add("--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts");
    command.add("--unshare-cgroup-try --disable-userns --cap-drop ALL --uid 1000 --gid 1000");
    command.add("--hostname sandbox --new-session --die-with-parent --as-pid-1");

    // The workspace, /tmp and the home directory share one file system, so that a rename works between them.
    let capacity = spec.limits.disk_bytes.saturating_add(DISK_SLACK_BYTES).min(i64::MAX as u64 / 2);
    match workspace {
        Workspace::Overlay(input) => {
            command.add(&format!("--size {capacity} --tmpfs / --overlay-src")).arg(input);
            command.add("--tmp-overlay /workspace")
        }
        Workspace::Empty { bytes } => {
            command.add(&format!("--size {} --tmpfs / --dir /workspace", capacity + bytes))
        }
    };
    command.add("--perms 1777 --dir /tmp --perms 1777 --dir /var/tmp --dir /home/user --dir /etc");
    command.add(&format!("--size {STATE_BYTES} --tmpfs {STATE_DIRECTORY}"));
    mount_system(&mut command);

    // /proc is read-only because root can write the kernel's settings even without capabilities.
    command.add("--proc /proc --remount-ro /proc --dev /dev");
    if let Some(directory) = devices {
        for (name, ..) in DEVICES {
            command.add("--dev-bind").arg(directory.join(name)).arg(format!("/dev/{name}"));
        }
    }
    command.add(&format!("--size {capacity} --tmpfs /dev/shm --remount-ro /dev"));

    for mount in &spec.read_only {
        command.add("--ro-bind").arg(mount.host.canonicalize().reading(&mount.host)?).arg(&mount.guest);
    }
    let max_tasks = spec.limits.max_processes.saturating_mul(THREADS_PER_PROCESS);
    // As an argument, the script would fill the output of `ps`.
    command.add("--setenv SUPERVISOR").arg(include_str!("supervisor.sh"));
    // A host that was started in the background ignores some signals, and commands must not inherit that.
    command.add("--chdir / env --default-signal bash -c").arg(r#"eval "$SUPERVISOR""#).add("supervisor");
    command.add(&format!("{} {max_tasks}", capacity / KIB));
    Ok(command)
}

fn mount_system(command: &mut Command) {
    for directory in SYSTEM_DIRECTORIES {
        match fs::read_link(directory) {
            Ok(target) => command.add("--symlink").arg(target).add(directory),
            Err(_) => command.add(&format!("--ro-bind-try {directory} {directory}")),
        };
    }
    for directory in HIDDEN_DIRECTORIES {
        if fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some()) {
            command.add(&format!("--tmpfs {directory} --remount-ro {directory}"));
        }
    }
    for path in ETC_PATHS {
        command.add(&format!("--ro-bind-try {path} {path}"));
    }
    for entry in fs::read_dir("/etc").into_iter().flatten().flatten() {
        if ETC_PREFIXES.split(' ').any(|prefix| entry.file_name().to_string_lossy().starts_with(prefix)) {
            command.add("--ro-bind-try").arg(entry.path()).arg(entry.path());
        }
    }
}

/// Creates device nodes for root's episodes, which could otherwise change the mode of the real /dev/null.
///
/// Returns their directory, which is in `private_directory` because the temporary directory is often `nodev`.
pub fn create_devices(private_directory: &Path) -> Result<TempDir> {
    files::create_private_dir(private_directory)?;
    let directory = tempfile::tempdir_in(private_directory).writing(private_directory)?;
    for (name, major, minor) in DEVICES {
        let path = directory.path().join(name);
        let result = mknodat(CWD, &path, FileType::CharacterDevice, 0o600.into(), makedev(major, minor));
        result.map_err(io::Error::from).writing(&path)?;
    }
    Ok(directory)
}
