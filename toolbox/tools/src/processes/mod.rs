//! Programs that run others, or tell about the process and its machine.

pub mod identity;
pub mod launch;
pub mod xargs;
