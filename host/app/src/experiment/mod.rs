//! `bench`: measures each policy of saving skills, on cases that none of them has seen.

mod runner;
mod study;
mod summary;

pub use runner::run_experiment;
pub use study::{ExperimentDesign, ExperimentTask};
