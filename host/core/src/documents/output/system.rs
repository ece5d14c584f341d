//! The output of the commands that set up and check this machine.

use std::path::PathBuf;

use crate::documents::hermes::Settings;
use crate::documents::{Grant, Limit, SandboxKind};

documents! {
    pub struct ExecOutput {
        pub sandbox: SandboxKind,
        pub steps: Vec<ExecStep>,
    }

    pub struct ExecStep {
        pub exit_code: i32,
        pub stdout: String,
        pub stderr: String,
        pub limit: Option<Limit>,
        pub gaps: Vec<String>,
    }

    pub struct DoctorOutput {
        pub ready: bool,
        pub checks: Vec<DoctorCheck>,
        pub proposed_grants: Vec<Grant>,
    }

    pub struct DoctorCheck {
        pub name: &'static str,
        pub ok: bool,
        pub detail: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub next: Option<String>,
    }

    pub struct InstallOutput {
        pub plugin: PathBuf,
        pub sessions: PathBuf,
        pub snapshots: PathBuf,
        pub settings_file: PathBuf,
        pub settings: Settings,
    }

    pub struct UninstallOutput {
        pub removed: bool,
    }

    pub struct CompletionsOutput<'a> {
        pub script: &'a str,
    }

    pub struct SchemaListOutput {
        pub names: Vec<&'static str>,
    }
}
