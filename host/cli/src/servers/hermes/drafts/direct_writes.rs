//! Writes to the skills directory that bypass `skill_manage`.
//!
//! A file tool's write is rejected. A command's effect cannot be predicted, so it is detected afterwards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use forge_app::App;
use forge_core::skill::Skill;
use forge_eval::trial::tools::patch;
use serde_json::{Value, json};

use crate::servers::hermes::intent::is_write_requested;
use crate::servers::hermes::{Role, ToolCall, Turn};

/// The modification time of SKILL.md in each directory that a running command names.
#[derive(Default)]
pub struct DirectWriteMonitor(BTreeMap<PathBuf, Option<SystemTime>>);

impl DirectWriteMonitor {
    pub fn watch_call(&mut self, app: &App, call: &ToolCall) {
        let code = call.args["command"].as_str().unwrap_or(call.arg("code"));
        let words = code.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=,".contains(c));
        let paths = words.filter(|word| word.contains("skills/"));
        for path in paths.filter_map(|path| resolve_protected_path(app, &call.turn, path)) {
            let directories = path.ancestors().take_while(|directory| *directory != app.store.skills);
            self.0.extend(directories.map(|directory| (directory.into(), get_modification_time(directory))));
        }
    }

    pub fn take_modified_skills(&mut self) -> Vec<Skill> {
        let watched = std::mem::take(&mut self.0).into_iter();
        let modified = watched.filter(|(directory, time)| get_modification_time(directory) != *time);
        modified.filter_map(|(directory, _)| Skill::load(&directory, &[]).ok()).collect()
    }
}

fn get_modification_time(directory: &Path) -> Option<SystemTime> {
    directory.join("SKILL.md").metadata().and_then(|metadata| metadata.modified()).ok()
}

/// Returns a tool error if `call` is a file tool that writes to a protected path.
pub fn reject_direct_write(app: &App, call: &ToolCall) -> Option<Value> {
    let paths = match call.tool.as_str() {
        "write_file" => vec![call.args["path"].as_str()?.to_owned()],
        "patch" => {
            patch::parse_edits(call.args.as_object()?).ok()?.into_iter().map(|edit| edit.path).collect()
        }
        _ => return None,
    };
    let is_protected = paths.iter().any(|path| resolve_protected_path(app, &call.turn, path).is_some());
    let message = "skill-forge keeps the skills folder: write skills with skill_manage.";
    is_protected.then(|| json!({"error": message}))
}

/// Returns the expanded `path` if it is under the skills directory, unless the user works in that directory,
/// names it, or requests the skill.
fn resolve_protected_path(app: &App, turn: &Turn, path: &str) -> Option<PathBuf> {
    let (home, hermes_home) = (app.user_home.as_deref(), Some(app.hermes_home.as_path()));
    let roots =
        [("~/", home), ("$HOME/", home), ("$HERMES_HOME/", hermes_home), ("", turn.directory.as_deref())];
    let path = roots.iter().find_map(|(prefix, root)| Some((*root)?.join(path.strip_prefix(prefix)?)))?;
    let mut components = path.strip_prefix(&app.store.skills).ok()?.iter();
    let is_user_requested = turn.role == Role::User
        && (turn.directory.as_ref().is_some_and(|directory| directory.starts_with(&app.store.skills))
            || turn.message.contains("/skills/")
            || components.any(|name| is_write_requested(turn, &name.to_string_lossy())));
    (!is_user_requested).then_some(path)
}
