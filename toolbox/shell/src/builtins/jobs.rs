//! `wait`, `kill`, `jobs`, `disown` and `trap`.

use std::time::Duration;

use system::errno;

use super::for_each;
use crate::run::{Process, signal_name, signal_number};
use crate::state::{Flow, Shell, Stop};
use crate::text::{Bytes, integer, join, number, single_quoted};

const KILL: u8 = 9;
const TERM: u8 = 15;
/// The signals after these are traps of bash's own, such as ERR.
const SIGNALS: std::ops::Range<u8> = 1..32;
/// The host can wait for one child only, so `wait -n` asks about each in turn.
const POLL_PAUSE: Duration = Duration::from_millis(1);

/// The indexes in `shell.jobs` of those that `jobs` lists.
fn listed(shell: &Shell) -> Vec<usize> {
    (0..shell.jobs.len()).filter(|&at| shell.jobs[at].text.is_some()).collect()
}

/// The index in `shell.jobs` of `1234` or `%1`. None for a process that is not a job.
fn find_job(shell: &Shell, operand: &[u8]) -> Result<Option<usize>, Stop> {
    let Some(job_spec) = operand.strip_prefix(b"%") else {
        let invalid = || match shell.builtin {
            "kill" if operand.is_empty() => shell.complain("`': not a pid or valid job spec"),
            "kill" => shell.complain(join!(operand, ": arguments must be process or job IDs")),
            _ => shell.complain(join!("`", operand, "': not a pid or valid job spec")),
        };
        let pid = integer(operand).ok_or_else(invalid)?;
        return Ok(shell.jobs.iter().rposition(|job| i64::from(job.pid) == pid.abs()));
    };
    let jobs = listed(shell);
    let found = match (job_spec, integer(job_spec)) {
        (b"" | b"%" | b"+", _) => jobs.last(),
        (b"-", _) => jobs.iter().nth_back(1),
        (_, Some(index)) => jobs.get((index as usize).wrapping_sub(1)),
        _ => jobs
            .iter()
            .find(|&&at| shell.jobs[at].text.as_ref().is_some_and(|text| text.starts_with(job_spec))),
    };
    found.map(|&at| Some(at)).ok_or_else(|| shell.complain(join!(operand, ": no such job")))
}

/// Waits for a job. It leaves the list, and its status can still be asked for by number.
fn collect(shell: &mut Shell, at: usize) -> u8 {
    let statuses = shell.jobs[at].wait();
    shell.jobs[at].text = None;
    shell.pipeline_status(&statuses)
}

pub fn wait(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, if shell.dash { "" } else { "fnp:" })?;
    let (mut awaited_jobs, mut status) = (Vec::new(), 0);
    for operand in operands {
        let found = find_job(shell, operand)?;
        if found.is_none() && !shell.dash {
            shell.complain(join!("pid ", operand, " is not a child of this shell"));
        }
        awaited_jobs.extend(found);
        if !flags.has(b'n') {
            status = found.map_or(127, |at| collect(shell, at));
        }
    }
    if operands.is_empty() {
        awaited_jobs = listed(shell);
    }
    if !flags.has(b'n') {
        for at in awaited_jobs {
            collect(shell, at);
        }
        if operands.is_empty() {
            shell.jobs.retain(|job| job.drains);
        }
        return Ok(status);
    }
    while !awaited_jobs.is_empty() {
        if let Some(&at) = awaited_jobs.iter().find(|&&at| shell.jobs[at].statuses(false).is_some()) {
            if let Some(name) = flags.value(b'p') {
                shell.assign_reference(name, number(shell.jobs[at].pid))?;
            }
            return Ok(collect(shell, at));
        }
        std::thread::sleep(POLL_PAUSE);
    }
    Ok(127)
}

pub fn kill(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let words: Vec<_> = arguments.iter().map(Vec::as_slice).collect();
    let (name, used) = match words[..] {
        [] => return Err(shell.usage()),
        [b"-l" | b"-L"] => return Ok(shell.gap("kill -l")),
        [b"-l", signal, ..] => {
            let name = integer(signal).and_then(|status| signal_name(status as u8 & 0x7f)).map(Vec::from);
            let answer = name.or(signal_number(signal).map(number));
            return shell.print_lines([answer.ok_or_else(|| invalid_signal(shell, signal))?]);
        }
        [b"-s" | b"-n", name, ..] => (Some(name), 2),
        [[b'-', name @ ..], ..] if name != b"-" => (Some(name), 1),
        _ => (None, 0),
    };
    let signal =
        name.map_or(Ok(TERM), |name| signal_number(name).ok_or_else(|| invalid_signal(shell, name)))?;
    let operands = &arguments[used..];
    for_each(shell, operands.strip_prefix(&[join!("--")]).unwrap_or(operands), |shell, operand| {
        let job = find_job(shell, operand)?;
        let pid = integer(operand).unwrap_or_default().unsigned_abs() as u32;
        let processes = match job {
            Some(at) if shell.jobs[at].statuses(false).is_some() => Vec::new(),
            Some(at) => shell.jobs[at].processes.clone(),
            None if [shell.pid, shell.own_pid, 0].contains(&pid) => return signal_self(shell, pid, signal),
            None => vec![Process::Running(pid)],
        };
        let reached = |process: &&Process| matches!(process, Process::Running(pid) if system::kill(*pid, signal).is_ok());
        if processes.iter().filter(reached).count() == 0 {
            shell.complain(join!(
                if shell.dash { vec![] } else { join!("(", operand, ") - ") },
                errno::text(errno::ESRCH)
            ));
            return Ok(1);
        }
        Ok(0)
    })
}

