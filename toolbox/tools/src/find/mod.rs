//! GNU `find`. A directory's entries are visited in byte order.

mod expression;
mod format;

use std::cell::OnceCell;

use program::{
    Errno, Kind, Status, errno, fail, files, glob, output, process, quote, reason, report, text, warn,
};

use crate::files::mode;
use crate::processes::xargs::LINE_BYTES;
use expression::{Exec, Expression, Settings};

/// The file being looked at.
struct Visit<'a> {
    path: &'a str,
    root: &'a str,
    depth: usize,
    kind: Kind,
    follows: bool,
    /// Most searches need only names and kinds, which come with the listing.
    status: OnceCell<Option<Status>>,
    is_pruned: bool,
}

impl Visit<'_> {
    fn status(&self) -> Option<&Status> {
        self.status
            .get_or_init(|| {
                stat(self.path, self.follows).inspect_err(|&error| report_failure(self.path, error)).ok()
            })
            .as_ref()
    }
}

fn stat(path: &str, follows: bool) -> Result<Status, Errno> {
    files::stat(path, follows).or_else(|error| if follows { files::stat(path, false) } else { Err(error) })
}

fn report_failure(path: &str, error: Errno) {
    fail!("{}: {}", quote(path), reason(error));
}

struct Finder<'a> {
    expression: &'a Expression,
    settings: Settings,
    /// The directories above, by inode, when links are followed.
    ancestors: Vec<(u64, String)>,
    has_quit: bool,
}

pub fn main(arguments: &[String]) {
    let links =
        arguments.iter().take_while(|argument| ["-H", "-L", "-P", "--"].contains(&argument.as_str())).count();
    let (links, rest) = arguments.split_at(links);
    let is_path = |argument: &&String| {
        !(argument.len() > 1 && argument.starts_with('-') || *argument == "(" || *argument == "!")
    };
    let (roots, words) = rest.split_at(rest.iter().take_while(is_path).count());
    let (expression, mut settings) = expression::parse(words);
    settings.follows |= links.last().is_some_and(|last| last == "-L");
    let follows = settings.follows || links.last().is_some_and(|last| last == "-H");
    let mut finder = Finder { expression: &expression, settings, ancestors: Vec::new(), has_quit: false };
    for root in roots.iter().map(String::as_str).chain(roots.is_empty().then_some(".")) {
        match stat(root, follows) {
            Ok(status) => finder.walk(Visit {
                path: root,
                root,
                depth: 0,
                kind: status.kind,
                follows,
                status: Some(status).into(),
                is_pruned: false,
            }),
            Err(error) => report_failure(root, error),
        }
    }
    finder.settings.batches.iter().for_each(|exec| run_batch(exec));
    finder.settings.outputs.iter_mut().for_each(|(_, file)| file.flush());
}

