//! Bidirectional JSON-RPC 2.0, with one message per line.

use std::collections::HashMap;
use std::io::{BufRead, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use forge_util::{ErrorKind, Result, limits, lock};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::HermesError;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

/// Applies to requests that call no model.
pub const RPC_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Request {
    /// Null for a notification, which gets no reply.
    pub id: Value,
    pub method: String,
    pub params: Value,
}

type Callback = Box<dyn FnOnce(Result<Value>) + Send>;

pub struct Peer {
    output: Mutex<Box<dyn Write + Send>>,
    /// By request id. `None` after the input has ended.
    callbacks: Mutex<Option<HashMap<u64, Callback>>>,
    next_id: AtomicU64,
}

impl Peer {
    pub fn new(output: impl Write + Send + 'static) -> Self {
        let callbacks = Mutex::new(Some(HashMap::new()));
        Self { output: Mutex::new(Box::new(output)), callbacks, next_id: AtomicU64::new(1) }
    }

    /// Reads until `input` ends. `dispatch` must not block, because this thread also reads replies.
    pub fn listen(&self, mut input: impl BufRead, mut dispatch: impl FnMut(Request)) {
        let mut line = Vec::new();
        while input.by_ref().take(limits::MESSAGE_BYTES).read_until(b'\n', &mut line).is_ok_and(|n| n > 0) {
            if line.len() as u64 == limits::MESSAGE_BYTES && !line.ends_with(b"\n") {
                let _ = input.skip_until(b'\n');
                let message = format!("a message is over {} MiB", limits::MESSAGE_BYTES / limits::MIB);
                self.send_error(&recover_id(&line), INVALID_REQUEST, &message);
            } else if !line.trim_ascii().is_empty() {
                self.receive_line(&line, &mut dispatch);
            }
            line = Vec::new();
        }
        let callbacks = lock(&self.callbacks).take().into_iter().flatten();
        callbacks.for_each(|(_, callback)| callback(Err(HermesError::Disconnected.into())));
    }

    fn receive_line(&self, line: &[u8], dispatch: &mut impl FnMut(Request)) {
        let mut message = match serde_json::from_slice::<Value>(line) {
            Ok(message @ Value::Object(_)) => message,
            Ok(_) => return self.send_error(&Value::Null, INVALID_REQUEST, "a message is not an object"),
            Err(error) => {
                let message = format!("a message is not JSON: {error}");
                return self.send_error(&recover_id(line), PARSE_ERROR, &message);
            }
        };
        if let Some(method) = message["method"].as_str().map(str::to_owned) {
            return dispatch(Request { id: message["id"].take(), method, params: message["params"].take() });
        }
        let callback = message["id"].as_u64().and_then(|id| lock(&self.callbacks).as_mut()?.remove(&id));
        let Some(callback) = callback else { return };
        callback(match message["error"]["message"].as_str() {
            Some(response) => Err(HermesError::PluginFailed { response: response.into() }.into()),
            None => Ok(message["result"].take()),
        });
    }

    /// Replies even if `handler` panics, because the agent may be blocked on the reply.
    pub fn handle<P: DeserializeOwned>(&self, request: Request, handler: impl FnOnce(P) -> Result<Value>) {
        let Request { id, method, params } = request;
        let _span = tracing::debug_span!("request", method).entered();
        let result = match serde_json::from_value(params) {
            Ok(params) => catch_unwind(AssertUnwindSafe(|| handler(params)))
                .unwrap_or_else(|_| Err(HermesError::Panicked { method }.into())),
            Err(source) => Err(HermesError::InvalidParams { method, source }.into()),
        };
        self.reply(&id, result);
    }

    pub fn reply(&self, id: &Value, result: Result<Value>) {
        match result {
            _ if id.is_null() => {}
            Ok(result) => self.send(&json!({"jsonrpc": "2.0", "id": id, "result": result})),
            Err(error) => {
                let code = if error.kind() == ErrorKind::Input { INVALID_PARAMS } else { INTERNAL_ERROR };
                let hint = crate::output::format_hint(&error.hint());
                self.send_error(id, code, &format!("{error}. {}", hint.trim_end_matches('.')));
            }
        }
    }

    pub fn reject_method(&self, Request { id, method, .. }: &Request) {
        if !id.is_null() {
            self.send_error(id, METHOD_NOT_FOUND, &format!("there is no method {method}"));
        }
    }

    /// `callback` runs on the reader thread, so it must not block.
    pub fn send_request(&self, method: &str, params: Value, callback: Callback) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        match lock(&self.callbacks).as_mut() {
            Some(callbacks) => callbacks.insert(id, callback),
            None => return callback(Err(HermesError::Disconnected.into())),
        };
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    pub fn call(&self, method: &str, params: Value) -> Result<Value> {
        let (sender, receiver) = mpsc::channel();
        self.send_request(method, params, Box::new(move |result| drop(sender.send(result))));
        receiver.recv_timeout(RPC_TIMEOUT).map_err(|_| HermesError::TimedOut { method: method.into() })?
    }

    pub fn is_disconnected(&self) -> bool {
        lock(&self.callbacks).is_none()
    }

    fn send_error(&self, id: &Value, code: i32, message: &str) {
        self.send(&json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}));
    }

    /// Ignores write errors: if the plugin has exited, the input ends too.
    fn send(&self, message: &Value) {
        let (line, mut output) = (format!("{message}\n"), lock(&self.output));
        let _ = output.write_all(line.as_bytes()).and_then(|()| output.flush());
    }
}

/// Extracts the id from the start of an unparsable request, so that its sender does not wait for a timeout.
fn recover_id(line: &[u8]) -> Value {
    let prefix = String::from_utf8_lossy(&line[..line.len().min(100)]);
    let Some((header, _)) = prefix.split_once(", \"method\"") else { return Value::Null };
    serde_json::from_str::<Value>(&format!("{header}}}")).unwrap_or_default()["id"].clone()
}
