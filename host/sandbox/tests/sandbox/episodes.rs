//! An episode behaves like a terminal on Linux.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use forge_core::documents::SandboxKind;
use forge_sandbox::{EpisodeSpec, Mount};

use crate::support::{Fixture, Shell, wrap_python};

for_every_kind!(
    cwd_variables_functions_and_tmp_persist,
    both_streams_and_the_status_are_kept,
    pipes_stream_and_end_with_their_reader,
    a_background_job_outlives_its_command,
    scripts_run_by_their_shebang,
    an_unknown_command_is_not_a_gap,
    devices_and_descriptors_have_names,
    file_calls_fail_as_on_linux,
    large_and_small_files_keep_their_bytes,
    the_file_tools_see_what_the_shell_sees,
    an_export_keeps_links_and_modes,
);

fn cwd_variables_functions_and_tmp_persist(kind: SandboxKind) {
    let mut shell = Shell::with_files(kind, &[("input/sub/a.txt", "a\n")]);
    assert_eq!(shell.0.cwd(), "/workspace");
    shell.run_ok("cd sub; export A=1; B=2; f() { echo f$1; }; echo t > /tmp/t");
    assert_eq!(shell.0.cwd(), "/workspace/sub");
    assert_eq!(shell.run_ok("cat a.txt /tmp/t; printenv A; f $B"), "a\nt\n1\nf2\n");
}

fn both_streams_and_the_status_are_kept(kind: SandboxKind) {
    let output = Shell::with_files(kind, &[])
        .run(r"printf 'a\xff\n'; sleep 0.2; echo b >&2; sleep 0.2; echo c; exit 7");
    assert_eq!((output.exit_code, &*output.stdout, &*output.stderr), (7, &b"a\xff\nc\n"[..], &b"b\n"[..]));
    assert_eq!(output.combined, b"a\xff\nb\nc\n");
}

fn pipes_stream_and_end_with_their_reader(kind: SandboxKind) {
    let mut shell = Shell::with_files(kind, &[]);
    assert_eq!(shell.run_ok("yes | head -n 2; echo ${PIPESTATUS[@]}"), "y\ny\n141 0\n");
    assert_eq!(shell.run_ok("head -c 30000000 /dev/zero | cat | wc -c"), "30000000\n");
}

fn a_background_job_outlives_its_command(kind: SandboxKind) {
    let mut shell = Shell::with_files(kind, &[]);
    shell.run_ok("(until [ -e go ]; do sleep 0.02; done; echo late > t; mv t done) > /dev/null 2>&1 &");
    assert_eq!(shell.run_ok("touch go; until [ -e done ]; do sleep 0.02; done; cat done"), "late\n");
}

fn scripts_run_by_their_shebang(kind: SandboxKind) {
    let scripts = [
        ("input/a.py", "#!/usr/bin/env python3\nimport sys\nprint(sys.argv)\n"),
        ("input/b.sh", "#!/bin/sh -e\necho $0 $1\nfalse\necho not reached\n"),
        ("input/c", "echo plain $1\n"),
    ];
    let mut shell = Shell::with_files(kind, &scripts);
    assert_eq!(shell.run("./a.py").exit_code, 126);
    let stdout = shell.run_ok("chmod +x a.py b.sh c; ./a.py 1; ./b.sh 2; ./c 3");
    assert_eq!(stdout, "['./a.py', '1']\n./b.sh 2\nplain 3\n");
}

fn an_unknown_command_is_not_a_gap(kind: SandboxKind) {
    let mut shell = Shell::with_files(kind, &[]);
    for command in ["The answer is 4", "./git", "PATH=/tmp sort"] {
        let output = shell.run(command);
        assert_eq!((output.exit_code, output.gaps), (127, vec![]), "{command}");
    }
}

#[test]
fn concurrent_episodes_are_isolated() {
    let fixture = Fixture::with(&[]);
    std::thread::scope(|scope| {
        for n in 0..16 {
            let mut shell = fixture.start(SandboxKind::Wasi);
            scope.spawn(move || {
                let command =
                    format!("for i in {{1..30}}; do yes {n} | head -n 2000 | sort | uniq >> log; done");
                assert_eq!(shell.run_ok(&format!("{command}; cat log")), format!("{n}\n").repeat(30));
            });
        }
    });
}

