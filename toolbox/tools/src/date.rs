//! `date`.

use jiff::{ZonedDateTime, tz::TimeZone};
use program::{Options, die, fail, files, gap, outln, quote, reason, shell_quote, text, time};

const OPTIONS: &str = "d|date= f|file= I|iso-8601? R|rfc-email|rfc-822|rfc-2822 rfc-3339= r|reference= \
    u|utc|universal ! debug resolution s|set=";

/// Reads a date in GNU's free form, such as `2024-03-01 +30 days`.
pub fn parse(written: &str, now: &ZonedDateTime) -> Option<ZonedDateTime> {
    // The library follows later releases of GNU date, which accept `DD.MM.YYYY`. Debian 12's does not.
    let is_dotted_date = |word: &str| word.matches('.').count() > 1 && !word.contains(char::is_alphabetic);
    if written.split_whitespace().any(is_dotted_date) {
        return None;
    }
    let parsed = parse_datetime::parse_datetime_at_date(now.clone(), written).ok()?.into_zoned()?;
    Some(parsed.with_time_zone(now.time_zone().clone()))
}

fn format(options: &Options) -> &str {
    let style = options.last_of("I R rfc-3339");
    match (style, style.and_then(|style| options.value(style)).and_then(|precision| precision.chars().next()))
    {
        (Some("R"), _) => "%a, %d %b %Y %H:%M:%S %z",
        (Some(_), None | Some('d')) => "%Y-%m-%d",
        (Some("I"), Some('h')) => "%Y-%m-%dT%H%:z",
        (Some("I"), Some('m')) => "%Y-%m-%dT%H:%M%:z",
        (Some("I"), Some('s')) => "%Y-%m-%dT%H:%M:%S%:z",
        (Some("I"), Some('n')) => "%Y-%m-%dT%H:%M:%S,%N%:z",
        (Some(_), Some('s')) => "%Y-%m-%d %H:%M:%S%:z",
        (Some(_), Some('n')) => "%Y-%m-%d %H:%M:%S.%N%:z",
        (Some(_), _) => gap("this precision"),
        (None, _) => match options.expect_operands(0, 1) {
            [written] => written.strip_prefix('+').unwrap_or_else(|| die!("invalid date {}", quote(written))),
            _ => "%a %b %e %H:%M:%S %Z %Y",
        },
    }
}

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, OPTIONS);
    let moment = options.value("r").map_or_else(time::now_ns, |path| {
        files::stat(path, true)
            .unwrap_or_else(|error| die!("{}: {}", shell_quote(path), reason(error)))
            .modified_ns
    });
    let now = time::local(moment).with_time_zone(if options.has("u") { TimeZone::UTC } else { time::zone() });
    let format = format(&options);
    let print = |written: &str| match parse(written, &now) {
        Some(moment) => outln!("{}", time::format(&moment, format)),
        None => fail!("invalid date {}", quote(written)),
    };
    if let Some(mut input) = options.value("f").map(crate::text::open_or_report) {
        while let Some(line) = input.as_mut().and_then(|input| input.line(b'\n')) {
            print(&text::from_bytes(text::chomp(line, b'\n')));
        }
    } else if let Some(written) = options.value("d") {
        print(written);
    } else {
        outln!("{}", time::format(&now, format));
    }
}
