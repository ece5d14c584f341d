//! `column -t`.

use program::{Options, gap, outln, text};
use unicode_width::UnicodeWidthStr;

const OPTIONS: &str = "t|table s|separator= o|output-separator= N|table-columns= R|table-right= e|table-header-repeat \
    ! c|output-width= d|table-noheadings E= H|table-hide= h J|json l= L|keep-empty-lines n= O= T= W= V x|fillrows";

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, OPTIONS);
    if !options.has("t") {
        gap("layouts other than -t");
    }
    let contents: Vec<u8> = options
        .operands_or("-")
        .into_iter()
        .filter_map(crate::text::open_or_report)
        .flat_map(program::Input::into_bytes)
        .collect();
    let contents: String = text::from_bytes(&contents)
        .chars()
        .map(|c| text::raw_byte(c).map_or(c.into(), |byte| format!("\\x{byte:02x}")))
        .collect();
    let split = |line| -> Vec<&str> {
        match options.value("s") {
            Some(separators) => str::split(line, |character| separators.contains(character)).collect(),
            None => str::split(line, [' ', '\t']).filter(|cell| !cell.is_empty()).collect(),
        }
    };
    let names = options.value("N").map(|names| names.split(',').collect::<Vec<_>>());
    let rows: Vec<_> = names
        .clone()
        .into_iter()
        .chain(contents.split('\n').filter(|line| !line.trim().is_empty()).map(split))
        .collect();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns)
        .map(|column| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0)
        })
        .collect();
    let is_right = |column: usize| {
        let name = names.as_ref().and_then(|names| names.get(column).copied());
        options
            .values("R")
            .flat_map(|list| list.split(','))
            .any(|listed| listed.parse() == Ok(column + 1) || Some(listed) == name)
    };
    for row in &rows {
        let cell = |column: usize| {
            let cell = row.get(column).copied().unwrap_or_default();
            let padding = " ".repeat(widths[column] - cell.width());
            if is_right(column) {
                padding + cell
            } else {
                [cell, if column + 1 < columns { &padding } else { "" }].concat()
            }
        };
        outln!("{}", (0..columns).map(cell).collect::<Vec<_>>().join(options.value("o").unwrap_or("  ")));
    }
}
