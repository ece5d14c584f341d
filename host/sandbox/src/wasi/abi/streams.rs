//! `wasi:io`. A stream always reports that it is ready, and its calls block.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::component::{ComponentType, Linker, Lower, Resource};
use wasmtime::{Result, ensure};

use super::basics::monotonic_ns;
use super::{Guest, Interface};
use crate::wasi::{Errno, Stream, SysResult};

/// The size that `check-write` permits.
const MAX_WRITE_BYTES: u64 = 1 << 20;

pub enum InputStream {
    Stdin,
    File(Arc<Stream>, u64),
}

pub enum OutputStream {
    /// Descriptor 1 or 2.
    Standard(u32),
    /// A file and the write offset, which is `None` for appending.
    File(Arc<Stream>, Option<u64>),
}

pub struct Pollable {
    ready_ns: u64,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    Failed(Resource<Errno>),
    #[component(name = "closed")]
    Closed,
}

type InputHandle = Resource<InputStream>;
type OutputHandle = Resource<OutputStream>;
/// The outer error is a trap.
type CallResult<T> = Result<Result<T, StreamError>>;

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    let mut error = Interface::new(linker, "io/error")?;
    error.resource::<Errno>("error")?;
    error.define("[method]error.to-debug-string", |guest, (error,): (Resource<Errno>,)| {
        Ok(std::io::Error::from(*guest.table.get(&error)?).to_string())
    })?;

    let mut polling = Interface::new(linker, "io/poll")?;
    polling.resource::<Pollable>("pollable")?;
    polling.define("poll", |guest, (pollables,): (Vec<_>,)| poll(guest, &pollables))?;
    polling.define_void("[method]pollable.block", |guest, (pollable,)| poll(guest, &[pollable]).map(drop))?;
    polling.define("[method]pollable.ready", |guest, (pollable,): (Resource<Pollable>,)| {
        Ok(guest.table.get(&pollable)?.ready_ns <= monotonic_ns())
    })?;

    let mut streams = Interface::new(linker, "io/streams")?;
    streams.resource::<InputStream>("input-stream")?;
    streams.resource::<OutputStream>("output-stream")?;
    let input = |method: &str| format!("[method]input-stream.{method}");
    let output = |method: &str| format!("[method]output-stream.{method}");
    streams.define(&input("subscribe"), |guest, _: (InputHandle,)| create_pollable(guest, 0))?;
    streams.define(&output("subscribe"), |guest, _: (OutputHandle,)| create_pollable(guest, 0))?;
    streams.define(&output("check-write"), |_, _: (OutputHandle,)| CallResult::Ok(Ok(MAX_WRITE_BYTES)))?;
    for (prefix, suffix) in [("", ""), ("blocking-", "-and-flush")] {
        let input = |method: &str| input(&format!("{prefix}{method}"));
        let output = |method: &str| output(&format!("{prefix}{method}"));
        streams.define(&input("read"), read)?;
        streams
            .define(&input("skip"), |guest, args| Ok(read(guest, args)?.map(|bytes| bytes.len() as u64)))?;
        streams.define(&output(&format!("write{suffix}")), write)?;
        streams.define(&output(&format!("write-zeroes{suffix}")), |guest, (to, length): (_, u64)| {
            ensure!(length <= MAX_WRITE_BYTES, "it wrote more than it was allowed to");
            write(guest, (to, vec![0; length as usize]))
        })?;
        streams.define(&output("flush"), |_, _: (OutputHandle,)| Ok(Ok::<_, StreamError>(())))?;
        streams.define(&output("splice"), |guest, (to, from, limit)| match read(guest, (from, limit))? {
            Ok(bytes) => Ok(write(guest, (to, bytes.clone()))?.map(|()| bytes.len() as u64)),
            Err(error) => Ok(Err(error)),
        })?;
    }
    Ok(())
}

/// `ready_ns` is on the monotonic clock.
pub fn create_pollable(guest: &mut Guest, ready_ns: u64) -> Result<Resource<Pollable>> {
    Ok(guest.table.push(Pollable { ready_ns })?)
}

fn poll(guest: &mut Guest, pollables: &[Resource<Pollable>]) -> Result<Vec<u32>> {
    let times = pollables.iter().map(|pollable| Ok(guest.table.get(pollable)?.ready_ns));
    let times = times.collect::<Result<Vec<_>>>()?;
    let Some(&first) = times.iter().min() else { wasmtime::bail!("it polled nothing") };
    let _ = guest.process.sleep(Duration::from_nanos(first.saturating_sub(monotonic_ns())));
    let now = monotonic_ns().max(first);
    Ok((0..).zip(times).filter(|&(_, time)| time <= now).map(|(index, _)| index).collect())
}

fn read(guest: &mut Guest, (from, max_bytes): (InputHandle, u64)) -> CallResult<Vec<u8>> {
    let (process, max_bytes) = (&guest.process, max_bytes.try_into().unwrap_or(usize::MAX));
    let result = match guest.table.get_mut(&from)? {
        InputStream::Stdin => process.stream(0).and_then(|stream| stream.read(process, max_bytes, None)),
        InputStream::File(stream, offset) => {
            stream.read_at(process, *offset, max_bytes).inspect(|bytes| *offset += bytes.len() as u64)
        }
    };
    match result {
        Ok(bytes) if bytes.is_empty() && max_bytes > 0 => Ok(Err(StreamError::Closed)),
        result => convert_result(guest, result),
    }
}

fn write(guest: &mut Guest, (to, data): (OutputHandle, Vec<u8>)) -> CallResult<()> {
    let (process, data) = (&guest.process, &data[..]);
    let result = match guest.table.get_mut(&to)? {
        OutputStream::Standard(fd) => guest.names.print(process, *fd, data),
        OutputStream::File(stream, offset) => {
            guest.names.check_file_write(process, data);
            let end = offset.map(|offset| offset.saturating_add(data.len() as u64));
            stream.write_at(process, *offset, data).inspect(|()| *offset = end)
        }
    };
    convert_result(guest, result)
}

fn convert_result<T>(guest: &mut Guest, result: SysResult<T>) -> CallResult<T> {
    Ok(match result {
        Ok(value) => Ok(value),
        Err(Errno::BrokenPipe) => Err(StreamError::Closed),
        Err(errno) => Err(StreamError::Failed(guest.table.push(errno)?)),
    })
}
