//! Finds the working directory's contents before and after a recorded task.

mod rebuild;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use forge_core::documents::{DerivationRecord, Trace};
use forge_eval::task::{Checker, Task};
use forge_sandbox::Runtime;
use forge_trace::{Redactor, SnapshotScope, SnapshotStore, read_committed_tree};
use forge_util::tree::Tree;
use forge_util::{Result, limits};
use regex::Regex;

pub use self::rebuild::rebuild_start;
use crate::derive::error::DeriveError;
use crate::derive::result::TaskResult;
use crate::derive::session::RecordedSession;
use crate::derive::task::ORIGINAL_CASE;

pub struct SessionDirectories<'a> {
    /// The user's copies, which take precedence over snapshots.
    pub before: Option<&'a Path>,
    pub after: Option<&'a Path>,
    pub home: Option<&'a Path>,
    pub snapshots: &'a SnapshotStore,
}

impl RecordedSession {
    /// Without a copy or a snapshot, `after` is the directory's current contents and `before` is rebuilt.
    pub fn gather(
        mut trace: Trace,
        directories: &SessionDirectories<'_>,
        redactor: &Redactor,
        runtime: &Runtime,
    ) -> Result<Self> {
        let _span = tracing::info_span!("gather").entered();
        let read_scope = |trace: &Trace, directory: &Path| {
            SnapshotScope::new(directory, directories.home, &trace.calls, trace.cwd.as_deref())?.read()
        };
        let (stored_before, stored_after) = match (directories.before, directories.after) {
            (Some(_), Some(_)) => (None, None),
            _ => directories.snapshots.restore_task_trees(&trace, redactor)?,
        };
        let cwd = trace.cwd.as_ref().map(PathBuf::from).filter(|cwd| cwd.is_dir());
        let directory = directories.after.or(cwd.as_deref());
        let after = match (stored_after.filter(|_| directories.after.is_none()), directory) {
            (Some(stored), _) => stored,
            (None, Some(directory)) => read_scope(&trace, directory)?,
            (None, None) => return Err(DeriveError::MissingDirectory { cwd: trace.cwd }.into()),
        };
        let resolve_after = || Some(directories.after?.canonicalize().ok()?.to_str()?.to_owned());
        trace.cwd = trace.cwd.clone().or_else(|| infer_cwd(&trace, &after)).or_else(resolve_after);
        let before = match (directories.before, stored_before) {
            (Some(directory), _) => read_scope(&trace, directory)?,
            (None, Some(stored)) => stored,
            (None, None) => {
                let committed = directory.and_then(|path| read_committed_tree(path, trace.commit.as_deref()));
                rebuild_start(runtime, &trace, &after, committed.as_ref())?
            }
        };
        Ok(Self { trace, before, after })
    }

    /// Returns the session that `task` was derived from, if it is unconfirmed and the user has not edited the task.
    pub fn from_unconfirmed_task(task: &Task, runtime: &Runtime) -> Result<Option<Self>> {
        let is_unconfirmed = |record: &DerivationRecord| !record.is_trusted() && record.unvaried.is_none();
        let Some(record) = DerivationRecord::read(task.directory())?.filter(is_unconfirmed) else {
            return Ok(None);
        };
        if matches!(task.checker, Checker::Command(_)) || record.is_edited(task.directory())? {
            return Ok(None);
        }
        let case = task.load_case(runtime, ORIGINAL_CASE)?;
        let read_tree = |directory| Tree::read(directory, limits::SNAPSHOT_BYTES, |_| true);
        let (before, absent) = (read_tree(&case.input)?, case.absent.iter().map(PathBuf::from).collect());
        let after =
            TaskResult { files: read_tree(&case.expected)?, absent, facts: Vec::new() }.apply_to(&before);
        Ok(Some(Self { trace: record.trace, before, after }))
    }
}

/// Returns the directory under which most of the absolute paths in `trace` resolve to an entry of `tree`.
fn infer_cwd(trace: &Trace, tree: &Tree) -> Option<String> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:^(cd )|^|[\s"'=(>])((?:/[\w.@+-]+)+)"#).unwrap());
    let keys = ["command", "code", "path", "workdir"];
    let arguments = trace.calls.iter().flat_map(|call| keys.map(|key| call.arg(key))).flatten();
    let mut counts = BTreeMap::<_, usize>::new();
    for captures in arguments.flat_map(|text| PATH.captures_iter(text)) {
        let path = captures.get(2)?.as_str();
        let mut slashes = path.match_indices('/').skip(1).map(|(index, _)| index);
        let end = slashes.find(|index| tree.0.contains_key(Path::new(&path[index + 1..])));
        if let Some(end) = end.or(captures.get(1).map(|_| path.len()))
            && !["/tmp", "/var/tmp", "/etc"].contains(&&path[..end])
        {
            *counts.entry(&path[..end]).or_default() += 1;
        }
    }
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(directory, _)| directory.to_owned())
}
