//! Stores a model's replies, so that a run can be replayed without the model.
//!
//! Replies are keyed by conversation and turn, since two conversations may get different replies to equal requests.

use std::collections::BTreeMap;

use forge_core::Digest;
use forge_core::documents::{RecordedReply, RecordingHeader, Reply, VERSION};
use forge_util::Result;
use serde_json::{Value, json};

use crate::{Message, Request};

forge_util::define_error! {
    enum RecordingError {
        #[error("{name}: not a recording: {source}")]
        InvalidHeader { name: String, source: serde_json::Error } => Input("Record it again.", Record),
        #[error("{name}: recording format {version} is not the supported {VERSION}")]
        UnsupportedVersion { name: String, version: u32 } => Input("Record it again.", Record),
        #[error("{name}: reply {number}: {source}")]
        InvalidReply { name: String, number: usize, source: serde_json::Error } => Input("Record it again.", Record),
        #[error("the run no longer matches its recording: request {turn} of {conversation} {difference}")]
        Stale { conversation: String, turn: usize, difference: &'static str }
            => Unavailable("Record it again; `make record` does that for the demo.", Record),
    }
}

#[derive(Debug, Clone)]
pub struct Recording {
    pub(crate) header: RecordingHeader,
    entries: BTreeMap<(String, usize), RecordedReply>,
}

impl Recording {
    pub(crate) fn new(header: RecordingHeader) -> Self {
        Self { header, entries: BTreeMap::new() }
    }

    /// `name` identifies the recording in error messages.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let header: RecordingHeader = serde_json::from_str(lines.next().unwrap_or_default())
            .map_err(|source| RecordingError::InvalidHeader { name: name.into(), source })?;
        if header.version != VERSION {
            let (name, version) = (name.into(), header.version);
            return Err(RecordingError::UnsupportedVersion { name, version }.into());
        }
        let mut entries = BTreeMap::new();
        for (number, line) in (1..).zip(lines) {
            let entry: RecordedReply = serde_json::from_str(line)
                .map_err(|source| RecordingError::InvalidReply { name: name.into(), number, source })?;
            entries.insert((entry.conversation.clone(), entry.turn), entry);
        }
        Ok(Self { header, entries })
    }

    pub fn to_text(&self) -> String {
        let entries = self.entries.values().map(|entry| json!(entry));
        [json!(self.header)].into_iter().chain(entries).map(|line| format!("{line}\n")).collect()
    }

    pub(crate) fn add_reply(&mut self, conversation: &str, request: &Request, reply: &Reply) {
        let (turn, request_hashes) = (compute_turn(request), hash_request(request));
        let entry =
            RecordedReply { conversation: conversation.into(), turn, request_hashes, reply: reply.clone() };
        self.entries.insert((conversation.into(), turn), entry);
    }

    pub(crate) fn find_reply(&self, conversation: &str, request: &Request) -> Result<Reply> {
        let (turn, (instructions_hash, messages_hash)) = (compute_turn(request), hash_request(request));
        let difference = match self.entries.get(&(conversation.into(), turn)) {
            None => "was never recorded",
            Some(entry) if entry.request_hashes.0 != instructions_hash => "has other instructions or tools",
            Some(entry) if entry.request_hashes.1 == messages_hash => {
                tracing::debug!(conversation, turn, "replaying a recorded reply");
                return Ok(entry.reply.clone());
            }
            Some(_) if turn == 1 => "has another prompt or skill",
            Some(_) => "holds another tool result",
        };
        tracing::debug!(conversation, turn, difference, "no recorded reply matches");
        Err(RecordingError::Stale { conversation: conversation.into(), turn, difference }.into())
    }
}

/// Returns the 1-based turn number of `request` in its conversation.
fn compute_turn(request: &Request) -> usize {
    request.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count() + 1
}

fn hash_request(request: &Request) -> (Digest, Digest) {
    let hash = |part: Value| Digest::new(&blake3::hash(part.to_string().as_bytes()).to_hex()[..16]);
    (hash(json!([request.system, request.tools, request.schema])), hash(json!(request.messages)))
}
