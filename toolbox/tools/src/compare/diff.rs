//! `diff`.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use program::pattern::{Flags, Pattern};
use program::{
    Errno, Kind, Options, Status, die, errno, fail, files, glob, input, outln, reason, report, text, time,
    usage,
};

use super::edits::{Change, changes};
use super::layout::Files;

const OPTIONS: &str = "a|text b|ignore-space-change B|ignore-blank-lines c C= context? d|minimal i|ignore-case \
    I|ignore-matching-lines= L|label= N|new-file q|brief r|recursive s|report-identical-files u U= unified? \
    w|ignore-all-space W|width= x|exclude= y|side-by-side Z|ignore-trailing-space normal strip-trailing-cr \
    suppress-common-lines color? H|speed-large-files ! D|ifdef= e|ed E|ignore-tab-expansion f F|show-function-line= \
    l|paginate n|rcs p|show-c-function P|unidirectional-new-file S|starting-file= t|expand-tabs T|initial-tab v \
    X|exclude-from= left-column from-file= to-file= no-dereference tabsize= suppress-blank-empty horizon-lines= \
    line-format= old-line-format= new-line-format= unchanged-line-format= old-group-format= new-group-format= \
    changed-group-format= unchanged-group-format= ignore-file-name-case no-ignore-file-name-case palette= 0 1 2 3 4 5 6 7 8 9";
/// How much of a file is searched for the NUL that makes it binary.
const SNIFFED: usize = 4096;

struct Differ<'a> {
    options: &'a Options,
    /// One of `c`, `u` and `y`, or none for the normal format.
    format: Option<char>,
    context: usize,
    ignored: Option<Pattern>,
    /// The options as typed, which head each pair of files in a directory.
    switches: String,
}

pub fn main(arguments: &[String]) {
    report::set_failure_status(2);
    let options = Options::parse(arguments, OPTIONS);
    if options.value("color") == Some("always") {
        program::gap("coloured output");
    }
    let (old, new) = match &options.operands[..] {
        [old, new] => (old, new),
        [_, _, extra, ..] => usage!("extra operand '{extra}'"),
        _ => usage!("missing operand after '{}'", arguments.last().map_or("diff", String::as_str)),
    };
    let format =
        options.last_of("c C context u U unified y").and_then(|name| name.to_lowercase().chars().next());
    let length = options.value("C context U unified").filter(|length| !length.is_empty());
    let length = length
        .map_or(3, |length| length.parse().unwrap_or_else(|_| usage!("invalid context length '{length}'")));
    let sources: Vec<_> = options.values("I").map(str::as_bytes).collect();
    let ignored = options
        .has("I")
        .then(|| Pattern::any_of(&sources, Flags::default()).unwrap_or_else(|message| die!("{message}")));
    let switches = arguments
        .iter()
        .filter(|word| *word != old && *word != new)
        .map(|word| format!(" {}", program::shell_quote(word)))
        .collect();
    let differ = Differ {
        options: &options,
        format,
        context: if matches!(format, Some('c' | 'u')) { length } else { 0 },
        ignored,
        switches,
    };
    match [old, new].map(|path| files::is_directory(path)) {
        [true, false] if files::exists(new) => {
            differ.compare(&files::join(old, files::base_name(new)), new, false)
        }
        [false, true] if files::exists(old) => {
            differ.compare(old, &files::join(new, files::base_name(old)), false)
        }
        _ => differ.compare(old, new, false),
    }
}

fn found_difference() {
    report::set_status(report::status().max(1));
}

