//! Verdicts as files for a CI system. A skill is one test: a kept skill may fail a case without failing the build.

mod junit;
mod markdown;

use std::fs;
use std::path::PathBuf;

use forge_app::AuditResult;
use forge_core::documents::{AuditFinding, Run};
use forge_util::{Error, IoContext, Result};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "For CI")]
pub struct CiArgs {
    /// Write a JUnit XML report, with one test for each skill
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a Markdown summary, such as to $GITHUB_STEP_SUMMARY
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

pub struct Row {
    skill: String,
    finding: AuditFinding,
    /// The label of the verdict or finding.
    result: String,
    reason: String,
    run: Option<Run>,
}

impl From<Run> for Row {
    fn from(run: Run) -> Self {
        let (result, reason) = (run.decision.verdict.to_string(), run.decision.reason.clone());
        let finding = AuditFinding::from_ground(run.decision.ground);
        Self { skill: run.skill.clone(), finding, result, reason, run: Some(run) }
    }
}

impl From<AuditResult> for Row {
    fn from(AuditResult { plan, finding, reason, run }: AuditResult) -> Self {
        Self { skill: plan.name, finding, result: finding.label().into(), reason, run }
    }
}

impl CiArgs {
    /// Runs `job` and writes its rows, or its error. The files first record an unfinished job, so that an
    /// unwritable path costs no model call, and a killed job leaves no earlier pass behind.
    pub fn record_job<T>(&self, command: &str, job: impl FnOnce() -> Result<(T, Vec<Row>)>) -> Result<T> {
        let write_failure = |reason: String| {
            let (skill, result) = (command.to_owned(), AuditFinding::Error.label().to_owned());
            let row = Row { skill, finding: AuditFinding::Error, result, reason, run: None };
            self.write_reports(command, &[row])
        };
        write_failure("it did not finish".into())?;
        let (result, rows) = job().or_else(|error: Error| {
            write_failure(format!("{error}. {}", super::format_hint(&error.hint())))?;
            Err(error)
        })?;
        self.write_reports(command, &rows).map(|()| result)
    }

    fn write_reports(&self, command: &str, rows: &[Row]) -> Result<()> {
        let renderers = [junit::render_xml, markdown::render_summary];
        for (path, render) in [&self.junit, &self.markdown].into_iter().zip(renderers) {
            let Some(path) = path else { continue };
            path.parent().map_or(Ok(()), fs::create_dir_all).writing(path)?;
            fs::write(path, render(command, rows)).writing(path)?;
        }
        Ok(())
    }
}
