//! Fixtures that start a sandbox on a temporary directory.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use forge_core::documents::SandboxKind;
use forge_sandbox::{Episode, EpisodeSpec, Limits, Program, Runtime, SandboxOutput};
use tempfile::TempDir;

/// Long enough for a loaded machine. No passing test reaches it.
pub const TIMEOUT: Duration = Duration::from_secs(120);

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let default = Path::new(env!("CARGO_TARGET_TMPDIR")).join("components");
    Runtime::new(std::env::var_os("SKILL_FORGE_CACHE").map_or(default, PathBuf::from), |_| {}).unwrap()
});

/// Returns false, and reports that `test` is skipped, if the sandbox `kind` is unavailable. Panics instead in CI.
pub fn check_available(kind: SandboxKind, test: &str) -> bool {
    static PROBE: LazyLock<forge_util::Result<()>> = LazyLock::new(|| RUNTIME.probe_native());
    if kind == SandboxKind::Native
        && let Err(error) = &*PROBE
    {
        assert!(std::env::var_os("CI").is_none(), "{error:?}");
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {error}");
        return false;
    }
    true
}

/// A temporary directory that holds `input/`, and beside it the files that a guest must not reach.
pub struct Fixture(TempDir);

impl Fixture {
    /// The paths in `files` are relative to the temporary directory, as in `input/a.txt`.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let fixture = Self(TempDir::new().unwrap());
        fs::create_dir(fixture.path("input")).unwrap();
        for (path, text) in files {
            fixture.write(path, text);
        }
        fixture
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn load(&self, path: &str) -> Program {
        Program::load(&self.path(path)).unwrap()
    }

    pub fn spec(&self, kind: SandboxKind) -> EpisodeSpec {
        EpisodeSpec { kind, input: self.path("input"), ..EpisodeSpec::default() }
    }

    pub fn start(&self, kind: SandboxKind) -> Shell {
        Shell::start(&self.spec(kind))
    }
}

/// An episode, and the directory of its input if nothing else owns it.
pub struct Shell(pub Box<dyn Episode>, #[expect(dead_code, reason = "it is only dropped")] Option<Fixture>);

impl Shell {
    pub fn start(spec: &EpisodeSpec) -> Self {
        Self(RUNTIME.start(spec).unwrap(), None)
    }

    pub fn with_files(kind: SandboxKind, files: &[(&str, &str)]) -> Self {
        Self::new(kind, Fixture::with(files), Limits::default())
    }

    pub fn with_limits(kind: SandboxKind, limits: Limits) -> Self {
        Self::new(kind, Fixture::with(&[]), limits)
    }

    pub fn new(kind: SandboxKind, fixture: Fixture, limits: Limits) -> Self {
        Self(RUNTIME.start(&EpisodeSpec { limits, ..fixture.spec(kind) }).unwrap(), Some(fixture))
    }

    pub fn run(&mut self, command: &str) -> SandboxOutput {
        self.0.run(command, TIMEOUT).unwrap()
    }

    /// Asserts that `command` succeeds, and returns its stdout.
    #[track_caller]
    pub fn run_ok(&mut self, command: &str) -> String {
        let output = self.run(command);
        let outcome = (output.exit_code, output.limit, output.gaps.as_slice());
        assert_eq!(outcome, (0, None, &[][..]), "{command}\n{}", to_text(&output.combined));
        to_text(&output.stdout)
    }

    /// Asserts that `command` fails with empty stdout, and not because of a limit or a gap.
    #[track_caller]
    pub fn assert_fails(&mut self, command: &str) {
        let output = self.run(command);
        assert_ne!(output.exit_code, 0, "{command}");
        let outcome = (to_text(&output.stdout), output.limit, output.gaps);
        assert_eq!(outcome, (String::new(), None, vec![]), "{command}");
    }
}

pub fn wrap_python(script: &str) -> String {
    format!("python3 - <<'END'\n{script}\nEND")
}

pub fn to_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
