//! The realistic sessions in `../shared/data/sessions`. `SKILL_FORGE_SESSIONS` selects some, by a comma-separated list.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

use super::model::{Drafter, Scenario};
use super::prose::ProseScenario;
use super::{MAX_MODEL_CALLS, SKILL_DIRECTORY, forge_session, run_next_request, run_on_host};
use crate::support::{ScriptedModel, TestEnvironment, get_repository_root};

const MIN_KEPT: usize = 6;

#[test]
#[ignore = "needs the data sets in ../shared/data; run by `make test-shared`"]
fn shared_sessions_give_skills_that_do_the_next_request() {
    let kept_count = forge_all_sessions(Drafter::Competent);
    assert!(kept_count >= MIN_KEPT, "{kept_count} skills were kept");
}

#[test]
#[ignore = "needs the data sets in ../shared/data; run by `make test-shared`"]
fn shared_sessions_give_no_broken_skill_with_unusable_drafts() {
    assert!(forge_all_sessions(Drafter::Unusable) > 0, "no skill was kept, so none was checked");
}

/// Returns the number of kept skills, and panics if any of them has a fault.
fn forge_all_sessions(drafter: Drafter) -> usize {
    let entries = get_repository_root().join("../shared/data/sessions").read_dir().unwrap();
    let mut archives = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    archives.sort();
    let selection = std::env::var("SKILL_FORGE_SESSIONS").ok();
    let (mut kept_count, mut faults) = (0, Vec::new());
    for archive in archives {
        let Some(name) = archive.file_name().unwrap().to_str().unwrap().strip_suffix(".tar.gz") else {
            continue;
        };
        if selection.as_ref().is_none_or(|names| names.split(',').any(|selected| selected == name))
            && let Some(skill_faults) = forge_archive(name, &archive, drafter)
        {
            kept_count += 1;
            faults.extend(skill_faults.into_iter().map(|fault| format!("{name}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    kept_count
}

/// Returns the faults of the kept skill, or `None` if no skill was kept.
fn forge_archive(name: &str, archive: &Path, drafter: Drafter) -> Option<Vec<String>> {
    let test_env = TestEnvironment::new();
    run_on_host(&test_env, "", &format!("tar -xzf '{}' --strip-components 1", archive.display()))
        .assert_exit_code(0);
    let meta: Value = serde_json::from_str(&test_env.read("meta.json")).unwrap();
    let scenario = Scenario {
        prompt: meta["prompt"].as_str().unwrap().into(),
        solution: test_env.read("solution.py"),
        patterns: serde_json::from_value(meta["solution_args"].clone()).unwrap(),
    };
    // The one session with corrections is the one whose result is prose.
    let corrections: Vec<String> = serde_json::from_value(meta["corrections"].clone()).unwrap();
    let prose = (!corrections.is_empty()).then(|| ProseScenario { scenario: scenario.clone(), corrections });
    let roles = (scenario.clone(), prose.clone().filter(|_| drafter == Drafter::Competent));
    let model = ScriptedModel::start(move |request| {
        roles
            .1
            .as_ref()
            .and_then(|prose| prose.respond(request))
            .unwrap_or_else(|| roles.0.respond(request, drafter))
    });
    let test_env = test_env.with_variable("SF_BASE_URL", &model.url).with_variable("SF_MODEL", "scripted");
    let (start, is_json) = (Instant::now(), test_env.path("trace.json").exists());
    let verdict = forge_session(&test_env, if is_json { "trace.json" } else { "trace.jsonl" });
    let (call_count, reason) = (model.requests().len() as u64, verdict.get("reason").unwrap_or(&verdict));
    println!(
        "== {name}, {drafter:?}: {} in {call_count} calls and {:.0?}: {reason}",
        verdict["verdict"],
        start.elapsed()
    );
    if verdict["verdict"] != "kept" {
        return None;
    }
    println!("{}", verdict["drafts"]);
    for (path, bytes) in test_env.read_tree(SKILL_DIRECTORY).files() {
        println!("-- {}\n{}", path.display(), String::from_utf8_lossy(bytes));
    }

    let mut faults =
        Vec::from_iter((call_count > MAX_MODEL_CALLS).then(|| format!("{call_count} model calls")));
    let mut server = test_env.path("server.py").exists().then(|| start_server(&test_env));
    let next_prompt = meta["next_prompt"].as_str().unwrap();
    let output = match prose {
        Some(prose) => {
            let prompt =
                format!("{next_prompt}\n\n{}", test_env.read(&format!("{SKILL_DIRECTORY}/SKILL.md")));
            run_on_host(&test_env, "next/before", &prose.build_command(&prompt))
        }
        None => run_next_request(&test_env, &scenario, next_prompt, "next/before"),
    };
    if let Some(server) = &mut server {
        server.kill().and_then(|()| server.wait()).unwrap();
        // What the server received is the result, and the input must be unchanged.
        let _ = std::fs::rename(test_env.path("next/posts.jsonl"), test_env.path("next/before/posts.jsonl"));
        test_env.write("next/expected/README.md", test_env.read("before/README.md"));
    }
    test_env.write("compare.py", include_str!("compare.py"));
    let comparison = run_on_host(&test_env, "", "python3 compare.py next/before next/expected");
    faults.extend([output, comparison].into_iter().filter(|run| run.exit_code != 0).map(|run| run.stderr));
    Some(faults)
}

/// Starts the session's own loopback server on the next request's data, and returns once it is listening.
fn start_server(test_env: &TestEnvironment) -> std::process::Child {
    const LAUNCHER: &str = "import runpy, socketserver
serve = socketserver.BaseServer.serve_forever
socketserver.BaseServer.serve_forever = lambda server: (print(flush=True), serve(server))
runpy.run_path('server.py')";
    let mut command = Command::new("python3");
    command.args(["-c", LAUNCHER, "next/tickets.json"]).current_dir(test_env.path("")).stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    std::io::Read::read_exact(server.stdout.as_mut().unwrap(), &mut [0]).expect("the server's port is free");
    server
}
