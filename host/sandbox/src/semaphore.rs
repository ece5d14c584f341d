//! Limits the CPU-bound commands that run at once to the number of CPUs. Otherwise concurrent episodes that build or
//! test would make each other time out.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use forge_util::lock;

static AVAILABLE: LazyLock<Mutex<usize>> =
    LazyLock::new(|| Mutex::new(std::thread::available_parallelism().map_or(1, usize::from)));
static RELEASED: Condvar = Condvar::new();

/// A permit to run one command, released on drop.
pub struct CpuPermit;

impl CpuPermit {
    pub fn acquire() -> Self {
        let available = RELEASED.wait_while(lock(&AVAILABLE), |count| *count == 0);
        *available.unwrap_or_else(PoisonError::into_inner) -= 1;
        Self
    }
}

impl Drop for CpuPermit {
    fn drop(&mut self) {
        *lock(&AVAILABLE) += 1;
        RELEASED.notify_one();
    }
}
