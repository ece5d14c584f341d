//! Parameters, the lifted script, and the cases that stand for the next request.

use std::collections::BTreeSet;

use forge_core::documents::{DerivationRecord, LabelStanding};
use forge_eval::task::{Case, Task};
use forge_generate::derive::{Deriver, RecordedSession, Solver, SolverResult};
use forge_sandbox::EpisodeSpec;
use forge_util::Result;
use forge_util::tree::Tree;
use serde_json::{Value, json};

use crate::record_session;
use crate::support::{ScriptedSolver, build_tree, create_deriver};

const SALES: &str = "day,region,sum\n2026-11-01,north,120\n2026-11-02,south,45\n2026-10-30,north,80\n\
    2026-11-09,west,300\n2026-11-12,south,210\n2026-10-02,north,15\n";

/// A derived task's record, its cases, and the directory that holds them.
struct Derivation(DerivationRecord, Vec<Case>, tempfile::TempDir);

fn derive_cases(session: &RecordedSession, solver: Option<&dyn Solver>) -> Derivation {
    let mut derived = Deriver { case_count: 24, ..create_deriver(solver) }.derive(session).unwrap();
    let directory = tempfile::tempdir().unwrap();
    derived.write(directory.path()).unwrap();
    Derivation(
        derived.record,
        Task::load(directory.path(), None).unwrap().load_stored_cases().unwrap(),
        directory,
    )
}

fn create_solver(command: &str) -> ScriptedSolver {
    ScriptedSolver(vec![vec![command.into()]])
}

/// Runs the lifted script on `files`, with `values` for the parameters in their order, and returns the final files.
fn run_script(record: &DerivationRecord, values: &[&str], files: &[(&str, &str)]) -> Tree {
    assert_eq!(record.parameters.len(), values.len(), "{record:#?}");
    let assignments = record
        .parameters
        .iter()
        .zip(values)
        .map(|(parameter, value)| format!("{}='{value}'\n", parameter.name));
    let script = record.lifted_script.as_deref().unwrap_or_else(|| panic!("{record:#?}"));
    let command = format!("(set -e\nSCRATCH=$(mktemp -d)\n{}{script})", String::from_iter(assignments));
    let after = record_session("", build_tree(files.iter().copied()), &[&command]).after;
    build_tree(after.files().map(|(path, bytes)| (path.to_str().unwrap(), str::from_utf8(bytes).unwrap())))
}

#[test]
fn lifted_script_does_the_next_request() {
    let next_sales = "day,region,sum\n2027-01-05,east,7\n2027-01-06,north,600\n2026-11-07,east,900\n";
    for (prompt, command, values, expected) in [
        (
            "Write the top 2 sums of north in sales.csv to out.txt.",
            "awk -F, '$2==\"north\" {print $3}' sales.csv | sort -rn | head -2 > out.txt",
            &["1", "east", "new data.csv", "next.txt"][..],
            "900\n",
        ),
        (
            "Count the sales over 100 for November 2026 from sales.csv into out.txt.",
            "python3 - <<'E' > out.txt\nimport csv\nprint(sum(r['day'][:7] == '2026-11' and int(r['sum']) > 100 \\\n for r in csv.DictReader(open('sales.csv'))))\nE",
            &["5", "January 2027", "new data.csv", "next.txt"],
            "2\n",
        ),
        (
            "Write the total of sales.csv plus 20% to out.txt.",
            "echo 'NR>1 {s += $3} END {print s * 1.2}' > add.awk; awk -F, -f add.awk sales.csv > out.txt && cat out.txt; rm add.awk",
            &["new data.csv", "100", "next.txt"],
            "3014\n",
        ),
        (
            "Count the lines of sales.csv that mention west into out.txt, for the March meeting of the 12 leads.",
            "grep west sales.csv | wc -l > out.txt",
            &["new data.csv", "east", "next.txt"],
            "2\n",
        ),
    ] {
        let session = record_session(prompt, build_tree([("sales.csv", SALES)]), &[command]);
        let Derivation(record, cases, _directory) = derive_cases(&session, None);
        let files = [("new data.csv", next_sales), ("add.awk", "the user's own")];
        assert_eq!(
            run_script(&record, values, &files),
            build_tree(files.into_iter().chain([("next.txt", expected)])),
            "{record:#?}"
        );
        assert_eq!(record.outputs, ["{output_file}"]);
        for parameter in &record.parameters {
            assert!(cases.iter().all(|case| case.prompt.contains(&case.arguments[&parameter.name])));
            let values = BTreeSet::from_iter(cases.iter().map(|case| &case.arguments[&parameter.name]));
            assert!(values.len() > 1, "{parameter:?} does not vary");
        }
    }
}

