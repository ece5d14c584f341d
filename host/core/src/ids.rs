//! Hashes and ids. Each is stored as a plain string.

use std::fmt;
use std::ops::Deref;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! define_ids {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

define_ids! {
    /// The BLAKE3 hash of a skill's files, which identifies one version of it.
    SkillHash,
    /// The hash of a task, case, checker, program or toolbox.
    Digest,
    /// The id of a run, an audit or an experiment.
    RunId,
    /// The hash of a snapshot's manifest.
    SnapshotId,
}

impl RunId {
    /// Returns a new id. Ids with the same `prefix` sort by time.
    pub fn generate(prefix: &str, at: Timestamp) -> Self {
        Self(format!("{prefix}{}-{:04x}", at.strftime("%Y%m%d-%H%M%S"), rand::random::<u16>()))
    }
}
