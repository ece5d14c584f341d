//! The Atropos environment and the Ray driver, with the real Atropos and Ray on loopback.

mod atropos;
mod ray;

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::TestEnvironment;

const BINARY: &str = env!("CARGO_BIN_EXE_skill-forge");
/// Bounds each wait so that a failing test terminates. It is not a performance limit.
const WAIT_TIMEOUT: Duration = Duration::from_secs(150);

/// A child process and its log path. Dropping it sends SIGTERM, and prints the log if the test failed.
struct Service(Child, std::path::PathBuf);

impl Service {
    fn start(test_env: &TestEnvironment, name: &str, command: &mut Command) -> Self {
        let path = test_env.path(&format!("{name}.log"));
        let log = File::create(&path).unwrap();
        Self(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap(), path)
    }

    fn read_log(&self) -> String {
        std::fs::read_to_string(&self.1).unwrap()
    }

    /// Calls `poll` until it returns `Some`. Panics if the process exits or `WAIT_TIMEOUT` elapses.
    fn wait_until<T>(&mut self, mut poll: impl FnMut(&Self) -> Option<T>) -> T {
        let start_time = Instant::now();
        loop {
            if let Some(value) = poll(self) {
                return value;
            }
            assert!(self.0.try_wait().unwrap().is_none() && start_time.elapsed() < WAIT_TIMEOUT);
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            let _ = self.0.wait();
        }
        if std::thread::panicking() {
            let log: String =
                self.read_log().split_inclusive('\n').filter(|line| !line.starts_with("INFO")).collect();
            eprintln!("{}:\n{}", self.1.display(), forge_util::text::truncate_middle(&log, 6000));
        }
    }
}

fn find_free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
