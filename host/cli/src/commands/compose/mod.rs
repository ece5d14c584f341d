mod batch;

use std::fmt::Write;

use forge_app::retrieval::{ComposeRequest, Composer, ModelSelector};
use forge_core::documents::ComposeResult;
use forge_retrieve::{BundleRequest, MAX_SKILLS};
use forge_util::Result;

use crate::{Context, ModelArgs, Report};

/// Pick the skills that fit a request, and print the block that offers them to an agent
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skill-forge compose 'merge these two PDFs'
  skill-forge compose 'build a web shop' --phase 'design the schema' --phase 'write browser tests'
  echo '{\"query\": \"merge these two PDFs\"}' | skill-forge compose --batch")]
pub struct ComposeArgs {
    /// The user's message, a subagent's task, or the goal of a plan
    #[arg(required_unless_present = "batch")]
    query: Option<String>,
    /// Answer each line {"query": ...} of stdin with a line of JSON
    #[arg(long, conflicts_with_all = ["query", "phase", "turn"])]
    batch: bool,
    /// The maximum number of skills to pick; over 20 only with --all
    #[arg(long, value_name = "N", default_value_t = MAX_SKILLS as u16, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Drop the relevance cut-off
    #[arg(long, conflicts_with = "llm")]
    all: bool,
    /// What the request is part of, such as a parent agent's brief
    #[arg(long, value_name = "TEXT")]
    context: Option<String>,
    /// Also pick for this phase of the plan; may be repeated
    #[arg(long, value_name = "TEXT")]
    phase: Vec<String>,
    /// The maximum number of tokens in a block
    #[arg(long, value_name = "TOKENS", default_value_t = BundleRequest::BUDGET_TOKENS)]
    budget: usize,
    /// The agent's platform, for Hermes's skills.platform_disabled [env: HERMES_PLATFORM] [default: cli]
    #[arg(long, value_name = "NAME")]
    platform: Option<String>,
    /// A name for this turn in the usage log, for `feedback`
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// Let a model choose from the best 50, in one call
    #[arg(long)]
    llm: bool,
    /// The model's timeout, after which skills are picked without it
    #[arg(long, value_name = "SECS", default_value_t = 20, requires = "llm")]
    timeout: u64,
    #[command(flatten)]
    model: ModelArgs,
}

impl ComposeArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let create_chooser = || ModelSelector::new(context, self.model.to_layer(), self.timeout);
        let composer = Composer::open(context, || self.llm.then(create_chooser).transpose())?;
        let Some(query) = self.query.clone() else {
            return batch::serve_queries(|question| {
                composer.refresh_if_due()?;
                composer.compose_skills(&self.apply_defaults(question))
            });
        };
        let turn = self.turn.clone().or_else(|| (!self.all).then(generate_turn_id));
        let question =
            ComposeRequest { query, turn, phases: self.phase.clone(), ..ComposeRequest::default() };
        let answer = composer.compose_skills(&self.apply_defaults(question))?;

        let mut text = format_result(&answer).to_owned();
        for (phase, answer) in self.phase.iter().zip(&answer.phases) {
            let _ = write!(text, "\n\nPhase: {phase}\n{}", format_result(answer));
        }
        Ok(Report::new(text, answer))
    }

    /// Fills the unset fields of `question` from the flags.
    fn apply_defaults(&self, question: ComposeRequest) -> ComposeRequest {
        ComposeRequest {
            context: question.context.or_else(|| self.context.clone()),
            platform: question.platform.or_else(|| self.platform.clone()),
            limit: question.limit.or(Some(self.limit)),
            all: question.all || self.all,
            budget: question.budget.or(Some(self.budget)),
            ..question
        }
    }
}

fn generate_turn_id() -> String {
    format!("{:x}-{:x}", jiff::Timestamp::now().as_microsecond(), std::process::id())
}

fn format_result(ComposeResult { bundle, .. }: &ComposeResult) -> &str {
    match (bundle.block.as_str(), bundle.skills.len()) {
        ("", 0) => "No skill fits.",
        ("", _) => "No skill's entry fits the budget.",
        (block, _) => block,
    }
}
