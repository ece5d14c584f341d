//! `ls`, as it prints when its output is not a terminal.

use std::cmp::Ordering;

use program::{
    Kind, Options, Status, errno, fail, files, gap, glob, number, out, outln, quote_name, reason, report,
    text, time,
};

use super::{USER, USER_ID, allocated, mode};
use crate::text::sort::compare_versions;

const OPTIONS: &str = "a|all A|almost-all b|escape B|ignore-backups c C color? d|directory f F classify? file-type \
    format= full-time g group-directories-first G|no-group h|human-readable si H|dereference-command-line hide= \
    i|inode I|ignore= k|kibibytes l L|dereference m n|numeric-uid-gid N|literal o p indicator-style= \
    q|hide-control-chars show-control-chars Q|quote-name r|reverse R|recursive s|size S sort= time= time-style= t u \
    U v w|width= x X 1 block-size= ! author D|dired hyperlink? quoting-style= T|tabsize= Z|context zero \
    dereference-command-line-symlink-to-dir";
const HALF_YEAR_NS: i64 = 31_556_952 / 2 * 1_000_000_000;

struct Entry {
    name: String,
    path: String,
    status: Status,
}

struct Lister {
    options: Options,
    /// One of `1lCxm`.
    format: char,
    /// One of `StUvX`, or none for names.
    order: Option<char>,
    /// Which of the marks `/@|*` follow names.
    marks: &'static str,
    needs_status: bool,
    has_printed: bool,
}

/// Spells options that take a word as the letters that mean the same.
fn abbreviate(options: &mut Options) {
    for (name, value) in &mut options.given {
        *name = match (*name, value.as_str()) {
            ("format", "long" | "verbose") => "l",
            ("format", "single-column") => "1",
            ("format", "commas") => "m",
            ("format", "vertical") => "C",
            ("format", "across" | "horizontal") => "x",
            ("sort", "size") => "S",
            ("sort", "time") => "t",
            ("sort", "none") => "U",
            ("sort", "version") => "v",
            ("sort", "extension") => "X",
            ("classify", "" | "always") | ("indicator-style", "classify") => "F",
            ("indicator-style", "slash") => "p",
            ("indicator-style", "file-type") => "file-type",
            ("color", "" | "always" | "yes" | "force") => gap("coloured output"),
            ("format" | "sort", _) => gap(&format!("--{name}={value}")),
            _ => name,
        };
    }
}

pub fn main(arguments: &[String]) {
    report::set_failure_status(2);
    let mut options = Options::parse(arguments, OPTIONS);
    abbreviate(&mut options);
    let format = match options.last_of("l g o n full-time C x m").or(Some("1")) {
        Some(short @ ("1" | "C" | "x" | "m")) => {
            options.last_of("1 C x m").unwrap_or(short).as_bytes()[0].into()
        }
        _ => 'l',
    };
    let by_time = (format != 'l' && options.has("c u")).then_some('t');
    let order = options.last_of("S t U v X").and_then(|order| order.chars().next()).or(by_time);
    let marks = match options.last_of("F p file-type") {
        Some("F") => "/@|*",
        Some("p") => "/",
        Some(_) => "/@|",
        None => "",
    };
    let needs_status = format == 'l' || order.is_some() || options.has("F i s L");
    Lister { options, format, order, marks, needs_status, has_printed: false }.list_operands();
}

