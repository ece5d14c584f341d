//! `tar` and `gzip`. What they pack unpacks to the same bytes, but is not the bytes that GNU's would write.

pub mod gzip;
pub mod tar;

use program::Input;

fn is_gzip(input: &mut Input) -> bool {
    while input.buffered().len() < 2 && input.fill() {}
    input.buffered().starts_with(b"\x1F\x8B")
}
