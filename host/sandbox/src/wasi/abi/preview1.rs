//! WASI preview 1, for checkers and tools that are plain modules. Its descriptors are the process's own.

use std::collections::HashMap;
use std::io::SeekFrom;
use std::sync::Arc;
use std::time::Duration;

use rand::Rng;
use wasmtime::{Engine, Extern, FuncType, InstancePre, Linker, Result, Store, Val, ValType};

use super::Guest;
use super::basics::monotonic_ns;
use crate::wasi::files::{self, At, FileKind, Listing, NodeId, OpenOptions, Status, now_ns};
use crate::wasi::{Errno, Process, Stream, SysResult};

const MODULE: &str = "wasi_snapshot_preview1";
const RIGHT_READ: u64 = 1 << 1;
const RIGHT_WRITE: u64 = 1 << 6;
const ALL_RIGHTS: u64 = (1 << 30) - 1;

#[derive(Default)]
pub struct Preview1State {
    /// The paths of the preopened directories, by descriptor.
    preopens: HashMap<u32, String>,
    /// The next cookie and the cursor of each directory that is being listed, by descriptor.
    listings: HashMap<u32, (u64, Listing)>,
}

struct Call<'a> {
    process: &'a mut Process,
    state: &'a mut Preview1State,
    memory: &'a mut [u8],
}

type Handler = fn(&mut Call, &[u64]) -> SysResult<()>;

