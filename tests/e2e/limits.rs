//! Input over each limit in `docs/limits.md` is rejected, within memory and CPU time limits.

use std::fs::File;
use std::process::Stdio;

use forge_util::limits::{self, MIB};
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::support::{CommandOutput, ScriptedModel, TestEnvironment, sums};

/// Below `TRANSCRIPT_BYTES`, so reading such a file before checking its size fails the test.
const MAX_MEMORY_BYTES: u64 = 250 * MIB;
/// Far above the CPU time of a rejection, and far below that of quadratic work on these inputs.
const MAX_CPU_SECONDS: u64 = 20;

/// Runs `line` under `RLIMIT_DATA` and `RLIMIT_CPU`, with the file `stdin` as standard input if it exists.
fn run_with_limits(test_env: &TestEnvironment, line: &str) -> CommandOutput {
    let mut command = test_env.create_command(&line.split(' ').collect::<Vec<_>>());
    command.stdin(File::open(test_env.path("stdin")).map_or(Stdio::null(), Stdio::from));
    // Thread stacks count toward `RLIMIT_DATA`, so the thread count must not depend on the CPU count.
    command.env("RAYON_NUM_THREADS", "2").env("TOKIO_WORKER_THREADS", "2");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for (resource, maximum) in [(Resource::Data, MAX_MEMORY_BYTES), (Resource::Cpu, MAX_CPU_SECONDS)] {
        let limit = Rlimit { current: Some(maximum), maximum: Some(maximum) };
        prlimit(Some(Pid::from_child(&child)), resource, limit).unwrap();
    }
    child.wait_with_output().unwrap().into()
}

/// Creates a sparse file of `size_bytes`, which uses no disk space.
fn create_sparse_file(test_env: &TestEnvironment, path: &str, size_bytes: u64) {
    test_env.write(path, "");
    File::create(test_env.path(path)).unwrap().set_len(size_bytes).unwrap();
}

const GATE: &str = "gate adder --task task";
const CHECK: &str = "check --task task --case c01 --workspace home";

#[test]
fn file_one_byte_over_its_limit_is_rejected() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    for (path, max_bytes, line) in [
        ("task/task.yaml", limits::SETTINGS_BYTES, GATE),
        ("task/cases/c01/case.yaml", limits::SETTINGS_BYTES, CHECK),
        ("state/config.yaml", limits::SETTINGS_BYTES, GATE),
        ("adder/SKILL.md", limits::SKILL_MD_BYTES, GATE),
        ("adder/assets/data", limits::SKILL_BYTES, GATE),
        ("x.wasm", limits::COMPONENT_BYTES, &format!("{CHECK} --checker x.wasm")),
        ("x.jsonl", limits::TRANSCRIPT_BYTES, "trace x.jsonl"),
        ("x.jsonl", limits::RECORDING_BYTES, &format!("{GATE} --replay x.jsonl")),
        ("x.yaml", limits::CAPABILITY_TREE_BYTES, "rebuild x.yaml"),
        ("x.txt", limits::REPLY_BYTES, "rollout score --task task x.txt"),
    ] {
        let test_env = sums::create_environment(&model);
        create_sparse_file(&test_env, path, max_bytes + 1);
        run_with_limits(&test_env, line)
            .assert_input_error(&format!("over the limit of {} MiB", max_bytes / MIB));
    }
    assert!(model.requests().is_empty());
}

#[test]
fn oversized_message_is_rejected_and_the_next_is_served() {
    let initialize_request = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}"#;
    for (line, max_bytes, next_message, expected_texts) in [
        ("compose --batch", limits::QUERY_BYTES, r#"{"query": "x"}"#, ["over the limit", "\"skills\":[]"]),
        ("serve", limits::MESSAGE_BYTES, r#"{"id": 1, "method": "ping"}"#, ["is over 64 MiB", "\"result\""]),
        ("mcp", limits::MCP_MESSAGE_BYTES, initialize_request, ["-32600", "serverInfo"]),
    ] {
        let test_env = TestEnvironment::new();
        let oversized_message =
            format!(r#"{{"jsonrpc":"2.0","id":0,"method":"ping","x":"{}"}}"#, "x".repeat(max_bytes as usize));
        test_env.write("stdin", format!("{oversized_message}\n{next_message}\n"));
        let output = run_with_limits(&test_env, line);
        assert!(expected_texts.iter().all(|text| output.stdout.contains(text)), "{output:?}");
    }
}

#[test]
fn excessive_nesting_and_alias_expansion_are_rejected() {
    let test_env = TestEnvironment::new();
    let aliases = format!("a: &x {}\nb: [{}]", "y".repeat(MIB as usize), "*x,".repeat(100_000));
    for (text, cause) in [
        (format!("settings: {}", "[".repeat(MIB as usize)), "levels deep"),
        (
            format!("settings: {{a: {}1}}", "[".repeat(limits::NESTING) + &"]".repeat(limits::NESTING)),
            "task.yaml",
        ),
        (aliases, "aliases expand"),
    ] {
        test_env.write("task/task.yaml", format!("version: 1\nname: t\nprompt: Do it.\n{text}"));
        run_with_limits(&test_env, CHECK).assert_input_error(cause);
    }
    test_env.write("x.json", "[".repeat(MIB as usize));
    run_with_limits(&test_env, "trace x.json").assert_input_error("recursion limit");
    // Frontmatter that is invalid YAML is parsed as plain text, as in Hermes.
    test_env
        .write("x/SKILL.md", format!("---\nname: x\ndescription: X.\nz: {}\n---\nDo.", "[".repeat(200_000)));
    run_with_limits(&test_env, "compose x --skills-dir .").assert_exit_code(0);
}

#[test]
fn too_many_cases_or_files_are_rejected() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = sums::create_environment(&model);
    test_env.write(
        "evals.json",
        serde_json::json!(vec![serde_json::json!({"prompt": "x"}); limits::TASK_CASES + 1]).to_string(),
    );
    run_with_limits(&test_env, "gate adder --task evals.json").assert_input_error("over 10000 cases");

    for part in 0..=limits::SNAPSHOT_BYTES / limits::SNAPSHOT_FILE_BYTES {
        create_sparse_file(&test_env, &format!("work/{part}"), limits::SNAPSHOT_FILE_BYTES);
    }
    run_with_limits(&test_env, "snapshot work").assert_input_error("512 MiB");

    (0..limits::TASK_CASES)
        .for_each(|index| std::fs::create_dir(test_env.path(&format!("task/cases/{index}"))).unwrap());
    run_with_limits(&test_env, CHECK).assert_input_error("over 10000 cases");

    // Hard links are faster to create than new files.
    for index in 0..=limits::TREE_ENTRIES {
        let [first, path] =
            [index - index % 1000, index].map(|index| test_env.path(&format!("adder/{index}")));
        if first == path { std::fs::write(path, "") } else { std::fs::hard_link(first, path) }.unwrap();
    }
    for line in ["snapshot adder", "accept ./adder"] {
        run_with_limits(&test_env, line).assert_input_error(&format!("over {} files", limits::TREE_ENTRIES));
    }
}
