//! `head` and `tail`.

use memchr::memrchr_iter;
use program::{
    Input, Options, die, errno, fail, number, out, output, quote, quote_name, reason, text, usage,
};

/// How much `tail` first reads from the end of a file.
const FIRST_WINDOW: u64 = 1 << 16;

/// A count of lines, or of bytes if there is no line end.
#[derive(Clone, Copy)]
struct Amount {
    count: u64,
    line_end: Option<u8>,
}

impl Amount {
    /// The amount, and the sign that it was written with.
    fn read(options: &Options) -> (Self, Option<char>) {
        let line_end = (options.last_of("n c") != Some("c")).then(|| options.line_end());
        let written = options.value("n c").unwrap_or("10").trim_start();
        let digits = written.strip_prefix(['+', '-']).unwrap_or(written);
        let unit = if line_end.is_some() { "lines" } else { "bytes" };
        let count =
            number::parse_size(digits).unwrap_or_else(|| die!("invalid number of {unit}: {}", quote(digits)));
        (Self { count, line_end }, written.chars().next())
    }

    /// Hands the first `count` of the input to `take`.
    fn take_first(mut self, input: &mut Input, take: fn(&[u8])) {
        while self.count > 0 {
            let piece = match self.line_end {
                Some(end) => input.line(end).inspect(|_| self.count -= 1),
                None => input.up_to(self.count).inspect(|bytes| self.count -= bytes.len() as u64),
            };
            let Some(piece) = piece else { return };
            take(piece);
        }
    }

    /// Where the last `count` of `bytes` start.
    fn start_of_last(self, bytes: &[u8]) -> usize {
        let count = usize::try_from(self.count).unwrap_or(usize::MAX);
        match self.line_end {
            Some(end) if count > 0 => {
                memrchr_iter(end, text::chomp(bytes, end)).nth(count - 1).map_or(0, |at| at + 1)
            }
            _ => bytes.len().saturating_sub(count),
        }
    }

    /// Hands all but the last `count` to `take`, and leaves those in the input.
    fn take_all_but_last(self, input: &mut Input, take: fn(&[u8])) {
        loop {
            let kept = input.buffered().len();
            while input.buffered().len() <= kept * 2 && input.fill() {}
            let has_ended = input.buffered().len() == kept;
            take(input.advance(self.start_of_last(input.buffered())));
            if has_ended {
                return;
            }
        }
    }
}

/// Rewrites the old forms `-5`, `-5c` and `+5`.
fn modernise(arguments: &[String], signs: &[char]) -> Vec<String> {
    let mut arguments = arguments.to_vec();
    let old = arguments.first().and_then(|first| first.strip_prefix(signs));
    if let Some(count) = old.filter(|count| count.starts_with(|c: char| c.is_ascii_digit())) {
        let digits = count.trim_end_matches(char::is_alphabetic);
        let (letters, sign) = (&count[digits.len()..], if arguments[0].starts_with('+') { "+" } else { "" });
        let unit = if letters.contains('c') { 'c' } else { 'n' };
        let others =
            letters.chars().filter(|letter| !"cl".contains(*letter)).map(|letter| format!("-{letter}"));
        let modern: Vec<_> = [format!("-{unit}{sign}{digits}")].into_iter().chain(others).collect();
        arguments.splice(..1, modern);
    }
    arguments
}

fn each_input(options: &Options, mut print: impl FnMut(&mut Input)) {
    let has_headers = options.last_of("q v").map_or(options.operands.len() > 1, |last| last == "v");
    let mut gap = "";
    for path in options.operands_or("-") {
        let opened = Input::open(path);
        if has_headers && matches!(opened, Ok(_) | Err(errno::EISDIR)) {
            out!(
                "{}==> {} <==\n",
                std::mem::replace(&mut gap, "\n"),
                if path == "-" { "standard input" } else { path }
            );
        }
        match opened {
            Ok(mut input) => print(&mut input),
            Err(error @ errno::EISDIR) => fail!("error reading {}: {}", quote_name(path), reason(error)),
            Err(error) => fail!("cannot open {} for reading: {}", quote_name(path), reason(error)),
        }
    }
}

const DIGITS: &str = "0 1 2 3 4 5 6 7 8 9";

pub fn head(arguments: &[String]) {
    let table = "c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated 0 1 2 3 4 5 6 7 8 9";
    let options = Options::parse(&modernise(arguments, &['-']), table);
    if let Some(digit) = options.last_of(DIGITS) {
        usage!("invalid trailing option -- {digit}");
    }
    let (amount, sign) = Amount::read(&options);
    each_input(&options, |input| {
        if sign == Some('-') {
            amount.take_all_but_last(input, output::bytes);
        } else {
            amount.take_first(input, output::bytes);
        }
        if input.fd == 0 {
            input.give_back();
        }
    });
}

pub fn tail(arguments: &[String]) {
    let table = "c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated 0 1 2 3 4 5 6 7 8 9 \
        ! f F follow? retry pid= s|sleep-interval= max-unchanged-stats=";
    let allows_old_form = arguments.len() < 2
        || (arguments.len() == 2 && (arguments[1] == "-" || !arguments[1].starts_with('-')));
    let options =
        Options::parse(&modernise(arguments, if allows_old_form { &['-', '+'] } else { &[] }), table);
    if let Some((digit, _)) = options.given.iter().find(|given| DIGITS.contains(given.0)) {
        die!("option used in invalid context -- {digit}");
    }
    let (amount, sign) = Amount::read(&options);
    each_input(&options, |input| {
        if sign == Some('+') {
            Amount { count: amount.count.saturating_sub(1), ..amount }.take_first(input, |_| {});
        } else {
            seek_near_end(input, amount);
            amount.take_all_but_last(input, |_| {});
        }
        while let Some(block) = input.block() {
            output::bytes(block);
        }
    });
}

/// In a large file, reads a growing window at the end until it holds `amount`.
fn seek_near_end(input: &mut Input, amount: Amount) -> Option<()> {
    let size = input.file_size().filter(|&size| size > FIRST_WINDOW)?;
    let (start, mut window) = (input.position()?, FIRST_WINDOW);
    loop {
        let from = size.saturating_sub(window).max(start);
        input.seek(from);
        while input.fill() {}
        if from == start || amount.start_of_last(input.buffered()) > 0 {
            return Some(());
        }
        window *= 4;
    }
}
