//! `xxd` and `hexdump -C`.

use program::output::{self, Output};
use program::{Input, Options, die, fail, gap, number, outln, reason, report};

fn size(written: &str) -> u64 {
    let hexadecimal = || u64::from_str_radix(written.strip_prefix("0x")?, 16).ok();
    number::parse_size(written).or_else(hexadecimal).unwrap_or_else(|| gap(&format!("the number {written}")))
}

fn push_hex(line: &mut Vec<u8>, byte: u8, digits: &[u8; 16]) {
    line.extend([digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]);
}

fn printable(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().map(|&byte| if (b' '..=b'~').contains(&byte) { byte } else { b'.' })
}

const LOWER: &[u8; 16] = b"0123456789abcdef";

pub fn xxd(arguments: &[String]) {
    report::set_failure_status(2);
    let shorten = |word: &String| match word.as_str() {
        "-ps" | "-plain" | "-len" | "-cols" | "-seek" | "-revert" | "-bits" => word[..2].to_owned(),
        _ => word.clone(),
    };
    let options = Options::try_parse(
        &arguments.iter().map(shorten).collect::<Vec<_>>(),
        "b c= g= l= p r s= u ! a C d e E h i n= o= v",
    );
    let options = options.unwrap_or_else(|_| gap("the usage text"));
    let path = options.operands_or("-")[0];
    let mut input = Input::open(path).unwrap_or_else(|error| die!("{path}: {}", reason(error)));
    if let Some(path) = options.operands.get(1) {
        output::redirect(
            Output::create(path, false).unwrap_or_else(|error| die!("{path}: {}", reason(error))),
        );
    }
    let (is_plain, is_binary) = (options.has("p"), options.has("b"));
    if options.has("r") {
        return undo_dump(input, is_plain);
    }
    let (usual_columns, usual_group) = if is_plain {
        (30, 0)
    } else if is_binary {
        (6, 1)
    } else {
        (16, 2)
    };
    let columns = options.value("c").map_or(usual_columns, |columns| {
        Some(size(columns) as usize).filter(|&columns| columns > 0).unwrap_or(1 << 28)
    });
    let group = Some(options.value("g").map_or(usual_group, |group| size(group) as usize))
        .filter(|&group| group > 0)
        .unwrap_or(columns);
    let mut offset = options.value("s").map_or(0, |start| match start.strip_prefix('-') {
        Some(back) => input.file_size().unwrap_or(0).saturating_sub(size(back)),
        None => size(start.trim_start_matches('+')),
    });
    input.skip(offset);
    let (mut left, digits) = (
        options.value("l").map_or(u64::MAX, size),
        if options.has("u") { b"0123456789ABCDEF" } else { LOWER },
    );
    while let Some(bytes) = input.exactly(left.min(columns as u64) as usize) {
        let mut line = if is_plain { Vec::new() } else { format!("{offset:08x}:").into_bytes() };
        let start = line.len();
        for (at, &byte) in bytes.iter().enumerate() {
            line.extend((!is_plain && at % group == 0).then_some(b' '));
            if is_binary {
                line.extend(format!("{byte:08b}").bytes())
            } else {
                push_hex(&mut line, byte, digits)
            }
        }
        if !is_plain {
            line.resize(start + columns * if is_binary { 8 } else { 2 } + columns.div_ceil(group) + 2, b' ');
            line.extend(printable(bytes));
        }
        output::line(&line, b'\n');
        (offset, left) = (offset + bytes.len() as u64, left - bytes.len() as u64);
    }
}

fn undo_dump(mut input: Input, is_plain: bool) {
    let mut high = None;
    while let Some(mut line) = input.line(b'\n') {
        if !is_plain {
            line = &line[memchr::memchr(b':', line).map_or(line.len(), |colon| colon + 1)..];
            line = &line[..memchr::memmem::find(line, b"  ").unwrap_or(line.len())];
        }
        for digit in line.iter().filter_map(|&byte| char::from(byte).to_digit(16)) {
            match high.take() {
                Some(high) => output::bytes(&[(high * 16 + digit) as u8]),
                None => high = Some(digit),
            }
        }
    }
}

pub fn hexdump(arguments: &[String]) {
    let options =
        Options::parse(arguments, "C|canonical n|length= s|skip= v|no-squeezing ! b c d o x e= f= L? h V");
    let [path] = options.operands_or("-")[..] else { gap("several files") };
    if !options.has("C") {
        gap("formats other than -C");
    }
    let Ok(mut input) = Input::open(path).inspect_err(|&error| fail!("{path}: {}", reason(error))) else {
        die!("all input file arguments failed")
    };
    let (mut offset, mut left) =
        (options.value("s").map_or(0, size), options.value("n").map_or(u64::MAX, size));
    input.skip(offset);
    let (mut last, mut repeats) = (Vec::new(), 0);
    while let Some(bytes) = input.exactly(left.min(16) as usize) {
        repeats = if bytes == last && !options.has("v") { repeats + 1 } else { 0 };
        if repeats == 0 {
            let mut line = format!("{offset:08x}").into_bytes();
            for (at, &byte) in bytes.iter().enumerate() {
                line.extend(if at % 8 == 0 { &b"  "[..] } else { b" " });
                push_hex(&mut line, byte, LOWER);
            }
            line.resize(60, b' ');
            line.extend(b"|".iter().copied().chain(printable(bytes)).chain(*b"|"));
            output::line(&line, b'\n');
            bytes.clone_into(&mut last);
        } else if repeats == 1 {
            outln!("*");
        }
        (offset, left) = (offset + bytes.len() as u64, left - bytes.len() as u64);
    }
    if offset > 0 {
        outln!("{offset:08x}");
    }
}
