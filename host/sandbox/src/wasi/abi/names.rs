//! Encodes names that are not UTF-8 for WASI, whose strings must be UTF-8.
//!
//! Each invalid byte is escaped as the private-use character U+10FF00 plus its value. The byte is restored in paths and
//! in stdout and stderr. An escape that is written to a file is reported as a gap.

use std::borrow::Cow;

use crate::wasi::{Process, SysResult};

const BASE: u32 = 0x10_FF00;
/// The first two UTF-8 bytes of every escape.
const LEAD: [u8; 2] = [0xF4, 0x8F];
const WIDTH: usize = 4;

#[derive(Default)]
pub struct NameCodec {
    /// One bit for each byte from 0x80 whose escape the process has received. Other output is not modified.
    issued: u128,
    /// For stdout and stderr, the tail of the last write if it may be an incomplete escape.
    pending: [Vec<u8>; 2],
}

fn decode_escape(escape: char) -> Option<u8> {
    u32::from(escape).checked_sub(BASE).map(|byte| byte as u8).filter(|byte| !byte.is_ascii())
}

pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if !text.as_bytes().contains(&LEAD[0]) {
        return text.as_bytes().into();
    }
    let bytes = |c: char| decode_escape(c).map_or_else(|| c.to_string().into_bytes(), |byte| vec![byte]);
    text.chars().flat_map(bytes).collect()
}

impl NameCodec {
    pub fn encode(&mut self, bytes: &[u8]) -> String {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            for c in chunk.valid().chars() {
                match decode_escape(c) {
                    // A real character in the escape range is escaped too, so that the encoding is injective.
                    Some(_) => self.push_escapes(&mut text, c.to_string().as_bytes()),
                    None => text.push(c),
                }
            }
            self.push_escapes(&mut text, chunk.invalid());
        }
        text
    }

    fn push_escapes(&mut self, text: &mut String, bytes: &[u8]) {
        for &byte in bytes {
            self.issued |= 1 << (byte - 0x80);
            text.extend(char::from_u32(BASE + u32::from(byte)));
        }
    }

    fn decode_prefix(&self, data: &[u8]) -> Option<u8> {
        let start = data.get(..WIDTH).filter(|start| start.starts_with(&LEAD))?;
        let byte = decode_escape(str::from_utf8(start).ok()?.chars().next()?)?;
        (self.issued >> (byte - 0x80) & 1 == 1).then_some(byte)
    }

    /// Writes to descriptor 1 or 2.
    pub fn print(&mut self, process: &Process, fd: u32, data: &[u8]) -> SysResult<()> {
        if self.issued == 0 {
            return process.stream(fd)?.write(process, data);
        }
        let data = [&std::mem::take(&mut self.pending[fd as usize - 1]), data].concat();
        let (mut rest, mut restored) = (&data[..], Vec::with_capacity(data.len()));
        while !rest.is_empty() && (rest.len() >= WIDTH || !rest.starts_with(&LEAD[..rest.len().min(2)])) {
            let (byte, width) = self.decode_prefix(rest).map_or((rest[0], 1), |byte| (byte, WIDTH));
            restored.push(byte);
            rest = &rest[width..];
        }
        self.pending[fd as usize - 1] = rest.to_vec();
        process.stream(fd)?.write(process, &restored)
    }

    pub fn flush(&mut self, process: &Process) {
        for (fd, pending) in (1..).zip(&self.pending).filter(|(_, pending)| !pending.is_empty()) {
            let _ = process.stream(fd).and_then(|stream| stream.write(process, pending));
        }
    }

    /// Reports a gap if `data`, bound for a file, has an escape. Restoring it would change the length of the data.
    pub fn check_file_write(&self, process: &Process, data: &[u8]) {
        if self.issued != 0 && (0..data.len()).any(|start| self.decode_prefix(&data[start..]).is_some()) {
            process.kernel.report_gap("a name that is not UTF-8 was written into a file");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        for name in [&b"plain"[..], "é".as_bytes(), b"caf\xe9", b"\xff\xfe\xf4", "\u{10FFE9}".as_bytes()] {
            assert_eq!(to_bytes(&NameCodec::default().encode(name)), name);
        }
    }
}
