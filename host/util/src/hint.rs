//! The next step after an error or an inconclusive verdict, independent of the front end that shows it.

use std::fmt;

/// A setting that a hint refers to. Each front end has its own syntax for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Parameter {
    After,
    Allow,
    AllowNative,
    Before,
    Checker,
    DryRun,
    Jobs,
    Json,
    #[strum(to_string = "protocol json")]
    JsonProtocol,
    MaxCases,
    Model,
    Offline,
    Preset,
    Protocol,
    Record,
    Save,
    Session,
    SkillsDir,
    Task,
    Trace,
    Trust,
    Turns,
    WithPrivateCases,
    WithTask,
}

/// One sentence that tells the user what to do, and the parameters that do it. `Display` omits the parameters.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hint {
    pub text: String,
    pub parameters: Vec<Parameter>,
}

impl Hint {
    pub fn new(text: impl Into<String>, parameters: &[Parameter]) -> Self {
        Self { text: text.into(), parameters: parameters.into() }
    }
}

impl<T: Into<String>> From<T> for Hint {
    fn from(text: T) -> Self {
        Self::new(text, &[])
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
