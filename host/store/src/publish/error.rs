//! The errors of publishing.

use std::io;
use std::path::PathBuf;

use forge_core::gate::MIN_QUALITY;
use forge_core::skill::spec::MAX_DESCRIPTION_CHARS;
use forge_util::{ErrorKind, Hint, Parameter};

use super::scan::{ScanFinding, summarize_findings};

const REMOVE_CONTENT: &str = "Take that out, gate the skill again, then publish it.";
const CHECK_REMOTE: &str = "Check the address, and that git can push there from this machine.";

#[derive(Debug, strum::Display)]
pub enum ProofDefect {
    #[strum(to_string = "has lost the evidence of its trial")]
    MissingRun,
    #[strum(to_string = "was retired")]
    Retired,
    #[strum(to_string = "was not kept by a trial")]
    NotKept,
    #[strum(to_string = "was edited after it was kept")]
    Edited,
}

forge_util::define_error! {
    pub enum PublishError {
        #[error("{name} {defect}")]
        Unproven { name: String, directory: PathBuf, defect: ProofDefect } => { suggest_gate(directory) },
        #[error("{name} has a quality of {quality:.2}, below {MIN_QUALITY}")]
        LowQuality { name: String, directory: PathBuf, quality: f64 } => { suggest_gate(directory) },
        #[error("{}", problem.message)]
        Injection { problem: forge_core::skill::lint::LintProblem } => Input("{REMOVE_CONTENT}"),
        #[error("{name} is not fit to publish: {}", summarize_findings(findings))]
        PrivateData { name: String, findings: Vec<ScanFinding> } => {
            let allow = Hint::new(format!("{REMOVE_CONTENT} If it may be public, allow it."), &[Parameter::Allow]);
            let is_personal = findings.iter().all(|finding| finding.is_personal);
            (ErrorKind::Input, if is_personal { allow } else { REMOVE_CONTENT.into() })
        },
        #[error("a published skill needs a `description` of up to {MAX_DESCRIPTION_CHARS} characters, got {char_count}")]
        InvalidDescription { char_count: usize } => Input("Write one in SKILL.md, gate the skill again, then publish it."),
        #[error("{target} already has a skill named {name}, which skill-forge did not publish")]
        NameConflict { target: String, name: String } => Input("Remove it there first, or publish to another target."),
        #[error("{target:?} is not a target")]
        InvalidTarget { target: String } => Input("Name a git repository or a directory."),
        #[error("{target} is a file")]
        TargetIsFile { target: String } => Input("Name a git repository or a directory."),
        #[error("task {name} has another checker or other settings than its trial had")]
        TaskChanged { name: String }
            => Input("Name the checker in task.yaml and gate the skill again, or do not include the task.", WithTask),
        #[error("task {name} expects an empty directory at {path}, which git cannot store")]
        EmptyDirectory { name: String, path: PathBuf } => Input("Put a file in it, or do not include the task.", WithTask),
        #[error("task {name} does not work from a copy of its directory")]
        TaskNotRelocatable { name: String }
            => Input("Keep task.yaml and all that it names in one directory, or do not include the task.", WithTask),
        #[error("{path}: {source}")]
        InvalidIndex { path: PathBuf, source: serde_json::Error } => Input("Fix it, or move it away."),
        #[error("{path}: it is not version 0.2.0 of the discovery index")]
        UnsupportedIndex { path: PathBuf } => Input("Fix it, or move it away."),
        #[error("{path}: it has no list of `skills`")]
        MissingSkillList { path: PathBuf } => Input("Fix it, or move it away."),
        #[error("{program} is not installed")]
        ProgramNotFound { program: &'static str } => Unavailable("{CHECK_REMOTE}"),
        #[error("{program} cannot be run: {source}")]
        Spawn { program: &'static str, source: io::Error } => Unavailable("{CHECK_REMOTE}"),
        #[error("{command} failed: {stderr}")]
        CommandFailed { command: String, stderr: String } => Unavailable("{CHECK_REMOTE}"),
        #[error("gh gave no link")]
        MissingPullRequestUrl => Unavailable("{CHECK_REMOTE}"),
    }
}

fn suggest_gate(directory: &std::path::Path) -> (ErrorKind, Hint) {
    let hint = format!("Prove it as it is with `skill-forge gate {}`, then publish it.", directory.display());
    (ErrorKind::Input, hint.into())
}
