use forge_app::retrieval::open_usage_log;
use forge_core::documents::{TurnOutcome, UsageEvent};
use forge_util::Result;

use crate::{Context, Report};

/// Record which skills a turn loaded and how it went, which shifts later rankings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge feedback turn-17 --loaded pdf-merge --outcome success")]
pub struct FeedbackArgs {
    /// The ID that was passed to `compose --turn`
    turn: String,
    /// A skill that the agent loaded; may be repeated
    #[arg(long, value_name = "NAME", required_unless_present = "outcome")]
    loaded: Vec<String>,
    /// How the turn ended
    #[arg(long)]
    outcome: Option<OutcomeFlag>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OutcomeFlag {
    Success,
    Failure,
}

impl FeedbackArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let outcome = self.outcome.map(|flag| match flag {
            OutcomeFlag::Success => TurnOutcome::Success,
            OutcomeFlag::Failure => TurnOutcome::Failure,
        });
        let event = UsageEvent::from_report(&self.turn, self.loaded, outcome);
        open_usage_log(context).append(&event)?;
        Ok(Report::new("Recorded.", event))
    }
}
