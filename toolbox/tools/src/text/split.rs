//! `split`, by lines or by bytes.

use program::output::Output;
use program::{Input, Options, die, gap, number, outln, quote, quote_name, reason, shell_quote, usage};

const OPTIONS: &str = "a|suffix-length= additional-suffix= b|bytes= d numeric-suffixes? l|lines= verbose \
    ! C|line-bytes= e|elide-empty-files filter= n|number= t|separator= u|unbuffered x hex-suffixes? 0 1 2 3 4 5 6 7 8 9";

/// The suffix of piece `number`. Unless its length is fixed it grows, and still sorts: `yz` is followed by `zaaa`.
fn suffix(mut number: u64, digits: &[u8], fixed_length: Option<u32>) -> String {
    let (base, mut length, mut suffix) = (digits.len() as u64, fixed_length.unwrap_or(2), String::new());
    while fixed_length.is_none() && number >= (base - 1) * base.pow(length - 1) {
        number -= (base - 1) * base.pow(length - 1);
        suffix.push(digits[digits.len() - 1].into());
        length += 1;
    }
    if number >= base.saturating_pow(length) {
        die!("output file suffixes exhausted");
    }
    suffix.extend(
        (0..length)
            .rev()
            .map(|exponent| char::from(digits[(number / base.saturating_pow(exponent) % base) as usize])),
    );
    suffix
}

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, OPTIONS);
    let count = |name, what| {
        let written = options.value(name).filter(|written| !written.is_empty())?;
        let count = number::parse_size(written).filter(|&count| count > 0 || name == "numeric-suffixes");
        Some(count.unwrap_or_else(|| gap(&format!("the {what} {}", quote(written)))))
    };
    let (bytes, lines) = (count("b", "number of bytes"), count("l", "number of lines"));
    if bytes.is_some() && lines.is_some() {
        usage!("cannot split in more than one way");
    }
    let first = count("numeric-suffixes", "first suffix");
    let length = count("a", "suffix length").or(first.map(|_| 2)).map(|length| length as u32);
    let digits: &[u8] =
        if options.has("d numeric-suffixes") { b"0123456789" } else { b"abcdefghijklmnopqrstuvwxyz" };
    let operands = options.expect_operands(0, 2);
    let (path, prefix) = (options.operands_or("-")[0], operands.get(1).map_or("x", String::as_str));
    let mut input = Input::open(path)
        .unwrap_or_else(|error| die!("cannot open {} for reading: {}", quote_name(path), reason(error)));

    let mut number = first.unwrap_or(0);
    while !input.is_at_end() {
        let name =
            [prefix, &suffix(number, digits, length), options.value("additional-suffix").unwrap_or_default()]
                .concat();
        if options.has("verbose") {
            outln!("creating file {}", quote_name(&name));
        }
        let mut piece = Output::create(&name, false)
            .unwrap_or_else(|error| die!("{}: {}", shell_quote(&name), reason(error)));
        let mut left = bytes.or(lines).unwrap_or(1000);
        while left > 0
            && let Some(part) = if bytes.is_some() { input.up_to(left) } else { input.line(b'\n') }
        {
            piece.bytes(part);
            left -= if bytes.is_some() { part.len() as u64 } else { 1 };
        }
        piece.close();
        number += 1;
    }
}
