//! Splits JSON into records, preserving its layout.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use crate::derive::vary::record::{DataRecord, Format, RecordFile};

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[-+.0-9A-Za-z]+|[\[\]{},:]"#).unwrap());

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

pub fn parse_document(text: &str) -> Option<RecordFile> {
    if !is_json(text) {
        return None;
    }
    let items = find_main_collection(text);
    let mut file = RecordFile::from_items(Format::Json, text, &items, parse_record);
    if items.first().is_some_and(|first| text[..first.start].trim_end().ends_with('{')) {
        // The keys of a map are values too.
        for entry in &mut file.records {
            let rest = entry.0.split_off(1);
            let name = std::mem::take(entry).to_text();
            entry.push_quoted("entry", &name);
            entry.0.extend(rest);
        }
    }
    Some(file)
}

/// Parses JSON Lines. A minority of `lines` may be malformed.
pub fn parse_json_lines(lines: &[&str], newline: &str) -> Option<RecordFile> {
    if lines.iter().filter(|line| is_json(line)).count() * 2 <= lines.len() {
        return None;
    }
    let records = lines.iter().map(|line| parse_record(line)).collect();
    Some(RecordFile { records, ..RecordFile::new(Format::Json, newline) })
}

/// Returns the item ranges of the largest array, or of the largest object whose values are all objects.
fn find_main_collection(text: &str) -> Vec<Range<usize>> {
    let sum_lengths = |items: &[Range<usize>]| items.iter().map(Range::len).sum::<usize>();
    let mut best = Vec::new();
    // For each open bracket: its complete items, and the start of the current one.
    let mut open: Vec<(Vec<Range<usize>>, Option<usize>)> = Vec::new();
    let mut previous_end = 0;
    for token in TOKEN.find_iter(text) {
        let ends_item = matches!(token.as_str(), "," | "]" | "}");
        if let Some((items, start)) = open.last_mut() {
            if ends_item {
                items.extend(start.take().map(|start| start..previous_end));
            } else {
                start.get_or_insert(token.start());
            }
        }
        match token.as_str() {
            "[" | "{" => open.push((Vec::new(), None)),
            "]" | "}" => {
                let (items, _) = open.pop().unwrap_or_default();
                let is_map = || items.len() > 2 && items.iter().all(|item| text[item.clone()].ends_with('}'));
                if items.len() > 1
                    && (token.as_str() == "]" || is_map())
                    && sum_lengths(&items) > sum_lengths(&best)
                {
                    best = items;
                }
            }
            _ => {}
        }
        previous_end = token.end();
    }
    best
}

/// A value's column is the last key before it.
fn parse_record(text: &str) -> DataRecord {
    let mut record = DataRecord::default();
    let (mut end, mut key) = (0, "item");
    for token in TOKEN.find_iter(text) {
        record.push_syntax(&text[end..token.start()]);
        end = token.end();
        let word = token.as_str();
        if text[end..].trim_start().starts_with(':') {
            key = word.trim_matches('"');
            record.push_syntax(word);
        } else if word.starts_with(['[', ']', '{', '}', ',', ':']) || word == "null" {
            record.push_syntax(word);
        } else {
            record.push_quoted(key, word);
        }
    }
    record.push_syntax(&text[end..]);
    record
}
