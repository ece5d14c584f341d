//! Builds the guests that are Rust packages.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::Result;
use crate::cache::{Cache, CacheKey};

pub const TARGET: &str = "wasm32-wasip2";
/// Prefixes of the environment variables that configure the host's build only.
const HOST_VARIABLES: [&str; 6] = [
    "CARGO_ENCODED_RUSTFLAGS",
    "RUSTFLAGS",
    "RUSTC_WORKSPACE_WRAPPER",
    "CARGO_BUILD_",
    "CARGO_PROFILE_",
    "CARGO_RESOLVER_",
];

/// Builds `packages` in one Cargo run, which unifies their dependencies' features and compiles each once.
pub fn build_guests(cache: &Cache, workspace: &Path, packages: &[&str], wit: &Path) -> Result<Vec<PathBuf>> {
    let run_cargo = |arguments: &[&str], packages: &[&str]| {
        let mut cargo = create_command(cache, workspace);
        cargo.args(arguments).args(["--target", TARGET]);
        capture_stdout(cargo.args(packages.iter().flat_map(|package| ["-p", package])))
    };
    let mut key = CacheKey::default();
    key.add_bytes(run_rustc(&["--version"])?);
    for path in [wit.to_owned(), workspace.join("Cargo.toml"), workspace.join(".cargo")] {
        if path.exists() {
            key.add_path(&path)?;
        }
    }
    // Each line is "name version features". A path dependency has "(directory)" after its version.
    let tree = run_cargo(&["tree", "--edges=normal,build", "--prefix=none", "--format={p} {f}"], packages)?;
    println!("cargo::rerun-if-changed={}", workspace.join("Cargo.lock").display());
    let mut local_packages = Vec::new();
    for line in tree.lines().filter(|line| !line.ends_with("(*)")).collect::<BTreeSet<_>>() {
        match line.split_once(" (/").and_then(|(name, rest)| Some((name, rest.rsplit_once(')')?))) {
            Some((name, (directory, features))) => {
                key.add_bytes([name, features].concat());
                key.add_path(&Path::new("/").join(directory))?;
                local_packages.extend(name.split(' ').next());
            }
            None => key.add_bytes(line),
        }
    }
    let mut build = |package: &str| {
        require_target()?;
        // Cargo compares modification times, so it would treat another checkout's newer build as fresh.
        let stamp_path = |package: &str| cache.directory.join(format!("{package}.built-in"));
        let checkout = workspace.as_os_str().as_encoded_bytes();
        local_packages.retain(|package| fs::read(stamp_path(package)).ok().as_deref() != Some(checkout));
        if !local_packages.is_empty() {
            run_cargo(&["clean", "--release"], &local_packages)?;
            local_packages.iter().try_for_each(|package| fs::write(stamp_path(package), checkout))?;
        }
        run_cargo(&["build", "--release", "--examples"], packages)?;
        Ok(cache.target_directory.join(format!("{TARGET}/release/examples/{package}.wasm")))
    };
    packages.iter().map(|package| cache.get_or_build(package, &key, || build(package))).collect()
}

/// Returns a `cargo --locked` command that runs in `directory`, without the host's build settings.
pub fn create_command(cache: &Cache, directory: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for (name, _) in env::vars_os() {
        if HOST_VARIABLES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            cargo.env_remove(name);
        }
    }
    cargo.arg("--locked").current_dir(directory).env("CARGO_TARGET_DIR", &cache.target_directory);
    cargo
}

fn run_rustc(arguments: &[&str]) -> Result<String> {
    capture_stdout(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).args(arguments))
}

pub fn require_target() -> Result<()> {
    if Path::new(run_rustc(&["--print=target-libdir", "--target", TARGET])?.trim()).exists() {
        return Ok(());
    }
    Err(format!("The Rust target {TARGET} is missing. Run `rustup target add {TARGET}`, then build again.")
        .into())
}

/// Runs `command` and returns its stdout. Its stderr is inherited, and Cargo shows it if the build fails.
pub fn capture_stdout(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed with {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
