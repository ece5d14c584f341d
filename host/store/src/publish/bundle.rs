//! The files to publish, ready to be previewed and then sent.

use std::path::Path;

use forge_core::documents::{PublishResult, PublishedEvidence, RetestReason};
use forge_core::skill::lint::{Screen, lint};
use forge_core::skill::{Skill, SkillDocument, spec};
use forge_trace::Redactor;
use forge_util::tree::{Entry, Tree};
use forge_util::{Error, Hint, Parameter, Result, text};

use super::proof::{EVIDENCE_PATH, Proof};
use super::{PublishError, PublishTarget, scan, site, tap, task};
use crate::Store;

/// What the user has agreed to.
#[derive(Debug, Clone, Default)]
pub struct PublishOptions {
    pub with_task: bool,
    /// Includes the task even if its cases were derived from the user's files.
    pub with_private_cases: bool,
    /// Personal data that may be public.
    pub allowed: Vec<String>,
}

pub struct PublishBundle {
    pub name: String,
    pub description: String,
    pub target: PublishTarget,
    /// Keyed by path, relative to the skill's directory.
    pub files: Tree,
    pub evidence: PublishedEvidence,
    /// Shown to the user before confirmation.
    pub notes: Vec<Hint>,
}

impl PublishBundle {
    /// Fails if the skill in `directory` may not be published.
    pub fn prepare(
        store: &Store,
        redactor: &Redactor,
        directory: &Path,
        target: PublishTarget,
        options: &PublishOptions,
        load_task: super::TaskLoader,
    ) -> Result<Self> {
        let _span = tracing::info_span!("prepare_publication", ?directory).entered();
        let proof = Proof::load(store, directory, load_task)?;
        let mut notes = check_skill(&proof.skill, redactor)?;
        if store.read_library()?.is_outdated(&proof.skill) {
            notes.push(format!("It was {}. Forge it again first.", RetestReason::Outdated.label()).into());
        }
        let portable = proof.skill.to_portable(None);
        let (hash, mut files) = (portable.hash(), portable.files);
        let is_withheld = task::is_private(store, &proof.run) && !options.with_private_cases;
        let has_task = options.with_task && !is_withheld;
        if has_task {
            files.0.extend(task::read_files(&proof.run, directory, load_task)?.0);
        } else if is_withheld {
            let note = "The task is not included: its cases come from your files. You can include it anyway.";
            notes.push(Hint::new(note, &[Parameter::WithPrivateCases]));
        } else {
            let note = "The task is not included. Include it to let others gate the skill on their model.";
            notes.push(Hint::new(note, &[Parameter::WithTask]));
        }
        files.0.retain(|path, entry| *entry != Entry::Directory && !path.ends_with(".DS_Store"));
        let evidence = proof.summarize(hash, has_task);
        files.add_file(EVIDENCE_PATH, format!("{:#}\n", serde_json::json!(evidence)), false);
        notes.extend(match target {
            PublishTarget::Tap(_) => tap::adapt_files(&mut files).map(Hint::from),
            PublishTarget::Site(_) => site::describe_omission(&files).map(Hint::from),
        });
        if matches!(&target, PublishTarget::Site(root) if root.join(".git").exists()) {
            notes.push("This git checkout is taken for a site. For a tap, give the repository's URL.".into());
        }

        let Skill { name, description, .. } = proof.skill;
        let findings = scan::scan_files(&files, redactor, &options.allowed);
        if !findings.is_empty() {
            return Err(PublishError::PrivateData { name, findings }.into());
        }
        Ok(Self { name, description, target, files, evidence, notes })
    }

    /// Idempotent. `may_prompt` lets git ask for a password.
    pub fn send(&self, may_prompt: bool) -> Result<PublishResult> {
        let _span = tracing::info_span!("publish", skill = self.name, kind = self.target.kind()).entered();
        match &self.target {
            PublishTarget::Tap(url) => tap::push_bundle(self, url, may_prompt),
            PublishTarget::Site(root) => site::write_bundle(self, root),
        }
    }

    /// A skill in the target is replaced only if it has an evidence file.
    pub(super) fn create_conflict_error(&self) -> Error {
        PublishError::NameConflict { target: self.target.to_string(), name: self.name.clone() }.into()
    }
}

/// Fails on a prompt injection, or on a name or description that would make some clients reject a whole
/// index. Returns a note for each other format problem.
fn check_skill(skill: &Skill, redactor: &Redactor) -> Result<Vec<Hint>> {
    let source = skill.files.file("SKILL.md").and_then(text::decode).unwrap_or_default();
    spec::check_name(&SkillDocument::parse(&source).unwrap_or_default().field("name").unwrap_or_default())?;
    let char_count = skill.description.chars().count();
    if !(1..=spec::MAX_DESCRIPTION_CHARS).contains(&char_count) {
        return Err(PublishError::InvalidDescription { char_count }.into());
    }
    let problems = lint(skill, redactor);
    if let Some(problem) = problems.iter().find(|problem| problem.screen == Screen::Injection).cloned() {
        return Err(PublishError::Injection { problem }.into());
    }
    let notes = problems.iter().filter(|problem| problem.screen == Screen::Format);
    Ok(notes.map(|note| format!("The reference validator will object: {}.", note.message).into()).collect())
}
