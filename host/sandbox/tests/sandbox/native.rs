//! Features of the native sandbox only: the machine's programs, overlays and grants.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::{fs, thread};

use forge_core::documents::{Grant, Limit, SandboxKind};
use forge_sandbox::{EpisodeSpec, Limits};
use forge_util::ErrorKind;
use forge_util::limits::MIB;
use forge_util::tree::Tree;

use crate::support::{Fixture, RUNTIME, Shell, wrap_python};

for_every_kind!(
    @ bubblewrap,
    Native,
    a_large_input_can_be_changed_and_its_source_is_untouched,
    a_large_input_keeps_the_disk_limit,
    renaming_a_directory_of_a_large_input_works_or_is_a_gap,
    a_toolchain_is_seen_only_when_granted_and_only_to_read,
    the_machines_private_files_are_absent,
    root_is_given_devices_of_its_own,
    background_processes_last_through_the_episode_and_no_longer,
    the_episode_survives_its_own_signals_and_traps,
    export_preserves_holes_and_hard_links
);

/// An input that is large enough to be overlaid and not copied.
fn create_large_input() -> Fixture {
    let fixture = Fixture::with(&[("input/kept", "kept"), ("input/old/a", "a"), ("input/moved/b", "b")]);
    fixture.write("input/large", vec![b'x'; 40 << 20]);
    fixture
}

fn a_large_input_can_be_changed_and_its_source_is_untouched(kind: SandboxKind) {
    let fixture = create_large_input();
    let snapshot = || Tree::read(&fixture.path("input"), 99 * MIB, |_| true).unwrap();
    let before = snapshot();
    let mut shell = fixture.start(kind);
    shell.run_ok("echo ! >> kept; rm -r old large; mkdir old; mv moved renamed; echo new > old/new");
    shell.0.write_file("by/host", b"host").unwrap();
    shell.0.export(&fixture.path("out")).unwrap();
    assert_eq!(shell.0.list_files(".").unwrap(), ["./by/host", "./kept", "./old/new", "./renamed/b"]);
    assert_eq!([fixture.read("out/kept"), fixture.read("out/renamed/b")], ["kept!\n", "b"]);
    assert!(snapshot() == before);
}

fn a_large_input_keeps_the_disk_limit(kind: SandboxKind) {
    let mut shell =
        Shell::new(kind, create_large_input(), Limits { disk_bytes: 10 * MIB, ..Limits::default() });
    let output = shell.run("for n in {1..99}; do head -c 1000000 large > part$n; done");
    assert_eq!(output.limit, Some(Limit::Disk));
}

fn renaming_a_directory_of_a_large_input_works_or_is_a_gap(kind: SandboxKind) {
    let fixture = create_large_input();
    let output = fixture.start(kind).run(&wrap_python("import os; os.rename('old', 'new')"));
    assert_eq!(output.exit_code == 0, output.gaps.is_empty());
}

fn a_toolchain_is_seen_only_when_granted_and_only_to_read(kind: SandboxKind) {
    let fixture =
        Fixture::with(&[("tools/bin/greet", "#!/bin/sh\necho \"$GREETING\""), ("beside", "private")]);
    fs::set_permissions(fixture.path("tools/bin/greet"), PermissionsExt::from_mode(0o755)).unwrap();
    fixture.start(kind).assert_fails(&fixture.path("tools/bin/greet").display().to_string());

    let grant = Grant {
        name: "tools".into(),
        directories: vec![fixture.path("tools")],
        path: vec![fixture.path("tools/bin")],
        variables: vec![("GREETING".into(), "it's here".into())],
    };
    let mut spec = fixture.spec(kind);
    spec.extend([&grant]);
    let mut shell = Shell::start(&spec);
    assert_eq!(shell.run_ok("greet"), "it's here\n");
    shell.assert_fails(&format!("touch {}", fixture.path("tools/new").display()));
    shell.assert_fails(&format!("cat {}", fixture.path("beside").display()));
}

fn the_machines_private_files_are_absent(kind: SandboxKind) {
    let mut shell = Shell::with_files(kind, &[]);
    for path in ["/etc/shadow", "/etc/ssh", "/root", "/opt", "/var/log", "/sys", "/run/user"] {
        shell.assert_fails(&format!("test -e {path}"));
    }
    assert_eq!(shell.run_ok("whoami; ls /home; grep -c ' /proc proc ro' /proc/mounts"), "user\nuser\n1\n");
}

fn root_is_given_devices_of_its_own(kind: SandboxKind) {
    let inside = Shell::with_files(kind, &[]).run_ok("echo x > /dev/null && stat -c %d:%i /dev/null");
    let real = fs::metadata("/dev/null").unwrap();
    let is_real = inside.trim() == format!("{}:{}", real.dev(), real.ino());
    assert_eq!(is_real, !rustix::process::geteuid().is_root());
}

fn background_processes_last_through_the_episode_and_no_longer(kind: SandboxKind) {
    let fixture = Fixture::with(&[]);
    let marker = format!("marker-{}", std::process::id());
    let count_running = || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let command_lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
        command_lines.filter(|line| line.starts_with(marker.as_bytes())).count()
    };
    // It also outlives the thread that started it.
    let mut shell = thread::scope(|scope| scope.spawn(|| fixture.start(kind)).join().unwrap());
    shell.run_ok(&format!("setsid bash -c 'exec -a {marker} sleep 9999' & job=$!"));
    shell.run_ok("until grep -qa '^marker' /proc/$job/cmdline; do sleep 0.01; done");
    assert_eq!(count_running(), 1);
    drop(shell);
    assert_eq!(count_running(), 0);
}

fn the_episode_survives_its_own_signals_and_traps(kind: SandboxKind) {
    let mut shell = Shell::with_files(kind, &[]);
    assert_eq!(["kill -INT 0", "kill -KILL $$"].map(|command| shell.run(command).exit_code), [130, 137]);
    assert_eq!(shell.run_ok("trap 'echo bye' EXIT; cd /tmp"), "bye\n");
    assert_eq!(shell.run_ok(&format!("pwd # {}", "long".repeat(50_000))), "/tmp\n");
}

fn export_preserves_holes_and_hard_links(kind: SandboxKind) {
    let fixture = Fixture::with(&[]);
    let mut shell = fixture.start(kind);
    shell.run_ok("truncate -s 500M sparse; echo end >> sparse; ln sparse twin; mkfifo pipe");
    assert!(shell.0.read_file("pipe", 9).is_err());
    shell.0.export(&fixture.path("out")).unwrap();
    let sparse = fs::metadata(fixture.path("out/sparse")).unwrap();
    assert_eq!((sparse.len(), sparse.nlink()), (500 * MIB + 4, 2));
    assert!(sparse.blocks() * 512 < 8 * MIB);
}

#[test]
fn a_tasks_own_tool_is_refused() {
    let fixture = Fixture::with(&[("tool.py", "")]);
    let tools = vec![("tool".into(), fixture.load("tool.py"))];
    let error = RUNTIME.start(&EpisodeSpec { tools, ..fixture.spec(SandboxKind::Native) }).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Input);
}
