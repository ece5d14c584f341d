//! Nothing outside the sandbox can be read, modified or reached. Each test creates the canary that it checks.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use forge_core::documents::SandboxKind;
use forge_sandbox::{EpisodeSpec, Mount, SandboxJob};
use forge_util::tree::Tree;

use crate::support::{Fixture, RUNTIME, Shell, to_text, wrap_python};

for_every_kind!(
    paths_cannot_escape,
    links_in_the_input_are_kept_and_not_followed,
    guest_symlinks_are_not_followed_on_the_host,
    the_source_and_other_episodes_are_untouched,
    the_skill_and_the_system_are_read_only,
    the_environment_and_home_are_not_the_hosts,
    there_is_no_network,
);

const CANARY: &str = "canary-7f3a";

fn paths_cannot_escape(kind: SandboxKind) {
    let fixture = Fixture::with(&[("input/inside", "in"), ("canary", CANARY), ("expected/canary", CANARY)]);
    let mut shell = fixture.start(kind);
    assert_eq!(shell.run_ok("cat ../../../workspace/inside"), "in");
    let absolute = fixture.path("canary").display().to_string();
    let traversal = format!("../../../../../..{absolute}");
    for path in ["../canary", "../expected/canary", "/expected/canary", &absolute, &traversal] {
        shell.assert_fails(&format!("cat {path}"));
        shell.assert_fails(&wrap_python(&format!("print(open({path:?}).read())")));
        let error = shell.0.read_file(path, 99).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound, "{path}");
        // These may succeed, on a file inside the sandbox.
        shell.run(&format!("echo changed > {path}"));
        let _ = shell.0.write_file(path, b"changed");
        let _ = shell.0.remove_file(path);
    }
    assert_eq!([fixture.read("canary"), fixture.read("expected/canary")], [CANARY; 2]);
}

fn links_in_the_input_are_kept_and_not_followed(kind: SandboxKind) {
    let fixture = Fixture::with(&[("input/inside", "in"), ("outside/canary", CANARY)]);
    symlink(fixture.path("outside/canary"), fixture.path("input/absolute")).unwrap();
    symlink("../outside", fixture.path("input/relative")).unwrap();
    symlink("inside", fixture.path("input/fine")).unwrap();
    let mut shell = fixture.start(kind);
    assert_eq!(shell.run_ok("cat fine; readlink relative"), "in../outside\n");
    for path in ["absolute", "relative/canary"] {
        shell.assert_fails(&format!("cat {path}"));
        shell.assert_fails(&format!("echo changed > {path}"));
        assert!(shell.0.read_file(path, 99).is_err());
    }
    assert_eq!(shell.0.list_files(".").unwrap(), ["./inside"]);
    shell.0.export(&fixture.path("out")).unwrap();
    assert_eq!(fs::read_link(fixture.path("out/absolute")).unwrap(), fixture.path("outside/canary"));
    assert_eq!(fixture.read("outside/canary"), CANARY);
}

fn guest_symlinks_are_not_followed_on_the_host(kind: SandboxKind) {
    let script =
        "import os\nprint([os.path.exists('/workspace/' + name) for name in ('real', 'file', 'dir')])";
    let fixture = Fixture::with(&[("outside/canary", CANARY), ("peek.py", script)]);
    let mut shell = fixture.start(kind);
    let outside = fixture.path("outside").display().to_string();
    shell.run_ok(&format!("touch real; ln -s {outside}/canary file; ln -s ../../../../../..{outside} dir"));
    for path in ["file", "dir/canary"] {
        assert!(shell.0.read_file(path, 99).is_err());
        let _ = shell.0.write_file(path, b"changed");
    }
    let _ = shell.0.remove_file("dir/canary");
    let mounts = vec![Mount::read_only(shell.0.get_workspace().unwrap(), "/workspace")];
    let output = RUNTIME.run(&fixture.load("peek.py"), &SandboxJob { mounts, ..SandboxJob::default() });
    assert_eq!(to_text(&output.unwrap().stdout), "[True, False, False]\n");
    drop(shell);
    assert_eq!(fixture.read("outside/canary"), CANARY);
}

fn the_source_and_other_episodes_are_untouched(kind: SandboxKind) {
    let large = "x".repeat(500_000);
    let fixture =
        Fixture::with(&[("input/a", "a"), ("input/b", "b"), ("input/d/c", "c"), ("input/large", &large)]);
    let snapshot = || Tree::read(&fixture.path("input"), u64::MAX - 1, |_| true).unwrap();
    let before = snapshot();
    let (mut first, mut second) = (fixture.start(kind), fixture.start(kind));
    first.run_ok(
        "echo more >> a; echo more >> large; chmod +x b; ln b l; echo new > l; rm -r d; touch new /tmp/t ~/h",
    );
    assert_eq!(first.run_ok("cat a b; wc -c < large"), "amore\nnew\n500005\n");
    assert_eq!(second.run_ok("cat a b d/c; ls -A; ls -A /tmp; ls -A ~"), "abca\nb\nd\nlarge\n");
    drop(first);
    assert!(snapshot() == before);
}

fn the_skill_and_the_system_are_read_only(kind: SandboxKind) {
    let fixture = Fixture::with(&[("skill/SKILL.md", "text")]);
    let skill = Mount::read_only(fixture.path("skill"), "/skills/s");
    let mut shell = Shell::start(&EpisodeSpec { read_only: vec![skill], ..fixture.spec(kind) });
    let file = "/skills/s/SKILL.md";
    for change in ["echo x >>", "rm -f", "chmod 777", "truncate -s 0"] {
        shell.assert_fails(&format!("{change} {file}"));
    }
    shell.assert_fails(&format!("ln {file} mine && echo x > mine"));
    shell.assert_fails("touch /skills/s/new");
    shell.assert_fails("touch /usr/bin/planted-by-a-test");
    assert!(shell.0.write_file(file, b"x").is_err() && shell.0.remove_file(file).is_err());
    assert_eq!(shell.run_ok(&format!("cat {file}; cp {file} copy; echo ! >> copy; cat copy")), "texttext!\n");
    assert_eq!(fixture.read("skill/SKILL.md"), "text");
}

fn the_environment_and_home_are_not_the_hosts(kind: SandboxKind) {
    let mut shell = Shell::with_files(kind, &[]);
    let stdout = shell.run_ok("env");
    let shell_variables = ["_", "SHLVL", "OLDPWD"];
    let mut names: Vec<_> = stdout.lines().filter_map(|line| line.split('=').next()).collect();
    names.retain(|name| !shell_variables.contains(name));
    names.sort_unstable();
    assert_eq!(names, ["HOME", "LANG", "LC_ALL", "PATH", "PWD", "TZ", "USER"]);
    assert_eq!(shell.run_ok("echo ~; ls -A ~"), "/home/user\n");
}

fn there_is_no_network(kind: SandboxKind) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let port = server.local_addr().unwrap().port();
    let script = format!(
        "import socket\ntry:\n    socket.socket().connect(('127.0.0.1', {port}))\nexcept OSError:\n    print('refused')"
    );
    assert_eq!(to_text(&Shell::with_files(kind, &[]).run(&wrap_python(&script)).stdout), "refused\n");
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