#[test]
fn value_from_the_input_is_read_again() {
    let files =
        [("app.toml", "name = \"tide\"\nversion = \"0.12.3\"\n"), ("README.md", "Get tide 0.12.3 now.\n")];
    let commands = ["cat app.toml", r"sed -i 's/0\.12\.3/0.13.0/' app.toml README.md && grep -r 0.13.0 ."];
    let Derivation(record, ..) =
        derive_cases(&record_session("Bump the version to 0.13.0.", build_tree(files), &commands), None);
    let next = run_script(
        &record,
        &["2.0.0"],
        &[("app.toml", "version = \"1.4.0\"\n"), ("README.md", "1.4.0, not 1x4x0\n")],
    );
    assert_eq!(
        next,
        build_tree([("app.toml", "version = \"2.0.0\"\n"), ("README.md", "2.0.0, not 1x4x0\n")])
    );
}

#[test]
fn mistake_and_its_clean_up_are_dropped() {
    let commands = [
        "mkdir -p out && head -1 n.txt > out/sorted.txt",
        "rm out/*; sort -n n.txt > out/sorted.txt && wc -l out/*",
    ];
    let session =
        record_session("Sort n.txt into out/sorted.txt.", build_tree([("n.txt", "11\n24\n7\n")]), &commands);
    let Derivation(record, ..) = derive_cases(&session, None);
    let files = [("m.txt", "2\n1\n"), ("out/old.txt", "9\n")];
    assert_eq!(
        run_script(&record, &["m.txt", "out/new.txt"], &files),
        build_tree(files.into_iter().chain([("out/new.txt", "1\n2\n")]))
    );
}

#[test]
fn destructive_commands_get_a_counter_example_and_no_script() {
    let notes =
        [("in/a.txt", "one 1\n"), ("in/b.txt", "two 2\n"), ("in/c.txt", "six 6\n"), ("in/d.txt", "ten 10\n")];
    for (prompt, command, safe_command, weak_spot) in [
        (
            "Move the notes in in/ to done/.",
            "mkdir done/; mv in/* done/",
            "mkdir -p done/; for f in in/*; do [ -e \"done/${f##*/}\" ] || mv \"$f\" done/; done",
            "name collisions",
        ),
        (
            "Join the notes in in/ into all.md.",
            "cat in/* >> all.md",
            "cat in/* > all.md",
            "the result of an earlier run",
        ),
        (
            "Copy the notes in in/ to done/.",
            "(rm -rf done/; cp -r in/ done/)",
            "mkdir -p done/; cp in/* done/",
            "unrelated files in the output directory",
        ),
    ] {
        let session = record_session(prompt, build_tree(notes), &[command]);
        let Derivation(record, cases, _directory) = derive_cases(&session, None);
        assert!(record.weak_spots.contains_key(weak_spot) && record.lifted_script.is_none(), "{record:#?}");
        assert!(cases.iter().any(|case| case.is_required && case.name != "original"), "{prompt}");
        let Derivation(record, ..) = derive_cases(&session, Some(&create_solver(safe_command)));
        assert!(record.is_trusted() && record.lifted_script.is_some(), "{record:#?}");
        assert!(record.weak_spots.contains_key(weak_spot), "{record:#?}");
    }
}

#[test]
fn enumerated_categories_are_given_other_values() {
    let listed = "for r in north south west; do grep -c ,$r, sales.csv | grep -v '^0' | sed \"s/^/$r /\"; done > n.txt";
    let general = "awk -F, 'NR>1 {n[$2]++} END {for (r in n) print r, n[r]}' sales.csv | sort > n.txt";
    let session = record_session(
        "Count the rows of each region of sales.csv into n.txt.",
        build_tree([("sales.csv", SALES)]),
        &[listed],
    );
    let Derivation(alone, cases, _directory) = derive_cases(&session, None);
    assert!(alone.unvaried.is_some() && cases.len() == 1, "{alone:#?}");
    let Derivation(record, ..) = derive_cases(&session, Some(&create_solver(general)));
    assert!(record.weak_spots.contains_key("other values of what the commands spelled out"), "{record:#?}");
    assert!(record.is_trusted() && !record.lifted_script.unwrap().contains("north"));
}

