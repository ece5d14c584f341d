//! Sends notices to a chat between turns.

use forge_core::documents::hermes::Speaker;
use forge_util::{files, limits, text};

use super::{Peer, StateDirectory, state};
use crate::servers::log_error;

pub struct Notifier {
    pub plugin: &'static Peer,
    pub state: &'static StateDirectory,
}

impl Notifier {
    /// Returns whether `notice` reached the chat. It is not queued.
    pub fn try_send(&self, recipient: &Speaker, notice: &str) -> bool {
        let text = format!("skill-forge: {}", text::escape_control_characters(notice));
        let params = serde_json::json!({"chat": recipient.chat, "text": text});
        self.plugin.call("say", params).is_ok_and(|is_sent| is_sent == true)
    }

    /// Sends `notice`, or queues it for the chat's next turn or command.
    pub fn send(&self, recipient: &Speaker, notice: &str) {
        if !self.try_send(recipient, notice) {
            let name = format!("{}.{}", get_queue_name(recipient), jiff::Timestamp::now().as_nanosecond());
            log_error(files::write_atomic(&self.state.path("notices").join(name), notice.as_bytes()));
        }
    }

    /// Passes each notice queued for `recipient` or for anyone to `deliver`, and deletes it if that returns true.
    pub fn drain_queue(&self, recipient: &Speaker, mut deliver: impl FnMut(&str) -> bool) {
        let queues = [recipient, &Speaker::default()].map(get_queue_name);
        for path in state::list_directory(&self.state.path("notices")) {
            let is_addressed = queues.iter().any(|queue| path.file_stem() == Some(queue.as_ref()));
            if is_addressed && files::read_text(&path, limits::MIB).is_ok_and(|notice| deliver(&notice)) {
                let _ = std::fs::remove_file(&path);
            }
        }
    }
}

fn get_queue_name(recipient: &Speaker) -> String {
    state::to_file_name(recipient.chat.as_deref().unwrap_or("anyone"))
}
