//! Compares two files as data of their format, and names the first difference.

mod archive;
mod structured;
mod table;
mod text;
mod workbook;

use std::path::Path;

use serde::Deserialize;

use crate::composed;
use crate::settings::{Order, Rule};

#[derive(Deserialize, Clone, Copy, PartialEq, Debug)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Jsonl,
    Yaml,
    Toml,
    Ini,
    Xml,
    Csv,
    /// Lines, in which numbers may be spelled differently.
    Text,
    /// Lines, letter for letter: `1.10` is not `1.1` in source code or a log.
    Lines,
    /// Only ever chosen by the name.
    #[serde(skip)]
    Xlsx,
    Bytes,
}

impl Format {
    fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "json" | "geojson" => Self::Json,
            "jsonl" | "ndjson" => Self::Jsonl,
            "yaml" | "yml" => Self::Yaml,
            "toml" => Self::Toml,
            "ini" | "cfg" => Self::Ini,
            "xml" => Self::Xml,
            "csv" | "tsv" => Self::Csv,
            "txt" | "out" => Self::Text,
            "xlsx" | "xlsm" => Self::Xlsx,
            "bin" => Self::Bytes,
            _ => Self::Lines,
        }
    }
}

pub fn difference(path: &Path, expected: &[u8], actual: &[u8], rule: Rule) -> Option<String> {
    if expected == actual {
        return None;
    }
    let format = rule.format.unwrap_or_else(|| Format::of(path));
    if let Some(Ok(expected)) = (format == Format::Xlsx).then(|| workbook::Workbook::read(expected)) {
        return expected.difference(actual, rule);
    }
    if let Some(Ok(expected)) = forge_util::archive::open(expected).filter(|_| format != Format::Bytes) {
        return archive::difference(path, &expected, actual, rule);
    }
    let text =
        forge_util::text::decode(expected).filter(|text| format != Format::Bytes && !text.contains('\0'));
    let Some(expected) = text else {
        let at = expected.iter().zip(actual).take_while(|(a, b)| a == b).count();
        return Some(format!(
            "differs at byte {}: expected {} bytes, found {}",
            at + 1,
            expected.len(),
            actual.len()
        ));
    };
    let Some(actual) = forge_util::text::decode(actual) else { return Some("is not UTF-8 text".into()) };
    let [expected, actual] = [expected, actual].map(composed);
    let is_stamped = expected.contains(forge_util::text::NOW);
    let actual = if is_stamped {
        forge_util::text::mask_times(&actual, |time| !expected.contains(time))
    } else {
        actual
    };
    match format {
        Format::Csv => table::difference(&expected, &actual, rule),
        Format::Text => text::difference(&expected, &actual, rule, true),
        Format::Lines | Format::Xlsx | Format::Bytes => text::difference(&expected, &actual, rule, false),
        Format::Json | Format::Jsonl | Format::Yaml | Format::Toml | Format::Ini | Format::Xml => {
            match (structured::parse(format, &expected), structured::parse(format, &actual)) {
                (Ok(expected), Ok(actual)) => structured::difference(format, &expected, &actual, rule),
                (Ok(_), Err(error)) => {
                    Some(format!("is not valid {}: {error}", format!("{format:?}").to_uppercase()))
                }
                // The name promised a format that the expected file does not keep, such as JSON with comments.
                (Err(_), _) => text::difference(&expected, &actual, rule, false),
            }
        }
    }
}

/// An item's words, then its numbers.
type SortKey = (Vec<String>, Vec<i64>);

/// Pairs up two lists: in order, or sorted by `key` where the order does not matter.
/// `differ` is given each pair, with the number of the actual item counted from 1.
fn first_in_lists<T>(
    [expected, actual]: [&[T]; 2],
    order: Order,
    key: impl Fn(&T) -> SortKey,
    mut differ: impl FnMut(usize, Option<&T>, Option<&T>) -> Option<String>,
) -> Option<String> {
    let [expected, actual] = [expected, actual].map(|items| {
        let mut items: Vec<(usize, &T)> = (1..).zip(items).collect();
        if order == Order::Any {
            items.sort_by_cached_key(|(_, item)| key(item));
        }
        items
    });
    (0..expected.len().max(actual.len())).find_map(|index| {
        let (expected_item, actual_item) = (expected.get(index), actual.get(index));
        let number = actual_item.or(expected_item)?.0;
        let difference = differ(number, expected_item.map(|item| item.1), actual_item.map(|item| item.1))?;
        let Some((expected_item, actual_item)) =
            expected_item.zip(actual_item).filter(|_| order == Order::Any)
        else {
            return Some(difference);
        };
        // Sorted items that have nothing to do with each other: the earlier one has no partner.
        match (key(expected_item.1), key(actual_item.1)) {
            (a, b) if a == b || (a.0 == b.0 && expected.len() == actual.len()) => Some(difference),
            (a, b) if a < b => differ(expected_item.0, Some(expected_item.1), None),
            _ => differ(number, None, Some(actual_item.1)),
        }
    })
}

/// Sorts words before numbers, so that items whose numbers differ within the tolerance still meet.
fn sort_key<'a>(fields: impl Iterator<Item = &'a str>) -> SortKey {
    let (mut words, mut numbers) = (Vec::new(), Vec::new());
    for field in fields {
        match crate::numbers::parse(field) {
            // A float's bits, made to sort as the float does once noise is rounded off.
            Some(number) => {
                numbers.push((((number * 1e6).round() + 0.0).abs().to_bits() as i64) * number.signum() as i64)
            }
            None => words.push(field.to_owned()),
        }
    }
    (words, numbers)
}

fn mismatch(location: &str, expected: Option<String>, actual: Option<String>) -> Option<String> {
    Some(match (expected, actual) {
        (Some(expected), Some(actual)) => format!("{location}: expected {expected}, found {actual}"),
        (Some(expected), None) => format!("{location} is missing: expected {expected}"),
        (None, actual) => format!("{location} is not expected: found {}", actual?),
    })
}
