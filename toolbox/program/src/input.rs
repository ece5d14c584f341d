//! Streaming input, by blocks or by lines.

use std::io;

use system::{Errno, Fd, Kind, OpenMode, Whence};

use crate::{die, files, reason};

const BLOCK: u32 = 1 << 17;

/// A buffered descriptor. It is closed on drop, unless it is standard input.
pub struct Input {
    pub fd: Fd,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts.
    start: usize,
    ended: bool,
}

impl Input {
    pub fn new(fd: Fd) -> Self {
        Self { fd, buffer: Vec::new(), start: 0, ended: false }
    }

    /// Opens a file, or standard input for `-`. A directory fails here, with EISDIR.
    pub fn open(path: &str) -> Result<Self, Errno> {
        if path == "-" {
            return Ok(Self::new(0));
        }
        let mut input = Self::new(files::open(path, OpenMode::Read)?);
        input.try_fill()?;
        Ok(input)
    }

    fn try_fill(&mut self) -> Result<bool, Errno> {
        if self.ended {
            return Ok(false);
        }
        let block = system::read(self.fd, BLOCK, None)?;
        self.ended = block.is_empty();
        if self.start == self.buffer.len() {
            self.buffer = block;
        } else {
            self.buffer.drain(..self.start);
            self.buffer.extend_from_slice(&block);
        }
        self.start = 0;
        Ok(!self.ended)
    }

    /// Reads one more block into the buffer. False at the end.
    pub fn fill(&mut self) -> bool {
        self.try_fill().unwrap_or_else(|error| die!("read error: {}", reason(error)))
    }

    /// What has been read from the descriptor and not yet taken.
    #[inline]
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Takes `length` buffered bytes.
    #[inline]
    pub fn advance(&mut self, length: usize) -> &[u8] {
        self.start += length;
        &self.buffer[self.start - length..self.start]
    }

    #[inline]
    pub fn is_at_end(&mut self) -> bool {
        self.buffered().is_empty() && !self.fill()
    }

    /// The next bytes, however many there are.
    pub fn block(&mut self) -> Option<&[u8]> {
        self.up_to(u64::MAX)
    }

    pub fn up_to(&mut self, most: u64) -> Option<&[u8]> {
        (most > 0 && !self.is_at_end()).then(|| self.advance(most.min(self.buffered().len() as u64) as usize))
    }

    /// The next `length` bytes, or fewer at the end.
    pub fn exactly(&mut self, length: usize) -> Option<&[u8]> {
        while self.buffered().len() < length && self.fill() {}
        self.up_to(length as u64)
    }

    #[inline]
    fn through(&mut self, search: impl Fn(&[u8]) -> Option<usize>) -> Option<&[u8]> {
        let mut searched = 0;
        loop {
            if let Some(at) = search(&self.buffered()[searched..]) {
                return Some(self.advance(searched + at + 1));
            }
            searched = self.buffered().len();
            if !self.fill() {
                return self.block();
            }
        }
    }

    /// The next line, with its delimiter if it has one.
    #[inline]
    pub fn line(&mut self, delimiter: u8) -> Option<&[u8]> {
        self.through(|bytes| memchr::memchr(delimiter, bytes))
    }

    /// As many whole lines as are at hand.
    pub fn lines(&mut self, delimiter: u8) -> Option<&[u8]> {
        self.through(|bytes| memchr::memrchr(delimiter, bytes))
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.buffer.reserve(self.file_size().unwrap_or(0).min(1 << 30) as usize);
        while self.fill() {}
        self.buffer.split_off(self.start)
    }

    /// The size, if this is a regular file.
    pub fn file_size(&self) -> Option<u64> {
        system::stat_fd(self.fd).ok().filter(|status| status.kind == Kind::File).map(|status| status.size)
    }

    /// Where in a regular file the unread bytes start.
    pub fn position(&self) -> Option<u64> {
        system::seek(self.fd, 0, Whence::Current).ok()?.checked_sub(self.buffered().len() as u64)
    }

    /// Moves to `position` in a regular file. In a pipe it does nothing.
    pub fn seek(&mut self, position: u64) {
        if system::seek(self.fd, position as i64, Whence::Start).is_ok() {
            (self.start, self.ended) = (self.buffer.len(), false);
        }
    }

    /// Leaves the unread bytes of a file for the next program, as in `{ head -1; sort; } < file`.
    pub fn give_back(&mut self) {
        if let Some(position) = self.position() {
            self.seek(position);
        }
    }

    pub fn skip(&mut self, mut length: u64) {
        while let Some(skipped) = self.up_to(length) {
            length -= skipped.len() as u64;
        }
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        if self.fd != 0 {
            system::close(self.fd);
        }
    }
}

impl io::Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.up_to(buffer.len() as u64).unwrap_or_default();
        buffer[..bytes.len()].copy_from_slice(bytes);
        Ok(bytes.len())
    }
}

impl io::BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(if self.is_at_end() { &[] } else { self.buffered() })
    }

    fn consume(&mut self, length: usize) {
        self.advance(length);
    }
}

/// The whole of a file, or of standard input for `-`.
pub fn read(path: &str) -> Result<Vec<u8>, Errno> {
    Input::open(path).map(Input::into_bytes)
}
