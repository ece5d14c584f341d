//! Publishes skills to the targets that the user has configured.

use std::path::Path;

use forge_core::documents::PublishResult;
use forge_eval::task::Task;
use forge_store::publish::{NamedTarget, PublishBundle, PublishOptions, PublishTarget, TaskLayout};
use forge_util::Result;

use crate::{App, Outcome};

/// Decides which files of the skill in `directory` may be published. Writes nothing.
pub fn prepare_bundle(
    app: &App,
    directory: &Path,
    target: PublishTarget,
    choices: &PublishOptions,
) -> Result<PublishBundle> {
    let load_layout = |file: &Path, checker: Option<&Path>, root: &Path| {
        let task = Task::load(file, checker)?;
        Ok(TaskLayout { digest: task.digest(), own_paths: task.list_paths_below(root) })
    };
    PublishBundle::prepare(&app.store, &app.build_session_redactor(), directory, target, choices, load_layout)
}

/// The result of publishing to one automatic target.
pub struct Publication {
    pub target_name: String,
    pub result: Result<(PublishBundle, PublishResult)>,
}

/// Sends a saved skill to each target that is marked `automatic`. An error does not change the verdict.
pub fn publish_automatically(app: &App, outcome: &Outcome) -> Vec<Publication> {
    let (Some(directory), Ok(config)) = (&outcome.saved, app.read_config()) else { return Vec::new() };
    let send = |named: &NamedTarget| {
        let choices = PublishOptions { with_task: named.with_task, ..PublishOptions::default() };
        let bundle = prepare_bundle(app, directory, resolve_target(named, app)?, &choices)?;
        bundle.send(false).map(|published| (bundle, published))
    };
    let targets = config.publish.into_iter().filter(|(_, named)| named.automatic);
    targets.map(|(target_name, named)| Publication { target_name, result: send(&named) }).collect()
}

pub fn resolve_target(named: &NamedTarget, app: &App) -> Result<PublishTarget> {
    match named.to.strip_prefix("~/").zip(app.user_home.as_deref()) {
        Some((relative, home)) => PublishTarget::parse(relative, home),
        None => PublishTarget::parse(&named.to, &app.store.home),
    }
}