impl Lister {
    fn list_operands(&mut self) {
        let follows_to_directories = self.format != 'l' && !self.options.has("d F");
        let mut entries = Vec::new();
        for path in self.options.operands_or(".") {
            match files::stat(
                path,
                self.options.has("L H") || (follows_to_directories && files::is_directory(path)),
            ) {
                Ok(status) => entries.push(Entry { name: path.into(), path: path.into(), status }),
                Err(error) => fail!("cannot access {}: {}", quote_name(path), reason(error)),
            }
        }
        self.sort(&mut entries);
        let opens = |entry: &Entry| entry.status.kind == Kind::Directory && !self.options.has("d");
        let (directories, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(opens);
        self.print(&others, &directories);
        self.has_printed = !others.is_empty();
        for directory in directories {
            self.list_directory(&directory.path);
        }
    }

    fn shows(&self, name: &str) -> bool {
        let options = &self.options;
        let matches = |option| {
            options.values(option).any(|pattern| {
                glob::matches(pattern, name) && (pattern.starts_with('.') || !name.starts_with('.'))
            })
        };
        let is_hidden = (name.starts_with('.') || matches("hide")) && !options.has("a A f");
        !(is_hidden || matches("I") || (name.ends_with('~') && options.has("B")))
    }

    fn list_directory(&mut self, directory: &str) {
        let names = match files::list(directory) {
            Ok(names) => names,
            Err(error) => return fail!("cannot open directory {}: {}", quote_name(directory), reason(error)),
        };
        if self.options.operands.len() > 1 || self.options.has("R") {
            out!("{}{}:\n", if self.has_printed { "\n" } else { "" }, self.quoted(directory));
        }
        self.has_printed = true;
        let dots =
            [".", ".."].into_iter().filter(|_| matches!(self.options.last_of("a A f"), Some("a" | "f")));
        let follows = self.options.has("L");
        let entry = |(name, kind): (String, Kind)| {
            let path = files::join(directory, &name);
            let status = if self.needs_status {
                files::stat(&path, follows).or_else(|_| files::stat(&path, false))
            } else {
                Err(errno::ENOENT)
            };
            Entry {
                name,
                path,
                status: status.unwrap_or(Status {
                    kind,
                    mode: 0,
                    size: 0,
                    links: 0,
                    inode: 0,
                    modified_ns: 0,
                }),
            }
        };
        let names = dots.map(|name| (name.to_owned(), Kind::Directory)).chain(names);
        let mut entries: Vec<_> = names.filter(|(name, _)| self.shows(name)).map(entry).collect();
        self.sort(&mut entries);
        if self.format == 'l' || self.options.has("s") {
            outln!("total {}", self.size(entries.iter().map(|entry| allocated(&entry.status)).sum(), 1024));
        }
        self.print(&entries, &[]);
        if self.options.has("R") {
            let is_inside = |entry: &&Entry| {
                entry.status.kind == Kind::Directory && entry.name != "." && entry.name != ".."
            };
            entries.iter().filter(is_inside).for_each(|entry| self.list_directory(&entry.path));
        }
    }

    fn sort(&self, entries: &mut [Entry]) {
        if self.order == Some('U') {
            return;
        }
        entries.sort_by(|left, right| {
            let [left_extension, right_extension] =
                [left, right].map(|entry| entry.name.rfind('.').map(|dot| &entry.name[dot..]));
            let order = match self.order {
                Some('S') => right.status.size.cmp(&left.status.size),
                Some('t') => right.status.modified_ns.cmp(&left.status.modified_ns),
                Some('v') => compare_versions(left.name.as_bytes(), right.name.as_bytes()),
                Some('X') => left_extension.cmp(&right_extension),
                _ => Ordering::Equal,
            };
            order.then_with(|| text::to_bytes(&left.name).cmp(&text::to_bytes(&right.name)))
        });
        if self.options.has("r") {
            entries.reverse();
        }
        if self.options.has("group-directories-first") {
            entries.sort_by_cached_key(|entry| !files::is_directory(&entry.path));
        }
    }

    fn size(&self, bytes: u64, unit: u64) -> String {
        super::du::show_size(bytes, &self.options, "h si block-size")
            .unwrap_or_else(|| bytes.div_ceil(unit).to_string())
    }

    fn quoted(&self, name: &str) -> String {
        match self.options.last_of("b q Q N") {
            Some("b") => report::c_escaped(name, " "),
            Some("Q") => format!("\"{}\"", report::c_escaped(name, "\"")),
            Some("q") => name.replace(|c: char| c.is_control() || text::raw_byte(c).is_some(), "?"),
            _ => name.to_owned(),
        }
    }

    fn marked(&self, name: &str, status: Option<Status>) -> String {
        let mark = status.and_then(|status| match status.kind {
            Kind::Directory => Some('/'),
            Kind::Link => Some('@'),
            Kind::Pipe => Some('|'),
            _ => (status.mode & 0o111 != 0).then_some('*'),
        });
        self.quoted(name).chars().chain(mark.filter(|&mark| self.marks.contains(mark))).collect()
    }

    fn time(&self, nanoseconds: i64) -> String {
        let is_recent = (0..HALF_YEAR_NS).contains(&(time::now_ns() - nanoseconds));
        let format = match self.options.value("time-style").or(self.options.last_of("full-time")) {
            Some("full-iso" | "full-time") => return time::full(nanoseconds),
            Some("long-iso") => "%Y-%m-%d %H:%M",
            Some("iso") => ["%Y-%m-%d ", "%m-%d %H:%M"][usize::from(is_recent)],
            Some("locale") | None => ["%b %e  %Y", "%b %e %H:%M"][usize::from(is_recent)],
            Some(style) => style.strip_prefix('+').unwrap_or_else(|| gap(&format!("--time-style={style}"))),
        };
        time::format(&time::local(nanoseconds), format)
    }

    /// The columns before the name, each of which is aligned to the right.
    fn columns(&self, status: &Status) -> Vec<String> {
        let mut columns = Vec::new();
        columns.extend(self.options.has("i").then(|| status.inode.to_string()));
        columns.extend(self.options.has("s").then(|| self.size(allocated(status), 1024)));
        if self.format == 'l' {
            columns.extend([mode::describe(status), status.links.to_string()]);
            let owner = if self.options.has("n") { USER_ID.to_string() } else { USER.into() };
            columns.extend(
                ["g", "o G"].into_iter().filter(|hides| !self.options.has(hides)).map(|_| owner.clone()),
            );
            columns.push(self.size(status.size, 1));
        }
        columns
    }

    /// Prints `entries`, in columns wide enough for `others` too.
    fn print(&self, entries: &[Entry], others: &[Entry]) {
        let rows: Vec<_> = entries.iter().chain(others).map(|entry| self.columns(&entry.status)).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
        let line = |(entry, row): (&Entry, &Vec<String>)| {
            let mut line: String =
                row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$} ")).collect();
            if self.format == 'l' {
                line += &(self.time(entry.status.modified_ns) + " ");
            }
            match (self.format == 'l' && entry.status.kind == Kind::Link)
                .then(|| files::read_link(&entry.path))
            {
                Some(Ok(target)) => {
                    let status = files::stat(&entry.path, true).ok().filter(|_| self.marks.len() > 1);
                    format!("{line}{} -> {}", self.quoted(&entry.name), self.marked(&target, status))
                }
                _ => line + &self.marked(&entry.name, Some(entry.status)),
            }
        };
        let lines: Vec<String> = entries.iter().zip(&rows).map(line).collect();
        let page = self.options.value("w").map(String::from).or_else(|| std::env::var("COLUMNS").ok());
        let page = page
            .and_then(|page| number::parse_size(&page))
            .map_or(80, |page| if page == 0 { usize::MAX } else { page as usize });
        match self.format {
            _ if lines.is_empty() => {}
            'm' => print_with_commas(&lines, page),
            'C' | 'x' => print_grid(&lines, page, self.format == 'x'),
            _ => lines.iter().for_each(|line| outln!("{line}")),
        }
    }
}

