//! `suggest`: tasks that recur across sessions and have no skill yet.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use forge_core::documents::{LoadAs, Trace};
use forge_core::skill::spec;
use forge_generate::derive::TaskRoute;
use forge_retrieve::{BundleRequest, SkillIndex};
use forge_trace::{Redactor, TurnRange};
use forge_util::{Error, Result, text};
use walkdir::{DirEntry, WalkDir};

/// One task of a past session, redacted.
#[derive(Debug, Clone)]
pub struct HistoricalTask {
    pub trace: Trace,
    pub source: PathBuf,
    pub turns: Option<TurnRange>,
}

#[derive(Debug, Clone)]
pub struct Suggestion {
    pub name: String,
    pub prompt: String,
    pub sessions: usize,
    pub mean_calls: f64,
    pub route: TaskRoute,
    /// The latest occurrence that can be forged, or else the latest one.
    pub latest: HistoricalTask,
}

/// The length to which tool results are clipped. Routing needs only the start, and there may be thousands.
const MAX_RESULT_BYTES: usize = 2000;

/// Reads the tasks in `paths`, which are transcripts or directories of them, up to `max_sessions` sessions from each.
/// An unreadable file inside a directory is reported to `on_error`.
pub fn read_historical_tasks(
    paths: &[PathBuf],
    max_sessions: usize,
    redactor: &Redactor,
    on_error: impl Fn(Error),
) -> Result<Vec<HistoricalTask>> {
    let mut past = Vec::new();
    let mut read = |source: &Path| {
        forge_trace::visit_tasks(source, max_sessions, |turns, trace| {
            let mut trace = redactor.with_secrets_from(&trace).redact_trace(trace);
            for call in &mut trace.calls {
                call.result = text::truncate_middle(&call.result, MAX_RESULT_BYTES).into_owned();
            }
            past.push(HistoricalTask { trace, source: source.to_owned(), turns });
        })
    };
    for path in paths {
        if !path.is_dir() {
            read(path)?;
            continue;
        }
        let files = list_transcripts(path);
        let recent = &files[files.len().saturating_sub(max_sessions)..];
        recent.iter().filter_map(|file| read(file).err()).for_each(&on_error);
    }
    Ok(past)
}

/// Returns the transcript files below `directory`, oldest first.
fn list_transcripts(directory: &Path) -> Vec<PathBuf> {
    let is_transcript = |entry: &DirEntry| {
        let extension = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
        entry.file_type().is_file() && matches!(extension.to_str(), Some("json" | "jsonl" | "db"))
    };
    let entries = WalkDir::new(directory).max_open(10).into_iter().flatten();
    let mut paths: Vec<_> = entries.filter(is_transcript).map(DirEntry::into_path).collect();
    paths.sort_by_cached_key(|path| (path.metadata().and_then(|file| file.modified()).ok(), path.clone()));
    paths
}

/// Returns the tasks that recur in at least `min_sessions` sessions, by descending cost. `past` is sorted oldest first.
pub fn suggest_skills(
    past: &[HistoricalTask],
    installed: &SkillIndex,
    min_sessions: usize,
) -> Result<Vec<Suggestion>> {
    let mut tasks: Vec<_> = past.iter().map(|past| (past, TaskRoute::from_trace(&past.trace))).collect();
    tasks.retain(|(_, route)| *route != TaskRoute::NoTask);
    let prompts: Vec<&str> = tasks.iter().map(|(past, _)| past.trace.prompt.as_str()).collect();

    let (mut suggestions, mut names) = (Vec::new(), HashSet::new());
    for group in forge_retrieve::group_by_task(&prompts) {
        let members = || group.members.iter().map(|index| &tasks[*index]);
        let sessions: HashSet<_> =
            members().map(|(past, _)| past.trace.session.as_deref().ok_or(&past.source)).collect();
        let Some((latest, route)) = members().max_by_key(|(_, route)| route.is_checkable()) else { continue };
        if sessions.len() < min_sessions {
            continue;
        }
        let offered = installed.compose_bundle(&BundleRequest::new(&latest.trace.prompt))?.skills;
        if offered.iter().any(|pick| pick.load_as == LoadAs::Must || pick.inline) {
            continue;
        }
        let slug = spec::slugify(&group.words.join(" "));
        let stem = if slug.is_empty() { "task".into() } else { slug };
        let mut name = stem.clone();
        for number in 2.. {
            if !installed.has_name(&name)? && names.insert(name.clone()) {
                break;
            }
            name = format!("{stem}-{number}");
        }
        let calls: usize = members().map(|(past, _)| past.trace.calls.len()).sum();
        suggestions.push(Suggestion {
            name,
            prompt: latest.trace.prompt.clone(),
            sessions: sessions.len(),
            mean_calls: calls as f64 / group.members.len() as f64,
            route: route.clone(),
            latest: (*latest).clone(),
        });
    }
    let total_cost = |suggestion: &Suggestion| suggestion.sessions as f64 * (1.0 + suggestion.mean_calls);
    suggestions.sort_by(|a, b| total_cost(b).total_cmp(&total_cost(a)));
    Ok(suggestions)
}
