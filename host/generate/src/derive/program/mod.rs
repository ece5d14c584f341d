mod changes;
mod commands;
mod lifted;
mod reproduce;

pub use commands::CommandProgram;
pub use lifted::{LiftContext, LiftedProgram, RunOutcome};
pub use reproduce::{Reproduction, find_unrecorded_read, reproduce_session};
