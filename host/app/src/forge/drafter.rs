//! Gets a draft through the free screens, with as few model calls as possible.

use forge_core::documents::{DerivationRecord, DraftRecord, ExampleRequests};
use forge_core::skill::SkillDocument;
use forge_eval::trial::{EpisodeError, map_in_parallel};
use forge_generate::draft::{self, Draft, DraftInput, Invocation, ScriptDrafter, SkillNotes};
use forge_util::Result;

use super::earlier_tasks::EarlierTask;
use super::screens::{ScreenedDraft, Screener};
use crate::pipeline::EvaluationRun;

/// The number of requests to the model for each trial. A rewrite requests one draft for each strategy.
const MAX_ATTEMPTS: usize = 3;
const REWRITE_STRATEGIES: [&str; 2] =
    ["\n\nMend the last draft.", "\n\nWork out why the last draft failed, and start afresh."];

type DraftResult = Result<Option<ScreenedDraft>, EpisodeError>;

pub struct Drafter<'a, 'run> {
    pub run: &'a mut EvaluationRun<'run>,
    pub input: &'a DraftInput<'a>,
    /// The record of a task that was derived from a session.
    pub derivation: Option<&'a DerivationRecord>,
    /// Set if the skill of a derived task can be one script.
    pub script_drafter: Option<&'a ScriptDrafter<'a>>,
    pub earlier_tasks: &'a [EarlierTask],
}

impl Drafter<'_, '_> {
    /// `failed` is a draft that lost a trial, with its failures on the development cases.
    pub fn find_best_draft(&mut self, round: usize, failed: Option<ScreenedDraft>) -> DraftResult {
        let _span = tracing::info_span!("draft", round).entered();
        // An author's cases already spell out the requests that the skill is for.
        if self.derivation.is_none() && self.run.runner.task.rubric.is_empty() {
            return self.draft_whole_skill(round, failed, None);
        }
        let notes = self.request_notes()?;
        match self.script_drafter {
            Some(script_drafter) => self.draft_script(script_drafter, &notes),
            None => self.draft_whole_skill(round, failed, Some(&notes)),
        }
    }

    fn request_notes(&self) -> Result<SkillNotes, EpisodeError> {
        self.run
            .pipeline
            .report_progress("Asking the model when to use the skill, and what the session taught");
        let parameters = self.derivation.map_or(&[][..], |record| &record.parameters);
        let mut notes = SkillNotes::request(&self.run.runner, self.input, parameters)?;
        // The requests of earlier sessions must still find the skill.
        let source = self.run.installed.as_ref().and_then(|installed| installed.files.file("SKILL.md"));
        let document =
            SkillDocument::parse(&String::from_utf8_lossy(source.unwrap_or_default())).unwrap_or_default();
        let (installed, examples) = (ExampleRequests::from_document(&document), &mut notes.examples);
        for (requests, older) in [
            (&mut examples.paraphrases, installed.paraphrases),
            (&mut examples.look_alikes, installed.look_alikes),
        ] {
            let missing = Vec::from_iter(older.into_iter().filter(|request| !requests.contains(request)));
            requests.extend(missing);
        }
        Ok(notes)
    }

    /// The model's script wins if it passes every case. The session's commands are tried next, and then repairs.
    fn draft_script(&mut self, drafter: &ScriptDrafter<'_>, notes: &SkillNotes) -> DraftResult {
        let mut earlier_cases =
            Vec::from_iter(self.earlier_tasks.iter().filter_map(EarlierTask::get_original_case));
        // The same session may be forged again.
        earlier_cases
            .retain(|earlier| self.input.development.iter().all(|case| case.identity != earlier.identity));
        let (mut best, mut lifted) = (None::<ScreenedDraft>, drafter.build_lifted_draft(notes));
        for attempt in 1..=MAX_ATTEMPTS {
            self.run.pipeline.report_progress("Asking the model for a script");
            let previous = best.as_ref().map(|best| (&best.draft, &best.problems[..]));
            let conversation = format!("{}/script-{attempt}", self.input.name);
            let reply =
                drafter.request_draft(&self.run.runner, notes, previous, &earlier_cases, &conversation)?;
            for draft in reply.into_iter().chain(lifted.take()) {
                let Some(screened) = self.screen_draft(draft, Some(notes))? else { continue };
                if screened.is_eligible() {
                    return Ok(Some(screened));
                }
                best = select_better(best, Some(screened));
            }
        }
        Ok(best)
    }

    fn draft_whole_skill(
        &mut self,
        round: usize,
        failed: Option<ScreenedDraft>,
        notes: Option<&SkillNotes>,
    ) -> DraftResult {
        let (input, mut best) = (self.input, None);
        let is_flawless =
            |best: &Option<ScreenedDraft>| best.as_ref().is_some_and(|best| best.problems.is_empty());
        // Only an author's checker is enough evidence for the session's commands as they are.
        if failed.is_none() && notes.is_none() {
            for draft in draft::from_session(&self.run.runner, input)? {
                if !is_flawless(&best) {
                    best = select_better(best, self.screen_draft(draft, None)?);
                }
            }
        }
        for attempt in 1..=MAX_ATTEMPTS {
            if is_flawless(&best) {
                break;
            }
            self.run.pipeline.report_progress("Asking the model for a draft");
            let previous = best.as_ref().or(failed.as_ref()).map(|last| (&last.draft, &last.problems[..]));
            let is_rewrite = failed.is_some() || (attempt > 1 && previous.is_some());
            let strategies = if is_rewrite { (1..).zip(REWRITE_STRATEGIES).collect() } else { vec![(1, "")] };
            let runner = &self.run.runner;
            let drafts = map_in_parallel(&strategies, runner.concurrency, |(number, strategy)| {
                let conversation = format!("{}/draft-{}.{attempt}.{number}", input.name, round + 1);
                draft::from_model(runner, input, previous, &conversation, strategy)
            });
            for draft in drafts.into_iter().filter_map(Result::transpose) {
                let mut draft = draft?;
                if let Some(notes) = notes {
                    draft.skill = notes.annotate_skill(draft.skill);
                }
                best = select_better(best, self.screen_draft(draft, notes)?);
            }
        }
        Ok(best)
    }

    /// Returns `None` for a draft that has already had a trial.
    fn screen_draft(&mut self, draft: Draft, notes: Option<&SkillNotes>) -> Result<Option<ScreenedDraft>> {
        let screener = Screener { run: self.run, input: self.input, earlier_tasks: self.earlier_tasks };
        let screened = screener.screen_draft(draft, notes.map(|notes| &notes.examples))?;
        let ScreenedDraft { draft: Draft { skill, origin, .. }, problems, summary, .. } = &screened;
        if self.run.trials.iter().any(|trial| trial.skill_hash == skill.hash()) {
            return Ok(None);
        }
        // With parameters, the commands may be those of an independent solution.
        let author = match (*origin, &screened.draft.invocation) {
            ("session", Invocation::WithArguments(_)) => "the commands that solved the task",
            ("session", _) => "the session's own commands",
            _ => "the model",
        };
        self.run.pipeline.report_progress(&format!("Draft from {author}: {summary}"));
        let problems = problems.iter().map(ToString::to_string).collect();
        self.run.drafts.push(DraftRecord { hash: skill.hash(), origin: (*origin).into(), problems });
        Ok(Some(screened))
    }
}

fn select_better(best: Option<ScreenedDraft>, other: Option<ScreenedDraft>) -> Option<ScreenedDraft> {
    let Some(other) = other else { return best };
    best.filter(|best| best.sort_key() >= other.sort_key()).or(Some(other))
}
