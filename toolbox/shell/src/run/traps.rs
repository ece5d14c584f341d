//! Traps. A signal reaches one only when the shell sends it to itself: the host just ends a process.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::state::{Shell, Stop};
use crate::text::{Bytes, integer};

pub const EXIT: u8 = 0;
pub const DEBUG: u8 = 65;
pub const ERR: u8 = 66;
pub const RETURN: u8 = 67;

/// By their numbers on Linux.
const SIGNALS: &[&str] = &[
    "EXIT", "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
    "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

pub fn signal_name(signal: u8) -> Option<&'static str> {
    match signal {
        DEBUG => Some("DEBUG"),
        ERR => Some("ERR"),
        RETURN => Some("RETURN"),
        _ => SIGNALS.get(usize::from(signal)).copied(),
    }
}

/// Reads `15`, `TERM` or `sigterm`.
pub fn signal_number(text: &[u8]) -> Option<u8> {
    if let Some(number) = integer(text) {
        return (0..SIGNALS.len() as i64).contains(&number).then_some(number as u8);
    }
    let upper = text.to_ascii_uppercase();
    let name = upper.strip_prefix(b"SIG").unwrap_or(&upper);
    (0..=RETURN).find(|&signal| signal_name(signal).is_some_and(|known| known.as_bytes() == name))
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Traps {
    pub actions: BTreeMap<u8, Bytes>,
    pub running: bool,
}

impl Traps {
    pub(super) fn enter_subshell(&mut self, keep_err: bool) {
        self.actions.retain(|&signal, action| action.is_empty() || keep_err && signal == ERR);
    }

    /// Takes out the traps that a function does not inherit.
    pub(super) fn enter_function(&mut self, keep_err: bool, keep_tracing: bool) -> Vec<(u8, Bytes)> {
        let hidden = [(ERR, keep_err), (DEBUG, keep_tracing), (RETURN, keep_tracing)];
        hidden
            .iter()
            .filter(|entry| !entry.1)
            .filter_map(|entry| self.actions.remove_entry(&entry.0))
            .collect()
    }

    pub(super) fn leave_function(&mut self, hidden: Vec<(u8, Bytes)>) {
        for (signal, action) in hidden {
            self.actions.entry(signal).or_insert(action);
        }
    }
}

impl Shell {
    pub fn run_trap(&mut self, signal: u8) -> Result<(), Stop> {
        match self.traps.actions.get(&signal).filter(|_| !self.traps.running).cloned() {
            Some(action) => self.run_action(&action),
            None => Ok(()),
        }
    }

    /// Gives the status to exit with, which the trap may change.
    pub(super) fn run_exit_trap(&mut self, status: u8) -> u8 {
        let Some(action) = self.traps.actions.remove(&EXIT) else { return status };
        (self.status, self.line) = (status, 1);
        match self.run_action(&action) {
            Err(Stop::Exit(status)) => status,
            _ => status,
        }
    }

    fn run_action(&mut self, action: &[u8]) -> Result<(), Stop> {
        let before = (self.status, self.pipe_status.clone(), self.traps.running);
        self.traps.running = true;
        let flow = self.run_text(action, "trap: ");
        (self.status, self.pipe_status, self.traps.running) = before;
        flow.map(drop)
    }
}
