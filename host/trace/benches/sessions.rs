//! Benchmarks an incremental snapshot against `git status`, and the import of transcripts of increasing size.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use forge_trace::{Redactor, SnapshotScope, SnapshotStore, TaskSelector, import};
use forge_util::limits::{MIB, TRANSCRIPT_BYTES};
use serde_json::json;

fn main() {
    // Each import runs in a child process, so that its peak memory is measured separately.
    if let Ok(path) = std::env::var("BENCH_IMPORT") {
        return import_and_report(Path::new(&path));
    }
    let scratch = tempfile::tempdir().unwrap();
    bench_snapshots(scratch.path());
    bench_imports(&scratch.path().join("session.jsonl"));
}

fn measure_time(operation: impl FnOnce()) -> Duration {
    let started = Instant::now();
    operation();
    started.elapsed()
}

fn bench_snapshots(scratch: &Path) {
    let tree = scratch.join("tree");
    for index in 0..10_000 {
        let directory = tree.join(format!("part{}/group{}", index % 20, index % 400));
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(format!("file{index}.txt")), format!("line {index}\n").repeat(100)).unwrap();
    }
    fs::write(tree.join(".gitignore"), "target/\n*.log\n").unwrap();
    let run_git = |args: &str| {
        let run = Command::new("git").args(args.split(' ')).env("HOME", scratch).current_dir(&tree).output();
        assert!(run.unwrap().status.success(), "git {args}");
    };
    // Git rereads a file whose mtime equals the index's, which would bias the comparison against it.
    std::thread::sleep(Duration::from_millis(1100));
    run_git("init -q");
    run_git("add .");
    run_git("-c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm start");

    let store = SnapshotStore::new(&scratch.join("state"));
    let take_snapshot = || {
        let scope = SnapshotScope::new(&tree, None, &[], None).unwrap();
        store.take_snapshot(&scope, &Redactor::default()).unwrap();
    };
    let first = measure_time(take_snapshot);
    let (mut snapshot_times, mut git_times): (Vec<_>, Vec<_>) =
        (0..21).map(|_| (measure_time(take_snapshot), measure_time(|| run_git("status")))).unzip();
    snapshot_times.sort();
    git_times.sort();
    let (snapshot_time, git_time) = (snapshot_times[10], git_times[10]);
    let ratio = snapshot_time.div_duration_f64(git_time);
    println!("snapshot of 10,000 files: first {first:.0?}, unchanged {snapshot_time:.1?}");
    println!("git status: {git_time:.1?}; ratio {ratio:.2} (medians of 21, interleaved; target: 2 or less)");
}

fn bench_imports(path: &Path) {
    for megabytes in [25, 50, 100] {
        let mut file = BufWriter::new(File::create(path).unwrap());
        writeln!(file, "{}", json!({"role": "user", "content": "Check the logs"})).unwrap();
        let output = "10:00:01 INFO [auth] token refreshed for key 42, password unchanged\n".repeat(27);
        for id in 0..megabytes * 500 {
            let function = json!({"name": "terminal", "arguments": {"command": format!("tail app{id}.log")}});
            let call = json!({"id": id.to_string(), "function": function});
            writeln!(file, "{}", json!({"role": "assistant", "tool_calls": [call]})).unwrap();
            let result = json!({"role": "tool", "tool_call_id": id.to_string(), "content": output});
            writeln!(file, "{result}").unwrap();
        }
        file.flush().unwrap();
        let child = Command::new(std::env::current_exe().unwrap()).env("BENCH_IMPORT", path).status();
        assert!(child.unwrap().success());
    }
    File::create(path).unwrap().set_len(TRANSCRIPT_BYTES + 1).unwrap();
    let rejection_time = measure_time(|| assert!(import(path, &TaskSelector::default()).is_err()));
    println!("transcript past the limit: refused in {rejection_time:.1?}");
}

fn import_and_report(path: &Path) {
    let started = Instant::now();
    let trace = import(path, &TaskSelector::default()).unwrap();
    let imported = started.elapsed();
    let redacted = measure_time(|| drop(Redactor::default().redact_trace(trace)));
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
    let size = fs::metadata(path).unwrap().len() / MIB;
    println!("transcript of {size} MiB: import {imported:.0?}, redaction {redacted:.1?}, peak memory {peak}");
}
