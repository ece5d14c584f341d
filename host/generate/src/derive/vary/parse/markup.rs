//! Splits XML and well-formed HTML into records, preserving the layout.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::derive::vary::record::{DataRecord, Format, RecordFile};

const VOID_ELEMENTS: [&str; 8] = ["br", "hr", "img", "input", "link", "meta", "col", "source"];

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let other = r"(?s:<!--.*?-->|<!\[CDATA\[.*?\]\]>)|<[!?][^>]*>";
    Regex::new(&format!(r#"{other}|<(?<closes>/)?(?<name>[\w:.-]+)(?:"[^"]*"|'[^']*'|[^>"'])*>"#)).unwrap()
});

/// Returns `None` unless every element is closed.
pub fn parse_document(text: &str) -> Option<RecordFile> {
    if !text.trim_start().starts_with('<') {
        return None;
    }
    Some(RecordFile::from_items(Format::Markup, text, &find_main_run(text)?, parse_record))
}

/// Returns the ranges of the largest run of adjacent elements with the same name.
fn find_main_run(text: &str) -> Option<Vec<Range<usize>>> {
    type Child<'a> = (&'a str, Range<usize>);
    let sum_lengths = |run: &[Range<usize>]| run.iter().map(Range::len).sum::<usize>();
    let mut best = Vec::new();
    let mut open: Vec<(&str, usize, Vec<Child>)> = vec![("", 0, Vec::new())];
    for tag in TAG.captures_iter(text) {
        let Some(name) = tag.name("name") else { continue };
        let (name, whole) = (name.as_str(), tag.get_match());
        let is_void = VOID_ELEMENTS.contains(&name) && !text.contains(&format!("</{name}>"));
        let start = if tag.name("closes").is_some() {
            let (_, start, children) = open.pop().filter(|(opened, ..)| *opened == name)?;
            let is_run = |(a, left): &Child, (b, right): &Child| {
                a == b && text[left.end..right.start].trim().is_empty()
            };
            for run in children.chunk_by(is_run) {
                // A table's header row is not a record.
                let ranges = run.iter().map(|(_, range)| range.clone());
                let run = Vec::from_iter(ranges.skip_while(|range| text[range.clone()].contains("</th>")));
                if run.len() > 1 && sum_lengths(&run) > sum_lengths(&best) {
                    best = run;
                }
            }
            start
        } else if is_void || whole.as_str().ends_with("/>") {
            whole.start()
        } else {
            open.push((name, whole.start(), Vec::new()));
            continue;
        };
        open.last_mut()?.2.push((name, start..whole.end()));
    }
    (open.len() == 1).then_some(best)
}

/// A value's column is the name of its attribute or of its enclosing element.
fn parse_record(text: &str) -> DataRecord {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"([\w:.-]+)="([^"]*)""#).unwrap());
    let (mut record, mut end) = (DataRecord::default(), 0);
    let mut add_value = |column: &str, range: Range<usize>| {
        record.push_syntax(&text[end..range.start]);
        record.push_value(column, &text[range.clone()]);
        end = range.end;
    };
    let (mut element, mut tag_end, mut cell_count) = (String::new(), 0, 0);
    for tag in TAG.captures_iter(text) {
        let (whole, name) = (tag.get_match(), tag.name("name").map_or("", |name| name.as_str()));
        let is_data = !["th", "script", "style"].contains(&element.as_str());
        if is_data && !text[tag_end..whole.start()].trim().is_empty() {
            add_value(&element, tag_end..whole.start());
        }
        let attributes = ATTRIBUTE.captures_iter(whole.as_str());
        for groups in attributes.filter(|groups| !name.is_empty() && !groups[1].starts_with("xml")) {
            let range = groups.get(2).expect("the group is not optional").range();
            add_value(&groups[1], whole.start() + range.start..whole.start() + range.end);
        }
        cell_count += usize::from(name == "td");
        (element, tag_end) =
            (if name == "td" { format!("td{cell_count}") } else { name.into() }, whole.end());
    }
    record.push_syntax(&text[end..]);
    record
}
