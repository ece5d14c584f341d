use std::fmt::Write;
use std::path::Path;

use forge_app::Outcome;
use forge_app::publishing::{self, Publication};
use forge_core::documents::PublishResult;
use forge_core::documents::output::{PublicationOutput, PublishOutput};
use forge_store::publish::{PublishBundle, PublishOptions, PublishTarget};
use forge_util::{Result, text};

use crate::output::{self, verdict};
use crate::{CommandError, Context, Report};

/// The preview truncates a case's files to this size, and no other files.
const MAX_CASE_PREVIEW_BYTES: usize = 300;

/// Publish a proven skill to a Hermes tap or a static site, after a scan and a preview
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skill-forge publish csv-totals --to git@github.com:OWNER/skills.git --with-task
  skill-forge publish csv-totals --to public/ --yes")]
pub struct PublishArgs {
    /// An installed skill's name, or a skill's directory
    name: String,
    /// A git repository, the root directory of a site, or a target named in the config file
    #[arg(long, value_name = "TARGET")]
    to: String,
    /// Publish without asking. With no terminal and no --yes, there is only the preview
    #[arg(long, short)]
    yes: bool,
    /// Send the task too, so that anyone can gate the skill on their own model
    #[arg(long)]
    with_task: bool,
    /// Send the task even if its cases were derived from your own files
    #[arg(long)]
    with_private_cases: bool,
    /// Allow personal data that holds this text, such as an author's address. Never a secret
    #[arg(long, value_name = "TEXT")]
    allow: Vec<String>,
}

impl PublishArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let config = context.read_config()?;
        let directory = context.with_skill_manager(|manager| manager.locate_skill(&self.name))?;
        let configured = config.publish.get(&self.to);
        let target = match configured {
            Some(configured) => publishing::resolve_target(configured, context)?,
            None => PublishTarget::parse(&self.to, Path::new("."))?,
        };
        let private_cases = self.with_private_cases;
        let task = self.with_task || private_cases || configured.is_some_and(|target| target.with_task);
        let options =
            PublishOptions { with_task: task, with_private_cases: private_cases, allowed: self.allow };
        let bundle = publishing::prepare_bundle(context, &directory, target, &options)?;

        let print = if context.json { output::print_note } else { output::print_text };
        print(&format_preview(&bundle));
        if !(self.yes || output::ask_confirmation(&format!("Publish {}?", bundle.name))) {
            return Err(CommandError::PublishNotConfirmed.into());
        }
        let published = bundle.send(output::is_interactive())?;
        let (text, document) = describe_success(&bundle, &published);
        Ok(Report::new(format!("\n{text}"), document))
    }
}

/// Publishes a saved skill to each target that is marked `automatic`, and returns the verdict with those results.
pub fn publish_and_report(context: &Context, outcome: &Outcome) -> Report {
    let publications = publishing::publish_automatically(context, outcome);
    let (texts, documents): (Vec<_>, Vec<_>) = publications.iter().map(describe_publication).unzip();
    let mut report = verdict::build_report(outcome, Some(documents));
    report.text.extend(texts.iter().map(|text| format!("\n{text}\n")));
    report
}

/// Returns the result as text and as a document.
pub fn describe_publication(publication: &Publication) -> (String, PublicationOutput<'_>) {
    match &publication.result {
        Ok((bundle, published)) => {
            let (text, document) = describe_success(bundle, published);
            (text, PublicationOutput::Success(document))
        }
        Err(error) => {
            let (to, next) = (&publication.target_name, output::format_hint(&error.hint()));
            let text = format!("Not published to {to}: {error}\n{next}");
            (text, PublicationOutput::Failure { to, error: error.to_string(), next })
        }
    }
}

fn format_notes(bundle: &PublishBundle) -> Vec<String> {
    bundle.notes.iter().map(output::format_hint).collect()
}

fn format_preview(bundle: &PublishBundle) -> String {
    let mut preview = String::new();
    for (path, bytes) in bundle.files.files() {
        let name = text::to_single_line(&path.to_string_lossy());
        let _ = writeln!(preview, "{name} ({})", text::format_count(bytes.len(), "byte"));
        let contents = text::decode(bytes).filter(|text| !text.contains('\0'));
        let max_bytes = if path.starts_with("evals/cases") { MAX_CASE_PREVIEW_BYTES } else { usize::MAX };
        let excerpt = text::truncate_middle(contents.as_deref().unwrap_or("(not text)"), max_bytes);
        preview += &output::session::quote_lines(&excerpt, usize::MAX);
    }
    let (files, target) = (text::format_count(bundle.files.files().count(), "file"), &bundle.target);
    let _ = write!(preview, "\n{files} for the {} {target}. ", target.kind());
    preview + "The scan found no secret or personal data.\n" + &format_notes(bundle).join("\n")
}

fn describe_success<'a>(
    bundle: &'a PublishBundle,
    published: &'a PublishResult,
) -> (String, PublishOutput<'a>) {
    let (name, target) = (&bundle.name, &bundle.target);
    let mut text = match published.changed {
        true => format!("Published {name} to {target}\n"),
        false => format!("Nothing changed: {target} already has this version of {name}\n"),
    };
    text.extend(published.paths.iter().map(|path| format!("  {}\n", path.display())));
    if let Some((branch, commit)) = published.branch.as_ref().zip(published.commit.as_ref()) {
        let _ = writeln!(text, "  Branch {branch}, commit {commit:.10}");
    }
    text.extend(published.pull_request.iter().map(|link| format!("  Pull request {link}\n")));
    let document = PublishOutput {
        result: published,
        skill: name,
        to: target.to_string(),
        kind: target.kind(),
        files: bundle.files.files().map(|(path, _)| path.to_string_lossy()).collect(),
        evidence: &bundle.evidence,
        notes: format_notes(bundle),
    };
    (text + &published.next, document)
}
