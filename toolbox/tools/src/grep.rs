//! `grep`, `egrep`, `fgrep` and `rgrep`.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};
use program::pattern::{Flags, Pattern, Syntax};
use program::{
    Input, Kind, Options, die, errno, exit, files, gap, glob, input, out, output, reason, report, text, warn,
};

const OPTIONS: &str = "E|extended-regexp F|fixed-strings G|basic-regexp P|perl-regexp e|regexp= f|file= \
    i|y|ignore-case no-ignore-case w|word-regexp x|line-regexp z|null-data s|no-messages v|invert-match \
    m|max-count= b|byte-offset n|line-number line-buffered H|with-filename h|no-filename label= o|only-matching \
    q|quiet|silent binary-files= a|text I d|directories= D|devices= r|recursive R|dereference-recursive include= \
    exclude= exclude-dir= L|files-without-match l|files-with-matches c|count Z|null B|before-context= \
    A|after-context= C|context= group-separator= no-group-separator color|colour? U|binary 0 1 2 3 4 5 6 7 8 9 V \
    ! T|initial-tab exclude-from= u|unix-byte-offsets";

enum Matcher {
    Pattern(Box<Pattern>),
    /// `-x` with a list of plain lines, which may be very long.
    Lines(HashSet<Vec<u8>, foldhash::fast::FixedState>),
}

#[derive(Clone, Copy, PartialEq)]
enum Show {
    Lines,
    Matches,
    Count,
    MatchingFiles,
    OtherFiles,
    Nothing,
}

struct Grep<'a> {
    options: &'a Options,
    matcher: Matcher,
    show: Show,
    end: u8,
    inverted: bool,
    most: u64,
    before: usize,
    after: usize,
    has_context: bool,
    with_names: bool,
    with_numbers: bool,
    with_offsets: bool,
    null_after_name: bool,
    binary_as_text: bool,
    skips_binary: bool,
    has_printed: bool,
    has_selected: bool,
    has_failed: bool,
}

/// Where a line is in its file.
#[derive(Clone, Copy, Default)]
struct Position {
    number: u64,
    offset: u64,
}

/// The progress through one file.
#[derive(Default)]
struct Scan<'a> {
    name: &'a str,
    next: Position,
    selected: u64,
    last_printed: Option<u64>,
    recent: VecDeque<(Position, Vec<u8>)>,
    after_left: usize,
    is_binary: bool,
    has_hidden_match: bool,
}

pub fn main(arguments: &[String]) {
    report::set_failure_status(2);
    let implied = match report::invoked_as() {
        "egrep" => Some("-E"),
        "fgrep" => Some("-F"),
        "rgrep" => Some("-r"),
        _ => None,
    };
    let arguments: Vec<String> =
        implied.map(String::from).into_iter().chain(arguments.iter().cloned()).collect();
    let mut options = Options::parse(&arguments, OPTIONS);
    if options.has("V") {
        program::options::print_version();
    } else if options.value("color").is_some_and(|when| ["always", "yes", "force"].contains(&when)) {
        gap("coloured output");
    }
    let matcher = matcher(&mut options);
    let mut grep = Grep::new(&options, matcher);
    let is_recursive = options.has("r R") || options.value("d") == Some("recurse");
    if is_recursive && options.operands.is_empty() {
        grep.search_directory(".", true);
    } else {
        for path in options.operands_or("-") {
            if is_recursive && files::is_directory(path) {
                grep.visit(path, Kind::Directory);
            } else if path == "-" || grep.includes(path) {
                grep.search_file(path);
            }
        }
    }
    exit(if grep.has_failed { 2 } else { i32::from(!grep.has_selected) })
}

