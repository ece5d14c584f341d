use std::collections::BTreeMap;
use std::fmt::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use forge_core::documents::output::{FlawCheck, TaskTestOutput};
use forge_core::documents::{Flaw, Probe, SandboxKind};
use forge_eval::authoring::{TaskTestResult, TaskTester};
use forge_eval::task::Task;
use forge_util::{Result, text};

use crate::output::format_table;
use crate::{Context, Exit, Report};

/// Show that the reference solution passes, and that untouched and corrupted results fail. It calls no model
#[derive(clap::Args)]
#[command(after_help = "Example:\n  skill-forge task test tasks/csv-totals")]
pub struct TestArgs {
    /// The task [default: evals, else this directory]
    dir: Option<PathBuf>,
    /// The same, named as for `gate`
    #[arg(long, value_name = "DIR", conflicts_with = "dir")]
    task: Option<PathBuf>,
    /// A Python or shell script [default: the task's solution.py or solution.sh, else its expected files]
    #[arg(long, value_name = "FILE")]
    solution: Option<PathBuf>,
    /// A component, WASI command or Python script to use instead of the task's checker
    #[arg(long, value_name = "FILE")]
    checker: Option<PathBuf>,
    /// The maximum number of cases to try
    #[arg(long, value_name = "N", default_value = "30")]
    cases: NonZeroUsize,
    /// Let the task use the native sandbox
    #[arg(long)]
    allow_native: bool,
}

impl TestArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        let path = self.dir.or(self.task).unwrap_or_else(|| ".".into());
        let file =
            Task::find_file(&path).or_else(|error| Task::find_file(&path.join("evals")).or(Err(error)))?;
        let task = Task::load(file.strip_prefix(".").unwrap_or(&file), self.checker.as_deref())?;
        let config = context.read_config()?;
        if task.sandbox == SandboxKind::Native && !(self.allow_native || config.allow_native) {
            return Err(task.to_native_denied_error());
        }
        let solution = self.solution.or_else(|| task.find_solution());
        let (runtime, solution) = (&context.create_runtime()?, solution.as_deref());
        let grants = if task.sandbox == SandboxKind::Native { &config.grants[..] } else { &[] };
        let max_cases = self.cases.get().min(forge_util::limits::TASK_CASES);
        let result = TaskTester { task: &task, runtime, solution, grants, max_cases }.run()?;
        Ok(build_report(&task, solution, &result, self.cases.get()))
    }
}

fn build_report(task: &Task, solution: Option<&Path>, result: &TaskTestResult, max_cases: usize) -> Report {
    let mut groups = BTreeMap::<Option<Flaw>, Vec<&Probe>>::new();
    result.probes.iter().for_each(|probe| groups.entry(probe.flaw).or_default().push(probe));
    let reference = solution.map_or("the expected files".into(), |path| path.display().to_string());
    let (mut rows, mut checks, mut first_failures) = (Vec::new(), Vec::new(), String::new());
    for (flaw, probes) in &groups {
        let (subject, expected) = flaw.map_or((reference.as_str(), "passes"), |flaw| (flaw.label(), "fails"));
        let ok = probes.iter().filter(|probe| probe.ok).count();
        let status = if ok == probes.len() { "ok" } else { "WRONG" };
        rows.push([status.into(), subject.into(), expected.into(), format!("{ok} of {}", probes.len())]);
        checks.push(FlawCheck { flaw: *flaw, tried: probes.len(), ok });
        if let Some(Probe { case, file, reason, .. }) = probes.iter().find(|probe| !probe.ok) {
            let file = file.as_ref().map_or_default(|file| format!(" ({file})"));
            let _ =
                writeln!(first_failures, "  Case {case}, {subject}{file}: {}", text::to_single_line(reason));
        }
    }

    let failures: Vec<_> = result.probes.iter().filter(|probe| !probe.ok).collect();
    let verdict = match failures.iter().map(|probe| probe.flaw).min() {
        None => "passed: the checker tells right from wrong",
        Some(None) => "failed: the reference does not pass",
        Some(Some(_)) => "failed: the checker does not fail every wrong result",
    };
    let table = format_table(&[], rows, &[3]);
    let mut text =
        format!("Task {}, {}\n{table}\n", task.name, text::format_count(result.case_count, "case"));
    let _ = writeln!(text, "{verdict}\n{first_failures}");
    if failures.iter().any(|probe| matches!(probe.flaw, Some(Flaw::Changed | Flaw::Cut))) {
        text.push_str("If that file is free text, list `changed` or `cut` under `tolerates` in task.yaml.\n");
    }
    let (passed, cases, min_cases) = (failures.is_empty(), result.case_count, result.min_cases);
    let enough_cases = cases >= max_cases || cases >= min_cases;
    if !enough_cases {
        let _ = write!(text, "No skill can be kept on fewer than {min_cases} cases; 30 are enough.");
    }
    let document =
        TaskTestOutput { passed, task: &task.name, solution, cases, enough_cases, checks, failures };
    Report::new(text, document).with_exit_if(!passed, Exit::Failed)
}
