//! Generates tasks from sessions ([`derive`]) and from descriptions ([`synthesize`]), and skill drafts ([`draft`]).

pub mod derive;
pub mod draft;
pub mod synthesize;
