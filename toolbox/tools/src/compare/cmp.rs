//! `cmp`.

use program::{Input, Options, die, exit, number, outln, reason, report, text, usage, warn};

use crate::text::cat::push_visible;

fn visible(byte: u8) -> String {
    let mut shown = Vec::new();
    push_visible(&mut shown, byte);
    text::from_vec(shown)
}

pub fn main(arguments: &[String]) {
    report::set_failure_status(2);
    let options =
        Options::parse(arguments, "b|print-bytes i|ignore-initial= l|verbose n|bytes= s|quiet|silent ! v");
    let paths = match &options.operands[..] {
        [] => usage!("missing operand after '{}'", arguments.last().map_or("cmp", String::as_str)),
        [only] => [only.as_str(), "-"],
        [first, second, ..] => [first.as_str(), second],
    };
    let [is_silent, lists, shows_bytes] = ["s", "l", "b"].map(|name| options.has(name));
    let size = |written: &str| {
        number::parse_size(written).unwrap_or_else(|| usage!("invalid --ignore-initial value '{written}'"))
    };
    let skips = options.value("i").map(|both| both.split_once(':').map_or([both; 2], Into::into));
    let mut inputs = [0, 1].map(|side| {
        let mut input = Input::open(paths[side]).unwrap_or_else(|error| {
            if is_silent { exit(2) } else { die!("{}: {}", paths[side], reason(error)) }
        });
        input.skip(
            options
                .operands
                .get(2 + side)
                .map(String::as_str)
                .or(skips.map(|skips| skips[side]))
                .map_or(0, size),
        );
        input
    });
    let most = options.value("n").map_or(u64::MAX, size);
    let width = inputs
        .iter()
        .filter_map(Input::file_size)
        .fold(most.min(i64::MAX as u64), u64::min)
        .to_string()
        .len();
    let (mut offset, mut lines, mut ends_line) = (0, 0, false);
    while offset < most {
        let ended = [inputs[0].is_at_end(), inputs[1].is_at_end()];
        if ended == [true, true] {
            return;
        } else if let Some(side) = ended.iter().position(|ended| *ended) {
            match (offset, ends_line) {
                _ if is_silent => {}
                (0, _) => warn!("EOF on {} which is empty", paths[side]),
                _ if lists => warn!("EOF on {} after byte {offset}", paths[side]),
                (_, true) => warn!("EOF on {} after byte {offset}, line {lines}", paths[side]),
                (_, false) => warn!("EOF on {} after byte {offset}, in line {}", paths[side], lines + 1),
            }
            exit(1);
        }
        let length =
            inputs.iter().map(|input| input.buffered().len() as u64).fold(most - offset, u64::min) as usize;
        let [first, second] = inputs.each_mut().map(|input| input.advance(length));
        let is_same = first
            .chunks(16)
            .zip(second.chunks(16))
            .all(|(first, second)| first.iter().zip(second).fold(0, |bits, (a, b)| bits | (a ^ b)) == 0);
        for at in (0..if is_same { 0 } else { length }).filter(|&at| first[at] != second[at]) {
            let (position, ours, theirs) = (offset + at as u64 + 1, first[at], second[at]);
            report::set_status(1);
            if lists && shows_bytes {
                outln!("{position:width$} {ours:3o} {:4} {theirs:3o} {}", visible(ours), visible(theirs));
            } else if lists {
                outln!("{position:width$} {ours:3o} {theirs:3o}");
            } else {
                let line = lines + 1 + memchr::memchr_iter(b'\n', &first[..at]).count();
                let detail = if shows_bytes {
                    format!(" is {ours:3o} {} {theirs:3o} {}", visible(ours), visible(theirs))
                } else {
                    String::new()
                };
                if !is_silent {
                    outln!("{} {} differ: byte {position}, line {line}{detail}", paths[0], paths[1]);
                }
                exit(1);
            }
        }
        (offset, lines, ends_line) = (
            offset + length as u64,
            lines + memchr::memchr_iter(b'\n', first).count(),
            first.ends_with(b"\n"),
        );
    }
}
