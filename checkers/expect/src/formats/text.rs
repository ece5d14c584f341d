//! Lines. Line endings, trailing blanks and blank lines at the end do not count.

use super::{first_in_lists, mismatch, sort_key};
use crate::settings::Rule;
use crate::{numbers, quoted};

pub fn difference(expected: &str, actual: &str, rule: Rule, numeric: bool) -> Option<String> {
    let [expected, actual] =
        [expected, actual].map(|text| text.trim_end().lines().map(str::trim_end).collect::<Vec<_>>());
    let numeric = numeric || rule.tolerance.is_some();
    let same = |a: &str, b: &str| a == b || (numeric && same_but_for_numbers(a, b, rule.tolerance));
    first_in_lists(
        [&expected, &actual],
        rule.order,
        |line| sort_key(pieces(line)),
        |number, expected, actual| {
            if expected.zip(actual).is_some_and(|(a, b)| same(a, b)) {
                return None;
            }
            mismatch(
                &format!("line {number}"),
                expected.map(|line| quoted(line)),
                actual.map(|line| quoted(line)),
            )
        },
    )
}

fn same_but_for_numbers(expected: &str, actual: &str, tolerance: Option<f64>) -> bool {
    // Tools such as `wc` pad a lone number.
    numbers::same(expected.trim(), actual.trim(), tolerance) && numbers::parse(expected.trim()).is_some()
        || expected.matches(is_separator).eq(actual.matches(is_separator))
            && pieces(expected).zip(pieces(actual)).all(|(a, b)| numbers::same(a, b, tolerance))
}

fn pieces(line: &str) -> impl Iterator<Item = &str> {
    line.split(is_separator)
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",;:|$%()".contains(c)
}
