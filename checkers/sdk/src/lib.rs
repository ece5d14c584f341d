//! Write a skill-forge checker as one function, and name it in [`checker!`].
//!
//! Build it as a `cdylib` for `wasm32-wasip2`. It sees `/workspace`, `/input` and `/expected`, all read-only.

use std::fmt::Display;
use std::fs;
use std::path::Path;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({ path: "wit", world: "checker", pub_export_macro: true });
}

pub use bindings::{Attempt, Verdict};

/// An error means that the checker could not judge. It is never scored against a skill.
pub type Result<T = Verdict> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Exports a `fn(&Attempt) -> Result` as the component's `check`.
#[macro_export]
macro_rules! checker {
    ($check:path) => {
        struct SkillForgeChecker;

        impl $crate::bindings::Guest for SkillForgeChecker {
            fn check(attempt: $crate::Attempt) -> ::std::result::Result<$crate::Verdict, String> {
                let checked: $crate::Result = $check(&attempt);
                checked.map_err(|error| error.to_string())
            }
        }

        $crate::bindings::export!(SkillForgeChecker with_types_in $crate::bindings);
    };
}

impl Attempt {
    /// A file that the agent left, or None if there is no such file. That is a failure, and not an error.
    /// A link counts as no file, since it could point at the expected answer.
    pub fn output(&self, path: impl AsRef<Path>) -> Option<String> {
        let path = Path::new("/workspace").join(path);
        let is_linked = path.ancestors().any(Path::is_symlink);
        fs::read(&path).ok().filter(|_| !is_linked).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A file as it was before the agent started.
    pub fn input(&self, path: impl AsRef<Path>) -> Result<String> {
        read(&Path::new("/input").join(path))
    }

    /// A file of the case's `expected/` directory.
    pub fn expected(&self, path: impl AsRef<Path>) -> Result<String> {
        read(&Path::new("/expected").join(path))
    }

    /// One key of `settings` in task.yaml, or the case's `answer` or `absent`. Null if it is not set.
    pub fn setting(&self, key: &str) -> Result<serde_json::Value> {
        Ok(serde_json::from_str::<serde_json::Value>(&self.settings)?[key].take())
    }
}

impl Verdict {
    pub fn pass(reason: impl Display) -> Self {
        Self { passed: true, reason: reason.to_string(), score: None }
    }

    /// `reason` should name the first thing that is wrong.
    pub fn fail(reason: impl Display) -> Self {
        Self { passed: false, ..Self::pass(reason) }
    }

    /// Partial credit from 0 to 1. It is recorded, and does not affect the gate.
    pub fn with_score(self, score: f64) -> Self {
        Self { score: Some(score), ..self }
    }
}

fn read(path: &Path) -> Result<String> {
    Ok(fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}
