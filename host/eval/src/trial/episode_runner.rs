//! Runs, checks and caches one episode: one arm on one case.

use std::path::PathBuf;

use forge_core::SkillHash;
use forge_core::documents::{CheckResult, EpisodeRecord, Grant, SandboxKind};
use forge_core::skill::Skill;
use forge_model::Settings;
use forge_sandbox::{Episode, EpisodeSpec, Mount, Runtime};
use forge_util::{Error, Result, files};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::judge::ArmOutput;
use super::{Agent, AgentRun, EpisodeError, TrialError};
use crate::task::{Case, Checker, Task};
use forge_util::cache::{read_cache_entry, write_cache_entry};

pub type EpisodeResult = Result<EpisodeRecord, EpisodeError>;

/// Raise it when the agent's prompt or tools change, so that older episodes are not reused.
const AGENT_VERSION: u32 = 1;

/// The skill of one arm of a trial. The default has none.
#[derive(Default)]
pub struct Arm {
    /// The skill, and a private copy of its files that no later edit can change.
    skill: Option<(Skill, TempDir)>,
    hash: Option<SkillHash>,
}

impl Arm {
    pub fn from_skill(skill: &Skill) -> Result<Self> {
        let (mut copy, directory) = (skill.clone(), files::create_scratch_dir()?);
        copy.files.0.retain(|path, _| !forge_trace::is_secret_file(path));
        copy.files.write(directory.path())?;
        Ok(Self { hash: Some(skill.hash()), skill: Some((copy, directory)) })
    }

    pub fn skill(&self) -> Option<&Skill> {
        self.skill.as_ref().map(|(skill, _)| skill)
    }

    pub fn hash(&self) -> Option<&SkillHash> {
        self.hash.as_ref()
    }
}

/// The settings that both arms share.
pub struct EpisodeRunner<'a> {
    pub agent: &'a Agent,
    pub task: &'a Task,
    pub sandbox: SandboxKind,
    /// The toolchains that the native sandbox is given. None if the user has not allowed that sandbox.
    pub native: Option<Vec<Grant>>,
    /// Holds finished episodes, so that none is paid for twice.
    pub cache_directory: PathBuf,
    /// The maximum number of concurrent episodes.
    pub concurrency: usize,
}

impl EpisodeRunner<'_> {
    pub fn runtime(&self) -> &Runtime {
        &self.agent.runtime
    }

    pub fn build_spec(&self, case: &Case, arm: &Arm, sandbox: SandboxKind) -> EpisodeSpec {
        let mut spec = self.task.build_episode_spec(sandbox, &case.input);
        spec.extend(self.native.iter().flatten().filter(|_| sandbox == SandboxKind::Native));
        let to_mount = |(skill, copy): &(Skill, TempDir)| Mount::read_only(copy.path(), skill.mount_point());
        spec.read_only.extend(arm.skill.as_ref().map(to_mount));
        spec
    }

    /// Whether an episode that hits a gap in WASI may run again in the native sandbox.
    pub fn can_fall_back(&self) -> bool {
        self.sandbox == SandboxKind::Wasi && self.native.is_some()
    }

    /// Runs `arm` on `case` in the default sandbox, unless that episode is cached.
    pub fn run_episode(&self, case: &Case, arm: &Arm) -> EpisodeResult {
        self.run_episode_in(case, arm, self.sandbox)
    }

    pub(super) fn run_episode_in(&self, case: &Case, arm: &Arm, sandbox: SandboxKind) -> EpisodeResult {
        let skill @ (_, name) = (arm.hash(), arm.skill().map(|skill| &skill.name));
        let _span = tracing::info_span!("episode", case = %case.name, skill = name, %sandbox).entered();
        let (toolbox, task) = (Runtime::toolbox_digest(), self.task.digest());
        let mut key = json!([AGENT_VERSION, toolbox, sandbox, task, case.digest, skill]);
        if !self.task.rubric.is_empty() {
            key = json!([key, "compared"]);
        }
        let arm_name =
            name.zip(arm.hash()).map_or("no-skill".into(), |(name, hash)| format!("{name}-{hash:.8}"));
        let conversation = format!("{}/{}/{arm_name}/{sandbox}", self.task.name, case.name);
        let (record, reused) =
            self.get_or_compute(&key, || self.run_case(case, arm, sandbox, &conversation))?;
        self.agent.model.discard_replies(&conversation);
        Ok(EpisodeRecord { reused, ..record })
    }

    /// Returns this model's cached value for `key`, or caches the result of `compute`. The flag is true on a hit.
    pub fn get_or_compute<T: Serialize + DeserializeOwned, E: From<Error>>(
        &self,
        key: &Value,
        compute: impl FnOnce() -> Result<T, E>,
    ) -> Result<(T, bool), E> {
        let path = self.cache_path(key);
        let cached = read_cache_entry(&path);
        tracing::debug!(path = %path.display(), hit = cached.is_some(), "episode cache lookup");
        if let Some(value) = cached {
            return Ok((value, true));
        }
        let value = compute()?;
        write_cache_entry(&path, &value)?;
        Ok((value, false))
    }

    fn cache_path(&self, key: &Value) -> PathBuf {
        let model = self.agent.model.settings().map(Settings::to_cache_key);
        let hash = blake3::hash(json!([model, key]).to_string().as_bytes());
        self.cache_directory.join(format!("{hash}.json"))
    }

    fn run_case(&self, case: &Case, arm: &Arm, sandbox: SandboxKind, conversation: &str) -> EpisodeResult {
        let (Self { agent, task, .. }, skill) = (self, arm.skill());

        let spec = self.build_spec(case, arm, sandbox);
        let AgentRun { trace, calls, model_calls, tokens, cost, abort_reason, mut episode } =
            agent.run_prompt(conversation, &spec, &case.prompt, skill, task.limits.turns)?;
        let read_output = |workspace: PathBuf| ArmOutput::read(agent, case, &workspace, &trace.answer, skill);
        let CheckResult { passed, reason, score } = match (abort_reason, &task.checker) {
            (Some(reason), _) => CheckResult::new(false, reason),
            (None, Checker::Judge) => {
                read_output(episode.get_workspace()?)?.grade(agent, conversation, case)?
            }
            (None, _) => self.check_episode(case, &mut *episode, &trace.answer, sandbox)?,
        };
        let mut output = None;
        if passed && !task.rubric.is_empty() {
            output =
                Some(read_output(episode.get_workspace().map_err(EpisodeError::Recoverable)?)?.to_text());
        }
        let checked = EpisodeRecord { passed, reason, score, judged_output: output, ..Default::default() };
        Ok(EpisodeRecord { calls, model_calls, tokens, cost, trace, ..checked })
    }

    /// Runs the task's checker on the current workspace of `episode`.
    pub fn check_episode(
        &self,
        case: &Case,
        episode: &mut dyn Episode,
        answer: &str,
        sandbox: SandboxKind,
    ) -> Result<CheckResult, EpisodeError> {
        let input = episode.get_workspace().map_err(EpisodeError::Recoverable)?;
        let spec = EpisodeSpec { input, ..self.build_spec(case, &Arm::default(), sandbox) };
        let result = self.task.check_workspace(self.runtime(), case, &spec, answer)?.map_err(|cause| {
            let diagnostic = self.agent.redactor.redact_text(&cause);
            EpisodeError::recoverable(TrialError::NoVerdict { case: case.name.clone(), diagnostic })
        })?;
        Ok(CheckResult { reason: self.agent.redactor.redact_text(&result.reason), ..result })
    }
}
