//! The sandbox's speed and memory, each beside its baseline in the same run. `docs/performance.md` has the method.
//!
//! Arguments choose sections by name. `SKILL_FORGE_EPISODES` names the file of recorded episodes.

mod baseline;
mod large;
mod memory;
mod replay;
mod start;

use std::env;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use forge_core::documents::SandboxKind;
use forge_sandbox::{EpisodeSpec, Runtime, SandboxOutput};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Section = fn(&Bench) -> Result;

/// Memory comes first, before the others have grown the process.
const SECTIONS: [(&str, Section); 4] =
    [("memory", memory::run), ("replay", replay::run), ("start", start::run), ("large", large::run)];
const ROUNDS: usize = 5;

struct Bench {
    runtime: Runtime,
    cache: PathBuf,
}

fn main() -> Result {
    let cache = env::var_os("SKILL_FORGE_CACHE").map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| Path::new(env!("CARGO_TARGET_TMPDIR")).join("components"));
    let bench = Bench { runtime: Runtime::new(cache.clone(), |name| eprintln!("compiling {name}"))?, cache };
    bench.runtime.probe_native()?;
    let selected: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, section) in SECTIONS {
        if selected.is_empty() || selected.iter().any(|choice| choice == name) {
            section(&bench)?;
        }
    }
    Ok(())
}

impl Bench {
    /// Starts an episode, runs the commands and ends it.
    fn episode(
        &self,
        kind: SandboxKind,
        input: &Path,
        commands: &[impl AsRef<str>],
    ) -> Result<Vec<SandboxOutput>> {
        let spec = EpisodeSpec { kind, input: input.into(), ..EpisodeSpec::default() };
        let mut episode = self.runtime.start(&spec)?;
        commands.iter().map(|command| Ok(episode.run(command.as_ref(), spec.limits.timeout)?)).collect()
    }

    /// Times an episode whose commands must succeed: one that failed would look fast.
    fn time(&self, kind: SandboxKind, input: &Path, commands: &[&str]) -> Result<Duration> {
        let (time, outputs) = measure_time(|| self.episode(kind, input, commands))?;
        let has_failed = |output: &&SandboxOutput| {
            output.exit_code != 0 || !output.stderr.is_empty() || !output.gaps.is_empty()
        };
        match outputs.iter().find(has_failed) {
            Some(failed) => Err(format!("{commands:?} failed: {}", failed.stderr.escape_ascii()).into()),
            None => Ok(time),
        }
    }
}

fn measure_time<T>(action: impl FnOnce() -> Result<T>) -> Result<(Duration, T)> {
    let started = Instant::now();
    action().map(|result| (started.elapsed(), result))
}

/// Returns the median time of each of `variants`. Their runs are interleaved, so that a load spike affects all of them.
fn measure_medians<const N: usize>(
    rounds: usize,
    variants: [&dyn Fn() -> Result<Duration>; N],
) -> Result<[Duration; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (variant, times) in variants.iter().zip(&mut times) {
            times.push(variant()?);
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable(rounds / 2).1))
}

/// Prints the speedup of `time` over `baseline`, and whether it meets `target`.
fn print_speedup(label: &str, time: Duration, baseline: Duration, target: Option<f64>) {
    let ratio = baseline.div_duration_f64(time);
    let outcome = target.map(|target| format!("target {target}x: {}", format_outcome(ratio >= target)));
    println!("  {label:<34} {time:>9.1?} {ratio:>7.2}x  {}", outcome.unwrap_or_default());
}

fn format_outcome(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}
