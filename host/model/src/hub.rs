//! Downloads the files of a public model from a hub with Hugging Face's URL layout. It sends no credentials.

use std::time::Duration;

use forge_util::Result;
use reqwest::Url;

use crate::client::create_runtime;
use crate::http::{create_client, read_body};
use crate::provider_error::TransportError;

pub const DEFAULT_HUB_URL: &str = "https://huggingface.co";
const MAX_FILE_BYTES: u64 = 512 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(120);

forge_util::define_error! {
    enum HubError {
        #[error("the model hub's address is not a URL")]
        InvalidUrl => Input("Set HF_ENDPOINT to a URL such as {DEFAULT_HUB_URL}, or unset it."),
        #[error("cannot download {file_name} of {model}: {cause}")]
        Download { model: String, file_name: String, cause: String }
            => Unavailable("Check the model's name and the network, or name a directory that holds the model."),
    }
}

/// `model` has the form `owner/name`.
pub fn download_model_file(hub_url: &str, model: &str, file_name: &str) -> Result<Vec<u8>> {
    let _span = tracing::info_span!("download_model_file", file_name).entered();
    let url = Url::parse(&format!("{}/{model}/resolve/main/{file_name}", hub_url.trim_end_matches('/')));
    let url = url.map_err(|_| HubError::InvalidUrl)?;
    let client = create_client(&url, |builder| builder.read_timeout(READ_TIMEOUT))?;
    let bytes = create_runtime()?.block_on(async {
        let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
        read_body(&mut response.map_err(reqwest::Error::without_url)?, MAX_FILE_BYTES).await
    });
    bytes.map_err(|error: TransportError| {
        HubError::Download { model: model.into(), file_name: file_name.into(), cause: error.to_string() }
            .into()
    })
}
