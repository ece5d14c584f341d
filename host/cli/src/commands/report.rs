use std::fs;
use std::path::PathBuf;

use forge_app::SkillManager;
use forge_app::retrieval::open_usage_log;
use forge_core::RunId;
use forge_core::documents::output::{ReportKind, ReportOutput};
use forge_store::report::ReportRenderer;
use forge_util::{IoContext, Result};

use crate::{CommandError, Context, ModelArgs, Report};

/// Write a verdict, an audit, an experiment or the whole library as one HTML page
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  skill-forge report csv-totals --out proof.html\n  skill-forge report")]
pub struct ReportArgs {
    /// The id of a run, an audit or an experiment, or a skill's name for its latest run [default: the library]
    run: Option<String>,
    /// Where to write the page [default: skill-forge-RUN.html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl ReportArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        // No model is needed. If one is set, its key is redacted, and a proof with another model is stale.
        let settings = ModelArgs::default().resolve_settings(context).ok();
        let (store, redactor) = (&context.store, &context.build_model_redactor(settings.as_ref()));
        let pages = ReportRenderer { store, redactor };
        let (kind, run, page) = match &self.run {
            Some(name) => render_page(&pages, name)?,
            None => {
                let model = settings.as_ref().map(|settings| settings.model.as_str());
                let sources = &context.read_skill_sources()?;
                let skills = SkillManager { store, sources, redactor }.list_skills(model)?;
                let usage = open_usage_log(context).read_summary()?;
                (ReportKind::Library, None, pages.render_library(&skills, &usage)?)
            }
        };
        let name = run.as_deref().unwrap_or("library");
        let out = self.out.unwrap_or_else(|| format!("skill-forge-{name}.html").into());
        // Not an atomic rename, because `out` may be a symlink or a pipe.
        out.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&out, page)).writing(&out)?;
        let out = out.to_string_lossy();
        Ok(Report::new(format!("Wrote {out}"), ReportOutput { kind, run, out }))
    }
}

/// `name` is the id of an audit, an experiment or a run, or a skill's name.
fn render_page(pages: &ReportRenderer<'_>, name: &str) -> Result<(ReportKind, Option<RunId>, String)> {
    let store = pages.store;
    if let Some(audit) = store.read_audit(name)? {
        return Ok((ReportKind::Audit, Some(RunId::new(name)), pages.render_audit(&audit)?));
    }
    if let Some(experiment) = store.read_experiment(name)? {
        return Ok((ReportKind::Experiment, Some(RunId::new(name)), pages.render_experiment(&experiment)?));
    }
    let latest_run = store.read_ledger(Some(name), usize::MAX)?.into_iter().rev().find_map(|entry| entry.run);
    let run = store.read_run(latest_run.as_deref().unwrap_or(name))?;
    let run = run.ok_or_else(|| CommandError::UnknownRun { name: name.into() })?;
    Ok((ReportKind::Verdict, Some(run.id.clone()), pages.render_verdict(&run)?))
}
