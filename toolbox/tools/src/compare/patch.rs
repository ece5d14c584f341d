//! `patch`, for unified and normal differences. There is no terminal, so a question gets its default answer.

use std::iter::Peekable;

use program::output::{self, Output};
use program::{Options, die, files, gap, input, out, outln, reason, report, shell_quote, text};

use super::layout::{first_and_count, print_lines};

const OPTIONS: &str = "p|strip= i|input= R|reverse N|forward s|silent|quiet dry-run b|backup o|output= d|directory= \
    f|force t|batch F|fuzz= E|remove-empty-files u|unified n|normal no-backup-if-mismatch backup-if-mismatch binary \
    r|reject-file= z|suffix= ! l|ignore-whitespace c|context e|ed D|ifdef= B|prefix= Y|basename-prefix= \
    V|version-control= g|get= T|set-time Z|set-utc v verbose posix merge? reject-format= read-only= follow-symlinks";

#[derive(Default)]
struct Hunk<'a> {
    /// How many lines precede it, in the old file and in the new.
    starts: [usize; 2],
    /// Each line with its mark: a space, `-` or `+`.
    lines: Vec<(u8, &'a [u8])>,
}

#[derive(Default)]
struct Patch<'a> {
    names: [String; 2],
    /// What follows each name: a tab and a time, or nothing.
    stamps: [String; 2],
    hunks: Vec<Hunk<'a>>,
}

impl<'a> Hunk<'a> {
    fn without(&self, mark: u8) -> Vec<&'a [u8]> {
        self.lines.iter().filter(|line| line.0 != mark).map(|line| line.1).collect()
    }

    fn reverse(&mut self) {
        self.starts.reverse();
        for (mark, _) in self.lines.iter_mut().filter(|line| line.0 != b' ') {
            *mark = if *mark == b'+' { b'-' } else { b'+' };
        }
    }

    /// Where the hunk fits, nearest to `guess`, if up to `fuzz` lines of context are ignored at each end.
    fn locate(&self, file: &[&[u8]], earliest: usize, guess: usize, fuzz: usize) -> Option<usize> {
        let (expected, is_context) = (self.without(b'+'), |line: &&(u8, &[u8])| line.0 == b' ');
        let (leading, trailing) = (
            self.lines.iter().take_while(is_context).count(),
            self.lines.iter().rev().take_while(is_context).count(),
        );
        if expected.is_empty() {
            return Some(guess.min(file.len()));
        } else if fuzz > leading.max(trailing) {
            return None;
        }
        // Less context at one end means that the hunk belongs at that end of the file.
        let [front, back] =
            [leading, trailing].map(|context| (fuzz + context).checked_sub(leading.max(trailing)));
        let compared = front.unwrap_or(0)..expected.len().saturating_sub(back.unwrap_or(0));
        let fits = |&at: &usize| {
            let is_anchored = (front.is_some() || self.starts[0] > 0 || at == 0)
                && (back.is_some() || at + expected.len() == file.len());
            is_anchored
                && at + leading >= earliest
                && compared.clone().all(|line| file.get(at + line) == Some(&expected[line]))
        };
        (0..=file.len().max(guess))
            .flat_map(|distance| [Some(guess + distance), guess.checked_sub(distance)])
            .flatten()
            .find(fits)
    }
}

/// Reads `first` or `first,second`.
fn numbers(written: &str) -> Option<(usize, Option<usize>)> {
    match written.split_once(',') {
        Some((first, second)) => Some((first.parse().ok()?, Some(second.parse().ok()?))),
        None => Some((written.parse().ok()?, None)),
    }
}

/// The first line and the length of each side of a hunk, and whether the hunk is unified.
fn hunk_header(line: &str) -> Option<([(usize, usize); 2], bool)> {
    if let Some(rest) = line.strip_prefix("@@ -") {
        let (old, new) = rest.split_once(" @@")?.0.split_once(" +")?;
        return Some((
            [numbers(old)?, numbers(new)?].map(|(first, count)| (first, count.unwrap_or(1))),
            true,
        ));
    }
    let (old, new) = line.trim_end().split_once(['a', 'c', 'd'])?;
    let side = |(first, last): (usize, Option<usize>), empty_by| {
        (first, if line.contains(empty_by) { 0 } else { (last.unwrap_or(first) + 1).saturating_sub(first) })
    };
    Some(([side(numbers(old)?, 'a'), side(numbers(new)?, 'd')], false))
}

