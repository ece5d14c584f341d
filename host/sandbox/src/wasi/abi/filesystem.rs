//! `wasi:filesystem`. A path may be absolute or leave its base directory: the guest's root is the boundary.

use std::any::Any;
use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};

use super::basics::{to_datetime, to_unix_ns};
use super::names::to_bytes;
use super::streams::{InputStream, OutputStream};
use super::{Guest, Interface};
use crate::wasi::files::{self, At, FileKind, FileTree, Listing, NodeId, OpenOptions, Status, now_ns};
use crate::wasi::{Errno, Process, Stream, SysResult};

type Descriptor = Resource<Arc<Stream>>;
/// The outer error is a trap.
type CallResult<T> = Result<Result<T, ErrorCode>>;

struct EntryStream {
    listing: Listing,
    _directory: Arc<Stream>,
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    Interface::new(linker, "filesystem/preopens")?.define("get-directories", |guest, ()| {
        let mut directories = Vec::new();
        for path in &guest.process.preopens {
            let directory = guest.process.open_preopen(path).map_err(std::io::Error::from)?;
            directories.push((guest.table.push(directory)?, path.clone()));
        }
        Ok(directories)
    })?;

    let mut types = Interface::new(linker, "filesystem/types")?;
    types.resource::<Arc<Stream>>("descriptor")?;
    types.resource::<EntryStream>("directory-entry-stream")?;
    types.define("filesystem-error-code", |guest, (error,): (Resource<Errno>,)| {
        Ok(Some(guest.table.get(&error)?.preview2()))
    })?;
    link_contents(&mut types)?;
    link_metadata(&mut types)?;
    link_directories(&mut types)
}

fn method(name: &str) -> String {
    format!("[method]descriptor.{name}")
}

fn link_contents(types: &mut Interface) -> Result<()> {
    types.define(&method("read-via-stream"), |guest, (file, offset)| {
        let input = with_stream(guest, &file, |process, stream| match process.kind(stream) {
            FileKind::Directory => Err(Errno::IsDirectory),
            _ => Ok(InputStream::File(stream.clone(), offset)),
        })?;
        add_resource(guest, input)
    })?;
    types.define(&method("write-via-stream"), |guest, (file, at)| open_output(guest, file, Some(at)))?;
    types.define(&method("append-via-stream"), |guest, (file,)| open_output(guest, file, None))?;
    types.define(&method("read"), |guest, (file, length, offset): (_, u64, _)| {
        let bytes =
            with_stream(guest, &file, |process, stream| stream.read_at(process, offset, length as _))?;
        let is_end = bytes.as_ref().is_ok_and(Vec::is_empty) && length > 0;
        Ok(bytes.map(|bytes| (bytes, is_end)))
    })?;
    types.define(&method("write"), |guest, (file, data, offset): (_, Vec<u8>, _)| {
        guest.names.check_file_write(&guest.process, &data);
        with_stream(guest, &file, |process, stream| {
            stream.write_at(process, Some(offset), &data).map(|()| data.len() as u64)
        })
    })?;
    types.define(&method("set-size"), |guest, (file, size)| {
        with_stream(guest, &file, |process, stream| stream.resize(process, size))
    })?;
    types.define(&method("advise"), |guest, (file, ..): (_, u64, u64, Advice)| {
        with_stream(guest, &file, |_, _| Ok(()))
    })?;
    for name in ["sync", "sync-data"] {
        types.define(&method(name), |guest, (file,)| with_stream(guest, &file, |_, _| Ok(())))?;
    }
    Ok(())
}

