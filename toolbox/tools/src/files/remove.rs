//! `rm`, `rmdir` and `unlink`.

use program::{Errno, Kind, Options, errno, fail, files, outln, quote_name, reason};

use super::{confirm, stat};

pub fn remove_tree(path: &str) -> Result<(), Errno> {
    if files::stat(path, false)?.kind != Kind::Directory {
        return files::remove_file(path);
    }
    files::list(path)?.iter().try_for_each(|(name, _)| remove_tree(&files::join(path, name)))?;
    files::remove_directory(path)
}

pub fn rm(arguments: &[String]) {
    let table = "f|force i r|R|recursive d|dir v|verbose one-file-system preserve-root? ! I interactive? no-preserve-root";
    let options = Options::parse(arguments, table);
    let forces = options.last_of("f i") == Some("f");
    for path in options.expect_operands(usize::from(!forces), usize::MAX) {
        match (files::stat(path, false), files::base_name(path)) {
            (Ok(_), "." | "..") if options.has("r") => {
                fail!("refusing to remove '.' or '..' directory: skipping {}", quote_name(path))
            }
            (Ok(_), "/") if options.has("r") => {
                fail!("it is dangerous to operate recursively on '/'");
                fail!("use --no-preserve-root to override this failsafe");
            }
            (Ok(status), _) => _ = remove(path, status.kind, &options),
            (Err(errno::ENOENT | errno::ENOTDIR), _) if forces => {}
            (Err(error), _) => fail!("cannot remove {}: {}", quote_name(path), reason(error)),
        }
    }
}

/// Whether the file is gone.
fn remove(path: &str, kind: Kind, options: &Options) -> bool {
    let (is_directory, asks) = (kind == Kind::Directory, options.last_of("f i") == Some("i"));
    let entries =
        if is_directory && options.has("r") { files::list(path).unwrap_or_default() } else { Vec::new() };
    let declines =
        asks && !entries.is_empty() && !confirm(&format!("descend into directory {}", quote_name(path)));
    if declines
        || entries.iter().filter(|(name, kind)| !remove(&files::join(path, name), *kind, options)).count() > 0
    {
        return false;
    }
    let agrees = || {
        files::stat(path, false)
            .is_ok_and(|status| confirm(&format!("remove {} {}", stat::kind_name(&status), quote_name(path))))
    };
    let removed = match is_directory {
        true if !options.has("r d") => Err(errno::EISDIR),
        _ if asks && !agrees() => return false,
        true => files::remove_directory(path),
        false => files::remove_file(path),
    };
    match removed {
        Ok(()) if options.has("v") => {
            outln!("removed {}{}", if is_directory { "directory " } else { "" }, quote_name(path))
        }
        Ok(()) => {}
        Err(error) => fail!("cannot remove {}: {}", quote_name(path), reason(error)),
    }
    removed.is_ok()
}

pub fn rmdir(arguments: &[String]) {
    let options = Options::parse(arguments, "p|parents v|verbose ignore-fail-on-non-empty");
    for operand in options.expect_operands(1, usize::MAX) {
        let mut path = operand.as_str();
        loop {
            if options.has("v") {
                outln!("rmdir: removing directory, {}", quote_name(path));
            }
            match files::remove_directory(path) {
                Ok(()) if options.has("p") && files::trim_slashes(path).contains('/') => {
                    path = files::parent(path)
                }
                Ok(()) => break,
                Err(errno::ENOTEMPTY) if options.has("ignore-fail-on-non-empty") => break,
                Err(error) => {
                    break fail!(
                        "failed to remove {}{}: {}",
                        if path == operand { "" } else { "directory " },
                        quote_name(path),
                        reason(error)
                    );
                }
            }
        }
    }
}

pub fn unlink(arguments: &[String]) {
    let options = Options::parse(arguments, "");
    let path = &options.expect_operands(1, 1)[0];
    if let Err(error) = files::remove_file(path) {
        fail!("cannot unlink {}: {}", quote_name(path), reason(error));
    }
}
