//! skill-forge inside an agent: [`hermes`] serves the Hermes plugin, and [`mcp`] serves any MCP client.

pub mod hermes;
pub mod mcp;

use crate::commands::publish::describe_publication;
use crate::output::{format_hint, print_note};

/// Returns one message for each automatic target of a finished job.
fn describe_publications(job: &forge_app::jobs::Job) -> Vec<String> {
    job.publications().iter().map(|publication| describe_publication(publication).0).collect()
}

/// Logs an error that has no caller to return to.
fn log_error<T>(result: forge_util::Result<T>) -> Option<T> {
    result.inspect_err(|error| print_note(&format!("{error}. {}", format_hint(&error.hint())))).ok()
}

/// Gives a service the `'static` lifetime that job threads require. A server runs until the process exits.
fn leak<T>(service: T) -> &'static T {
    Box::leak(Box::new(service))
}
