//! Resolves a command to a program, starts it, and waits for it.

use std::time::Duration;

use forge_util::Result;

use super::{Descriptors, Process};
use crate::wasi::files::{At, FileKind, FileTree, ROOT};
use crate::wasi::{EntryPoint, Errno, SysResult, lock, toolbox};
use crate::{Format, Program, SandboxError};

/// Each file in `/usr/bin` holds this prefix and the name of a toolbox command.
const TOOLBOX_PREFIX: &[u8] = b"\0toolbox\0";
/// Each file in `/usr/local/bin` holds this prefix and the name of a task's tool.
const TASK_PREFIX: &[u8] = b"\0task\0";
const DEFAULT_PATH: &[u8] = b"/usr/local/bin:/usr/bin:/bin";
// These match Linux, except `MAX_ARGUMENT_BYTES`: a subshell receives its state as arguments.
const MAX_SHEBANG_BYTES: usize = 256;
const MAX_NESTING: u32 = 4;
const MAX_ARGUMENT_BYTES: usize = 16 << 20;

pub struct Command {
    pub program: Vec<u8>,
    pub arguments: Vec<Vec<u8>>,
    pub environment: Vec<Vec<u8>>,
    pub cwd: Vec<u8>,
    pub descriptors: Descriptors,
    pub timeout: Option<Duration>,
}

/// A WebAssembly program and its arguments.
pub struct Launch {
    pub program: Program,
    pub arguments: Vec<Vec<u8>>,
}

impl Launch {
    /// `arguments` excludes `name`. A Python script must already have been added with [`install_script`].
    pub fn new(program: &Program, name: &[u8], mut arguments: Vec<Vec<u8>>) -> Result<Self> {
        if program.0.format == Format::Python {
            arguments.insert(0, get_script_path(program).into_bytes());
            return Self::from_toolbox("python3", arguments);
        }
        arguments.insert(0, name.to_vec());
        Ok(Self { program: program.clone(), arguments })
    }

    pub fn from_toolbox(name: &str, arguments: Vec<Vec<u8>>) -> Result<Self> {
        let missing = || SandboxError::MissingCommand { name: name.into() };
        Self::new(toolbox::find_command(name.as_bytes()).ok_or_else(missing)?, name.as_bytes(), arguments)
    }
}

/// Adds `/dev`, the toolbox's commands and the task's `tools` to `files`.
pub fn install_tools(files: &mut FileTree, tools: &[(String, Program)]) -> Result<()> {
    files.add_devices()?;
    for (name, _) in toolbox::list_commands() {
        files.add_program(&format!("/usr/bin/{name}"), [TOOLBOX_PREFIX, name.as_bytes()].concat())?;
    }
    files.add_link("/bin", "usr/bin")?;
    for (name, program) in tools {
        if name.is_empty() || name.len() > 100 || name.contains(['/', '\0']) {
            return Err(SandboxError::InvalidToolName { name: name.clone() }.into());
        }
        if program.is_checker_world() {
            return Err(SandboxError::NotCommand { name: name.clone() }.into());
        }
        files.add_program(&format!("/usr/local/bin/{name}"), [TASK_PREFIX, name.as_bytes()].concat())?;
        install_script(files, program)?;
    }
    Ok(())
}

/// Adds `program` to `files` if it is a Python script.
pub fn install_script(files: &mut FileTree, program: &Program) -> Result<()> {
    let path = get_script_path(program);
    if program.0.format == Format::Python && files.find(At::root(&path), false).is_err() {
        files.add_program(&path, program.0.bytes.to_vec())?;
    }
    Ok(())
}

fn get_script_path(program: &Program) -> String {
    format!("/usr/share/{}/{}", &program.0.digest[..8], program.0.name)
}

fn get_base_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

fn join_path(directory: &[u8], path: &[u8]) -> Vec<u8> {
    let directory = directory.strip_suffix(b"/").unwrap_or(directory);
    if path.starts_with(b"/") { path.to_vec() } else { [directory, b"/", path].concat() }
}

impl Process {
    pub fn spawn(&self, command: Command) -> SysResult<u32> {
        let strings = command.arguments.iter().chain(&command.environment);
        let bytes: usize = strings.map(|text| text.len() + size_of_val(text)).sum();
        if bytes > MAX_ARGUMENT_BYTES {
            return Err(Errno::TooManyArguments);
        }
        let search = command.environment.iter().find_map(|entry| entry.strip_prefix(b"PATH="));
        let search = search.unwrap_or(DEFAULT_PATH);
        let launch = self.resolve(&command.program, command.arguments, search, &command.cwd, MAX_NESTING)?;
        let deadline = self.kernel.clock.now().saturating_add(command.timeout.unwrap_or(Duration::MAX));
        let mut child = Self::new(&self.kernel, &self.handle.run, self.handle.deadline.min(deadline), launch);
        child.set_environment(command.environment, &command.cwd);
        child.descriptors = command.descriptors;
        child.umask = self.umask;
        child.reserve_memory(bytes as u64)?;
        self.kernel.start(child, EntryPoint::Command, Some(&self.handle))
    }

    pub fn wait(&self, pid: u32, block: bool) -> SysResult<Option<u8>> {
        let child = lock(&self.kernel.state).processes.get(&pid).cloned().ok_or(Errno::NoChild)?;
        let status = if block { Some(self.wait_for(|| child.watch())?) } else { child.status() };
        if status.is_some() {
            lock(&self.kernel.state).processes.remove(&pid);
        }
        Ok(status)
    }

