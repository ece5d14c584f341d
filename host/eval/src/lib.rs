//! Evaluates skills: a [`task`] supplies cases and a checker, and a [`trial`] runs an agent on them.

pub mod authoring;
pub mod task;
pub mod trial;
