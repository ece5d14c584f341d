use std::time::Duration;

use forge_core::documents::GarbageCollectionResult;
use forge_trace::SnapshotStore;
use forge_util::{Result, limits, text};

use crate::servers::hermes::{StateDirectory, remove_older_files};
use crate::{Context, Report};

/// Remove old snapshots, recorded sessions and cached replies; skills, evidence and tasks stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge gc --days 7")]
pub struct GcArgs {
    /// Keep those from the last N days
    #[arg(long, value_name = "N", default_value_t = 30)]
    days: u32,
}

impl GcArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let max_age = Duration::from_hours(u64::from(self.days) * 24);
        let snapshots = SnapshotStore::new(&context.store.home).collect_garbage(max_age)?;
        let session_records = StateDirectory::new(&context.store.home).remove_expired(max_age)?;
        remove_older_files(&context.store.replies_directory(), max_age)?;
        let freed_mib = snapshots.freed_bytes as f64 / limits::MIB as f64;
        let snapshot_count = text::format_count(snapshots.removed, "snapshot");
        let mut text = format!("Removed {snapshot_count}, and freed {freed_mib:.1} MiB");
        let records = text::format_count(session_records, "record");
        text.extend((session_records > 0).then(|| format!("\nRemoved {records} of Hermes's sessions")));
        Ok(Report::new(text, GarbageCollectionResult { session_records, ..snapshots }))
    }
}
