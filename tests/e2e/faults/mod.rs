//! Fault injection: SIGKILL, concurrent processes, disk errors, corrupt files and provider failures.

mod disk;
mod kills;
mod provider;

use crate::support::{TestEnvironment, sums};

const INSTALLED_SKILL: &str = "home/.hermes/skills/forged/adder";
const GATE: [&str; 5] = ["gate", "adder", "--task", "task", "--save"];

fn add_fixtures(test_env: TestEnvironment) -> TestEnvironment {
    sums::with_fixtures(test_env, 36)
}

/// Writes `version` of `adder` to `directory`, with enough files that a kill can interrupt its installation.
fn write_skill_version(test_env: &TestEnvironment, directory: &str, version: usize) {
    sums::write_skill(test_env, directory, &format!("echo {version}"));
    for file in 0..10 {
        test_env.write(&format!("{directory}/references/{file}.md"), format!("Version {version}.\n"));
    }
}
