//! Each limit permits usage within it and stops usage above it. The episode continues afterwards.

use std::time::Duration;

use forge_core::documents::{Limit, SandboxKind};
use forge_sandbox::{Limits, SandboxOutput};
use forge_util::limits::MIB;

use crate::support::{Fixture, Shell, to_text, wrap_python};

for_every_kind!(
    limits_time,
    limits_memory,
    limits_output,
    limits_disk_bytes,
    limits_file_count,
    limits_processes,
    a_timeout_ends_only_its_own_command
);

#[track_caller]
fn assert_stopped(shell: &mut Shell, output: &SandboxOutput, limit: Limit) {
    assert_eq!((output.limit, &output.gaps), (Some(limit), &vec![]), "{}", to_text(&output.stderr));
    assert_ne!(output.exit_code, 0);
    for stream in [&output.stderr, &output.combined] {
        assert!(to_text(stream).lines().last().unwrap().starts_with("sandbox: stopped at the"));
    }
    assert_eq!(shell.run_ok("echo alive"), "alive\n");
}

#[track_caller]
fn assert_stops(shell: &mut Shell, command: &str, limit: Limit) {
    let output = shell.run(command);
    assert_stopped(shell, &output, limit);
}

fn limits_time(kind: SandboxKind) {
    let mut shell = Shell::with_files(kind, &[]);
    shell.run_ok("sleep 0.1; cd /tmp; KEPT=yes");
    let commands = [
        "while :; do :; done",
        "sleep 9999",
        "sleep 9999 | cat; echo went on",
        "python3 -c 'while True: pass'",
        "python3 -c 'import time; time.sleep(9999)'",
        "cat /dev/zero > /dev/null",
    ];
    for command in commands {
        let output = shell.0.run(command, Duration::from_millis(300)).unwrap();
        assert_eq!((output.exit_code, to_text(&output.stdout)), (124, String::new()), "{command}");
        assert_stopped(&mut shell, &output, Limit::Time);
    }
    assert_eq!(shell.run_ok("echo $PWD $KEPT"), "/tmp yes\n");

    let mut shell = Shell::with_limits(kind, Limits { timeout: Duration::from_secs(2), ..Limits::default() });
    let output = shell.run("echo before; sleep 9999");
    assert_eq!((output.limit, to_text(&output.stdout)), (Some(Limit::Time), "before\n".into()));
}

fn a_timeout_ends_only_its_own_command(kind: SandboxKind) {
    let stdout = Shell::with_files(kind, &[]).run_ok("timeout 0.2 python3 -c 'while True: pass'; echo $?");
    assert_eq!(stdout, "124\n");
}

fn limits_memory(kind: SandboxKind) {
    let mut shell = Shell::with_limits(kind, Limits { memory_bytes: 200 * MIB, ..Limits::default() });
    // A process's memory is released when it exits.
    for _ in 0..3 {
        shell.run_ok(&wrap_python("data = b'x' * (100 << 20)"));
    }
    assert_stops(&mut shell, &wrap_python("data = [b'x' * (10 << 20) for _ in range(60)]"), Limit::Memory);
    let allocate = "python3 -c 'import time; data = b\"x\" * (90 << 20); time.sleep(9999)'";
    assert_stops(&mut shell, &format!("{allocate} | {allocate} | {allocate}"), Limit::Memory);
}

fn limits_output(kind: SandboxKind) {
    let mut shell = Shell::with_limits(kind, Limits { output_bytes: 100_000, ..Limits::default() });
    assert_eq!(shell.run_ok("head -c 100000 /dev/zero").len(), 100_000);
    assert_eq!(shell.run_ok("head -c 900000 /dev/zero | wc -c"), "900000\n");
    for command in ["head -c 100001 /dev/zero", "yes"] {
        let output = shell.run(command);
        assert_eq!(output.stdout.len(), 100_000);
        assert_stopped(&mut shell, &output, Limit::Output);
    }
    assert_stops(&mut shell, "yes >&2", Limit::Output);
}

fn limits_disk_bytes(kind: SandboxKind) {
    let fixture = Fixture::with(&[("input/large", &"x".repeat(20 << 20))]);
    let mut shell = Shell::new(kind, fixture, Limits { disk_bytes: 10 * MIB, ..Limits::default() });
    // Neither the input nor what has been removed counts.
    shell.run_ok("for n in 1 2 3; do head -c 8000000 large > /tmp/part; rm /tmp/part; done");
    for path in ["full", "/tmp/full", "~/full"] {
        let output = shell.run(&format!("cat /dev/zero > {path}"));
        shell.run(&format!("rm {path}"));
        assert_stopped(&mut shell, &output, Limit::Disk);
    }
    assert!(shell.0.write_file("within", &vec![1; 8 << 20]).is_ok());
    assert!(shell.0.write_file("beyond", &vec![1; 8 << 20]).is_err());
}

fn limits_file_count(kind: SandboxKind) {
    let mut shell = Shell::with_limits(kind, Limits { max_files: 200, ..Limits::default() });
    shell.run_ok("touch {1..180} && rm {1..180} && mkdir {1..180}");
    let output = shell.run("n=0; while : > f$((n++)); do :; done");
    shell.run("rm f*");
    assert_stopped(&mut shell, &output, Limit::Disk);
}

fn limits_processes(kind: SandboxKind) {
    let mut shell = Shell::with_limits(kind, Limits { max_processes: 20, ..Limits::default() });
    shell.run_ok("for n in {1..50}; do cat /dev/null; done; for n in {1..5}; do sleep 0.1 & done; wait");
    assert_stops(&mut shell, "for n in {1..40}; do sleep 9999 & done; wait", Limit::Processes);
    // Background jobs of an earlier command count too, and are killed with the rest.
    let twelve_jobs = "for n in {1..12}; do sleep 9999 > /dev/null 2>&1 & done";
    shell.run_ok(twelve_jobs);
    assert_stops(&mut shell, &format!("{twelve_jobs}; wait"), Limit::Processes);
    shell.run_ok(twelve_jobs);
}
