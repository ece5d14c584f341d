//! The input to a derivation.

mod side_effects;

use std::path::PathBuf;

use forge_core::documents::Trace;
use forge_eval::trial::script;
use forge_trace::Redactor;
use forge_util::tree::{Entry, Tree};

pub use self::side_effects::{
    SideEffectKind, build_replay_steps, classify_call, find_call_index, find_side_effect, is_recordable_tool,
};

/// One recorded run of a task, with its working directory before and after. It may contain secrets.
#[derive(Clone, Default, PartialEq)]
pub struct RecordedSession {
    pub trace: Trace,
    pub before: Tree,
    pub after: Tree,
}

impl RecordedSession {
    pub(crate) fn redact(&self, redactor: &Redactor) -> Self {
        let redactor = redactor.with_secrets_from(&self.trace).with_secrets_from_files(&self.before);
        let redact_path =
            |path: &PathBuf| path.to_str().map_or(path.clone(), |path| redactor.redact_text(path).into());
        let redact = |(path, entry): (_, &Entry)| (redact_path(path), redactor.redact_entry(entry.clone()));
        let [before, after] =
            [&self.before, &self.after].map(|tree| Tree(tree.0.iter().map(redact).collect()));
        let mut trace = redactor.redact_trace(self.trace.clone());
        // The working directory has another path in a sandbox.
        let make_relative = script::make_path_relativizer(trace.cwd.as_deref());
        for text in
            trace.corrections.iter_mut().map(|correction| &mut correction.text).chain([&mut trace.prompt])
        {
            *text = make_relative(text);
        }
        Self { trace, before, after }
    }
}

pub fn format_script(trace: &Trace) -> String {
    script::to_bash(&script::extract_steps(trace))
}
