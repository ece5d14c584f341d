//! Confirmation of a session's result by independent solutions.

use forge_core::documents::{Call, LabelStanding};
use forge_generate::derive::{DerivedTask, Deriver, DisputeSide, ORIGINAL_CASE, RecordedSession};

use crate::support::{ScriptedSolver, build_tree, create_deriver};
use crate::{passes, record_session};

const PROMPT: &str = "Write the names in people.csv of those older than 30 to old.txt, sorted.";
const CORRECT: &str = "awk -F, 'NR>1 && $2>30 {print $1}' people.csv | sort > old.txt";
const ALSO_CORRECT: &str = "python3 -c \"import csv; print(*sorted(r['name'] + '\\n' for r in csv.DictReader(open('people.csv')) if int(r['age']) > 30), sep='', end='')\" > old.txt";
const WRONG: &str = "awk -F, 'NR>1 && $2<30 {print $1}' people.csv | sort > old.txt";
/// Correct only on the recorded input, in which no age is exactly 30.
const OFF_BY_ONE: &str = "awk -F, 'NR>1 && $2>=30 {print $1}' people.csv | sort > old.txt";

fn run_session(command: &str) -> RecordedSession {
    let people = "name,age\nmaria,41\nomar,22\nchen,35\nlena,28\nivan,57\n";
    record_session(PROMPT, build_tree([("people.csv", people)]), &[command])
}

fn create_solver(commands: &[&str]) -> ScriptedSolver {
    ScriptedSolver(commands.iter().map(|command| vec![command.to_string()]).collect())
}

fn derive_with_vote(command: &str, others: &[&str]) -> DerivedTask {
    create_deriver(Some(&create_solver(others))).derive(&run_session(command)).unwrap()
}

#[test]
fn correct_session_is_confirmed_and_its_failures_become_edge_cases() {
    let derived = derive_with_vote(CORRECT, &[ALSO_CORRECT]);
    assert_eq!((derived.record.standing, derived.record.attempt_count), (LabelStanding::Confirmed, 3));
    assert!(derived.case_names().len() >= 60);
    let record = derived.record;
    assert!(record.weak_spots.contains_key("commas and apostrophes in values"), "{record:?}");
}

#[test]
fn one_wrong_solution_does_not_dispute_a_correct_session() {
    let derived = derive_with_vote(CORRECT, &[WRONG, CORRECT, CORRECT, CORRECT, CORRECT]);
    assert_eq!((derived.record.standing, derived.record.attempt_count), (LabelStanding::Confirmed, 5));
}

#[test]
fn a_wrong_session_is_disputed_even_if_its_mistake_is_made_again() {
    for others in [&[CORRECT][..], &[WRONG, WRONG, CORRECT, CORRECT, CORRECT], &[WRONG, CORRECT]] {
        let derived = derive_with_vote(WRONG, others);
        assert_eq!(derived.case_names(), [ORIGINAL_CASE]);
        assert!(derived.record.dispute.unwrap().difference.contains("old.txt"));
    }
}

#[test]
fn session_that_is_correct_only_on_its_input_is_disputed_on_a_variant() {
    let record = derive_with_vote(OFF_BY_ONE, &[CORRECT, ALSO_CORRECT]).record;
    assert_eq!(record.standing, LabelStanding::Disputed);
    assert!(record.dispute.unwrap().case.starts_with("seed-"));
}

#[test]
fn a_tie_that_the_prompt_leaves_open_is_no_case_and_no_dispute() {
    let before = build_tree([("votes.csv", "name,votes\nmaria,3\nomar,2\nchen,4\nlena,2\nivan,1\nruth,3\n")]);
    let winner = |test: &str| {
        format!("awk -F, 'NR>1 && $2{test}m {{m=$2; w=$1}} END {{print w}}' votes.csv > winner.txt")
    };
    let first =
        record_session("Write who has the most votes in votes.csv to winner.txt.", before, &[&winner(">")]);
    let derived = create_deriver(Some(&create_solver(&[&winner(">=")]))).derive(&first).unwrap();
    assert!(derived.record.is_trusted() && derived.case_names().len() > 30, "{:?}", derived.record);
}

#[test]
fn solutions_that_fail_confirm_nothing() {
    assert_eq!(derive_with_vote(CORRECT, &["true"]).record.standing, LabelStanding::Unconfirmed);
}

#[test]
fn the_user_can_side_with_the_other_solutions() {
    let (others, task) = (create_solver(&[CORRECT]), tempfile::tempdir().unwrap());
    let mut derived = Deriver { resolver: &|_| Some(DisputeSide::Others), ..create_deriver(Some(&others)) }
        .derive(&run_session(WRONG))
        .unwrap();
    derived.write(task.path()).unwrap();
    assert_eq!((derived.record.standing, derived.record.commands.trim()), (LabelStanding::Vouched, CORRECT));
    assert!(passes(task.path(), ORIGINAL_CASE, &run_session(CORRECT).after, ""));
    assert!(!passes(task.path(), ORIGINAL_CASE, &run_session(WRONG).after, ""));
}

#[test]
fn hard_coded_result_is_varied_with_the_programs_that_confirm_it() {
    let derived = derive_with_vote("printf 'chen\\nivan\\nmaria\\n' > old.txt", &[CORRECT, ALSO_CORRECT]);
    assert!(derived.record.is_trusted() && derived.case_names().len() >= 60);
    assert_eq!(derived.record.commands.trim(), CORRECT);
}

#[test]
fn work_that_cannot_be_replayed_is_refused_before_any_solving() {
    // This solver has no commands, so it panics if it is called.
    let get_error = |session: &RecordedSession| {
        create_deriver(Some(&create_solver(&[]))).derive(session).err().unwrap().to_string()
    };
    let mut missing_tool = run_session(CORRECT);
    missing_tool.trace.calls[0].args["command"] = "census-export > old.txt".into();
    let error = get_error(&missing_tool);
    assert!(error.starts_with("step 1 (`terminal census-export > old.txt`) cannot be replayed"));

    let mut looked_up = run_session("printf 'chen\\n' > old.txt");
    looked_up.trace.calls.insert(0, Call { tool: "browser_snapshot".into(), ..Call::default() });
    assert!(get_error(&looked_up).starts_with("step 1 (`browser_snapshot`)"));

    let mut sent = run_session(CORRECT);
    sent.trace.calls.push(Call { tool: "browser_click".into(), ..Call::default() });
    assert!(get_error(&sent).starts_with("step 2 (`browser_click`)"));
}
