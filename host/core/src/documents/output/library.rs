//! The output of the commands that manage, index and publish skills.

use std::borrow::Cow;
use std::path::PathBuf;

use super::ErrorOutput;
use crate::documents::{
    AddResult, LintResult, PublishResult, PublishedEvidence, SelectedSkill, SourceProblem, Standing,
    UsageSummary,
};
use crate::{RunId, SkillHash};

documents! {
    pub struct AcceptOutput<'a> {
        pub skill: &'a str,
        pub path: PathBuf,
        pub hash: SkillHash,
        pub standing: Option<Standing>,
    }

    pub struct RejectOutput<'a> {
        pub skill: &'a str,
    }

    pub struct RollbackOutput<'a> {
        pub skill: &'a str,
        pub hash: SkillHash,
        pub standing: Standing,
    }

    pub struct RetireOutput<'a> {
        pub skill: &'a str,
        pub path: PathBuf,
        pub removed: bool,
    }

    pub struct LintOutput {
        pub passed: bool,
        pub errors: usize,
        pub warnings: usize,
        pub skills: Vec<LintResult>,
    }

    pub struct ReportOutput<'a> {
        pub kind: ReportKind,
        pub run: Option<RunId>,
        pub out: Cow<'a, str>,
    }

    #[serde(rename_all = "lowercase")]
    pub enum ReportKind { Verdict, Audit, Experiment, Library }

    pub struct AddOutput {
        pub added: usize,
        pub skills: Vec<AddResult>,
    }

    pub struct RebuildOutput<'a> {
        pub skills: usize,
        pub problems: Vec<&'a SourceProblem>,
    }

    pub struct InfoOutput<'a> {
        pub skills: usize,
        #[serde(rename = "folders")]
        pub directories: Vec<Cow<'a, str>>,
        pub trees: &'a [PathBuf],
        pub problems: Vec<&'a SourceProblem>,
        pub usage: &'a UsageSummary,
        pub usage_log: String,
    }

    /// In a batch, the reply to a line that failed. `skills` is empty.
    pub struct ComposeErrorOutput {
        pub skills: Vec<SelectedSkill>,
        #[serde(flatten)]
        pub error: ErrorOutput,
    }

    /// A skill that was published.
    pub struct PublishOutput<'a> {
        #[serde(flatten)]
        pub result: &'a PublishResult,
        pub skill: &'a str,
        pub to: String,
        #[schemars(extend("enum" = ["tap", "site"]))]
        pub kind: &'a str,
        pub files: Vec<Cow<'a, str>>,
        pub evidence: &'a PublishedEvidence,
        pub notes: Vec<String>,
    }

    /// The result of publishing to one automatic target.
    #[serde(untagged)]
    pub enum PublicationOutput<'a> {
        Success(PublishOutput<'a>),
        Failure { to: &'a str, error: String, next: String },
    }
}
