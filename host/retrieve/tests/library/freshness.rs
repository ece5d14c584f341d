//! Index updates, corruption and concurrent access.

use std::fs::{self, File};
use std::thread;

use forge_retrieve::SkillIndex;

use crate::{TestEnvironment, compose, compose_all, list_names};

fn find_index(env: &TestEnvironment) -> std::path::PathBuf {
    let mut paths = fs::read_dir(env.path("index")).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.is_dir()).unwrap()
}

#[test]
fn an_index_of_the_previous_format_is_rebuilt() {
    let env = TestEnvironment::new();
    env.open();
    assert_eq!(env.open().1.indexed_count, 0);
    let path = find_index(&env).join("meta.json");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(r#"format\":4"#, r#"format\":3"#)).unwrap();
    assert_eq!(env.open().1.indexed_count, 12);
}

#[test]
fn an_updated_index_ranks_as_a_rebuilt_one_does() {
    let env = TestEnvironment::new();
    let mut library = env.library();
    let before = library.clone();
    assert_eq!(library.refresh(&env.sources).unwrap().indexed_count, 0);

    env.add("skills/pdf-sign", "Sign PDF documents.", "Stamp the last page.");
    env.add("skills/forecast", "Print the weather as a PDF.", "Merge the pages.");
    fs::remove_dir_all(env.path("skills/pdf-merge")).unwrap();
    assert_eq!(library.refresh(&env.sources).unwrap().indexed_count, 2);

    let query = "merge and sign pdf documents";
    let updated = compose_all(&library, query);
    assert_eq!(list_names(&updated), ["pdf-sign", "forecast"]);
    let (rebuilt, changes) = SkillIndex::rebuild(&env.path("index"), &env.sources).unwrap();
    assert_eq!((compose_all(&rebuilt, query), changes.indexed_count), (updated, 12));
    assert_eq!(list_names(&compose(&before, "merge pdfs")), ["pdf-merge"]);
}

#[test]
fn an_edit_that_keeps_size_and_time_is_noticed() {
    let env = TestEnvironment::new();
    let path = env.path("skills/sea/SKILL.md");
    env.add("skills/sea", "Predict tides.", "Body.");
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    env.open();
    env.add("skills/sea", "Predict waves.", "Body.");
    File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    assert_eq!(list_names(&compose(&env.library(), "waves")), ["sea"]);
}

#[test]
fn corrupt_index_files_do_not_change_results() {
    let env = TestEnvironment::new();
    let expected = compose(&env.library(), "merge pdfs");
    let list_files = || {
        let entries = fs::read_dir(find_index(&env)).unwrap();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.sort_by_key(|path| (path.extension().map(ToOwned::to_owned), path.clone()));
        files
    };
    type Corruption = fn(Vec<u8>) -> Option<Vec<u8>>;
    let corruptions: [Corruption; 5] = [
        |_| None,
        |_| Some(Vec::new()),
        |_| Some(b"junk!".to_vec()),
        |bytes| Some(bytes[..bytes.len() / 2].to_vec()),
        |bytes| Some((0..bytes.len()).map(|i| bytes[i] ^ u8::from(i == bytes.len() / 4)).collect()),
    ];
    for index in 0..list_files().len() {
        for corrupt in corruptions {
            SkillIndex::rebuild(&env.path("index"), &env.sources).unwrap();
            let path = &list_files()[index];
            match corrupt(fs::read(path).unwrap()) {
                Some(bytes) => fs::write(path, bytes).unwrap(),
                None => fs::remove_file(path).unwrap(),
            }
            assert_eq!(compose(&env.library(), "merge pdfs"), expected, "{}", path.display());
        }
    }
}

#[test]
fn concurrent_opens_build_the_index_once() {
    let env = TestEnvironment::new();
    let results: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..6).map(|_| scope.spawn(|| env.open())).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert!(results.iter().all(|(library, _)| library.skill_count() == 12));
    assert_eq!(results.iter().map(|(_, changes)| changes.indexed_count).sum::<usize>(), 12);
}
