use std::io;

use forge_util::Result;

use crate::servers::hermes;
use crate::{Context, Report};

/// Answer the Hermes plugin in JSON-RPC on stdin and stdout; the plugin starts this itself
#[derive(clap::Args)]
#[command(after_help = "Example:
  echo '{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"ping\"}' | skill-forge serve")]
pub struct ServeArgs {}

impl ServeArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        hermes::serve(context.app.clone(), Default::default(), io::stdin().lock(), io::stdout());
        Ok(Report::EMPTY)
    }
}
