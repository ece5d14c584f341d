//! What `publish` writes and reports.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{EvidenceKind, Tally};
use crate::{Arms, Digest, SkillHash};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct PublishResult {
    /// False if the target already had these files.
    pub changed: bool,
    /// For a site: the skill's directory, its archive and both indexes.
    pub paths: Vec<PathBuf>,
    /// For a tap, as is `commit`.
    pub branch: Option<String>,
    pub commit: Option<String>,
    /// The URL that `gh` printed.
    pub pull_request: Option<String>,
    pub next: String,
}

/// The published `evals/evidence.json`. It holds statistics and hashes, and no path, transcript or case.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PublishedEvidence {
    #[schemars(extend("const" = 1))]
    pub version: u32,
    pub tool: &'static str,
    pub skill: String,
    pub hash: Option<SkillHash>,
    /// The hash of the version in the trial, if publishing removed its Hermes-only wording.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested_hash: Option<SkillHash>,
    pub date: String,
    #[schemars(extend("const" = "kept"))]
    pub verdict: crate::gate::Verdict,
    pub reason: String,
    #[schemars(range(min = crate::gate::MIN_QUALITY))]
    pub quality: f64,
    pub evidence: EvidenceKind,
    pub model: String,
    pub replayed: bool,
    pub against: &'static str,
    pub arms: Arms<Tally>,
    pub task: PublishedTask,
    pub sandbox: super::SandboxKind,
    pub toolbox: Digest,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PublishedTask {
    pub name: String,
    pub digest: Digest,
    pub included: bool,
}

/// A skill in one of a site's two indexes.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum SiteIndexEntry<'a> {
    Hermes { name: &'a str, description: &'a str, files: Vec<&'a Path> },
    Discovery { name: &'a str, r#type: &'a str, description: &'a str, url: &'a str, digest: String },
}
