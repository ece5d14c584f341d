//! `compose --batch`: one output line for each input line, so that a host can keep one process running.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use forge_app::retrieval::ComposeRequest;
use forge_core::documents::ComposeResult;
use forge_core::documents::output::ComposeErrorOutput;
use forge_util::limits::QUERY_BYTES;
use forge_util::{FileError, IoContext, Result, text};
use serde_json::json;

use crate::{CommandError, Exit, Report, output};

pub fn serve_queries(compose: impl Fn(ComposeRequest) -> Result<ComposeResult>) -> Result<Report> {
    let (mut stdin, mut stdout) = (io::stdin().lock(), io::stdout().lock());
    let mut exit = Exit::Passed;
    for line_number in 1.. {
        let Some(line) = read_line(&mut stdin).reading(Path::new("stdin"))? else { break };
        let reply = match parse_query(&line, line_number).and_then(|query| query.map(&compose).transpose()) {
            Ok(None) => continue,
            Ok(Some(answer)) => json!(answer),
            Err(error) => {
                exit = Exit::from(&error);
                json!(ComposeErrorOutput { skills: Vec::new(), error: output::describe_error(&error) })
            }
        };
        if stdout.write_all(format!("{reply}\n").as_bytes()).is_err() {
            break;
        }
    }
    Ok(Report::EMPTY.with_exit(exit))
}

/// Truncates a line to `QUERY_BYTES + 1` bytes, which is enough to detect that it exceeds the limit.
fn read_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    input.take(QUERY_BYTES + 1).read_until(b'\n', &mut line)?;
    if line.len() as u64 > QUERY_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok((!line.is_empty()).then_some(line))
}

/// Returns `None` for a blank line.
fn parse_query(line: &[u8], line_number: usize) -> Result<Option<ComposeRequest>> {
    if line.len() as u64 > QUERY_BYTES {
        let path = format!("line {line_number}").into();
        return Err(FileError::TooLarge { path, max_bytes: QUERY_BYTES }.into());
    }
    let line = text::decode(line).ok_or(CommandError::QueryNotUtf8 { line_number })?;
    let query = (!line.trim().is_empty()).then(|| serde_json::from_str(&line)).transpose();
    Ok(query.map_err(|source| CommandError::InvalidQuery { line_number, source })?)
}
