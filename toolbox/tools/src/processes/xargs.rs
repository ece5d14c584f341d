//! `xargs`.

use std::collections::VecDeque;

use program::{
    Input, Options, die, exit, files, output, process, quote, reason, report, shell_quote, text, usage, warn,
};
use system::{Fd, OpenMode, Pid};

const OPTIONS: &str = "+ 0|null a|arg-file= d|delimiter= E= e|eof? I= i|replace? L= l|max-lines? n|max-args= \
    P|max-procs= r|no-run-if-empty s|max-chars= t|verbose x|exit ! o|open-tty p|interactive process-slot-var= show-limits";
/// The longest command line that GNU builds unless told otherwise.
pub const LINE_BYTES: usize = 128 * 1024;
/// `-P` is kept well inside the sandbox's limit on processes.
const MAX_PROCESSES: usize = 8;

/// Splits the input into items.
struct Items {
    input: Input,
    delimiter: Option<u8>,
    keeps_blanks: bool,
    /// The rest of the current line. An error is the name of a quote that was left open.
    waiting: VecDeque<Result<Vec<u8>, &'static str>>,
    line_goes_on: bool,
}

impl Items {
    /// The next item, and whether it ends a line.
    fn next(&mut self) -> Option<Result<(String, bool), &'static str>> {
        if let Some(delimiter) = self.delimiter {
            return Some(Ok((
                text::from_bytes(text::chomp(self.input.line(delimiter)?, delimiter)).into_owned(),
                true,
            )));
        }
        while self.waiting.is_empty() {
            self.split_line()?;
        }
        let item = self.waiting.pop_front()?;
        Some(item.map(|item| (text::from_vec(item), self.waiting.is_empty() && !self.line_goes_on)))
    }

    fn split_line(&mut self) -> Option<()> {
        let mut rest = text::chomp(self.input.line(b'\n')?, b'\n');
        self.line_goes_on = rest.last().is_some_and(|&last| text::is_blank(last));
        let mut item: Option<Vec<u8>> = None;
        while let Some(&byte) = rest.split_off_first() {
            match byte {
                _ if text::is_space(byte) && item.is_none() => {}
                b' ' | b'\t' if !self.keeps_blanks => self.waiting.extend(item.take().map(Ok)),
                b'\\' => item.get_or_insert_default().extend(rest.split_off_first()),
                b'\'' | b'"' => {
                    let Some(end) = memchr::memchr(byte, rest) else {
                        self.waiting.push_back(Err(if byte == b'"' { "double" } else { "single" }));
                        return Some(());
                    };
                    item.get_or_insert_default().extend(&rest[..end]);
                    rest = &rest[end + 1..];
                }
                _ => item.get_or_insert_default().push(byte),
            }
        }
        self.waiting.extend(item.map(Ok));
        Some(())
    }
}

struct Runner<'a> {
    name: &'a str,
    is_verbose: bool,
    at_once: usize,
    stdin: Fd,
    running: VecDeque<Pid>,
    has_run: bool,
}

impl Runner<'_> {
    fn run(&mut self, words: &[String]) {
        self.has_run = true;
        if self.is_verbose {
            let shown = |word: &String| {
                if shell_quote(&word.replace(':', "")).starts_with(['\'', '"']) {
                    program::quote_name(word)
                } else {
                    word.clone()
                }
            };
            output::to_stderr(&(words.iter().map(shown).collect::<Vec<_>>().join(" ") + "\n"));
        }
        let mut command = process::command(words);
        process::connect(&mut command, 0, self.stdin);
        self.running.push_back(process::spawn(&command).unwrap_or_else(|error| {
            warn!("{}: {}", self.name, reason(error));
            exit(process::spawn_failure_status(error))
        }));
        self.wait_until(self.at_once - 1);
    }

    fn wait_until(&mut self, left: usize) {
        while self.running.len() > left {
            match self.running.pop_front().map_or(0, process::wait) {
                0 => {}
                255 => self.abort("exited with status 255; aborting", 124),
                141 => self.abort("terminated by signal 13", 125),
                _ => report::set_status(123),
            }
        }
    }

    fn abort(&self, message: &str, status: i32) -> ! {
        warn!("{}: {message}", self.name);
        exit(status)
    }
}

