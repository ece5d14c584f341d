//! Why an episode has no result.

use forge_model::ChatError;
use forge_util::Error;

forge_util::define_error! {
    pub enum TrialError {
        #[error("the sandbox cannot replay it: {gap}")]
        SandboxGap { gap: String } => Unavailable("Allow the native sandbox, if you trust the task.", AllowNative),
        /// `gap` is the sandbox's description of the request.
        #[error("{gap}")]
        UnrecordedRequest { gap: String }
            => Unavailable("Add that response to the cases' recordings; docs/sessions.md shows how."),
        #[error("the checker gave no verdict on case {case}: {diagnostic}")]
        NoVerdict { case: String, diagnostic: String }
            => Unavailable("Try the checker alone with `skill-forge check`, and fix it."),
        #[error("the judge's reply on case {case} could not be read")]
        UnreadableGrade { case: String } => Unavailable("Use a stronger model, or check the task by code.", Checker),
        #[error("the judge's reply on case {case} could not be read")]
        UnreadableComparison { case: String } => Unavailable("Use a stronger model."),
    }
}

/// None of these errors counts against a skill.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", Error::from(self.clone()))]
pub enum EpisodeError {
    /// The sandbox could not do what the real terminal would.
    Gap(String),
    /// This episode failed. Others may succeed.
    Recoverable(Error),
    /// No episode can succeed.
    Fatal(Error),
    OverBudget(Error),
}

impl EpisodeError {
    pub fn recoverable(error: impl Into<Error>) -> Self {
        Self::Recoverable(error.into())
    }

    /// Whether it ends the run, and not just this episode.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Fatal(_) | Self::OverBudget(_))
    }

    /// Whether the agent made a request that the case has no recording of.
    pub fn is_unrecorded(&self) -> bool {
        let Self::Recoverable(error) = self else { return false };
        matches!(error.downcast_ref(), Some(TrialError::UnrecordedRequest { .. }))
    }

    pub(super) fn severity(&self) -> u8 {
        match self {
            Self::Recoverable(_) => 0,
            Self::Gap(_) => 1,
            Self::OverBudget(_) => 2,
            Self::Fatal(_) => 3,
        }
    }
}

impl From<ChatError> for EpisodeError {
    fn from(failure: ChatError) -> Self {
        match failure {
            ChatError::Outage(error) | ChatError::ContextOverflow(error) => Self::Recoverable(error),
            ChatError::Fatal(error) | ChatError::ToolsUnsupported(error) => Self::Fatal(error),
            ChatError::OverBudget(error) => Self::OverBudget(error),
        }
    }
}

impl From<Error> for EpisodeError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<EpisodeError> for Error {
    fn from(error: EpisodeError) -> Self {
        use EpisodeError::{Fatal, Gap, OverBudget, Recoverable};
        match error {
            Gap(gap) => TrialError::SandboxGap { gap }.into(),
            Recoverable(error) | Fatal(error) | OverBudget(error) => error,
        }
    }
}
