//! The WASI sandbox: a small kernel whose processes are WebAssembly instances.
//!
//! `abi` translates a guest's imports into calls on `kernel`, which manages processes and pipes over the `files` tree.

mod abi;
mod compile;
mod episode;
mod errno;
mod files;
pub mod inspect;
mod job;
mod kernel;
mod loader;
mod pool;
pub mod toolbox;

pub use abi::EntryPoint;
pub use compile::run_compiler_if_requested;
pub use episode::WasiEpisode;
use errno::{Errno, SysResult};
#[cfg(target_os = "linux")]
pub use files::require_empty;
use forge_util::lock;
pub use job::run_entry_point;
use kernel::{Process, Stream};
pub use loader::Loader;