fn link_metadata(types: &mut Interface) -> Result<()> {
    types.define(&method("get-flags"), |guest, (file,)| {
        with_stream(guest, &file, |process, stream| {
            let flag = |set, flag| if set { flag } else { DescriptorFlags::empty() };
            Ok(flag(stream.options().read, DescriptorFlags::READ)
                | flag(stream.options().write, DescriptorFlags::WRITE)
                | flag(process.kind(stream) == FileKind::Directory, DescriptorFlags::MUTATE_DIRECTORY))
        })
    })?;
    types.define(&method("get-type"), |guest, (file,)| {
        with_stream(guest, &file, |process, stream| Ok(to_type(process.kind(stream))))
    })?;
    types.define(&method("stat"), |guest, (file,)| {
        with_stream(guest, &file, |process, stream| stream.stat(process).map(to_stat))
    })?;
    types.define(&method("stat-at"), |guest, (base, flags, path)| {
        with_path(guest, base, path, |process, at| process.stat(at, is_follow(flags)).map(to_stat))
    })?;
    types.define(&method("metadata-hash"), |guest, (file,)| {
        with_stream(guest, &file, |process, stream| Ok(to_hash(stream.stat(process)?.inode)))
    })?;
    // A directory listing calls this for every entry, so it must not load metadata from the host.
    types.define(&method("metadata-hash-at"), |guest, (base, flags, path)| {
        with_path(guest, base, path, |process, at| {
            process.files(|files| files.find(at, is_follow(flags))).map(|node| to_hash(files::inode(node)))
        })
    })?;
    types.define(&method("is-same-object"), |guest, (first, second): (Descriptor, Descriptor)| {
        let (first, second) = (guest.table.get(&first)?, guest.table.get(&second)?);
        Ok(Arc::ptr_eq(first, second) || first.node().is_some_and(|node| second.node() == Some(node)))
    })?;
    types.define(&method("set-times"), |guest, (file, accessed, modified)| {
        with_stream(guest, &file, |process, stream| {
            stream.node().map_or(Ok(()), |node| set_times(process, node, accessed, modified))
        })
    })?;
    types.define(&method("set-times-at"), |guest, (base, flags, path, accessed, modified)| {
        with_path(guest, base, path, |process, at| {
            set_times(process, process.files(|files| files.find(at, is_follow(flags)))?, accessed, modified)
        })
    })
}

fn link_directories(types: &mut Interface) -> Result<()> {
    types.define(&method("open-at"), open_at)?;
    types.define(&method("read-directory"), |guest, (directory,)| {
        let entries = with_stream(guest, &directory, |process, stream| {
            let listing = process.files(|files| files.list(stream.node().ok_or(Errno::NotDirectory)?))?;
            Ok(EntryStream { listing, _directory: stream.clone() })
        })?;
        add_resource(guest, entries)
    })?;
    types.define("[method]directory-entry-stream.read-directory-entry", read_entry)?;
    types.define(&method("create-directory-at"), |guest, (base, path)| {
        with_path(guest, base, path, Process::create_directory)
    })?;
    types.define(&method("remove-directory-at"), |guest, (base, path)| {
        with_path(guest, base, path, |process, at| process.files(|files| files.remove_directory(at)))
    })?;
    types.define(&method("unlink-file-at"), |guest, (base, path)| {
        with_path(guest, base, path, |process, at| process.files(|files| files.remove_file(at)))
    })?;
    types.define(&method("readlink-at"), |guest, (base, path)| {
        Ok(with_path(guest, base, path, Process::read_link)?.map(|target| guest.names.encode(&target)))
    })?;
    types.define(&method("symlink-at"), |guest, (base, target, path): (_, String, _)| {
        let target = to_bytes(&target);
        with_path(guest, base, path, |process, at| process.files(|files| files.create_symlink(&target, at)))
    })?;
    types.define(&method("rename-at"), |guest, (base, path, new_base, new_path)| {
        with_paths(guest, (base, path), (new_base, new_path), FileTree::rename)
    })?;
    types.define(&method("link-at"), |guest, (base, flags, path, new_base, new_path)| {
        let link = |files: &mut FileTree, from: At, to: At| files.hard_link(from, is_follow(flags), to);
        with_paths(guest, (base, path), (new_base, new_path), link)
    })
}

fn open_output(guest: &mut Guest, file: Descriptor, at: Option<u64>) -> CallResult<Resource<OutputStream>> {
    let output = OutputStream::File(guest.table.get(&file)?.clone(), at);
    Ok(Ok(guest.table.push(output)?))
}

