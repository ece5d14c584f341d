//! CSV and its kin. Quoting, blanks around a cell and empty lines do not count.

use super::{first_in_lists, mismatch, sort_key};
use crate::settings::{Order, Rule};
use crate::{numbers, quoted};

type Row = Vec<String>;

pub fn difference(expected: &str, actual: &str, rule: Rule) -> Option<String> {
    let [expected_separator, actual_separator] = [expected, actual].map(separator);
    if let (Some(expected), Some(actual)) = (expected_separator, actual_separator)
        && expected != actual
    {
        let [expected, actual] = [expected, actual].map(char::from);
        return Some(format!(
            "its cells are separated by {actual:?}, and the expected file's by {expected:?}"
        ));
    }
    let mut tables = [expected, actual].map(|text| rows(text, expected_separator.unwrap_or(b',')));
    drop_padding(&mut tables);
    let [expected, actual] = tables;
    let header = expected.first().cloned().unwrap_or_default();
    let differ = |number: usize, expected: Option<&Row>, actual: Option<&Row>| match (expected, actual) {
        (Some(expected), Some(actual)) if expected.len() == actual.len() => {
            let column =
                expected.iter().zip(actual).position(|(a, b)| !numbers::same(a, b, rule.tolerance))?;
            let label = header
                .get(column)
                .filter(|_| number > 1)
                .map_or((column + 1).to_string(), |name| quoted(name));
            mismatch(
                &format!("row {number}, column {label}"),
                Some(quoted(&expected[column])),
                Some(quoted(&actual[column])),
            )
        }
        _ => mismatch(
            &format!("row {number}"),
            expected.map(|row| quoted(&row.join(","))),
            actual.map(|row| quoted(&row.join(","))),
        ),
    };
    // Rows may come in any order, but a header comes first.
    let has_header = header.iter().all(|cell| numbers::parse(cell).is_none());
    if rule.order == Order::Any && has_header && actual.first() != expected.first() {
        return differ(1, expected.first(), actual.first());
    }
    first_in_lists([&expected, &actual], rule.order, |row| sort_key(row.iter().map(String::as_str)), differ)
}

/// A spreadsheet pads what it saves with empty rows and cells. Where the expected file is padded, they are no
/// part of the task. Where it is not, removing them may be the task.
fn drop_padding(tables: &mut [Vec<Row>; 2]) {
    let is_blank = |row: &Row| row.iter().all(String::is_empty);
    if tables[0].iter().any(is_blank) {
        tables.iter_mut().for_each(|rows| rows.retain(|row| !is_blank(row)));
    }
    let is_padded =
        |rows: &[Row]| !rows.is_empty() && rows.iter().all(|row| row.last().is_some_and(String::is_empty));
    if is_padded(&tables[0]) {
        for rows in tables {
            while is_padded(rows) {
                rows.iter_mut().for_each(|row| drop(row.pop()));
            }
        }
    }
}

/// The separator that gives the first row the most cells. None for a single column.
fn separator(text: &str) -> Option<u8> {
    let first = text.trim_start().lines().next().unwrap_or_default();
    let widths = b"|\t;,".map(|candidate| (rows(first, candidate).first().map_or(0, Vec::len), candidate));
    widths
        .into_iter()
        .filter(|(width, _)| *width > 1)
        .max_by_key(|(width, _)| *width)
        .map(|(_, candidate)| candidate)
}

fn rows(text: &str, separator: u8) -> Vec<Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    builder
        .from_reader(text.trim_end_matches([' ', '\n']).as_bytes())
        .records()
        .flatten()
        .map(|row| row.iter().map(str::to_owned).collect())
        .collect()
}