#[test]
fn value_that_no_program_takes_rules_out_keeping() {
    let files = [("sales.csv", SALES), ("count.sh", "wc -l < sales.csv > n.txt\n")];
    let session =
        record_session("Count the lines of sales.csv into n.txt.", build_tree(files), &["sh count.sh"]);
    let Derivation(record, ..) = derive_cases(&session, None);
    assert!(record.unparameterised.unwrap().contains("sales.csv") && record.lifted_script.is_none());
}

#[test]
fn some_cases_are_as_large_as_the_input() {
    let numbers: String = (0..2000).map(|number| format!("{}\n", number * 37 % 991)).collect();
    let session = record_session(
        "Sort n.txt into out.txt.",
        build_tree([("n.txt", &*numbers)]),
        &["sort -n n.txt > out.txt"],
    );
    let Derivation(_, cases, _directory) = derive_cases(&session, None);
    let is_large = |case: &&Case| {
        std::fs::read_to_string(case.input.join(&case.arguments["input_file"])).unwrap() == numbers
    };
    assert!(cases.iter().filter(is_large).count() >= 3);
}

/// Solves with `solver`, offers rewordings, and accepts the items numbered in `accepted`.
struct RewordingSolver {
    solver: ScriptedSolver,
    accepted: Value,
}

impl Solver for RewordingSolver {
    fn solve(&self, attempt: usize, sandbox: &EpisodeSpec, prompt: &str) -> SolverResult {
        self.solver.solve(attempt, sandbox, prompt)
    }

    fn ask(&self, _conversation: &str, _instructions: &str, _message: &str) -> Result<Value> {
        let rewordings = [
            "Please put n.txt, sorted, in out.txt.",
            "Please sort the list into out.txt.",
            "Please sort 10 lines of n.txt into out.txt.",
        ];
        Ok(json!({"rewordings": rewordings, "same": self.accepted, "values": ["Sort", 7, "nothing"]}))
    }
}

#[test]
fn only_checked_rewordings_are_used() {
    let command = "sort -n n.txt > out.txt";
    let session =
        record_session("Sort n.txt into out.txt.", build_tree([("n.txt", "11\n24\n7\n")]), &[command]);
    for (accepted, is_reworded) in
        [(json!([2, 3, 4]), true), (json!([1, 2, 3, 4]), false), (json!("all"), false)]
    {
        let Derivation(record, cases, _directory) =
            derive_cases(&session, Some(&RewordingSolver { solver: create_solver(command), accepted }));
        let reworded = Vec::from_iter(cases.iter().filter(|case| case.prompt.starts_with("Please")));
        assert_eq!((!reworded.is_empty(), record.parameters.len()), (is_reworded, 2));
        for Case { prompt, arguments, .. } in reworded {
            assert_eq!(
                *prompt,
                format!("Please put {}, sorted, in {}.", arguments["input_file"], arguments["output_file"])
            );
        }
    }
}

#[test]
fn weak_solver_neither_confirms_nor_disputes_and_the_user_can_confirm() {
    let session = record_session(
        "Sort n.txt into out.txt.",
        build_tree([("n.txt", "11\n24\n7\n")]),
        &["sort -n n.txt > out.txt"],
    );
    let commands =
        ["head -2 n.txt | grep 1 > out.txt", ": > out.txt", ": > out.txt", "true", "ls", "ls", "ls", "ls"];
    let solver = ScriptedSolver(commands.map(|command| vec![command.into()]).into());
    let Derivation(record, ..) = derive_cases(&session, Some(&solver));
    assert_eq!(record.standing, LabelStanding::Unconfirmed);
    assert!(record.find_distrust_reason().unwrap().0.contains("could not solve"));
    let confirmed = Deriver { confirm: &|_| true, case_count: 5, ..create_deriver(Some(&solver)) }
        .derive(&session)
        .unwrap();
    assert_eq!((confirmed.record.standing, confirmed.case_names().len()), (LabelStanding::Vouched, 5));
}
