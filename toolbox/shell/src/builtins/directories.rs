//! `cd`, `pwd`, `pushd`, `popd` and `dirs`.

use system::{Errno, errno};

use crate::state::{Flow, Opt, Shell, Stop};
use crate::text::{Bytes, integer, join};

/// Linux gives up on a path after this many links.
const MAX_LINKS: u32 = 40;

/// An absolute path without `.`, `..` and doubled slashes and, if `physical`, without links.
fn normalised(path: &[u8], physical: bool) -> Bytes {
    let components = |path: &[u8]| path.rsplit(|&byte| byte == b'/').map(Vec::from).collect::<Vec<_>>();
    let (mut pending, mut out, mut links) = (components(path), Vec::new(), 0);
    while let Some(component) = pending.pop() {
        match &component[..] {
            b"" | b"." => {}
            b".." => out.truncate(out.iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
            name => {
                let next = join!(out, "/", name);
                let link = str::from_utf8(&next).ok().filter(|_| physical && links < MAX_LINKS);
                match link.and_then(|link| std::fs::read_link(link).ok()) {
                    Some(target) => {
                        links += 1;
                        pending.extend(components(target.as_os_str().as_encoded_bytes()));
                        out.truncate(if target.has_root() { 0 } else { out.len() });
                    }
                    None => out = next,
                }
            }
        }
    }
    if out.is_empty() { join!("/") } else { out }
}

impl Shell {
    fn reachable_directory(&self, path: &[u8], physical: bool) -> Result<Bytes, Errno> {
        let directory = normalised(&self.absolute(&join!(path, "/.")), physical);
        // `..` leads out of a directory that has been removed, but not out of one that never was.
        if !path.starts_with(b"..") {
            self.stat(path, true)?;
        }
        match self.stat(&directory, true)? {
            status if status.kind != system::Kind::Directory => Err(errno::ENOTDIR),
            status if status.mode & 0o100 == 0 => Err(errno::EACCES),
            _ => Ok(directory),
        }
    }

    fn change_directory(&mut self, path: &[u8], physical: bool) -> Result<(), Stop> {
        let physical = physical || self.options.has(Opt::PHYSICAL);
        let directory = self.reachable_directory(if path.is_empty() { b"." } else { path }, physical);
        let directory = directory.map_err(|error| match self.dash {
            true => self.complain(join!("can't cd to ", path)),
            false => self.complain(join!(crate::text::printable(path), ": ", errno::text(error))),
        })?;
        let old = std::mem::replace(&mut self.directory, directory.clone());
        self.store("OLDPWD", old);
        self.store("PWD", directory);
        Ok(())
    }

    /// The current directory, then those that `pushd` left.
    pub fn directory_stack(&self) -> Vec<Bytes> {
        std::iter::once(&self.directory).chain(&self.pushed_directories).cloned().collect()
    }
}

pub fn cd(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "LPe")?;
    let setting =
        |name| shell.setting(name).map(Vec::from).ok_or_else(|| shell.complain(join!(name, " not set")));
    let (path, announce) = match operands {
        [] => (setting("HOME")?, false),
        [_, _, ..] if !shell.dash => return Err(shell.complain("too many arguments")),
        [path, ..] if path == b"-" => (setting("OLDPWD")?, true),
        [path, ..] => {
            let roots = shell
                .setting("CDPATH")
                .filter(|_| !matches!(path[..], [b'/' | b'.', ..]))
                .unwrap_or_default();
            let roots = roots.split(|&byte| byte == b':').filter(|root| !root.is_empty());
            let found = roots.map(|root| join!(root, "/", path)).find(|path| shell.is_directory(path));
            found.map_or((path.clone(), false), |path| (path, true))
        }
    };
    shell.change_directory(&path, flags.has(b'P'))?;
    if announce { shell.print_lines([shell.directory.clone()]) } else { Ok(0) }
}

pub fn pwd(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, _) = shell.flags(arguments, "LP")?;
    shell.print_lines([normalised(&shell.directory, flags.has(b'P') || shell.as_program && !flags.has(b'L'))])
}

/// The index in the stack that `+2` or `-0` names, if the argument has that form.
fn stack_index(shell: &Shell, argument: &[u8]) -> Result<Option<usize>, Stop> {
    let [sign @ (b'+' | b'-'), digits @ ..] = argument else { return Ok(None) };
    let Some(count) = integer(digits) else {
        return if argument == b"-" {
            Ok(None)
        } else {
            Err(Stop::Failed(shell.gap(join!(shell.builtin, " ", argument))))
        };
    };
    let last = shell.pushed_directories.len();
    match usize::try_from(count).ok().filter(|&count| count <= last) {
        Some(count) => Ok(Some(if *sign == b'+' { count } else { last - count })),
        None if last == 0 => Err(shell.complain("directory stack empty")),
        None => Err(shell.complain(join!(argument, ": directory stack index out of range"))),
    }
}

fn replace_stack(shell: &mut Shell, mut stack: Vec<Bytes>) -> Flow {
    shell.change_directory(&stack.remove(0), false)?;
    shell.pushed_directories = stack;
    dirs(shell, &[])
}

pub fn pushd(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let mut stack = shell.directory_stack();
    match arguments.strip_prefix(&[join!("--")]).unwrap_or(arguments) {
        [] if stack.len() == 1 => return Err(shell.complain("no other directory")),
        [] => stack.swap(0, 1),
        [argument, rest @ ..] => match stack_index(shell, argument)? {
            Some(index) => stack.rotate_left(index),
            None if !rest.is_empty() => return Err(shell.complain("too many arguments")),
            None if argument == b"-" => stack.insert(0, shell.setting("OLDPWD").unwrap_or_default().to_vec()),
            None => stack.insert(0, argument.clone()),
        },
    }
    replace_stack(shell, stack)
}

pub fn popd(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    if shell.pushed_directories.is_empty() {
        return Err(shell.complain("directory stack empty"));
    }
    let index = arguments.first().map(|argument| stack_index(shell, argument)).transpose()?.flatten();
    let mut stack = shell.directory_stack();
    stack.remove(index.unwrap_or(0));
    replace_stack(shell, stack)
}

pub fn dirs(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "clpv")?;
    if flags.has(b'c') {
        shell.pushed_directories.clear();
        return Ok(0);
    }
    let home = shell.setting("HOME").filter(|home| home.len() > 1 && !flags.has(b'l'));
    let shown = |(index, directory): (usize, Bytes)| {
        let below_home =
            home.and_then(|home| directory.strip_prefix(home)).filter(|rest| matches!(rest, [] | [b'/', ..]));
        let label = if flags.has(b'v') { format!("{index:2}  ") } else { String::new() };
        join!(label, below_home.map_or(directory.clone(), |rest| join!("~", rest)))
    };
    let mut directories: Vec<_> = shell.directory_stack().into_iter().enumerate().map(shown).collect();
    if let Some(index) = operands.first().map(|operand| stack_index(shell, operand)).transpose()?.flatten() {
        directories = vec![directories.swap_remove(index)];
    }
    shell.print_lines(if flags.has(b'p') || flags.has(b'v') {
        directories
    } else {
        vec![directories.join(&b' ')]
    })
}
