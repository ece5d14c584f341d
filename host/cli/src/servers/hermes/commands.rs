//! The slash commands.

use forge_generate::derive::DisputeSide;
use forge_util::{Result, text};
use serde_json::{Value, json};

use super::drafts::is_safe_name;
use super::error::format_chat_error;
use super::status::StatusReporter;
use super::{Command, DraftService, ForgeService, HermesError, Notifier};

const USAGE: &str = "/forge <name> makes a skill of the last task, and keeps it if a replay shows that it helps. \
After the name you can give turns (2-4), a task directory, or the task in your own words.";

pub struct CommandHandler {
    pub notifier: &'static Notifier,
    pub drafts: &'static DraftService,
    pub forges: ForgeService,
    pub status: StatusReporter,
}

impl CommandHandler {
    /// Returns the speaker's queued notices, followed by the reply to `command`.
    pub fn run(&self, command: &Command) -> Result<Value> {
        self.forges.report_interrupted();
        let result = self.execute(command);
        let mut paragraphs = Vec::new();
        self.notifier.drain_queue(&command.speaker, |notice| {
            paragraphs.push(notice.to_owned());
            true
        });
        paragraphs.push(result.unwrap_or_else(|error| format!("skill-forge: {}", format_chat_error(&error))));
        Ok(json!({"text": text::escape_control_characters(&paragraphs.join("\n\n"))}))
    }

    fn execute(&self, command: &Command) -> Result<String> {
        let (text, speaker) = (command.text.trim(), &command.speaker);
        let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let jobs = self.forges.list_running(speaker);
        let job = jobs.iter().find(|job| job.name == name);
        match command.name.as_str() {
            "forge-status" if name.is_empty() => {
                drop(self.drafts.lock()?); // Imports spooled writes.
                self.status.format_status(speaker, &jobs)
            }
            "forge" if name.is_empty() => Ok(USAGE.into()),
            other if name.is_empty() => Err(HermesError::MissingName { command: other.into() }.into()),
            _ if !is_safe_name(name) => forge_core::skill::spec::check_name(name).map(|()| USAGE.into()),
            "forge" => self.forges.start_requested(command, name, rest.trim()),
            "forge-status" => self.status.format_draft(speaker, name),
            "forge-accept" => self.drafts.accept(speaker, name),
            "forge-rollback" => self.drafts.roll_back(name),
            "forge-reject" if let Some(job) = job => {
                job.stop();
                Ok(format!("Stopping the forge of {name}. /forge {name} resumes it."))
            }
            "forge-reject" => self.drafts.reject(speaker, name),
            "forge-trust" => {
                let side = match rest.trim().to_lowercase().as_str() {
                    "session" => DisputeSide::Session,
                    "others" => DisputeSide::Others,
                    _ => return Err(HermesError::MissingSide { name: name.into() }.into()),
                };
                if !job.is_some_and(|job| job.answer_question(side)) {
                    return Err(HermesError::NoQuestion { name: name.into() }.into());
                }
                Ok(format!("Going on with {name}."))
            }
            _ => Ok(USAGE.into()),
        }
    }
}
