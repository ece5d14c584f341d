//! An audit and an experiment on a local Ray cluster.

use std::sync::{Arc, Mutex, mpsc};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{BINARY, Service, WAIT_TIMEOUT, find_free_port};
use crate::support::{CommandOutput, ScriptedModel, TestEnvironment, get_repository_root, sums};

const SKILLS: [(&str, &str); 4] = [
    ("alpha", sums::CORRECT_COMMAND),
    ("bravo", sums::INCORRECT_COMMAND),
    ("delta", sums::CORRECT_COMMAND),
    ("victim", sums::CORRECT_COMMAND),
];

/// Restricts Ray to loopback. Even with usage statistics disabled, Ray queries cloud metadata services unless
/// the bootstrap file names a provider, and reports the opt-out unless the report URL is invalid.
fn restrict_to_loopback(test_env: TestEnvironment) -> TestEnvironment {
    test_env.write("home/ray_bootstrap_config.yaml", "provider: {type: local}\n");
    let test_env = test_env
        .with_variable("RAY_USAGE_STATS_ENABLED", "0")
        .with_variable("RAY_USAGE_STATS_REPORT_URL", "none");
    test_env.with_variable("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
}

fn start_cluster(test_env: &TestEnvironment) -> (Service, String) {
    CommandOutput::from(
        test_env
            .create_virtualenv_command("training", "ray")
            .args(["get-auth-token", "--generate"])
            .output()
            .unwrap(),
    )
    .assert_exit_code(0);
    let (port, mut ray) =
        (find_free_port().to_string(), test_env.create_virtualenv_command("training", "ray"));
    ray.args(["start", "--head", "--block", "--node-ip-address=127.0.0.1", "--port", &port, "--num-cpus=2"]);
    ray.args(["--include-dashboard=false", "--disable-usage-stats", "--object-store-memory=100000000"]);
    let mut head = Service::start(test_env, "ray", ray.env("PYTHONUNBUFFERED", "1"));
    head.wait_until(|head| head.read_log().contains("Ray runtime started").then_some(()));
    (head, format!("127.0.0.1:{port}"))
}

fn run_driver(test_env: &TestEnvironment, address: &str, args: &[&str]) -> CommandOutput {
    let mut python = test_env.create_virtualenv_command("training", "python");
    python.arg(get_repository_root().join("integrations/ray/skill_forge_ray.py"));
    python.args(["--address", address, "--binary", "./logged", "--json"]).args(args).output().unwrap().into()
}

/// Writes `SKILLS`. Three have a task in `evals/`; `delta` was last gated on the task in `elsewhere/`.
fn write_skill_library(test_env: &TestEnvironment) {
    for (name, script) in SKILLS {
        let directory = format!("home/.hermes/skills/{name}");
        let task = if name == "delta" { "elsewhere".into() } else { format!("{directory}/evals") };
        sums::write_skill(test_env, &directory, script);
        sums::write_task(test_env, &task, 30);
        for file in [format!("{directory}/SKILL.md"), format!("{task}/task.yaml")] {
            test_env.write(
                &file,
                test_env.read(&file).replace("adder", name).replace("Add up", &format!("For {name}, add up")),
            );
        }
    }
    test_env.run_json(&["gate", "home/.hermes/skills/delta", "--task", "elsewhere", "--model", "earlier"], 0);
}

fn list_findings(audit: &Value) -> Vec<Value> {
    audit["skills"]
        .as_array()
        .unwrap()
        .iter()
        .map(|skill| json!([skill["name"], skill["finding"], skill["reason"]]))
        .collect()
}

#[test]
#[ignore = "needs Ray; run by `make test-training`"]
fn killed_worker_is_retried_without_lost_or_duplicate_results() {
    // Blocks the first request after the first batch of cases of `victim`, until its worker is killed.
    let ((blocked_sender, blocked_receiver), (resume_sender, resume_receiver)) =
        (mpsc::channel(), mpsc::channel::<()>());
    let (resume_receiver, victim_episodes) = (Mutex::new(resume_receiver), Arc::new(Mutex::new(0)));
    let model = ScriptedModel::start(move |request| {
        if request.contains("For victim") && request.turn_index() == 0 {
            let mut episode_count = victim_episodes.lock().unwrap();
            *episode_count += 1;
            if *episode_count == 8 {
                blocked_sender.send(()).unwrap();
                let _ = resume_receiver.lock().unwrap().recv();
            }
        }
        sums::respond_as_agent(request)
    });
    let test_env = restrict_to_loopback(TestEnvironment::with_model(&model));
    write_skill_library(&test_env);
    // The wrapper script logs the PID of the worker that started it.
    let calls = test_env.path("calls.log");
    test_env
        .write_script("logged", &format!("echo \"$PPID $*\" >> {}\nexec {BINARY} \"$@\"", calls.display()));
    let list_victim_worker_pids = || -> Vec<i32> {
        let log = test_env.read("calls.log");
        log.lines().filter_map(|line| line.split_once(" audit skills/victim")?.0.parse().ok()).collect()
    };

    let (_head, address) = start_cluster(&test_env);
    let initial_request_count = model.requests().len();
    let output = std::thread::scope(|scope| {
        let audit = scope.spawn(|| run_driver(&test_env, &address, &["audit", "--", "--jobs", "1"]));
        let start_time = std::time::Instant::now();
        while blocked_receiver.recv_timeout(WAIT_TIMEOUT / 1000).is_err() {
            if audit.is_finished() || start_time.elapsed() > WAIT_TIMEOUT {
                panic!("the audit of skill `victim` never reached episode 8: {:?}", audit.join());
            }
        }
        kill_process(Pid::from_raw(list_victim_worker_pids()[0]).unwrap(), Signal::KILL).unwrap();
        while list_victim_worker_pids().len() < 2 && !audit.is_finished() {
            std::thread::sleep(WAIT_TIMEOUT / 1000);
        }
        drop(resume_sender);
        audit.join().unwrap()
    });
    let distributed_audit = output.assert_exit_code(1).parse_json();
    assert_eq!(list_victim_worker_pids().len(), 2, "Ray must retry the killed job once");
    assert_eq!(distributed_audit["model_calls"], 0, "only workers may call the model");

    let local_env = TestEnvironment::with_model(&ScriptedModel::start(sums::respond_as_agent));
    write_skill_library(&local_env);
    let expected = local_env.run_json(&["audit"], 1);
    assert_eq!(list_findings(&distributed_audit), list_findings(&expected));
    for directory in ["state/runs", "state/episodes"] {
        assert_eq!(
            test_env.read_tree(directory).files().count(),
            local_env.read_tree(directory).files().count(),
            "{directory}"
        );
    }
    assert_eq!(test_env.read("state/ledger.jsonl").lines().count(), SKILLS.len() + 1);
    let request_count = (model.requests().len() - initial_request_count) as u64;
    assert_eq!(
        request_count,
        expected["model_calls"].as_u64().unwrap() + 1,
        "only the interrupted request may be repeated"
    );

    let failed_output =
        run_driver(&test_env, &address, &["audit", "alpha", "--", "--api-key-file", "task.yaml"])
            .assert_exit_code(4);
    assert!(
        failed_output.stderr.contains("task.yaml") && failed_output.stderr.contains("no job ran"),
        "{failed_output:?}"
    );

    assert_experiment_is_distributed(&test_env, &address, &model);
}

/// Reuses the caller's cluster, because two clusters would conflict on Ray's fixed ports.
fn assert_experiment_is_distributed(test_env: &TestEnvironment, address: &str, model: &ScriptedModel) {
    for name in ["one", "two"] {
        sums::write_task(test_env, &format!("tasks/{name}"), 45);
        test_env.write(
            &format!("tasks/{name}/task.yaml"),
            format!("version: 1\nname: {name}\nprompt: Task {name}. {}", sums::PROMPT),
        );
    }
    let initial_request_count = model.requests().len();
    let output = run_driver(test_env, address, &["bench", "tasks"]).assert_exit_code(0);
    let call_counts =
        output.stderr.lines().filter_map(|line| line.strip_suffix(" model calls")?.split_once(": "));
    let call_counts: Vec<usize> = call_counts.map(|(_, calls)| calls.parse().unwrap()).collect();
    assert_eq!(
        (call_counts.len(), call_counts.iter().sum()),
        (2, model.requests().len() - initial_request_count)
    );
    let experiment = output.parse_json();
    assert_eq!((&experiment["model_calls"], &experiment["arms"][0]["episodes"]), (&json!(0), &json!(12)));
    assert_eq!(test_env.read_tree("state/experiments").files().count(), 1);
}