impl Finder<'_> {
    fn walk(&mut self, mut visit: Visit) {
        let directory =
            (visit.kind == Kind::Directory && self.settings.follows).then(|| visit.status()).flatten();
        let inode = directory.map(|status| status.inode);
        if let Some((_, ancestor)) = self.ancestors.iter().find(|ancestor| Some(ancestor.0) == inode) {
            return fail!(
                "File system loop detected; {} is part of the same file system loop as {}.",
                quote(visit.path),
                quote(ancestor)
            );
        }
        if !self.settings.is_depth_first {
            self.apply(&mut visit);
        }
        if visit.kind == Kind::Directory
            && !visit.is_pruned
            && visit.depth < self.settings.max_depth
            && !self.has_quit
        {
            self.ancestors.extend(inode.map(|inode| (inode, visit.path.to_owned())));
            let follows = self.settings.follows;
            for (name, kind) in files::list(visit.path)
                .inspect_err(|&error| report_failure(visit.path, error))
                .unwrap_or_default()
            {
                let path = files::join(visit.path, &name);
                let kind = if follows && kind == Kind::Link {
                    stat(&path, true).map_or(kind, |status| status.kind)
                } else {
                    kind
                };
                self.walk(Visit {
                    path: &path,
                    depth: visit.depth + 1,
                    kind,
                    follows,
                    status: OnceCell::new(),
                    ..visit
                });
            }
            self.ancestors.pop();
        }
        if self.settings.is_depth_first {
            self.apply(&mut visit);
        }
    }

    fn apply(&mut self, visit: &mut Visit) {
        if visit.depth >= self.settings.min_depth {
            self.test(self.expression, visit);
        }
    }

    fn test(&mut self, expression: &Expression, visit: &mut Visit) -> bool {
        let path = visit.path;
        match expression {
            _ if self.has_quit => return false,
            Expression::Constant(value) => return *value,
            Expression::Not(operand) => return !self.test(operand, visit),
            Expression::All(operands) => return operands.iter().all(|operand| self.test(operand, visit)),
            Expression::Any(operands) => return operands.iter().any(|operand| self.test(operand, visit)),
            Expression::Each(operands) => {
                return operands.iter().map(|operand| self.test(operand, visit)).fold(true, |_, last| last);
            }
            Expression::Glob { subject, pattern, ignores_case } => {
                let matches = |name: String| {
                    glob::matches(pattern, &if *ignores_case { name.to_lowercase() } else { name })
                };
                return subject(path).is_some_and(matches);
            }
            Expression::Regex(pattern) => return pattern.is_match(&text::to_bytes(path)),
            Expression::Kind(letters) => return letters.contains(mode::kind_letter(visit.kind)),
            Expression::TargetKind(letters) => {
                return stat(path, !visit.follows)
                    .is_ok_and(|status| letters.contains(mode::kind_letter(status.kind)));
            }
            Expression::Status(test) => return visit.status().is_some_and(test),
            Expression::Empty if visit.kind == Kind::Directory => {
                return files::list(path).is_ok_and(|entries| entries.is_empty());
            }
            Expression::Empty => {
                return visit.kind == Kind::File && visit.status().is_some_and(|status| status.size == 0);
            }
            Expression::Exec(exec) => return execute(exec, path),
            Expression::Delete if path == "." => {}
            Expression::Delete => {
                let removed = if visit.kind == Kind::Directory {
                    files::remove_directory(path)
                } else {
                    files::remove_file(path)
                };
                return removed
                    .inspect_err(|&error| fail!("cannot delete {}: {}", quote(path), reason(error)))
                    .is_ok();
            }
            Expression::Print(format, file) => {
                let line = format::expand(format, visit);
                match file {
                    Some(file) => self.settings.outputs[*file].1.bytes(&line),
                    None => output::bytes(&line),
                }
            }
            Expression::Prune => visit.is_pruned = true,
            Expression::Quit => self.has_quit = true,
        }
        true
    }
}

fn run(words: &[String], directory: Option<&str>) -> bool {
    let mut command = process::command(words);
    if let Some(directory) = directory {
        command.cwd =
            text::to_bytes(&files::resolve(directory, files::Existing::None, true).unwrap_or_default())
                .into_owned();
    }
    match process::run(&command) {
        Ok(141) => warn!("{} terminated by signal 13", quote(&words[0])),
        Ok(status) => return status == 0,
        Err(error) => warn!(
            "{}: {}",
            quote(&words[0]),
            reason(if error == errno::ENOTDIR { errno::ENOENT } else { error })
        ),
    }
    false
}

fn run_batch(exec: &Exec) {
    let Some(batch) = exec.batch.as_ref().map(|batch| batch.take()).filter(|batch| !batch.paths.is_empty())
    else {
        return;
    };
    if !run(&[&exec.words[..], &batch.paths].concat(), batch.directory.as_deref()) {
        report::set_status(1);
    }
}

fn execute(exec: &Exec, path: &str) -> bool {
    let directory = exec.in_directory.then(|| files::parent(path));
    let path = if exec.in_directory { format!("./{}", files::base_name(path)) } else { path.to_owned() };
    let Some(batch) = &exec.batch else {
        return run(&exec.words.iter().map(|word| word.replace("{}", &path)).collect::<Vec<_>>(), directory);
    };
    let fixed: usize = exec.words.iter().map(|word| word.len() + 1).sum();
    if fixed + batch.borrow().bytes + path.len() >= LINE_BYTES
        || batch.borrow().directory.as_deref() != directory
    {
        run_batch(exec);
    }
    let mut batch = batch.borrow_mut();
    (batch.bytes, batch.directory) = (batch.bytes + path.len() + 1, directory.map(String::from));
    batch.paths.push(path);
    true
}
