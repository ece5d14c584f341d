use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use forge_core::documents::SandboxKind;
use forge_core::documents::output::{ExecOutput, ExecStep};
use forge_sandbox::{EpisodeSpec, Limits, is_heavy_python};
use forge_util::{IoContext, Result, files};

use crate::{CommandError, Context, Report};

/// Run commands as one episode, in a scratch copy of a directory
#[derive(clap::Args)]
#[command(after_help = "Example:
  skill-forge exec --dir data -c 'sort -u names.txt > out.txt' -c 'wc -l out.txt'")]
pub struct ExecArgs {
    /// The directory to start from. It is never changed
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// Copy the resulting workspace into this new or empty directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// wasi or native. The default is wasi, but native for Python on over 16 MiB of input
    #[arg(long, value_name = "NAME")]
    sandbox: Option<SandboxKind>,
    /// The timeout of each command
    #[arg(long, value_name = "SECS", default_value = "60", value_parser = parse_seconds)]
    timeout: Duration,
    /// A bash command line. Give it once for each step
    #[arg(short = 'c', value_name = "CMD", required = true, allow_hyphen_values = true)]
    commands: Vec<String>,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e7).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds from 0.001 to 10000000")
}

impl ExecArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        self.dir.read_dir().reading(&self.dir)?;
        if let Some(out) = self.out.as_ref().filter(|out| out.exists() && !files::is_empty_directory(out)) {
            return Err(CommandError::OutputNotEmpty { path: out.clone() }.into());
        }
        let runtime = context.create_runtime()?;
        let prefers_native = || is_heavy_python(&self.commands, &self.dir) && runtime.probe_native().is_ok();
        let kind = self
            .sandbox
            .unwrap_or_else(|| if prefers_native() { SandboxKind::Native } else { SandboxKind::Wasi });
        let limits = Limits { timeout: self.timeout, ..Limits::default() };
        let mut spec = EpisodeSpec { kind, input: self.dir, limits, ..EpisodeSpec::default() };
        if kind == SandboxKind::Native {
            spec.extend(context.read_config()?.grants.iter());
        }
        let mut episode = runtime.start(&spec)?;
        let (mut text, mut steps) = (String::new(), Vec::new());
        if self.sandbox.is_none() && kind == SandboxKind::Native {
            text += "[in the native sandbox, where Python is faster on an input of this size]\n";
        }
        for command in &self.commands {
            let output = episode.run(command, self.timeout)?;
            if context.json {
                let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8_lossy_owned);
                let (exit_code, limit, gaps) = (output.exit_code, output.limit, output.gaps);
                steps.push(ExecStep { exit_code, stdout, stderr, limit, gaps });
                continue;
            }
            let _ = write!(text, "$ {command}\n{}", String::from_utf8_lossy(&output.combined));
            text.extend((!text.ends_with('\n')).then_some('\n'));
            for gap in &output.gaps {
                let _ = writeln!(text, "[the sandbox differs from a real terminal here: {gap}]");
            }
            text.extend((output.exit_code != 0).then(|| format!("[exit code {}]\n", output.exit_code)));
        }
        if let Some(out) = &self.out {
            episode.export(out)?;
        }
        Ok(Report::new(text, ExecOutput { sandbox: kind, steps }))
    }
}
