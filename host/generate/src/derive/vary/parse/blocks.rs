//! Records that span several lines of `Label: value`, as in vCard, iCalendar and typed lists of contacts.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::derive::vary::record::{DataRecord, Format, RecordFile};

/// A line's offset, and its text without the line break.
type Line<'a> = (usize, &'a str);

/// Returns `None` unless `text` has at least two such records.
pub fn parse_document(text: &str) -> Option<RecordFile> {
    let lines = text.split_inclusive('\n').scan(0, |next, line| {
        Some((std::mem::replace(next, *next + line.len()), line.trim_end_matches(['\r', '\n'])))
    });
    let lines: Vec<Line> = lines.filter(|(_, line)| !line.is_empty()).collect();
    let items = find_delimited_records(&lines).or_else(|| find_repeating_records(&lines))?;
    (items.len() > 1).then(|| RecordFile::from_items(Format::Lines, text, &items, parse_record))
}

/// Returns the ranges from `BEGIN:X` to `END:X` for the most frequent X, preferring the outer X on a tie.
fn find_delimited_records(lines: &[Line]) -> Option<Vec<Range<usize>>> {
    let (mut open, mut spans) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for (offset, line) in lines {
        match line.split_once(':') {
            Some(("BEGIN", kind)) => drop(open.insert(kind, *offset)),
            Some(("END", kind)) => {
                spans.entry(kind).or_default().push(open.remove(kind)?..offset + line.len())
            }
            _ => {}
        }
    }
    spans.into_values().max_by_key(|spans| (spans.len(), std::cmp::Reverse(spans[0].start)))
}

/// Returns the ranges of records that all start with the file's first two labels, which a log's lines do not.
fn find_repeating_records(lines: &[Line]) -> Option<Vec<Range<usize>>> {
    let parse_labels = |block: &[Line]| {
        Some([parse_label(block.first()?.1)?, parse_label(block.get(1)?.1)?].map(str::to_owned))
    };
    let first_labels = parse_labels(lines)?;
    let blocks = lines.chunk_by(|_, (_, line)| parse_label(line) != Some(&first_labels[0]));
    let span = |block: &[Line]| {
        let (offset, last) = block.last().filter(|_| parse_labels(block).as_ref() == Some(&first_labels))?;
        Some(block[0].0..offset + last.len())
    };
    blocks.map(span).collect()
}

fn parse_label(line: &str) -> Option<&str> {
    let (label, _) = line.split_once(':')?;
    let is_plain = label.chars().all(|c| c.is_alphanumeric() || " -_;=,/".contains(c));
    (is_plain && label.starts_with(char::is_alphabetic)).then_some(label)
}

fn parse_record(text: &str) -> DataRecord {
    let mut record = DataRecord::default();
    for line in text.split_inclusive('\n') {
        let Some(label) = parse_label(line).filter(|label| !["BEGIN", "END", "VERSION"].contains(label))
        else {
            record.push_syntax(line);
            continue;
        };
        let rest = line[label.len() + 1..].trim_start();
        let value = rest.trim_end();
        record.push_syntax(&line[..line.len() - rest.len()]);
        record.push_value(label, value);
        record.push_syntax(&rest[value.len()..]);
    }
    record
}
