//! An isolated environment that runs the binary, and a mock model server.

mod environment;
mod model;
mod requirements;
pub mod sums;
mod transcript;

pub use environment::{CommandOutput, TestEnvironment, get_component_cache_directory, get_repository_root};
pub use model::{MockRequest, MockResponse, ScriptedModel};
pub use requirements::check_requirement;
pub use transcript::{build_turn, create_github_token};
