//! Generates a case from a seed, by running the task's generator in WASI.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use forge_sandbox::{Mount, Program, Runtime, SandboxJob};
use forge_util::{Result, files, lock};

use super::Case;
use super::error::TaskError;

/// Writes the case for a seed into a directory. Returns false if that seed yields no case.
pub type CaseFactory = Box<dyn Fn(u64, &Path) -> Result<bool> + Send + Sync>;

pub fn create_case(factory: &CaseFactory, seed: u64, task_prompt: &str) -> Result<Option<Case>> {
    let directory = files::create_scratch_dir()?;
    if !factory(seed, directory.path())? {
        return Ok(None);
    }
    let case = Case::read(&format!("fresh-{seed}"), directory.path(), directory.path(), task_prompt)?;
    Ok(Some(case.with_scratch(directory)))
}

pub struct Generator {
    pub path: PathBuf,
    program: Program,
    task_directory: PathBuf,
    /// Keyed by seed and the task's prompt, because an experiment queues one task's cases three times.
    cache: Mutex<HashMap<(u64, String), Case>>,
}

impl Generator {
    pub fn load(path: PathBuf, task_directory: &Path) -> Result<Self> {
        let program = Program::load(&path)?;
        Ok(Self { path, program, task_directory: task_directory.into(), cache: Mutex::default() })
    }

    pub fn generate_case(&self, runtime: &Runtime, seed: u64, task_prompt: &str) -> Result<Case> {
        let key = (seed, task_prompt.to_owned());
        if let Some(case) = lock(&self.cache).get(&key) {
            return Ok(case.clone());
        }
        let directory = files::create_scratch_dir()?;
        let (path, root) = (self.path.clone(), directory.path());
        let job = SandboxJob {
            args: vec![seed.to_string()],
            stdin: serde_json::json!({"seed": seed}).to_string().into(),
            cwd: "/out".into(),
            mounts: vec![
                Mount { host: root.into(), guest: "/out".into(), writable: true },
                Mount { host: self.task_directory.clone(), guest: "/task".into(), writable: false },
            ],
            ..SandboxJob::default()
        };
        let output = runtime.run(&self.program, &job)?;
        if output.exit_code != 0 {
            let last_line = String::from_utf8_lossy(&output.stderr).trim().lines().last().map(String::from);
            let diagnostic = last_line.unwrap_or(format!("exit status {}", output.exit_code));
            return Err(TaskError::GeneratorFailed { path, seed, diagnostic }.into());
        }
        if files::is_empty_directory(root) {
            return Err(TaskError::NoGeneratedCase { path, seed }.into());
        }
        let host_path = root.display().to_string();
        let case = Case::read(&format!("seed-{seed}"), root, root, task_prompt)
            .map_err(|source| TaskError::InvalidGeneratedCase { path, seed, host_path, source })?
            .with_scratch(directory);
        lock(&self.cache).insert(key, case.clone());
        Ok(case)
    }
}
