//! Relays model calls through the plugin, which has the user's credentials and a client for every provider.

use std::time::Duration;

use forge_model::{Relay, RelayResponse};
use forge_util::Result;
use serde_json::{Value, json};

pub struct PluginRelay {
    pub plugin: &'static super::rpc::Peer,
    pub model_key: String,
}

impl Relay for PluginRelay {
    fn post(&self, body: Value, timeout: Duration, callback: Box<dyn FnOnce(Result<RelayResponse>) + Send>) {
        let params = json!({"key": self.model_key, "body": body, "timeout": timeout.as_secs_f64()});
        let parse = |mut response: Value| RelayResponse {
            status: response["status"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(502),
            retry_after: response["retry_after"].as_str().map(str::to_owned),
            body: response["body"].take(),
        };
        self.plugin.send_request("model.chat", params, Box::new(move |reply| callback(reply.map(parse))));
    }
}
