//! `du`.

use std::collections::HashSet;

use program::{Kind, Options, die, fail, files, glob, number, out, quote_name, reason, usage};

use super::allocated;

const OPTIONS: &str = "0|null a|all apparent-size B|block-size= b|bytes c|total D|H|dereference-args d|max-depth= \
    h|human-readable inodes k L|dereference l|count-links m P|no-dereference S|separate-dirs si s|summarize \
    t|threshold= exclude= x|one-file-system ! files0-from= time? time-style= X|exclude-from=";

/// A size in the unit that the last of the options `among` asks for, if one was given.
pub fn show_size(bytes: u64, options: &Options, among: &str) -> Option<String> {
    let unit = match options.last_of(among)? {
        "h" => return Some(number::human_size(bytes, 1024)),
        "si" => return Some(number::human_size(bytes, 1000)),
        "b" | "inodes" => "1",
        "k" => "1K",
        "m" => "1M",
        option => options.value(option)?,
    };
    let size = number::parse_size(unit)
        .filter(|&size| size > 0)
        .unwrap_or_else(|| die!("invalid --block-size argument '{unit}'"));
    Some(format!("{}{}", bytes.div_ceil(size), if unit.starts_with(char::is_alphabetic) { unit } else { "" }))
}

struct Usage<'a> {
    options: &'a Options,
    deepest: usize,
    threshold: u64,
    seen: HashSet<u64>,
}

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, OPTIONS);
    let depth = options.value("d").map(|depth| {
        depth.parse().unwrap_or_else(|_| usage!("invalid maximum depth {}", program::quote(depth)))
    });
    if options.has("s") && options.has("a") {
        usage!("cannot both summarize and show all entries");
    }
    let deepest = depth.unwrap_or(if options.has("s") { 0 } else { usize::MAX });
    let threshold = options
        .value("t")
        .map_or(0, |size| number::parse_size(size).unwrap_or_else(|| program::gap("this threshold")));
    let mut usage = Usage { options: &options, deepest, threshold, seen: HashSet::new() };
    let total = options.operands_or(".").into_iter().map(|path| usage.measure(path, 0)).sum();
    if options.has("c") {
        usage.print(total, "total");
    }
}

impl Usage<'_> {
    fn print(&self, bytes: u64, path: &str) {
        let size = show_size(bytes, self.options, "h si b k m B inodes")
            .unwrap_or_else(|| bytes.div_ceil(1024).to_string());
        out!("{size}\t{path}{}", if self.options.has("0") { '\0' } else { '\n' });
    }

    fn measure(&mut self, path: &str, depth: usize) -> u64 {
        let options = self.options;
        if options
            .values("exclude")
            .any(|pattern| glob::matches(pattern, path) || glob::matches(&format!("*/{pattern}"), path))
        {
            return 0;
        }
        let status = files::stat(path, options.has("L") || (depth == 0 && options.has("D")));
        let Ok(status) =
            status.inspect_err(|&error| fail!("cannot access {}: {}", quote_name(path), reason(error)))
        else {
            return 0;
        };
        if !self.seen.insert(status.inode) && !options.has("l") {
            return 0;
        }
        let mut total = match options.last_of("inodes").or(options.last_of("b apparent-size")) {
            Some("inodes") => 1,
            Some(_) => status.size,
            None => allocated(&status),
        };
        let (is_directory, mut in_directories) = (status.kind == Kind::Directory, 0);
        for (name, kind) in if is_directory { files::list(path).unwrap_or_default() } else { Vec::new() } {
            let size = self.measure(&files::join(path, &name), depth + 1);
            total += size;
            in_directories += if kind == Kind::Directory && options.has("S") { size } else { 0 };
        }
        if depth <= self.deepest
            && (is_directory || depth == 0 || options.has("a"))
            && total >= self.threshold
        {
            self.print(total - in_directories, path);
        }
        total
    }
}