fn read_hunk<'a>(
    lines: &mut Peekable<impl Iterator<Item = (&'a [u8], usize)>>,
    sides: [(usize, usize); 2],
    is_unified: bool,
) -> Hunk<'a> {
    let mut hunk = Hunk {
        starts: sides.map(|(first, count)| first.saturating_sub(usize::from(count > 0))),
        lines: Vec::new(),
    };
    let mut left = sides.map(|side| side.1);
    while left != [0, 0] {
        let Some((line, number)) = lines.next() else { gap("a patch that ends inside a hunk") };
        let (mark, mut content) = match (line, is_unified) {
            ([mark @ (b' ' | b'-' | b'+'), content @ ..], true) => (*mark, content),
            ([b'\n' | b'\t', ..], true) => (b' ', line),
            ([b'<', b' ', content @ ..], false) => (b'-', content),
            ([b'>', b' ', content @ ..], false) => (b'+', content),
            (b"---\n", false) => continue,
            _ => (b'?', line),
        };
        for (count, skipped_by) in left.iter_mut().zip(b"+-") {
            let rest = count.checked_sub(usize::from(mark != *skipped_by)).filter(|_| mark != b'?');
            *count = rest
                .unwrap_or_else(|| die!("**** malformed patch at line {number}: {}", text::from_bytes(line)));
        }
        if lines.next_if(|(next, _)| next.starts_with(b"\\")).is_some() {
            content = text::chomp(content, b'\n');
        }
        hunk.lines.push((mark, content));
    }
    hunk
}

fn parse(source: &[u8]) -> Vec<Patch<'_>> {
    let (mut patches, mut lines) = (vec![Patch::default()], text::lines(source, b'\n').zip(1..).peekable());
    while let Some((line, _)) = lines.next() {
        let line = text::from_bytes(line);
        let name = |rest: &str| {
            rest.split(if rest.contains('\t') { '\t' } else { ' ' })
                .next()
                .unwrap_or_default()
                .trim_end()
                .trim_matches('"')
                .to_owned()
        };
        let stamp = || line.find('\t').map_or("", |tab| line[tab..].trim_end()).to_owned();
        if [
            "***************",
            "rename from ",
            "copy from ",
            "old mode ",
            "new file mode 100755",
            "GIT binary",
        ]
        .iter()
        .any(|start| line.starts_with(start))
        {
            gap(&format!("a patch with the line {}", line.trim_end()));
        } else if let Some(rest) = line.strip_prefix("--- ") {
            patches.push(Patch {
                names: [name(rest), String::new()],
                stamps: [stamp(), String::new()],
                hunks: Vec::new(),
            });
        } else if let Some(patch) = patches.last_mut() {
            if let Some(rest) = line.strip_prefix("+++ ") {
                (patch.names[1], patch.stamps[1]) = (name(rest), stamp());
            }
            patch.hunks.extend(
                hunk_header(&line).map(|(sides, is_unified)| read_hunk(&mut lines, sides, is_unified)),
            );
        }
    }
    patches.retain(|patch| !patch.hunks.is_empty());
    patches
}

pub fn main(arguments: &[String]) {
    report::set_failure_status(2);
    let options = Options::parse(arguments, OPTIONS);
    if let Some(directory) = options.value("d") {
        files::enter(directory)
            .unwrap_or_else(|error| die!("**** Can't change to directory {directory} : {}", reason(error)));
    }
    let path = options.operands.get(1).map(String::as_str).or(options.value("i")).unwrap_or("-");
    let source = input::read(path)
        .unwrap_or_else(|error| die!("**** Can't open patch file {path} : {}", reason(error)));
    let patches = parse(&source);
    if patches.is_empty() && !source.is_empty() {
        die!("**** Only garbage was found in the patch input.");
    }
    patches.into_iter().for_each(|patch| Patcher::new(patch, &options).run());
}

