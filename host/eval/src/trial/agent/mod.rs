//! The agent loop: ask the model, run the tools that it calls, until it answers.

mod protocol;

use forge_core::documents::{Call, ResponseIndex, ToolCall, Trace};
use forge_core::skill::{Skill, delivery};
use forge_model::{ChatError, Message, Model};
use forge_sandbox::recorded::UNRECORDED_PREFIX;
use forge_sandbox::{Episode, EpisodeSpec, Runtime};
use forge_trace::Redactor;
use protocol::{AgentAction, ToolProtocolState};
use serde_json::{Value, json};

use super::tools::{self, ToolError, Tools};
use super::{EpisodeError, TrialError};

/// The same for both arms and every case, so that a provider can cache it.
const SYSTEM_PROMPT: &str = "You do tasks on a Linux computer by calling tools. \
The task's files are in /workspace, the current folder. There is no network, and nobody to ask. \
If a skill follows the task, follow it.";
const NO_NETWORK: &str = "There is no network, and";
/// For a case that has recordings.
const WITH_NETWORK: &str = "You can make web requests, but there is";

pub struct Agent {
    pub model: Model,
    pub runtime: Runtime,
    /// Everything that goes to the model passes through it.
    pub redactor: Redactor,
    protocol: ToolProtocolState,
}

/// What an agent did on one prompt.
pub struct AgentRun {
    /// Redacted. Its prompt excludes the skill.
    pub trace: Trace,
    pub calls: u32,
    pub model_calls: u32,
    pub tokens: u64,
    pub cost: Option<f64>,
    /// Why the agent gave no answer, if it gave none. That counts as the agent's failure.
    pub abort_reason: Option<String>,
    pub episode: Box<dyn Episode>,
}

impl Agent {
    pub fn new(model: Model, runtime: Runtime, redactor: Redactor) -> Self {
        Self { protocol: ToolProtocolState::new(model.protocol()), model, runtime, redactor }
    }

    /// Returns the protocol by which the model can call tools, if any. Costs up to two short model calls.
    pub fn probe_tool_protocol(&self) -> Result<Option<&'static str>, ChatError> {
        Ok(self.protocol.probe(&self.model)?.map(Into::into))
    }

    /// `conversation` names the episode in a recording. `spec` must mount the skill, if there is one.
    pub fn run_prompt(
        &self,
        conversation: &str,
        spec: &EpisodeSpec,
        prompt: &str,
        skill: Option<&Skill>,
        max_turns: usize,
    ) -> Result<AgentRun, EpisodeError> {
        let style = self.protocol.style();
        let message =
            skill.map_or(prompt.to_owned(), |skill| format!("{prompt}\n\n{}", skill.to_inline_block()));
        let index = ResponseIndex::read(&spec.input)?;
        let recorded = tools::recorded::infer_schemas(index.as_ref().map_or(&[], |index| &index.tools));
        let system = index.map_or(SYSTEM_PROMPT.into(), |_| SYSTEM_PROMPT.replace(NO_NETWORK, WITH_NETWORK));
        let mut request = style.build_request(&system, self.redactor.redact_text(&message), &recorded);
        let cwd = Some(forge_sandbox::WORKSPACE.into());
        let mut run = AgentRun {
            trace: Trace { prompt: self.redactor.redact_text(prompt), cwd, ..Trace::default() },
            // Retrieval does not serve a long skill inline, so in real use a call loads it.
            calls: skill.map_or(0, |skill| u32::from(!delivery::fits_inline(&skill.body))),
            model_calls: 0,
            tokens: 0,
            cost: Some(0.0),
            abort_reason: Some(format!("the agent had not finished after {max_turns} turns")),
            episode: self.runtime.start(spec).map_err(EpisodeError::Recoverable)?,
        };
        let label = self.protocol.label_conversation(conversation, style);
        let restart = || {
            tracing::info!(conversation, from = ?style, "restarting the episode with another tool protocol");
            self.run_prompt(conversation, spec, prompt, skill, max_turns)
        };
        let needs_fallback = || self.protocol.needs_fallback(style, &self.model);
        for turn in 0..max_turns {
            let reply = match self.model.chat(&label, &request) {
                Err(ChatError::ToolsUnsupported(_)) if needs_fallback()? => return restart(),
                Err(ChatError::ContextOverflow(_)) if turn > 0 => {
                    run.abort_reason = Some("the agent filled the model's context".into());
                    break;
                }
                reply => reply?,
            };
            run.model_calls += 1;
            run.tokens += reply.usage.tokens();
            run.cost = run.cost.zip(reply.usage.cost).map(|(total, cost)| total + cost);
            match style.parse_reply(reply, &mut request) {
                AgentAction::Answer(_) if turn == 0 && needs_fallback()? => return restart(),
                AgentAction::Answer(answer) => {
                    (run.trace.answer, run.abort_reason) = (self.redactor.redact_text(&answer), None);
                    break;
                }
                AgentAction::Unreadable(text) => request.messages.push(Message::User(text.into())),
                AgentAction::Calls(calls) => {
                    self.protocol.confirm_style(style);
                    let (episode, timeout) = (&mut *run.episode, spec.limits.timeout);
                    let mut tools = Tools { episode, skill, recorded: &recorded, timeout };
                    for call in calls {
                        let record = self.execute_tool_call(&call, &mut tools)?;
                        request.messages.push(style.format_result(&call, record.result.clone()));
                        run.trace.calls.push(record);
                        run.calls += 1;
                    }
                }
            }
        }
        run.trace = self.redactor.redact_trace(run.trace);
        Ok(run)
    }

    fn execute_tool_call(&self, call: &ToolCall, tools: &mut Tools<'_>) -> Result<Call, EpisodeError> {
        let args = call.parse_arguments();
        let outcome = match &args {
            Some(args) => tools.call(&call.name, args),
            None => Err("the arguments are not a whole JSON object, so nothing was run".to_owned().into()),
        };
        let result = match outcome {
            Ok(result) => result,
            Err(ToolError::InvalidCall(message)) => json!({"error": message}),
            // The other sandbox has the same recordings, so it is not tried.
            Err(ToolError::Gap(gap)) if gap.starts_with(UNRECORDED_PREFIX) => {
                let gap = self.redactor.redact_text(&gap);
                return Err(EpisodeError::recoverable(TrialError::UnrecordedRequest { gap }));
            }
            Err(ToolError::Gap(gap)) => return Err(EpisodeError::Gap(self.redactor.redact_text(&gap))),
            Err(ToolError::SandboxFailure(error)) => return Err(EpisodeError::Recoverable(error)),
        };
        let args = args.map_or(Value::Null, Value::Object);
        let redactor = self.redactor.with_secrets_from_call(&args, &result.to_string());
        let result = tools::format_result(result, &|text| redactor.redact_text(text));
        Ok(Call { tool: call.name.clone(), args, result, remark: None })
    }
}
