//! Reading records, and splitting them into fields.

use std::ops::Range;
use std::rc::Rc;

use program::pattern::{Flags, Pattern, Syntax};
use program::{Input, text};

use super::value::Value;

pub fn compile(source: &[u8]) -> Result<Pattern, String> {
    Pattern::new(source, Flags { syntax: Syntax::Awk, ..Flags::default() }).map_err(|reason| {
        format!("regular expression compile failed ({reason})\n{}", text::from_bytes(source))
    })
}

/// What `FS` or `RS` means.
#[derive(Clone)]
pub enum Separator {
    /// Runs of blanks between fields.
    Blanks,
    /// Every byte is a field, or every paragraph a record.
    Empty,
    Byte(u8),
    Regex(Rc<Pattern>),
}

impl Separator {
    pub fn split(&self, bytes: &[u8], fields: &mut Vec<Range<usize>>) {
        fields.clear();
        let mut start = 0;
        match self {
            _ if bytes.is_empty() => return,
            Self::Empty => return fields.extend((0..bytes.len()).map(|at| at..at + 1)),
            Self::Blanks => {
                for (at, &byte) in bytes.iter().enumerate() {
                    if byte <= b' ' && text::is_space(byte) {
                        if at > start {
                            fields.push(start..at);
                        }
                        start = at + 1;
                    }
                }
                if start == bytes.len() {
                    return;
                }
            }
            Self::Byte(separator) => {
                for (at, byte) in bytes.iter().enumerate() {
                    if byte == separator {
                        fields.push(start..at);
                        start = at + 1;
                    }
                }
            }
            Self::Regex(pattern) => {
                let search = pattern.search(bytes);
                while let Some(found) = search.find_text(start) {
                    fields.push(start..found.start);
                    start = found.end;
                }
            }
        }
        fields.push(start..bytes.len());
    }

    #[inline]
    pub fn read<'a>(&self, input: &'a mut Input) -> Option<&'a [u8]> {
        match self {
            Self::Byte(end) => input.line(*end).map(|line| text::chomp(line, *end)),
            Self::Regex(pattern) => read_until(input, |bytes| pattern.search(bytes).find_text(0)),
            Self::Blanks | Self::Empty => {
                while !input.is_at_end() && input.buffered()[0] == b'\n' {
                    input.advance(1);
                }
                let gap = |bytes: &[u8]| memchr::memmem::find(bytes, b"\n\n").map(|at| at..at + 2);
                read_until(input, gap).map(|paragraph| text::chomp(paragraph, b'\n'))
            }
        }
    }
}

fn read_until(input: &mut Input, find: impl Fn(&[u8]) -> Option<Range<usize>>) -> Option<&[u8]> {
    loop {
        let (found, length) = (find(input.buffered()), input.buffered().len());
        // A separator at the very end may go on in the next block. Doubling keeps the searches linear.
        if found.as_ref().is_none_or(|found| found.end == length) {
            while input.buffered().len() <= length * 2 && input.fill() {}
        }
        if input.buffered().len() == length {
            return match found {
                Some(found) => Some(&input.advance(found.end)[..found.start]),
                None => input.block(),
            };
        }
    }
}

/// `$0` and its fields. Splitting and joining wait until they are needed.
#[derive(Default)]
pub struct Record {
    pub text: Vec<u8>,
    pub spans: Vec<Range<usize>>,
    pub is_split: bool,
    /// The fields that were assigned to, which override `spans`. It may be shorter.
    pub assigned: Vec<Option<Value>>,
    /// Whether `text` lags behind the fields.
    pub is_stale: bool,
}

impl Record {
    #[inline]
    pub fn set(&mut self, text: &[u8]) {
        self.text.clear();
        self.text.extend_from_slice(text);
        self.assigned.clear();
        (self.is_split, self.is_stale) = (false, false);
    }

    #[inline]
    pub fn split(&mut self, separator: &Separator) {
        if !self.is_split {
            separator.split(&self.text, &mut self.spans);
            self.is_split = true;
        }
    }

    pub fn resize(&mut self, count: usize) {
        self.spans.resize(count, 0..0);
        self.assigned.resize(count, None);
        self.is_stale = true;
    }
}
