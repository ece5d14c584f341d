//! Skip reporting for tests that depend on an optional program.

use std::io::Write;

/// Returns `is_met`. If it is false, prints `SKIPPED {test}: {reason}`, and the caller omits the checks
/// that depend on the requirement. Call it on the test's thread, which libtest names after the test.
///
/// # Panics
///
/// If `is_met` is false and the `CI` environment variable is set.
pub fn check_requirement(is_met: bool, reason: &str) -> bool {
    if !is_met {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("unnamed test");
        assert!(std::env::var_os("CI").is_none(), "{test} cannot be skipped when CI is set: {reason}");
        // libtest captures `eprintln!`, but not direct writes to stderr.
        writeln!(std::io::stderr().lock(), "SKIPPED {test}: {reason}").unwrap();
    }
    is_met
}
