//! The errors of both sandboxes. Errors that a guest or an agent sees are `Errno` and `io::Error` values instead.

use std::io;
use std::path::PathBuf;

use forge_util::text::to_single_line;

const STORAGE_HINT: &str =
    "Check that the input is readable and stays unchanged, and that the temporary directory has free space.";

forge_util::define_error! {
    pub enum SandboxError {
        #[error("{path} {}", to_single_line(&source.to_string()))]
        InvalidProgram { path: PathBuf, source: crate::wasi::inspect::FormatError } => Input(
            "Give a component of the world skill-forge:checker@0.1, a WASI command (preview 1 or 0.2) or a .py script."
        ),
        #[error("{name} is a checker, not a command")]
        NotCommand { name: String } => Input("Give a WASI command or a .py script."),
        #[error("{name} is not a component of the checker world")]
        NotChecker { name: String } => Input("Run it as a command."),
        #[error("a tool's name must have 1 to 100 bytes and no slash or NUL, got {name:?}")]
        InvalidToolName { name: String } => Input("Use a short name with no slash."),
        #[error("cannot create the guest path {path:?} in the sandbox")]
        InvalidGuestPath { path: String } => Input("Use an absolute path that nothing else in the sandbox has."),
        #[error("{path} is not empty")]
        DirectoryNotEmpty { path: PathBuf } => Input("Name a new or empty directory."),
        #[error("this build has no {name}")]
        MissingCommand { name: String } => Unavailable("Install skill-forge again."),
        #[error("cannot buffer the standard input of {name}: {source}")]
        BufferStdin { name: String, source: io::Error }
            => Unavailable("Check the disk limit, and that the temporary directory has free space."),
        #[error("the sandbox cannot read {path}: {source}")]
        ReadMount { path: PathBuf, source: io::Error } => Unavailable("{STORAGE_HINT}"),
        #[error("the sandbox cannot {operation}: {source}")]
        Storage { operation: &'static str, source: io::Error } => Unavailable("{STORAGE_HINT}"),
        #[error("cannot start a thread: {source}")]
        SpawnThread { source: io::Error } => Unavailable("Run fewer jobs at once."),
        #[error("the sandbox failed while running {name}")]
        ProcessAborted { name: String } => Unavailable("Run fewer jobs at once."),
        #[error("the recordings cannot be served: the setup command exited with {exit_code}: {output}")]
        RecordingSetup { exit_code: i32, output: String }
            => Unavailable("Check that .recorded in the input is writable."),
    }
}

forge_util::define_error! {
    pub enum NativeError {
        #[error("the native sandbox cannot run the task's own tool {name}")]
        TaskTool { name: String } => Input("Use the wasi sandbox for this task."),
        #[error("the native sandbox runs only on Linux")]
        UnsupportedPlatform => Unavailable("Use the wasi sandbox, or a Linux machine."),
        #[error("the native sandbox cannot run `cat`: {}", to_single_line(stderr))]
        Probe { stderr: String } => Unavailable("Check that bash and coreutils are installed under /usr or /bin."),
        #[error("the native sandbox needs bubblewrap, and `bwrap` is not on the PATH")]
        MissingBubblewrap => Unavailable("Install it, for example with `apt install bubblewrap`."),
        #[error("the native sandbox cannot start: {}", to_single_line(&source.to_string()))]
        Start { source: io::Error }
            => Unavailable("It needs bubblewrap 0.8 or later, and a system that allows user namespaces."),
        #[error("the native sandbox failed: {source}")]
        Io { source: io::Error } => Unavailable("Check the free memory, then try again."),
    }
}

impl From<io::Error> for NativeError {
    fn from(source: io::Error) -> Self {
        Self::Io { source }
    }
}