/// Each function's name, parameter types (`i` is i32, `I` is i64) and handler, which takes the arguments as `a`.
const FUNCTIONS: &[(&str, &str, Handler)] = &[
    ("args_get", "ii", |call, a| call.put_strings(&call.process.arguments.clone(), a[0], a[1])),
    ("args_sizes_get", "ii", |call, a| call.put_sizes(&call.process.arguments.clone(), a[0], a[1])),
    ("environ_get", "ii", |call, a| call.put_strings(&call.process.environment.clone(), a[0], a[1])),
    ("environ_sizes_get", "ii", |call, a| call.put_sizes(&call.process.environment.clone(), a[0], a[1])),
    ("clock_res_get", "ii", |call, a| call.put_u64(a[1], 1)),
    ("clock_time_get", "iIi", |call, a| call.put_u64(a[2], clock_ns(a[0]))),
    ("fd_advise", "iIIi", |call, a| call.stream(a[0]).map(drop)),
    ("fd_allocate", "iII", |_, _| Err(Errno::Unsupported)),
    ("fd_close", "i", |call, a| call.take(a[0]).map(drop)),
    ("fd_datasync", "i", |call, a| call.stream(a[0]).map(drop)),
    ("fd_fdstat_get", "ii", |call, a| call.put_fdstat(a[0], a[1])),
    ("fd_fdstat_set_flags", "ii", |call, a| {
        // Only appending changes anything here, and it is fixed when a file is opened.
        if call.stream(a[0])?.options().append == (a[1] & 1 != 0) { Ok(()) } else { Err(Errno::Unsupported) }
    }),
    ("fd_fdstat_set_rights", "iII", |_, _| Err(Errno::Unsupported)),
    ("fd_filestat_get", "ii", |call, a| call.put_status(a[1], call.stream(a[0])?.stat(call.process)?)),
    ("fd_filestat_set_size", "iI", |call, a| call.stream(a[0])?.resize(call.process, a[1])),
    ("fd_filestat_set_times", "iIIi", |call, a| call.set_times(call.node(a[0])?, &a[1..])),
    ("fd_pread", "iiiIi", |call, a| call.read(a[0], (a[1], a[2]), Some(a[3]), a[4])),
    ("fd_prestat_dir_name", "iii", |call, a| call.put(a[1], call.preopen(a[0])?.as_bytes())),
    ("fd_prestat_get", "ii", |call, a| call.put_u64(a[1], (call.preopen(a[0])?.len() as u64) << 32)),
    ("fd_pwrite", "iiiIi", |call, a| call.write(a[0], (a[1], a[2]), Some(a[3]), a[4])),
    ("fd_read", "iiii", |call, a| call.read(a[0], (a[1], a[2]), None, a[3])),
    ("fd_readdir", "iiiIi", |call, a| call.list(a[0], (a[1], a[2]), a[3], a[4])),
    ("fd_renumber", "ii", |call, a| {
        call.stream(a[1])?;
        let stream = call.take(a[0])?;
        let _ = call.take(a[1]);
        call.process.descriptors.insert(a[1] as u32, stream);
        Ok(())
    }),
    ("fd_seek", "iIii", |call, a| {
        let origins = [SeekFrom::Start(a[1]), SeekFrom::Current(a[1] as i64), SeekFrom::End(a[1] as i64)];
        let to = *origins.get(a[2] as usize).ok_or(Errno::Invalid)?;
        call.put_u64(a[3], call.stream(a[0])?.seek(call.process, to)?)
    }),
    ("fd_sync", "i", |call, a| call.stream(a[0]).map(drop)),
    ("fd_tell", "ii", |call, a| {
        call.put_u64(a[1], call.stream(a[0])?.seek(call.process, SeekFrom::Current(0))?)
    }),
    ("fd_write", "iiii", |call, a| call.write(a[0], (a[1], a[2]), None, a[3])),
    ("path_create_directory", "iii", |call, a| call.process.create_directory(call.get_path(a[0], &a[1..])?)),
    ("path_filestat_get", "iiiii", |call, a| {
        call.put_status(a[4], call.process.stat(call.get_path(a[0], &a[2..])?, a[1] & 1 != 0)?)
    }),
    ("path_filestat_set_times", "iiiiIIi", |call, a| {
        let at = call.get_path(a[0], &a[2..])?;
        call.set_times(call.process.files(|files| files.find(at, a[1] & 1 != 0))?, &a[4..])
    }),
    ("path_link", "iiiiiii", |call, a| {
        let (from, to) = (call.get_path(a[0], &a[2..])?, call.get_path(a[4], &a[5..])?);
        call.process.files(|files| files.hard_link(from, a[1] & 1 != 0, to))
    }),
    ("path_open", "iiiiiIIii", |call, a| call.open(a)),
    ("path_readlink", "iiiiii", |call, a| {
        let mut target = call.process.read_link(call.get_path(a[0], &a[1..])?)?;
        target.truncate(a[4] as usize);
        call.put(a[3], &target)?;
        call.put_u32(a[5], target.len())
    }),
    ("path_remove_directory", "iii", |call, a| {
        call.get_path(a[0], &a[1..]).and_then(|at| call.process.files(|files| files.remove_directory(at)))
    }),
    ("path_rename", "iiiiii", |call, a| {
        let (from, to) = (call.get_path(a[0], &a[1..])?, call.get_path(a[3], &a[4..])?);
        call.process.files(|files| files.rename(from, to))
    }),
    ("path_symlink", "iiiii", |call, a| {
        let (target, at) = (call.get(a[0], a[1])?, call.get_path(a[2], &a[3..])?);
        call.process.files(|files| files.create_symlink(target, at))
    }),
    ("path_unlink_file", "iii", |call, a| {
        call.get_path(a[0], &a[1..]).and_then(|at| call.process.files(|files| files.remove_file(at)))
    }),
    ("poll_oneoff", "iiii", |call, a| call.poll(a[0], a[1], a[2], a[3])),
    ("proc_exit", "i", |call, a| {
        call.process.exit(a[0] as u8);
        Ok(())
    }),
    ("proc_raise", "i", |_, _| Err(Errno::Unsupported)),
    ("random_get", "ii", |call, a| call.get_mut(a[0], a[1]).map(|bytes| rand::rng().fill_bytes(bytes))),
    ("sched_yield", "", |_, _| Ok(())),
    ("sock_accept", "iii", |_, _| Err(Errno::Unsupported)),
    ("sock_recv", "iiiiii", |_, _| Err(Errno::Unsupported)),
    ("sock_send", "iiiii", |_, _| Err(Errno::Unsupported)),
    ("sock_shutdown", "ii", |_, _| Err(Errno::Unsupported)),
];

