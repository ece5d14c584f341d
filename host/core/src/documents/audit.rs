//! The result of one audit.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Spending;
use crate::gate::Ground;
use crate::{RunId, SkillHash};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum AuditFinding {
    Helps,
    #[strum(serialize = "does nothing")]
    DoesNothing,
    /// It fails too often to be kept, but is not shown to be worse than no skill.
    Unreliable,
    Harms,
    Unsettled,
    #[strum(serialize = "could not run")]
    Error,
    Untested,
}

impl AuditFinding {
    pub fn from_ground(ground: Ground) -> Self {
        match ground {
            Ground::PassesMore | Ground::Preferred | Ground::FewerCalls => Self::Helps,
            Ground::NoGain | Ground::MoreTokens => Self::DoesNothing,
            Ground::LowQuality | Ground::MayHarm | Ground::Screened => Self::Unreliable,
            Ground::Harms => Self::Harms,
            Ground::TooLittleEvidence | Ground::OverBudget | Ground::Unconfirmed => Self::Unsettled,
            Ground::Fault => Self::Error,
        }
    }

    pub fn label(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditRow {
    pub name: String,
    pub hash: Option<SkillHash>,
    pub finding: AuditFinding,
    pub reason: String,
    pub run: Option<RunId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    pub version: u32,
    pub id: RunId,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub model: String,
    pub skills: Vec<AuditRow>,
    pub spent: Spending,
}
