//! The trial results and usage statistics of skills.

pub mod usage;

use std::collections::BTreeMap;

use forge_core::documents::{Standing, UsageSummary};
use forge_core::skill::Skill;

use crate::sources::StoredFields;

/// ln 2: doubles a skill's odds against an equal match.
const PROVEN_SHIFT: f32 = 0.7;
/// The maximum that history adds to a score.
pub(crate) const MAX_SHIFT: f32 = PROVEN_SHIFT + usage::MAX_SHIFT;

/// The standing of one version of a skill.
#[derive(Debug, Clone, PartialEq)]
pub struct VersionStanding {
    pub hash: forge_core::SkillHash,
    pub standing: Standing,
}

#[derive(Debug, Clone, Default)]
pub struct SkillHistory {
    /// Keyed by skill name, in chronological order.
    pub standings: BTreeMap<String, Vec<VersionStanding>>,
    pub usage: UsageSummary,
}

impl SkillHistory {
    /// Returns the standing of the skill's current files, and the files if they are proven.
    pub(crate) fn get_standing(&self, fields: &StoredFields) -> (Standing, Option<Skill>) {
        let mut names = fields.names().map(|name| forge_core::skill::sanitize_name(name.into()));
        let Some(versions) = names.find_map(|name| self.standings.get(&name)) else {
            return (Standing::Unproven, None);
        };
        let skill = fields.directory().and_then(|directory| Skill::load(directory, &[]).ok());
        let hash = skill.as_ref().map(Skill::hash);
        let has_standing = |standing| versions.iter().any(|version| version.standing == standing);
        let is_retired = versions.last().is_some_and(|last| last.standing == Standing::Retired);
        let standing = match versions.iter().find(|version| Some(&version.hash) == hash.as_ref()) {
            Some(version) => version.standing,
            // Agents edit skills on their own, and an edit must not undo the user's `retire`.
            None if is_retired => Standing::Retired,
            None if hash.is_none() && has_standing(Standing::Harmful) => Standing::Harmful,
            None if has_standing(Standing::Proven) => Standing::Edited,
            None => Standing::Unproven,
        };
        (standing, skill.filter(|_| standing == Standing::Proven))
    }

    /// Returns the offset for a skill's score. It affects the order of skills, never their relevance.
    pub(crate) fn compute_shift(&self, name: &str, standing: Standing) -> f32 {
        let bonus = if standing == Standing::Proven { PROVEN_SHIFT } else { 0.0 };
        bonus + self.usage.skills.get(name).map_or(0.0, usage::compute_shift)
    }
}
