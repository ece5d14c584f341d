use std::fmt::Write;

use forge_core::documents::output::{ForgedSkill, RunSummary, ShowSkillOutput, SkillEvidence};
use forge_core::documents::{LedgerEvent, Run};
use forge_store::Store;
use forge_util::{Result, text};

use super::status::format_ledger;
use super::trace::format_arguments;
use crate::output::{session, verdict};
use crate::{CommandError, Context, Report};

/// Show a skill and its evidence, or a run and its cases
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skill-forge show csv-totals
  skill-forge show csv-totals --case seed-104")]
pub struct ShowArgs {
    /// A skill's name, or a run's id
    #[arg(value_name = "WHAT")]
    name: String,
    /// Show both arms' transcripts of this case
    #[arg(long, value_name = "NAME")]
    case: Option<String>,
}

impl ShowArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let store = &context.store;
        let (run, mut report) = match store.read_run(&self.name)? {
            Some(run) => (Some(run.clone()), Report::new("", RunSummary::from(&run))),
            None => describe_skill(store, &self.name)?,
        };
        if let Some(case) = &self.case {
            return describe_case(run.as_ref(), case);
        }
        if let Some(run) = &run {
            let forge = find_forge_run(store, run)?;
            let directory = run.hash.as_ref().map(|hash| store.version_directory(&run.skill, hash));
            let summary = session::format_summary(
                forge.as_ref().unwrap_or(run),
                directory.as_ref().filter(|path| path.is_dir()),
            );
            report.text.extend([verdict::format_run(run), summary, verdict::format_cases(run)]);
            let _ = write!(report.text, "  Evidence: {}", store.run_path(&run.id).display());
        }
        Ok(report)
    }
}

/// Returns the run that forged the version in `run`, if `run` is a later trial that has no summary.
fn find_forge_run(store: &Store, run: &Run) -> Result<Option<Run>> {
    if run.summary.is_some() {
        return Ok(None);
    }
    let mut entries = store.read_ledger(Some(&run.skill), usize::MAX)?.into_iter().rev();
    let saved = entries.find(|entry| entry.event == LedgerEvent::Saved && entry.hash == run.hash);
    saved.and_then(|entry| entry.run).map_or(Ok(None), |id| store.read_run(&id))
}

/// Returns the run that set the skill's standing, or else its latest run, and the skill's report.
fn describe_skill(store: &Store, name: &str) -> Result<(Option<Run>, Report)> {
    let (library, ledger) = (store.read_library()?, store.read_ledger(Some(name), 20)?);
    let skill = forge_app::status::get_forged_skill(store, &library, name);
    let skill_md = std::fs::read(store.forged_directory().join(name).join("SKILL.md")).ok();
    let skill_md = skill_md.and_then(|bytes| text::decode(&bytes));
    if ledger.is_empty() && skill_md.is_none() {
        return Err(CommandError::UnknownSkillOrRun { name: name.into() }.into());
    }
    let run_id = skill.run.as_deref().or(ledger.iter().rev().find_map(|entry| entry.run.as_deref()));
    let stored_run = run_id.map(|id| store.read_run(id)).transpose()?.flatten();
    let mut text = format!("{name}: {}\n\n", skill.format_standing());
    text.extend(skill_md.iter().map(|document| session::quote_lines(document, usize::MAX)));
    let _ = write!(text, "\n{}\n", format_ledger(&ledger));

    let ForgedSkill { name, path, hash, standing, outdated, evidence, model, run } = skill;
    let summary = stored_run.as_ref().map(|run| SkillEvidence::Run(Box::new(run.into())));
    let evidence = summary.or(evidence.map(SkillEvidence::Kind));
    let skill = ForgedSkill { name, path, hash, standing, outdated, evidence, model, run };
    let report = Report::new(text.replace("\n\n\n", "\n\n"), ShowSkillOutput { skill, skill_md, ledger });
    Ok((stored_run, report))
}

fn describe_case(run: Option<&Run>, name: &str) -> Result<Report> {
    let mut pairs = run.into_iter().flat_map(|run| &run.trials).flat_map(|trial| &trial.pairs);
    let pair =
        pairs.rfind(|pair| pair.case == name).ok_or(CommandError::UnknownCase { name: name.into() })?;
    let mut text = pair.episodes().next().map_or_default(|first| format!("Prompt: {}\n", first.trace.prompt));
    for (arm, episode) in [("Without", &pair.baseline), ("With", &pair.skill)] {
        let Some(episode) = episode else { continue };
        let result = verdict::format_episode(Some(episode));
        let _ = writeln!(text, "\n{arm} the skill: {result} ({})", episode.reason);
        for call in &episode.trace.calls {
            let _ = writeln!(text, "  {}: {}", call.tool, format_arguments(call));
            let output = call.output();
            text.extend(text::truncate_middle(&output, 2000).lines().map(|line| format!("    | {line}\n")));
        }
        let _ = writeln!(text, "  answer: {}", episode.trace.answer);
    }
    text.extend(pair.voided.iter().map(|reason| format!("\nNot scored: {reason}\n")));
    Ok(Report::new(text, pair))
}
