//! Hermes's tools, executed in a sandbox episode. Results have the shape that Hermes gives them.

mod files;
pub mod patch;
pub mod recorded;
mod schemas;
mod search;

use std::time::Duration;

use forge_core::skill::{Skill, resolve_skill_paths};
use forge_sandbox::{Episode, SandboxOutput};
use forge_util::{Error, limits, text};
pub use schemas::build_schemas;
use serde_json::{Map, Value, json};

const CODE_FILE: &str = "/tmp/.execute_code/script.py";

pub struct Tools<'a> {
    pub episode: &'a mut dyn Episode,
    /// The skill that `skill_view` can show.
    pub skill: Option<&'a Skill>,
    /// Additional tools, which the case has recordings of.
    pub recorded: &'a [forge_model::Tool],
    /// For a command that names no timeout of its own.
    pub timeout: Duration,
}

#[derive(Debug)]
pub enum ToolError {
    /// The call is invalid. The agent gets the message and continues.
    InvalidCall(String),
    /// The sandbox cannot do what the real terminal would.
    Gap(String),
    SandboxFailure(Error),
}

impl From<String> for ToolError {
    fn from(message: String) -> Self {
        Self::InvalidCall(message)
    }
}

/// A call's arguments. Models send `null` for "not given", and numbers as strings.
#[derive(Clone, Copy)]
struct Args<'a>(&'a Map<String, Value>);

impl<'a> Args<'a> {
    fn get_text(self, name: &str) -> Option<&'a str> {
        self.0.get(name)?.as_str()
    }

    fn get_nonempty(self, name: &str) -> Option<&'a str> {
        self.get_text(name).filter(|text| !text.is_empty())
    }

    fn require_text(self, name: &str) -> Result<&'a str, String> {
        self.get_text(name).ok_or_else(|| format!("`{name}` is required, as a string"))
    }

    fn get_number(self, name: &str) -> Option<usize> {
        let value = self.0.get(name)?;
        value.as_f64().map(|number| number as usize).or_else(|| value.as_str()?.trim().parse().ok())
    }

    fn is_set(self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value == true || value == "true")
    }
}

impl Tools<'_> {
    /// The result is not yet redacted, nor truncated.
    pub fn call(&mut self, name: &str, args: &Map<String, Value>) -> Result<Value, ToolError> {
        let args = Args(args);
        match name {
            "terminal" => self.run_terminal(args),
            "execute_code" => self.execute_code(args),
            "read_file" => Ok(files::read_file(self.episode, args)?),
            "write_file" => Ok(files::write_file(self.episode, args)?),
            "patch" => Ok(files::apply_patch(self.episode, args)?),
            "search_files" => Ok(search::search_files(self.episode, args)?),
            "skill_view" => Ok(self.view_skill(args)?),
            _ if self.recorded.iter().any(|tool| tool.name == name) => {
                let command = recorded::build_command(name, args.0);
                let text = decode_output(&self.run_command(&command, self.timeout)?);
                Ok(serde_json::from_str(&text).unwrap_or(text.into()))
            }
            _ => {
                let names: Vec<_> = build_schemas().into_iter().map(|tool| tool.name).collect();
                Err(format!("there is no tool named {name:?}; the tools are {}", names.join(", ")).into())
            }
        }
    }

    fn run_terminal(&mut self, args: Args<'_>) -> Result<Value, ToolError> {
        let command = args.require_text("command")?;
        let timeout = args.get_number("timeout").filter(|seconds| *seconds > 0);
        let timeout = timeout.map_or(self.timeout, |seconds| Duration::from_secs(seconds as u64));
        let cd_command = args.get_nonempty("workdir").map(build_cd_command);
        let output = match cd_command.map(|command| self.run_command(&command, timeout)).transpose()? {
            Some(cd_output) if cd_output.exit_code != 0 => cd_output,
            _ => self.run_command(command, timeout)?,
        };
        Ok(json!({"output": decode_output(&output), "exit_code": output.exit_code, "error": null}))
    }

    fn execute_code(&mut self, args: Args<'_>) -> Result<Value, ToolError> {
        let code = args.require_text("code")?;
        self.episode.write_file(CODE_FILE, code.as_bytes()).map_err(|error| error.to_string())?;
        let command = format!("PYTHONPATH=.${{PYTHONPATH:+:$PYTHONPATH}} python3 {CODE_FILE}");
        let output = self.run_command(&command, self.timeout)?;
        let status = if output.exit_code == 0 { "success" } else { "error" };
        Ok(json!({"status": status, "output": decode_output(&output), "exit_code": output.exit_code}))
    }

    fn run_command(&mut self, command: &str, timeout: Duration) -> Result<SandboxOutput, ToolError> {
        let output = self.episode.run(command, timeout).map_err(ToolError::SandboxFailure)?;
        output.gaps.first().cloned().map_or(Ok(output), |gap| Err(ToolError::Gap(gap)))
    }

    fn view_skill(&self, args: Args<'_>) -> Result<Value, String> {
        let name = args.require_text("name")?;
        let skill = self.skill.filter(|skill| name.rsplit('/').next() == Some(&skill.name));
        let skill = skill.ok_or_else(|| format!("Skill '{name}' not found"))?;
        let path = args.get_nonempty("file_path").unwrap_or("SKILL.md").trim_start_matches("./");
        let bytes =
            skill.files.file(path).ok_or_else(|| format!("File '{path}' not found in skill '{name}'"))?;
        let content = resolve_skill_paths(&String::from_utf8_lossy(bytes), &skill.mount_point());
        let others =
            skill.files.files().map(|(path, _)| path.to_string_lossy()).filter(|path| path != "SKILL.md");
        Ok(json!({
            "success": true,
            "name": skill.name,
            "description": skill.description,
            "content": content,
            "skill_dir": skill.mount_point(),
            "linked_files": others.take(200).collect::<Vec<_>>(),
        }))
    }
}

pub(crate) fn build_cd_command(directory: &str) -> String {
    let below_home = directory.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    match below_home.map(|rest| format!("/{}", rest.trim_start_matches('/'))) {
        Some(path) => format!("cd \"$HOME\"{}", text::shell_quote(&path)),
        None => format!("cd -- {}", text::shell_quote(directory)),
    }
}

fn decode_output(output: &SandboxOutput) -> String {
    String::from_utf8_lossy(&output.combined).trim_end().to_owned()
}

/// Formats `result` for a model. Redacts before truncating, since a truncated secret is not recognised.
pub(crate) fn format_result(mut result: Value, redact: &impl Fn(&str) -> String) -> String {
    fn sanitize_strings(value: &mut Value, redact: &impl Fn(&str) -> String) {
        match value {
            Value::String(text) => {
                *text = text::truncate_middle(&redact(text), limits::TOOL_RESULT_BYTES).into_owned()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| sanitize_strings(item, redact)),
            Value::Object(entries) => entries.values_mut().for_each(|item| sanitize_strings(item, redact)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    sanitize_strings(&mut result, redact);
    text::truncate_middle(&result.to_string(), 2 * limits::TOOL_RESULT_BYTES).into_owned()
}
