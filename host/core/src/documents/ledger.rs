//! One line of the ledger.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EvidenceKind, VERSION};
use crate::{RunId, SkillHash};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LedgerEvent {
    Kept,
    Discarded,
    Inconclusive,
    Error,
    Saved,
    Accepted,
    Rejected,
    RolledBack,
    Retired,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LedgerEntry {
    pub version: u32,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub event: LedgerEvent,
    pub skill: String,
    pub hash: Option<SkillHash>,
    pub run: Option<RunId>,
    pub reason: String,
    /// Present if `event` is a verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<EvidenceKind>,
}

impl LedgerEntry {
    pub fn now(
        event: LedgerEvent,
        skill: &str,
        hash: Option<&SkillHash>,
        run: Option<&RunId>,
        reason: &str,
    ) -> Self {
        let (skill, hash, run, reason) = (skill.into(), hash.cloned(), run.cloned(), reason.into());
        Self { version: VERSION, at: Timestamp::now(), event, skill, hash, run, reason, evidence: None }
    }
}
