//! Recorded episodes, in a running host and through one `skill-forge exec` each.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use forge_core::documents::SandboxKind;
use forge_util::tree::Tree;
use serde::Deserialize;

use crate::baseline::Baseline;
use crate::{Bench, ROUNDS, Result, measure_medians, measure_time, print_speedup};

#[derive(Deserialize)]
struct Recording {
    before: BTreeMap<String, String>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    command: String,
    exit_code: i32,
}

struct Replay {
    name: String,
    input: PathBuf,
    commands: Vec<String>,
    statuses: Vec<i32>,
}

pub fn run(bench: &Bench) -> Result {
    let Some(file) = env::var_os("SKILL_FORGE_EPISODES") else {
        println!("Replay: skipped. Set SKILL_FORGE_EPISODES to a file of recorded episodes.");
        return Ok(());
    };
    let inputs = tempfile::tempdir()?;
    let episodes = unpack_episodes(&fs::read_to_string(file)?, inputs.path())?;
    let baseline = RefCell::new(Baseline::start(bench, inputs.path())?);
    // A command with a different exit code did different work, so the count is printed beside the times.
    let mut mismatch_count = 0;
    for episode in &episodes {
        let outputs = bench.episode(SandboxKind::Wasi, &episode.input, &episode.commands)?;
        mismatch_count += outputs
            .iter()
            .zip(&episode.statuses)
            .filter(|(actual, status)| actual.exit_code != **status)
            .count();
    }

    let total = |time: &dyn Fn(&Replay) -> Result<Duration>| episodes.iter().map(time).sum();
    let in_host = |kind| {
        total(&|episode| Ok(measure_time(|| bench.episode(kind, &episode.input, &episode.commands))?.0))
    };
    let [bash, wasi, exec, native] = measure_medians(
        ROUNDS,
        [
            &|| total(&|episode| baseline.borrow_mut().time(&episode.name, &episode.commands)),
            &|| in_host(SandboxKind::Wasi),
            &|| total(&|episode| Ok(measure_time(|| run_through_exec(bench, episode))?.0)),
            &|| in_host(SandboxKind::Native),
        ],
    )?;

    let commands: usize = episodes.iter().map(|episode| episode.commands.len()).sum();
    println!("Replay of {} episodes, {commands} commands (times faster than bash)", episodes.len());
    print_speedup("bash -c", bash, bash, None);
    print_speedup("wasi, in a running host", wasi, bash, Some(2.0));
    print_speedup("wasi, through skill-forge exec", exec, bash, Some(1.0));
    print_speedup("native, in a running host", native, bash, None);
    println!("  {mismatch_count} of the commands ended in WASI with another status than the recorded one");
    Ok(())
}

fn unpack_episodes(lines: &str, inputs: &Path) -> Result<Vec<Replay>> {
    let mut episodes = Vec::new();
    for (number, line) in lines.lines().enumerate() {
        let recording: Recording = serde_json::from_str(line)?;
        let (name, mut tree) = (number.to_string(), Tree::default());
        for (path, text) in recording.before {
            tree.add_file(path, text, false);
        }
        let input = inputs.join(&name);
        // The recording began each command in the workspace, where an episode would stay after a `cd`.
        let prepend_cd = |step: Step| (format!("cd /workspace; {}", step.command), step.exit_code);
        let (commands, statuses) = recording.steps.into_iter().map(prepend_cd).unzip();
        tree.write(&input)?;
        episodes.push(Replay { name, input, commands, statuses });
    }
    episodes.retain(|episode| !episode.commands.is_empty());
    Ok(episodes)
}

fn run_through_exec(bench: &Bench, episode: &Replay) -> Result {
    let mut exec = Command::new(env!("CARGO_BIN_EXE_skill-forge"));
    exec.env_clear().env("SKILL_FORGE_CACHE", &bench.cache).env("HOME", &episode.input);
    exec.args(["exec", "--json", "--sandbox", "wasi", "--dir"]).arg(&episode.input);
    exec.args(episode.commands.iter().flat_map(|command| ["-c", command]));
    let status = exec.stdout(Stdio::null()).status()?;
    if status.success() { Ok(()) } else { Err(format!("skill-forge exec ended with {status}").into()) }
}
