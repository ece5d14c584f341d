//! The host's peak memory with many episodes at once.

use std::{fs, thread};

use forge_core::documents::SandboxKind;
use forge_util::limits::{KIB, MIB};

use crate::{Bench, Result, format_outcome, large};

const EPISODES: usize = 16;
const TARGET_BYTES: u64 = 1_000_000_000;
/// The sleep makes every episode hold its table at the same moment.
const COMMANDS: [&str; 2] = [
    "sort -t, -k4,4n table.csv | awk -F, '{ sum[$2] += $4 } END { for (k in sum) print k, sum[k] }' > sums",
    "python3 -c 'import csv, time; rows = list(csv.DictReader(open(\"table.csv\"))); time.sleep(3)' | cat",
];

pub fn run(bench: &Bench) -> Result {
    let input = tempfile::tempdir()?;
    large::write_table(input.path(), 2_000_000)?;
    bench.runtime.prepare()?;
    // This resets the peak, which compiling may have raised.
    fs::write("/proc/self/clear_refs", "5")?;
    thread::scope(|scope| {
        let episodes =
            [(); EPISODES].map(|()| scope.spawn(|| bench.time(SandboxKind::Wasi, input.path(), &COMMANDS)));
        episodes.into_iter().try_for_each(|episode| episode.join().expect("no panic").map(drop))
    })?;

    let status = fs::read_to_string("/proc/self/status")?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).ok_or("no VmHWM")?;
    let peak = peak.trim().parse::<u64>()? * KIB;
    println!("Memory with {EPISODES} WASI episodes at once, each holding a 2 MB table in Python");
    println!("  peak resident: {} MiB  target 1 GB: {}", peak / MIB, format_outcome(peak < TARGET_BYTES));
    Ok(())
}
