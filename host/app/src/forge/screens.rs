//! The free screens, which a draft must pass before a trial is paid for.

use std::cmp::Reverse;

use forge_core::documents::{ExampleRequests, SandboxKind};
use forge_core::gate::MIN_QUALITY;
use forge_core::skill::{Skill, lint};
use forge_eval::trial::EpisodeRunner;
use forge_generate::draft::{self, Draft, DraftInput, DraftProblem, DryRunResult, Invocation, leakage};
use forge_retrieve::Delivery;
use forge_util::{Result, text};

use super::earlier_tasks::EarlierTask;
use crate::pipeline::EvaluationRun;

/// The number of development cases that also run in the native sandbox, which is slower.
const MAX_NATIVE_CASES: usize = 8;

pub struct ScreenedDraft {
    pub draft: Draft,
    /// Feedback for the next request to the model.
    pub problems: Vec<DraftProblem>,
    /// A failure on a case that no drafter may see. Only the user is shown it.
    pub held_out_failure: Option<DraftProblem>,
    /// Describes the result for the user.
    pub summary: String,
    /// On the development cases. `None` for a draft with no script.
    quality: Option<f64>,
    /// Whether a screen rejected it, whatever its quality.
    is_rejected: bool,
}

impl ScreenedDraft {
    pub fn is_eligible(&self) -> bool {
        match self.draft.invocation {
            // Such a script can run on every case, and one that fails any would also fail some later request.
            Invocation::WithArguments(_) => self.problems.is_empty(),
            Invocation::ByPrompt(_) => {
                !self.is_rejected && self.quality.is_none_or(|quality| quality >= MIN_QUALITY)
            }
        }
    }

    /// A script that passes ranks above instructions that could not be run. The shorter body breaks a tie.
    pub fn sort_key(&self) -> (bool, bool, f64, Reverse<usize>) {
        let length = self.draft.skill.body.len();
        (self.is_eligible(), !self.is_rejected, self.quality.unwrap_or(0.0), Reverse(length))
    }
}

pub struct Screener<'a> {
    pub run: &'a EvaluationRun<'a>,
    pub input: &'a DraftInput<'a>,
    pub earlier_tasks: &'a [EarlierTask],
}

