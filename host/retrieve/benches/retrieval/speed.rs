//! Time for a query, for a cold start and for indexing.

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use forge_retrieve::{SkillIndex, SkillSources};

use crate::corpus::{self, Query, mean};
use crate::{Data, synthetic};

const ROUNDS: usize = 3;
const COLD_STARTS: usize = 31;
const LARGE_LIBRARY: usize = 100_000;

pub fn compare_with_scan(data: &Data) {
    let home = tempfile::tempdir().unwrap();
    let sources = SkillSources::from_directory(data.root);
    let (library, indexing) = measure(|| SkillIndex::open(&home.path().join("warm"), &sources).unwrap().0);
    println!("\nSpeed, {} skills (indexed in {indexing:.0} ms)", library.skill_count());

    let index = time_queries(&library, &data.queries);
    let scan = time_scans(data, home.path());
    for name in ["long", "short", "none"] {
        let of_suite = |times: &[f64]| {
            let labelled = times.iter().zip(data.queries.iter().cycle());
            mean(labelled.filter(|(_, query)| query.suite == name).map(|(time, _)| *time))
        };
        let (index, scan) = (of_suite(&index), of_suite(&scan));
        print!("  {name:6}{index:.3} ms a query; ");
        println!("a substring scan in Python takes {scan:.2} ms: {:.0}x", scan / index);
    }
    let ratio = mean(scan) / mean(index.iter().copied());
    let (p50, p99) = (percentile(&index, 50), percentile(&index, 99));
    println!("  all   {ratio:.0}x; p50 {p50:.3} ms, p99 {p99:.3} ms");
    report_cold_start(data, home.path());
}

pub fn measure_at_scale(data: &Data) {
    let (root, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    synthetic::install(&data.skills, LARGE_LIBRARY, root.path());
    let sources = SkillSources::from_directory(root.path());
    let (mut library, indexing) = measure(|| SkillIndex::open(home.path(), &sources).unwrap().0);
    println!("\nSpeed, {} synthetic skills", library.skill_count());
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
    println!("  indexed in {:.1} s; peak memory of this whole benchmark {peak}", indexing / 1e3);

    let times = time_queries(&library, &data.queries);
    println!("  a query: p50 {:.2} ms, p99 {:.2} ms", percentile(&times, 50), percentile(&times, 99));
    let (_, unchanged) = measure(|| library.refresh(&sources).unwrap());
    corpus::install(&data.skills[..1], root.path());
    let (_, changed) = measure(|| library.refresh(&sources).unwrap());
    println!("  a refresh: {unchanged:.0} ms with nothing changed, {changed:.0} ms with one skill added");
}

/// Returns the result and the elapsed milliseconds.
fn measure<T>(operation: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (operation(), start.elapsed().as_secs_f64() * 1e3)
}

fn percentile(times: &[f64], percent: usize) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() * percent / 100]
}

/// From the text of a request to its rendered block. The first round runs with cold caches.
fn time_queries(library: &SkillIndex, queries: &[Query]) -> Vec<f64> {
    let rounds = queries.iter().cycle().take(queries.len() * ROUNDS);
    rounds.map(|query| measure(|| query.compose(library)).1).collect()
}

fn time_scans(data: &Data, scratch: &Path) -> Vec<f64> {
    let describe = |skill: &corpus::Skill| {
        let document = forge_core::skill::SkillDocument::parse(&skill.skill_md).unwrap();
        ["name", "description"].map(|key| document.field(key).unwrap())
    };
    let skills: Vec<_> = data.skills.iter().map(describe).collect();
    let queries: Vec<_> = data.queries.iter().map(|query| &query.query).collect();
    let input = scratch.join("scan.json");
    fs::write(&input, serde_json::json!({"skills": skills, "queries": queries}).to_string()).unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/retrieval/substring_scan.py");
    serde_json::from_slice(&Command::new("python3").arg(script).arg(input).output().unwrap().stdout).unwrap()
}

/// A whole `skill-forge compose` process, which also checks every skill for changes.
fn report_cold_start(data: &Data, home: &Path) {
    let program = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("skill-forge");
    if !program.exists() {
        return println!("  a cold `compose`: not measured, since {} is not built", program.display());
    }
    let run = |query: &Query| {
        let mut command = Command::new(&program);
        command.env_clear().env("HOME", home).env("SKILL_FORGE_HOME", home);
        command.args(["compose", "--json", "--skills-dir"]).arg(data.root).args(["--", &query.query]);
        let (output, time) = measure(|| command.output().unwrap());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        time
    };
    run(&data.queries[0]);
    let times: Vec<_> = data.queries.iter().step_by(data.queries.len() / COLD_STARTS).map(run).collect();
    let (p50, p90) = (percentile(&times, 50), percentile(&times, 90));
    println!("  a cold `compose`: p50 {p50:.1} ms, p90 {p90:.1} ms");
}
