//! One command line or job: its deadline, its output, and the limit that ended it.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use forge_core::documents::Limit;

use super::Stream;
use crate::wasi::lock;
use crate::{CpuPermit, SandboxOutput};

/// The maximum wait for output after the first process exits, as from `tee >(sort)`.
const TRAILING_TIMEOUT: Duration = Duration::from_millis(500);
/// The number of busy epochs, about half a second, after which a command needs a CPU permit. Most end much sooner.
const PERMIT_TICKS: u32 = 25;

pub struct Run {
    pub deadline: Duration,
    state: Mutex<RunState>,
    changed: Condvar,
    /// The count of busy epochs, and the permit. Locked while one process waits for the permit, so the others wait too.
    busy: Mutex<(u32, Option<CpuPermit>)>,
}

#[derive(Default)]
struct RunState {
    output: SandboxOutput,
    bytes_left: u64,
    limit: Option<Limit>,
    status: Option<u8>,
    running_count: u32,
    open_captures: u32,
    collected: bool,
}

/// The host's end of stdout or stderr.
pub struct Capture {
    run: Arc<Run>,
    is_stderr: bool,
}

impl Run {
    pub fn new(deadline: Duration, bytes_left: u64) -> Arc<Self> {
        let state = Mutex::new(RunState { bytes_left, ..RunState::default() });
        Arc::new(Self { deadline, state, changed: Condvar::new(), busy: Mutex::default() })
    }

    pub fn capture(self: &Arc<Self>, is_stderr: bool) -> Stream {
        lock(&self.state).open_captures += 1;
        Stream::Capture(Capture { run: self.clone(), is_stderr })
    }

    /// Returns false if the run has already reached a limit.
    pub fn record_limit(&self, limit: Limit) -> bool {
        let mut state = lock(&self.state);
        let is_new = state.limit.is_none();
        // A command that has exited does not time out because of its background processes.
        if limit != Limit::Time || state.status.is_none() {
            state.limit.get_or_insert(limit);
        }
        is_new
    }

    /// Called at each epoch in which one of the run's processes is computing.
    pub fn record_busy_tick(&self, clock: &Clock) {
        let (ticks, permit) = &mut *lock(&self.busy);
        *ticks = ticks.saturating_add(1);
        // Background processes that outlive the command do not take a permit.
        if *ticks == PERMIT_TICKS && !lock(&self.state).collected {
            *permit = Some(clock.run_paused(CpuPermit::acquire));
        }
    }

    pub fn add_process(&self) {
        lock(&self.state).running_count += 1;
    }

    /// `status` is given by the first process only.
    pub fn remove_process(&self, status: Option<u8>) {
        let mut state = lock(&self.state);
        state.running_count -= 1;
        state.status = state.status.or(status);
        if state.status.is_some() || state.running_count == 0 {
            drop(state);
            self.changed.notify_all();
        }
    }

    pub fn is_alive(&self) -> bool {
        lock(&self.state).running_count > 0
    }

    pub fn wait_for_all(&self) {
        drop(self.changed.wait_while(lock(&self.state), |state| state.running_count > 0));
    }

    /// Waits for the first process, and returns the output. Later output is discarded.
    pub fn collect(&self) -> (SandboxOutput, Option<Limit>) {
        let is_running = |state: &mut RunState| state.status.is_none() && state.running_count > 0;
        let state = self.changed.wait_while(lock(&self.state), is_running);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        let state = self.changed.wait_timeout_while(state, TRAILING_TIMEOUT, |state| state.open_captures > 0);
        let state = state.unwrap_or_else(PoisonError::into_inner).0;
        let state = self.changed.wait_while(state, |state| state.limit.is_some() && state.running_count > 0);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.collected = true;
        let exit_code = state.status.unwrap_or(super::KILLED).into();
        let ended = (SandboxOutput { exit_code, ..std::mem::take(&mut state.output) }, state.limit);
        drop(state);
        lock(&self.busy).1 = None;
        ended
    }
}

impl Capture {
    /// Returns false if `data` exceeded the output limit.
    pub fn write(&self, data: &[u8]) -> bool {
        let mut state = lock(&self.run.state);
        let accepted = &data[..state.bytes_left.min(data.len() as u64) as usize];
        state.bytes_left -= accepted.len() as u64;
        if !state.collected {
            let output = &mut state.output;
            if self.is_stderr { &mut output.stderr } else { &mut output.stdout }.extend_from_slice(accepted);
            output.combined.extend_from_slice(accepted);
        }
        accepted.len() == data.len()
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let mut state = lock(&self.run.state);
        state.open_captures -= 1;
        if state.status.is_some() {
            self.run.changed.notify_all();
        }
    }
}

/// The clock for deadlines. It is paused while a program is compiled or waits for a CPU permit.
pub struct Clock(Mutex<ClockState>);

struct ClockState {
    elapsed: Duration,
    since: Instant,
    pauses: u32,
}

impl ClockState {
    fn now(&self) -> Duration {
        if self.pauses > 0 { self.elapsed } else { self.elapsed + self.since.elapsed() }
    }
}

impl Clock {
    pub fn new() -> Self {
        Self(Mutex::new(ClockState { elapsed: Duration::ZERO, since: Instant::now(), pauses: 0 }))
    }

    pub fn now(&self) -> Duration {
        lock(&self.0).now()
    }

    pub fn run_paused<T>(&self, action: impl FnOnce() -> T) -> T {
        self.add_pauses(1);
        let result = action();
        self.add_pauses(-1);
        result
    }

    fn add_pauses(&self, change: i32) {
        let mut state = lock(&self.0);
        let pauses = state.pauses.saturating_add_signed(change);
        *state = ClockState { elapsed: state.now(), since: Instant::now(), pauses };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_command_holds_a_cpu_permit_until_it_ends() {
        let (clock, [run, ended]) = (Clock::new(), [(); 2].map(|()| Run::new(Duration::MAX, 0)));
        let has_permit_after = |run: &Run, ticks| {
            (0..ticks).for_each(|_| run.record_busy_tick(&clock));
            lock(&run.busy).1.is_some()
        };
        assert!(!has_permit_after(&run, PERMIT_TICKS - 1) && has_permit_after(&run, 1));
        for run in [run, ended] {
            run.collect();
            assert!(!has_permit_after(&run, PERMIT_TICKS));
        }
    }
}
