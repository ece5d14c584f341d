//! The built-in functions.

use jiff::{Span, Timestamp, civil, tz::TimeZone};
use program::number::Layout;
use program::pattern::Pattern;
use program::{output, process, text, time};

use super::eval::push_value;
use super::machine::Machine;
use super::record::Separator;
use super::syntax::{Builtin, CONVFMT, Expr, RLENGTH, RSTART};
use super::value::{Value, to_integer};

/// glibc's `random`, so that a seeded program gives the real numbers.
pub struct Random {
    seed: f64,
    state: [u32; 31],
    at: usize,
}

impl Random {
    pub fn new(seed: f64) -> Self {
        let mut word = i64::from(Some(to_integer(seed)).filter(|&seed| seed != 0).unwrap_or(1));
        let state = std::array::from_fn(|_| {
            let next = (word * 16807).rem_euclid(i32::MAX.into());
            std::mem::replace(&mut word, next) as u32
        });
        let mut random = Self { seed, state, at: 0 };
        (0..310).for_each(|_| _ = random.next());
        random
    }

    fn next(&mut self) -> f64 {
        let front = (self.at + 3) % 31;
        self.state[front] = self.state[front].wrapping_add(self.state[self.at]);
        self.at = (self.at + 1) % 31;
        f64::from(self.state[front] >> 1) / f64::from(i32::MAX)
    }
}

fn now() -> f64 {
    (time::now_ns() / 1_000_000_000) as f64
}

/// Replaces the first match, or all, and counts them.
fn substitute(pattern: &Pattern, subject: &[u8], replacement: &[u8], all: bool) -> (Vec<u8>, usize) {
    let search = pattern.search(subject);
    let (mut result, mut count, mut copied, mut from) = (Vec::new(), 0, 0, 0);
    while let Some(found) = search.find(from).filter(|_| all || count == 0) {
        from = found.end + usize::from(found.is_empty());
        if found.is_empty() && count > 0 && found.start == copied {
            continue;
        }
        result.reserve(subject.len() - copied);
        result.extend_from_slice(&subject[copied..found.start]);
        let mut rest = replacement;
        while let Some(&byte) = rest.split_off_first() {
            match (byte, rest.first()) {
                (b'\\', Some(b'&' | b'\\')) => result.extend(rest.split_off_first()),
                (b'&', _) => result.extend_from_slice(&subject[found.clone()]),
                _ => result.push(byte),
            }
        }
        (copied, count) = (found.end, count + 1);
    }
    if count > 0 {
        result.extend_from_slice(&subject[copied..]);
    }
    (result, count)
}

/// Reads `YYYY MM DD HH MM SS`, whose parts may be out of range.
fn make_time(parts: &[u8]) -> Option<f64> {
    let parts: Vec<i64> =
        text::from_bytes(parts).split_whitespace().map_while(|part| part.parse().ok()).collect();
    let [year, month, day, hour, minute, second, ..] = parts[..] else { return None };
    let start = civil::Date::new(year.try_into().ok()?, 1, 1)
        .ok()?
        .checked_add(Span::new().try_months(month - 1).ok()?);
    let seconds = Span::new().try_seconds((((day - 1) * 24 + hour) * 60 + minute) * 60 + second).ok()?;
    let local = start.ok()?.at(0, 0, 0, 0).checked_add(seconds).ok()?;
    Some(local.to_zoned_datetime(time::zone()).ok()?.timestamp().as_second() as f64)
}

