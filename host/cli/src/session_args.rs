//! The flags that name a session and the directory it worked in.

use std::path::{Path, PathBuf};

use forge_app::ConflictResolver;
use forge_app::jobs::Question;
use forge_core::documents::{DerivationRecord, Dispute, Trace};
use forge_generate::derive::{DisputeSide, RecordedSession, SessionDirectories};
use forge_sandbox::Runtime;
use forge_trace::{SnapshotStore, TaskSelector, TurnRange};
use forge_util::Result;

use crate::{CommandError, Context, output};

const MAX_COMMAND_BYTES: usize = 4000;

#[derive(clap::Args)]
#[command(next_help_heading = "Session")]
pub struct SelectionArgs {
    /// The session's id, or a prefix of it [default: the last one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// A turn or a range of turns, such as 3 or 2-4 [default: the last task]
    #[arg(long, value_name = "N[-M]")]
    turns: Option<TurnRange>,
}

impl SelectionArgs {
    pub fn import_trace(&self, path: &Path) -> Result<Trace> {
        forge_trace::import(path, &TaskSelector { session: self.session.clone(), turns: self.turns })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Session")]
pub struct SessionArgs {
    /// A transcript from Hermes, Claude Code, Codex or another agent [default with --session: Hermes's state.db]
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
    /// The directory as it was before the work [default: a snapshot, else rebuilt from git or the transcript]
    #[arg(long, value_name = "DIR")]
    before: Option<PathBuf>,
    /// The directory as it was after the work [default: a snapshot, else the session's directory as it is now]
    #[arg(long, value_name = "DIR")]
    after: Option<PathBuf>,
    /// Whose result is right if the model contradicts the session, or cannot solve the task
    #[arg(long, value_name = "WHOM")]
    trust: Option<Trust>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Trust {
    /// The session's; the task is then not solved again
    Session,
    /// That of the independent solutions
    Others,
}

impl SessionArgs {
    /// Returns `None` if no session is named.
    pub fn load_trace(&self, context: &Context) -> Result<Option<Trace>> {
        let database = self.selection.session.as_ref().map(|_| context.hermes_home.join("state.db"));
        self.trace.clone().or(database).map(|path| self.selection.import_trace(&path)).transpose()
    }

    pub fn load_session(&self, context: &Context, runtime: &Runtime) -> Result<RecordedSession> {
        let trace = self.load_trace(context)?.ok_or(CommandError::NoSession)?;
        let (before, after) = (self.before.as_deref(), self.after.as_deref());
        let snapshots = &SnapshotStore::new(&context.store.home);
        let directories = SessionDirectories { before, after, home: context.user_home.as_deref(), snapshots };
        RecordedSession::gather(trace, &directories, &context.build_session_redactor(), runtime)
    }

    pub fn build_resolver(&self) -> ConflictResolver<'static> {
        let trust = self.trust.map(|trust| match trust {
            Trust::Session => DisputeSide::Session,
            Trust::Others => DisputeSide::Others,
        });
        ConflictResolver { trust, ask: &resolve_dispute, confirm: &confirm_result }
    }
}

/// Prints both results and, on a terminal, asks the user which is correct.
fn resolve_dispute(dispute: &Dispute) -> Option<DisputeSide> {
    print_question(Question::Dispute(dispute));
    let question = "Which is right? Type `session` or `others`, or nothing to leave it open.";
    match output::ask_user(question)?.as_str() {
        "session" | "s" => Some(DisputeSide::Session),
        "others" | "o" => Some(DisputeSide::Others),
        _ => None,
    }
}

/// Prints the session's work and, on a terminal, asks the user whether its result is right.
fn confirm_result(record: &DerivationRecord) -> bool {
    print_question(Question::Unconfirmed(record));
    output::ask_confirmation("Is the session's result right?")
}

fn print_question(question: Question<'_>) {
    output::print_note(&format!("\n{}\n", output::session::format_question(question, MAX_COMMAND_BYTES)));
}
