//! The result of a derivation, and how it is written as a task directory.

use std::fs;
use std::path::Path;

use forge_core::Digest;
use forge_core::documents::{AgentLimits, DERIVATION_FILE, DerivationRecord, LabelStanding, SandboxKind};
use forge_eval::task::CaseFactory;
use forge_util::tree::Tree;
use forge_util::{IoContext, Result, text};
use rayon::prelude::*;
use serde_json::json;

use crate::derive::code::TestCommand;
use crate::derive::label::{CaseGenerator, LabelledCase, format_yaml};
use crate::derive::replay::ReplayRunner;

/// The name of the recorded case.
pub const ORIGINAL_CASE: &str = "original";

pub struct DerivedTask {
    pub record: DerivationRecord,
    pub(crate) task_file: String,
    pub(crate) check_command: Option<String>,
    pub(crate) cases: Vec<LabelledCase>,
    /// The generator and its first unused seed.
    pub(crate) generator: Option<(CaseGenerator, u64)>,
}

impl DerivedTask {
    pub fn case_names(&self) -> Vec<&str> {
        self.cases.iter().map(|case| case.name.as_str()).collect()
    }

    pub fn check_command(&self) -> Option<&str> {
        self.check_command.as_deref()
    }

    /// Describes the cases and their standing for the user.
    pub fn format_summary(&self) -> String {
        let DerivationRecord {
            standing,
            attempt_count,
            unvaried,
            weak_spots,
            variations,
            unparameterised,
            ..
        } = &self.record;
        let attempts = text::format_count(*attempt_count, "attempt");
        let standing = match standing {
            LabelStanding::Confirmed if self.check_command.is_some() => {
                "confirmed by the directory's own tests"
            }
            LabelStanding::Confirmed => &format!("confirmed by solving the task again ({attempts})"),
            LabelStanding::Vouched => "on your word",
            LabelStanding::Unconfirmed => "on the session's word alone",
            LabelStanding::Disputed => "disputed",
        };
        let mut summary = format!("Derived {}, {standing}", text::format_count(self.cases.len(), "case"));
        if !variations.is_empty() {
            summary += &format!("\n  The cases vary: {}", variations.join("; "));
        }
        summary
            .extend(unparameterised.iter().map(|cause| format!("\n  No skill can be kept on it: {cause}")));
        summary.extend(unvaried.iter().map(|reason| format!("\n  Too few cases for a trial: {reason}")));
        for (kind, example) in weak_spots {
            summary += &format!("\n  The session's commands go wrong on {kind}: {example}");
        }
        summary
    }

    /// Writes the task atomically. `directory` must be new or empty.
    pub fn write(&mut self, directory: &Path) -> Result<()> {
        let _span = tracing::info_span!("write_task", cases = self.cases.len()).entered();
        let parent = directory.parent().filter(|path| !path.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(parent).writing(parent)?;
        let staging = tempfile::Builder::new().prefix(".deriving-").tempdir_in(parent).writing(parent)?;
        let trees = self.cases.iter().map(|case| (Path::new("cases").join(&case.name), case.to_tree()));
        let trees = Vec::from_iter(trees);
        trees.par_iter().try_for_each(|(root, tree)| tree.write(&staging.path().join(root)))?;

        let mut files = Tree::default();
        for (root, tree) in trees {
            files.0.extend(tree.0.into_iter().map(|(path, entry)| (root.join(path), entry)));
        }
        files.add_file("task.yaml", self.task_file.as_str(), false);
        self.record.files_hash = Digest::new(files.hash());
        let record = format!("{:#}\n", json!(self.record));
        for (name, text) in [("task.yaml", &self.task_file), (DERIVATION_FILE, &record)] {
            fs::write(staging.path().join(name), text).writing(directory)?;
        }
        fs::rename(staging.path(), directory).writing(directory)
    }

    /// Adds the cases to an earlier session's task in `directory`, and returns the recorded case's name there.
    pub fn add_to(&self, directory: &Path) -> Result<String> {
        let mut names = Vec::new();
        for case in &self.cases {
            let prompt = case.prompt.clone().or_else(|| Some(self.record.trace.prompt.clone()));
            let case = LabelledCase { prompt, ..case.clone() }.to_tree();
            let name = format!("session-{}", &case.hash()[..8]);
            let path = directory.join("cases").join(&name);
            if !path.exists() {
                case.write(&path)?;
            }
            names.push(name);
        }
        Ok(names.swap_remove(0))
    }

    /// Returns a generator of further cases, from seeds that no written case has used.
    pub fn into_generator(self) -> Option<CaseFactory> {
        let (generator, first_seed) = self.generator?;
        Some(Box::new(move |seed, directory| match generator.label_variant(first_seed + seed)?.case {
            Some(case) => case.to_tree().write(directory).map(|()| true),
            None => Ok(false),
        }))
    }
}

pub fn format_task_file(name: &str, runner: &ReplayRunner, tests: Option<&TestCommand>) -> String {
    let seconds = tests.map_or(0, |tests| tests.duration.as_secs() * 5);
    format_yaml(json!({
        "version": 1,
        "name": name,
        "prompt": runner.prompt,
        "checker": tests.is_none().then_some("expect"),
        "check_command": tests.map(|tests| &tests.command),
        "limits": (seconds > AgentLimits::default().seconds).then(|| json!({"seconds": seconds})),
        "settings": runner.settings,
        "sandbox": Some(runner.sandbox.kind).filter(|kind| *kind != SandboxKind::Wasi),
    }))
}
