//! A parameter, with the values that it may take.

use std::ops::Range;

use forge_core::documents::{ParameterKind, TaskParameter};

use crate::derive::parameter::dates::DateLiteral;
use crate::derive::search::{find_path, find_token, find_word};

#[derive(Debug, Clone, PartialEq)]
pub enum ValueDomain {
    /// A path, or a file name without its directory.
    Path,
    Url,
    Date(DateLiteral),
    Version,
    /// One of these values, on the same input: a threshold, a status code or a column.
    Choice(Vec<String>),
    /// One of these values of the same column, which trades places with the session's value in the input.
    Category(Vec<String>),
    /// Any text that the input contains, and in which it is replaced.
    InputText,
    /// Any text that the input lacks, such as the name of a new module.
    NewText,
}

#[derive(Debug, Clone)]
pub struct RequestParameter {
    pub name: String,
    pub value: String,
    pub kind: ParameterKind,
    pub domain: ValueDomain,
    /// Whether a skill that cannot take another value must not be kept.
    pub is_essential: bool,
    /// Whether it is likely to differ in each request. Other parameters change in only a few cases.
    pub is_volatile: bool,
}

impl RequestParameter {
    pub fn to_document(&self) -> TaskParameter {
        TaskParameter { name: self.name.clone(), value: self.value.clone(), kind: self.kind }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self.kind, ParameterKind::InputDirectory | ParameterKind::OutputDirectory)
    }

    /// Returns the byte ranges at which `request` names this value.
    pub fn find_in_request(&self, request: &str) -> Vec<Range<usize>> {
        if self.kind == ParameterKind::Number {
            let has_unit = |range: &Range<usize>| {
                let unit_length = request[range.end..].chars().take_while(char::is_ascii_alphabetic).count();
                find_word(request, &request[range.start..range.end + unit_length])
                    .any(|word| word.start == range.start)
            };
            let ranges = request.match_indices(&self.value).map(|(start, text)| start..start + text.len());
            return ranges.filter(has_unit).collect();
        }
        if self.domain != ValueDomain::Path {
            return find_token(request, &self.value).collect();
        }
        // A name such as `logs` or `in` is also an ordinary word.
        let is_plain_word = self.value.chars().all(char::is_lowercase);
        let is_path = |range: &Range<usize>| {
            let (before, after) = (&request[..range.start], &request[range.end..]);
            let previous = before.split_whitespace().next_back().unwrap_or_default();
            let is_nested = before.ends_with('/') && !before.ends_with("./");
            let is_marked = before.ends_with(['`', '"', '\'', '/'])
                || ["/", " folder", " director"].iter().any(|marker| after.starts_with(marker))
                || ["in", "into", "to", "from", "under", "below", "folder", "directory"].contains(&previous);
            !is_nested && (!is_plain_word || is_marked)
        };
        find_path(request, &self.value).filter(is_path).collect()
    }
}