impl Screener<'_> {
    /// `examples` are the paraphrases and look-alikes of a skill from a user's session.
    pub fn screen_draft(
        &self,
        mut draft: Draft,
        examples: Option<&ExampleRequests>,
    ) -> Result<ScreenedDraft> {
        let _span = tracing::info_span!("screen", origin = draft.origin).entered();
        let DraftInput { source, development, .. } = self.input;
        draft.skill = self.make_retrievable(draft.skill, examples)?;
        let mut violations = lint::lint(&draft.skill, &self.run.pipeline.agent.redactor);
        violations.extend(leakage::find_leaked_answer(&draft.skill, development));
        let messages = violations.into_iter().map(|violation| violation.message);
        let messages = messages.chain(leakage::list_internal_names(&draft.skill, &source.prompt));
        let mut problems = Vec::from_iter(messages.map(|message| DraftProblem::new(None, message)));
        let is_rejected = !problems.is_empty();

        let results = self.run_development_cases(&draft)?;
        problems.extend(list_failures(&results));
        let passed = results.iter().filter(|result| result.failure.is_none()).count();
        let summary = match results.len() {
            _ if is_rejected => problems[0].to_string(),
            0 => "instructions, with no script".into(),
            case_count => format!("its script passes {passed} of {case_count} development cases"),
        };
        let quality = (!results.is_empty()).then(|| draft::compute_quality(&results));
        let mut screened =
            ScreenedDraft { draft, problems, held_out_failure: None, summary, quality, is_rejected };
        if screened.is_eligible() && matches!(screened.draft.invocation, Invocation::WithArguments(_)) {
            self.run_held_out_cases(&mut screened)?;
        }
        Ok(screened)
    }

    /// Repairs, with no model call, a draft that retrieval would miss, or would inline for a look-alike request.
    fn make_retrievable(&self, mut skill: Skill, examples: Option<&ExampleRequests>) -> Result<Skill> {
        let DraftInput { source, development, .. } = self.input;
        let preview = |skill: &Skill, prompts: &[String]| {
            forge_retrieve::preview_draft(skill, &self.run.pipeline.sources, prompts)
                .map(|preview| preview.deliveries)
        };
        let mut prompts: Vec<String> = development.iter().map(|case| case.prompt.clone()).collect();
        prompts.dedup();
        if examples.is_some() {
            prompts = vec![source.get_request().to_owned()];
        }
        let is_inlined = |skill: &Skill| {
            preview(skill, &prompts)
                .map(|deliveries| deliveries.iter().all(|delivery| *delivery == Delivery::Inline))
        };
        // A description made from the request's own words makes the skill retrievable.
        let trigger = lint::extract_trigger(&skill.description);
        let is_triggered = forge_retrieve::count_shared_words(&trigger, &source.prompt) > 0;
        let attach_paraphrases = |skill: &Skill| {
            let paraphrases = examples.map(|examples| examples.paraphrases.clone()).unwrap_or_default();
            ExampleRequests { paraphrases, look_alikes: Vec::new() }.attach_to(skill.clone())
        };
        if !is_triggered || !is_inlined(&attach_paraphrases(&skill))? {
            let description = draft::format_description(&skill.name, source.get_request());
            skill = Skill::new(&skill.name, &description, &skill.body, skill.files);
        }
        let Some(examples) = examples.filter(|examples| !examples.look_alikes.is_empty()) else {
            return Ok(attach_paraphrases(&skill));
        };
        // A weak model lists the task itself among its look-alikes, which would keep the skill out of its own requests.
        let complete = examples.attach_to(skill.clone());
        Ok(if is_inlined(&complete)? { complete } else { attach_paraphrases(&skill) })
    }

    /// A script will run on the user's real shell and Python, so it must also pass in the native sandbox.
    fn run_development_cases(&self, draft: &Draft) -> Result<Vec<DryRunResult>> {
        let (EvaluationRun { pipeline, runner, .. }, cases) = (self.run, self.input.development);
        let mut results = draft::dry_run(runner, draft, cases, runner.sandbox)?;
        let is_passing = !results.is_empty() && draft::compute_quality(&results) >= MIN_QUALITY;
        let runs_in_wasi = runner.sandbox == SandboxKind::Wasi && runner.task.tools.is_empty();
        let should_repeat = is_passing && runs_in_wasi && pipeline.options.screen_natively;
        if should_repeat && runner.runtime().probe_native().is_ok() {
            let cases = &cases[..cases.len().min(MAX_NATIVE_CASES)];
            for native in draft::dry_run(runner, draft, cases, SandboxKind::Native)? {
                let Some(failure) = native.failure else { continue };
                let mut passes = results.iter_mut().filter(|result| result.failure.is_none());
                if let Some(result) = passes.find(|result| result.case == native.case) {
                    result.failure = Some(format!("on this machine's own shell and Python, {failure}"));
                }
            }
        }
        Ok(results)
    }

    /// Runs the script on the cases of earlier sessions and of the trial. A drafter learns only that one of them failed.
    fn run_held_out_cases(&self, screened: &mut ScreenedDraft) -> Result<()> {
        let runner = &self.run.runner;
        let held_out = Vec::from_iter(self.run.queue.remaining_cases().cloned());
        let mut batches = Vec::new();
        for EarlierTask { task, parameters, cases } in self.earlier_tasks {
            let draft = Draft {
                invocation: screened.draft.invocation.adapt_to(parameters),
                ..screened.draft.clone()
            };
            batches.push((task, draft, cases, "an earlier session of this skill"));
        }
        batches.push((runner.task, screened.draft.clone(), &held_out, "other inputs of this kind"));
        let mut case_count = 0;
        for (task, draft, cases, subject) in batches {
            let (native, cache_directory) = (runner.native.clone(), runner.cache_directory.clone());
            let runner = EpisodeRunner { task, native, cache_directory, ..*runner };
            let failures = list_failures(&draft::dry_run(&runner, &draft, cases, runner.sandbox)?);
            if let Some(DraftProblem { case, message }) = failures.first() {
                screened.summary +=
                    &format!(", but fails {} of {} from {subject}", failures.len(), cases.len());
                screened.problems.push(DraftProblem::new(None, format!("it fails on {subject}")));
                screened.held_out_failure =
                    Some(DraftProblem::new(case.as_deref(), format!("{message} ({subject})")));
                return Ok(());
            }
            case_count += cases.len();
        }
        screened.summary += &format!(", and {}", text::format_count(case_count, "other case"));
        Ok(())
    }
}

fn list_failures(results: &[DryRunResult]) -> Vec<DraftProblem> {
    results
        .iter()
        .filter_map(|result| Some(DraftProblem::new(Some(&result.case), result.failure.as_ref()?)))
        .collect()
}
