//! Runs an agent on cases, with and without a skill.
//!
//! [`Agent`] works on one prompt through Hermes's [`tools`]. [`EpisodeRunner`] turns that into a checked episode, and
//! [`Trial`] runs as many of those as the gate asks for.

mod agent;
mod compare;
mod episode_runner;
mod error;
mod judge;
mod parallel;
pub mod script;
mod sequential;
pub mod tools;

pub use agent::{Agent, AgentRun};
pub use episode_runner::{Arm, EpisodeRunner};
pub use error::EpisodeError;
use error::TrialError;
pub use parallel::map_in_parallel;
pub use sequential::{DEFAULT_CASES, Trial};
