//! A forge that was stopped pays for nothing twice.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{FORGE, create_environment, respond_as_agent};
use crate::support::{CommandOutput, ScriptedModel};

fn count_uninterrupted_calls() -> usize {
    let model = ScriptedModel::start(respond_as_agent);
    create_environment(&model).run_json(&FORGE, 0);
    model.requests().len()
}

#[test]
fn budgets_smaller_than_one_episode_add_up_to_one_forge() {
    let model = ScriptedModel::start(respond_as_agent);
    let test_env = create_environment(&model);
    let mut expected_count = 0;
    // These stop it while it confirms the session, while it drafts, and in its trial.
    for max_calls in [1, 2, 4, 4, 4, 2, 2, 9] {
        let verdict = test_env.run_json(&[&FORGE[..], &["--max-calls", &max_calls.to_string()]].concat(), 3);
        expected_count += max_calls;
        assert_eq!(
            (verdict["ground"].as_str(), model.requests().len()),
            (Some("over_budget"), expected_count)
        );
    }
    test_env.run_json(&FORGE, 0);
    assert_eq!(model.requests().len(), count_uninterrupted_calls());

    assert!(test_env.read_tree("state/episodes/replies").files().count() > 0);
    test_env.run_json(&["gc", "--days", "0"], 0);
    assert_eq!(test_env.read_tree("state/episodes/replies").files().count(), 0);
}

#[test]
fn an_interrupt_loses_only_the_requests_in_flight() {
    const SOLVER_COUNT: usize = 3;
    static SHOULD_BLOCK: AtomicBool = AtomicBool::new(true);
    let model = ScriptedModel::start(|request| {
        if request.turn_index() == 3 && SHOULD_BLOCK.load(Ordering::SeqCst) {
            std::thread::sleep(Duration::from_secs(120));
        }
        respond_as_agent(request)
    });
    let test_env = create_environment(&model);
    let mut child =
        test_env.create_command(&FORGE).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while model.requests().iter().filter(|request| request.turn_index() == 3).count() < SOLVER_COUNT {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    CommandOutput::from(child.wait_with_output().unwrap()).assert_exit_code(4);
    SHOULD_BLOCK.store(false, Ordering::SeqCst);
    test_env.run_json(&FORGE, 0);
    assert_eq!(model.requests().len(), count_uninterrupted_calls() + SOLVER_COUNT);
}
