use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use forge_core::documents::output::{DoctorCheck, DoctorOutput};
use forge_eval::trial::Agent;
use forge_model::Model;
use forge_sandbox::{EpisodeSpec, Runtime, propose_grants};
use forge_util::{Result, files};
use serde_json::json;

use crate::{CommandError, Context, Exit, ModelArgs, Report, output};

/// Check the directories, the sandboxes and the model
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge doctor --preset ollama --model qwen3")]
pub struct DoctorArgs {
    /// Do not call the model
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    model: ModelArgs,
}

impl DoctorArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let runtime = context.create_runtime()?;
        let native = runtime.probe_native().map(|()| "bubblewrap works".to_owned());
        let grants = context.read_config().map_or_default(|config| config.grants);
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let mut proposed_grants =
            context.user_home.as_ref().map_or_default(|home| propose_grants(home, &search_path));
        proposed_grants.retain(|grant| native.is_ok() && !grants.contains(grant));
        let state = context.read_config().and_then(|_| context.store.read_library());
        // Each entry is (name, result, is_optional). The names are released values of the JSON output.
        let results = [
            ("state folder", state.and_then(|_| check_directory(&context.store.home)), false),
            ("skills folder", check_directory(&context.store.skills), false),
            ("WASI sandbox", check_wasi(&runtime), false),
            ("native sandbox", native, true),
            ("model", self.check_model(context, &runtime), false),
        ];
        let ready = results.iter().all(|(_, result, is_optional)| result.is_ok() || *is_optional);

        let (mut text, mut checks) = (String::new(), Vec::new());
        for (name, result, is_optional) in results {
            let next = result.as_ref().err().map(|error| output::format_hint(&error.hint()));
            let (status, detail) = match result {
                Ok(detail) => ("ok", detail),
                Err(error) => (if is_optional { "--" } else { "FAIL" }, error.to_string()),
            };
            let _ = writeln!(text, "{status:5} {name:15} {detail}");
            text.extend(next.iter().map(|next| format!("{:21} {next}\n", "")));
            checks.push(DoctorCheck { name, ok: next.is_none(), detail, next });
        }
        if !proposed_grants.is_empty() {
            text += "\nTo let the native sandbox read your toolchains, add this to ";
            let _ = writeln!(text, "{}:\ngrants:", context.config_file().display());
            text.extend(proposed_grants.iter().map(|grant| format!("  - {}\n", json!(grant))));
        }
        let exit = if ready { Exit::Passed } else { Exit::Failed };
        Ok(Report::new(text, DoctorOutput { ready, checks, proposed_grants }).with_exit(exit))
    }

    fn check_model(&self, context: &Context, runtime: &Runtime) -> Result<String> {
        let settings = self.model.resolve_settings(context)?;
        let (model, url) = (settings.model.clone(), settings.display_url().to_string());
        if self.offline {
            return Ok(format!("{model} at {url} (not called)"));
        }
        let agent = Agent::new(Model::from_settings(settings)?, runtime.clone(), context.build_redactor(&[]));
        match agent.probe_tool_protocol()? {
            Some(protocol) => Ok(format!("{model} at {url} calls tools (protocol: {protocol})")),
            None => Err(CommandError::NoToolCall { model, url }.into()),
        }
    }
}

fn check_directory(directory: &Path) -> Result<String> {
    forge_store::check_writable(directory).map(|()| directory.display().to_string())
}

fn check_wasi(runtime: &Runtime) -> Result<String> {
    runtime.prepare()?;
    let directory = files::create_scratch_dir()?;
    let spec = EpisodeSpec { input: directory.path().to_owned(), ..EpisodeSpec::default() };
    let result =
        runtime.start(&spec)?.run("set -o pipefail; python3 --version | sort", Duration::from_secs(30))?;
    let output = String::from_utf8_lossy(&result.combined).trim().to_owned();
    match result.exit_code {
        0 => Ok(format!("bash, the file and text tools, and {output}")),
        exit_code => Err(CommandError::SandboxProbe { exit_code, output }.into()),
    }
}
