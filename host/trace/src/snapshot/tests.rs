use forge_core::documents::{Call, SnapshotPhase, Trace};
use serde_json::json;

use super::*;

fn create_directory(files: &[(&str, &str)]) -> tempfile::TempDir {
    let (directory, mut tree) = (tempfile::tempdir().unwrap(), Tree::default());
    files.iter().for_each(|(path, text)| tree.add_file(path, *text, false));
    tree.write(directory.path()).unwrap();
    directory
}

fn list_texts(tree: &Tree) -> Vec<(&str, &str)> {
    tree.files().map(|(path, bytes)| (path.to_str().unwrap(), str::from_utf8(bytes).unwrap())).collect()
}

fn create_scope(root: &Path, home: Option<&Path>, command: &str) -> SnapshotScope {
    let call = Call { tool: "terminal".into(), args: json!({"command": command}), ..Call::default() };
    SnapshotScope::new(root, home, &[call], None).unwrap()
}

#[test]
fn keys_secrets_and_ignored_files_are_excluded() {
    let work = create_directory(&[
        (".env", "A=1"),
        (".git/config", ""),
        (".gitignore", "*.log\n"),
        ("app.ini", "password = hunter22\n"),
        ("deploy", "-----BEGIN RSA PRIVATE KEY-----\n"),
        ("named.log", "kept"),
        ("other.log", ""),
    ]);
    let state = create_directory(&[]);
    let store = SnapshotStore::new(state.path());
    let scope = create_scope(work.path(), None, "cat .env named.log");
    let snapshot = store.take_snapshot(&scope, &Redactor::default()).unwrap();
    let expected = [(".gitignore", "*.log\n"), ("app.ini", "password = [REDACTED]\n"), ("named.log", "kept")];
    assert_eq!(list_texts(&store.restore(&snapshot.id).unwrap()), expected);
}

#[test]
fn exactly_the_changed_files_are_reread() {
    let (work, state) = (create_directory(&[("a", "1"), ("b", "2")]), create_directory(&[]));
    let store = SnapshotStore::new(state.path());
    let take = || store.take_snapshot(&create_scope(work.path(), None, ""), &Redactor::default()).unwrap();
    let first = take();
    // The clock must tick once before a file's stat can be trusted.
    let unchanged =
        std::iter::repeat_with(take).take(10_000).find(|snapshot| snapshot.read_count == 0).unwrap();
    assert_eq!(unchanged.id, first.id);
    for text in ["3", "4", "5"] {
        fs::write(work.path().join("a"), text).unwrap();
        let changed = take();
        assert_eq!(changed.read_count, 1);
        assert_eq!(list_texts(&store.restore(&changed.id).unwrap()), [("a", text), ("b", "2")]);
    }
    assert_eq!(list_texts(&store.restore(&first.id).unwrap()), [("a", "1"), ("b", "2")]);
}

#[test]
fn garbage_collection_keeps_the_objects_of_recent_snapshots() {
    let (work, state) = (create_directory(&[("a", "old"), ("b", "both")]), create_directory(&[]));
    let store = SnapshotStore::new(state.path());
    let take = || store.take_snapshot(&create_scope(work.path(), None, ""), &Redactor::default()).unwrap();
    let old = take();
    File::open(store.get_path("manifests", &old.id)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    fs::write(work.path().join("a"), "new").unwrap();
    let new = take();

    assert_eq!(store.collect_garbage(Duration::from_secs(3600)).unwrap().removed, 1);
    assert!(store.restore(&old.id).is_err() && !store.get_path("objects", &hash_bytes(b"old")).exists());
    assert_eq!(list_texts(&store.restore(&new.id).unwrap()), [("a", "new"), ("b", "both")]);
    store.collect_garbage(Duration::ZERO).unwrap();
    assert_eq!(list_texts(&store.restore(&take().id).unwrap()), [("a", "new"), ("b", "both")]);
}

#[test]
fn the_home_directory_is_limited_to_referenced_paths() {
    let home = create_directory(&[("diary.txt", "dear"), ("in/a.csv", "1"), ("b.csv", "2")]);
    let state = create_directory(&[]);
    let store = SnapshotStore::new(state.path());
    let mark = |phase, command| {
        let scope = create_scope(home.path(), Some(home.path()), command);
        store.mark_turn("s", "Join them", phase, &scope, &Redactor::default()).unwrap();
    };
    mark(SnapshotPhase::Before, "ls . ~/ ..; cat ~/in/*.csv > out.csv");
    fs::write(home.path().join("out.csv"), "1").unwrap();
    mark(SnapshotPhase::Before, "cat b.csv >> out.csv");
    fs::write(home.path().join("out.csv"), "12").unwrap();
    mark(SnapshotPhase::After, "");

    let trace = Trace { prompt: "Join them".into(), session: Some("s".into()), ..Trace::default() };
    let (before, after) = store.restore_task_trees(&trace, &Redactor::default()).unwrap();
    assert_eq!(list_texts(&before.unwrap()), [("b.csv", "2"), ("in/a.csv", "1")]);
    assert_eq!(list_texts(&after.unwrap()), [("b.csv", "2"), ("in/a.csv", "1"), ("out.csv", "12")]);
}

#[test]
fn a_subdirectory_is_read_from_its_commit() {
    let work = create_directory(&[("top", "0"), ("sub/a", "1")]);
    let commit =
        "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm start";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", commit]).env("HOME", work.path()).current_dir(work.path());
    assert!(shell.status().unwrap().success());
    fs::write(work.path().join("sub/a"), "2").unwrap();
    assert_eq!(list_texts(&read_committed_tree(&work.path().join("sub"), None).unwrap()), [("a", "1")]);
    assert_eq!(read_committed_tree(work.path(), Some("abc123")), None);
}
