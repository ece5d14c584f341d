//! Brace expansion. As in bash, it works on a word's source, before anything else is read.

use std::ops::Range;

use crate::syntax::Word;
use crate::text::{Bytes, integer, join};

/// The sources of the words that `word` stands for, or none if it has nothing to expand.
pub fn expand(word: &Word) -> Option<Vec<Bytes>> {
    let words = expand_range(word, 0..word.source.len());
    (words.len() != 1 || words[0] != word.source).then_some(words)
}

fn expand_range(word: &Word, range: Range<usize>) -> Vec<Bytes> {
    let source = &word.source;
    let inside = |bound: usize| word.braces.partition_point(|&at| at < bound);
    let marks = &word.braces[inside(range.start)..inside(range.end)];
    for (index, &open) in marks.iter().enumerate().filter(|mark| source[*mark.1] == b'{') {
        let Some(cuts) = cuts(source, &marks[index..]) else { continue };
        let close = cuts[cuts.len() - 1];
        let choices = match cuts.len() {
            2 => sequence(&source[open + 1..close]),
            _ => Some(cuts.windows(2).flat_map(|pair| expand_range(word, pair[0] + 1..pair[1])).collect()),
        };
        let Some(choices) = choices else { continue };
        let (head, tails) = (&source[range.start..open], expand_range(word, close + 1..range.end));
        return choices
            .iter()
            .flat_map(|choice| tails.iter().map(move |tail| join!(head, choice, tail)))
            .collect();
    }
    vec![source[range].to_vec()]
}

/// Where the brace at the first mark, its own commas and its closing brace are.
fn cuts(source: &[u8], marks: &[usize]) -> Option<Vec<usize>> {
    let (mut cuts, mut depth) = (vec![marks[0]], 0);
    for &at in &marks[1..] {
        match source[at] {
            b'{' => depth += 1,
            b'}' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            b',' => cuts.push(at),
            _ => return Some([cuts, vec![at]].concat()),
        }
    }
    None
}

/// `1..10`, `01..10..2` or `a..e`.
fn sequence(text: &[u8]) -> Option<Vec<Bytes>> {
    let pieces: Vec<_> = str::from_utf8(text).ok()?.split("..").map(str::as_bytes).collect();
    let (from, to, step) = match pieces[..] {
        [from, to] => (from, to, 1),
        [from, to, step] => (from, to, integer(step)?.unsigned_abs().max(1)),
        _ => return None,
    };
    let steps = |from: i64, to: i64| {
        let direction = if from <= to { 1 } else { -1 };
        (0..=from.abs_diff(to) / step).map(move |count| from.wrapping_add(direction * (count * step) as i64))
    };
    if let (&[from], &[to]) = (from, to)
        && from.is_ascii_alphabetic()
        && to.is_ascii_alphabetic()
    {
        return Some(steps(from.into(), to.into()).map(|letter| vec![letter as u8]).collect());
    }
    let padded = |end: &[u8]| matches!(end, [b'0', _, ..] | [b'-', b'0', _, ..]);
    let width = if padded(from) || padded(to) { from.len().max(to.len()) } else { 0 };
    Some(steps(integer(from)?, integer(to)?).map(|value| format!("{value:0width$}").into_bytes()).collect())
}