#[test]
fn a_real_program_that_the_toolbox_lacks_is_a_gap() {
    let mut shell = Shell::with_files(SandboxKind::Wasi, &[("input/x", "#!/usr/bin/env ruby\n")]);
    for (command, program) in [("gcc x.c 2>/dev/null || true", "gcc"), ("chmod +x x; ./x", "ruby")] {
        assert_eq!(shell.run(command).gaps, [format!("{program} is not in the toolbox")]);
    }
    assert_eq!(shell.run_ok("command -v gcc || echo absent"), "absent\n");
}

fn devices_and_descriptors_have_names(kind: SandboxKind) {
    let stdout = Shell::with_files(kind, &[])
        .run_ok("echo gone > /dev/null; echo a | cat /dev/stdin <(echo b) /dev/null");
    assert_eq!(stdout, "a\nb\n");
}

fn file_calls_fail_as_on_linux(kind: SandboxKind) {
    let script = r#"
import errno, os
os.mkdir('e'); os.symlink('loop', 'loop'); os.symlink('/workspace/d', 'abs'); os.symlink('new', 'dangling')
for expected, call in [
    ('ENOENT', "open('none/x', 'w')"), ('ENOTDIR', "open('g/x')"), ('ENOTDIR', "os.stat('g/')"),
    ('EISDIR', "open('d', 'w')"), ('EEXIST', "os.mkdir('g')"), ('EEXIST', "open('dangling', 'x')"),
    ('ENOTEMPTY', "os.rmdir('d')"), ('ENOTDIR', "os.rmdir('abs')"), ('EISDIR', "os.unlink('d')"),
    ('ENOTEMPTY', "os.rename('e', 'd')"), ('EISDIR', "os.rename('g', 'e')"), ('ENOTDIR', "os.rename('e', 'g')"),
    ('EINVAL', "os.rename('d', 'd/inner')"), ('ELOOP', "open('loop')"), ('EPERM', "os.link('d', 'h')"),
    ('ENAMETOOLONG', "open('x' * 256, 'w')"), ('EINVAL', "os.readlink('g')"),
    (None, "open('x' * 255, 'w')"), (None, "open('abs/../g')"), (None, "open('dangling', 'w'); os.stat('new')"),
    (None, "os.rename('d', 'e'); open('e/f')"),
    (None, "f = open('g'); os.unlink('g'); assert f.read() == '2'"),
    (None, "os.link('e/f', 'h'); open('h', 'a').write('3'); assert open('e/f').read() == '13'"),
]:
    try:
        exec(call)
        actual = None
    except OSError as error:
        actual = errno.errorcode[error.errno]
    if actual != expected:
        print(call, actual)
"#;
    let mut shell = Shell::with_files(kind, &[("input/d/f", "1"), ("input/g", "2")]);
    assert_eq!(shell.run_ok(&wrap_python(script)), "");
}

fn large_and_small_files_keep_their_bytes(kind: SandboxKind) {
    let script = r"
import os, random
random.seed(1)
model = {str(n): bytearray(open(str(n), 'rb').read() if n < 2 else b'') for n in range(40)}
files = {name: os.open(name, os.O_RDWR | os.O_CREAT) for name in model}
for step in range(600):
    name = random.choice(list(model))
    data, at = model[name], random.randrange(random.choice([10, 250_000, 600_000]))
    if random.random() < 0.25:
        os.ftruncate(files[name], at)
        del data[at:]
        data.extend(bytes(at - len(data)))
    else:
        piece = random.randbytes(random.randrange(1, 20_000))
        os.lseek(files[name], at, 0)
        os.write(files[name], piece)
        data.extend(bytes(max(0, at - len(data))))
        data[at:at + len(piece)] = piece
    assert open(name, 'rb').read() == data, step
";
    Shell::with_files(kind, &[("input/0", &"s".repeat(1000)), ("input/1", &"l".repeat(700_000))])
        .run_ok(&wrap_python(script));
}

fn the_file_tools_see_what_the_shell_sees(kind: SandboxKind) {
    let mut shell = Shell::with_files(kind, &[("input/sub/b.txt", "b"), ("input/a.txt", "abc")]);
    shell.run_ok("ln -s /workspace/sub link; cd sub");
    shell.0.write_file("deep/er/c.txt", b"c").unwrap();
    shell.0.write_file("/tmp/d.txt", b"d").unwrap();
    shell.0.remove_file("b.txt").unwrap();
    assert_eq!(shell.run_ok("cat deep/er/c.txt /tmp/d.txt; ls"), "cddeep\n");
    assert_eq!(shell.0.read_file("../link/deep/er/c.txt", 1).unwrap(), b"c");
    assert_eq!(shell.0.list_files("..").unwrap(), ["../a.txt", "../sub/deep/er/c.txt"]);
    assert_eq!(shell.0.read_file("../a.txt", 2).unwrap_err().kind(), ErrorKind::FileTooLarge);
    assert_eq!(shell.0.read_file("b.txt", 9).unwrap_err().kind(), ErrorKind::NotFound);
}