fn read_entry(guest: &mut Guest, (entries,): (Resource<EntryStream>,)) -> CallResult<Option<DirectoryEntry>> {
    let entry = guest.process.kernel.files().next_entry(&mut guest.table.get_mut(&entries)?.listing);
    let Some(entry) = entry else { return Ok(Ok(None)) };
    Ok(Ok(Some(DirectoryEntry { type_: to_type(entry.kind), name: guest.names.encode(&entry.name) })))
}

fn open_at(
    guest: &mut Guest,
    (base, path_flags, path, open_flags, access): (Descriptor, PathFlags, String, OpenFlags, DescriptorFlags),
) -> CallResult<Descriptor> {
    let options = OpenOptions {
        read: access.contains(DescriptorFlags::READ),
        write: access.contains(DescriptorFlags::WRITE),
        append: false,
        create: open_flags.contains(OpenFlags::CREATE),
        exclusive: open_flags.contains(OpenFlags::EXCLUSIVE),
        truncate: open_flags.contains(OpenFlags::TRUNCATE),
        directory_only: open_flags.contains(OpenFlags::DIRECTORY),
        no_follow: !is_follow(path_flags),
    };
    let stream = with_path(guest, base, path, |process, at| process.open(at, options))?;
    add_resource(guest, stream)
}

fn with_stream<T>(
    guest: &Guest,
    file: &Descriptor,
    action: impl FnOnce(&Process, &Arc<Stream>) -> SysResult<T>,
) -> CallResult<T> {
    Ok(action(&guest.process, guest.table.get(file)?).map_err(Errno::preview2))
}

fn with_path<T>(
    guest: &Guest,
    base: Descriptor,
    path: String,
    action: impl FnOnce(&Process, At) -> SysResult<T>,
) -> CallResult<T> {
    with_stream(guest, &base, |process, stream| {
        action(process, At(stream.node().ok_or(Errno::NotDirectory)?, &to_bytes(&path)))
    })
}

fn with_paths(
    guest: &Guest,
    from: (Descriptor, String),
    to: (Descriptor, String),
    action: impl FnOnce(&mut FileTree, At, At) -> SysResult<()>,
) -> CallResult<()> {
    let (base, path) = (guest.table.get(&to.0)?.node().ok_or(Errno::NotDirectory), to_bytes(&to.1));
    with_path(guest, from.0, from.1, |process, from| {
        process.files(|files| action(files, from, At(base?, &path)))
    })
}

/// Adds a successful `result` to the guest's resource table.
fn add_resource<T: Any + Send>(guest: &mut Guest, result: Result<T, ErrorCode>) -> CallResult<Resource<T>> {
    result.map_or_else(|code| Ok(Err(code)), |value| Ok(Ok(guest.table.push(value)?)))
}

fn is_follow(flags: PathFlags) -> bool {
    flags.contains(PathFlags::SYMLINK_FOLLOW)
}

fn to_hash(inode: u64) -> MetadataHashValue {
    MetadataHashValue { lower: inode, upper: 0 }
}

fn set_times(process: &Process, node: NodeId, atime: NewTimestamp, mtime: NewTimestamp) -> SysResult<()> {
    let to_ns = |time| match time {
        NewTimestamp::NoChange => None,
        NewTimestamp::Now => Some(now_ns()),
        NewTimestamp::Timestamp(time) => Some(to_unix_ns(time)),
    };
    process.files(|files| files.set_times(node, to_ns(atime), to_ns(mtime)))
}

fn to_type(kind: FileKind) -> DescriptorType {
    match kind {
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Directory => DescriptorType::Directory,
        FileKind::Link => DescriptorType::SymbolicLink,
        FileKind::Pipe => DescriptorType::Fifo,
        FileKind::Device => DescriptorType::CharacterDevice,
    }
}

fn to_stat(status: Status) -> DescriptorStat {
    DescriptorStat {
        type_: to_type(status.kind),
        link_count: status.links,
        size: status.size,
        data_access_timestamp: Some(to_datetime(status.accessed_ns)),
        data_modification_timestamp: Some(to_datetime(status.modified_ns)),
        status_change_timestamp: Some(to_datetime(status.modified_ns)),
    }
}
