//! Differential tests: runs each command in the WASI sandbox and with the system's programs, and compares
//! exit status, output and files.
//!
//! `FIDELITY=text` runs only the cases whose file stem or header contains `text`.

mod cases;
mod compare;
mod recorded;
mod runners;

use cases::{Case, CaseFile};
use rayon::prelude::*;
use runners::{ReferenceRunner, SandboxRunner};

/// Runs `case` on copies of `initial_state` and describes the mismatch, if any.
fn find_mismatch(case: &Case, initial_state: &ReferenceRunner) -> Option<String> {
    let actual = SandboxRunner::new(&initial_state.get_workspace()).run(&case.command);
    if case.gap {
        let reports_gap = !actual.gaps.is_empty() && actual.status != 0 && !actual.stderr.is_empty();
        return (!reports_gap).then(|| {
            format!("expected a gap, stderr output and a non-zero status; got status {}", actual.status)
        });
    }
    compare::find_difference(&initial_state.copy().run(&case.command), &actual, case.options)
}

#[test]
fn sandbox_commands_match_the_reference_programs() {
    if !runners::has_reference_programs() {
        return;
    }
    runners::RUNTIME.prepare().unwrap();
    let name_filter = std::env::var("FIDELITY").unwrap_or_default();
    let (mut case_count, mut mismatches) = (0, Vec::new());
    for mut file in CaseFile::read_all() {
        file.cases.retain(|case| case.name.contains(&name_filter));
        if file.cases.is_empty() {
            continue;
        }
        let initial_state = ReferenceRunner::new();
        let setup = initial_state.run(&file.setup);
        assert_eq!(setup.status, 0, "{}: {}", file.cases[0].name, setup.stderr.escape_ascii());
        case_count += file.cases.len();
        let format_mismatch = |case: &Case| {
            find_mismatch(case, &initial_state).map(|mismatch| format!("=== {}\n{mismatch}", case.name))
        };
        mismatches.par_extend(file.cases.par_iter().filter_map(format_mismatch));
    }
    println!("{} of {case_count} cases match", case_count - mismatches.len());
    assert!(case_count >= if name_filter.is_empty() { 200 } else { 1 }, "only {case_count} cases were found");
    assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
}

#[test]
fn comparison_detects_each_kind_of_difference() {
    if !runners::has_reference_programs() {
        return;
    }
    let pairs = [
        ("exit 1", "exit 2", "status"),
        (r"printf '\351'", r"printf '\350'", "stdout"),
        ("echo a >&2", "echo b >&2", "stderr"),
        ("echo a > f", "echo b > f", "file"),
        (": > f", "umask 077; : > f", "file"),
        (": > f", ": > f; : > g", "file"),
        ("", "select a in b; do :; done", "gap"),
    ];
    for (first, second, kind) in pairs {
        let reference = ReferenceRunner::new();
        let actual = SandboxRunner::new(&reference.get_workspace()).run(second);
        let difference =
            compare::find_difference(&reference.run(first), &actual, Default::default()).unwrap_or_default();
        assert!(difference.contains(kind), "{first} against {second}: {difference}");
    }
}

#[test]
fn shell_state_persists_across_commands_of_an_episode() {
    if !runners::has_reference_programs() {
        return;
    }
    let first =
        "mkdir d; pushd d >/dev/null; umask 027; a=(1 'b c'); declare -Ai m=([k]=2); shopt -s nullglob
        f() { cat <<< \"$1\"; }; export E=1; unset USER";
    let second = "declare -p a m; f nope* x; dirs; : > new; printenv E USER SHLVL; cd -";
    let reference = ReferenceRunner::new();
    let mut episode = SandboxRunner::new(&reference.get_workspace());
    episode.run(first);
    let actual = episode.run(second);
    let expected = reference.run(&format!("{first}\n{second}"));
    assert_eq!(compare::find_difference(&expected, &actual, Default::default()), None);
}

#[test]
fn strict_mode_traps_and_exit_do_not_affect_the_next_command() {
    let initial_state = ReferenceRunner::new();
    let mut episode = SandboxRunner::new(&initial_state.get_workspace());
    let strict =
        episode.run("set -euxo pipefail; trap 'echo bye' EXIT; kept=1; f() { local kept=2; exit 3; }; f");
    assert_eq!((strict.status, &strict.stdout[..]), (3, &b"bye\n"[..]));
    let next = episode.run("false; echo $unset $kept; false | true");
    assert_eq!((next.status, &next.stdout[..], &next.stderr[..]), (0, &b"1\n"[..], &b""[..]));
}
