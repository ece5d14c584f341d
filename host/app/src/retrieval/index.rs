//! Opens the index of this machine's skills, with the standings from the store and the usage log.

use std::path::Path;
use std::sync::{Arc, Once};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use forge_core::documents::{Standing, VersionRecord};
use forge_retrieve::usage::UsageLog;
use forge_retrieve::{BundleRequest, IndexChanges, SkillHistory, SkillIndex, SkillSources, VersionStanding};
use forge_util::{Result, text};

use super::embedding;
use crate::App;

/// A server waits this many times the duration of a refresh before it starts the next one.
const REFRESH_INTERVAL_FACTOR: u32 = 20;
/// With more skills than this, a refresh takes longer than a request should wait.
const MAX_SYNCHRONOUS_SKILLS: usize = 5_000;

pub fn open_usage_log(app: &App) -> UsageLog {
    UsageLog { path: app.store.home.join("usage.jsonl") }
}

pub struct ManagedIndex {
    app: App,
    pub sources: SkillSources,
    pub library: Arc<SkillIndex>,
    next_refresh: Instant,
    pending_refresh: Option<JoinHandle<Result<Self>>>,
}

impl ManagedIndex {
    pub fn open(app: &App) -> Result<Self> {
        Self::load(app, SkillIndex::open)
    }

    /// Also downloads the embedding model, and embeds every example request.
    pub fn rebuild(app: &App) -> Result<Self> {
        let model = embedding::download_and_load_model(app)?;
        let index = Self::load(app, |home, sources| {
            let (mut library, changes) = SkillIndex::rebuild(home, sources)?;
            library.embedding_model = model;
            Ok((library, changes))
        })?;
        // Any request fills the cache of embeddings, so that the agent's next turn does not wait for it.
        index.library.compose_bundle(&BundleRequest::new(""))?;
        Ok(index)
    }

    fn load(
        app: &App,
        open: impl FnOnce(&Path, &SkillSources) -> Result<(SkillIndex, IndexChanges)>,
    ) -> Result<Self> {
        let (sources, visibility) = app.read_sources()?;
        let (mut library, changes) = open(&app.store.home.join("index"), &sources)?;
        for problem in &changes.problems {
            (app.notify)(&format!("Left out: {}", text::to_single_line(&problem.cause)));
        }
        (library.visibility, library.history) = (visibility, read_history(app)?);
        library.embedding_model =
            embedding::load_model(app, library.embedding_model.take()).unwrap_or_else(|error| {
                static WARNING: Once = Once::new();
                let hint = (app.format_hint)(&error.hint());
                WARNING.call_once(|| {
                    (app.notify)(&format!("Picking without the embedding model: {error}. {hint}"))
                });
                None
            });
        let (app, library) = (app.clone(), Arc::new(library));
        Ok(Self { app, sources, library, next_refresh: Instant::now(), pending_refresh: None })
    }

    /// A large library is refreshed on another thread, and a later call applies the result.
    pub(super) fn refresh_if_due(&mut self) -> Result<()> {
        if let Some(thread) = self.pending_refresh.take_if(|thread| thread.is_finished()) {
            *self = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        if self.pending_refresh.is_some() || Instant::now() < self.next_refresh {
            return Ok(());
        }
        let (app, library) = (self.app.clone(), SkillIndex::clone(&self.library));
        if library.skill_count() > MAX_SYNCHRONOUS_SKILLS {
            self.pending_refresh = Some(std::thread::spawn(move || Self::refresh(&app, library)));
        } else {
            *self = Self::refresh(&app, library)?;
        }
        Ok(())
    }

    fn refresh(app: &App, mut library: SkillIndex) -> Result<Self> {
        let (start, mut has_indexed) = (Instant::now(), false);
        let index = Self::load(app, |_, sources| {
            let changes = library.refresh(sources)?;
            has_indexed = changes.indexed_count > 0;
            Ok((library, changes))
        })?;
        // The time spent indexing does not predict the duration of the next refresh.
        let interval = if has_indexed { Duration::ZERO } else { start.elapsed() * REFRESH_INTERVAL_FACTOR };
        Ok(Self { next_refresh: Instant::now() + interval, ..index })
    }
}

fn read_history(app: &App) -> Result<SkillHistory> {
    let library = app.store.read_library()?;
    let standings = library.skills.iter().map(|(name, record)| {
        let to_standing = |VersionRecord { hash, standing, .. }: &VersionRecord| {
            // The trial of an outdated version never varied the request, so it proves nothing about a new one.
            let is_outdated = *standing == Standing::Proven && app.store.is_outdated(&library, name, hash);
            VersionStanding {
                hash: hash.clone(),
                standing: if is_outdated { Standing::Unproven } else { *standing },
            }
        };
        (name.clone(), record.marks.iter().map(to_standing).collect())
    });
    Ok(SkillHistory { standings: standings.collect(), usage: open_usage_log(app).read_summary()? })
}
