//! Derives cases from a bug fix: similar [`faults`] at other locations, and similar fixes from the [`history`].
//! The repository's tests are the checker.

mod faults;
mod history;
mod test_command;

use std::path::Path;
use std::time::Duration;

use forge_trace::Redactor;
use forge_util::tree::Tree;
use forge_util::{Result, limits};

use self::faults::FaultInjector;
use self::history::revert_past_fixes;
pub use self::test_command::{TestCommand, find_test_commands, is_source, protect_tests};
use crate::derive::label::LabelledCase;
use crate::derive::replay::ReplayRunner;
use crate::derive::session::RecordedSession;

/// The approximate total duration of the test runs for new cases.
const TEST_TIME_BUDGET: Duration = Duration::from_secs(600);

/// Returns up to `count` cases on which `tests` fail and pass after a fix. `directory` provides the git history.
pub fn generate_code_cases(
    runner: &ReplayRunner,
    tests: &TestCommand,
    session: &RecordedSession,
    redactor: &Redactor,
    directory: Option<&Path>,
    seed: u64,
    count: usize,
) -> Result<Vec<LabelledCase>> {
    let _span = tracing::info_span!("generate_code_cases").entered();
    // Each case is a copy of the repository.
    let size: usize = session.after.files().map(|(_, bytes)| bytes.len()).sum();
    let count = count.min(limits::SNAPSHOT_BYTES as usize / 2 / size.max(1));
    let max_runs = TEST_TIME_BUDGET.div_duration_f64(tests.duration) as usize;
    let mut trees = revert_past_fixes(runner, tests, session, redactor, directory, count.min(max_runs / 4))?;
    let injector = FaultInjector { runner, tests, session, seed };
    trees.extend(injector.inject_faults(count - trees.len(), max_runs / 2)?);
    // The session's prompt may describe its particular fault.
    let prompt = format!("`{}` fails. Find the cause and fix it, without changing the tests.", tests.command);
    let create_case = |(name, input): (String, Tree)| {
        let expected = protect_tests(&input);
        LabelledCase { prompt: Some(prompt.clone()), ..LabelledCase::new(name, input, expected) }
    };
    Ok(trees.into_iter().map(create_case).collect())
}
