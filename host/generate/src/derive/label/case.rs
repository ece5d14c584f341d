//! A case with its expected result.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use forge_core::documents::CaseKind;
use forge_sandbox::recorded::OUTBOX;
use forge_util::tree::Tree;
use serde_json::{Value, json};

use crate::derive::result::TaskResult;
use crate::derive::search::{find_token, replace_ranges};

#[derive(Clone)]
pub struct LabelledCase {
    pub name: String,
    pub kind: CaseKind,
    /// `None` for the task's prompt.
    pub prompt: Option<String>,
    pub arguments: BTreeMap<String, String>,
    /// Whether it is the user's own case, or one on which the session's commands fail.
    pub is_required: bool,
    pub input: Tree,
    pub expected: TaskResult,
}

impl LabelledCase {
    /// Returns a case of kind `Happy` with the task's prompt.
    pub fn new(name: String, input: Tree, expected: TaskResult) -> Self {
        let (kind, prompt, arguments, is_required) = Default::default();
        Self { name, kind, prompt, arguments, is_required, input, expected }
    }

    /// Returns the paths that the case writes or removes, with `{name}` in place of each argument.
    fn list_path_templates(&self) -> BTreeSet<String> {
        let paths =
            self.expected.files.0.keys().chain(&self.expected.absent).filter_map(|path| path.to_str());
        let templates = paths.filter(|path| *path != OUTBOX).map(|path| {
            let arguments = self.arguments.iter().flat_map(|(name, value)| {
                find_token(path, value).map(move |range| (range, format!("{{{name}}}")))
            });
            replace_ranges(path, arguments.collect())
        });
        templates.collect()
    }

    /// Returns the contents of the case's directory.
    pub fn to_tree(&self) -> Tree {
        let Self { kind, prompt, input, expected, .. } = self;
        let mut tree = Tree::default();
        for (directory, files) in [(Path::new("input"), input), (Path::new("expected"), &expected.files)] {
            tree.0.extend(files.0.iter().map(|(path, entry)| (directory.join(path), entry.clone())));
        }
        let absent = expected.list_forbidden(input);
        let keys = json!({
            "kind": kind,
            "prompt": prompt,
            "arguments": self.arguments,
            "required": self.is_required.then_some(true),
            "answer": expected.facts,
            "absent": absent,
        });
        tree.add_file("case.yaml", format_yaml(keys), false);
        tree
    }
}

/// Returns the templates of the paths that `cases` write or remove. A path that only a few cases have depends on their
/// data, and is covered by its top-level directory.
pub fn list_outputs(cases: &[LabelledCase]) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    cases
        .iter()
        .flat_map(LabelledCase::list_path_templates)
        .for_each(|path| *counts.entry(path).or_default() += 1);
    let (common, rare): (Vec<_>, Vec<_>) = counts.iter().partition(|(_, count)| **count * 2 > cases.len());
    let directories =
        BTreeSet::from_iter(rare.iter().map(|(path, _)| path.split_once('/').map_or(".", |(top, _)| top)));
    let files = common.into_iter().map(|(path, _)| path.as_str());
    let files = files.filter(|path| path.split_once('/').is_none_or(|(top, _)| !directories.contains(top)));
    files.chain(directories.iter().copied()).map(str::to_owned).collect()
}

/// Omits the keys whose value is null or empty.
pub fn format_yaml(mut keys: Value) -> String {
    if let Some(keys) = keys.as_object_mut() {
        keys.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    }
    serde_yaml::to_string(&keys).expect("every JSON value serializes as YAML")
}
