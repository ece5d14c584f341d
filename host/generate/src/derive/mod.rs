//! Derives a task from a session, in the stages that [`deriver`] runs. `docs/sessions.md` describes it for users.
//!
//! [`gather`] finds the session's directory trees, and [`web`] adds its responses to them. [`program`] reduces its
//! commands to those that [`replay`] its [`result`], which [`confirm`] compares with independent solutions. Then
//! [`generalize`] finds each [`parameter`] and has [`lift`] make it a variable, [`vary`] generates inputs, [`label`]
//! computes their expected results, and [`task`] writes the cases. A bug fix takes its cases from [`code`] instead.
//! No two modules import each other.

mod code;
mod confirm;
mod deriver;
mod error;
mod gather;
mod generalize;
mod label;
mod lift;
mod parameter;
mod program;
mod progress;
mod reference;
mod replay;
mod result;
mod route;
mod search;
mod session;
mod task;
mod vary;
mod web;

pub use confirm::{Solution, Solver, SolverResult};
pub use deriver::{DEFAULT_CASES, Deriver};
pub use gather::{SessionDirectories, rebuild_start};
pub use progress::DeriveProgress;
pub use reference::DisputeSide;
pub use route::TaskRoute;
pub use session::RecordedSession;
pub use task::{DerivedTask, ORIGINAL_CASE};