fn matcher(options: &mut Options) -> Matcher {
    let mut list = Vec::new();
    for (name, value) in &options.given {
        if *name == "e" {
            list.extend(text::to_bytes(value).iter().chain(b"\n"));
        } else if *name == "f" {
            list.extend(input::read(value).unwrap_or_else(|error| die!("{value}: {}", reason(error))));
            list.extend(list.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
        }
    }
    if !options.has("e f") {
        if options.operands.is_empty() {
            output::to_stderr(
                "Usage: grep [OPTION]... PATTERNS [FILE]...\nTry 'grep --help' for more information.\n",
            );
            exit(2);
        }
        list.extend(text::to_bytes(&options.operands.remove(0)).iter().chain(b"\n"));
    }
    if ["E", "F", "G", "P"].into_iter().filter(|syntax| options.has(syntax)).count() > 1 {
        die!("conflicting matchers specified");
    }
    let syntax = match options.last_of("E F P") {
        Some("E") => Syntax::Extended,
        Some("F") => Syntax::Fixed,
        Some(_) => Syntax::Perl,
        None => Syntax::Basic,
    };
    let (whole_word, whole_line, within_lines) = (options.has("w"), options.has("x"), !options.has("z"));
    let ignore_case = options.last_of("i no-ignore-case") == Some("i");
    let sources: Vec<&[u8]> = text::lines(&list, b'\n').map(|line| text::chomp(line, b'\n')).collect();
    let is_plain = syntax == Syntax::Fixed || !list.iter().any(|byte| br"\.*[^$+?(){|".contains(byte));
    if whole_line && is_plain && !ignore_case {
        return Matcher::Lines(sources.into_iter().map(Vec::from).collect());
    }
    let flags = Flags {
        syntax,
        ignore_case,
        multi_line: within_lines,
        within_lines,
        whole_word,
        whole_line,
        strict: false,
    };
    Matcher::Pattern(Box::new(Pattern::any_of(&sources, flags).unwrap_or_else(|message| die!("{message}"))))
}

impl<'a> Grep<'a> {
    fn new(options: &'a Options, matcher: Matcher) -> Self {
        let length =
            |value: &str| value.parse().unwrap_or_else(|_| die!("{value}: invalid context length argument"));
        let digits: String =
            options.given.iter().map(|given| given.0).filter(|name| name.parse::<u8>().is_ok()).collect();
        let around = options.value("C").or(Some(&*digits).filter(|digits| !digits.is_empty()));
        let [before, after] = ["B", "A"].map(|side| options.value(side).or(around).map(length));
        let most = options
            .value("m")
            .map_or(-1, |most| most.parse::<i64>().unwrap_or_else(|_| die!("invalid max count")));
        let show = match options
            .last_of("q")
            .or(options.last_of("l L"))
            .or(options.last_of("c"))
            .or(options.last_of("o"))
        {
            Some("q") => Show::Nothing,
            Some("l") => Show::MatchingFiles,
            Some("L") => Show::OtherFiles,
            Some("c") => Show::Count,
            Some(_) => Show::Matches,
            None => Show::Lines,
        };
        Self {
            options,
            matcher,
            show,
            end: options.line_end(),
            inverted: options.has("v"),
            most: most as u64,
            before: before.unwrap_or(0),
            after: after.unwrap_or(0),
            has_context: before.or(after).is_some(),
            with_names: options.last_of("H h").map_or(options.operands.len() > 1, |last| last == "H"),
            with_numbers: options.has("n"),
            with_offsets: options.has("b"),
            null_after_name: options.has("Z"),
            binary_as_text: options.has("a") || options.value("binary-files") == Some("text"),
            skips_binary: options.has("I") || options.value("binary-files") == Some("without-match"),
            has_printed: false,
            has_selected: false,
            has_failed: false,
        }
    }

    /// The last `--include` or `--exclude` that matches decides. If none does, the first one is inverted.
    fn includes(&self, path: &str) -> bool {
        let mut rules = self.options.given.iter().filter(|(name, _)| ["include", "exclude"].contains(name));
        let matching = rules
            .clone()
            .rfind(|(_, glob)| glob::matches(glob, files::base_name(path)) || glob::matches(glob, path));
        matching
            .map_or_else(|| rules.next().is_none_or(|first| first.0 == "exclude"), |rule| rule.0 == "include")
    }

    fn visit(&mut self, path: &str, kind: Kind) {
        let is_excluded = |glob| glob::matches(files::trim_slashes(glob), files::base_name(path));
        match kind {
            Kind::Directory if !self.options.values("exclude-dir").any(is_excluded) => {
                self.search_directory(path, false)
            }
            Kind::File if self.includes(path) => self.search_file(path),
            Kind::Link if self.options.has("R") => {
                self.visit(path, if files::is_directory(path) { Kind::Directory } else { Kind::File })
            }
            _ => {}
        }
    }

    fn search_directory(&mut self, path: &str, is_implied: bool) {
        self.with_names = self.options.last_of("H h") != Some("h");
        match files::list(path) {
            Ok(entries) => {
                for (name, kind) in entries {
                    self.visit(&if is_implied { name } else { files::join(path, &name) }, kind);
                }
            }
            Err(error) => self.report(path, error),
        }
    }

    fn report(&mut self, path: &str, error: program::Errno) {
        self.has_failed = true;
        if !self.options.has("s") {
            warn!("{path}: {}", reason(error));
        }
    }

    fn search_file(&mut self, path: &str) {
        let name = if path == "-" { self.options.value("label").unwrap_or("(standard input)") } else { path };
        let mut scan = Scan { name, next: Position { number: 1, offset: 0 }, ..Scan::default() };
        match Input::open(path) {
            Ok(mut input) => {
                while let Some(block) = input.lines(self.end) {
                    if self.scan_block(block, &mut scan).is_none() {
                        break;
                    }
                }
            }
            Err(errno::EISDIR) if self.options.value("d") == Some("skip") => return,
            Err(error @ errno::EISDIR) => self.report(path, error),
            Err(error) => return self.report(path, error),
        }
        self.has_selected |= scan.selected > 0;
        let name_end = if self.null_after_name { '\0' } else { '\n' };
        match self.show {
            Show::Nothing if scan.selected > 0 => exit(0),
            Show::MatchingFiles if scan.selected > 0 => out!("{name}{name_end}"),
            Show::OtherFiles if scan.selected == 0 => out!("{name}{name_end}"),
            Show::Count if self.with_names => {
                out!("{name}{}{}\n", if self.null_after_name { '\0' } else { ':' }, scan.selected)
            }
            Show::Count => out!("{}\n", scan.selected),
            _ if scan.has_hidden_match && !self.skips_binary => warn!("{name}: binary file matches"),
            _ => {}
        }
    }

    /// The lines of `block` that the patterns match.
    fn matching_lines(&self, block: &[u8]) -> Vec<Range<usize>> {
        let line_end = |from: usize| memchr(self.end, &block[from..]).map_or(block.len(), |at| from + at + 1);
        let (mut found, mut from) = (Vec::new(), 0);
        let search = match &self.matcher {
            Matcher::Pattern(pattern) if self.end == b'\n' => {
                Some(pattern.search(block)).filter(|search| !search.backtracks())
            }
            _ => None,
        };
        while from < block.len() {
            let line = match &search {
                Some(search) => {
                    let Some(at) = search.first_end(from) else { break };
                    memrchr(self.end, &block[from..at]).map_or(from, |end| from + end + 1)..line_end(at)
                }
                None => from..line_end(from),
            };
            let content = text::chomp(&block[line.clone()], self.end);
            let matches = match &self.matcher {
                _ if search.is_some() => !line.is_empty(),
                Matcher::Pattern(pattern) => pattern.is_match(content),
                Matcher::Lines(lines) => lines.contains(content),
            };
            from = line.end;
            found.extend(matches.then_some(line));
        }
        found
    }

    /// None once the rest of the file does not matter.
    fn scan_block(&mut self, block: &[u8], scan: &mut Scan) -> Option<()> {
        scan.is_binary |= !self.binary_as_text && self.end != 0 && memchr(0, block).is_some();
        if scan.is_binary && self.skips_binary {
            return None;
        }
        let mut done = 0;
        for line in self.matching_lines(block) {
            self.take_lines(&block[done..line.start], self.inverted, scan)?;
            done = line.end;
            self.take_lines(&block[line], !self.inverted, scan)?;
        }
        self.take_lines(&block[done..], self.inverted, scan)
    }

    fn take_lines(&mut self, lines: &[u8], selected: bool, scan: &mut Scan) -> Option<()> {
        if !selected && !self.has_context {
            scan.next.number +=
                if self.with_numbers { memchr_iter(self.end, lines).count() as u64 } else { 0 };
            scan.next.offset += lines.len() as u64;
            return Some(());
        }
        let prints = matches!(self.show, Show::Lines | Show::Matches);
        for line in text::lines(lines, self.end) {
            let position = scan.next;
            scan.next = Position { number: position.number + 1, offset: position.offset + line.len() as u64 };
            if selected && scan.selected < self.most {
                scan.selected += 1;
                if prints && !scan.is_binary {
                    while let Some((position, line)) = scan.recent.pop_front() {
                        self.print(&line, position, false, scan);
                    }
                    self.print(line, position, true, scan);
                    scan.after_left = self.after;
                } else if self.show != Show::Count {
                    scan.has_hidden_match = prints;
                    return None;
                }
            } else if scan.after_left > 0 {
                scan.after_left -= 1;
                self.print(line, position, false, scan);
            } else if self.before > 0 {
                scan.recent.push_back((position, line.to_vec()));
                if scan.recent.len() > self.before {
                    scan.recent.pop_front();
                }
            }
            if scan.selected == self.most && scan.after_left == 0 {
                return None;
            }
        }
        Some(())
    }

    fn print(&mut self, line: &[u8], position: Position, selected: bool, scan: &mut Scan) {
        let is_apart = self.has_printed && scan.last_printed != Some(position.number - 1);
        if self.has_context && is_apart && !self.options.has("no-group-separator") {
            out!("{}\n", self.options.value("group-separator").unwrap_or("--"));
        }
        (self.has_printed, scan.last_printed) = (true, Some(position.number));
        let (line, mark) = (text::chomp(line, self.end), if selected { b':' } else { b'-' });
        match &self.matcher {
            _ if self.show == Show::Matches && selected == self.inverted => {}
            Matcher::Pattern(pattern) if self.show == Show::Matches => {
                let (search, mut from) = (pattern.search(line), 0);
                while let Some(found) = search.find_text(from) {
                    from = found.end;
                    let offset = position.offset + found.start as u64;
                    self.print_piece(&line[found], Position { offset, ..position }, mark, scan);
                }
            }
            _ => self.print_piece(line, position, mark, scan),
        }
    }

    fn print_piece(&self, piece: &[u8], position: Position, mark: u8, scan: &mut Scan) {
        if !self.binary_as_text
            && !piece.is_ascii()
            && text::is_utf8_locale()
            && str::from_utf8(piece).is_err()
        {
            scan.has_hidden_match = true;
            return;
        }
        if self.with_names {
            output::line(&text::to_bytes(scan.name), if self.null_after_name { 0 } else { mark });
        }
        for (is_enabled, number) in
            [(self.with_numbers, position.number), (self.with_offsets, position.offset)]
        {
            if is_enabled {
                output::line(number.to_string().as_bytes(), mark);
            }
        }
        output::line(piece, self.end);
    }
}
