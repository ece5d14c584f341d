//! Permission bits, and `chmod`.

use program::{Kind, Options, Status, fail, files, outln, quote, quote_name, reason, report, usage};

/// The letter of a kind in `find -type`.
pub fn kind_letter(kind: Kind) -> char {
    match kind {
        Kind::File => 'f',
        Kind::Directory => 'd',
        Kind::Link => 'l',
        Kind::Pipe => 'p',
        Kind::Device => 'c',
    }
}

/// Such as `rw-r--r--`.
pub fn letters(mode: u32) -> String {
    let letter = |position: usize| {
        let is_set = mode & (0o400 >> position) != 0;
        let is_special = position % 3 == 2 && mode & (0o4000 >> (position / 3)) != 0;
        match (is_special, is_set) {
            (true, true) => b"sst"[position / 3],
            (true, false) => b"SST"[position / 3],
            (false, true) => b"rwx"[position % 3],
            (false, false) => b'-',
        }
    };
    (0..9).map(letter).map(char::from).collect()
}

/// Such as `drwxr-xr-x`.
pub fn describe(status: &Status) -> String {
    format!(
        "{}{}",
        if status.kind == Kind::File { '-' } else { kind_letter(status.kind) },
        letters(status.mode)
    )
}

/// What a change such as `644` or `u+x,go-w` makes of `mode`. None if it is not valid.
pub fn apply(change: &str, mut mode: u32, is_directory: bool, umask: u32) -> Option<u32> {
    if change.starts_with(|c: char| c.is_ascii_digit()) {
        return u32::from_str_radix(change, 8).ok().filter(|&mode| mode <= 0o7777);
    }
    for clause in change.split(',') {
        let (who, mut actions) = clause.split_at(clause.find(['+', '-', '='])?);
        let class = |letter| Some([0o4700, 0o2070, 0o1007, 0o7777]["ugoa".find(letter)?]);
        let named = who.chars().try_fold(0, |bits, letter| Some(bits | class(letter)?))?;
        let (cleared, affected) = if who.is_empty() { (0o7777, 0o7777 & !umask) } else { (named, named) };
        while let Some(operator) = actions.chars().next() {
            let permissions;
            (permissions, actions) =
                actions[1..].split_at(actions[1..].find(['+', '-', '=']).unwrap_or(actions.len() - 1));
            let bits = |letter| match letter {
                'X' => Some(if is_directory || mode & 0o111 != 0 { 0o111 } else { 0 }),
                'u' | 'g' | 'o' => Some((mode >> (3 * "ogu".find(letter)?) & 7) * 0o111),
                _ => Some([0o444, 0o222, 0o111, 0o6000, 0o1000]["rwxst".find(letter)?]),
            };
            let symbolic =
                || Some(permissions.chars().try_fold(0, |all, letter| Some(all | bits(letter)?))? & affected);
            let bits = u32::from_str_radix(permissions, 8).ok().or_else(symbolic)?;
            mode = match operator {
                '+' => mode | bits,
                '-' => mode & !bits,
                _ => mode & !cleared | bits,
            };
        }
    }
    Some(mode)
}

pub fn chmod(arguments: &[String]) {
    let is_mode = |argument: &&String| {
        argument.strip_prefix('-').is_some_and(|rest| rest.starts_with(|c| "rwxXstugoa01234567".contains(c)))
    };
    let (dashed, others): (Vec<_>, Vec<_>) = arguments.iter().partition(is_mode);
    let others: Vec<String> = others.into_iter().cloned().collect();
    let mut options = Options::parse(
        &others,
        "c|changes f|silent|quiet v|verbose R|recursive reference= preserve-root no-preserve-root",
    );
    let reference = options.value("reference").map(|path| match files::stat(path, true) {
        Ok(status) => format!("{:o}", status.mode),
        Err(error) => program::die!("failed to get attributes of {}: {}", quote_name(path), reason(error)),
    });
    options.operands.splice(..0, reference.into_iter().chain(dashed.into_iter().cloned()));
    let operands = options.expect_operands(2, usize::MAX);
    for path in &operands[1..] {
        change_mode(path, &operands[0], system::umask(None), &options);
    }
}

fn change_mode(path: &str, change: &str, umask: u32, options: &Options) {
    let apply = |mode, is_directory| {
        apply(change, mode, is_directory, umask).unwrap_or_else(|| usage!("invalid mode: {}", quote(change)))
    };
    apply(0, false);
    let name = quote_name(path);
    let status = match files::stat(path, true) {
        Ok(status) => status,
        Err(_) if options.has("f") => return report::set_status(1),
        Err(_) if files::exists(path) => return fail!("cannot operate on dangling symlink {name}"),
        Err(error) => return fail!("cannot access {name}: {}", reason(error)),
    };
    let (old, new) = (status.mode, apply(status.mode, status.kind == Kind::Directory));
    match files::set_mode(path, new) {
        Err(error) => fail!("changing permissions of {name}: {}", reason(error)),
        Ok(()) if old != new && options.has("c v") => {
            outln!(
                "mode of {name} changed from {old:04o} ({}) to {new:04o} ({})",
                letters(old),
                letters(new)
            );
        }
        Ok(()) if options.has("v") => outln!("mode of {name} retained as {old:04o} ({})", letters(old)),
        Ok(()) => {}
    }
    if options.has("R") && status.kind == Kind::Directory {
        for (name, _) in files::list(path).unwrap_or_default().iter().filter(|entry| entry.1 != Kind::Link) {
            change_mode(&files::join(path, name), change, umask, options);
        }
    }
}
