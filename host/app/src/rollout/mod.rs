//! `rollout`: skill-writing problems for any trainer, and measured rewards. See `docs/training.md`.
//!
//! A task and a seed fix both the problem and the held-out cases that score it, so no state is kept between calls.

mod problem;
mod reward;
mod scorer;
mod submission;

pub use problem::generate_problems;
pub use scorer::RolloutScorer;
pub use submission::Submission;
