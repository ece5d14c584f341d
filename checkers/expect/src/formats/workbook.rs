//! Excel workbooks, by their cells. Styles, and which program saved them, do not count.

use std::collections::BTreeMap;
use std::io::Cursor;

use calamine::{Data, Reader, Xlsx, XlsxError};

use super::{first_in_lists, mismatch, sort_key};
use crate::settings::{Order, Rule};
use crate::{numbers, quoted};

/// The cells that are not empty, by their column. A formula stands for its value, which not all programs store.
type Row = BTreeMap<u32, Data>;

struct Sheet {
    name: String,
    /// With their numbers.
    rows: Vec<(u32, Row)>,
}

pub struct Workbook(Vec<Sheet>);

impl Workbook {
    pub fn read(bytes: &[u8]) -> Result<Self, XlsxError> {
        let (mut file, mut sheets) = (Xlsx::new(Cursor::new(bytes))?, Vec::new());
        for name in file.sheet_names() {
            let mut cells = match file.worksheet_cells_reader(&name) {
                Err(XlsxError::NotAWorksheet(_)) => continue,
                cells => cells?,
            };
            let mut rows = BTreeMap::<_, Row>::new();
            while let Some(cell) = cells.next_cell_with_formula()? {
                let value = match cell.formula {
                    Some(formula) => Data::String(format!("={formula}")),
                    None => cell.value.into(),
                };
                if !value.to_string().is_empty() {
                    rows.entry(cell.pos.0 + 1).or_default().insert(cell.pos.1, value);
                }
            }
            sheets.push(Sheet { name, rows: rows.into_iter().collect() });
        }
        Ok(Self(sheets))
    }

    pub fn difference(&self, actual: &[u8], rule: Rule) -> Option<String> {
        let actual = match Self::read(actual) {
            Ok(actual) => actual,
            Err(error) => return Some(format!("is not a valid workbook: {error}")),
        };
        first_in_lists(
            [&self.0, &actual.0],
            Order::Strict,
            |_| Default::default(),
            |number, expected, actual| {
                // A name that nobody chose is no part of the task.
                let is_default = |name: &str| name.trim_end_matches(char::is_numeric) == "Sheet";
                match expected
                    .zip(actual)
                    .filter(|(expected, actual)| expected.name == actual.name || is_default(&expected.name))
                {
                    Some((expected, actual)) => Some(format!(
                        "sheet {}, {}",
                        quoted(&actual.name),
                        expected.difference(actual, rule)?
                    )),
                    None => {
                        let name = |sheet: &Sheet| quoted(&sheet.name);
                        mismatch(&format!("sheet {number}"), expected.map(name), actual.map(name))
                    }
                }
            },
        )
    }
}

impl Sheet {
    fn difference(&self, actual: &Self, rule: Rule) -> Option<String> {
        let texts = |row: &Row| row.values().map(Data::to_string).collect::<Vec<_>>();
        let key = |(_, row): &(u32, Row)| sort_key(texts(row).iter().map(String::as_str));
        first_in_lists([&self.rows, &actual.rows], rule.order, key, |_, expected, actual| {
            let number = actual.or(expected)?.0;
            let Some(((_, expected), (_, actual))) = expected.zip(actual) else {
                let shown = |(_, row): &(u32, Row)| quoted(&texts(row).join(","));
                return mismatch(&format!("row {number}"), expected.map(shown), actual.map(shown));
            };
            let differs = |column: &&u32| match (expected.get(column), actual.get(column)) {
                (Some(Data::String(a)), Some(Data::String(b))) => a != b,
                (Some(Data::String(_)) | None, _) | (_, Some(Data::String(_)) | None) => true,
                (Some(a), Some(b)) => !numbers::same(&a.to_string(), &b.to_string(), rule.tolerance),
            };
            let column = expected.keys().chain(actual.keys()).filter(differs).min()?;
            let [expected, actual] = [expected, actual].map(|row| {
                row.get(column).map(|cell| match cell {
                    Data::String(text) => quoted(text),
                    other => other.to_string(),
                })
            });
            mismatch(&format!("row {number}, column {}", column + 1), expected, actual)
        })
    }
}
