//! Replays a real model's recorded episodes in the WASI sandbox and with the system's programs.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use forge_util::tree::Tree;
use rayon::prelude::*;
use regex::Regex;
use serde::Deserialize;

use super::compare::{CompareOptions, diff_files, find_difference};
use super::runners::{ReferenceRunner, SandboxRunner, wrap_in_shell};
use crate::support::get_repository_root;

/// Identifies `stat -f` output, which differs even between two reference runs.
const STAT_FS_MARKER: &str = "Namelen: ";

#[derive(Deserialize)]
struct Recording {
    id: String,
    before: BTreeMap<PathBuf, String>,
    steps: Vec<Step>,
    passed: bool,
}

#[derive(Deserialize)]
struct Step {
    command: String,
}

#[derive(Default)]
struct Replay {
    /// Number of commands that match under the default `CompareOptions`.
    identical_count: usize,
    /// Commands that differ in more than `ls -l` details and unspecified order.
    mismatches: Vec<String>,
    /// Differences between the final workspaces.
    files: Vec<String>,
}

fn replay_recording(recording: &Recording) -> Replay {
    let long_listing_pattern = Regex::new(r"\bls +-\w*l").unwrap();
    let unordered_pattern =
        Regex::new(r"\bfind |os\.(walk|listdir|scandir)|glob\(|for *\(\w+ in \w+\)").unwrap();
    let (initial_state, mut tree, mut replay) = (ReferenceRunner::new(), Tree::default(), Replay::default());
    recording.before.iter().for_each(|(path, text)| tree.add_file(path, text.as_str(), false));
    tree.write(&initial_state.get_workspace()).unwrap();
    let (reference, mut sandbox) = (initial_state.copy(), SandboxRunner::new(&initial_state.get_workspace()));
    for Step { command } in &recording.steps {
        // The recording ran each command in a new shell.
        let wrapped_command = wrap_in_shell("bash", command);
        let (expected, actual) = (reference.run(&wrapped_command), sandbox.run(&wrapped_command));
        let (unordered, long_listing) =
            (unordered_pattern.is_match(command), long_listing_pattern.is_match(command));
        let mismatch = find_difference(
            &expected,
            &actual,
            CompareOptions { unordered, long_listing, ignore_stderr_text: false },
        );
        replay
            .mismatches
            .extend(mismatch.map(|mismatch| format!("=== {}\n{command}\n---\n{mismatch}", recording.id)));
        replay.identical_count +=
            usize::from(find_difference(&expected, &actual, CompareOptions::default()).is_none());
        replay.files = diff_files(&expected.files, &actual.files);
    }
    replay
}

#[test]
#[ignore = "needs the data sets in ../shared/data; run by `make test-shared`"]
fn shared_recorded_episodes_match_the_reference_programs() {
    let path = get_repository_root().join("../shared/data/nemotron-run/episodes.jsonl");
    let text = fs::read_to_string(path).unwrap();
    let recordings: Vec<Recording> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        super::runners::has_reference_programs(),
        "this test needs Debian 12 and the packages in .ci/run"
    );
    super::runners::RUNTIME.prepare().unwrap();
    let replays: Vec<_> = recordings.par_iter().map(replay_recording).collect();

    let command_count: usize = recordings.iter().map(|recording| recording.steps.len()).sum();
    let identical_count: usize = replays.iter().map(|replay| replay.identical_count).sum();
    let mismatches: Vec<_> = replays.iter().flat_map(|replay| replay.mismatches.clone()).collect();
    let match_count = command_count - mismatches.len();
    let disk_mismatch_count = mismatches.iter().filter(|mismatch| mismatch.contains(STAT_FS_MARKER)).count();
    let same_files_count = replays.iter().filter(|replay| replay.files.is_empty()).count();
    println!("{}", mismatches.join("\n"));
    println!("{match_count} of {command_count} commands match, {identical_count} with nothing left out");
    println!("{disk_mismatch_count} of the others show the identity and free space of the machine's disk");
    println!("{same_files_count} of {} episodes leave the same files", recordings.len());

    assert!(command_count > 0 && match_count * 100 >= (command_count - disk_mismatch_count) * 98);
    for (recording, replay) in recordings.iter().zip(&replays).filter(|pair| pair.0.passed) {
        assert!(replay.files.is_empty(), "{}: {}", recording.id, replay.files.join("\n"));
    }
}
