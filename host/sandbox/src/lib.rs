//! Runs commands and components in the sandboxes of `docs/sandbox.md`. Every call blocks, and works from any thread.

mod contract;
mod error;
mod native;
mod program;
pub mod recorded;
mod runtime;
mod semaphore;
mod wasi;

use contract::ENVIRONMENT;
pub use contract::{
    CheckerAttempt, CheckerVerdict, Episode, EpisodeSpec, HOME, Limits, Mount, SandboxJob, SandboxOutput,
    WORKSPACE,
};
use error::{NativeError, SandboxError};
pub use native::{Workload, find_native_reason, is_heavy_python, propose_grants};
pub use program::Program;
use program::{Format, ProgramData};
pub use runtime::Runtime;
use semaphore::CpuPermit;
pub use wasi::run_compiler_if_requested;
