//! `dd`, as a copier of blocks. That of uutils needs threads.

use program::{Options, die, files, gap, number, output, quote, quote_name, reason, usage};
use system::{Fd, OpenMode, Whence};

const LARGEST_BLOCK: u64 = 1 << 30;

/// One read, or with `fills` as many as a whole block takes.
fn read_block(input: Fd, size: u64, fills: bool) -> Vec<u8> {
    let mut block = Vec::new();
    loop {
        let more = system::read(input, (size - block.len() as u64) as u32, None);
        let more = more.unwrap_or_else(|error| die!("error reading: {}", reason(error)));
        block.extend(&more);
        if !fills || more.is_empty() || block.len() as u64 == size {
            return block;
        }
    }
}

pub fn main(arguments: &[String]) {
    let operands = Options::parse(arguments, "").operands;
    for operand in &operands {
        match operand.split_once('=') {
            Some(("if" | "of" | "bs" | "count" | "skip" | "seek", _))
            | Some(("conv", "notrunc") | ("iflag", "fullblock") | ("status", "none" | "noxfer")) => {}
            Some(_) => gap(operand),
            None => usage!("unrecognized operand {}", quote(operand)),
        }
    }
    let value = |name: &str| operands.iter().rev().find_map(|operand| operand.strip_prefix(name));
    let size = |name| value(name).map(|written| number::parse_size(written).unwrap_or_else(|| gap(written)));
    let block = Some(size("bs=").unwrap_or(512)).filter(|bytes| (1..=LARGEST_BLOCK).contains(bytes));
    let block = block.unwrap_or_else(|| gap("this block size"));
    let open = |path: &str, mode| {
        files::open(path, mode)
            .unwrap_or_else(|error| die!("failed to open {}: {}", quote_name(path), reason(error)))
    };
    let input = value("if=").map_or(0, |path| open(path, OpenMode::Read));
    let target = value("of=").map_or(1, |path| open(path, OpenMode::ReadWrite));
    let [skipped, start] = ["skip=", "seek="].map(|name| size(name).unwrap_or(0).saturating_mul(block));
    if value("of=").is_some() && value("conv=").is_none() {
        // A device has no length to cut.
        let _ = system::resize(target, start);
    }
    if start > 0 && system::seek(target, start as i64, Whence::Current).is_err() {
        gap("seeking in a pipe");
    }
    // Only a pipe gives less than a block before its end.
    let is_pipe = system::stat_fd(input).is_ok_and(|status| status.kind == program::Kind::Pipe);
    let fills = !is_pipe || value("iflag=").is_some();
    if system::seek(input, skipped as i64, Whence::Current).is_err() {
        (0..skipped / block).take_while(|_| !read_block(input, block, fills).is_empty()).for_each(drop);
    }

    let (mut whole, mut partial, mut total) = (0, 0, 0);
    let blocks = (0..size("count=").unwrap_or(u64::MAX)).map(|_| read_block(input, block, fills));
    for bytes in blocks.take_while(|bytes| !bytes.is_empty()) {
        system::write(target, &bytes).unwrap_or_else(|error| die!("error writing: {}", reason(error)));
        *if bytes.len() as u64 == block { &mut whole } else { &mut partial } += 1;
        total += bytes.len();
    }
    let records = format!("{whole}+{partial} records in\n{whole}+{partial} records out\n");
    match value("status=") {
        Some("none") => {}
        Some(_) => output::to_stderr(&records),
        None => output::to_stderr(&format!("{records}{total} bytes copied\n")),
    }
}
