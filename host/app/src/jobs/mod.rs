//! Forges that run in the background.

mod job;
mod registry;
mod request;

pub use job::{Job, JobListener, Question};
pub use registry::{Jobs, create_already_running_error};
pub use request::{CaseSource, JobRequest};

pub use crate::forge::CandidateSkill;
