//! Checks that a skill was kept and is unedited, and summarizes the run that kept it.

use std::path::{Path, PathBuf};

use forge_core::documents::{PublishedEvidence, PublishedTask, Run, Standing, Tally};
use forge_core::gate::MIN_QUALITY;
use forge_core::skill::Skill;
use forge_core::{Arms, SkillHash};
use forge_util::Result;

use super::error::ProofDefect;
use super::{PublishError, TaskLoader};
use crate::Store;

/// Under `evals/`, so that it is excluded from the skill's hash and hidden from agents in trials.
pub const EVIDENCE_PATH: &str = "evals/evidence.json";

pub struct Proof {
    /// The skill as tested: without the task's files in its directory.
    pub skill: Skill,
    pub run: Run,
    arms: Arms<Tally>,
}

impl Proof {
    pub fn load(store: &Store, directory: &Path, load_task: TaskLoader) -> Result<Self> {
        let (full, library) = (Skill::load(directory, &[])?, store.read_library()?);
        let (name, marks) = (full.name.clone(), library.get_versions(&full.name));
        let was_kept = marks.iter().any(|mark| mark.standing == Standing::Proven);
        let mut defect = if was_kept { ProofDefect::Edited } else { ProofDefect::NotKept };
        for mark in marks.iter().rev() {
            let run = mark.run.as_deref().map(|id| store.read_run(id)).transpose()?.flatten();
            let hidden = run.as_ref().map_or_default(|run| list_hidden(run, directory, &full, load_task));
            let skill = if hidden.is_empty() { full.clone() } else { Skill::load(directory, &hidden)? };
            if skill.hash() != mark.hash {
                continue;
            }
            defect = match (mark.standing, run) {
                (Standing::Proven, Some(run)) => {
                    let arms = run.deciding_trial().map_or_default(|trial| trial.compute_tallies());
                    let (directory, quality) = (directory.into(), arms.skill.quality);
                    if quality < MIN_QUALITY {
                        return Err(PublishError::LowQuality { name, directory, quality }.into());
                    }
                    return Ok(Self { skill, run, arms });
                }
                (Standing::Proven, None) => ProofDefect::MissingRun,
                (Standing::Retired, _) => ProofDefect::Retired,
                (Standing::Unproven | Standing::Edited | Standing::Harmful, _) => ProofDefect::NotKept,
            };
            break;
        }
        Err(PublishError::Unproven { name, directory: directory.into(), defect }.into())
    }

    pub fn summarize(&self, published_hash: SkillHash, has_task: bool) -> PublishedEvidence {
        let run = &self.run;
        let is_update = run.deciding_trial().is_some_and(|trial| trial.baseline_hash.is_some());
        // A local server names its model by file path, which must not be published.
        let file_name = run.model.rsplit('/').next().filter(|_| run.model.starts_with('/'));
        let (name, digest) = (run.task.name.clone(), run.task.digest.clone());
        PublishedEvidence {
            version: 1,
            tool: "skill-forge",
            skill: run.skill.clone(),
            tested_hash: run.hash.clone().filter(|hash| *hash != published_hash),
            hash: Some(published_hash),
            date: run.at.strftime("%Y-%m-%d").to_string(),
            verdict: run.decision.verdict,
            reason: run.decision.reason.clone(),
            quality: self.arms.skill.quality,
            evidence: run.evidence,
            model: file_name.unwrap_or(&run.model).into(),
            replayed: run.replayed,
            against: if is_update { "an earlier version" } else { "no skill" },
            arms: self.arms,
            task: PublishedTask { name, digest, included: has_task },
            sandbox: run.sandbox,
            toolbox: run.toolbox.clone(),
        }
    }
}

/// Returns the paths that `run` hid from the agent: the task's files, and a checker that replaced its own.
fn list_hidden(run: &Run, directory: &Path, skill: &Skill, load_task: TaskLoader) -> Vec<PathBuf> {
    let is_checker = |bytes: &[u8]| blake3::hash(bytes).to_hex()[..] == *run.task.checker;
    let checkers = skill.files.files().filter(|(_, bytes)| is_checker(bytes));
    let task = load_task(&run.task.path, Some(Path::new("expect")), directory).map(|task| task.own_paths);
    checkers.map(|(path, _)| path.to_owned()).chain(task.unwrap_or_default()).collect()
}
