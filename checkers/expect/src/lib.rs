//! The built-in `expect` checker. `docs/tasks.md` states its rules.

mod answer;
mod formats;
mod numbers;
mod settings;
mod workspace;

use settings::Settings;
use unicode_normalization::UnicodeNormalization;

wit_bindgen::generate!({ path: "../../wit/checker", world: "checker" });

/// Why a check did not pass.
enum CheckError {
    /// The attempt is wrong.
    Wrong(String),
    /// The task is at fault, so the attempt cannot be judged.
    Unjudged(String),
}

struct Expect;

impl Guest for Expect {
    fn check(attempt: Attempt) -> Result<Verdict, String> {
        let settings: Settings = serde_json::from_str(&attempt.settings)
            .map_err(|error| format!("`settings` in task.yaml: {error}"))?;
        let outcome = workspace::check(&settings).and_then(|()| answer::check(&attempt.answer, &settings));
        match outcome {
            Ok(()) => Ok(Verdict { passed: true, reason: "everything is as expected".into(), score: None }),
            Err(CheckError::Wrong(reason)) => Ok(Verdict { passed: false, reason, score: None }),
            Err(CheckError::Unjudged(cause)) => Err(cause),
        }
    }
}

export!(Expect);

/// An accent may be stored apart from its letter, as macOS does. It is the same text.
fn composed(text: String) -> String {
    if text.is_ascii() { text } else { text.nfc().collect() }
}

/// A value as a reason quotes it: short, and on one line.
fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(120).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}
