//! The formats of `find -printf`.

use program::number::Layout;
use program::{Status, files, gap, text, time};

use super::Visit;
use crate::files::{USER, USER_ID, allocated, mode};

pub fn expand(mut format: &[u8], visit: &Visit) -> Vec<u8> {
    let mut line = Vec::with_capacity(visit.path.len() + 32);
    while let Some(&byte) = format.split_off_first() {
        match (byte, text::c_escape(format)) {
            (b'\\', _) if format.starts_with(b"c") => break,
            (b'\\', Some((byte, length))) => {
                line.push(byte);
                format = &format[length..];
            }
            (b'%', _) => {
                let layout = Layout::read(&mut format, || 0);
                match format.split_off_first().copied().unwrap_or(b'%') {
                    b'd' => layout.integer(&mut line, visit.depth as i64, b'd'),
                    b'm' => {
                        layout.integer(&mut line, visit.status().map_or(0, |status| status.mode.into()), b'o')
                    }
                    letter => {
                        layout.string(&mut line, &text::to_bytes(&directive(letter, &mut format, visit)))
                    }
                }
            }
            _ => line.push(byte),
        }
    }
    line
}

fn directive(letter: u8, format: &mut &[u8], visit: &Visit) -> String {
    let path = visit.path;
    match letter {
        b'%' => "%".into(),
        b'p' => path.into(),
        b'f' => {
            files::base_name(path).to_owned() + if path.len() > 1 && path.ends_with('/') { "/" } else { "" }
        }
        b'h' => files::trim_slashes(path).rsplit_once('/').map_or(".", |(directory, _)| directory).into(),
        b'H' => visit.root.into(),
        b'P' => path[visit.root.len()..].trim_start_matches('/').into(),
        b'l' => files::read_link(path).unwrap_or_default(),
        b'y' => mode::kind_letter(visit.kind).into(),
        b'Y' => files::stat(path, true).map_or('N', |status| mode::kind_letter(status.kind)).into(),
        b'u' | b'g' => USER.into(),
        b'U' | b'G' => USER_ID.to_string(),
        _ => visit.status().map(|status| status_directive(letter, format, status)).unwrap_or_default(),
    }
}

fn status_directive(letter: u8, format: &mut &[u8], status: &Status) -> String {
    let time_format = match letter {
        b's' => return status.size.to_string(),
        b'k' => return (allocated(status) / 1024).to_string(),
        b'b' => return (allocated(status) / 512).to_string(),
        b'n' => return status.links.to_string(),
        b'i' => return status.inode.to_string(),
        b'M' => return mode::describe(status),
        b'a' | b'c' | b't' => "%a %b %e %H:%M:%S.%N0 %Y".into(),
        b'A' | b'B' | b'C' | b'T' => match format.split_off_first().copied().unwrap_or(b'%') {
            b'@' => "%s.%N0".into(),
            b'+' => "%Y-%m-%d+%H:%M:%S.%N0".into(),
            part @ (b'S' | b'T' | b'X') => format!("%{}.%N0", char::from(part)),
            part => format!("%{}", char::from(part)),
        },
        _ => gap(&format!("the format %{}", char::from(letter))),
    };
    time::format(&time::local(status.modified_ns), &time_format)
}
