//! Recognizes days, months and years, and converts between their formats.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::ToSpan;
use jiff::civil::Date;
use regex::Regex;

use crate::derive::search::remove_overlaps;

/// Formats that can be read without knowing the user's locale.
const FORMATS: [&str; 19] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y_%m_%d",
    "%Y%m%d",
    "%d.%m.%Y",
    "%d/%b/%Y",
    "%B %-d, %Y",
    "%-d %B %Y",
    "%Y-%m",
    "%Y/%m",
    "%Y_%m",
    "%Y%m",
    "%m.%Y",
    "%m/%Y",
    "%b/%Y",
    "%B %Y",
    "%b %Y",
    "%B",
    "%Y",
];
const MONTHS: &str = "january|february|march|april|may|june|july|august|september|october|november|december";
/// The year of a month that is named without one, unless the input shows another.
const DEFAULT_YEAR: i16 = 2000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DateLiteral {
    /// The first day of a month or a year.
    date: Date,
    pub format: &'static str,
    is_lowercase: bool,
}

pub fn find_dates(text: &str) -> Vec<(Range<usize>, DateLiteral)> {
    static PATTERNS: LazyLock<[Regex; FORMATS.len()]> = LazyLock::new(|| {
        let (long, short) = (format!("(?:{MONTHS})"), "[a-z]{3}");
        let fields = [(".", r"\."), ("%Y", "(?:19|20)[0-9]{2}"), ("%m", "[01][0-9]"), ("%d", "[0-3][0-9]")];
        let fields = fields.into_iter().chain([("%-d", "[0-9]{1,2}"), ("%B", &long), ("%b", short)]);
        let replace = |pattern: String, (field, digits): (&str, &str)| pattern.replace(field, digits);
        FORMATS.map(|format| Regex::new(&fields.clone().fold(format!("(?i-u){format}"), replace)).unwrap())
    });
    let mut dates = Vec::new();
    for (format, pattern) in FORMATS.into_iter().zip(&*PATTERNS) {
        dates.extend(pattern.find_iter(text).filter_map(|found| {
            let is_inside_word = text[..found.start()].ends_with(char::is_alphanumeric)
                || text[found.end()..].starts_with(char::is_alphanumeric);
            let fields = jiff::fmt::strtime::parse(format.replace("%-d", "%d"), found.as_str()).ok()?;
            let (month, day) = (fields.month().unwrap_or(1), fields.day().unwrap_or(1));
            let date = Date::new(fields.year().unwrap_or(DEFAULT_YEAR), month, day).ok()?;
            let is_lowercase = !found.as_str().contains(char::is_uppercase) && format.contains(['B', 'b']);
            (!is_inside_word).then_some((found.range(), DateLiteral { date, format, is_lowercase }))
        }));
    }
    remove_overlaps(dates)
}

impl DateLiteral {
    /// Takes a missing year from the first ISO date of the same month in `text`.
    pub fn with_year_from(self, text: &str) -> Self {
        let month = format!("-{:02}", self.date.month());
        let parse_year = |(end, _): (usize, _)| text.get(end.checked_sub(4)?..end)?.parse().ok();
        let year = text.match_indices(&month).filter_map(parse_year).find(|year| (1900..2100).contains(year));
        let date = year
            .filter(|_| !self.format.contains('Y'))
            .and_then(|year| self.date.with().year(year).build().ok());
        Self { date: date.unwrap_or(self.date), ..self }
    }

    /// Returns the date `distance` days, months or years later. A month has 31 days, so that any day stays valid.
    pub fn shift(self, distance: i32) -> Self {
        let mut months = (distance..).map(|months| self.date.saturating_add(months.months()));
        let date = match self.get_fields() {
            [_, _, true] => self.date.saturating_add(distance.days()),
            [_, true, _] => months.find(|date| date.days_in_month() == 31).unwrap_or(self.date),
            _ => self.date.saturating_add(distance.years()),
        };
        Self { date, ..self }
    }

    pub fn to_text(self) -> String {
        let text = self.date.strftime(self.format).to_string();
        if self.is_lowercase { text.to_lowercase() } else { text }
    }

    /// Yields its spellings, and its year and month by themselves, in lower case.
    pub fn list_parts(self) -> impl Iterator<Item = String> {
        let parts = ["%Y", "%m", "%-m", "%b"].map(|format| Self { format, ..self });
        self.list_spellings().chain(parts).map(|part| part.to_text().to_lowercase())
    }

    /// Yields this date in each format of the same precision, and in lower case if it names the month.
    pub fn list_spellings(self) -> impl Iterator<Item = Self> {
        let spellings = FORMATS.into_iter().flat_map(move |format| {
            let cases = if format.contains(['B', 'b']) { &[false, true][..] } else { &[false] };
            cases.iter().map(move |is_lowercase| Self { format, is_lowercase: *is_lowercase, ..self })
        });
        spellings.filter(move |other| other.get_fields()[1..] == self.get_fields()[1..])
    }

    /// Returns a shell expression that converts `variable` from this format to that of `other`. `None` if `other` has a
    /// field that this format lacks.
    pub fn format_conversion(self, other: Self, variable: &str) -> Option<String> {
        let (from, to) = (self.format.replace("%-d", "%d"), other.format);
        let case = if other.is_lowercase { ".lower()" } else { "" };
        let code = format!(
            r#"import sys, time; print(time.strftime("{to}", time.strptime(sys.argv[1], "{from}")){case})"#
        );
        (self.get_fields()[0] || !other.get_fields()[0])
            .then(|| format!("$(python3 -c '{code}' \"${variable}\")"))
    }

    /// Returns whether the format has a year, a month and a day.
    fn get_fields(self) -> [bool; 3] {
        [&['Y'][..], &['m', 'B', 'b'], &['d']].map(|letters| self.format.contains(letters))
    }
}

#[test]
fn dates_keep_their_format_when_shifted() {
    for (text, expected) in [
        ("sales-2026-11.csv", "2026-12"),
        ("since 2026-02-28.", "2026-03-01"),
        ("expenses-march.pdf", "may"),
        ("for December 2026", "January 2027"),
        ("on 31.12.2026", "01.01.2027"),
        ("in 2025", "2026"),
        ("id 120255 of mayor", ""),
    ] {
        let shifted: String = find_dates(text).iter().map(|(_, date)| date.shift(1).to_text()).collect();
        assert_eq!(shifted, expected, "{text}");
    }
}