pub fn provides(module: &str, name: &str) -> bool {
    module == MODULE && FUNCTIONS.iter().any(|function| function.0 == name)
}

pub fn create_linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::<Guest>::new(engine);
    for &(name, parameters, handler) in FUNCTIONS {
        let parameters = parameters.chars().map(|ty| if ty == 'I' { ValType::I64 } else { ValType::I32 });
        let ty = FuncType::new(engine, parameters, (name != "proc_exit").then_some(ValType::I32));
        linker.func_new(MODULE, name, ty, move |mut caller, arguments, results| {
            let to_u64 =
                |value: &Val| value.i32().map_or_else(|| value.unwrap_i64() as u64, |n| n as u32 as u64);
            let arguments: Vec<_> = arguments.iter().map(to_u64).collect();
            let (memory, guest) = match caller.get_export("memory") {
                Some(Extern::Memory(memory)) => memory.data_and_store_mut(&mut caller),
                _ => (&mut [][..], caller.data_mut()),
            };
            let mut call = Call { process: &mut guest.process, state: &mut guest.preview1, memory };
            let result = handler(&mut call, &arguments);
            results.fill(Val::I32(result.map_or_else(Errno::preview1, |()| 0).into()));
            guest.check_running()
        })?;
    }
    Ok(linker)
}

pub fn enter(store: &mut Store<Guest>, instance_pre: &InstancePre<Guest>) -> Result<u8> {
    let Guest { process, preview1: state, .. } = store.data_mut();
    // wasi-libc looks for preopened directories from descriptor 3 upward.
    process.descriptors.retain(|&fd, _| fd < 3);
    for path in process.preopens.clone() {
        let fd = process.open_preopen(&path).and_then(|directory| process.add_descriptor(directory));
        state.preopens.insert(fd.map_err(std::io::Error::from)?, path);
    }
    let start = instance_pre.instantiate(&mut *store)?.get_typed_func::<(), ()>(&mut *store, "_start")?;
    start.call(store, ()).map(|()| 0)
}

fn clock_ns(clock: u64) -> u64 {
    if clock == 0 { now_ns() as u64 } else { monotonic_ns() }
}

fn to_file_type(kind: FileKind) -> u64 {
    match kind {
        FileKind::Pipe => 0,
        FileKind::Device => 2,
        FileKind::Directory => 3,
        FileKind::File => 4,
        FileKind::Link => 7,
    }
}