struct Patcher<'a> {
    options: &'a Options,
    patch: Patch<'a>,
    path: String,
    is_reversed: bool,
}

fn hunks(count: usize) -> String {
    format!("{count} hunk{}", if count == 1 { "" } else { "s" })
}

impl<'a> Patcher<'a> {
    fn new(mut patch: Patch<'a>, options: &'a Options) -> Self {
        let strip = |name: &String| match options.value("p").and_then(|count| count.parse::<usize>().ok()) {
            _ if name == "/dev/null" => Some(name.clone()),
            Some(count) => name.splitn(count + 1, '/').nth(count).map(String::from),
            None => Some(files::base_name(name).to_owned()),
        };
        patch.names = patch.names.each_ref().map(|name| strip(name).unwrap_or_default());
        let mut patcher = Self { options, patch, path: String::new(), is_reversed: false };
        if options.has("R") {
            patcher.reverse();
        }
        let Patch { names, hunks, .. } = &patcher.patch;
        let named = || names.iter().filter(|name| !name.is_empty() && *name != "/dev/null");
        let existing = named()
            .filter(|name| files::exists(name))
            .min_by_key(|name| (name.matches('/').count(), name.len()));
        let created = named().next_back().filter(|_| hunks[0].without(b'+').is_empty());
        patcher.path = options
            .operands
            .first()
            .or(existing)
            .or(created)
            .cloned()
            .unwrap_or_else(|| gap("asking which file to patch"));
        patcher
    }

    fn reverse(&mut self) {
        self.is_reversed = !self.is_reversed;
        self.patch.names.reverse();
        self.patch.stamps.reverse();
        self.patch.hunks.iter_mut().for_each(Hunk::reverse);
    }

    fn max_fuzz(&self) -> usize {
        self.options.value("F").and_then(|fuzz| fuzz.parse().ok()).unwrap_or(2)
    }

    /// Whether the first hunk fits backwards sooner than forwards.
    fn looks_applied(&mut self, file: &[&[u8]]) -> bool {
        let (most, first) = (self.max_fuzz(), &mut self.patch.hunks[0]);
        let [forwards, backwards] = [(); 2].map(|()| {
            let fuzz = (0..=most).find(|&fuzz| first.locate(file, 0, first.starts[0], fuzz).is_some());
            first.reverse();
            fuzz.unwrap_or(usize::MAX)
        });
        backwards < forwards
    }

    fn run(mut self) {
        let (options, target) = (self.options, self.options.value("o").unwrap_or(&self.path).to_owned());
        let old = input::read(&self.path).unwrap_or_default();
        let file: Vec<_> = text::lines(&old, b'\n').collect();
        if target == "-" || (self.patch.names[0] == "/dev/null" && !old.is_empty()) {
            gap("patching to standard output, or creating a file that exists");
        } else if !options.has("s") {
            let source = if options.has("o") { format!(" (read from {})", self.path) } else { String::new() };
            outln!(
                "{} file {}{source}",
                if options.has("dry-run") { "checking" } else { "patching" },
                shell_quote(&target)
            );
        }
        let was_applied = !options.has("f") && self.looks_applied(&file);
        if was_applied {
            let (state, action) = if self.is_reversed {
                ("Unreversed", "Ignor")
            } else {
                ("Reversed (or previously applied)", "Assum")
            };
            out!("{state} patch detected!  ");
            if options.has("N") || !options.has("t") {
                outln!(
                    "{}Skipping patch.",
                    if options.has("N") {
                        String::new()
                    } else {
                        format!("{action}e -R? [n] \nApply anyway? [n] \n")
                    }
                );
                return self.reject(
                    &target,
                    &(0..self.patch.hunks.len()).map(|index| (index, 0)).collect::<Vec<_>>(),
                    "ignored",
                );
            }
            outln!("{action}ing -R.");
            self.reverse();
        }
        let (new, failed, is_exact) = self.apply(&file);
        if !options.has("dry-run") {
            let backs_up =
                options.has("b") || !((is_exact && !was_applied) || options.has("no-backup-if-mismatch o"));
            let backup = backs_up
                .then(|| files::write(&format!("{target}{}", options.value("z").unwrap_or(".orig")), &old));
            let _ = crate::files::create::make_directories(files::parent(&target), false);
            let is_absent =
                self.patch.names[1] == "/dev/null" || self.patch.stamps[1].starts_with("\t1970-01-01");
            let is_removed = new.is_empty() && (is_absent || options.has("E"));
            let written = backup.unwrap_or(Ok(())).and_then(|()| {
                if is_removed { files::remove_file(&target) } else { files::write(&target, &new) }
            });
            let written = written
                .and_then(|()| if options.has("o") { files::set_mode(&target, 0o600) } else { Ok(()) });
            written.unwrap_or_else(|error| die!("**** Can't create file {target} : {}", reason(error)));
        }
        if !failed.is_empty() {
            self.reject(&target, &failed, "FAILED");
        }
    }

