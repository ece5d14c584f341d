//! The output formats of `diff`.

use std::ops::Range;

use program::{out, outln, output, text};
use unicode_width::UnicodeWidthChar;

use super::edits::Change;

const TAB: usize = 8;

pub struct Files<'a> {
    pub old: Vec<&'a [u8]>,
    pub new: Vec<&'a [u8]>,
}

pub fn print_lines(mark: &str, lines: &[&[u8]]) {
    for line in lines {
        output::text(mark);
        output::bytes(line);
        if !line.ends_with(b"\n") {
            output::text("\n\\ No newline at end of file\n");
        }
    }
}

/// `first,last`, or one number.
fn first_to_last(lines: &Range<usize>) -> String {
    if lines.len() > 1 { format!("{},{}", lines.start + 1, lines.end) } else { lines.end.to_string() }
}

/// `first,count`, or one number.
pub fn first_and_count(lines: &Range<usize>) -> String {
    if lines.len() == 1 {
        lines.end.to_string()
    } else {
        format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
    }
}

impl Files<'_> {
    pub fn normal(&self, Change { old, new }: &Change) {
        let letter =
            [(old, 'a'), (new, 'd')].into_iter().find(|side| side.0.is_empty()).map_or('c', |side| side.1);
        outln!("{}{letter}{}", first_to_last(old), first_to_last(new));
        print_lines("< ", &self.old[old.clone()]);
        output::text(if letter == 'c' { "---\n" } else { "" });
        print_lines("> ", &self.new[new.clone()]);
    }

    /// The lines that a group of changes covers, with its context.
    fn extent(&self, hunk: &[Change], context: usize) -> Change {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let (before, after) = (context.min(first.old.start), context.min(self.old.len() - last.old.end));
        Change {
            old: first.old.start - before..last.old.end + after,
            new: first.new.start - before..last.new.end + after,
        }
    }

    pub fn unified(&self, hunk: &[Change], context: usize) {
        let Change { mut old, new } = self.extent(hunk, context);
        outln!("@@ -{} +{} @@", first_and_count(&old), first_and_count(&new));
        for change in hunk {
            print_lines(" ", &self.old[old.start..change.old.start]);
            print_lines("-", &self.old[change.old.clone()]);
            print_lines("+", &self.new[change.new.clone()]);
            old.start = change.old.end;
        }
        print_lines(" ", &self.old[old]);
    }

    pub fn context(&self, hunk: &[Change], context: usize) {
        let side = |lines: &[&[u8]], mut extent: Range<usize>, mark, own: fn(&Change) -> &Range<usize>| {
            if hunk.iter().all(|change| own(change).is_empty()) {
                return;
            }
            for change in hunk {
                print_lines("  ", &lines[extent.start..own(change).start]);
                print_lines(
                    if change.old.is_empty() || change.new.is_empty() { mark } else { "! " },
                    &lines[own(change).clone()],
                );
                extent.start = own(change).end;
            }
            print_lines("  ", &lines[extent]);
        };
        let Change { old, new } = self.extent(hunk, context);
        outln!("***************\n*** {} ****", first_to_last(&old));
        side(&self.old, old, "- ", |change| &change.old);
        outln!("--- {} ----", first_to_last(&new));
        side(&self.new, new, "+ ", |change| &change.new);
    }

    pub fn side_by_side(&self, changes: &[Change], width: usize, shows_common: bool) {
        let right = (width + TAB + 3) / (2 * TAB) * TAB;
        let half = right.saturating_sub(3).min(width.saturating_sub(right));
        let row = |old: Option<&&[u8]>, new: Option<&&[u8]>, mark: char| {
            let mut column = old.map_or(0, |line| print_half(line, half));
            if mark != ' ' {
                column = pad(column, (half + right).saturating_sub(1) / 2) + 1;
                out!("{mark}");
            }
            if let Some(line) = new.filter(|line| **line != b"\n") {
                pad(column, right);
                print_half(line, half);
            }
            output::text(if old.iter().chain(&new).any(|line| line.ends_with(b"\n")) { "\n" } else { "" });
        };
        let (end, mut done) =
            (Change { old: self.old.len()..self.old.len(), new: self.new.len()..self.new.len() }, (0, 0));
        for change in changes.iter().chain([&end]) {
            let common = self.old[done.0..change.old.start].iter().zip(&self.new[done.1..]);
            common.filter(|_| shows_common).for_each(|(old, new)| row(Some(old), Some(new), ' '));
            for at in 0..change.old.len().max(change.new.len()) {
                let (old, new) = (self.old[change.old.clone()].get(at), self.new[change.new.clone()].get(at));
                let mark = match [old, new].map(|line| line.map(|line| line.ends_with(b"\n"))) {
                    [None, _] => '>',
                    [_, None] => '<',
                    [Some(true), Some(false)] => '/',
                    [Some(false), Some(true)] => '\\',
                    _ => '|',
                };
                row(old, new, mark);
            }
            done = (change.old.end, change.new.end);
        }
    }
}

fn pad(from: usize, to: usize) -> usize {
    let tabs = (to / TAB).saturating_sub(from / TAB);
    out!("{}{}", "\t".repeat(tabs), " ".repeat(if tabs > 0 { to % TAB } else { to.saturating_sub(from) }));
    to
}

/// Prints as much of a line as fits, and gives the column after it.
fn print_half(line: &[u8], room: usize) -> usize {
    let mut column = 0;
    for character in text::from_bytes(text::chomp(line, b'\n')).chars() {
        let next =
            column + if character == '\t' { TAB - column % TAB } else { character.width().unwrap_or(0) };
        if next + usize::from(character == '\t') > room {
            break;
        }
        out!("{character}");
        column = next;
    }
    column
}
