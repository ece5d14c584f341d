use std::path::PathBuf;

use forge_app::retrieval::{ManagedIndex, read_named_sources, write_named_sources};
use forge_core::documents::output::RebuildOutput;
use forge_util::{IoContext, Result, text};

use crate::{CommandError, Context, Report};

/// Rebuild the index, and add directories or capability trees to index
#[derive(clap::Args)]
#[command(after_help = "The index updates itself. Each SOURCE stays indexed until --forget.

Example:\n  skill-forge rebuild ~/.claude/skills capabilities.yaml")]
pub struct RebuildArgs {
    /// A directory of skills, or a YAML capability tree
    #[arg(value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Stop indexing the sources that were named before
    #[arg(long)]
    forget: bool,
}

impl RebuildArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let mut sources = if self.forget { Default::default() } else { read_named_sources(&context.store)? };
        for source in &self.sources {
            let path = source.canonicalize().reading(source)?;
            if path.to_str().is_none() {
                return Err(CommandError::PathNotUtf8 { path }.into());
            }
            if !path.is_dir() {
                forge_retrieve::check_tree(&path)?;
            }
            let list = if path.is_dir() { &mut sources.directories } else { &mut sources.trees };
            if !list.contains(&path) {
                list.push(path);
            }
        }
        if self.forget || !self.sources.is_empty() {
            write_named_sources(&context.store, sources)?;
        }
        let library = ManagedIndex::rebuild(context)?.library;
        let (skills, problems) = (library.skill_count(), Vec::from_iter(library.problems()));
        let text =
            format!("Indexed {}, and left out {}.", text::format_count(skills, "skill"), problems.len());
        Ok(Report::new(text, RebuildOutput { skills, problems }))
    }
}
