//! The edits that a `patch` call asks for, as pure functions of a file's text.

use std::iter::{repeat, zip};
use std::ops::Range;

use serde_json::{Map, Value};

use super::Args;

pub struct Edit {
    pub path: String,
    pub moved_to: Option<String>,
    pub change: Change,
}

pub enum Change {
    Replace { old: String, new: String, replace_all: bool },
    Add(String),
    Update(Vec<Hunk>),
    Delete,
}

#[derive(Default)]
pub struct Hunk {
    /// A line that comes before it, from its `@@` header.
    anchor: String,
    old: String,
    new: String,
}

pub fn parse_edits(args: &Map<String, Value>) -> Result<Vec<Edit>, String> {
    let args = Args(args);
    if args.get_text("mode") == Some("patch") {
        return parse_patch(args.require_text("patch")?);
    }
    let change = Change::Replace {
        old: args.require_text("old_string")?.into(),
        new: args.require_text("new_string")?.into(),
        replace_all: args.is_set("replace_all"),
    };
    Ok(vec![Edit { path: args.require_text("path")?.into(), moved_to: None, change }])
}

/// Parses the `*** Begin Patch` format.
fn parse_patch(patch: &str) -> Result<Vec<Edit>, String> {
    let mut edits: Vec<Edit> = Vec::new();
    for line in patch.lines() {
        if let Some(header) = line.strip_prefix("*** ") {
            let Some((verb, path)) = header.split_once(':') else { continue };
            let (path, moved_to) =
                path.split_once(" -> ").map_or((path, None), |(from, to)| (from, Some(to.trim().into())));
            let change = match (verb, edits.last_mut()) {
                ("Add File", _) => Change::Add(String::new()),
                ("Update File" | "Move File", _) => Change::Update(Vec::new()),
                ("Delete File", _) => Change::Delete,
                ("Move to", Some(edit)) => {
                    edit.moved_to = Some(path.trim().into());
                    continue;
                }
                _ => return Err(format!("the patch has an unknown header: {line}")),
            };
            edits.push(Edit { path: path.trim().into(), moved_to, change });
            continue;
        }
        match edits.last_mut().map(|edit| &mut edit.change) {
            Some(Change::Add(text)) => text.extend([line.strip_prefix('+').unwrap_or(line), "\n"]),
            Some(Change::Update(hunks)) => add_line(hunks, line),
            _ => {}
        }
    }
    if edits.is_empty() {
        return Err("the patch names no file: start each with `*** Update File: PATH`".into());
    }
    Ok(edits)
}

fn add_line(hunks: &mut Vec<Hunk>, line: &str) {
    if line.starts_with("@@") {
        return hunks.push(Hunk { anchor: line.trim_matches(['@', ' ']).into(), ..Hunk::default() });
    }
    if hunks.is_empty() {
        hunks.push(Hunk::default());
    }
    let Some(hunk) = hunks.last_mut() else { return };
    let text = line.strip_prefix([' ', '+', '-']).unwrap_or(line);
    if !line.starts_with('+') {
        hunk.old.extend([text, "\n"]);
    }
    if !line.starts_with('-') {
        hunk.new.extend([text, "\n"]);
    }
}

impl Change {
    pub fn is_creation(&self) -> bool {
        matches!(self, Self::Add(_))
    }

    /// Returns the change as replacements: old text, new text and count (-1 for all).
    pub(crate) fn to_replacements(&self) -> Vec<(&str, &str, i8)> {
        match self {
            Self::Replace { old, new, replace_all } => {
                vec![(old, new, if *replace_all { -1 } else { 1 })]
            }
            Self::Update(hunks) => hunks.iter().map(|hunk| (&*hunk.old, &*hunk.new, 1)).collect(),
            Self::Add(_) | Self::Delete => Vec::new(),
        }
    }

