//! Masks the current time in a result, so that timestamped output can be compared.

use std::sync::LazyLock;

use forge_util::text;
use forge_util::tree::Entry;
use regex::Regex;

use crate::derive::result::outcome::TaskResult;
use crate::derive::search::SearchText;

pub fn reads_clock(commands: &str) -> bool {
    static READS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)(?:^|[(`;&|] *)date(?:$|[ )`])|now\(|today\(|time\.strftime\(|\btodate\b").unwrap()
    });
    READS.is_match(commands)
}

/// Returns the date that the agent typed into `commands` because `request` asks for today's.
pub fn find_session_date(request: &str, commands: &str, input_text: &str) -> Option<String> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| Regex::new("20[0-9]{2}-[01][0-9]-[0-3][0-9]").unwrap());
    let mut dates = DATE.find_iter(commands).map(|date| date.as_str());
    let typed = dates.find(|date| !request.contains(date) && !input_text.contains(date));
    typed.filter(|_| SearchText::new(request).has_any_stem("today|current date")).map(str::to_owned)
}

/// Masks the timestamps that have today's date or `session_date`.
pub fn mask_current_times(result: &mut TaskResult, session_date: Option<&str>) {
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    mask_times(result, |_, time| time.starts_with(&today) || Some(time) == session_date);
}

/// Masks the timestamps in `recorded` that correspond to masked ones in `replayed`.
pub fn mask_recorded_times(recorded: &mut TaskResult, replayed: &TaskResult) {
    mask_times(recorded, |path, time| {
        let replayed = String::from_utf8_lossy(replayed.files.file(path).unwrap_or_default());
        replayed.contains(text::NOW) && !replayed.contains(time)
    });
}

fn mask_times(result: &mut TaskResult, is_now: impl Fn(&std::path::Path, &str) -> bool) {
    for (path, entry) in &mut result.files.0 {
        if let Entry::File { bytes, .. } = entry
            && let Ok(content) = str::from_utf8(bytes)
        {
            *bytes = text::mask_times(content, |time| is_now(path, time)).into();
        }
    }
}