    /// No process can catch a signal.
    pub fn kill(&self, pid: u32, signal: u8) -> SysResult<()> {
        let target = lock(&self.kernel.state).processes.get(&pid).cloned();
        let target = target.filter(|target| target.status().is_none()).ok_or(Errno::NoProcess)?;
        match signal {
            // Signal 0 only checks existence. CHLD, CONT, URG and WINCH are ignored by default.
            0 | 17 | 18 | 23 | 28 => {}
            19..=22 => self.kernel.report_gap("a process cannot be suspended"),
            65.. => return Err(Errno::Invalid),
            _ => {
                target.stop(128 + signal);
                self.kernel.loader.interrupt();
            }
        }
        Ok(())
    }

    /// Returns the path of the executable file that `program` names, as a shell would print it.
    pub fn locate(&self, program: &[u8], search: &[u8], cwd: &[u8]) -> SysResult<Vec<u8>> {
        let check_executable = |path: Vec<u8>| {
            let status = self.stat(At(ROOT, &join_path(cwd, &path)), true)?;
            let is_executable = status.kind == FileKind::File && status.mode & 0o100 != 0;
            if is_executable { Ok(path) } else { Err(Errno::Access) }
        };
        if program.contains(&b'/') {
            return check_executable(program.to_vec());
        }
        let directories = search.split(|&byte| byte == b':');
        let paths = directories.map(|path| join_path(if path.is_empty() { b"." } else { path }, program));
        paths.map(check_executable).find(SysResult::is_ok).unwrap_or(Err(Errno::NoEntry))
    }

    fn resolve(
        &self,
        program: &[u8],
        mut arguments: Vec<Vec<u8>>,
        search: &[u8],
        cwd: &[u8],
        depth: u32,
    ) -> SysResult<Launch> {
        let path =
            self.locate(program, search, cwd).inspect_err(|&errno| self.report_missing(program, errno))?;
        let find = |files: &mut FileTree, path: &[u8]| files.find(At(ROOT, &join_path(cwd, path)), true);
        let node = self.files(|files| find(files, &path))?;
        let start = self.files(|files| files.read(node, 0, MAX_SHEBANG_BYTES))?;
        let argv0 = if arguments.is_empty() { path.clone() } else { arguments.remove(0) };

        let find_tool = |name| self.kernel.tools.iter().find(|tool| tool.0.as_bytes() == name);
        let tool = match (start.strip_prefix(TOOLBOX_PREFIX), start.strip_prefix(TASK_PREFIX)) {
            (Some(name), _) => toolbox::find_command(name).map(|program| (name, program)),
            (_, Some(name)) => find_tool(name).map(|tool| (name, &tool.1)),
            (None, None) => None,
        };
        if let Some((name, program)) = tool {
            // One program implements many commands, and selects one by `argv[0]`.
            let name = if get_base_name(&argv0) == name { &argv0 } else { name };
            return Launch::new(program, name, arguments).map_err(|_| Errno::NotExecutable);
        }

        let line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let line = match line.strip_prefix(b"#!") {
            Some(line) => line,
            None if line.contains(&0) => {
                let name = String::from_utf8_lossy(get_base_name(&path));
                self.kernel.report_gap(&format!("{name} is a compiled program"));
                return Err(Errno::NotExecutable);
            }
            None => b"/bin/bash",
        };
        // A script receives its name as it was typed, such as "./run.sh".
        let is_same_file = argv0.contains(&b'/') && self.files(|files| find(files, &argv0)) == Ok(node);
        let (interpreter, mut words) = parse_shebang(line);
        words.push(if is_same_file { argv0 } else { path });
        words.extend(arguments);
        self.resolve(interpreter, words, search, cwd, depth.checked_sub(1).ok_or(Errno::Loop)?)
    }

    fn report_missing(&self, program: &[u8], errno: Errno) {
        let name = get_base_name(program);
        let system_directories =
            [&b""[..], b"/bin/", b"/sbin/", b"/usr/bin/", b"/usr/sbin/", b"/usr/local/bin/"];
        let in_system_directory = system_directories.contains(&&program[..program.len() - name.len()]);
        let text = String::from_utf8_lossy(name);
        // A toolbox command is missing only because of PATH, unless `program` includes a directory.
        let is_missing = name != program || toolbox::find_command(name).is_none();
        if errno == Errno::NoEntry && in_system_directory && is_missing && toolbox::is_well_known(&text) {
            self.kernel.report_gap(&format!("{} is not in the toolbox", String::from_utf8_lossy(program)));
        }
    }
}

/// Returns the interpreter of a `#!` line, and its leading arguments.
fn parse_shebang(line: &[u8]) -> (&[u8], Vec<Vec<u8>>) {
    // A carriage return is part of the name, as on Linux.
    let mut words = line.split(|byte| b" \t".contains(byte)).filter(|word| !word.is_empty());
    let program = words.next().unwrap_or(b"/bin/bash");
    let (is_env, rest) = (matches!(program, b"/usr/bin/env" | b"/bin/env"), words.collect::<Vec<_>>());
    match rest[..] {
        [] => (program, vec![program.into()]),
        // Avoids starting a process for `env`.
        [name] if is_env && name.iter().all(u8::is_ascii_alphanumeric) => (name, vec![name.into()]),
        _ => (program, vec![program.into(), rest.join(&b' ')]),
    }
}