impl Machine<'_> {
    pub fn builtin(&mut self, builtin: Builtin, arguments: &[Expr]) -> Value {
        Value::Number(match builtin {
            Builtin::Math(function) => function(self.number(&arguments[0])),
            Builtin::Atan2 => self.number(&arguments[0]).atan2(self.number(&arguments[1])),
            Builtin::Rand => self.random.next(),
            Builtin::Srand => {
                let seed = arguments.first().map_or_else(now, |seed| self.number(seed));
                std::mem::replace(&mut self.random, Random::new(seed)).seed
            }
            Builtin::Length => match &arguments[0] {
                Expr::Variable(variable) if matches!(self.value(&arguments[0]), Value::Array(_)) => {
                    self.array(*variable).len() as f64
                }
                subject => self.with_text(subject, <[u8]>::len) as f64,
            },
            Builtin::Index => {
                let needle = self.text(&arguments[1]);
                self.with_text(&arguments[0], |subject| memchr::memmem::find(subject, &needle))
                    .map_or(0.0, |at| at as f64 + 1.0)
            }
            Builtin::Match => {
                let pattern = self.regex(&arguments[1]);
                let found = self.with_text(&arguments[0], |subject| pattern.search(subject).find(0));
                let (start, length) =
                    found.map_or((0.0, -1.0), |found| (found.start as f64 + 1.0, found.len() as f64));
                (self.variables[RSTART], self.variables[RLENGTH]) =
                    (Value::Number(start), Value::Number(length));
                start
            }
            Builtin::Split => self.split(arguments) as f64,
            Builtin::Sub | Builtin::Gsub => {
                self.substitute(arguments, matches!(builtin, Builtin::Gsub)) as f64
            }
            Builtin::Substr => return self.substring(arguments),
            Builtin::Sprintf => {
                let start = self.scratch.len();
                self.format(arguments, "sprintf");
                return Value::Text(self.take_scratch(start));
            }
            Builtin::ToLower | Builtin::ToUpper => {
                let start = self.scratch.len();
                self.append(&arguments[0]);
                match builtin {
                    Builtin::ToLower => self.scratch[start..].make_ascii_lowercase(),
                    _ => self.scratch[start..].make_ascii_uppercase(),
                }
                return Value::Text(self.take_scratch(start));
            }
            Builtin::Close => {
                let name = self.text(&arguments[0]);
                self.streams.close(&name).into()
            }
            Builtin::Flush if arguments.is_empty() => {
                output::flush();
                0.0
            }
            Builtin::Flush => {
                let name = self.text(&arguments[0]);
                f64::from(self.streams.flush(&name)) - 1.0
            }
            Builtin::System => {
                let line = self.text(&arguments[0]);
                self.streams.flush(b"");
                process::run(&process::shell(&line)).unwrap_or(127).into()
            }
            Builtin::Systime => now(),
            Builtin::Mktime => self.with_text(&arguments[0], make_time).unwrap_or(-1.0),
            Builtin::Strftime => {
                let format = arguments
                    .first()
                    .map_or("%c".into(), |format| text::from_bytes(&self.text(format)).into_owned());
                let seconds = arguments.get(1).map_or_else(now, |seconds| self.number(seconds));
                let zone = if arguments.get(2).is_some_and(|utc| self.test(utc)) {
                    TimeZone::UTC
                } else {
                    time::zone()
                };
                let moment =
                    Timestamp::from_second(seconds as i64).unwrap_or_default().to_zoned_datetime(zone);
                return Value::text(&time::format(&moment, &format));
            }
        })
    }

    fn substring(&mut self, arguments: &[Expr]) -> Value {
        let start = i64::from(to_integer(self.number(&arguments[1])));
        let length = i64::from(arguments.get(2).map_or(i32::MAX, |length| to_integer(self.number(length))));
        // Unlike POSIX, mawk lengthens the result when the start is negative.
        let (skipped, length) = ((start - 1).max(0), (length - start.min(0)).max(0));
        self.with_text(&arguments[0], |subject| {
            let [from, to] = [skipped, skipped + length].map(|at| at.min(subject.len() as i64) as usize);
            Value::Text(subject[from..to].into())
        })
    }

    fn split(&mut self, arguments: &[Expr]) -> usize {
        let Expr::Variable(array) = arguments[1] else { unreachable!("the parser took a name") };
        let subject = self.text(&arguments[0]);
        let separator = match arguments.get(2) {
            None => self.field_separator.clone(),
            Some(Expr::Regex(pattern)) => Separator::Regex(pattern.clone()),
            Some(separator) => {
                let source = self.text(separator);
                self.separator(&source, true)
            }
        };
        let mut spans = Vec::with_capacity(16);
        separator.split(&subject, &mut spans);
        let array = self.array(array);
        array.clear();
        array.list.extend(spans.into_iter().map(|span| Value::Input(subject[span].into())));
        array.len()
    }

    fn substitute(&mut self, arguments: &[Expr], all: bool) -> usize {
        let (pattern, replacement) = (self.regex(&arguments[0]), self.text(&arguments[1]));
        let (format, mut count) = (self.variables[CONVFMT].clone(), 0);
        self.modify(&arguments[2], |old| {
            let mut digits = Vec::new();
            let subject = old.bytes().unwrap_or_else(|| {
                push_value(&mut digits, old, &format);
                &digits
            });
            let result;
            (result, count) = substitute(&pattern, subject, &replacement, all);
            (count > 0).then(|| if matches!(arguments[2], Expr::Field(_)) { Value::Input } else { Value::Text }(result.into()))
        });
        count
    }

    /// Appends what `printf` would print to the scratch space.
    pub fn format(&mut self, arguments: &[Expr], caller: &str) {
        let (start, format) = (self.scratch.len(), self.text(&arguments[0]));
        let (mut rest, mut arguments, mut conversions) = (&format[..], arguments[1..].iter(), 0);
        let fail = |machine: &mut Self, problem: &str| -> ! {
            if caller == "printf" {
                output::bytes(&machine.scratch[start..]);
            }
            machine.fail(&format!("{problem} {caller}(\"{}\")", text::from_bytes(&format)))
        };
        while let Some(&byte) = rest.split_off_first() {
            if byte != b'%' || rest.first() == Some(&b'%') {
                self.scratch.push(byte);
                rest = &rest[usize::from(byte == b'%')..];
                continue;
            }
            conversions += 1;
            let layout =
                Layout::read(&mut rest, || arguments.next().map_or(0, |count| self.number(count) as i64));
            let Some(argument) = arguments.next() else { fail(self, "not enough arguments passed to") };
            while matches!(rest.first(), Some(b'l' | b'h')) {
                rest = &rest[1..];
            }
            match rest.split_off_first() {
                Some(b's') if layout.width == 0 && layout.precision.is_none() => self.append(argument),
                Some(b's') => {
                    let text = self.text(argument);
                    layout.string(&mut self.scratch, &text);
                }
                Some(b'c') => {
                    let value = self.value(argument);
                    let first = || value.bytes().and_then(|bytes| bytes.first().copied()).unwrap_or(0);
                    let byte = value.numeric().map_or_else(first, |code| to_integer(code) as u8);
                    Layout { precision: None, ..layout }.string(&mut self.scratch, &[byte]);
                }
                Some(b'd' | b'i') => {
                    let integer = to_integer(self.number(argument));
                    layout.integer(&mut self.scratch, integer.into(), b'd');
                }
                Some(&conversion @ (b'o' | b'u' | b'x' | b'X')) => {
                    let integer = self.number(argument) as u32;
                    layout.integer(&mut self.scratch, integer.into(), conversion);
                }
                Some(&conversion @ (b'e' | b'E' | b'f' | b'g' | b'G')) => {
                    let number = self.number(argument);
                    layout.float(&mut self.scratch, number, conversion);
                }
                _ => fail(self, &format!("improper conversion(number {conversions}) in")),
            }
        }
        arguments.for_each(|unused| self.perform(unused));
    }
}
