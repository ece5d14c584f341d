//! Locates, downloads and loads the embedding model that the config names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use forge_model::hub::{DEFAULT_HUB_URL, download_model_file};
use forge_retrieve::EmbeddingModel;
use forge_util::{Result, files};

use crate::App;

forge_util::define_error! {
    enum ModelSourceError {
        #[error("`embedding_model` is {name:?}, which is neither an absolute path nor of the form owner/name")]
        InvalidName { name: String } => Input("Fix it in config.yaml."),
        #[error("{name} is not downloaded")]
        NotDownloaded { name: String } => Input("Run `skill-forge rebuild`."),
    }
}

/// Returns `None` if the config names no model. Reuses `loaded` if it is that model. Never downloads.
pub(super) fn load_model(
    app: &App,
    loaded: Option<Arc<EmbeddingModel>>,
) -> Result<Option<Arc<EmbeddingModel>>> {
    let Some(name) = app.read_config()?.embedding_model else { return Ok(None) };
    let directory = resolve_directory(app, &name)?;
    if let Some(model) = loaded.filter(|model| model.directory == directory) {
        return Ok(Some(model));
    }
    if !directory.exists() && Path::new(&name).is_relative() {
        return Err(ModelSourceError::NotDownloaded { name }.into());
    }
    Ok(Some(Arc::new(EmbeddingModel::load(&directory, app.store.home.join("index/embeddings"))?)))
}

/// Like `load_model`, but downloads a hub's model that is missing or corrupt.
pub(super) fn download_and_load_model(app: &App) -> Result<Option<Arc<EmbeddingModel>>> {
    let loaded = load_model(app, None);
    let name = app.read_config()?.embedding_model;
    let Some(name) = name.filter(|name| loaded.is_err() && Path::new(name).is_relative()) else {
        return loaded;
    };
    let directory = resolve_directory(app, &name)?;
    (app.notify)(&format!("Downloading {name}. This happens once."));
    let hub_url = app.environment.get("HF_ENDPOINT").unwrap_or(DEFAULT_HUB_URL.into());
    for file_name in EmbeddingModel::FILE_NAMES {
        files::write_atomic(&directory.join(file_name), &download_model_file(&hub_url, &name, file_name)?)?;
    }
    load_model(app, None)
}

fn resolve_directory(app: &App, name: &str) -> Result<PathBuf> {
    let is_segment = |segment: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        segment.starts_with(char::is_alphanumeric) && segment.chars().all(is_allowed)
    };
    match name.split_once('/') {
        Some(("", _)) => Ok(name.into()),
        Some((owner, model)) if is_segment(owner) && is_segment(model) => {
            Ok(app.store.home.join("models").join(name))
        }
        _ => Err(ModelSourceError::InvalidName { name: name.into() }.into()),
    }
}