/// Encodes `words` as little-endian, which is the layout of most preview 1 structures with their padding.
fn encode_words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Call<'_> {
    fn get(&self, address: u64, length: u64) -> SysResult<&[u8]> {
        self.memory.get(address as usize..(address + length) as usize).ok_or(Errno::BadAddress)
    }

    fn get_mut(&mut self, address: u64, length: u64) -> SysResult<&mut [u8]> {
        self.memory.get_mut(address as usize..(address + length) as usize).ok_or(Errno::BadAddress)
    }

    fn get_number(&self, address: u64, width: u64) -> SysResult<u64> {
        Ok(self.get(address, width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn put(&mut self, address: u64, bytes: &[u8]) -> SysResult<()> {
        self.get_mut(address, bytes.len() as u64).map(|target| target.copy_from_slice(bytes))
    }

    fn put_u32(&mut self, address: u64, number: usize) -> SysResult<()> {
        self.put(address, &(number as u32).to_le_bytes())
    }

    fn put_u64(&mut self, address: u64, number: u64) -> SysResult<()> {
        self.put(address, &number.to_le_bytes())
    }

    fn put_sizes(&mut self, strings: &[Vec<u8>], count: u64, bytes: u64) -> SysResult<()> {
        self.put_u32(count, strings.len())?;
        self.put_u32(bytes, strings.iter().map(|string| string.len() + 1).sum())
    }

    fn put_strings(&mut self, strings: &[Vec<u8>], pointers: u64, mut address: u64) -> SysResult<()> {
        for (index, string) in (0..).zip(strings) {
            self.put_u32(pointers + 4 * index, address as usize)?;
            self.put(address, &[string, &[0][..]].concat())?;
            address += string.len() as u64 + 1;
        }
        Ok(())
    }

    fn put_status(&mut self, address: u64, status: Status) -> SysResult<()> {
        let Status { kind, inode, links, size, .. } = status;
        let (accessed, modified) = (status.accessed_ns as u64, status.modified_ns as u64);
        let fields = [1, inode, to_file_type(kind), links, size, accessed, modified, modified];
        self.put(address, &encode_words(&fields))
    }

    fn stream(&self, fd: u64) -> SysResult<Arc<Stream>> {
        self.process.stream(fd as u32).cloned()
    }

    fn take(&mut self, fd: u64) -> SysResult<Arc<Stream>> {
        self.state.preopens.remove(&(fd as u32));
        self.state.listings.remove(&(fd as u32));
        self.process.descriptors.remove(&(fd as u32)).ok_or(Errno::BadDescriptor)
    }

    fn node(&self, fd: u64) -> SysResult<NodeId> {
        self.stream(fd)?.node().ok_or(Errno::NotDirectory)
    }

    /// `path` starts with an address and a length.
    fn get_path(&self, fd: u64, path: &[u64]) -> SysResult<At<'_>> {
        Ok(At(self.node(fd)?, self.get(path[0], path[1])?))
    }

    fn preopen(&self, fd: u64) -> SysResult<String> {
        self.state.preopens.get(&(fd as u32)).cloned().ok_or(Errno::BadDescriptor)
    }

    fn put_fdstat(&mut self, fd: u64, address: u64) -> SysResult<()> {
        let stream = self.stream(fd)?;
        let (kind, options) = (self.process.kind(&stream), stream.options());
        let missing = |has, right| if has || kind == FileKind::Directory { 0 } else { right };
        let rights = ALL_RIGHTS & !missing(options.read, RIGHT_READ) & !missing(options.write, RIGHT_WRITE);
        let type_and_flags = to_file_type(kind) | u64::from(options.append) << 16;
        self.put(address, &encode_words(&[type_and_flags, rights, ALL_RIGHTS]))
    }

    fn open(&mut self, a: &[u64]) -> SysResult<()> {
        let (lookup, oflags, rights, flags) = (a[1], a[4], a[5], a[7]);
        let options = OpenOptions {
            read: rights & RIGHT_READ != 0,
            write: rights & RIGHT_WRITE != 0 && oflags & 2 == 0,
            append: flags & 1 != 0,
            create: oflags & 1 != 0,
            directory_only: oflags & 2 != 0,
            exclusive: oflags & 4 != 0,
            truncate: oflags & 8 != 0,
            no_follow: lookup & 1 == 0,
        };
        let stream = self.process.open(self.get_path(a[0], &a[2..])?, options)?;
        let fd = self.process.add_descriptor(stream)?;
        self.put_u32(a[8], fd as usize)
    }

    /// `times` holds the access time, the modification time, and flags that say which to set, or to set to now.
    fn set_times(&self, node: NodeId, times: &[u64]) -> SysResult<()> {
        let time = |time_ns: u64, flags: u64| match flags & 3 {
            0 => None,
            1 => Some(time_ns.try_into().unwrap_or(i64::MAX)),
            _ => Some(now_ns()),
        };
        let (accessed, modified) = (time(times[0], times[2]), time(times[1], times[2] >> 2));
        self.process.files(|files| files.set_times(node, accessed, modified))
    }

    /// Returns the address and length of each iovec, up to Linux's `IOV_MAX` of 1024.
    fn get_iovecs(&self, (list, count): (u64, u64)) -> SysResult<Vec<(u64, u64)>> {
        let buffer =
            |index| Ok((self.get_number(list + 8 * index, 4)?, self.get_number(list + 8 * index + 4, 4)?));
        (0..count.min(1024)).map(buffer).collect()
    }

    fn read(&mut self, fd: u64, buffers: (u64, u64), offset: Option<u64>, count: u64) -> SysResult<()> {
        let (stream, buffers) = (self.stream(fd)?, self.get_iovecs(buffers)?);
        let max_bytes = buffers.iter().map(|buffer| buffer.1 as usize).sum();
        let bytes = match offset {
            Some(offset) => stream.read_at(self.process, offset, max_bytes)?,
            None => stream.read(self.process, max_bytes, None)?,
        };
        let mut rest = &bytes[..];
        for (address, length) in buffers {
            self.put(address, rest.split_off(..rest.len().min(length as usize)).unwrap_or_default())?;
        }
        self.put_u32(count, bytes.len())
    }

    fn write(&mut self, fd: u64, buffers: (u64, u64), offset: Option<u64>, count: u64) -> SysResult<()> {
        let (stream, mut written) = (self.stream(fd)?, 0);
        for (address, length) in self.get_iovecs(buffers)? {
            let data = self.get(address, length)?;
            match offset {
                Some(offset) => stream.write_at(self.process, Some(offset.saturating_add(written)), data)?,
                None => stream.write(self.process, data)?,
            }
            written += length;
            // Checks the deadline, because one call may list the same large buffer many times.
            self.process.check_deadline()?;
        }
        self.put_u32(count, written as usize)
    }

    /// `cookie` is an entry index that includes `.` and `..`. The last entry is truncated at the end of the buffer.
    fn list(&mut self, fd: u64, (address, length): (u64, u64), cookie: u64, count: u64) -> SysResult<()> {
        let directory = self.node(fd)?;
        let mut files = self.process.kernel.files();
        let (mut index, mut listing) = match self.state.listings.remove(&(fd as u32)) {
            Some(saved) if saved.0 == cookie && cookie > 0 => saved,
            _ => (0, files.list(directory)?),
        };
        let mut bytes = Vec::new();
        while bytes.len() < length as usize {
            let mut next = listing.clone();
            let (name, kind, node) = match index {
                0 => (b".".to_vec(), FileKind::Directory, directory),
                1 => (b"..".to_vec(), FileKind::Directory, files.find(At(directory, b".."), false)?),
                _ if let Some(entry) = files.next_entry(&mut next) => (entry.name, entry.kind, entry.node),
                _ => break,
            };
            if index >= cookie {
                let length_and_type = name.len() as u64 | to_file_type(kind) << 32;
                bytes.extend(encode_words(&[index + 1, files::inode(node), length_and_type]));
                bytes.extend(name);
            }
            if bytes.len() <= length as usize {
                (index, listing) = (index + 1, next);
            }
        }
        drop(files);
        self.state.listings.insert(fd as u32, (index, listing));
        bytes.truncate(length as usize);
        self.put(address, &bytes)?;
        self.put_u32(count, bytes.len())
    }

    /// Descriptors are always ready, as in preview 2.
    fn poll(&mut self, subscriptions: u64, events: u64, count: u64, event_count: u64) -> SysResult<()> {
        let mut waits = Vec::new();
        for start in (0..count.min(1024)).map(|index| subscriptions + 48 * index) {
            let (tag, time) = (self.get_number(start + 8, 1)?, self.get_number(start + 24, 8)?);
            let wait_ns = match (tag, self.get_number(start + 40, 2)? & 1) {
                (0, 0) => time,
                (0, _) => time.saturating_sub(clock_ns(self.get_number(start + 16, 4)?)),
                _ => 0,
            };
            waits.push((wait_ns, self.get_number(start, 8)?, tag));
        }
        let shortest = waits.iter().map(|wait| wait.0).min().ok_or(Errno::Invalid)?;
        self.process.sleep(Duration::from_nanos(shortest))?;
        waits.retain(|wait| wait.0 == shortest);
        for (index, &(_, user_data, tag)) in (0..).zip(&waits) {
            self.put(events + 32 * index, &encode_words(&[user_data, tag << 16, 1, 0]))?;
        }
        self.put_u32(event_count, waits.len())
    }
}
