//! The record of how a task was derived from a session.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use forge_util::tree::Tree;
use forge_util::{Hint, Parameter, Result, files, limits, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::documents::{FormatVersion, Trace};
use crate::ids::Digest;

pub const DERIVATION_FILE: &str = "derivation.json";

/// What confirms the task's expected results.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LabelStanding {
    /// Independent solutions agree with them, or tests that the session did not write pass.
    Confirmed,
    /// The user chose which result is correct.
    Vouched,
    /// Only the session produced them.
    #[default]
    Unconfirmed,
    /// Independent solutions contradict the session, and the user has not chosen a result.
    Disputed,
}

/// A disagreement between the session and independent solutions that the vote did not resolve.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dispute {
    /// The name of the case on which the results differ.
    pub case: String,
    /// The checker's reason. "Expected" is the session's result, and "found" is the other solutions'.
    pub difference: String,
    /// The number of independent solutions that agree with the session.
    pub agreeing: usize,
    /// The number of independent solutions that share the other result.
    pub disagreeing: usize,
    /// The session's commands.
    pub session: String,
    /// The commands of a disagreeing solution.
    pub others: String,
}

/// A value in the session's request that may differ in the next request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskParameter {
    /// A lower-case shell variable name, such as `input_file`.
    pub name: String,
    /// The value as the session's request spells it. A directory has no trailing slash.
    pub value: String,
    pub kind: ParameterKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ParameterKind {
    /// The path of a file that exists at the start. The task may edit it.
    InputFile,
    /// The path of a directory that exists at the start.
    InputDirectory,
    OutputFile,
    /// The path of a directory that receives files. It may not exist at the start.
    OutputDirectory,
    Url,
    /// A day, a month or a year.
    Date,
    Version,
    Number,
    /// Any other text, such as a category, an identifier, or a file name without its directory.
    Name,
}

/// The contents of [`DERIVATION_FILE`] in a derived task's directory.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DerivationRecord {
    pub version: FormatVersion,
    pub standing: LabelStanding,
    pub dispute: Option<Dispute>,
    /// The number of attempts at an independent solution.
    #[serde(rename = "solutions")]
    pub attempt_count: usize,
    /// The session's commands, reduced to those that produce its result.
    pub commands: String,
    /// Why the task has too few variants for a trial. Null if it has enough.
    pub unvaried: Option<String>,
    /// An example failure for each kind of input on which the session's commands fail.
    pub weak_spots: BTreeMap<String, String>,
    /// In the order in which the request names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<TaskParameter>,
    /// What differs between the cases, as short phrases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variations: Vec<String>,
    /// The paths that the request writes or removes, with `{name}` for a parameter. A directory stands for files whose
    /// names depend on the data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    /// Bash commands that do the request. They expect `set -e`, a variable for each parameter, the parent directory
    /// of each output, and an empty directory in `SCRATCH`. Absent if no known commands are right on every case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifted_script: Option<String>,
    /// Why the cases cannot show that a skill does the next request. No skill may be kept on such a task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unparameterised: Option<String>,
    /// The redacted trace from which a skill may be drafted.
    pub trace: Trace,
    /// The hash of the task's other files when they were written.
    #[serde(rename = "written")]
    pub files_hash: Digest,
}

forge_util::define_error! {
    enum RecordError {
        #[error("{path}: {source}")]
        InvalidJson { path: PathBuf, source: serde_json::Error } => Input("Derive the task again, or remove that file."),
    }
}

impl DerivationRecord {
    /// Returns `None` if the task in `directory` was not derived.
    pub fn read(directory: &Path) -> Result<Option<Self>> {
        let path = directory.join(DERIVATION_FILE);
        if !path.exists() {
            return Ok(None);
        }
        let json = files::read_text(&path, limits::TRANSCRIPT_BYTES)?;
        Ok(serde_json::from_str(&json).map_err(|source| RecordError::InvalidJson { path, source })?)
    }

    pub fn is_edited(&self, directory: &Path) -> Result<bool> {
        let files = Tree::read(directory, limits::SNAPSHOT_BYTES, |path| path != Path::new(DERIVATION_FILE))?;
        Ok(files.hash() != *self.files_hash)
    }

    /// Returns why no skill may be drafted from this task, and the next step. `None` if the labels are trusted.
    pub fn find_distrust_reason(&self) -> Option<(String, Hint)> {
        let Some(Dispute { case, difference, agreeing, disagreeing, .. }) = &self.dispute else {
            let mut reason = String::from("no independent solution confirmed the session's result");
            if self.attempt_count > 0 {
                let attempts = text::format_count(self.attempt_count, "attempt");
                reason += &format!(": the model could not solve the task itself in {attempts}");
            }
            let hint = "If the session's result is right, trust `session`. Otherwise use a stronger model.";
            return (!self.is_trusted()).then(|| (reason, Hint::new(hint, &[Parameter::Trust])));
        };
        let others = text::format_count(*disagreeing, "independent solution");
        let reason = format!(
            "the session's result is disputed by {others} ({agreeing} agreeing), on case {case}: {difference}"
        );
        Some((reason, Hint::new("Choose which result to trust: `session` or `others`.", &[Parameter::Trust])))
    }

    pub fn is_trusted(&self) -> bool {
        matches!(self.standing, LabelStanding::Confirmed | LabelStanding::Vouched)
    }
}

/// The `expected/checks.json` of a model-written case, which the task's `check.py` reads.
#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct TextChecks {
    pub facts: Vec<String>,
    pub result_file: Option<String>,
    pub max_words: Option<u64>,
    pub format: Option<&'static str>,
}
