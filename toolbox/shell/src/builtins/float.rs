//! Numbers for `%f`, `%e` and `%g`.
//!
//! bash reads them as the 80-bit floats of x86, so `printf %.2f 2.675` rounds as no `f64` would. They are kept
//! here as exact decimals, after rounding to that many bits.

/// Past this power of ten a number counts as infinite, or as zero.
const LARGEST_EXPONENT: i32 = 4932;

/// Any float holds this many digits, so rounding to binary then matters only to break a tie.
const SAFE_DIGITS: i32 = 15;

/// `0.digits` times ten to the power `point`, with no zeros at either end of the digits.
#[derive(Clone, Default)]
pub struct Decimal {
    digits: Vec<u8>,
    point: i32,
}

impl Decimal {
    /// Reads as much of an unsigned number as there is, and says how many bytes that was.
    pub fn read(text: &[u8]) -> (Self, usize) {
        let run = |from: usize| text.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count();
        let whole = run(0);
        let mut used = if text.get(whole) == Some(&b'.') { whole + 1 + run(whole + 1) } else { whole };
        let digits: Vec<u8> =
            text[..used].iter().filter(|&&byte| byte != b'.').map(|byte| byte - b'0').collect();
        if digits.is_empty() {
            return (Self::default(), 0);
        }
        let mut point = whole as i32;
        let exponent_digits = used + 1 + usize::from(matches!(text.get(used + 1), Some(b'+' | b'-')));
        if matches!(text.get(used), Some(b'e' | b'E')) && run(exponent_digits) > 0 {
            let end = exponent_digits + run(exponent_digits);
            let exponent = crate::text::integer(&text[used + 1..end]).unwrap_or(i64::MAX);
            point += exponent.clamp(-99_999, 99_999) as i32;
            used = end;
        }
        let mut number = Self { digits, point };
        number.trim();
        (if number.point < -LARGEST_EXPONENT { Self::default() } else { number }, used)
    }

    pub fn is_infinite(&self) -> bool {
        self.point > LARGEST_EXPONENT + 1
    }

    fn trim(&mut self) {
        let leading = self.digits.iter().take_while(|&&digit| digit == 0).count();
        self.digits.drain(..leading);
        while self.digits.pop_if(|digit| *digit == 0).is_some() {}
        self.point = if self.digits.is_empty() { 1 } else { self.point - leading as i32 };
    }

    fn multiply(&mut self, factor: u8) {
        let mut carry = 0;
        for digit in self.digits.iter_mut().rev() {
            let product = *digit * factor + carry;
            (*digit, carry) = (product % 10, product / 10);
        }
        self.digits.insert(0, carry);
        self.point += 1;
        self.trim();
    }

    fn scale_by_two(&mut self, up: bool) {
        self.multiply(if up { 2 } else { 5 });
        self.point -= i32::from(!up);
    }

    /// The whole part, or as much as fits.
    fn whole(&self) -> u128 {
        (0..self.point.min(38)).fold(0, |whole, at| whole * 10 + u128::from(self.digit(at)))
    }

    fn digit(&self, at: i32) -> u8 {
        usize::try_from(at).ok().and_then(|at| self.digits.get(at)).copied().unwrap_or(0)
    }

    fn is_half_after(&self, count: i32) -> bool {
        self.digit(count) == 5 && self.digits.len() as i32 == count + 1
    }

    /// Keeps the first `count` digits, rounding a half to the even side.
    fn round(&mut self, count: i32) {
        let up =
            if self.is_half_after(count) { self.digit(count - 1) % 2 == 1 } else { self.digit(count) >= 5 };
        self.digits.truncate(count.max(0) as usize);
        if up {
            while self.digits.pop_if(|digit| *digit == 9).is_some() {}
            match self.digits.last_mut() {
                Some(digit) => *digit += 1,
                None => (self.digits, self.point) = (vec![1], self.point + 1),
            }
        }
        self.trim();
    }

    /// The nearest binary float with a mantissa of `bits`.
    fn rounded_to_bits(mut self, bits: u32) -> Self {
        let up = self.whole() < 1 << (bits - 1);
        let mut steps = 0;
        while self.whole() >> (bits - 1) != 1 {
            self.scale_by_two(up);
            steps += 1;
        }
        self.round(self.point);
        (0..steps).for_each(|_| self.scale_by_two(!up));
        self
    }

    fn written(&self, from: i32, to: i32) -> String {
        (from..to).map(|at| char::from(b'0' + self.digit(at))).collect()
    }

    /// `conversion` is `f`, `e` or `g`. With `alternate`, the point and the last zeros stay.
    pub fn format(mut self, bits: u32, conversion: u8, precision: i32, alternate: bool) -> String {
        let significant = |number: &Self| match conversion {
            b'f' => number.point + precision,
            b'e' => precision + 1,
            _ => precision.max(1),
        };
        let count = significant(&self);
        let is_long = count.max(self.digits.len() as i32) > SAFE_DIGITS;
        if !self.digits.is_empty() && (is_long || self.is_half_after(count)) {
            self = self.rounded_to_bits(bits);
        }
        self.round(significant(&self));
        let (mut decimal_count, mut scientific) = (precision, conversion == b'e');
        if conversion == b'g' {
            scientific = !(-3..=count).contains(&self.point);
            let shown = if alternate { count } else { self.digits.len() as i32 };
            decimal_count = (shown - if scientific { 1 } else { self.point }).max(0);
        }
        let point = if scientific { 1 } else { self.point };
        let dot = if decimal_count > 0 || alternate { "." } else { "" };
        let exponent = if scientific { format!("e{:+03}", self.point - 1) } else { String::new() };
        let (whole, fraction) =
            (self.written(0.min(point - 1), point), self.written(point, point + decimal_count));
        format!("{whole}{dot}{fraction}{exponent}")
    }
}
