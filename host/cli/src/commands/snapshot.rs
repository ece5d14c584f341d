use std::path::{Path, PathBuf};

use forge_core::documents::{Call, SnapshotPhase, SnapshotSummary};
use forge_trace::{SnapshotScope, SnapshotStore};
use forge_util::{Result, files, limits, text};
use serde::Deserialize;
use serde_json::Value;

use crate::{CommandError, Context, Report};

const HELP: &str = r#"With --session, stdin holds {"prompt": the user's message, "args": the next call's arguments, if any}.
Call it when a turn starts, and with --end when it is over. In the home directory, also call it before each tool.

Example:
  echo '{"prompt": "Tidy the inbox"}' | skill-forge snapshot --session monday"#;

/// Record a directory, so that a session can later be forged from where it began
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct SnapshotArgs {
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Associate the snapshot with a turn of this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The turn is over
    #[arg(long, requires = "session")]
    end: bool,
}

#[derive(Default, Deserialize)]
struct Turn {
    prompt: String,
    #[serde(default)]
    args: Value,
}

impl SnapshotArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let mut turn = Turn::default();
        if self.session.is_some() {
            let input = files::read_text(Path::new("/dev/stdin"), limits::TRANSCRIPT_BYTES)?;
            turn = serde_json::from_str(&input).map_err(|source| CommandError::InvalidTurn { source })?;
        }
        let calls = [Call { args: turn.args, ..Call::default() }];
        let scope = SnapshotScope::new(&self.dir, context.user_home.as_deref(), &calls, None)?
            .exclude_directory(&context.store.home);
        let (store, redactor) = (SnapshotStore::new(&context.store.home), context.build_session_redactor());
        let phase = if self.end { SnapshotPhase::After } else { SnapshotPhase::Before };
        let snapshot = match &self.session {
            Some(session) => store.mark_turn(session, &turn.prompt, phase, &scope, &redactor)?,
            None => store.take_snapshot(&scope, &redactor)?,
        };
        let SnapshotSummary { id, entry_count, read_count, omitted_paths } = &snapshot;
        let mut text = format!("Snapshot {id:.12}: {entry_count} entries, {read_count} read");
        text.extend(omitted_paths.iter().map(|path| format!("\nLeft out: {}", text::to_single_line(path))));
        Ok(Report::new(text, snapshot))
    }
}
