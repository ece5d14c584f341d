//! Numbers as C and GNU read and print them.

use crate::text;

/// C's `strtod`: the number that `bytes` starts with, and where it ends.
pub fn leading_float(bytes: &[u8]) -> Option<(f64, usize)> {
    let start = bytes.iter().position(|&byte| !text::is_space(byte))?;
    let sign = if bytes[start] == b'-' { -1.0 } else { 1.0 };
    let first = start + usize::from(matches!(bytes[start], b'+' | b'-'));
    let (value, length) = short_decimal(&bytes[first..]).or_else(|| unsigned_float(&bytes[first..]))?;
    Some((sign * value, first + length))
}

/// The common case. Up to 15 digits are exact in a double, so one division rounds correctly.
#[inline]
fn short_decimal(bytes: &[u8]) -> Option<(f64, usize)> {
    let (mut digits, mut scale, mut length) = (0_u64, 0_u64, 0);
    for &byte in bytes {
        match byte {
            b'0'..=b'9' if length < 15 => {
                (digits, scale) = (digits * 10 + u64::from(byte - b'0'), scale * 10)
            }
            b'.' if scale == 0 && length > 0 => scale = 1,
            b'0'..=b'9' | b'e' | b'E' | b'x' | b'X' => return None,
            _ => break,
        }
        length += 1;
    }
    (length > 0).then(|| (digits as f64 / scale.max(1) as f64, length))
}

fn unsigned_float(bytes: &[u8]) -> Option<(f64, usize)> {
    let starts =
        |word: &str| bytes.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
    let digits_end =
        |from: usize| from + bytes.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count();
    if starts("0x") && bytes.get(2).is_some_and(u8::is_ascii_hexdigit) {
        let digits = bytes[2..].iter().map_while(|&byte| char::from(byte).to_digit(16));
        return Some(digits.fold((0.0, 2), |(value, end), digit| (value * 16.0 + f64::from(digit), end + 1)));
    }
    let mut end = digits_end(0);
    if bytes.get(end) == Some(&b'.') {
        end = digits_end(end + 1);
    }
    if end == 0 {
        end = ["infinity", "inf", "nan"].into_iter().find(|word| starts(word))?.len();
    } else if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        if digits_end(exponent) > exponent {
            end = digits_end(exponent);
        }
    }
    Some((str::from_utf8(&bytes[..end]).ok()?.parse().ok()?, end))
}

/// A count with an optional unit, such as `10`, `4K` or `1MB`.
pub fn parse_size(size: &str) -> Option<u64> {
    let (digits, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit()).unwrap_or(size.len()));
    let factor = match unit.as_bytes() {
        [] => 1,
        [b'b'] => 512,
        [letter, rest @ ..] => {
            let power = b"KMGTPE".iter().position(|known| *known == letter.to_ascii_uppercase())? as u32 + 1;
            match rest {
                b"" | b"iB" => 1024_u64.pow(power),
                b"B" => 1000_u64.pow(power),
                _ => return None,
            }
        }
    };
    let count: u64 = if digits.is_empty() && !unit.is_empty() { 1 } else { digits.parse().ok()? };
    Some(count.saturating_mul(factor))
}

/// A size as `ls -h` shows it, in powers of `base` and rounded up.
pub fn human_size(size: u64, base: u64) -> String {
    if size < base {
        return size.to_string();
    }
    let mut unit = base;
    for letter in [if base == 1000 { 'k' } else { 'K' }, 'M', 'G', 'T', 'P'] {
        let tenths = (size * 10).div_ceil(unit);
        if tenths < 100 {
            return format!("{}.{}{letter}", tenths / 10, tenths % 10);
        } else if size.div_ceil(unit) < base {
            return format!("{}{letter}", size.div_ceil(unit));
        }
        unit *= base;
    }
    size.to_string()
}

/// Appends `value` in decimal, without the cost of `format!`.
pub fn push_integer(target: &mut Vec<u8>, value: i64) {
    if value < 0 {
        target.push(b'-');
    }
    let (start, mut rest) = (target.len(), value.unsigned_abs());
    loop {
        target.push(b'0' + (rest % 10) as u8);
        rest /= 10;
        if rest == 0 {
            return target[start..].reverse();
        }
    }
}

