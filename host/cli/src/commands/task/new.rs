use std::fmt::Write;
use std::path::{Path, PathBuf};

use forge_core::documents::output::TaskNewOutput;
use forge_eval::authoring::{Language, scaffold_task};
use forge_util::text::shell_quote;
use forge_util::{IoContext, Result};

use crate::{Context, Report};

/// Start a task: a working example with a generator, a checker and a reference solution
#[derive(clap::Args)]
#[command(after_help = "Example, in a skill's directory:\n  skill-forge task new --checker rust")]
pub struct NewArgs {
    /// Where to write it. `gate` looks in a skill's evals/
    #[arg(default_value = "evals")]
    dir: PathBuf,
    /// The checker's language: python, rust, javascript or c; or expect, which compares with expected files
    #[arg(long, value_name = "LANGUAGE", default_value = "python")]
    checker: Language,
}

impl NewArgs {
    pub fn run(self, _: &Context) -> Result<Report> {
        let absolute_path = std::path::absolute(&self.dir).reading(&self.dir)?;
        let name = absolute_path.iter().rfind(|part| *part != "evals").unwrap_or_default().to_string_lossy();
        let files = scaffold_task(&self.dir, &name, self.checker)?;

        let quote = |path: &Path| shell_quote(&path.to_string_lossy()).into_owned();
        let build = self.checker.build_script().map(|script| format!("sh {}", quote(&self.dir.join(script))));
        let commands = match self.dir == Path::new("evals") {
            true => ["skill-forge task test".into(), "skill-forge gate".into()],
            false => [
                format!("skill-forge task test {}", quote(&self.dir)),
                format!("skill-forge gate SKILL_DIR --task {}", quote(&self.dir)),
            ],
        };
        let next: Vec<String> = build.into_iter().chain(commands).collect();
        let mut text = String::from("Wrote a task that adds up numbers:\n");
        text.extend(files.iter().map(|file| format!("  {}\n", file.display())));
        let _ = write!(text, "\nIt works as it is. Make it yours, then run:\n  {}", next.join("\n  "));
        Ok(Report::new(text, TaskNewOutput { task: self.dir, files, next }))
    }
}