fn print_with_commas(names: &[String], page: usize) {
    let mut column = 0;
    for (position, name) in names.iter().enumerate() {
        if position > 0 {
            let fits = column + name.chars().count() + 2 < page;
            out!(",{}", if fits { ' ' } else { '\n' });
            column = if fits { column + 2 } else { 0 };
        }
        out!("{name}");
        column += name.chars().count();
    }
    out!("\n");
}

fn print_grid(names: &[String], page: usize, across: bool) {
    let cell = |columns: usize, row: usize, column: usize| {
        names.get(if across { row * columns + column } else { column * names.len().div_ceil(columns) + row })
    };
    let widths = |columns: usize| -> Vec<usize> {
        let widest = |column| {
            (0..names.len().div_ceil(columns))
                .filter_map(|row| cell(columns, row, column))
                .map(|name| name.chars().count())
                .max()
        };
        (0..columns)
            .map(|column| (widest(column).unwrap_or(0) + if column + 1 < columns { 2 } else { 0 }).max(3))
            .collect()
    };
    let columns = (2..=names.len().min(page / 3 + 1))
        .rfind(|&columns| widths(columns).iter().sum::<usize>() < page)
        .unwrap_or(1);
    let widths = widths(columns);
    for row in 0..names.len().div_ceil(columns) {
        let (mut at, mut next) = (0, 0);
        for (name, width) in (0..columns).map_while(|column| cell(columns, row, column)).zip(&widths) {
            while at < next {
                let takes_tab = next / 8 > (at + 1) / 8;
                out!("{}", if takes_tab { '\t' } else { ' ' });
                at += if takes_tab { 8 - at % 8 } else { 1 };
            }
            out!("{name}");
            (at, next) = (at + name.chars().count(), next + width);
        }
        out!("\n");
    }
}
