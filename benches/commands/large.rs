//! The commands whose work grows with the ledger, the sessions, the workspace, the cases or the skills.

use std::time::Duration;

use serde_json::json;

use crate::support::{ScriptedModel, TestEnvironment, sums};
use crate::{compute_median, format_duration, format_session, servers, time_baseline, time_command};

const PARSE_LINES: &str = "import json, sys\nfor line in open(sys.argv[1]):\n    json.loads(line)\n";

pub fn print_report() {
    println!("\n| Input | Work | Time | Baseline | Its time |\n|---|---|--:|---|--:|");
    let model = ScriptedModel::start(sums::respond_as_agent);
    for run_benchmark in
        [benchmark_ledger, benchmark_sessions, benchmark_workspace, benchmark_cases, benchmark_skills]
    {
        run_benchmark(&sums::create_environment(&model));
    }
}

fn print_row(input: &str, work: &str, time: Duration, baseline: &str, baseline_time: Duration) {
    println!(
        "| {input} | {work} | {} | {baseline} | {} |",
        format_duration(time),
        format_duration(baseline_time)
    );
}

/// Prints the median times of `line` and `baseline`. Both run three times, so they must be idempotent.
fn compare_with_baseline(test_env: &TestEnvironment, input: &str, (line, code): (&str, i32), baseline: &str) {
    let (times, baseline_times): (Vec<_>, Vec<_>) =
        (0..3).map(|_| (time_command(test_env, line, code), time_baseline(test_env, baseline))).unzip();
    print_row(
        input,
        &format!("`{line}`"),
        compute_median(times),
        &format!("`{baseline}`"),
        compute_median(baseline_times),
    );
}

/// Times both servers before and after `grow_input`.
fn compare_servers(test_env: &TestEnvironment, input: &str, grow_input: impl FnOnce()) {
    let before = servers::time_requests(test_env);
    grow_input();
    for ((name, time), (_, small_input_time)) in servers::time_requests(test_env).into_iter().zip(before) {
        print_row(input, name, time, "without them", small_input_time);
    }
}

/// Generates eight pseudo-words from a vocabulary of 2,000, seeded by `index`.
fn generate_words(index: usize) -> String {
    let generate_word = |word_index: usize| {
        let hash = blake3::hash(&[index, word_index].map(usize::to_le_bytes).concat());
        let number = u16::from_le_bytes([hash.as_bytes()[0], hash.as_bytes()[1]]) % 2000;
        let letters = [1, 20, 400].map(|unit| format!("{}o", char::from(b'b' + (number / unit % 20) as u8)));
        letters.concat()
    };
    (0..8).map(generate_word).collect::<Vec<_>>().join(" ")
}

fn benchmark_ledger(test_env: &TestEnvironment) {
    const INPUT: &str = "100,000 ledger entries";
    let gate = "gate adder --task task --save";
    time_command(test_env, gate, 0);
    let small_ledger_time = time_command(test_env, gate, 0);
    let original_ledger = test_env.read("state/ledger.jsonl");
    let first_entry = original_ledger.lines().next().unwrap();
    let extra_entries: String =
        (0..100_000).map(|index| first_entry.replace("adder", &format!("s{}", index % 999)) + "\n").collect();
    compare_servers(test_env, INPUT, || {
        _ = test_env.write("state/ledger.jsonl", extra_entries + &original_ledger)
    });
    test_env.write("parse.py", PARSE_LINES);
    compare_with_baseline(test_env, INPUT, ("status", 0), "tail state/ledger.jsonl");
    compare_with_baseline(test_env, INPUT, ("show adder", 0), "python3 parse.py state/ledger.jsonl");
    compare_with_baseline(
        test_env,
        INPUT,
        ("report adder --out page.html", 0),
        "python3 parse.py state/ledger.jsonl",
    );
    print_row(INPUT, "`gate` again", time_command(test_env, gate, 0), "without them", small_ledger_time);
}

fn benchmark_sessions(test_env: &TestEnvironment) {
    const INPUT: &str = "10,000 sessions";
    let transcripts: Vec<_> = (0..10_000)
        .map(|index| format_session(index, &format!("Add up {}", generate_words(index % 7000))))
        .collect();
    test_env.write("all.jsonl", transcripts.concat()).write("parse.py", PARSE_LINES);
    compare_servers(test_env, INPUT, || {
        for (index, session) in transcripts.iter().enumerate() {
            test_env.write(&format!("state/hermes/v1/sessions/s{index}.jsonl"), session);
        }
    });
    for line in ["trace all.jsonl", "suggest all.jsonl", "suggest all.jsonl --last 10000"] {
        compare_with_baseline(test_env, INPUT, (line, 0), "python3 parse.py all.jsonl");
    }
    compare_with_baseline(test_env, INPUT, ("gc", 0), "find state -mtime +30");
}

fn benchmark_workspace(test_env: &TestEnvironment) {
    const INPUT: &str = "100,000 files";
    for index in 0..100_000 {
        test_env.write(
            &format!("work/part{}/group{}/file{index}.txt", index % 20, index % 400),
            json!({"n": index}).to_string(),
        );
    }
    time_baseline(test_env, "git init -q work");
    print_row(
        INPUT,
        "A first `snapshot`",
        time_command(test_env, "snapshot work", 0),
        "`git add`",
        time_baseline(test_env, "git -C work add ."),
    );
    time_baseline(
        test_env,
        "git -C work -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm start",
    );
    compare_with_baseline(test_env, INPUT, ("snapshot work", 0), "git -C work status");
    std::fs::rename(test_env.path("work/.git"), test_env.path("history")).unwrap();
    compare_with_baseline(test_env, INPUT, ("gc", 0), "find state -mtime +30");
    compare_with_baseline(test_env, INPUT, ("exec --dir work -c true", 0), "du -s work");
    compare_with_baseline(
        test_env,
        INPUT,
        ("check --task task --case c01 --workspace work", 1),
        "du -s work",
    );
}

fn benchmark_cases(test_env: &TestEnvironment) {
    sums::write_task(test_env, "large", 1000);
    for (name, line, code) in [
        ("`check`", "check --case c01 --workspace home --task", 1),
        ("`task test`", "task test --task", 0),
        ("`gate`", "gate adder --task", 0),
    ] {
        let [small_task_time, large_task_time] = ["task", "large"].map(|task| {
            // Otherwise the second trial would reuse episodes of the first.
            let _ = std::fs::remove_dir_all(test_env.path("state"));
            time_command(test_env, &format!("{line} {task}"), code)
        });
        print_row("1,000 cases", name, large_task_time, "30 cases", small_task_time);
    }
}

/// The `retrieval` benchmark measures the search itself, on 100,000 skills.
fn benchmark_skills(test_env: &TestEnvironment) {
    const INPUT: &str = "10,000 skills";
    compare_servers(test_env, INPUT, || {
        for index in 0..10_000 {
            let text = format!(
                "---\nname: s{index}\ndescription: {}\n---\n{}\n",
                generate_words(index),
                generate_words(index + 1)
            );
            test_env.write(&format!("home/.hermes/skills/group{}/s{index}/SKILL.md", index % 50), text);
        }
    });
    for line in ["compose numbers", "status"] {
        compare_with_baseline(test_env, INPUT, (line, 0), "du -s home");
    }
}