/// The flags, width and precision of a `printf` conversion.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub left: bool,
    pub zeros: bool,
    pub alternate: bool,
    /// What stands before a number that is not negative.
    pub plus: &'static str,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Layout {
    /// Reads what follows a `%`, up to the conversion letter. `star` supplies the value of a `*`.
    pub fn read(format: &mut &[u8], mut star: impl FnMut() -> i64) -> Self {
        let mut layout = Self::default();
        loop {
            match format.first() {
                Some(b'-') => layout.left = true,
                Some(b'0') => layout.zeros = true,
                Some(b'#') => layout.alternate = true,
                Some(b'+') => layout.plus = "+",
                Some(b' ') => layout.plus = layout.plus.max(" "),
                Some(b'\'') => {}
                _ => break,
            }
            *format = &format[1..];
        }
        let mut count = |format: &mut &[u8]| {
            let length = format.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let (taken, value) = match format.first() {
                Some(b'*') => (1, star()),
                _ => (length, leading_float(&format[..length]).map_or(0, |number| number.0 as i64)),
            };
            *format = &format[taken..];
            value
        };
        let width = count(format);
        (layout.left, layout.width) = (layout.left || width < 0, width.unsigned_abs() as usize);
        if let Some(rest) = format.strip_prefix(b".") {
            *format = rest;
            layout.precision = usize::try_from(count(format)).ok();
        }
        layout
    }

    fn pad(&self, target: &mut Vec<u8>, prefix: &str, body: &[u8], zeros: bool) {
        let padding = self.width.saturating_sub(prefix.len() + body.len());
        let (before, inside, after) = match (self.left, zeros) {
            (true, _) => (0, 0, padding),
            (false, true) => (0, padding, 0),
            (false, false) => (padding, 0, 0),
        };
        target.resize(target.len() + before, b' ');
        target.extend(prefix.bytes());
        target.resize(target.len() + inside, b'0');
        target.extend_from_slice(body);
        target.resize(target.len() + after, b' ');
    }

    /// `%s`.
    pub fn string(&self, target: &mut Vec<u8>, value: &[u8]) {
        self.pad(target, "", &value[..value.len().min(self.precision.unwrap_or(usize::MAX))], false);
    }

    /// `%d`, `%o`, `%x` or `%X`.
    pub fn integer(&self, target: &mut Vec<u8>, value: i64, conversion: u8) {
        if conversion == b'd' && self.width == 0 && self.precision.is_none() && self.plus.is_empty() {
            return push_integer(target, value);
        }
        let (size, least) = (value.unsigned_abs(), self.precision.unwrap_or(0));
        let marked = |prefix| if self.alternate && value != 0 { prefix } else { "" };
        let (prefix, digits) = match conversion {
            b'o' => (marked("0"), format!("{size:0least$o}")),
            b'x' => (marked("0x"), format!("{size:0least$x}")),
            b'X' => (marked("0X"), format!("{size:0least$X}")),
            _ => (if value < 0 { "-" } else { self.plus }, format!("{size:0least$}")),
        };
        self.pad(target, prefix, digits.as_bytes(), self.zeros && self.precision.is_none());
    }

    /// `%f`, `%e`, `%g` or their capitals.
    pub fn float(&self, target: &mut Vec<u8>, value: f64, conversion: u8) {
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let mut digits = match conversion.to_ascii_lowercase() {
            _ if value.is_nan() => "nan".into(),
            _ if value.is_infinite() => "inf".into(),
            b'f' => fixed(size, precision),
            b'e' => {
                let (mantissa, exponent) = scientific(size, precision);
                format!("{mantissa}e{exponent:+03}")
            }
            _ => general(size, precision.max(1), self.alternate),
        };
        if conversion.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        let sign = if value.is_sign_negative() { "-" } else { self.plus };
        self.pad(target, sign, digits.as_bytes(), self.zeros && value.is_finite());
    }
}

fn fixed(size: f64, precision: usize) -> String {
    // Away from a tie, scaling to a whole number rounds as the exact method does, and is far quicker.
    if (1..10).contains(&precision) {
        let unit = 10_u64.pow(precision as u32);
        let scaled = size * unit as f64;
        if scaled < 1e12 && (scaled.fract() - 0.5).abs() > 0.001 {
            let (rounded, mut digits) = ((scaled + 0.5) as u64, Vec::with_capacity(24));
            push_integer(&mut digits, (rounded / unit) as i64);
            let point = digits.len();
            push_integer(&mut digits, (unit + rounded % unit) as i64);
            digits[point] = b'.';
            return text::from_vec(digits);
        }
    }
    format!("{size:.precision$}")
}

fn scientific(size: f64, precision: usize) -> (String, i32) {
    let formatted = format!("{size:.precision$e}");
    let (mantissa, exponent) = formatted.split_once('e').unwrap_or_default();
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

fn general(size: f64, significant: usize, keep_zeros: bool) -> String {
    let trim = |mut digits: String| {
        if digits.contains('.') && !keep_zeros {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        digits
    };
    // Rounding adds a digit only to a row of nines, so most numbers show their exponent at once.
    if significant < 10 && size >= 1.0 && size < 10_u64.pow(significant as u32 - 1) as f64 && !keep_zeros {
        return trim(fixed(size, significant - 1 - (size as u64).ilog10() as usize));
    }
    match scientific(size, significant - 1) {
        (_, exponent) if (-4..significant as i32).contains(&exponent) => {
            trim(fixed(size, (significant as i32 - 1 - exponent) as usize))
        }
        (mantissa, exponent) => format!("{}e{exponent:+03}", trim(mantissa)),
    }
}
