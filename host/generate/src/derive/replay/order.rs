//! Decides whether the order of a result's rows is part of the request.

use std::collections::HashSet;
use std::path::Path;

use forge_util::tree::Tree;

use crate::derive::result::TaskResult;
use crate::derive::search::{SearchText, has_extension};

/// A request with one of these stems may specify the order of the result.
const ORDERING_STEMS: &str = "sort|order|rank|top|first|last|ascend|descend|alphabet|chronolog|revers|keep|preserv|\
    concat|append|merg|combin|same|sequen|follow|convert|largest|smallest|highest|lowest|newest|oldest|begin|start|\
    end|header line|number the|running|cumulative";
/// These stems specify an order only if the result is in fact sorted.
const COMPARING_STEMS: &str = "high|low|big|small|large|a to z|a-z|z to a|z-a|increas|decreas|most|least|best|worst|\
    earl|late|recent|arrang|bottom|down|upward|lead|before|after";
const ENGLISH_WORDS: [&str; 10] = ["the", "and", "into", "each", "for", "with", "from", "of", "to", "per"];

/// Returns true if `request` specifies no order, and the rows of `result` are not the input's rows. The wording of a
/// request in another language is not searched: it specifies an order if the result is sorted.
pub fn allows_any_order(request: &str, before: &Tree, result: &TaskResult) -> bool {
    fn split_lines(bytes: &[u8]) -> Vec<&[u8]> {
        bytes.trim_ascii().split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect()
    }
    let is_summary = |(path, bytes): (&Path, &[u8])| {
        let output = split_lines(bytes);
        let mirrors_input = |(_, input): (&Path, &[u8])| {
            let input = split_lines(input);
            let is_row_by_row = output.len() > 2 && output.len().abs_diff(input.len()) <= 1;
            let input: HashSet<_> = input.into_iter().collect();
            let copied_count = output.iter().filter(|line| line.len() > 2 && input.contains(*line)).count();
            is_row_by_row || copied_count * 2 > output.len()
        };
        let is_list = has_extension(path, "csv|tsv|txt|jsonl");
        is_list && !before.0.contains_key(path) && !before.files().any(mirrors_input)
    };
    let words = SearchText::new(request);
    let is_english = ENGLISH_WORDS.iter().filter(|word| words.has_word(word)).count() >= 2;
    let has_superlative =
        request.split(|c: char| !c.is_alphabetic()).any(|word| word.len() > 5 && word.ends_with("est"));
    let may_specify_order = !is_english || has_superlative || words.has_any_stem(COMPARING_STEMS);
    !words.has_any_stem(ORDERING_STEMS)
        && !(may_specify_order && find_sort_column(result).is_some())
        && result.files.files().next().is_some()
        && result.files.files().all(is_summary)
}

/// Returns the index of the first column by which a file of `result` is sorted, in either direction.
pub fn find_sort_column(result: &TaskResult) -> Option<usize> {
    fn is_monotonic<T: PartialOrd>(values: &[T]) -> bool {
        values.is_sorted() || values.iter().rev().is_sorted()
    }
    result.files.files().find_map(|(_, bytes)| {
        let text = String::from_utf8_lossy(bytes).to_lowercase();
        let delimiters: &[char] = if text.contains([',', ';', '\t']) { &[',', ';', '\t'] } else { &[' '] };
        let mut rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.trim().split(delimiters))));
        // The first row may be a header.
        let rows = rows.split_off(usize::from(rows.len() > 2));
        (0..rows.first()?.len()).find(|column| {
            let cells = Vec::from_iter(rows.iter().filter_map(|row| row.get(*column)));
            let numbers: Option<Vec<f64>> =
                cells.iter().map(|cell| cell.trim_matches([' ', '$', '%']).parse().ok()).collect();
            numbers.map_or_else(|| is_monotonic(&cells), |numbers| is_monotonic(&numbers))
        })
    })
}

#[test]
fn order_counts_in_any_wording_or_language() {
    for (request, rows, is_any_order) in [
        ("Total the hours for each person into a.csv.", "c,9\nb,5\na,1", true),
        ("Total the hours for each person into a.csv, busiest people up front.", "b,9\nc,5\na,1", false),
        ("Total the hours for each person into a.csv, A to Z.", "a,5\nb,9\nc,1", false),
        ("Summiere die Stunden in a.csv, absteigend.", "b,10\nc,5\na,1", false),
        ("Summiere die Stunden in a.csv.", "b,5\nc,10\na,1", true),
    ] {
        let mut result = TaskResult::default();
        result.files.add_file("a.csv", format!("person,hours\n{rows}\n"), false);
        assert_eq!(allows_any_order(request, &Tree::default(), &result), is_any_order, "{request}");
    }
}
