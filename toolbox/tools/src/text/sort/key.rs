//! A sort key: which part of a line, and how it is ordered.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use program::{die, number, quote, text};

pub const LETTERS: &str = "bdfgiMhnRrV";
/// A digest holds this many bytes of text, and in its last byte whether more follow.
const DIGEST_BYTES: usize = 7;
/// How many digits a double keeps apart.
const EXACT_DIGITS: usize = 15;

#[derive(Clone, Copy)]
struct Bound {
    field: usize,
    offset: Option<usize>,
    skips_blanks: bool,
}

pub struct Key {
    start: Bound,
    end: Option<Bound>,
    separator: Option<u8>,
    /// One of `gMhnRV`.
    order: Option<char>,
    /// `d` or `i`.
    filter: Option<char>,
    folds_case: bool,
    reversed: bool,
    seed: u64,
}

fn skip_blanks(line: &[u8], from: usize) -> usize {
    from + line[from..].iter().take_while(|&&byte| text::is_blank(byte)).count()
}

/// Where the field at `from` ends, when a field is blanks followed by other bytes.
pub fn blank_field_end(line: &[u8], from: usize) -> usize {
    let start = skip_blanks(line, from);
    start + line[start..].iter().take_while(|&&byte| !text::is_blank(byte)).count()
}

impl Key {
    /// Reads the value of `-k`. A key without letters of its own takes `global`.
    pub fn parse(written: &str, global: &str, separator: Option<u8>, seed: u64) -> Self {
        let invalid =
            |problem: &str| -> ! { die!("{problem}: invalid field specification {}", quote(written)) };
        let mut rest = written;
        let count = |rest: &mut &str, context: &str| {
            let (digits, after) =
                rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
            let count = digits.parse::<usize>().unwrap_or_else(|_| {
                die!("invalid number {context}: invalid count at start of {}", quote(rest))
            });
            *rest = after;
            count
        };
        let mut letters = String::new();
        let mut bound = |rest: &mut &str, context| {
            let field =
                count(rest, context).checked_sub(1).unwrap_or_else(|| invalid("field number is zero"));
            let offset = rest.strip_prefix('.').map(|after| *rest = after).map(|()| count(rest, "after '.'"));
            let (own, after) = rest.split_at(rest.find(|c| !LETTERS.contains(c)).unwrap_or(rest.len()));
            *rest = after;
            letters.push_str(own);
            Bound { field, offset, skips_blanks: own.contains('b') }
        };
        let mut start = bound(&mut rest, "at field start");
        let mut end =
            rest.strip_prefix(',').map(|after| rest = after).map(|()| bound(&mut rest, "after ','"));
        if start.offset == Some(0) {
            invalid("character offset is zero");
        } else if !rest.is_empty() {
            invalid("stray character in field spec");
        } else if letters.is_empty() {
            letters = global.to_owned();
            end.iter_mut().chain([&mut start]).for_each(|bound| bound.skips_blanks = global.contains('b'));
        }
        let among =
            |choices: &str| choices.chars().filter(|&letter| letters.contains(letter)).collect::<String>();
        if among("ghMn").len() + usize::from(!among("diRV").is_empty()) > 1 {
            die!("options '-{}' are incompatible", among("dfghiMnRV"));
        }
        let (order, filter) = (among("ghMnRV").chars().next(), among("di").chars().next());
        Self {
            start,
            end,
            separator,
            order,
            filter,
            folds_case: letters.contains('f'),
            reversed: letters.contains('r'),
            seed,
        }
    }

    fn field_end(&self, line: &[u8], from: usize) -> usize {
        match self.separator {
            Some(separator) => from + line[from..].iter().take_while(|&&byte| byte != separator).count(),
            None => blank_field_end(line, from),
        }
    }

    /// Where the field that is `fields` after the one at `from` starts.
    fn field_start(&self, line: &[u8], from: usize, fields: usize) -> usize {
        let next = |at, _| (self.field_end(line, at) + usize::from(self.separator.is_some())).min(line.len());
        (0..fields.min(line.len())).fold(from, next)
    }

