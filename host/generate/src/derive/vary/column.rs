//! Describes the values of one column, so that new values follow their distribution.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use rand::{Rng, RngExt};
use regex::Regex;

/// Numbers in columns with these names are identifiers, and are not varied.
const IDENTIFIER_NAMES: &str =
    "id code status year month day zip phone version sku key no page next cursor offset";
/// With fewer values, repetitions and the range say little about a column.
const MIN_SAMPLE_SIZE: usize = 12;

/// A number and its formatting, such as `$4.50` or `12ms`.
pub struct Number<'a> {
    prefix: &'a str,
    pub value: f64,
    decimals: usize,
    suffix: &'a str,
}

impl<'a> Number<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^( *[$€£]?)(-?(?:0|[1-9][0-9]{0,8})(?:\.([0-9]{1,6}))?)((?:%|ms|s|[kKMG]B?)? *)$")
                .unwrap()
        });
        if !text.bytes().take(6).any(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let parts = NUMBER.captures(text)?;
        let part = |index| parts.get(index).map_or("", |part| part.as_str());
        Some(Self { prefix: part(1), value: part(2).parse().ok()?, decimals: part(3).len(), suffix: part(4) })
    }

    /// Formats `value` like this number.
    pub fn format(&self, value: f64) -> String {
        let scale = 10f64.powi(self.decimals as i32);
        // Adding zero converts -0.0 to 0.0.
        let rounded = (value * scale).round() / scale + 0.0;
        format!("{}{rounded:.*}{}", self.prefix, self.decimals, self.suffix)
    }
}

/// Yields the numbers in `text` that are not part of a word, date or path.
pub fn find_numbers(text: &str) -> impl Iterator<Item = f64> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[0-9A-Za-z_]+(?:[-.:,/][0-9A-Za-z_]+)*").unwrap());
    WORD.find_iter(text)
        .filter_map(|word| word.as_str().parse().ok())
        .filter(|number: &f64| number.is_finite())
}

#[derive(Debug, Clone, Default)]
pub struct Column {
    /// All values, in file order.
    pub values: Vec<String>,
    pub distinct: BTreeSet<String>,
    /// The values of a quantity, in ascending order. Empty for any other column.
    amounts: Vec<f64>,
    /// Whether the column is either side of a join.
    pub is_joined: bool,
    /// Whether another column references these values, so that their records must be kept.
    pub is_target: bool,
}

impl Column {
    pub fn new(name: &str, values: Vec<String>) -> Self {
        let distinct: BTreeSet<_> = values.iter().cloned().collect();
        let mut amounts = Vec::from_iter(values.iter().filter_map(|text| Some(Number::parse(text)?.value)));
        let is_sequence = amounts.len() > 2 && amounts.windows(2).all(|pair| pair[1] - pair[0] == 1.0);
        let is_category =
            values.len() >= MIN_SAMPLE_SIZE && distinct.len() * 4 <= values.len() && distinct.len() <= 8;
        if is_identifier(name) || is_sequence || is_category || amounts.len() * 2 <= values.len() {
            amounts.clear();
        }
        amounts.sort_by(f64::total_cmp);
        Self { values, distinct, amounts, ..Self::default() }
    }

    pub fn is_unique(&self) -> bool {
        self.values.len() > 1 && self.distinct.len() == self.values.len()
    }

    pub fn is_amount(&self) -> bool {
        !self.amounts.is_empty() && !self.is_joined
    }

    /// Returns true if the values come from a small set, such as regions or log levels.
    pub fn is_category(&self) -> bool {
        self.distinct.len() > 1 && self.distinct.len() * 3 <= self.values.len() * 2
    }

    /// Returns the range of the amounts, widened if they are few.
    pub fn get_range(&self) -> Option<(f64, f64)> {
        let (min, max) = (*self.amounts.first()?, *self.amounts.last()?);
        let is_narrow = self.amounts.len() < MIN_SAMPLE_SIZE / 2 && max > 1.0;
        Some(if is_narrow { (min.min(min / 2.0).ceil(), max * 1.5 + 5.0) } else { (min, max) })
    }

    /// Draws between two adjacent amounts, so that a skewed distribution stays skewed.
    pub fn draw_amount(&self, rng: &mut impl Rng) -> Option<f64> {
        let (min, max) = self.get_range()?;
        if self.amounts.len() < MIN_SAMPLE_SIZE {
            return Some(rng.random_range(min..=max));
        }
        let index = rng.random_range(1..self.amounts.len());
        Some(rng.random_range(self.amounts[index - 1]..=self.amounts[index]))
    }
}

fn is_identifier(name: &str) -> bool {
    let lower = name.to_lowercase();
    name.ends_with("Id")
        || lower
            .rsplit(['_', ' ', '-', '.'])
            .next()
            .is_some_and(|last| IDENTIFIER_NAMES.split(' ').any(|name| name == last))
}

/// Columns by file group and column name.
pub type Columns = BTreeMap<(String, String), Column>;

/// Yields the columns that have a name. Those of prose and source code are only positions in a line.
pub fn iter_named_columns(columns: &Columns) -> impl Iterator<Item = &Column> {
    columns.iter().filter(|((_, name), _)| name.parse::<u8>().is_err()).map(|(_, column)| column)
}

/// Marks the columns that join one file to another.
pub fn mark_joins(columns: &mut Columns) {
    let mut joins = Vec::new();
    for (target_name, target) in columns.iter().filter(|(_, column)| column.is_unique()) {
        for (source_name, source) in columns.iter().filter(|(name, _)| *name != target_name) {
            let is_other_file = source_name.0 != target_name.0;
            // Small amounts match row numbers by chance.
            let is_plausible = if source.amounts.is_empty() {
                is_other_file || is_identifier(&source_name.1)
            } else {
                is_other_file && source_name.1.contains(target_name.1.as_str())
            };
            let count_shared =
                || source.distinct.iter().filter(|value| target.distinct.contains(*value)).count();
            if is_plausible && count_shared() * 2 > source.distinct.len() {
                joins.push((source_name.clone(), target_name.clone()));
            }
        }
    }
    for (source, target) in joins {
        columns.entry(source).or_default().is_joined = true;
        let target = columns.entry(target).or_default();
        (target.is_joined, target.is_target) = (true, true);
    }
}