fn delimiter(written: &str) -> u8 {
    let byte = match &*text::to_bytes(written) {
        [byte] => Some(*byte),
        [b'\\', b'x', digits @ ..] => text::leading_digits(digits, 16, 2).map(|escape| escape.0),
        [b'\\', escape @ ..] => text::c_escape(escape).map(|escape| escape.0),
        _ => None,
    };
    byte.unwrap_or_else(|| {
        die!("Invalid input delimiter specification {written}: the delimiter must be either a single character or an escape sequence starting with \\.")
    })
}

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, OPTIONS);
    let count = |name: &str, least| {
        options.value(name).map(|written| match written.parse::<usize>() {
            Ok(count) if count >= least => count,
            Ok(_) => usage!("value {written} for -{name} option should be >= {least}"),
            Err(_) if written.is_empty() => 1,
            Err(_) => usage!("invalid number \"{written}\" for -{name} option"),
        })
    };
    let (mut max_items, mut max_lines) = (count("n", 1), count("L", 1).or(count("l", 1)));
    let mut placeholder = options.value("I i").map(|written| if written.is_empty() { "{}" } else { written });
    match (placeholder, options.last_of("I i n L l")) {
        (Some(_), Some("n")) if max_items != Some(1) => {
            warn!(
                "warning: options --replace and --max-args/-n are mutually exclusive, ignoring previous --replace value"
            );
            placeholder = None;
        }
        (Some(_), Some("I" | "i")) if max_items.take().is_some() => {
            warn!(
                "warning: options --max-args and --replace/-I/-i are mutually exclusive, ignoring previous --max-args value"
            );
        }
        (Some(_), Some("I" | "i")) if max_lines.take().is_some() => {
            warn!(
                "warning: options --max-lines and --replace/-I/-i are mutually exclusive, ignoring previous --max-lines value"
            );
        }
        _ => {}
    }
    let path = options.value("a").unwrap_or("-");
    let input = Input::open(path)
        .unwrap_or_else(|error| die!("Cannot open input file {}: {}", quote(path), reason(error)));
    let delimiter = options
        .last_of("0 d")
        .map(|last| if last == "0" { 0 } else { delimiter(options.value("d").unwrap_or_default()) });
    let mut items = Items {
        input,
        delimiter,
        keeps_blanks: placeholder.is_some(),
        waiting: VecDeque::new(),
        line_goes_on: false,
    };
    let template: Vec<String> = options.operands_or("echo").into_iter().map(String::from).collect();
    let mut runner = Runner {
        name: &template[0],
        is_verbose: options.has("t"),
        at_once: count("P", 0)
            .map_or(1, |count| if count == 0 { MAX_PROCESSES } else { count.min(MAX_PROCESSES) }),
        stdin: if path == "-" { files::open("/dev/null", OpenMode::Read).unwrap_or(0) } else { 0 },
        running: VecDeque::new(),
        has_run: false,
    };
    let room =
        count("s", 1).unwrap_or(LINE_BYTES).saturating_sub(template.iter().map(|word| word.len() + 1).sum());
    let (mut words, mut bytes, mut lines, mut open_quote) = (template.clone(), 0, 0, None);
    while let Some((item, ends_line)) =
        items.next().and_then(|item| item.inspect_err(|quote| open_quote = Some(*quote)).ok())
    {
        if delimiter.is_none() && options.value("E e") == Some(&item) {
            break;
        } else if let Some(placeholder) = placeholder {
            let filled = template[1..].iter().map(|word| word.replace(placeholder, &item));
            runner.run(&template[..1].iter().cloned().chain(filled).collect::<Vec<_>>());
            continue;
        } else if item.len() >= room {
            die!("argument line too long");
        } else if bytes + item.len() >= room {
            runner.run(&std::mem::replace(&mut words, template.clone()));
            (bytes, lines) = (0, 0);
        }
        (bytes, lines) = (bytes + item.len() + 1, lines + usize::from(ends_line));
        words.push(item);
        if max_items == Some(words.len() - template.len()) || max_lines == Some(lines) {
            runner.run(&std::mem::replace(&mut words, template.clone()));
            (bytes, lines) = (0, 0);
        }
    }
    if let Some(quote) = open_quote {
        warn!("unmatched {quote} quote; by default quotes are special to xargs unless you use the -0 option");
    }
    if bytes > 0 || !(runner.has_run || placeholder.is_some() || open_quote.is_some() || options.has("r")) {
        runner.run(&words);
    }
    runner.wait_until(0);
    exit(if open_quote.is_some() { 1 } else { report::status() })
}