    fn extract<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        let inside = |at, bound: Bound, offset: usize| {
            (if bound.skips_blanks { skip_blanks(line, at) } else { at })
                .saturating_add(offset)
                .min(line.len())
        };
        let first = self.field_start(line, 0, self.start.field);
        let start = inside(first, self.start, self.start.offset.unwrap_or(1) - 1);
        let end = self.end.map_or(line.len(), |end| {
            let last =
                if end.field == self.start.field { first } else { self.field_start(line, 0, end.field) };
            end.offset
                .filter(|&offset| offset > 0)
                .map_or_else(|| self.field_end(line, last), |offset| inside(last, end, offset))
        });
        &line[start..end.max(start)]
    }

    /// The bytes of a key that count, as they count.
    fn letters(&self, key: &[u8]) -> impl Iterator<Item = u8> {
        let counts = |byte: &u8| match self.filter {
            Some('d') => byte.is_ascii_alphanumeric() || text::is_blank(*byte),
            Some(_) => (b' '..=b'~').contains(byte),
            None => true,
        };
        key.iter()
            .copied()
            .filter(counts)
            .map(|byte| if self.folds_case { byte.to_ascii_uppercase() } else { byte })
    }

    pub fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        let (left, right) = (self.extract(left), self.extract(right));
        let order = match self.order {
            None if self.filter.is_none() && !self.folds_case => left.cmp(right),
            None => self.letters(left).cmp(self.letters(right)),
            Some('n') => Decimal::read(left).compare(&Decimal::read(right)),
            Some('h') => {
                let (left, right) = (Decimal::read(left), Decimal::read(right));
                left.unit().cmp(&right.unit()).then_with(|| left.compare(&right))
            }
            Some('V') if !self.folds_case => compare_versions(left, right),
            Some('V') => compare_versions(&left.to_ascii_uppercase(), &right.to_ascii_uppercase()),
            Some(_) => self.rank(left).cmp(&self.rank(right)),
        };
        if self.reversed { order.reverse() } else { order }
    }

    /// The rank of a key in the orders `g`, `M` and `R`.
    fn rank(&self, key: &[u8]) -> u64 {
        match self.order {
            Some('g') => number::leading_float(key)
                .map_or(0, |(value, _)| if value.is_nan() { 1 } else { ordered_bits(value) }),
            Some('M') => {
                let name = key[skip_blanks(key, 0)..].get(..3).unwrap_or_default();
                let mut months = b"janfebmaraprmayjunjulaugsepoctnovdec".chunks(3);
                months.position(|month| month.eq_ignore_ascii_case(name)).map_or(0, |month| month as u64 + 1)
            }
            _ => FixedState::with_seed(self.seed).hash_one(key),
        }
    }

    /// A number that orders lines as the key does from its byte `depth` on, if there is one.
    pub fn digest(&self, line: &[u8], depth: usize) -> Option<u64> {
        let key = self.extract(line);
        let digest = match self.order {
            None if self.filter.is_none() => {
                let rest = &key[depth..];
                let bytes = rest
                    .iter()
                    .take(DIGEST_BYTES)
                    .map(|&byte| if self.folds_case { byte.to_ascii_uppercase() } else { byte });
                let append_byte =
                    |digest, (at, byte): (usize, u8)| digest | u64::from(byte) << (8 * (DIGEST_BYTES - at));
                bytes.enumerate().fold(rest.len().min(DIGEST_BYTES + 1) as u64, append_byte)
            }
            Some('n') => ordered_bits(Decimal::read(key).exact()?),
            Some('g' | 'M' | 'R') => self.rank(key),
            _ => return None,
        };
        Some(if self.reversed { !digest } else { digest })
    }

    /// The depth of the next digest, if the key goes on after this one.
    pub fn next_depth(&self, digest: u64, depth: usize) -> Option<usize> {
        let length = if self.reversed { !digest } else { digest } as u8;
        (self.order.is_none() && usize::from(length) > DIGEST_BYTES).then_some(depth + DIGEST_BYTES)
    }
}

