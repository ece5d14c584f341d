//! Compares two command results and formats their differences.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::runners::{CommandResult, FileDescriptions};

/// Differences that a comparison ignores. The default ignores none.
#[derive(Clone, Copy, Default)]
pub struct CompareOptions {
    /// Ignore the order of output lines.
    pub unordered: bool,
    /// Ignore the text of stderr. It must still be empty in both results or in neither.
    pub ignore_stderr_text: bool,
    /// Ignore machine-specific `ls -l` fields: link counts, owners, dates, block totals and directory sizes.
    pub long_listing: bool,
}

/// Maximum number of differing lines or files in a failure message.
const MAX_DIFF_ENTRIES: usize = 12;

fn strip_listing_details(line: &[u8]) -> Vec<u8> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s-u)^([-dl][-rwxsStT]{9}) +\d+ \S+ +\S+ +(\S+) \w{3} [ \d]\d [ \d:]{5} (.*)").unwrap()
    });
    match ENTRY.captures(line) {
        Some(entry) if line.starts_with(b"d") => [b"directory", &entry[3]].join(&b' '),
        Some(entry) => [&entry[1], &entry[2], &entry[3]].join(&b' '),
        None if line.starts_with(b"total ") => b"total\n".to_vec(),
        None => line.to_vec(),
    }
}

fn normalize_lines(text: &[u8], options: CompareOptions) -> Vec<Vec<u8>> {
    let normalize = if options.long_listing { strip_listing_details } else { <[u8]>::to_vec };
    let mut lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').map(normalize).collect();
    if options.unordered {
        lines.sort();
    }
    lines
}

fn diff_text(stream: &str, expected: &[u8], actual: &[u8], options: CompareOptions) -> Vec<String> {
    let (expected, actual) = (normalize_lines(expected, options), normalize_lines(actual, options));
    let changes = similar::capture_diff_slices(similar::Algorithm::Myers, &expected, &actual);
    let changes = changes.iter().flat_map(|change| change.iter_changes(&expected, &actual));
    let diff_lines = changes.filter_map(|change| {
        let side = match change.tag() {
            similar::ChangeTag::Equal => return None,
            similar::ChangeTag::Delete => "expected",
            similar::ChangeTag::Insert => "actual",
        };
        Some(format!("{stream}, {side}: {:.300}", change.value().escape_ascii().to_string()))
    });
    diff_lines.take(MAX_DIFF_ENTRIES).collect()
}

pub fn diff_files(expected: &FileDescriptions, actual: &FileDescriptions) -> Vec<String> {
    let paths: BTreeSet<_> = expected.keys().chain(actual.keys()).collect();
    let describe_entry =
        |files: &FileDescriptions, path| files.get(path).cloned().unwrap_or("nothing".into());
    let differing_paths =
        paths.into_iter().filter(|path| expected.get(*path) != actual.get(*path)).take(MAX_DIFF_ENTRIES);
    differing_paths
        .map(|path| {
            format!(
                "file {path:?}\n  expected: {}\n  actual: {}",
                describe_entry(expected, path),
                describe_entry(actual, path)
            )
        })
        .collect()
}

pub fn find_difference(
    expected: &CommandResult,
    actual: &CommandResult,
    options: CompareOptions,
) -> Option<String> {
    let mut differences: Vec<_> = actual.gaps.iter().map(|gap| format!("gap: {gap}")).collect();
    if expected.status != actual.status {
        differences.push(format!("status, expected: {}, actual: {}", expected.status, actual.status));
    }
    differences.extend(diff_text("stdout", &expected.stdout, &actual.stdout, options));
    if !options.ignore_stderr_text || expected.stderr.is_empty() != actual.stderr.is_empty() {
        differences.extend(diff_text("stderr", &expected.stderr, &actual.stderr, options));
    }
    differences.extend(diff_files(&expected.files, &actual.files));
    (!differences.is_empty()).then(|| differences.join("\n"))
}
