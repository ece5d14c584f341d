//! `env`, `printenv`, `timeout`, `which`, `sleep`, `yes`, and wrappers that change nothing here.

use std::time::Duration;

use program::{
    Options, die, errno, exit, files, number, outln, output, process, quote, quote_name, reason, report,
    text, usage, warn,
};
use system::Command;

/// The status of a wrapper that failed before it ran its command.
const WRAPPER_FAILED: i32 = 125;
const TIMED_OUT: i32 = 124;

fn run(command: &Command, failure: &str) -> i32 {
    process::run(command).unwrap_or_else(|error| {
        warn!("{failure}{}: {}", quote(&text::from_bytes(&command.argv[0])), reason(error));
        process::spawn_failure_status(error)
    })
}

fn value_of<'a>(entry: &'a [u8], name: &str) -> Option<&'a [u8]> {
    entry.strip_prefix(&*text::to_bytes(name))?.strip_prefix(b"=")
}

pub fn env(arguments: &[String]) {
    report::set_failure_status(WRAPPER_FAILED);
    let table = "+ i|ignore-environment 0|null u|unset= C|chdir= S|split-string= \
        ! v|debug block-signal? default-signal? ignore-signal? list-signal-handling";
    let options = Options::parse(arguments, table);
    let split = options.value("S").unwrap_or_default();
    if split.contains(['"', '\'', '\\', '$']) {
        program::gap("quoting in -S");
    }
    let mut words = split.split_whitespace().chain(options.operands.iter().map(String::as_str)).peekable();
    let is_fresh = words.next_if_eq(&"-").is_some() || options.has("i");
    let mut environment = if is_fresh { Vec::new() } else { system::environment() };
    environment.retain(|entry| options.values("u").all(|name| value_of(entry, name).is_none()));
    while let Some(assignment) = words.next_if(|word| word.contains('=')) {
        let name = assignment.split('=').next().unwrap_or_default();
        match environment.iter_mut().find(|entry| value_of(entry, name).is_some()) {
            Some(entry) => *entry = text::to_bytes(assignment).into_owned(),
            None => environment.push(text::to_bytes(assignment).into_owned()),
        }
    }
    if words.peek().is_none() {
        return environment
            .iter()
            .for_each(|entry| output::line(entry, if options.has("0") { 0 } else { b'\n' }));
    } else if let Some(directory) = options.value("C") {
        files::enter(directory).unwrap_or_else(|error| {
            die!("cannot change directory to {}: {}", quote_name(directory), reason(error))
        });
    }
    exit(run(&Command { env: environment, ..process::command(&words.collect::<Vec<_>>()) }, ""))
}

pub fn printenv(arguments: &[String]) {
    report::set_failure_status(2);
    let options = Options::parse(arguments, "+ 0|null");
    let (environment, end) = (system::environment(), if options.has("0") { 0 } else { b'\n' });
    if options.operands.is_empty() {
        environment.iter().for_each(|entry| output::line(entry, end));
    }
    for name in &options.operands {
        match environment.iter().find_map(|entry| value_of(entry, name)) {
            Some(value) => output::line(value, end),
            None => report::set_status(1),
        }
    }
}

fn duration(written: &str) -> Duration {
    let seconds = number::leading_float(written.as_bytes()).filter(|(count, _)| *count >= 0.0).and_then(
        |(count, end)| {
            let units = [("", 1), ("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)];
            units.into_iter().find(|unit| unit.0 == &written[end..]).map(|unit| count * f64::from(unit.1))
        },
    );
    Duration::from_secs_f64(
        seconds.unwrap_or_else(|| usage!("invalid time interval {}", quote(written))).min(1e9),
    )
}

pub fn timeout(arguments: &[String]) {
    report::set_failure_status(WRAPPER_FAILED);
    let options =
        Options::parse(arguments, "+ k|kill-after= s|signal= foreground preserve-status ! v|verbose");
    if options.operands.len() < 2 {
        output::to_stderr("Try 'timeout --help' for more information.\n");
        exit(WRAPPER_FAILED);
    }
    let limit = Some(duration(&options.operands[0])).filter(|limit| !limit.is_zero());
    let command = Command {
        timeout_ms: limit.map(|limit| limit.as_millis().max(1) as u64),
        ..process::command(&options.operands[1..])
    };
    exit(match (run(&command, "failed to run command "), options.value("s")) {
        (TIMED_OUT, Some("9" | "KILL" | "SIGKILL")) => 128 + 9,
        (TIMED_OUT, _) if options.has("preserve-status") => 128 + 15,
        (status, _) => status,
    })
}

/// `nice`, `nohup` and `stdbuf`: priorities, terminals and C's buffers do not exist here.
pub fn wrapper(arguments: &[String]) {
    report::set_failure_status(WRAPPER_FAILED);
    let (table, failure) = match report::name() {
        "nice" => ("+ n|adjustment= 0 1 2 3 4 5 6 7 8 9", ""),
        "stdbuf" => ("+ i|input= o|output= e|error=", "failed to run command "),
        _ => ("+", "failed to run command "),
    };
    exit(run(&process::command(Options::parse(arguments, table).expect_operands(1, usize::MAX)), failure))
}

pub fn which(arguments: &[String]) {
    let options = Options::parse(arguments, "+ a");
    report::set_status(options.operands.is_empty().into());
    let (path, directory) = (std::env::var("PATH").unwrap_or_default(), files::absolute("."));
    for name in &options.operands {
        let locate = |path: &str| {
            system::locate(&text::to_bytes(name), &text::to_bytes(path), &directory).ok_or(errno::ENOENT)
        };
        let paths = if options.has("a") { path.split(':').collect() } else { vec![path.as_str()] };
        let found: Vec<_> = paths.into_iter().flat_map(locate).collect();
        match &found[..] {
            [] => report::set_status(1),
            _ if name.contains('/') => outln!("{name}"),
            _ => found.iter().for_each(|path| output::line(path, b'\n')),
        }
    }
}

pub fn sleep(arguments: &[String]) {
    std::thread::sleep(
        Options::parse(arguments, "")
            .expect_operands(1, usize::MAX)
            .iter()
            .map(|written| duration(written))
            .sum(),
    );
}

pub fn yes(arguments: &[String]) {
    let line = Options::parse(arguments, "").operands_or("y").join(" ");
    let line = text::to_bytes(&line);
    loop {
        output::line(&line, b'\n');
    }
}