fn ordered_bits(value: f64) -> u64 {
    if value < 0.0 { !value.to_bits() } else { value.to_bits() | 1 << 63 }
}

/// A number of any length, without the zeros that do not count.
struct Decimal<'a> {
    sign: i8,
    whole: &'a [u8],
    fraction: &'a [u8],
    suffix: Option<u8>,
}

fn take_digits<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    rest.split_off(..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()).unwrap_or_default()
}

fn trim_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

fn compare_whole(left: &[u8], right: &[u8]) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

impl<'a> Decimal<'a> {
    fn read(key: &'a [u8]) -> Self {
        let signed = &key[skip_blanks(key, 0)..];
        let mut rest = signed.strip_prefix(b"-").unwrap_or(signed);
        let sign = if rest.len() < signed.len() { -1 } else { 1 };
        let whole = trim_zeros(take_digits(&mut rest));
        let mut fraction =
            rest.strip_prefix(b".").map(|after| rest = after).map_or(&[][..], |()| take_digits(&mut rest));
        while let [kept @ .., b'0'] = fraction {
            fraction = kept;
        }
        Self {
            sign: if whole.is_empty() && fraction.is_empty() { 0 } else { sign },
            whole,
            fraction,
            suffix: rest.first().copied(),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let size = compare_whole(self.whole, other.whole).then_with(|| self.fraction.cmp(other.fraction));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }

    fn exact(&self) -> Option<f64> {
        (self.whole.len() + self.fraction.len() <= EXACT_DIGITS).then(|| {
            let digits = self
                .whole
                .iter()
                .chain(self.fraction)
                .fold(0, |value, digit| value * 10 + u64::from(digit - b'0'));
            f64::from(self.sign) * digits as f64 / 10_u64.pow(self.fraction.len() as u32) as f64
        })
    }

    fn unit(&self) -> i8 {
        let suffix = self.suffix.map(|suffix| if suffix == b'k' { b'K' } else { suffix });
        b"KMGTPEZY".iter().position(|&unit| Some(unit) == suffix).map_or(0, |power| power as i8 + 1)
            * self.sign
    }
}

/// GNU's order for file names that hold version numbers.
pub fn compare_versions(left: &[u8], right: &[u8]) -> Ordering {
    let class =
        |name: &[u8]| [name.is_empty(), name == b".", name == b"..", name.starts_with(b".")].map(|is| !is);
    class(left)
        .cmp(&class(right))
        .then_with(|| compare_parts(stem(left), stem(right)))
        .then_with(|| compare_parts(left, right))
}

/// `name` without extensions such as `.tar.gz`.
fn stem(mut name: &[u8]) -> &[u8] {
    while let Some(dot) = memchr::memrchr(b'.', name).filter(|&dot| dot > 0) {
        let is_word = name[dot + 1..].iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'~');
        if !is_word || name.get(dot + 1).is_none_or(u8::is_ascii_digit) {
            break;
        }
        name = &name[..dot];
    }
    name
}

fn compare_parts(mut left: &[u8], mut right: &[u8]) -> Ordering {
    let weight = |rest: &[u8]| match rest.first() {
        Some(b'~') => -2,
        None => -1,
        Some(b'0'..=b'9') => 0,
        Some(&byte) => i32::from(byte) + if byte.is_ascii_alphabetic() { 0 } else { 256 },
    };
    while !left.is_empty() || !right.is_empty() {
        let order = match (weight(left), weight(right)) {
            (0 | -1, 0 | -1) => {
                compare_whole(trim_zeros(take_digits(&mut left)), trim_zeros(take_digits(&mut right)))
            }
            (ours, theirs) => {
                _ = (left.split_off_first(), right.split_off_first());
                ours.cmp(&theirs)
            }
        };
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}
