//! Reads and writes the JSON documents: runs, audits, experiments and the library.

use std::path::{Path, PathBuf};

use forge_core::RunId;
use forge_core::documents::{
    Audit, AuditRow, Experiment, LedgerEntry, LedgerEvent, Run, SkillLibrary, Spending, VERSION,
    VersionRecord,
};
use forge_core::gate::Verdict;
use forge_util::{Result, files, limits};
use serde::de::DeserializeOwned;

use crate::{Store, StoreError};

impl Store {
    /// Writes `run`, updates the standing of its skill, and appends its verdict to the ledger.
    pub fn record_run(&self, run: &Run) -> Result<()> {
        write_document(&self.run_path(&run.id), run)?;
        let _lock = self.lock()?;
        let evidence = Some(run.evidence);
        let is_kept = run.decision.verdict == Verdict::Kept;
        if is_kept {
            self.update_library(|library| {
                library.get_or_insert(&run.skill).prompts = run.list_passed_prompts()
            })?;
        }
        if let Some(hash) = run.hash.as_ref().filter(|_| !run.drafts.is_empty()) {
            self.update_library(|library| {
                let record = library.get_or_insert(&run.skill);
                // Drafting the installed version again renews its proof only if the trial keeps it.
                if !record.forged.contains(hash) && (is_kept || !record.written.contains(hash)) {
                    record.forged.push(hash.clone());
                }
            })?;
        }
        if let Some((standing, hash)) = run.standing().zip(run.hash.clone()) {
            let (model, task) = (Some(run.model.clone()), Some(run.task.path.clone()));
            let mark = VersionRecord { hash, standing, run: Some(run.id.clone()), model, task, evidence };
            self.update_library(|library| library.set_version(&run.skill, mark))?;
        }
        let event = match run.decision.verdict {
            Verdict::Kept => LedgerEvent::Kept,
            Verdict::Discarded => LedgerEvent::Discarded,
            Verdict::Inconclusive => LedgerEvent::Inconclusive,
            Verdict::Error => LedgerEvent::Error,
        };
        let entry =
            LedgerEntry::now(event, &run.skill, run.hash.as_ref(), Some(&run.id), &run.decision.reason);
        self.append_entry(&LedgerEntry { evidence, ..entry })
    }

    pub fn record_audit(&self, model: &str, skills: Vec<AuditRow>, spent: Spending) -> Result<Audit> {
        let at = jiff::Timestamp::now();
        let id = RunId::generate("audit-", at);
        let audit = Audit { version: VERSION, id, at, model: model.into(), skills, spent };
        write_document(&self.document_path("audits", &audit.id), &audit).map(|()| audit)
    }

    pub fn record_experiment(&self, experiment: &Experiment) -> Result<()> {
        write_document(&self.document_path("experiments", &experiment.id), experiment)
    }

    pub fn read_run(&self, id: &str) -> Result<Option<Run>> {
        self.find_document("runs", id)
    }

    pub fn read_audit(&self, id: &str) -> Result<Option<Audit>> {
        self.find_document("audits", id)
    }

    pub fn read_experiment(&self, id: &str) -> Result<Option<Experiment>> {
        self.find_document("experiments", id)
    }

    pub fn read_library(&self) -> Result<SkillLibrary> {
        let (path, empty) =
            (self.library_path(), SkillLibrary { version: VERSION, skills: Default::default() });
        if path.exists() { read_document(&path) } else { Ok(empty) }
    }

    /// The caller holds the lock.
    pub(crate) fn update_library(&self, update: impl FnOnce(&mut SkillLibrary)) -> Result<()> {
        let mut library = self.read_library()?;
        update(&mut library);
        write_document(&self.library_path(), &library)
    }

    pub fn library_path(&self) -> PathBuf {
        self.home.join("library.json")
    }

    pub fn run_path(&self, id: &str) -> PathBuf {
        self.document_path("runs", id)
    }

    fn document_path(&self, directory: &str, id: &str) -> PathBuf {
        self.home.join(directory).join(format!("{id}.json"))
    }

    /// Returns None if there is no such document. `id` is user input, and cannot name a file elsewhere.
    fn find_document<T: DeserializeOwned>(&self, directory: &str, id: &str) -> Result<Option<T>> {
        let path = self.document_path(directory, id);
        let is_valid = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        (is_valid && path.is_file()).then(|| read_document(&path)).transpose()
    }
}

fn write_document(path: &Path, document: &impl serde::Serialize) -> Result<()> {
    files::write_atomic(path, serde_json::json!(document).to_string().as_bytes())
}

/// Checks `version` first, so that a later release's document is not reported as corrupt.
fn read_document<T: DeserializeOwned>(path: &Path) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Header {
        version: u32,
    }
    let bytes = files::read(path, limits::GIB)?;
    let to_error = |source| StoreError::Corrupt { path: path.into(), source };
    match serde_json::from_slice::<Header>(&bytes).map_err(to_error)?.version {
        VERSION => Ok(serde_json::from_slice(&bytes).map_err(to_error)?),
        version => Err(StoreError::UnsupportedFormat { path: path.into(), version }.into()),
    }
}
