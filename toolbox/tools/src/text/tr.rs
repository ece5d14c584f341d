//! `tr`, which works on bytes.

use program::{Input, Options, die, output, quote, text, usage, warn};

fn take_byte(rest: &mut &[u8]) -> Option<u8> {
    let first = *rest.split_off_first()?;
    if first != b'\\' {
        return Some(first);
    } else if rest.is_empty() {
        warn!("warning: an unescaped backslash at end of string is not portable");
        return Some(first);
    }
    let (byte, length) = text::c_escape(rest).unwrap_or((rest[0], 1));
    *rest = &rest[length..];
    Some(byte)
}

/// Reads `[x*n]`: the byte and its count, which is 0 to fill up the set.
fn take_repeat(rest: &mut &[u8]) -> Option<(u8, usize)> {
    let mut inner = rest.strip_prefix(b"[")?;
    let byte = take_byte(&mut inner)?;
    let inner = inner.strip_prefix(b"*")?;
    let digits = str::from_utf8(&inner[..memchr::memchr(b']', inner)?]).ok()?;
    let count = if digits.is_empty() {
        0
    } else {
        usize::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok()?
    };
    *rest = &inner[digits.len() + 1..];
    Some((byte, count))
}

/// The bytes of a set. `length` is what `[x*]` fills it up to.
fn expand(set: &str, length: usize) -> Vec<u8> {
    let written = text::to_bytes(set);
    let (mut rest, mut bytes, mut filler) = (&written[..], Vec::new(), None);
    loop {
        if let Some(end) = rest.strip_prefix(b"[:").and_then(|class| memchr::memmem::find(class, b":]")) {
            let class = text::from_bytes(&rest[2..2 + end]);
            let holds = |byte: &u8| {
                text::in_class(&class, *byte)
                    .unwrap_or_else(|| die!("invalid character class {}", quote(&class)))
            };
            bytes.extend((0..=u8::MAX).filter(holds));
            rest = &rest[end + 4..];
        } else if let [b'[', b'=', byte, b'=', b']', after @ ..] = rest {
            bytes.push(*byte);
            rest = after;
        } else if let Some((byte, count)) = take_repeat(&mut rest) {
            filler = filler.or((count == 0).then_some((bytes.len(), byte)));
            bytes.resize(bytes.len() + count, byte);
        } else if let Some(low) = take_byte(&mut rest) {
            let is_range = matches!(rest, [b'-', _, ..]) && rest.split_off_first().is_some();
            let high = if is_range { take_byte(&mut rest).unwrap_or(low) } else { low };
            if high < low {
                let [low, high] =
                    [low, high].map(|byte| program::report::c_escaped(&text::from_bytes(&[byte]), ""));
                die!("range-endpoints of '{low}-{high}' are in reverse collating sequence order");
            }
            bytes.extend(low..=high);
        } else {
            break;
        }
    }
    if let Some((at, byte)) = filler {
        bytes.splice(at..at, vec![byte; length.saturating_sub(bytes.len())]);
    }
    bytes
}

fn members(set: &[u8]) -> [bool; 256] {
    let mut members = [false; 256];
    set.iter().for_each(|&byte| members[usize::from(byte)] = true);
    members
}

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, "+ c|C|complement d|delete s|squeeze-repeats t|truncate-set1");
    let (deletes, squeezes) = (options.has("d"), options.has("s"));
    match &options.operands[..] {
        [only] if deletes == squeezes => {
            let purpose = if deletes { "both deleting and squeezing repeats" } else { "translating" };
            usage!("missing operand after {}\nTwo strings must be given when {purpose}.", quote(only));
        }
        [_, extra] if deletes && !squeezes => {
            usage!(
                "extra operand {}\nOnly one string may be given when deleting without squeezing repeats.",
                quote(extra)
            );
        }
        _ => {}
    }
    let sets = options.expect_operands(1, if deletes && !squeezes { 1 } else { 2 });
    let mut first = expand(&sets[0], 0);
    if options.has("c") {
        let listed = members(&first);
        first = (0..=u8::MAX).filter(|&byte| !listed[usize::from(byte)]).collect();
    }
    let second = sets.get(1).map(|set| expand(set, first.len()));
    let mut mapped: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    if let Some(second) = second.as_ref().filter(|_| !deletes) {
        if options.has("t") {
            first.truncate(second.len());
        } else if second.is_empty() && !first.is_empty() {
            die!("when not truncating set1, string2 must be non-empty");
        }
        for (position, &byte) in first.iter().enumerate() {
            mapped[usize::from(byte)] = second[position.min(second.len() - 1)];
        }
    }
    let deleted = members(if deletes { &first } else { &[] });
    let squeezed = members(if squeezes { second.as_ref().unwrap_or(&first) } else { &[] });
    let (mut input, mut result, mut last) = (Input::new(0), Vec::new(), None);
    while let Some(block) = input.block() {
        result.clear();
        result.extend(block.iter().map(|&byte| mapped[usize::from(byte)]));
        if deletes {
            result.retain(|&byte| !deleted[usize::from(byte)]);
        }
        if squeezes {
            result.retain(|&byte| last.replace(byte) != Some(byte) || !squeezed[usize::from(byte)]);
        }
        output::bytes(&result);
    }
}
