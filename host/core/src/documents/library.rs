//! The standing of each version of each skill.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::EvidenceKind;
use crate::skill::Skill;
use crate::{RunId, SkillHash};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    /// A trial kept it. Only the gate gives this standing.
    Proven,
    Unproven,
    /// It was proven, but has changed since. Only retrieval reports this, and it is never stored.
    #[serde(skip_deserializing)]
    Edited,
    /// A trial showed that it breaks cases which pass without it.
    Harmful,
    Retired,
}

/// One version of a skill.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VersionRecord {
    pub hash: SkillHash,
    pub standing: Standing,
    /// The run that gave it its standing, and that run's model and task.
    pub run: Option<RunId>,
    pub model: Option<String>,
    pub task: Option<PathBuf>,
    #[serde(default)]
    pub evidence: Option<EvidenceKind>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkillRecord {
    /// The version that was judged last comes last.
    pub marks: Vec<VersionRecord>,
    /// The hashes of the versions written to `forged/`, in order. No other version is ever replaced.
    pub written: Vec<SkillHash>,
    /// The versions that were forged after release 0.1, which recorded none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forged: Vec<SkillHash>,
    /// The last draft that a forge did not keep, pending `accept`.
    #[serde(default)]
    pub draft: Option<SkillHash>,
    /// Prompts that it passed when it was last kept. Retrieval indexes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkillLibrary {
    pub version: u32,
    pub skills: BTreeMap<String, SkillRecord>,
}

impl SkillLibrary {
    pub fn get_versions(&self, name: &str) -> &[VersionRecord] {
        self.skills.get(name).map_or(&[], |record| &record.marks)
    }

    pub fn find_version(&self, name: &str, hash: &SkillHash) -> Option<&VersionRecord> {
        self.get_versions(name).iter().find(|mark| mark.hash == *hash)
    }

    pub fn get_written_hashes(&self, name: &str) -> &[SkillHash] {
        self.skills.get(name).map_or(&[], |record| &record.written)
    }

    /// Returns true if this version was installed without a record in `forged`, so release 0.1 may have forged it.
    pub fn may_be_outdated(&self, name: &str, hash: &SkillHash) -> bool {
        self.skills
            .get(name)
            .is_some_and(|record| record.written.contains(hash) && !record.forged.contains(hash))
    }

    /// Returns true if release 0.1 forged `skill` from a session's commands. Its script takes no arguments, and its
    /// trial never varied the request's values.
    pub fn is_outdated(&self, skill: &Skill) -> bool {
        // That release wrote every such body from one template.
        const LAST_LINES: &str = "then report what it printed.\n\nbash ${HERMES_SKILL_DIR}/scripts/run.sh";
        let has_template =
            skill.body.starts_with("The task: ") && skill.body.trim_end().ends_with(LAST_LINES);
        has_template && self.may_be_outdated(&skill.name, &skill.hash())
    }

    pub fn get_or_insert(&mut self, name: &str) -> &mut SkillRecord {
        self.skills.entry(name.to_owned()).or_default()
    }

    pub fn set_version(&mut self, name: &str, mark: VersionRecord) {
        let marks = &mut self.get_or_insert(name).marks;
        marks.retain(|earlier| earlier.hash != mark.hash);
        marks.push(mark);
    }
}

/// A skill's directory, and the record of the version in it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InstalledSkill {
    pub name: String,
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    /// None if the skill cannot be read.
    pub hash: Option<SkillHash>,
    pub standing: Standing,
    /// The record of this version or, if it was edited since its trial, of an earlier one.
    pub mark: Option<VersionRecord>,
    /// Why it needs a new trial. None if its last trial still applies.
    pub due: Option<RetestReason>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RetestReason {
    NeverTried,
    Edited,
    ModelChanged,
    /// Release 0.1 forged it from a session's commands. Only a new forge replaces that proof.
    Outdated,
    Requested,
}

impl RetestReason {
    pub fn label(self) -> &'static str {
        match self {
            Self::NeverTried => "never tried",
            Self::Edited => "edited since its trial",
            Self::ModelChanged => "tried with another model",
            Self::Outdated => "forged by an earlier release, which never tried it on other names or values",
            Self::Requested => "asked for",
        }
    }
}

impl InstalledSkill {
    /// `model` is the current model, if known.
    pub fn read(directory: &Path, library: &SkillLibrary, model: Option<&str>) -> Self {
        let skill = Skill::load(directory, &[]).ok();
        let hash = skill.as_ref().map(Skill::hash);
        let is_outdated = skill.as_ref().is_some_and(|skill| library.is_outdated(skill));
        let directory_name = directory.file_name().unwrap_or_default().to_string_lossy();
        let name = skill.map_or(directory_name.into(), |skill| skill.name);
        let marks = library.get_versions(&name);
        let current = marks.iter().find(|mark| Some(&mark.hash) == hash.as_ref());
        let mark = current.or(marks.iter().rfind(|mark| mark.run.is_some()));
        let due = match (current, mark.and_then(|mark| mark.model.as_deref())) {
            _ if is_outdated => Some(RetestReason::Outdated),
            (_, None) => Some(RetestReason::NeverTried),
            (None, Some(_)) => Some(RetestReason::Edited),
            (_, last_model) => (model.is_some() && model != last_model).then_some(RetestReason::ModelChanged),
        };
        // Agents edit skills on their own, and an edit must not undo the user's `retire`.
        let retired = marks.last().filter(|last| last.standing == Standing::Retired);
        let standing = current.or(retired).map_or(Standing::Unproven, |mark| mark.standing);
        Self { name, directory: directory.to_owned(), hash, standing, mark: mark.cloned(), due }
    }

    /// Returns true if it is outdated, or was proven in another version or with another model.
    pub fn is_stale(&self) -> bool {
        let was_proven = self.mark.as_ref().is_some_and(|mark| mark.standing == Standing::Proven);
        match self.due {
            Some(RetestReason::Outdated) => true,
            Some(RetestReason::Edited | RetestReason::ModelChanged) => was_proven,
            Some(RetestReason::NeverTried | RetestReason::Requested) | None => false,
        }
    }
}
