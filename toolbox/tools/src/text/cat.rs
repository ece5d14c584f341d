//! Programs that copy their input: `cat`, `tac`, `rev` and `tee`.

use program::output::{self, Output};
use program::{Input, Kind, Options, die, errno, fail, input, quote_name, reason, shell_quote, text};

use super::open_or_report;

pub fn cat(arguments: &[String]) {
    let table = "A|show-all b|number-nonblank e E|show-ends n|number s|squeeze-blank t T|show-tabs u v|show-nonprinting";
    let options = Options::parse(arguments, table);
    let [numbers, skips_blank, squeezes, ends, tabs, controls] =
        ["n b", "b", "s", "A e E", "A t T", "A e t v"].map(|names| options.has(names));
    let target = system::stat_fd(1).ok().filter(|status| status.kind == Kind::File && status.size > 0);
    let (mut number, mut starts_line, mut was_blank) = (0_u64, true, false);
    for path in options.operands_or("-") {
        let Some(mut input) = open_or_report(path) else { continue };
        if target
            .is_some_and(|target| system::stat_fd(input.fd).is_ok_and(|source| source.inode == target.inode))
        {
            fail!("{}: input file is output file", shell_quote(path));
            continue;
        }
        while let Some(block) = options.given.is_empty().then(|| input.block()).flatten() {
            output::bytes(block);
            output::flush();
        }
        while let Some(line) = input.line(b'\n') {
            let is_blank = starts_line && line == b"\n";
            if std::mem::replace(&mut was_blank, is_blank) && is_blank && squeezes {
                continue;
            } else if numbers && starts_line && !(is_blank && skips_blank) {
                number += 1;
                output::line(format!("{number:6}").as_bytes(), b'\t');
            }
            starts_line = line.ends_with(b"\n");
            if !(ends || tabs || controls) {
                output::bytes(line);
                continue;
            }
            let mut shown = Vec::with_capacity(line.len() + 8);
            for (at, &byte) in line.iter().enumerate() {
                match byte {
                    b'\n' if ends => shown.extend(b"$\n"),
                    b'\t' if tabs => shown.extend(b"^I"),
                    b'\r' if ends && line[at..] == *b"\r\n" => shown.extend(b"^M"),
                    _ if !controls || byte == b'\n' || byte == b'\t' => shown.push(byte),
                    _ => push_visible(&mut shown, byte),
                }
            }
            output::bytes(&shown);
        }
    }
}

/// Appends a byte in `^` and `M-` notation.
pub fn push_visible(target: &mut Vec<u8>, byte: u8) {
    if !byte.is_ascii() {
        target.extend(b"M-");
    }
    match byte & 0x7F {
        control @ (..b' ' | 0x7F) => target.extend([b'^', control ^ 0x40]),
        plain => target.push(plain),
    }
}

pub fn tac(arguments: &[String]) {
    let options = Options::parse(arguments, "s|separator= b|before ! r|regex");
    let separator = text::to_bytes(options.value("s").unwrap_or("\n"));
    let offset = if options.has("b") { 0 } else { separator.len() };
    for path in options.operands_or("-") {
        match input::read(path) {
            Ok(bytes) => {
                let mut end = bytes.len();
                for start in memchr::memmem::rfind_iter(&bytes, &separator).map(|at| at + offset).chain([0]) {
                    output::bytes(&bytes[start..std::mem::replace(&mut end, start)]);
                }
            }
            Err(errno::EISDIR) => fail!("{}: read error: Invalid argument", shell_quote(path)),
            Err(error) => fail!("failed to open {} for reading: {}", quote_name(path), reason(error)),
        }
    }
}

pub fn rev(arguments: &[String]) {
    for path in Options::parse(arguments, "! h V").operands_or("-") {
        let Ok(mut input) =
            Input::open(path).inspect_err(|&error| fail!("cannot open {path}: {}", reason(error)))
        else {
            continue;
        };
        let mut number = 0;
        while let Some(line) = input.line(b'\n') {
            let Ok(content) = str::from_utf8(text::chomp(line, b'\n')) else {
                die!("{}: {number}: {}", if path == "-" { "stdin" } else { path }, reason(errno::EILSEQ))
            };
            output::bytes(content.chars().rev().collect::<String>().as_bytes());
            output::bytes(&line[content.len()..]);
            number += 1;
        }
    }
}

pub fn tee(arguments: &[String]) {
    let options = Options::parse(arguments, "a|append i|ignore-interrupts ! p output-error?");
    let create = |path: &String| {
        Output::create(path, options.has("a"))
            .inspect_err(|&error| fail!("{}: {}", shell_quote(path), reason(error)))
            .ok()
    };
    let mut targets: Vec<_> =
        [Output::new(1)].into_iter().chain(options.operands.iter().filter_map(create)).collect();
    let mut input = Input::new(0);
    while let Some(block) = input.block() {
        for target in &mut targets {
            target.bytes(block);
            target.flush();
        }
    }
}
