//! `cut`. As in GNU's, a character is a byte.

use std::ops::Range;

use program::{Options, output, quote, text, usage};

use super::open_or_report;

const OPTIONS: &str = "b|bytes= c|characters= d|delimiter= f|fields= n complement s|only-delimited output-delimiter= z|zero-terminated";

/// The chosen positions, counted from 0, in order and without overlaps.
fn ranges(list: &str, of_fields: bool, complement: bool) -> Vec<Range<usize>> {
    let (things, thing) = if of_fields {
        ("fields", "field value")
    } else {
        ("byte/character positions", "byte/character position")
    };
    let position = |digits: &str| match digits.parse::<usize>() {
        Ok(position @ 1..) => position,
        Err(_) if !digits.is_empty() => {
            usage!("invalid {thing} {}", quote(digits.trim_start_matches(|c: char| c.is_ascii_digit())))
        }
        _ => usage!("{things} are numbered from 1"),
    };
    let range = |item: &str| match item.split_once('-') {
        None => position(item) - 1..position(item),
        Some(("", "")) => usage!("invalid range with no endpoint: -"),
        Some((_, last)) if last.contains('-') => {
            usage!("invalid {} range", if of_fields { "field" } else { "byte or character" })
        }
        Some(("", last)) => 0..position(last),
        Some((first, "")) => position(first) - 1..usize::MAX,
        Some((first, last)) if position(last) < position(first) => usage!("invalid decreasing range"),
        Some((first, last)) => position(first) - 1..position(last),
    };
    let mut ranges: Vec<_> = list.split([',', ' ', '\t']).map(range).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
        .dedup_by(|next, kept| (next.start < kept.end).then(|| kept.end = kept.end.max(next.end)).is_some());
    if !complement {
        return ranges;
    }
    let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([usize::MAX]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|range| !range.is_empty()).collect()
}

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, OPTIONS);
    let list = options
        .value("b c f")
        .unwrap_or_else(|| usage!("you must specify a list of bytes, characters, or fields"));
    let (of_fields, only_delimited, end) = (options.has("f"), options.has("s"), options.line_end());
    if options.given.iter().filter(|given| ["b", "c", "f"].contains(&given.0)).count() > 1 {
        usage!("only one list may be specified");
    } else if !of_fields && options.has("d") {
        usage!("an input delimiter may be specified only when operating on fields");
    } else if !of_fields && only_delimited {
        usage!("suppressing non-delimited lines makes sense\n\tonly when operating on fields");
    }
    let delimiter = match *text::to_bytes(options.value("d").unwrap_or("\t")) {
        [] => 0,
        [byte] => byte,
        _ => usage!("the delimiter must be a single character"),
    };
    let default_joiner = || if of_fields { vec![delimiter] } else { Vec::new() };
    let joiner = options
        .value("output-delimiter")
        .map_or_else(default_joiner, |joiner| text::to_bytes(joiner).into_owned());
    let ranges = ranges(list, of_fields, options.has("complement"));
    let cut = |line: &[u8]| {
        let mut is_first = true;
        let mut print = |piece: &[u8]| {
            if !std::mem::take(&mut is_first) {
                output::bytes(&joiner);
            }
            output::bytes(piece);
        };
        if !of_fields {
            ranges
                .iter()
                .filter(|range| range.start < line.len())
                .for_each(|range| print(&line[range.start..range.end.min(line.len())]));
        } else if line.contains(&delimiter) {
            let (mut fields, mut taken) = (line.split(|&byte| byte == delimiter), 0);
            for range in &ranges {
                fields.by_ref().skip(range.start - taken).take(range.len()).for_each(&mut print);
                taken = range.end;
            }
        } else if only_delimited {
            return;
        } else {
            print(line);
        }
        output::bytes(&[end]);
    };
    for mut input in options.operands_or("-").into_iter().filter_map(open_or_report) {
        if of_fields && delimiter == end {
            cut(text::chomp(&input.into_bytes(), end));
            continue;
        }
        while let Some(line) = input.line(end) {
            cut(text::chomp(line, end));
        }
    }
}
