//! `stat`. A file has one time stamp here, which also stands for its access and change.

use program::number::Layout;
use program::{Kind, Options, Status, fail, files, gap, output, quote_name, reason, text, time};

use super::{BLOCK_SIZE, USER, USER_ID, allocated, mode};

const DEFAULT: &str = "  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: 0,%d\tInode: %-11i Links: %h\n\
    Access: (%04a/%10.10A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n";
const TERSE: &str = "%n %s %b %f %u %g %D %i %h %t %T %X %Y %Z %W %o\n";
/// The sandbox's file system has no fixed figures, so it is shown as an empty one.
const FILE_SYSTEM: &str = "    ID: 0        Namelen: 255     Type: ext2/ext3\n\
    Block size: 4096       Fundamental block size: 4096\n\
    Blocks: Total: 0          Free: 0          Available: 0\nInodes: Total: 0          Free: 0\n";

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, "L|dereference f|file-system c|format= printf= t|terse cached=");
    let (of_file_system, style) = (options.has("f"), options.last_of("c printf").or(options.last_of("t")));
    for path in options.expect_operands(1, usize::MAX) {
        let status = if path == "-" { system::stat_fd(0) } else { files::stat(path, options.has("L f")) };
        match (status, style) {
            (Err(error), _) if of_file_system => {
                fail!("cannot read file system information for {}: {}", quote_name(path), reason(error))
            }
            (Err(error), _) => fail!("cannot statx {}: {}", quote_name(path), reason(error)),
            (Ok(_), None) if of_file_system => output::text(&format!("  File: \"{path}\"\n{FILE_SYSTEM}")),
            (Ok(_), _) if of_file_system => gap("a format for -f"),
            (Ok(status), None) => {
                output::text(&format!("  File: {}\n", with_target(path, &status, str::to_owned)));
                print(DEFAULT, false, path, &status);
            }
            (Ok(status), Some("t")) => print(TERSE, false, path, &status),
            (Ok(status), Some(style)) => {
                print(options.value(style).unwrap_or_default(), style == "printf", path, &status);
                output::text(if style == "c" { "\n" } else { "" });
            }
        }
    }
}

fn with_target(path: &str, status: &Status, show: fn(&str) -> String) -> String {
    let target = (status.kind == Kind::Link).then(|| files::read_link(path).ok()).flatten();
    show(path) + &target.map(|target| format!(" -> {}", show(&target))).unwrap_or_default()
}

pub fn kind_name(status: &Status) -> &'static str {
    match status.kind {
        Kind::File if status.size == 0 => "regular empty file",
        Kind::File => "regular file",
        Kind::Directory => "directory",
        Kind::Link => "symbolic link",
        Kind::Pipe => "fifo",
        Kind::Device => "character special file",
    }
}

fn print(format: &str, has_escapes: bool, path: &str, status: &Status) {
    let format = text::to_bytes(format);
    let (mut rest, mut line) = (&format[..], Vec::new());
    while let Some(&byte) = rest.split_off_first() {
        if let Some((byte, length)) = text::c_escape(rest).filter(|_| byte == b'\\' && has_escapes) {
            line.push(byte);
            rest = &rest[length..];
        } else if byte == b'%' {
            let layout = Layout::read(&mut rest, || 0);
            convert(rest.split_off_first().copied().unwrap_or(b'%'), layout, path, status, &mut line);
        } else {
            line.push(byte);
        }
    }
    output::bytes(&line);
}

fn convert(letter: u8, layout: Layout, path: &str, status: &Status, line: &mut Vec<u8>) {
    let kind_bits = [0o100_000, 0o40_000, 0o120_000, 0o10_000, 0o20_000][status.kind as usize];
    let mut integer = |value: u64, conversion| layout.integer(line, value as i64, conversion);
    let text = match letter {
        b'a' => return integer(status.mode.into(), b'o'),
        b'f' => return integer((status.mode | kind_bits).into(), b'x'),
        b's' => return integer(status.size, b'd'),
        b'b' => return integer(allocated(status) / 512, b'd'),
        b'B' => return integer(512, b'd'),
        b'o' => return integer(BLOCK_SIZE, b'd'),
        b'h' => return integer(status.links, b'd'),
        b'i' => return integer(status.inode, b'd'),
        b'u' | b'g' => return integer(USER_ID.into(), b'd'),
        b'd' | b'D' | b't' | b'T' | b'r' | b'R' => return integer(0, b'd'),
        b'W' | b'X' | b'Y' | b'Z' => {
            let fraction = format!(".{:09}", status.modified_ns % 1_000_000_000);
            let digits = layout.precision.map_or(0, |digits| 1 + if digits == 0 { 9 } else { digits.min(9) });
            let seconds = format!("{}{}", status.modified_ns / 1_000_000_000, &fraction[..digits]);
            return Layout { precision: None, ..layout }.string(line, seconds.as_bytes());
        }
        b'w' | b'x' | b'y' | b'z' => time::full(status.modified_ns),
        b'A' => mode::describe(status),
        b'F' => kind_name(status).into(),
        b'U' | b'G' => USER.into(),
        b'n' => path.into(),
        b'N' => with_target(path, status, quote_name),
        b'%' => "%".into(),
        b'm' | b'C' | b'H' | b'L' => gap(&format!("the format %{}", char::from(letter))),
        _ => "?".into(),
    };
    layout.string(line, &text::to_bytes(&text));
}
