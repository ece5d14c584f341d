//! `sort`. The locale is C.UTF-8, so text is ordered by its bytes.

mod key;

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};

use program::output::{self, Output};
use program::{Input, Options, die, errno, exit, quote, reason, report, shell_quote, text, warn};

use key::Key;
pub use key::{blank_field_end, compare_versions};

const OPTIONS: &str = "b|ignore-leading-blanks d|dictionary-order f|ignore-case g|general-numeric-sort \
    i|ignore-nonprinting M|month-sort h|human-numeric-sort n|numeric-sort R|random-sort r|reverse V|version-sort \
    sort= c check? C k|key= m|merge o|output= s|stable S|buffer-size= t|field-separator= T|temporary-directory= \
    parallel= u|unique z|zero-terminated batch-size= compress-program= ! debug files0-from= random-source=";
/// Lines that share more than this are compared whole.
const DEEPEST: usize = 100;
/// Fewer lines than this are compared whole.
const MIN_LINES: usize = 4;

#[derive(Clone, Copy)]
struct Line {
    /// A number that orders the line by part of a key. See [`Key::digest`].
    digest: u64,
    start: u32,
    end: u32,
}

struct Sorter {
    text: Vec<u8>,
    /// Unless ties keep their order, the last key is the whole line.
    keys: Vec<Key>,
}

impl Sorter {
    fn bytes(&self, line: &Line) -> &[u8] {
        &self.text[line.start as usize..line.end as usize]
    }

    fn compare(&self, left: &Line, right: &Line, keys: &[Key]) -> Ordering {
        let mut orders = keys.iter().map(|key| key.compare(self.bytes(left), self.bytes(right)));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// Sorts by digests, and then each run of equal digests by what comes next in the keys.
    /// That reads a line a few times, where comparing would read it dozens of times.
    fn sort(&self, lines: &mut [Line], keys: &[Key], depth: usize) {
        let Some(key) = keys.first() else { return lines.sort_unstable_by_key(|line| line.start) };
        let digest = |line: &mut Line| {
            key.digest(self.bytes(line), depth).map(|digest| line.digest = digest).is_some()
        };
        if lines.len() < MIN_LINES || depth > DEEPEST || !lines.iter_mut().all(digest) {
            return lines.sort_unstable_by(|left, right| {
                self.compare(left, right, keys).then(left.start.cmp(&right.start))
            });
        }
        lines.sort_unstable_by_key(|line| line.digest);
        for run in lines.chunk_by_mut(|left, right| left.digest == right.digest).filter(|run| run.len() > 1) {
            match key.next_depth(run[0].digest, depth) {
                Some(depth) => self.sort(run, keys, depth),
                None => self.sort(run, &keys[1..], 0),
            }
        }
    }
}

fn keys(options: &Options) -> Vec<Key> {
    let separator = options.value("t").map(|separator| match *text::to_bytes(separator) {
        [byte] => byte,
        [b'\\', b'0'] => 0,
        [] => die!("empty tab"),
        _ => die!("multi-character tab {}", quote(separator)),
    });
    let mut letters: String = options
        .given
        .iter()
        .map(|given| given.0)
        .filter(|name| name.len() == 1 && key::LETTERS.contains(name))
        .collect();
    letters.extend(
        options
            .values("sort")
            .filter_map(|word| word.replace("mo", "M").replace('r', "R").replace('v', "V").chars().next()),
    );
    let seed = RandomState::new().hash_one(0);
    let mut keys: Vec<_> =
        options.values("k").map(|key| Key::parse(key, &letters, separator, seed)).collect();
    if keys.is_empty() && !letters.trim_matches('r').is_empty() {
        keys.push(Key::parse("1", &letters, separator, seed));
    }
    if keys.is_empty() || !options.has("s u") {
        keys.push(Key::parse("1", if options.has("r") { "r" } else { "" }, None, seed));
    }
    keys
}

pub fn main(arguments: &[String]) {
    report::set_failure_status(2);
    let options = Options::parse(arguments, OPTIONS);
    let (mut sorter, end) = (Sorter { text: Vec::new(), keys: keys(&options) }, options.line_end());
    let paths = options.operands_or("-");
    for path in &paths {
        let mut input = Input::open(path).unwrap_or_else(|error| {
            die!(
                "{}: {}: {}",
                if error == errno::EISDIR { "read failed" } else { "cannot read" },
                shell_quote(path),
                reason(error)
            )
        });
        sorter.text.reserve(input.file_size().unwrap_or(0) as usize + 1);
        while let Some(block) = input.block() {
            sorter.text.extend_from_slice(block);
        }
        sorter.text.extend(sorter.text.last().is_some_and(|&last| last != end).then_some(end));
    }
    let mut lines = Vec::with_capacity(memchr::memchr_iter(end, &sorter.text).count());
    memchr::memchr_iter(end, &sorter.text).fold(0, |start, end| {
        lines.push(Line { digest: 0, start, end: end as u32 });
        end as u32 + 1
    });
    if options.has("c C check") {
        return check(&sorter, &lines, &options, paths[0]);
    }
    sorter.sort(&mut lines, &sorter.keys, 0);
    if options.has("u") {
        lines.dedup_by(|next, kept| sorter.compare(kept, next, &sorter.keys).is_eq());
    }
    if let Some(path) = options.value("o") {
        output::redirect(
            Output::create(path, false)
                .unwrap_or_else(|error| die!("open failed: {}: {}", shell_quote(path), reason(error))),
        );
    }
    lines.iter().for_each(|line| output::line(sorter.bytes(line), end));
}

fn check(sorter: &Sorter, lines: &[Line], options: &Options, path: &str) {
    let wrong = if options.has("u") { Ordering::Equal } else { Ordering::Greater };
    if let Some(at) =
        lines.windows(2).position(|pair| sorter.compare(&pair[0], &pair[1], &sorter.keys) >= wrong)
    {
        if !options.has("C") && !matches!(options.value("check"), Some("quiet" | "silent")) {
            warn!("{path}:{}: disorder: {}", at + 2, text::from_bytes(sorter.bytes(&lines[at + 1])));
        }
        exit(1);
    }
}
