//! `status` and `show`.

use std::path::PathBuf;

use super::verdicts::RunSummary;
use crate::documents::{EvidenceKind, InstalledSkill, LedgerEntry, Standing};
use crate::{RunId, SkillHash};

documents! {
    pub struct StatusOutput {
        pub skills: Vec<ForgedSkill>,
        pub stale: Vec<InstalledSkill>,
        pub drafts: Vec<PendingDraft>,
        pub ledger: Vec<LedgerEntry>,
        /// The state directory.
        pub state: PathBuf,
    }

    /// The skill at `forged/<name>`.
    pub struct ForgedSkill<E = EvidenceKind> {
        pub name: String,
        pub path: PathBuf,
        pub hash: Option<SkillHash>,
        pub standing: ForgedStanding,
        /// True if an earlier release forged it from a session's commands. It is not inlined until it is forged again.
        pub outdated: bool,
        pub evidence: Option<E>,
        pub model: Option<String>,
        pub run: Option<RunId>,
    }

    #[derive(Copy, PartialEq, strum::Display)]
    #[serde(rename_all = "lowercase")]
    #[strum(serialize_all = "lowercase")]
    pub enum ForgedStanding {
        Edited,
        #[serde(rename = "not installed")]
        #[strum(to_string = "not installed")]
        NotInstalled,
        #[serde(untagged)]
        #[strum(transparent)]
        Recorded(Standing),
    }

    pub struct PendingDraft {
        pub name: String,
        pub path: PathBuf,
    }

    /// A skill, with its SKILL.md and its latest ledger entries.
    pub struct ShowSkillOutput<'a> {
        #[serde(flatten)]
        pub skill: ForgedSkill<SkillEvidence<'a>>,
        pub skill_md: Option<String>,
        pub ledger: Vec<LedgerEntry>,
    }

    /// The skill's run or, if that is not stored, only the kind of its evidence.
    #[serde(untagged)]
    pub enum SkillEvidence<'a> {
        Run(Box<RunSummary<'a>>),
        Kind(EvidenceKind),
    }
}

impl<E> ForgedSkill<E> {
    pub fn format_standing(&self) -> String {
        if self.outdated { "stale (forge it again)".into() } else { self.standing.to_string() }
    }
}
