//! `uniq`.

use program::output::{self, Output};
use program::{Input, Options, die, errno, number, quote_name, reason, shell_quote, text, usage};

const OPTIONS: &str = "c|count d|repeated D f|skip-fields= i|ignore-case s|skip-chars= u|unique z|zero-terminated \
    w|check-chars= all-repeated? group? ! 1 2 3 4 5 6 7 8 9";

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, OPTIONS);
    let count = |name, what| {
        options
            .value(name)
            .map(|count| count.parse::<usize>().unwrap_or_else(|_| die!("{count}: invalid number of {what}")))
    };
    let (fields, skipped) =
        (count("f", "fields to skip").unwrap_or(0), count("s", "bytes to skip").unwrap_or(0));
    let compared = count("w", "bytes to compare").unwrap_or(usize::MAX);
    let key = |line: &[u8]| {
        let start = (0..fields).fold(0, |at, _| super::sort::blank_field_end(line, at));
        let start = start.saturating_add(skipped).min(line.len());
        start..start.saturating_add(compared).min(line.len())
    };
    let [counts, ignores_case, prints_all] =
        ["c", "i", "D all-repeated group"].map(|names| options.has(names));
    let (prints_single, prints_repeated) = (!options.has("d D all-repeated"), !options.has("u"));
    if counts && prints_all {
        usage!("printing all duplicated lines and repeat counts is meaningless");
    }
    let spacing = options.value("group").map(|method| if method.is_empty() { "separate" } else { method });
    let spacing = spacing.or(options.value("all-repeated")).unwrap_or_default();
    let mut input = open(options.expect_operands(0, 2));
    let (end, mut first, mut repeats, mut has_printed) = (options.line_end(), Vec::new(), 0, false);
    let mut space_group = || {
        let is_later = std::mem::replace(&mut has_printed, true);
        if ["prepend", "both"].contains(&spacing) || (is_later && ["separate", "append"].contains(&spacing)) {
            output::bytes(&[end]);
        }
    };
    let mut digits = Vec::new();
    loop {
        let line = input.line(end).map(|line| text::chomp(line, end));
        if let Some(line) = line.filter(|_| repeats > 0) {
            let (new, old) = (&line[key(line)], &first[key(&first)]);
            if new == old || (ignores_case && new.eq_ignore_ascii_case(old)) {
                repeats += 1;
                if prints_all && repeats == 2 {
                    space_group();
                    output::line(&first, end);
                }
                if prints_all {
                    output::line(line, end);
                }
                continue;
            }
        }
        if (repeats == 1 && prints_single) || (repeats > 1 && prints_repeated && !prints_all) {
            if counts {
                digits.clear();
                number::push_integer(&mut digits, repeats);
                output::bytes(&b"      "[(digits.len() - 1).min(6)..]);
                output::line(&digits, b' ');
            } else if prints_all {
                space_group();
            }
            output::line(&first, end);
        }
        let Some(line) = line else { break };
        line.clone_into(&mut first);
        repeats = 1;
    }
    if has_printed && ["append", "both"].contains(&spacing) {
        output::bytes(&[end]);
    }
}

fn open(operands: &[String]) -> Input {
    let path = operands.first().map_or("-", String::as_str);
    let input = Input::open(path).unwrap_or_else(|error| match error {
        errno::EISDIR => die!("error reading {}", quote_name(path)),
        _ => die!("{}: {}", shell_quote(path), reason(error)),
    });
    if let Some(path) = operands.get(1).filter(|path| *path != "-") {
        output::redirect(
            Output::create(path, false)
                .unwrap_or_else(|error| die!("{}: {}", shell_quote(path), reason(error))),
        );
    }
    input
}
