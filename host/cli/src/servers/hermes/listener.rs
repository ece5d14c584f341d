//! Reports a forge's progress and verdict to its chat, and updates its draft.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use forge_app::jobs::{Job, JobListener, Question};
use forge_app::{Outcome, Progress};
use forge_core::documents::hermes::{DraftState, Speaker, StoredVersion};
use forge_core::gate::{Ground, Verdict};
use forge_util::{Error, ErrorKind, Result, lock, text};

use super::error::format_chat_error;
use super::{BudgetReservation, ForgeService};
use crate::output::{print_note, session};
use crate::servers::{describe_publications, log_error};

const MIN_PROGRESS_INTERVAL: Duration = Duration::from_secs(20);
const ANSWER_TIMEOUT_MINUTES: u64 = 30;
const MAX_COMMAND_BYTES: usize = 600;

pub struct ChatListener {
    pub service: ForgeService,
    pub name: String,
    pub owner: Speaker,
    /// Set if the trial tests a draft that Hermes wrote.
    pub tested_hash: Option<forge_core::SkillHash>,
    /// Set if the trial is automatic.
    pub reservation: Option<BudgetReservation>,
    pub last_progress: Mutex<Instant>,
    pub run_lock: (std::path::PathBuf, std::fs::File),
}

impl JobListener for ChatListener {
    fn on_progress(&self, step: &str, event: &Progress<'_>) {
        let mut last_progress = lock(&self.last_progress);
        let is_due = matches!(event, Progress::Estimate(_) | Progress::Finding(_))
            || last_progress.elapsed() > MIN_PROGRESS_INTERVAL;
        if self.reservation.is_none() && is_due {
            *last_progress = Instant::now();
            self.service.notifier.try_send(&self.owner, &format!("{}: {step}", self.name));
        }
    }

    fn on_question(&self, question: Question<'_>) -> Duration {
        let name = &self.name;
        let send = format!("Within {ANSWER_TIMEOUT_MINUTES} minutes, send /forge-trust {name} session");
        let instruction = match question {
            Question::Dispute(_) => format!("Which is right? {send}, or /forge-trust {name} others."),
            // The user did not start an automatic trial, and it holds the daily budget.
            Question::Unconfirmed(_) if self.reservation.is_some() => return Duration::ZERO,
            Question::Unconfirmed(_) => format!("Is that result right? {send} if it is."),
        };
        let description = session::format_question(question, MAX_COMMAND_BYTES);
        self.service.notifier.send(&self.owner, &format!("{name}: {description}\n\n{instruction}"));
        Duration::from_mins(ANSWER_TIMEOUT_MINUTES)
    }

    fn on_finish(&self, job: &Job, result: &Result<Outcome>) {
        let (publications, spent) = (describe_publications(job), job.model.spending());
        publications.iter().for_each(|message| print_note(message));
        if let Some(reservation) = &self.reservation {
            log_error(reservation.record_spending(spent.model_calls, spent.tokens, spent.cost));
        }
        let is_unfinished = !matches!(result, Ok(outcome) if outcome.run.decision.verdict != Verdict::Error);
        if is_unfinished && self.service.plugin.is_disconnected() {
            // The lock file remains, so the next session reports the interruption.
            return;
        }
        let summary = match result {
            _ if is_unfinished && job.is_stopped() => Ok(format!("The forge of {} has stopped.", self.name)),
            Ok(outcome) => self.handle_outcome(outcome),
            Err(error) => self.handle_error(error),
        };
        let _ = std::fs::remove_file(&self.run_lock.0);
        let lines = [vec![summary.unwrap_or_else(|error| format_chat_error(&error))], publications].concat();
        self.service.notifier.send(&self.owner, &lines.join("\n"));
    }
}

impl ChatListener {
    fn update_draft(&self, outcome: &Outcome) -> Result<DraftState> {
        let (ForgeService { state, draft_store, drafts, .. }, run) = (self.service, &outcome.run);
        let _lock = state.lock()?;
        if outcome.saved.is_some() {
            draft_store.restore_newer_draft(&self.name, run.hash.as_ref())?;
        }
        let mut draft = draft_store.get(&self.name)?;
        let is_tested = draft.pending.as_ref().map(|version| &version.hash) == self.tested_hash.as_ref();
        let is_judged = matches!(run.decision.verdict, Verdict::Kept | Verdict::Discarded);
        if let Some((copy, hash)) = outcome.draft.clone().zip(run.hash.clone()) {
            let (pending, owner) = (Some(StoredVersion { copy, hash }), self.owner.clone());
            draft = DraftState { pending, owner, original: None, by_hermes: None, ..draft };
        } else if is_tested && (is_judged || run.decision.ground == Ground::TooLittleEvidence) {
            if run.decision.verdict == Verdict::Kept {
                drafts.apply_external_edit(&mut draft)?;
            }
            // The next `/forge` of this name generates a new skill.
            draft.by_hermes = None;
        }
        draft_store.save(&draft).map(|()| draft)
    }

    fn handle_outcome(&self, outcome: &Outcome) -> Result<String> {
        let (name, run, draft) = (&self.name, &outcome.run, self.update_draft(outcome)?);
        let label = run.decision.verdict.to_string().to_uppercase();
        let author = if self.tested_hash.is_some() { "Hermes's draft " } else { "" };
        let reason = text::to_single_line(&run.decision.reason);
        let headline = format!("{label} {author}{}: {}.", run.skill, reason.trim_end_matches('.'));
        let footer = match run.decision.verdict {
            Verdict::Kept => {
                self.service.library.notify_changed();
                format!("It is in use from your next message. /forge-rollback {name} undoes that.")
            }
            Verdict::Inconclusive | Verdict::Error if self.reservation.is_some() => {
                return Ok(format!("{headline} {}", self.service.drafts.admit_or_hold(&draft)?));
            }
            _ if draft.pending.is_none() => "Nothing was installed.".into(),
            _ => format!("Nothing was installed. /forge-accept {name} installs the draft, unproven."),
        };
        let calls = text::format_count(run.spent.model_calls as usize, "model call");
        let evidence = format!("Evidence: {}, {calls}, {} tokens", run.evidence.label(), run.spent.tokens);
        let hint = run.next.as_ref().map(|hint| format!("{hint}\n")).unwrap_or_default();
        let fields = session::list_summary_fields(run, outcome.saved.as_ref().or(outcome.draft.as_ref()));
        let summary: String = fields.iter().map(|[label, value]| format!("{label}: {value}\n")).collect();
        Ok(format!(
            "{headline}\n{summary}{evidence}; `skill-forge show {}` has each case.\n{hint}{footer}",
            run.id
        ))
    }

    fn handle_error(&self, error: &Error) -> Result<String> {
        let ForgeService { draft_store, drafts, .. } = self.service;
        if self.tested_hash.is_some() && error.kind() == ErrorKind::Input {
            draft_store.remove_trace(&self.name);
        }
        if self.reservation.is_none() {
            return Err(error.clone().context(format!("{} could not be tried", self.name)));
        }
        let notice = drafts.admit_or_hold(&draft_store.get(&self.name)?)?;
        Ok(format!("{notice} It could not be tried: {}.", text::to_single_line(&error.to_string())))
    }
}