impl Differ<'_> {
    fn compare(&self, old: &str, new: &str, is_inside: bool) {
        let paths = [old, new];
        let mut found =
            paths.map(|path| if path == "-" { system::stat_fd(0) } else { files::stat(path, true) });
        let mut is_absent = [false; 2];
        for side in 0..2 {
            match (found[side], found[1 - side]) {
                (Err(errno::ENOENT), Ok(other)) if self.options.has("N") => {
                    (found[side], is_absent[side]) = (Ok(Status { modified_ns: 0, ..other }), true)
                }
                (Err(error), _) => fail!("{}: {}", paths[side], reason(error)),
                _ => {}
            }
        }
        let [Ok(old_status), Ok(new_status)] = found else { return };
        let read = |side: usize| -> Result<Vec<u8>, Errno> {
            if is_absent[side] { Ok(Vec::new()) } else { input::read(paths[side]) }
        };
        match [old_status, new_status].map(|status| status.kind == Kind::Directory) {
            [true, true] if is_inside && !self.options.has("r") => {
                outln!("Common subdirectories: {old} and {new}")
            }
            [true, true] => self.compare_directories(old, new),
            [false, false] => match [read(0), read(1)] {
                [Ok(old), Ok(new)] => {
                    self.compare_files(paths, [&old, &new], [old_status, new_status], is_inside)
                }
                [Err(error), _] => fail!("{old}: {}", reason(error)),
                [_, Err(error)] => fail!("{new}: {}", reason(error)),
            },
            _ => {
                let [old_kind, new_kind] = [&old_status, &new_status].map(crate::files::stat::kind_name);
                outln!("File {old} is a {old_kind} while file {new} is a {new_kind}");
                found_difference();
            }
        }
    }

    fn compare_directories(&self, old: &str, new: &str) {
        let names = |directory| {
            files::list(directory)
                .unwrap_or_default()
                .into_iter()
                .map(|entry| entry.0)
                .collect::<BTreeSet<_>>()
        };
        let (old_names, new_names) = (names(old), names(new));
        for name in old_names
            .union(&new_names)
            .filter(|name| !self.options.values("x").any(|pattern| glob::matches(pattern, name)))
        {
            if old_names.contains(name) == new_names.contains(name) || self.options.has("N") {
                self.compare(&files::join(old, name), &files::join(new, name), true);
            } else {
                outln!("Only in {}: {name}", if old_names.contains(name) { old } else { new });
                found_difference();
            }
        }
    }

    /// Numbers the lines, so that those which count as equal get the same number.
    fn classify<'a>(&self, files: &Files<'a>) -> [Vec<u32>; 2] {
        let (spacing, folds_case) =
            (["w", "b", "Z"].into_iter().find(|name| self.options.has(name)), self.options.has("i"));
        let essence = |line: &'a [u8]| {
            let trimmed = line.trim_ascii_end();
            let spaced = match spacing {
                None => Cow::Borrowed(line),
                Some("Z") => Cow::Borrowed(trimmed),
                Some("w") => trimmed.iter().copied().filter(|&byte| !text::is_space(byte)).collect(),
                Some(_) => {
                    let runs =
                        trimmed.chunk_by(|&left, &right| text::is_space(left) && text::is_space(right));
                    runs.map(|run| if text::is_space(run[0]) { b' ' } else { run[0] }).collect()
                }
            };
            if folds_case { spaced.to_ascii_lowercase().into() } else { spaced }
        };
        let mut numbers =
            HashMap::with_capacity_and_hasher(files.old.len(), foldhash::fast::FixedState::default());
        [&files.old, &files.new].map(|lines| {
            let number = |line: &&'a [u8]| {
                let next = numbers.len() as u32;
                *numbers.entry(essence(line)).or_insert(next)
            };
            lines.iter().map(number).collect()
        })
    }

    fn matters(&self, change: &Change, files: &Files) -> bool {
        let is_ignored = |line: &&[u8]| {
            let line = text::chomp(line, b'\n');
            let is_blank = line.is_empty() || (line.trim_ascii().is_empty() && self.options.has("w b Z"));
            (is_blank && self.options.has("B"))
                || self.ignored.as_ref().is_some_and(|pattern| pattern.is_match(line))
        };
        !files.old[change.old.clone()].iter().chain(&files.new[change.new.clone()]).all(is_ignored)
    }

    fn compare_files(&self, paths: [&str; 2], contents: [&[u8]; 2], statuses: [Status; 2], is_inside: bool) {
        let options = self.options;
        let labels = [0, 1].map(|side| options.values("L").nth(side));
        let [old, new] = [0, 1].map(|side| labels[side].unwrap_or(paths[side]));
        let is_binary =
            !options.has("a") && contents.iter().any(|bytes| bytes[..bytes.len().min(SNIFFED)].contains(&0));
        let is_same = contents[0] == contents[1];
        if !is_same && (is_binary || (options.has("q") && !options.has("b B i I w Z strip-trailing-cr"))) {
            outln!("{} {old} and {new} differ", if options.has("q") { "Files" } else { "Binary files" });
            return found_difference();
        }
        let contents = contents.map(|bytes| match options.has("strip-trailing-cr") {
            _ if is_same && self.format != Some('y') => Cow::Borrowed(&[][..]),
            true => text::to_bytes(&text::from_bytes(bytes).replace("\r\n", "\n")).into_owned().into(),
            false => Cow::Borrowed(bytes),
        });
        let files = Files {
            old: text::lines(&contents[0], b'\n').collect(),
            new: text::lines(&contents[1], b'\n').collect(),
        };
        let [old_lines, new_lines] = self.classify(&files);
        let changes = changes(&old_lines, &new_lines, self.context);
        let hunks = changes.chunk_by(|before, after| after.old.start - before.old.end <= 2 * self.context);
        let hunks: Vec<_> =
            hunks.filter(|hunk| hunk.iter().any(|change| self.matters(change, &files))).collect();
        if !hunks.is_empty() {
            found_difference();
            if options.has("q") {
                return outln!("Files {old} and {new} differ");
            } else if is_inside {
                outln!("diff{} {} {}", self.switches, quoted(old), quoted(new));
            }
            let marks = match self.format {
                Some('u') => &["---", "+++"][..],
                Some('c') => &["***", "---"],
                _ => &[],
            };
            for (side, mark) in marks.iter().enumerate() {
                outln!(
                    "{mark} {}",
                    labels[side].map_or_else(|| self.heading(paths[side], &statuses[side]), String::from)
                );
            }
        }
        match self.format {
            Some('u') => hunks.iter().for_each(|hunk| files.unified(hunk, self.context)),
            Some('c') => hunks.iter().for_each(|hunk| files.context(hunk, self.context)),
            Some(_) => {
                let width = options
                    .value("W")
                    .map_or(130, |width| width.parse().unwrap_or_else(|_| usage!("invalid width '{width}'")));
                files.side_by_side(&changes, width, !options.has("suppress-common-lines"));
            }
            None => hunks.iter().for_each(|hunk| files.normal(&hunk[0])),
        }
        if hunks.is_empty() && options.has("s") {
            outln!("Files {old} and {new} are identical");
        }
    }

    fn heading(&self, path: &str, status: &Status) -> String {
        let moment = if status.kind == Kind::Pipe { time::now_ns() } else { status.modified_ns };
        let stamp = if self.format == Some('c') && !text::is_utf8_locale() {
            time::format(&time::local(moment), "%a %b %e %T %Y")
        } else {
            time::full(moment)
        };
        format!("{}\t{stamp}", quoted(path))
    }
}

fn quoted(path: &str) -> String {
    let escaped = report::c_escaped(path, "\"");
    if escaped != path || path.contains(' ') { format!("\"{escaped}\"") } else { escaped }
}
