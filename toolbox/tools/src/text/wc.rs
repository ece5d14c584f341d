//! `wc`.

use program::{Input, Kind, Options, errno, fail, files, outln, quote_name, reason, shell_quote, text};
use unicode_width::UnicodeWidthChar;

/// The columns, in the order in which they are printed.
const COLUMNS: [&str; 5] = ["l", "w", "m", "c", "L"];
const LINES: usize = 0;
const WORDS: usize = 1;
const CHARACTERS: usize = 2;
const BYTES: usize = 3;
const WIDEST: usize = 4;
/// How wide a column is when the size of an input is unknown.
const PIPE_WIDTH: usize = 7;

#[derive(Default)]
struct Counter {
    counts: [u64; 5],
    in_word: bool,
    column: u64,
}

impl Counter {
    /// A character that is not printable neither starts nor ends a word.
    #[inline]
    fn note(&mut self, is_space: bool, is_printable: bool) {
        self.counts[WORDS] += u64::from(is_printable & !is_space & !self.in_word);
        self.in_word = !is_space & (self.in_word | is_printable);
    }

    fn decode(&mut self, block: &[u8]) {
        for character in block.utf8_chunks().flat_map(|chunk| chunk.valid().chars()) {
            if character.is_ascii() || text::is_utf8_locale() {
                self.counts[CHARACTERS] += 1;
                self.note(character.is_whitespace() && character != '\u{85}', !character.is_control());
                self.column = match character {
                    '\n' | '\r' | '\x0C' => 0,
                    '\t' => self.column / 8 * 8 + 8,
                    _ => self.column + character.width().unwrap_or(0) as u64,
                };
                self.counts[WIDEST] = self.counts[WIDEST].max(self.column);
            }
        }
    }

    fn count(mut self, mut input: Input, shown: [bool; 5]) -> [u64; 5] {
        if shown == [false, false, false, true, false]
            && let (Some(size), Some(position)) = (input.file_size(), input.position())
        {
            self.counts[BYTES] = size.saturating_sub(position);
            return self.counts;
        }
        let decodes = shown[WORDS] || shown[CHARACTERS] || shown[WIDEST];
        while !input.is_at_end() {
            // A character may be cut in two by the end of a block.
            let cut =
                input.buffered().iter().rev().take(4).position(|&byte| byte >= 0xC0).map_or(0, |at| at + 1);
            let whole = input.buffered().len() - cut;
            let length = if cut > 0 && input.fill() { whole } else { whole + cut };
            let block = input.advance(length);
            self.counts[BYTES] += block.len() as u64;
            self.counts[LINES] += memchr::memchr_iter(b'\n', block).count() as u64;
            if shown[WIDEST] || (decodes && !block.is_ascii()) {
                self.decode(block);
                continue;
            }
            self.counts[CHARACTERS] += block.len() as u64;
            if shown[WORDS] {
                block.iter().for_each(|&byte| self.note(text::is_space(byte), byte.is_ascii_graphic()));
            }
        }
        if !text::is_utf8_locale() {
            self.counts[CHARACTERS] = self.counts[BYTES];
        }
        self.counts
    }
}

fn column_width(paths: &[&str]) -> usize {
    let status =
        |path: &&str| if *path == "-" { system::stat_fd(0).ok() } else { files::stat(path, true).ok() };
    let (regular, other): (Vec<_>, Vec<_>) =
        paths.iter().filter_map(status).partition(|status| status.kind == Kind::File);
    let size: u64 = regular.iter().map(|status| status.size).sum();
    size.to_string().len().max(if other.is_empty() { 1 } else { PIPE_WIDTH })
}

pub fn main(arguments: &[String]) {
    let options =
        Options::parse(arguments, "c|bytes m|chars l|lines L|max-line-length w|words ! files0-from=");
    let shown = COLUMNS.map(|name| options.has(name) || (options.given.is_empty() && "lwc".contains(name)));
    let paths = options.operands_or("-");
    let is_lone_number = paths.len() == 1 && shown.iter().filter(|shown| **shown).count() == 1;
    let width = if is_lone_number { 1 } else { column_width(&paths) };
    let print = |counts: [u64; 5], name: &str| {
        let mut columns: Vec<_> = (0..5)
            .filter(|&column| shown[column])
            .map(|column| format!("{:width$}", counts[column]))
            .collect();
        columns.extend(
            (!options.operands.is_empty())
                .then(|| if name.contains('\n') { quote_name(name) } else { name.into() }),
        );
        outln!("{}", columns.join(" "));
    };
    let mut totals = [0; 5];
    for path in &paths {
        let opened =
            Input::open(path).inspect_err(|&error| fail!("{}: {}", shell_quote(path), reason(error)));
        let counts = match opened {
            Ok(input) => Counter::default().count(input, shown),
            Err(errno::EISDIR) => [0; 5],
            Err(_) => continue,
        };
        print(counts, path);
        totals = std::array::from_fn(|at| {
            if at == WIDEST { totals[at].max(counts[at]) } else { totals[at] + counts[at] }
        });
    }
    if paths.len() > 1 {
        print(totals, "total");
    }
}
