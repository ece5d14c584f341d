//! Tests on third-party data, which is stored outside the repository.

use std::path::{Path, PathBuf};

use forge_core::documents::Trace;
use serde_json::Value;

use crate::{Redactor, TaskSelector, import};

fn get_data_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(path)
}

fn import_default(path: &Path) -> Trace {
    import(path, &TaskSelector::default()).unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn shared_transcripts_import_with_every_call_and_result() {
    for (path, calls, prompt) in [
        ("claude-code/fix-failing-tests.jsonl", 5, "\"mise run test:ci\" is failing"),
        ("claude-code/subagent-review.jsonl", 4, "can you review"),
        ("claude-code/slash-command.jsonl", 5, "mise run lint"),
        ("codex/editing.jsonl", 8, "Create a sample app"),
        ("codex/skill-explicit.jsonl", 1, "Use the openai-docs skill"),
        ("codex/subagent-child.jsonl", 0, "Tell one short"),
        ("atif/hermes-swebench.trajectory.json", 32, "Set disabled prop"),
        ("atif/nat-reasoning.trajectory.json", 1, "What is 12"),
        ("atif/openhands-hello.trajectory.json", 2, "Create a file"),
    ] {
        let trace = import_default(&get_data_path("transcripts").join(path));
        assert!(trace.prompt.starts_with(prompt) && !trace.answer.is_empty(), "{path}: {}", trace.prompt);
        assert_eq!(trace.calls.len(), calls, "{path}");
        assert!(trace.calls.iter().all(|call| !call.result.is_empty() || call.tool == "finish"), "{path}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_hermes_session_is_the_same_from_database_export_and_hooks() {
    let directory = tempfile::tempdir().unwrap();
    let database = directory.path().join("state.db");
    let dump = std::fs::read_to_string(get_data_path("hermes/state.sql")).unwrap();
    rusqlite::Connection::open(&database).unwrap().execute_batch(&dump).unwrap();
    let stored = import_default(&database);
    assert_eq!((stored.calls.len(), stored.answer.as_str()), (14, "The total is 42."));
    assert_eq!(import_default(&get_data_path("hermes/session-export.jsonl")), stored);

    // Hooks receive arguments after plugins have extended them, and no working directory.
    let from_hooks = import_default(&get_data_path("hermes/hooks.jsonl"));
    let outline =
        |trace: &Trace| trace.calls.iter().map(|call| (call.tool.clone(), call.result.clone())).collect();
    let outlines: [Vec<_>; 2] = [outline(&from_hooks), outline(&stored)];
    assert_eq!((&from_hooks.prompt, &outlines[0]), (&stored.prompt, &outlines[1]));
    let review = get_data_path("hermes/hooks-background-review.jsonl");
    assert!(import(&review, &TaskSelector::default()).is_err());
}

fn read_decompressed(path: &Path) -> Option<String> {
    let output = std::process::Command::new("gzip").arg("-dcf").arg(path).output().ok()?;
    String::from_utf8(output.stdout).ok()
}

fn collect_strings<'a>(value: &'a Value, strings: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => strings.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, strings)),
        Value::Object(fields) => fields.values().for_each(|field| collect_strings(field, strings)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_has_few_false_positives() {
    // The hits that remain are all example passwords in documents and tests.
    for (directory, max_hits) in [("nemotron-run", 0), ("hermes", 0), ("transcripts", 1), ("retrieval", 9)] {
        let (mut hits, mut bytes) = (std::collections::BTreeSet::new(), 0);
        let files = walkdir::WalkDir::new(get_data_path(directory)).into_iter().flatten();
        for text in files.filter_map(|file| read_decompressed(file.path())) {
            let values: Vec<Value> =
                serde_json::Deserializer::from_str(&text).into_iter().map_while(Result::ok).collect();
            let mut texts = if values.is_empty() { vec![text.as_str()] } else { Vec::new() };
            values.iter().for_each(|value| collect_strings(value, &mut texts));
            for text in texts {
                bytes += text.len();
                for hit in Redactor::default().find_matches(text) {
                    let start = text.floor_char_boundary(hit.range.start.saturating_sub(25));
                    let (context, secret) = (&text[start..hit.range.start], &text[hit.range]);
                    hits.insert(format!("{}: {context}>>{secret}", hit.rule));
                }
            }
        }
        println!("{directory}: {} different hits in {bytes} bytes {hits:#?}", hits.len());
        assert!(bytes > 50_000 && hits.len() <= max_hits, "{directory}: {hits:#?}");
    }
}