fn an_export_keeps_links_and_modes(kind: SandboxKind) {
    let fixture = Fixture::with(&[("input/kept", "k"), ("input/gone", "g"), ("input/dir/moved", "m")]);
    fs::set_permissions(fixture.path("input/kept"), fs::Permissions::from_mode(0o750)).unwrap();
    let mut shell = fixture.start(kind);
    shell.run_ok("rm gone; mv dir new; mkdir empty; echo s > secret; chmod 600 secret; ln -s /tmp/x link");
    shell.run_ok("chmod u+s kept");
    shell.0.export(&fixture.path("out")).unwrap();
    for directory in [fixture.path("out"), shell.0.get_workspace().unwrap()] {
        let mut names: Vec<_> =
            fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["empty", "kept", "link", "new", "secret"]);
        let mode = |name| fs::metadata(directory.join(name)).unwrap().mode() & 0o7777;
        assert_eq!((mode("kept"), mode("secret")), (0o750, 0o600));
        assert_eq!(fs::read_link(directory.join("link")).unwrap().as_os_str(), "/tmp/x");
        assert_eq!(fs::read(directory.join("new/moved")).unwrap(), b"m");
    }
    assert!(shell.0.export(&fixture.path("out")).is_err(), "a non-empty directory is rejected");
}

#[test]
fn a_task_tool_runs_as_a_command() {
    let script = "import sys\nprint(sys.argv[1], sys.stdin.read().upper())";
    let fixture = Fixture::with(&[("shout.py", script), ("skill/a", "a")]);
    let mut shell = Shell::start(&EpisodeSpec {
        tools: vec![("shout".into(), fixture.load("shout.py"))],
        read_only: vec![Mount::read_only(fixture.path("skill"), "/skills/s")],
        ..fixture.spec(SandboxKind::Wasi)
    });
    assert_eq!(shell.run_ok("shout it < /skills/s/a"), "it A\n");
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;
    use std::time::{Duration, Instant};

    use super::*;
    use crate::support::to_text;

    for_every_kind!(a_name_that_is_not_utf8_is_kept, every_process_ends_with_the_episode);

    fn every_process_ends_with_the_episode(kind: SandboxKind) {
        let fixture = Fixture::with(&[]);
        let seconds = format!("9999.{}", std::process::id());
        let entries = |directory| fs::read_dir(directory).unwrap().flatten().map(|entry| entry.path());
        let opens_input = |fd| fs::read_link(fd).is_ok_and(|target| target == fixture.path("input"));
        let command_line = format!("sleep\0{seconds}\0").into_bytes();
        let is_sleep =
            |process: PathBuf| fs::read(process.join("cmdline")).is_ok_and(|line| line == command_line);
        let is_running = || match kind {
            // A WASI process is a thread of this process, and keeps the input directory open while it runs.
            SandboxKind::Wasi => entries("/proc/self/fd").any(opens_input),
            SandboxKind::Native => entries("/proc").any(is_sleep),
        };
        let mut shell = fixture.start(kind);
        shell.run_ok(&format!("(sleep {seconds} & while :; do :; done) > /dev/null 2>&1 & sleep 0.5"));
        assert!(is_running());
        drop(shell);
        let dropped = Instant::now();
        while is_running() {
            assert!(dropped.elapsed() < crate::support::TIMEOUT / 4);
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn a_name_that_is_not_utf8_is_kept(kind: SandboxKind) {
        let fixture = Fixture::with(&[]);
        fs::write(fixture.path("input").join(OsStr::from_bytes(b"caf\xe9")), "x").unwrap();
        let mut shell = fixture.start(kind);
        let output = shell.run("cat caf*; for f in *; do mv $f $f.old; done; find . -type f");
        assert_eq!(output.stdout, b"x./caf\xe9.old\n", "{}", to_text(&output.stderr));
        assert!(shell.0.get_workspace().unwrap().join(OsStr::from_bytes(b"caf\xe9.old")).exists());
    }
}