    /// Returns the file's new text, or `None` if it is deleted.
    pub fn apply(&self, text: &str) -> Result<Option<String>, String> {
        match self {
            Self::Delete => Ok(None),
            Self::Add(new) => Ok(Some(new.clone())),
            Self::Replace { old, new, replace_all } => {
                let exact =
                    Vec::from_iter(text.match_indices(old).map(|(start, _)| start..start + old.len()));
                let ranges = if exact.is_empty() { find_loose_matches(text, old) } else { exact };
                match ranges.len() {
                    _ if old.is_empty() => Err("`old_string` is empty".into()),
                    0 => Err("`old_string` is not in the file".into()),
                    count @ 2.. if !replace_all => Err(format!(
                        "`old_string` stands {count} times: give more of it, or set `replace_all`"
                    )),
                    _ => Ok(Some(replace_ranges(text, zip(ranges, repeat(new))))),
                }
            }
            Self::Update(hunks) => {
                let (mut from, mut ranges) = (0, Vec::new());
                for Hunk { anchor, old, new } in hunks {
                    let anchor_start = text[from..].find(anchor).filter(|_| !anchor.is_empty());
                    let range = locate_hunk(text, old, from, anchor_start.map(|offset| from + offset))?;
                    from = range.end;
                    ranges.push((range, new));
                }
                Ok(Some(replace_ranges(text, ranges.into_iter())))
            }
        }
    }
}

/// Returns the range that `old` covers at or after the offset `from`, preferably past `anchor`.
fn locate_hunk(text: &str, old: &str, from: usize, anchor: Option<usize>) -> Result<Range<usize>, String> {
    if old.is_empty() {
        let end = anchor.and_then(|start| Some(start + text[start..].find('\n')? + 1));
        return Ok(end.map_or(text.len()..text.len(), |end| end..end));
    }
    let mut ranges = find_loose_matches(text, old).into_iter().filter(|range| range.start >= from);
    let range = ranges.clone().find(|range| range.end > anchor.unwrap_or(0)).or(ranges.next());
    range.ok_or_else(|| format!("these lines are not in the file:\n{old}"))
}

/// Finds runs of whole lines that equal `old`, ignoring the whitespace around each line, as Hermes does.
fn find_loose_matches<'a>(text: &'a str, old: &str) -> Vec<Range<usize>> {
    let expected: Vec<&str> = old.lines().map(str::trim).collect();
    let with_offset =
        |end: &mut usize, line: &'a str| Some((std::mem::replace(end, *end + line.len()), line));
    let lines: Vec<_> = text.split_inclusive('\n').scan(0, with_offset).collect();
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for window in lines.windows(expected.len().max(1)) {
        let ((start, _), (last_start, last)) = (window[0], window[window.len() - 1]);
        let is_disjoint = ranges.last().is_none_or(|range| range.end <= start);
        if is_disjoint && window.iter().map(|(_, line)| line.trim()).eq(expected.iter().copied()) {
            let last = if old.ends_with('\n') { last } else { last.trim_end_matches(['\r', '\n']) };
            ranges.push(start..last_start + last.len());
        }
    }
    ranges
}

fn replace_ranges<'a>(text: &str, replacements: impl Iterator<Item = (Range<usize>, &'a String)>) -> String {
    let (mut result, mut from) = (String::with_capacity(text.len()), 0);
    for (range, new) in replacements {
        result.extend([&text[from..range.start], new]);
        from = range.end;
    }
    result + &text[from..]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn apply_edit(args: Value, text: &str) -> Result<Option<String>, String> {
        parse_edits(args.as_object().unwrap())?[0].change.apply(text)
    }

    #[test]
    fn a_replacement_must_be_unambiguous_but_may_be_indented_differently() {
        let replace =
            |old, all| json!({"path": "f", "old_string": old, "new_string": "x", "replace_all": all});
        assert!(apply_edit(replace("a", false), "a a").unwrap_err().contains("2 times"));
        assert_eq!(apply_edit(replace("a", true), "a a").unwrap().unwrap(), "x x");
        assert_eq!(apply_edit(replace("b\nc", false), "a\n  b\n  c\nd").unwrap().unwrap(), "a\nx\nd");
    }

    #[test]
    fn a_hunk_applies_after_its_anchor() {
        let patch =
            "*** Begin Patch\n*** Update File: f\n@@ def two\n-  return 0\n+  return 2\n*** End Patch";
        let before = "def one\n  return 0\ndef two\n  return 0\n";
        let after = apply_edit(json!({"mode": "patch", "patch": patch}), before);
        assert_eq!(after.unwrap().unwrap(), "def one\n  return 0\ndef two\n  return 2\n");
    }
}
