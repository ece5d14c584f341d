//! Buffered output. Every write is a call to the host, so small ones are gathered first.

use std::cell::RefCell;
use std::io;

use system::{Errno, Fd, OpenMode, errno};

use crate::{files, report, text};

const CAPACITY: usize = 1 << 16;

/// A buffered descriptor. A failed write ends the program, as it does GNU's.
pub struct Output {
    fd: Fd,
    buffer: Vec<u8>,
}

impl Output {
    pub const fn new(fd: Fd) -> Self {
        Self { fd, buffer: Vec::new() }
    }

    pub fn create(path: &str, append: bool) -> Result<Self, Errno> {
        files::open(path, if append { OpenMode::Append } else { OpenMode::Truncate }).map(Self::new)
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        if self.buffer.len() + bytes.len() >= CAPACITY {
            self.flush();
            if bytes.len() >= CAPACITY / 2 {
                return write_or_exit(self.fd, bytes);
            }
        }
        // A copy is a call out of WebAssembly, which separators and newlines do not repay.
        match bytes {
            [byte] => self.buffer.push(*byte),
            _ => self.buffer.extend_from_slice(bytes),
        }
    }

    pub fn flush(&mut self) {
        if !self.buffer.is_empty() {
            write_or_exit(self.fd, &self.buffer);
            self.buffer.clear();
        }
    }

    pub fn close(mut self) {
        self.flush();
        system::close(self.fd);
    }
}

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Output::flush(self);
        Ok(())
    }
}

fn write_or_exit(fd: Fd, bytes: &[u8]) {
    match system::write(fd, bytes) {
        Ok(()) => {}
        Err(errno::EPIPE) => system::finish(141),
        Err(error) => {
            to_stderr(&format!("{}: write error: {}\n", report::name(), errno::text(error)));
            system::finish(report::failure_status());
        }
    }
}

thread_local!(static STDOUT: RefCell<Output> = const { RefCell::new(Output::new(1)) });

#[inline]
pub fn bytes(bytes: &[u8]) {
    STDOUT.with_borrow_mut(|stdout| stdout.bytes(bytes));
}

/// Writes `bytes` and then `delimiter`.
#[inline]
pub fn line(bytes: &[u8], delimiter: u8) {
    STDOUT.with_borrow_mut(|stdout| {
        stdout.bytes(bytes);
        stdout.buffer.push(delimiter);
    });
}

pub fn text(text: &str) {
    bytes(&text::to_bytes(text));
}

pub fn flush() {
    STDOUT.with_borrow_mut(Output::flush);
}

/// Sends standard output to `output` from now on, and returns where it went before.
pub fn redirect(output: Output) -> Output {
    STDOUT.replace(output)
}

pub fn to_stderr(text: &str) {
    // There is nowhere left to report a failure.
    let _ = system::write(2, &text::to_bytes(text));
}

/// Like `print!`, to the buffered standard output.
#[macro_export]
macro_rules! out {
    ($($format:tt)*) => { $crate::output::text(&format!($($format)*)) };
}

/// Like `println!`, to the buffered standard output.
#[macro_export]
macro_rules! outln {
    ($($format:tt)*) => { $crate::output::line(&$crate::text::to_bytes(&format!($($format)*)), b'\n') };
}
