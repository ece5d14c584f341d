//! Untrusted checkers, generators and tools. They always run in WASI.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forge_core::documents::{Limit, SandboxKind};
use forge_sandbox::{CheckerAttempt, EpisodeSpec, Limits, Mount, Program, Runtime, SandboxJob};
use forge_util::ErrorKind;
use forge_util::limits::{COMPONENT_BYTES, MIB};

use crate::support::{Fixture, RUNTIME, Shell, TIMEOUT, to_text};

fn load(fixture: &Fixture, wat: &str) -> forge_util::Result<Program> {
    Program::load(&fixture.write("x.wasm", wat::parse_str(wat).unwrap()))
}

/// A preview 1 command. `$copy` sends a descriptor's contents to stdout, and `$open` opens `a.txt`.
fn build_module(start: &str) -> String {
    format!(
        r#"(module
        (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (import "wasi_snapshot_preview1" "path_open"
            (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
        (memory (export "memory") 1)
        (data (i32.const 32) "a.txt")
        (func $open (param $rights i64) (result i32)
            (call $path_open (i32.const 3) (i32.const 1) (i32.const 32) (i32.const 5) (i32.const 0)
                (local.get $rights) (i64.const 0) (i32.const 0) (i32.const 16)))
        (func $copy (param $fd i32)
            (i32.store (i32.const 0) (i32.const 100)) (i32.store (i32.const 4) (i32.const 100))
            (drop (call $read (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 4)))
            (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
        (func $start (export "_start") {start}))"#
    )
}

/// A checker that runs `first`, and then passes with the agent's answer as its reason.
fn build_checker(first: &str) -> String {
    format!(
        r#"(component
        (type $a (record (field "prompt" string) (field "answer" string) (field "case" string) (field "settings" string)))
        (import "attempt" (type $attempt (eq $a)))
        (type $v (record (field "passed" bool) (field "reason" string) (field "score" (option f64))))
        (import "verdict" (type $verdict (eq $v)))
        (core module $m
            (memory (export "memory") 1)
            (global $next (mut i32) (i32.const 64))
            (func (export "realloc") (param i32 i32 i32 i32) (result i32)
                (global.get $next) (global.set $next (i32.add (global.get $next) (local.get 3))))
            (func (export "check") (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)
                {first}
                (i32.store8 (i32.const 8) (i32.const 1))
                (i32.store (i32.const 12) (local.get 2)) (i32.store (i32.const 16) (local.get 3))
                (i32.const 0)))
        (core instance $i (instantiate $m))
        (func (export "check") (param "attempt" $attempt) (result (result $verdict (error string)))
            (canon lift (core func $i "check") (memory (core memory $i "memory")) (realloc (core func $i "realloc")))))"#
    )
}

fn job(fixture: &Fixture, writable: bool) -> SandboxJob {
    let mounts = vec![Mount { host: fixture.path("input"), guest: "/workspace".into(), writable }];
    SandboxJob { mounts, stdin: b"from stdin, ".into(), cwd: "/workspace".into(), ..SandboxJob::default() }
}

#[test]
fn a_preview_1_command_has_streams_files_and_a_status() {
    let fixture = Fixture::with(&[("input/a.txt", "from a file")]);
    // The status is the error of opening the file for writing: EROFS.
    let start =
        "(call $copy (i32.const 0)) (drop (call $open (i64.const 2))) (call $copy (i32.load (i32.const 16)))
                 (call $exit (call $open (i64.const 64)))";
    let output = RUNTIME.run(&load(&fixture, &build_module(start)).unwrap(), &job(&fixture, false)).unwrap();
    assert_eq!((output.exit_code, to_text(&output.stdout)), (69, "from stdin, from a file".into()));
}

#[test]
fn a_tasks_component_works_in_a_pipeline_and_its_crash_is_a_gap() {
    let fixture = Fixture::with(&[]);
    let tool = |name: &str, start| (name.to_owned(), load(&fixture, &build_module(start)).unwrap());
    let tools = vec![tool("relay", "(call $copy (i32.const 0))"), tool("crash", "unreachable")];
    let mut shell = Shell::start(&EpisodeSpec { tools, ..fixture.spec(SandboxKind::Wasi) });
    assert_eq!(shell.run_ok("echo abc | relay | tr b B"), "aBc\n");
    let output = shell.run("crash; echo $?");
    assert_eq!((to_text(&output.stdout), output.gaps.len()), ("134\n".into(), 1));
    assert!(output.gaps[0].starts_with("crash crashed: "), "{:?}", output.gaps);
}

#[test]
fn a_script_sees_its_mounts_and_nothing_else() {
    let script = "import os, sys\nprint(os.listdir('/'), os.listdir(), sys.argv[1:], sys.stdin.read())\nopen('b', 'w')";
    let fixture = Fixture::with(&[("input/a.txt", ""), ("check.py", script)]);
    let job = SandboxJob { args: vec!["7".into()], ..job(&fixture, false) };
    let output = RUNTIME.run(&fixture.load("check.py"), &job).unwrap();
    assert_eq!(to_text(&output.stdout), "['workspace'] ['a.txt'] ['7'] from stdin, \n");
    assert!(to_text(&output.stderr).contains("Read-only file system"));
    assert!(!fixture.path("input/b").exists());
}

#[test]
fn a_writable_mount_gets_what_the_job_wrote() {
    let script = "import os\nos.mkdir('d')\nos.rename('old', 'd/moved')\nopen('new', 'w').write('n')";
    let fixture = Fixture::with(&[("input/old", "o"), ("input/same", "s"), ("make.py", script)]);
    RUNTIME.run(&fixture.load("make.py"), &job(&fixture, true)).unwrap();
    let contents = ["d/moved", "new", "same"].map(|name| fixture.read(&format!("input/{name}")));
    assert_eq!(contents, ["o", "n", "s"]);
    assert_eq!(fs::read_dir(fixture.path("input")).unwrap().count(), 3);
}

#[test]
fn a_checker_returns_a_verdict_or_an_error() {
    let fixture = Fixture::with(&[]);
    let attempt =
        CheckerAttempt { prompt: "p".into(), answer: "forty-two".into(), ..CheckerAttempt::default() };
    let call = |first: &str, limits: Limits| {
        let program = load(&fixture, &build_checker(first)).unwrap();
        let result = RUNTIME.call_checker(&program, &[], &attempt, &limits).unwrap();
        result.map(|verdict| (verdict.passed, verdict.reason))
    };
    let small = || Limits { memory_bytes: MIB, ..Limits::default() };
    assert_eq!(call("(drop (memory.grow (i32.const 15)))", small()), Ok((true, "forty-two".into())));
    let over_limit = call("(drop (memory.grow (i32.const 16)))", small());
    assert_eq!(over_limit, Err("stopped at the memory limit of 1 MiB".into()));
    let short_timeout = Limits { timeout: Duration::from_millis(100), ..Limits::default() };
    assert_eq!(call("(loop (br 0))", short_timeout), Err("stopped at the time limit of 0.1 s".into()));
    assert!(call("unreachable", small()).unwrap_err().contains("x.wasm crashed"));
}

#[test]
fn a_module_cannot_crash_the_host() {
    let fixture = Fixture::with(&[]);
    let job =
        SandboxJob { limits: Limits { memory_bytes: MIB, ..Limits::default() }, ..SandboxJob::default() };
    let run = |wat: &str| RUNTIME.run(&load(&fixture, wat).unwrap(), &job).unwrap();
    for large in ["(memory 60000)", "(table 9000000 funcref)"] {
        assert_eq!(run(&format!("(module {large} (func (export \"_start\")))")).limit, Some(Limit::Memory));
    }
    assert!(to_text(&run(&build_module("(call $start)")).stderr).contains("call stack exhausted"));
    // EFAULT.
    let out_of_bounds =
        "(call $exit (call $write (i32.const 1) (i32.const -4) (i32.const -1) (i32.const 0)))";
    assert_eq!(run(&build_module(out_of_bounds)).exit_code, 21);
}

#[test]
fn invalid_programs_are_rejected_with_the_cause() {
    let fixture = Fixture::with(&[]);
    let wasm = |wat: &str| wat::parse_str(wat).unwrap();
    let import = |name: &str| wasm(&format!("(component (import {name:?} (instance)))"));
    let wrong_field = build_checker("").replace("\"settings\"", "\"options\"");
    let cases = [
        (b"#!/bin/sh".to_vec(), "is not a WebAssembly component"),
        (wasm(&build_checker(""))[..150].to_vec(), "is not a valid component"),
        (wasm("(module)"), "does not export `_start`"),
        (wasm("(module (import \"env\" \"f\" (func)))"), "imports env.f"),
        (wasm("(component)"), "exports neither `check` nor wasi:cli/run"),
        (import("wasi:keyvalue/store@0.2.0"), "imports wasi:keyvalue/store@0.2.0"),
        (import("wasi:cli/exit@0.3.0"), "imports wasi:cli/exit@0.3.0"),
        (wasm(&wrong_field), "is not that of skill-forge:checker@0.1"),
    ];
    for (bytes, cause) in cases {
        let error = Program::load(&fixture.write("x.wasm", bytes)).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(cause), "{cause}: {error:?}");
    }
    fs::File::create(fixture.path("huge.wasm")).unwrap().set_len(COMPONENT_BYTES + 1).unwrap();
    assert!(Program::load(&fixture.path("huge.wasm")).unwrap_err().to_string().contains("over the limit"));
}

#[test]
fn compilation_is_untimed_and_cached_until_the_cache_is_corrupt() {
    let fixture = Fixture::with(&[]);
    let program = load(&fixture, &build_module("(call $exit (i32.const 3))")).unwrap();
    let compiled = Arc::new(Mutex::new(Vec::new()));
    let run_in_new_runtime = || {
        let compiled = compiled.clone();
        let on_compile = move |name: &str| {
            compiled.lock().unwrap().push(name.to_owned());
            std::thread::sleep(Duration::from_millis(1200));
        };
        let limits = Limits { timeout: Duration::from_secs(1), ..Limits::default() };
        let job = SandboxJob { limits, ..SandboxJob::default() };
        let output = Runtime::new(fixture.path("cache"), on_compile).unwrap().run(&program, &job).unwrap();
        assert_eq!((output.exit_code, output.limit), (3, None));
    };
    std::thread::scope(|scope| {
        scope.spawn(run_in_new_runtime);
        scope.spawn(run_in_new_runtime);
    });
    assert_eq!(*compiled.lock().unwrap(), ["x.wasm"]);
    for entry in fs::read_dir(fixture.path("cache")).unwrap() {
        let path = entry.unwrap().path();
        fs::remove_file(&path).and_then(|()| fs::write(&path, "damaged")).unwrap();
    }
    run_in_new_runtime();
    assert_eq!(*compiled.lock().unwrap(), ["x.wasm"; 2]);
}

#[test]
fn callers_that_fill_rayons_pool_do_not_starve_the_compiler() {
    let fixture = Fixture::with(&[]);
    let program = load(&fixture, &build_module("(call $exit (i32.const 3))")).unwrap();
    let runtime = Runtime::new(fixture.path("cache"), |_| {}).unwrap();
    let (sender, statuses) = std::sync::mpsc::channel();
    rayon::spawn_broadcast(move |_| {
        sender.send(runtime.run(&program, &SandboxJob::default()).unwrap().exit_code).unwrap()
    });
    for _ in 0..rayon::current_num_threads() {
        assert_eq!(statuses.recv_timeout(TIMEOUT), Ok(3));
    }
}