    /// The new contents, each failed hunk with the growth before it, and whether all went exactly.
    fn apply(&self, file: &[&[u8]]) -> (Vec<u8>, Vec<(usize, isize)>, bool) {
        let (mut new, mut failed, mut is_exact) = (Vec::new(), Vec::new(), true);
        let (mut copied, mut offset, mut growth) = (0, 0, 0);
        let tell = |message: String| (!self.options.has("s")).then(|| outln!("{message}."));
        for (index, hunk) in self.patch.hunks.iter().enumerate() {
            let guess = hunk.starts[0].saturating_add_signed(offset);
            let Some((mut at, fuzz)) =
                (0..=self.max_fuzz()).find_map(|fuzz| Some((hunk.locate(file, copied, guess, fuzz)?, fuzz)))
            else {
                tell(format!("Hunk #{} FAILED at {}", index + 1, hunk.starts[0] as isize + 1 + growth));
                failed.push((index, growth));
                is_exact = false;
                continue;
            };
            offset = at as isize - hunk.starts[0] as isize;
            if offset != 0 || fuzz > 0 {
                let fuzzed = if fuzz > 0 { format!(" with fuzz {fuzz}") } else { String::new() };
                let moved = if offset != 0 {
                    format!(" (offset {offset} line{})", if offset == 1 { "" } else { "s" })
                } else {
                    String::new()
                };
                tell(format!("Hunk #{} succeeded at {}{fuzzed}{moved}", index + 1, at as isize + 1 + growth));
                is_exact = false;
            }
            for &(mark, line) in &hunk.lines {
                if mark != b' ' {
                    new.extend(file.iter().take(at).skip(copied).copied().flatten());
                    new.extend(if mark == b'+' { line } else { b"" });
                    (copied, growth) =
                        (at + usize::from(mark == b'-'), growth + if mark == b'+' { 1 } else { -1 });
                }
                at += usize::from(mark != b'+');
            }
        }
        new.extend(file.iter().skip(copied).copied().flatten());
        (new, failed, is_exact)
    }

    fn reject(&self, target: &str, rejected: &[(usize, isize)], fate: &str) {
        report::set_status(1);
        out!("{} out of {} {fate}", rejected.len(), hunks(self.patch.hunks.len()));
        let path = self.options.value("r").map_or(format!("{target}.rej"), String::from);
        if self.options.has("dry-run") || path == "-" {
            return out!("\n");
        }
        outln!(" -- saving rejects to file {}", shell_quote(&path));
        let stdout = output::redirect(
            Output::create(&path, false)
                .unwrap_or_else(|error| die!("**** Can't create file {path} : {}", reason(error))),
        );
        let Patch { names, stamps, .. } = &self.patch;
        outln!("--- {}{}\n+++ {}{}", names[0], stamps[0], names[1], stamps[1]);
        for &(index, growth) in rejected {
            let hunk = &self.patch.hunks[index];
            let [old, new] = [0, 1].map(|side| {
                let start = hunk.starts[side].saturating_add_signed(growth);
                first_and_count(&(start..start + hunk.without(b"+-"[side]).len()))
            });
            outln!("@@ -{old} +{new} @@");
            hunk.lines.iter().for_each(|&(mark, line)| print_lines(&text::from_bytes(&[mark]), &[line]));
        }
        output::redirect(stdout).close();
    }
}
