//! The usage log: the skills offered and loaded in each turn, and its outcome. It never holds a request's
//! text.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use forge_core::documents::{LoadAs, SkillUsage, TurnOutcome, UsageEvent, UsageSummary, VERSION};
use forge_util::{IoContext, Result, files};

/// The log is rotated at this size. One rotated file is kept, so reads stay fast and old usage expires.
const MAX_LOG_BYTES: u64 = 256 << 10;
/// The maximum absolute offset that usage adds to a score.
pub(super) const MAX_SHIFT: f32 = 0.7;

/// Most turns succeed with any skill or none, so a failure counts double. The constant damps small samples.
pub(super) fn compute_shift(usage: &SkillUsage) -> f32 {
    let (gain, loss) = (usage.succeeded as f32, 2.0 * usage.failed as f32 + 0.5 * usage.passed_over as f32);
    MAX_SHIFT * (gain - loss) / (gain + loss + 5.0)
}

#[derive(Debug, Clone)]
pub struct UsageLog {
    pub path: PathBuf,
}

impl UsageLog {
    pub fn append(&self, event: &UsageEvent) -> Result<()> {
        let path = &self.path;
        files::create_private_dir(path.parent().unwrap_or(Path::new(".")))?;
        let lock = File::create(path.with_extension("lock")).writing(path)?;
        lock.lock().writing(path)?;
        if fs::metadata(path).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            fs::rename(path, self.rotated_path()).writing(path)?;
        }
        files::append_line(path, serde_json::json!(event).to_string().as_bytes()).map(drop)
    }

    /// Skips lines that are invalid or have another `version`.
    pub fn read_summary(&self) -> Result<UsageSummary> {
        let mut turns: HashMap<String, UsageEvent> = HashMap::new();
        for path in [&self.rotated_path(), &self.path] {
            let bytes = match fs::read(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                read => read.reading(path)?,
            };
            let lines = bytes.split(|&byte| byte == b'\n');
            let events = lines.filter_map(|line| serde_json::from_slice::<UsageEvent>(line).ok());
            for event in events.filter(|event| event.version == VERSION) {
                let turn = turns.entry(event.turn).or_default();
                turn.offered.get_or_insert_default().extend(event.offered.into_iter().flatten());
                turn.loaded.extend(event.loaded);
                turn.outcome = event.outcome.or(turn.outcome);
            }
        }
        let mut summary = UsageSummary::default();
        turns.into_values().for_each(|turn| count_turn(&mut summary, turn));
        Ok(summary)
    }

    fn rotated_path(&self) -> PathBuf {
        self.path.with_extension("1.jsonl")
    }
}

fn count_turn(summary: &mut UsageSummary, turn: UsageEvent) {
    let UsageEvent { offered, mut loaded, outcome, .. } = turn;
    let offered = offered.unwrap_or_default();
    let count_outcome = |expected| u32::from(outcome == Some(expected));
    loaded.sort_unstable();
    loaded.dedup();
    summary.turns += 1;
    summary.answered += u32::from(!offered.is_empty());
    for (name, load_as) in offered {
        let is_passed_over = load_as == LoadAs::Must && loaded.binary_search(&name).is_err();
        let skill = summary.skills.entry(name).or_default();
        skill.offered += 1;
        skill.passed_over += if is_passed_over { count_outcome(TurnOutcome::Success) } else { 0 };
    }
    for name in loaded {
        let skill = summary.skills.entry(name).or_default();
        skill.loaded += 1;
        skill.succeeded += count_outcome(TurnOutcome::Success);
        skill.failed += count_outcome(TurnOutcome::Failure);
    }
}
