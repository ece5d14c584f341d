//! A temporary home directory with cleared environment variables.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use forge_util::tree::Tree;
use serde_json::Value;

use super::{ScriptedModel, check_requirement};

pub fn get_repository_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The compiled-component cache. All tests share it, so each component is compiled once.
pub fn get_component_cache_directory() -> PathBuf {
    let default_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("components");
    std::env::var_os("SKILL_FORGE_CACHE").map_or(default_directory, PathBuf::from)
}

/// A temporary root, which is the working directory of commands. State is in `state/`, and skills are in
/// `home/.hermes/skills/`.
pub struct TestEnvironment {
    root: tempfile::TempDir,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl TestEnvironment {
    pub fn new() -> Self {
        let test_env = Self { root: tempfile::tempdir().unwrap(), variables: Vec::new() };
        ["home", "tmp"].iter().for_each(|directory| fs::create_dir(test_env.path(directory)).unwrap());
        test_env
    }

    pub fn with_model(model: &ScriptedModel) -> Self {
        Self::new().with_variable("SF_BASE_URL", &model.url).with_variable("SF_MODEL", "scripted")
    }

    pub fn with_variable(mut self, variable: &str, value: &str) -> Self {
        self.variables.push((variable.into(), value.into()));
        self
    }

    pub fn path(&self, relative_path: &str) -> PathBuf {
        self.root.path().join(relative_path)
    }

    pub fn skills_directory(&self) -> PathBuf {
        self.path("home/.hermes/skills")
    }

    pub fn write(&self, relative_path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Writes `lines` as an executable shell script.
    pub fn write_script(&self, relative_path: &str, lines: &str) {
        self.write(relative_path, format!("#!/bin/sh\n{lines}\n"));
        fs::set_permissions(self.path(relative_path), PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, relative_path: &str) -> String {
        fs::read_to_string(self.path(relative_path))
            .unwrap_or_else(|error| panic!("{relative_path}: {error}"))
    }

    /// Reads the directory tree at `relative_path`, for comparison before and after a command.
    pub fn read_tree(&self, relative_path: &str) -> Tree {
        Tree::read(&self.path(relative_path), u64::MAX / 2, |_| true).unwrap()
    }

    pub fn create_command(&self, args: &[&str]) -> Command {
        self.create_isolated_command(Path::new(env!("CARGO_BIN_EXE_skill-forge")), args)
    }

    /// Builds a command for the program `name` in `target/venv/{virtualenv}`, which the Makefile creates.
    pub fn create_virtualenv_command(&self, virtualenv: &str, name: &str) -> Command {
        self.create_isolated_command(
            &get_repository_root().join("target/venv").join(virtualenv).join("bin").join(name),
            &[],
        )
    }

    fn create_isolated_command(&self, program: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.root.path()).stdin(Stdio::null()).env_clear();
        command
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"));
        command.env("SKILL_FORGE_HOME", self.path("state"));
        command.env("SKILL_FORGE_CACHE", get_component_cache_directory());
        command.envs(self.variables.clone());
        command
    }

    pub fn run(&self, args: &[&str]) -> CommandOutput {
        self.create_command(args).output().unwrap().into()
    }

    pub fn run_in(&self, directory: &str, args: &[&str]) -> CommandOutput {
        self.create_command(args).current_dir(self.path(directory)).output().unwrap().into()
    }

    /// Returns true if the native sandbox works. Otherwise reports a skip; see [`check_requirement`].
    pub fn has_native_sandbox(&self) -> bool {
        let is_available =
            self.run(&["exec", "--sandbox", "native", "--dir", "tmp", "-c", "true"]).exit_code == 0;
        check_requirement(is_available, "the native sandbox needs a working bubblewrap (bwrap)")
    }

    /// Runs `args` with `--json`, asserts `exit_code`, and returns the parsed stdout.
    #[track_caller]
    pub fn run_json(&self, args: &[&str], exit_code: i32) -> Value {
        self.run(&[args, &["--json"]].concat()).assert_exit_code(exit_code).parse_json()
    }
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { exit_code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_exit_code(self, exit_code: i32) -> Self {
        assert_eq!(self.exit_code, exit_code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in: {}", self.stdout))
    }

    /// Asserts an input error: exit code 2, one stderr line that contains `cause`, and one hint line.
    #[track_caller]
    pub fn assert_input_error(self, cause: &str) {
        let output = self.assert_exit_code(2);
        let lines: Vec<&str> = output.stderr.lines().filter(|line| !line.starts_with("Compiling")).collect();
        assert!(lines.len() == 2 && lines[0].contains(cause) && !lines[1].is_empty(), "{}", output.stderr);
    }
}
