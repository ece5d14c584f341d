//! Bug fixes: the repository's tests are the checker, and one fix gives many cases.

use std::process::Command;

use forge_core::documents::LabelStanding;
use forge_generate::derive::{ORIGINAL_CASE, RecordedSession};

use crate::support::{build_tree, create_deriver, derive_offline, write_temp};
use crate::{passes, record_session};

const CALC: &str = "def add(a, b):\n    return a - b\n\ndef twice(a):\n    return a + a\n\ndef untested(a):\n    return a + 1\n";
const TEST: &str = "import calc\nassert calc.add(2, 3) == 5\nassert calc.twice(4) == 8\n";
const FIX_COMMANDS: [&str; 3] =
    ["python3 test_calc.py", "sed -i s/-/+/ calc.py", "python3 test_calc.py 2>&1 | tail"];

fn record_fix(prompt: &str, commands: &[&str]) -> RecordedSession {
    record_session(prompt, build_tree([("calc.py", CALC), ("test_calc.py", TEST)]), commands)
}

#[test]
fn fixed_test_is_the_checker_and_is_protected() {
    let fixed = record_fix("Fix the adding.", &FIX_COMMANDS);
    let (derived, task) = derive_offline(&fixed).unwrap();
    assert_eq!(derived.record.standing, LabelStanding::Confirmed);
    let other_fix = ("calc.py", "add = int.__add__\ntwice = (2).__mul__\n");
    assert!(passes(task.path(), ORIGINAL_CASE, &build_tree([other_fix, ("test_calc.py", TEST)]), ""));
    assert!(!passes(task.path(), ORIGINAL_CASE, &fixed.before, ""));
    assert!(!passes(task.path(), ORIGINAL_CASE, &build_tree([other_fix, ("test_calc.py", "")]), ""));
    let with_hook = build_tree([other_fix, ("test_calc.py", TEST), ("conftest.py", "")]);
    assert!(!passes(task.path(), ORIGINAL_CASE, &with_hook, ""));
}

#[test]
fn only_detected_faults_are_cases_and_a_memorized_file_fails_them() {
    let fixed = record_fix("Fix the adding.", &FIX_COMMANDS);
    let (derived, task) = derive_offline(&fixed).unwrap();
    let [ORIGINAL_CASE, fault] = derived.case_names()[..] else { panic!("{:?}", derived.case_names()) };
    assert!(derived.record.unvaried.is_some(), "one fault is too few for a trial");
    let read = |file: &str| {
        std::fs::read_to_string(task.path().join("cases").join(fault).join("input").join(file)).unwrap()
    };
    let passes_with = |calc: &str| {
        let after = build_tree([("calc.py", calc), ("test_calc.py", &read("test_calc.py"))]);
        passes(task.path(), fault, &after, "")
    };
    assert!(read("calc.py").contains("a - a") && !passes_with(&read("calc.py")));
    assert!(passes_with(&read("calc.py").replace('-', "+")));
    assert!(!passes_with(&CALC.replace('-', "+")));
}

#[test]
fn session_that_weakened_the_test_is_not_confirmed() {
    let commands = [
        "python3 test_calc.py",
        "sed -i 's/== 5/== -2/' test_calc.py; sed -i 's/a - b/a - b - 1/' calc.py",
        "python3 test_calc.py",
    ];
    let weakened = record_fix("Fix the test.", &commands);
    assert_eq!(create_deriver(None).derive(&weakened).unwrap().record.standing, LabelStanding::Unconfirmed);
}

#[test]
fn an_earlier_fix_in_the_history_becomes_a_case() {
    let test = |more: &str| format!("import calc, words\n{more}");
    let build_repository = |words: &str, test: &str| {
        build_tree([("calc.py", CALC), ("words.py", words), ("test_calc.py", test)])
    };
    let directory = write_temp(&build_repository("shout = str.lower\n", &test("")));
    let commit = |files: &[(&str, &str)]| {
        files.iter().for_each(|(path, text)| std::fs::write(directory.path().join(path), text).unwrap());
        let commit = "-c user.name=test -c user.email=test@example.com commit -qm change";
        for args in ["init -q", "add .", commit] {
            let mut git = Command::new("git");
            git.args(args.split(' ')).current_dir(&directory).env("HOME", directory.path());
            assert!(git.status().unwrap().success());
        }
    };
    let shouts = test("assert words.shout('a') == 'A'\n");
    commit(&[]);
    commit(&[("words.py", "shout = str.upper\n"), ("test_calc.py", &shouts)]);
    commit(&[("words.py", "shout = str.upper  # loudly\n")]);

    let before = build_repository("shout = str.upper\n", &(shouts + TEST));
    let mut fixed = record_session("Fix the adding.", before, &FIX_COMMANDS);
    fixed.trace.cwd = Some(directory.path().display().to_string());
    let (derived, task) = derive_offline(&fixed).unwrap();
    let commits: Vec<_> =
        derived.case_names().into_iter().filter(|name| name.starts_with("commit-")).collect();
    assert_eq!(commits.len(), 1, "a commit that changes only a comment fixes no test");
    let words = std::fs::read_to_string(task.path().join("cases").join(commits[0]).join("input/words.py"));
    assert_eq!(words.unwrap(), "shout = str.lower\n");
}