fn signal_self(shell: &mut Shell, pid: u32, signal: u8) -> Flow {
    if signal == 0 {
        return Ok(0);
    }
    if pid != shell.own_pid && shell.subshells > 0 {
        return Ok(shell.gap("a signal from a subshell to its parent"));
    }
    if signal == KILL {
        shell.traps.actions.clear();
    }
    match signal_name(signal) {
        _ if shell.traps.actions.contains_key(&signal) => shell.run_trap(signal).map(|()| 0),
        Some("CHLD" | "CONT" | "URG" | "WINCH") => Ok(0),
        _ => Err(Stop::Exit(128 + signal)),
    }
}

fn invalid_signal(shell: &Shell, name: &[u8]) -> Stop {
    shell.complain(join!(name, ": invalid signal specification"))
}

pub fn jobs(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, _) = shell.flags(arguments, "lprsn")?;
    let (all, mut lines) = (listed(shell), Vec::new());
    for (index, &at) in all.iter().enumerate() {
        let job = &mut shell.jobs[at];
        let status = job.statuses(false).and_then(|statuses| statuses.last().copied());
        if flags.has(b's') || flags.has(b'r') && status.is_some() {
            continue;
        }
        let state = match status {
            None => "Running".into(),
            Some(0) => "Done".into(),
            Some(143) => "Terminated".into(),
            Some(status) => format!("Exit {status}"),
        };
        let mark = ['+', '-'].get(all.len() - 1 - index).unwrap_or(&' ');
        let pid = if flags.has(b'l') { job.pid.to_string() } else { String::new() };
        let text =
            if status.is_some() { job.text.take() } else { job.text.as_ref().map(|text| join!(text, " &")) };
        let line = join!(format!("[{}]{mark} {pid} {state:24}", index + 1), text.unwrap_or_default());
        lines.push(if flags.has(b'p') { number(job.pid) } else { line });
    }
    shell.print_lines(lines)
}

pub fn disown(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "ahr")?;
    let mut chosen = listed(shell);
    if !operands.is_empty() {
        chosen = operands
            .iter()
            .filter_map(|operand| find_job(shell, operand).transpose())
            .collect::<Result<_, _>>()?;
    } else if !flags.has(b'a') && !flags.has(b'r') {
        chosen = vec![chosen.pop().ok_or_else(|| shell.complain("current: no such job"))?];
    }
    chosen.into_iter().filter(|_| !flags.has(b'h')).for_each(|at| shell.jobs[at].text = None);
    Ok(0)
}

pub fn trap(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, if shell.dash { "" } else { "lp" })?;
    if flags.has(b'l') {
        return Ok(shell.gap("trap -l"));
    }
    if operands.is_empty() || flags.has(b'p') {
        let asked = |signal: u8| {
            operands.is_empty() || operands.iter().any(|name| signal_number(name) == Some(signal))
        };
        return shell.print_lines(shell.traps.actions.iter().filter(|trap| asked(*trap.0)).map(
            |(signal, action)| {
                let prefix = if SIGNALS.contains(signal) && !shell.dash { " SIG" } else { " " };
                join!("trap -- ", single_quoted(action), prefix, signal_name(*signal).unwrap_or_default())
            },
        ));
    }
    let (action, signals) = match operands {
        [first, rest @ ..] if !rest.is_empty() && integer(first).is_none() => {
            (Some(first).filter(|text| *text != b"-"), rest)
        }
        _ => (None, operands),
    };
    for_each(shell, signals, |shell, name| {
        let posix = |signal: &u8| *signal < SIGNALS.end && !name.starts_with(b"SIG");
        match (signal_number(name).filter(|signal| !shell.dash || posix(signal)), action) {
            (Some(signal), Some(action)) => drop(shell.traps.actions.insert(signal, action.clone())),
            (Some(signal), None) => drop(shell.traps.actions.remove(&signal)),
            (None, _) if shell.dash => {
                shell.write_error(&join!("trap: ", name, ": bad trap\n"));
                return Ok(1);
            }
            (None, _) => return Err(invalid_signal(shell, name)),
        }
        Ok(0)
    })
}
