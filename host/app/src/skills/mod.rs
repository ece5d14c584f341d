//! Operations on installed skills that need no model.

mod audit_plan;
mod manager;
mod test_routes;

pub use audit_plan::{AuditResult, AuditSelection};
pub use manager::{Retirement, SkillManager};
pub use test_routes::FROM_DESCRIPTION;
