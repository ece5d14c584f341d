//! Finds an existing skill for the same task, which a draft must then beat.

use std::path::Path;

use forge_core::documents::{InstalledSkill, LedgerEvent, Standing, TrialRecord};
use forge_core::skill::Skill;
use forge_store::InstallState;
use forge_util::{Result, files, limits};

use crate::pipeline::EvaluationRun;

/// The number of recent ledger entries that are searched.
const MAX_LEDGER_ENTRIES: usize = 1000;

pub struct DuplicateSkill {
    pub skill: Skill,
    /// Whether a trial ran it on this task. Otherwise only its text is similar.
    pub is_for_this_task: bool,
}

impl DuplicateSkill {
    /// Whether a draft that won `trial` replaces it. A similar skill that fails this task has another purpose.
    pub fn is_replaced_by(&self, trial: &TrialRecord) -> bool {
        let baseline = trial.compute_tallies().baseline;
        trial.baseline_hash == Some(self.skill.hash())
            && (self.is_for_this_task || 2 * baseline.passed > baseline.episodes)
    }
}

pub struct DuplicateFinder<'a>(pub &'a EvaluationRun<'a>);

impl DuplicateFinder<'_> {
    /// Searches the ledger, the agent's memory and the installed skills. `name` is that of the new skill.
    pub fn find_for_prompt(&self, name: &str, prompt: &str) -> Result<Option<DuplicateSkill>> {
        let prompt = &self.0.pipeline.agent.redactor.redact_text(prompt);
        if let Some(skill) = self.search_ledger(prompt)? {
            return Ok(Some(self.report_match(skill, "the ledger", true)));
        }
        if let Some(skill) = self.search_memory(prompt)? {
            return Ok(Some(self.report_match(skill, "the agent's memory", false)));
        }
        let description = forge_generate::draft::format_description(name, prompt);
        self.find_for_draft(&Skill::new(name, &description, prompt, Default::default()))
    }

    /// Searches the installed skills. A draft's text may match one that the prompt did not.
    pub fn find_for_draft(&self, draft: &Skill) -> Result<Option<DuplicateSkill>> {
        let duplicate = forge_retrieve::preview_draft(draft, &self.0.pipeline.sources, &[])?.duplicate;
        let directory = duplicate.as_ref().and_then(|duplicate| duplicate.path.parent());
        let skill = directory.map_or(Ok(None), |directory| self.load_if_offered(directory))?;
        Ok(skill.map(|skill| self.report_match(skill, "the installed skills", false)))
    }

    fn report_match(&self, skill: Skill, origin: &str, is_for_this_task: bool) -> DuplicateSkill {
        let note =
            format!("Found {} in {origin}: it is for the same job, so a draft has to beat it", skill.name);
        self.0.pipeline.report_progress(&note);
        DuplicateSkill { skill, is_for_this_task }
    }

    fn search_ledger(&self, prompt: &str) -> Result<Option<Skill>> {
        let (store, task_file) = (&self.0.pipeline.store, self.0.runner.task.file.canonicalize().ok());
        let (library, entries) = (store.read_library()?, store.read_ledger(None, MAX_LEDGER_ENTRIES)?);
        for entry in entries.iter().rev().filter(|entry| entry.event == LedgerEvent::Saved) {
            if let InstallState::Managed(skill) = store.get_install_state(&library, &entry.skill)
                && let Some(run) = entry.run.as_deref().and_then(|id| store.read_run(id).ok().flatten())
                && (Some(&run.task.path) == task_file.as_ref()
                    || run.episodes().any(|episode| episode.trace.prompt == prompt))
                && self.load_if_offered(&store.forged_directory().join(&entry.skill))?.is_some()
            {
                return Ok(Some(*skill));
            }
        }
        Ok(None)
    }

    /// Finds a note such as "For the weekly totals by region, use the report-maker skill". No note reaches a model.
    fn search_memory(&self, prompt: &str) -> Result<Option<Skill>> {
        let Some(path) = &self.0.pipeline.options.memory_file else { return Ok(None) };
        let memory = files::read_text(path, limits::SETTINGS_BYTES).unwrap_or_default();
        let notes = memory.split(['§', '\n']).filter(|note| note.to_lowercase().contains("skill"));
        let notes = notes.filter(|note| forge_retrieve::is_same_task(note, prompt));
        let is_separator = |c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_');
        let words: Vec<&str> = notes.flat_map(|note| note.split(is_separator)).collect();
        if words.is_empty() {
            return Ok(None);
        }
        let skills = self.0.pipeline.skill_manager().list_skills(None)?;
        let mentioned = skills.iter().find(|skill| words.contains(&skill.name.as_str()));
        mentioned.map_or(Ok(None), |skill| self.load_if_offered(&skill.directory))
    }

    /// Beating a skill that is no longer offered would show nothing.
    fn load_if_offered(&self, directory: &Path) -> Result<Option<Skill>> {
        let library = self.0.pipeline.store.read_library()?;
        let standing = InstalledSkill::read(directory, &library, None).standing;
        let is_offered = matches!(standing, Standing::Proven | Standing::Unproven);
        Ok(Skill::load(directory, &[]).ok().filter(|skill| is_offered && !library.is_outdated(skill)))
    }
}
