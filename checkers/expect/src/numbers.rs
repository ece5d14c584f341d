//! When two pieces of text are the same number.

/// Enough for floating-point noise, and too little to hide a wrong rounding.
const NOISE: f64 = 1e-12;
const MIN_NOISE: f64 = 1e-9;

pub fn same(expected: &str, actual: &str, tolerance: Option<f64>) -> bool {
    if expected == actual {
        return true;
    }
    let (Some(a), Some(b)) = (parse(expected), parse(actual)) else { return false };
    if tolerance.is_none() && is_whole(expected) && is_whole(actual) {
        // Long identifiers differ in digits that a float cannot hold.
        return a == 0.0 && b == 0.0 || expected.trim_start_matches('+') == actual.trim_start_matches('+');
    }
    let scale = a.abs().max(b.abs());
    (a - b).abs() <= tolerance.unwrap_or(0.0) + (scale * NOISE).max(MIN_NOISE * scale.clamp(1e-6, 1.0))
}

/// A decimal number. `007` is a code and `nan` is a word, so neither is one.
pub fn parse(text: &str) -> Option<f64> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes();
    let padded = digits.len() > 1 && digits[0] == b'0' && digits[1].is_ascii_digit();
    text.parse().ok().filter(|number: &f64| number.is_finite() && !padded)
}

fn is_whole(text: &str) -> bool {
    !text.contains(['.', 'e', 'E'])
}
