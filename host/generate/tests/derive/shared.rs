//! The figures in `docs/sessions.md`, on a recorded run of a real model.

use forge_core::documents::LabelStanding;
use forge_generate::derive::{ORIGINAL_CASE, Solver, SolverResult};
use forge_sandbox::EpisodeSpec;

use crate::passes;
use crate::support::{RecordedEpisode, create_deriver, derive_offline, load_episodes, run_commands};

#[test]
#[ignore = "needs ../shared"]
fn shared_correct_episodes_give_a_sound_checker_and_sixty_cases() {
    let all = load_episodes();
    let sources: Vec<_> = all.iter().filter(|episode| episode.passed).collect();
    let (mut pairs, mut agreed, mut varied) = (0, 0, 0);
    for source in &sources {
        let (derived, task) =
            derive_offline(&source.session).unwrap_or_else(|error| panic!("{}: {error}", source.id));
        let (id, record) = (&source.id, &derived.record);
        match derived.case_names().len() {
            60.. => varied += 1,
            count => println!("{id}: {count} cases, {:?} {:?}", record.unvaried, record.weak_spots),
        }
        let same_input = all.iter().filter(|other| other.task == source.task && other.seed == source.seed);
        for other in same_input.filter(|other| other.id != source.id) {
            let passed =
                passes(task.path(), ORIGINAL_CASE, &other.session.after, &other.session.trace.answer);
            assert!(other.passed || !passed, "{} passes the wrong {}", source.id, other.id);
            (pairs, agreed) = (pairs + 1, agreed + usize::from(passed == other.passed));
        }
    }
    let total = sources.len();
    println!("checkers agree on {agreed} of {pairs}; {varied} of {total} episodes give 60 cases or more");
    assert!(pairs > 100 && agreed * 100 >= pairs * 98);
    assert!(varied * 100 >= total * 90);
}

/// A solver that runs the commands of recorded episodes on the given input, in place of a model.
struct RecordedSolver<'a> {
    episodes: Vec<&'a RecordedEpisode>,
    source: &'a RecordedEpisode,
}

impl Solver for RecordedSolver<'_> {
    fn solve(&self, attempt: usize, sandbox: &EpisodeSpec, prompt: &str) -> SolverResult {
        let Some(episode) = self.episodes.get(attempt) else { return Ok(None) };
        let commands: Vec<_> =
            episode.session.trace.calls.iter().filter_map(|call| call.arg("command")).collect();
        let mut solution = run_commands(sandbox, prompt, &commands);
        // A recorded answer holds only for its own input. On another, the answer is the last one-word output.
        let mut printed = solution.trace.calls.iter().rev().map(|call| call.output());
        let word = printed.find(|output| output.trim().chars().all(char::is_alphabetic) && output.len() > 1);
        let answer = &episode.session.trace.answer;
        solution.trace.answer =
            if episode.seed == self.source.seed { answer.clone() } else { word.unwrap_or_default() };
        Ok(Some(solution))
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_wrong_sessions_are_flagged_and_correct_ones_seldom() {
    let all = load_episodes();
    let (mut correct, mut unconfirmed) = (0, 0);
    for source in &all {
        let mut episodes: Vec<_> =
            all.iter().filter(|other| other.task == source.task && other.id != source.id).collect();
        // Wrong episodes come first, which is the worst case for both figures.
        episodes.sort_by_key(|episode| episode.passed);
        let derived = create_deriver(Some(&RecordedSolver { episodes, source })).derive(&source.session);
        let is_confirmed =
            derived.as_ref().is_ok_and(|derived| derived.record.standing == LabelStanding::Confirmed);
        assert!(source.passed || !is_confirmed, "{} is wrong, and was confirmed", source.id);
        let RecordedEpisode { id, passed, .. } = source;
        match derived.as_ref().map(|task| (task.case_names().len(), &task.record)) {
            Ok((60.., _)) if is_confirmed => {}
            Ok((count, record)) => {
                let dispute = record.dispute.as_ref().map(|dispute| (&dispute.case, &dispute.difference));
                println!("{id} ({passed}): {:?}, {count} cases, {dispute:?}", record.standing);
            }
            Err(error) => println!("{id} ({passed}): refused: {error}"),
        }
        correct += usize::from(*passed);
        unconfirmed += usize::from(*passed && !is_confirmed);
    }
    let wrong = all.len() - correct;
    println!("{wrong} wrong sessions flagged; {unconfirmed} of {correct} correct ones not confirmed");
    assert!(correct > 50 && unconfirmed * 10 <= correct);
}
