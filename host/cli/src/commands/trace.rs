use std::fmt::Write;
use std::path::PathBuf;

use forge_core::documents::Call;
use forge_util::{Result, text};

use crate::session_args::SelectionArgs;
use crate::{Context, Report};

const MAX_EXCERPT_BYTES: usize = 600;

/// Show a transcript as the model would get it, redacted
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge trace ~/.hermes/state.db --turns 2-3")]
pub struct TraceArgs {
    /// A transcript from Hermes, Claude Code, Codex or another agent
    file: PathBuf,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl TraceArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let trace = context.build_session_redactor().redact_trace(self.selection.import_trace(&self.file)?);
        if context.json {
            return Ok(Report::new("", trace));
        }
        let indent =
            |text: &str| text::truncate_middle(text.trim_end(), MAX_EXCERPT_BYTES).replace('\n', "\n     ");
        let mut text = format!("{}\n", trace.get_request());
        text.extend(trace.corrections.iter().map(|correction| {
            format!(
                "Correction, after {}: {}\n",
                text::format_count(correction.call_index, "call"),
                correction.text
            )
        }));
        for (call, number) in trace.calls.iter().zip(1..) {
            let (arguments, output) = (indent(&format_arguments(call)), indent(&call.output()));
            let _ = writeln!(text, "\n{number:>3}. {} {arguments}\n  -> {output}", call.tool);
        }
        Ok(Report { text: format!("{text}\n{}", trace.answer), ..Report::EMPTY })
    }
}

/// Returns the `command` argument of `call` or, if it has none, all arguments as JSON.
pub fn format_arguments(call: &Call) -> String {
    call.arg("command").map_or_else(|| call.args.to_string(), str::to_owned)
}
