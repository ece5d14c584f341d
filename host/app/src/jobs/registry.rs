//! Starts jobs on their own threads, and tracks the last job of each name.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use forge_model::Model;
use forge_util::{Error, Result, lock};

use super::{Job, JobListener, JobRequest};
use crate::{App, TrialSettings};

forge_util::define_error! {
    enum JobError {
        #[error("{name} is already being forged")]
        AlreadyRunning { name: String } => Input("Wait for its verdict."),
        #[error("skill-forge panicked while forging {name}")]
        Panic { name: String } => Unavailable("Please report it, with the log."),
    }
}

pub fn create_already_running_error(name: &str) -> Error {
    JobError::AlreadyRunning { name: name.into() }.into()
}

pub struct Jobs {
    app: App,
    pub settings: TrialSettings,
    by_name: Mutex<BTreeMap<String, Arc<Job>>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Jobs {
    pub fn new(app: &App, settings: TrialSettings) -> Self {
        Self { app: app.clone(), settings, by_name: Mutex::default(), threads: Mutex::default() }
    }

    pub fn start(
        &self,
        request: JobRequest,
        (model, user): (Model, Option<String>),
        listener: impl JobListener + 'static,
    ) -> Result<Arc<Job>> {
        let (mut by_name, name) = (lock(&self.by_name), request.name.clone());
        if by_name.get(&name).is_some_and(|job| job.result().is_none()) {
            return Err(create_already_running_error(&name));
        }
        let model = model.with_reply_cache(self.app.store.replies_directory());
        let handle = Arc::new(Job::new(name.clone(), user, model));
        by_name.insert(name.clone(), Arc::clone(&handle));
        let (app, settings, job) = (self.app.clone(), self.settings.clone(), Arc::clone(&handle));
        let thread = std::thread::spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| job.run(&app, &settings, request, &listener)));
            let result = result.unwrap_or_else(|_| Err(JobError::Panic { name }.into()));
            job.model.release_replies();
            listener.on_finish(&job, &result);
            drop(listener);
            job.set_result(result);
        });
        let mut threads = lock(&self.threads);
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread);
        Ok(handle)
    }

    pub fn list_jobs(&self) -> Vec<Arc<Job>> {
        lock(&self.by_name).values().cloned().collect()
    }

    pub fn list_running(&self) -> Vec<Arc<Job>> {
        self.list_jobs().into_iter().filter(|job| job.result().is_none()).collect()
    }

    /// Stops each job gracefully, which keeps its finished episodes, and joins its thread.
    pub fn stop_all(&self) {
        self.list_running().iter().for_each(|job| job.stop());
        let threads = std::mem::take(&mut *lock(&self.threads));
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}
