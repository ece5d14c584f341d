//! A bounded queue of bytes between processes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use forge_core::documents::Limit;

use super::{Process, Reservation, Stream, Waiters};
use crate::wasi::{Errno, SysResult, lock};

const CAPACITY: usize = 256 << 10;
/// `PIPE_BUF`: a write of at most this size is never split, as on Linux.
const ATOMIC_BYTES: usize = 4096;

struct Pipe {
    bytes: VecDeque<u8>,
    /// True once either end has been dropped.
    closed: bool,
    readers: Waiters,
    writers: Waiters,
    _memory: Reservation,
}

/// A method that returns `None` or false registers the calling thread, which is unparked when a retry may succeed.
pub struct PipeEnd(Arc<Mutex<Pipe>>);

pub fn create_pipe(process: &Process) -> SysResult<[Stream; 2]> {
    let mut memory = Reservation::new(&process.kernel);
    if !memory.grow(CAPACITY as u64) {
        return Err(process.stop_at_limit(Limit::Memory));
    }
    let (bytes, readers, writers) = Default::default();
    let pipe = Arc::new(Mutex::new(Pipe { bytes, closed: false, readers, writers, _memory: memory }));
    Ok([Stream::PipeReader(PipeEnd(pipe.clone())), Stream::PipeWriter(PipeEnd(pipe))])
}

impl Pipe {
    fn poll(&mut self, is_write: bool) -> bool {
        let (is_ready, waiters) = match is_write {
            true => (self.bytes.len() + ATOMIC_BYTES <= CAPACITY, &mut self.writers),
            false => (!self.bytes.is_empty(), &mut self.readers),
        };
        if !is_ready && !self.closed {
            waiters.add_current();
        }
        is_ready || self.closed
    }
}

impl PipeEnd {
    pub fn is_ready(&self, is_write: bool) -> bool {
        lock(&self.0).poll(is_write)
    }

    pub fn try_read(&self, max_bytes: usize, delimiter: Option<u8>) -> Option<Vec<u8>> {
        let mut pipe = lock(&self.0);
        if !pipe.poll(false) {
            return None;
        }
        let index = delimiter.and_then(|end| pipe.bytes.iter().take(max_bytes).position(|&byte| byte == end));
        let length = index.map_or(max_bytes.min(pipe.bytes.len()), |index| index + 1);
        let (front, back) = pipe.bytes.as_slices();
        let from_front = length.min(front.len());
        let bytes = [&front[..from_front], &back[..length - from_front]].concat();
        pipe.bytes.drain(..length);
        // Waking a writer for each line that is read would cost more than the reading.
        if pipe.bytes.len() <= CAPACITY / 2 {
            pipe.writers.wake();
        }
        Some(bytes)
    }

    /// Returns the number of bytes written.
    pub fn try_write(&self, data: &[u8]) -> Option<SysResult<usize>> {
        let mut pipe = lock(&self.0);
        if !pipe.poll(true) {
            return None;
        }
        if pipe.closed {
            return Some(Err(Errno::BrokenPipe));
        }
        let length = data.len().min(CAPACITY - pipe.bytes.len());
        pipe.bytes.extend(&data[..length]);
        let mut readers = std::mem::take(&mut pipe.readers);
        drop(pipe);
        readers.wake();
        Some(Ok(length))
    }
}

impl Drop for PipeEnd {
    fn drop(&mut self) {
        let mut pipe = lock(&self.0);
        pipe.closed = true;
        pipe.readers.wake();
        pipe.writers.wake();
    }
}
