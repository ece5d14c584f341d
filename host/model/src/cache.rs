//! Stores each paid reply on disk, so that a job that was stopped resumes without paying for it again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use forge_util::cache::{read_cache_entry, write_cache_entry};
use forge_util::lock;
use regex::regex;
use serde_json::{Value, json};

use crate::client::ChatResult;
use crate::{Message, Request};

pub struct ReplyCache {
    directory: PathBuf,
    model_key: Value,
    /// The files that this job has used, by conversation.
    used_paths: Mutex<BTreeMap<String, Vec<PathBuf>>>,
    is_retained: AtomicBool,
}

impl ReplyCache {
    pub fn new(directory: PathBuf, model_key: Value) -> Self {
        Self { directory, model_key, used_paths: Mutex::default(), is_retained: AtomicBool::new(false) }
    }

    /// Returns the reply that an earlier job stored for `request`, or stores the result of `send`.
    pub fn get_or_send(
        &self,
        conversation: &str,
        request: &Request,
        send: impl FnOnce() -> ChatResult,
    ) -> ChatResult {
        let path = self.reserve_path(conversation, request);
        if let Some(reply) = read_cache_entry(&path) {
            tracing::debug!(conversation, "reply cache hit");
            return Ok(reply);
        }
        let reply = send().inspect_err(|_| self.retain())?;
        // The reply is paid for, so a failed write must not discard it.
        let _ = write_cache_entry(&path, &reply);
        Ok(reply)
    }

    pub fn retain(&self) {
        self.is_retained.store(true, Ordering::Relaxed);
    }

    /// Deletes this job's replies, unless they are retained.
    pub fn release(&self) {
        if !self.is_retained.load(Ordering::Relaxed) {
            self.discard("");
        }
    }

    /// Deletes this job's replies in the conversations that start with `prefix`.
    pub fn discard(&self, prefix: &str) {
        let mut used_paths = lock(&self.used_paths);
        let conversations = used_paths.extract_if(.., |conversation, _| conversation.starts_with(prefix));
        conversations.flat_map(|(_, paths)| paths).for_each(|path| drop(std::fs::remove_file(path)));
    }

    /// Each repetition of a request within a job has its own file, because the caller expects a new sample.
    fn reserve_path(&self, conversation: &str, request: &Request) -> PathBuf {
        let messages: Vec<_> = request.messages.iter().enumerate().map(to_message_key).collect();
        let key =
            json!([self.model_key, conversation, request.system, request.tools, request.schema, messages]);
        let hash = blake3::hash(key.to_string().as_bytes());
        let mut used_paths = lock(&self.used_paths);
        let paths = used_paths.entry(conversation.into()).or_default();
        let mut candidates =
            (0..=paths.len()).map(|repetition| self.directory.join(format!("{hash}-{repetition}.json")));
        let path =
            candidates.find(|path| !paths.contains(path)).expect("there are more candidates than used paths");
        paths.push_mut(path).clone()
    }
}

/// The tools run again on a resume, so the key omits the times of day and durations in their results, as printed by
/// `ls -l` or a test runner. Any other difference is a cache miss.
fn to_message_key((index, message): (usize, &Message)) -> Value {
    let time = regex!(r"(?-u)(?:[A-Z][a-z]{2} +\d+ +)?\d\d:\d\d(?::\d\d(?:\.\d+)?)?|\d+\.\d+ ?m?s\b");
    match message {
        Message::User(prompt) if index == 0 => json!(prompt),
        Message::User(text) | Message::ToolResult { text, .. } => json!(time.replace_all(text, "")),
        Message::Assistant(reply) => json!([reply.text, reply.calls]),
    }
}

#[cfg(test)]
mod tests {
    use forge_core::documents::Reply;

    use super::*;

    /// Returns the text of the cached reply, or else `new_text`.
    fn get_reply(cache: &ReplyCache, prompt: &str, tool_result: &str, new_text: &str) -> String {
        let mut request = Request::from_prompt("", prompt);
        request.messages.push(Message::ToolResult { id: "1".into(), text: tool_result.into() });
        let send = || Ok(Reply { text: new_text.into(), ..Reply::default() });
        cache.get_or_send("task/case", &request, send).unwrap().text
    }

    #[test]
    fn a_reply_is_reused_only_if_its_request_differs_in_nothing_but_clock_times() {
        let directory = forge_util::files::create_scratch_dir().unwrap();
        let open_cache = || ReplyCache::new(directory.path().into(), json!("model"));
        let (cache, listing) = (open_cache(), "12 Jan  8 15:26 a.txt in 0.12s");
        assert_eq!(get_reply(&cache, "At 10:00", listing, "first"), "first");
        assert_eq!(get_reply(&cache, "At 10:00", listing, "second"), "second");
        for (prompt, tool_result, expected) in [
            ("At 10:00", "12 Feb 10 09:01 a.txt in 3.40s", "first"),
            ("At 10:00", "13 Jan  8 15:26 a.txt in 0.12s", "new"),
            ("At 11:00", listing, "new"),
        ] {
            assert_eq!(
                get_reply(&open_cache(), prompt, tool_result, "new"),
                expected,
                "{prompt}: {tool_result}"
            );
        }
        cache.release();
        assert_eq!(get_reply(&open_cache(), "At 10:00", listing, "new"), "new");
    }
}
