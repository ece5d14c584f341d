//! Running other programs.

use system::{Command, Errno, Fd, Pid, errno};

use crate::{files, output, text};

/// A command that inherits this process's environment, directory and standard streams.
pub fn command(arguments: &[impl AsRef<str>]) -> Command {
    let argv: Vec<Vec<u8>> =
        arguments.iter().map(|word| text::to_bytes(word.as_ref()).into_owned()).collect();
    Command {
        program: if argv[0].contains(&b'/') {
            files::absolute(arguments[0].as_ref())
        } else {
            argv[0].clone()
        },
        argv,
        env: system::environment(),
        cwd: text::to_bytes(&files::current_directory()).into_owned(),
        fds: INHERITED.with(Vec::clone),
        timeout_ms: None,
    }
}

thread_local!(static INHERITED: Vec<(Fd, Fd)> = {
    // The shell passes `<(...)` as high descriptors. Ours are low, and a child must not hold them open.
    system::descriptors().into_iter().filter(|fd| !(3..10).contains(fd)).map(|fd| (fd, fd)).collect()
});

/// A line for `sh -c`.
pub fn shell(line: &[u8]) -> Command {
    let mut command = command(&["sh", "-c", &text::from_bytes(line)]);
    command.program = b"/bin/sh".to_vec();
    command
}

/// Gives the child our descriptor `ours` as its `theirs`.
pub fn connect(command: &mut Command, theirs: Fd, ours: Fd) {
    command.fds.retain(|pair| pair.0 != theirs);
    command.fds.push((theirs, ours));
}

/// Starts `command` as `execvp` would: a script without `#!` is given to `sh`.
pub fn spawn(command: &Command) -> Result<Pid, Errno> {
    output::flush();
    match system::spawn(command) {
        Err(errno::ENOEXEC) => {
            let argv = [&[b"sh".to_vec()], &command.argv[..]].concat();
            system::spawn(&Command { program: b"/bin/sh".to_vec(), argv, ..command.clone() })
        }
        started => started,
    }
}

pub fn wait(pid: Pid) -> i32 {
    system::wait(pid, true).ok().flatten().map_or(1, i32::from)
}

pub fn run(command: &Command) -> Result<i32, Errno> {
    spawn(command).map(wait)
}

/// Starts `command` with a pipe as its descriptor 0 or 1, and returns the other end.
pub fn spawn_piped(mut command: Command, theirs: Fd) -> Result<(Pid, Fd), Errno> {
    let (read_end, write_end) = system::pipe()?;
    let (given, kept) = if theirs == 0 { (read_end, write_end) } else { (write_end, read_end) };
    connect(&mut command, theirs, given);
    let started = spawn(&command);
    system::close(given);
    Ok((started?, kept))
}

/// The status of a program that could not start another.
pub fn spawn_failure_status(error: Errno) -> i32 {
    if error == errno::ENOENT { 127 } else { 126 }
}
