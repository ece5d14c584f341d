//! GNU `tar`: creating, listing and extracting, plain or through gzip.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};

use flate2::{Compression, GzBuilder, bufread::MultiGzDecoder};
use program::output::{self, Output};
use program::{
    Errno, Input, Kind, Options, Status, die, fail, files, gap, glob, input, outln, reason, report, text,
    time, usage, warn,
};
use tar::{Archive, Builder, Entry, EntryType, Header};

use crate::files::{USER, USER_ID, create, mode};

const OPTIONS: &str = "c|create x|extract|get t|list f|file= z|gzip|gunzip|ungzip a|auto-compress v|verbose C|directory= \
    exclude= strip-components= O|to-stdout T|files-from= null p|preserve-permissions|same-permissions m|touch \
    h|dereference wildcards no-recursion o|no-same-owner no-same-permissions overwrite skip-old-files sort= \
    remove-files ! A|concatenate d|diff|compare r|append u|update delete j|bzip2 J|xz Z|compress zstd lzma \
    I|use-compress-program= k|keep-old-files P|absolute-names X|exclude-from= transform|xform= owner= group= mtime= \
    mode= numeric-owner H|format= exclude-vcs one-top-level? S|sparse W|verify b= g= G i l n N= s totals? warning= \
    ignore-failed-read anchored no-anchored keep-newer-files checkpoint? xattrs acls same-owner one-file-system";
/// An archive is padded to a whole number of these.
const RECORD: u64 = 10240;

/// Rewrites the old style, `tar czf x`, and makes each member an option so that `-C` keeps its position.
fn read_options(arguments: &[String]) -> Options {
    let (mut words, mut rest) = (Vec::new(), arguments);
    if arguments.first().is_some_and(|first| !first.starts_with('-')) {
        for letter in rest.split_off_first().into_iter().flat_map(|letters| letters.chars()) {
            words.push(format!("-{letter}"));
            words.extend("bCfgHINTX".contains(letter).then(|| rest.split_off_first().cloned()).flatten());
        }
    }
    words.extend_from_slice(rest);
    let mut options = Options::try_parse(&words, OPTIONS).unwrap_or_else(|message| {
        report::set_failure_status(64);
        usage!("{message}")
    });
    let mut from = 0;
    for (position, operand) in std::mem::take(&mut options.operands).into_iter().enumerate() {
        let reaches = |end: &usize| {
            Options::try_parse(&words[..*end], OPTIONS).ok().filter(|start| start.operands.len() > position)
        };
        // Only `-C` makes the order matter, and finding it costs a parse for each word.
        let start = options
            .has("C")
            .then(|| (from..=words.len()).find_map(|end| reaches(&end).inspect(|_| from = end)))
            .flatten();
        options.given.insert(
            start.map_or(options.given.len(), |start| start.given.len() + position),
            ("member", operand),
        );
    }
    options
}

fn fatal(path: &str, error: Errno) -> ! {
    warn!("{path}: Cannot open: {}", reason(error));
    die!("Error is not recoverable: exiting now")
}

pub fn main(arguments: &[String]) {
    report::set_failure_status(2);
    let options = read_options(arguments);
    let path = options.value("f").unwrap_or("-");
    match options.last_of("c x t") {
        Some("c") => pack(&options, path),
        Some(_) => unpack(&options, path),
        None => usage!("You must specify one of the '-Acdtrux', '--delete' or '--test-label' options"),
    }
    if report::status() != 0 {
        warn!("Exiting with failure status due to previous errors");
    }
}

/// A pattern may match from the start of any part of the path, and up to the end of any.
fn is_excluded(options: &Options, path: &str) -> bool {
    let matches = |pattern: &str| {
        ["", "*/"]
            .iter()
            .any(|start| ["", "/*"].iter().any(|end| glob::matches(&[start, pattern, end].concat(), path)))
    };
    options.values("exclude").any(matches)
}

fn announce(options: &Options, header: &Header, name: &str, link: &str) {
    let (kind, name) = (header.entry_type(), report::c_escaped(name, ""));
    let line = match options.values("v").count() + usize::from(options.has("t")) {
        0 => return,
        1 => name,
        _ => {
            let owner = |name: Option<&[u8]>, id: io::Result<u64>| {
                name.filter(|name| !name.is_empty())
                    .map_or(id.unwrap_or(0).to_string(), |name| text::from_bytes(name).into())
            };
            let owner = format!(
                "{}/{}",
                owner(header.username_bytes(), header.uid()),
                owner(header.groupname_bytes(), header.gid())
            );
            let (letter, tail) = match kind {
                EntryType::Directory => ('d', String::new()),
                EntryType::Symlink => ('l', format!(" -> {link}")),
                EntryType::Link => ('h', format!(" link to {link}")),
                _ => ('-', String::new()),
            };
            let date =
                time::format(&time::local(header.mtime().unwrap_or(0) as i64 * 1_000_000_000), "%F %R");
            let (modes, size, width) = (
                mode::letters(header.mode().unwrap_or(0)),
                header.size().unwrap_or(0),
                18_usize.saturating_sub(owner.len()),
            );
            format!("{letter}{modes} {owner} {size:width$} {date} {name}{tail}")
        }
    };
    let is_stdout_taken =
        options.has("O") || (options.has("c") && options.value("f").is_none_or(|path| path == "-"));
    if is_stdout_taken { output::to_stderr(&(line + "\n")) } else { outln!("{line}") }
}

struct Packer<'a> {
    options: &'a Options,
    builder: Builder<Box<dyn Write>>,
    size: u64,
    archive_inode: Option<u64>,
    linked: HashMap<u64, String>,
    stripped: HashSet<String>,
}

fn pack(options: &Options, path: &str) {
    if !options.has("member T") {
        usage!("Cowardly refusing to create an empty archive");
    } else if options.has("a") && ![".gz", ".tgz", ".tar"].iter().any(|suffix| path.ends_with(suffix)) {
        gap("compression other than gzip");
    }
    let file = if path == "-" {
        Output::new(1)
    } else {
        Output::create(path, false).unwrap_or_else(|error| fatal(path, error))
    };
    let file = Flushed(file);
    let writer: Box<dyn Write> = match options.has("z") || (options.has("a") && path.ends_with("gz")) {
        true => Box::new(io::BufWriter::with_capacity(
            1 << 16,
            GzBuilder::new().write(file, Compression::default()),
        )),
        false => Box::new(file),
    };
    let archive_inode = files::stat(path, true).ok().map(|status| status.inode);
    let mut packer = Packer {
        options,
        builder: Builder::new(writer),
        size: 0,
        archive_inode,
        linked: HashMap::new(),
        stripped: HashSet::new(),
    };
    let lists: Vec<_> = options
        .values("T")
        .map(|list| input::read(list).unwrap_or_else(|error| fatal(list, error)))
        .collect();
    let mut lists = lists.iter();
    for (name, value) in &options.given {
        match *name {
            "C" => files::enter(value).unwrap_or_else(|error| fatal(value, error)),
            "member" => packer.visit(files::trim_slashes(value)),
            "T" => {
                let members = lists
                    .next()
                    .into_iter()
                    .flat_map(|list| list.split(|&byte| byte == if options.has("null") { 0 } else { b'\n' }));
                members
                    .filter(|member| !member.is_empty())
                    .for_each(|member| packer.visit(files::trim_slashes(&text::from_bytes(member))));
            }
            _ => {}
        }
    }
    let padding = (packer.size + 1024).next_multiple_of(RECORD) - packer.size - 1024;
    let _ = packer.builder.into_inner().and_then(|mut writer| writer.write_all(&vec![0; padding as usize]));
}

/// An output that is flushed when the encoders around it are dropped.
struct Flushed(Output);

impl Write for Flushed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Flushed {
    fn drop(&mut self) {
        self.0.flush();
    }
}

impl Packer<'_> {
    fn visit(&mut self, path: &str) {
        if is_excluded(self.options, path) {
            return;
        }
        let prefix =
            &path[..path.rfind("../").map_or(path.len() - path.trim_start_matches('/').len(), |at| at + 3)];
        if !prefix.is_empty() && self.stripped.insert(prefix.into()) {
            warn!("Removing leading `{prefix}' from member names");
        }
        let status = match files::stat(path, self.options.has("h")) {
            Ok(status) if Some(status.inode) == self.archive_inode => {
                return warn!("{path}: file is the archive; not dumped");
            }
            Ok(status) => status,
            Err(error) => return fail!("{path}: Cannot stat: {}", reason(error)),
        };
        let is_directory = status.kind == Kind::Directory;
        let shown = if is_directory { files::join(path, "") } else { path.into() };
        if let Err(error) = self.add(&shown, prefix.len(), path, &status) {
            return fail!("{path}: Cannot open: {}", reason(error));
        }
        if is_directory && !self.options.has("no-recursion") {
            files::list(path)
                .unwrap_or_default()
                .iter()
                .for_each(|(name, _)| self.visit(&files::join(path, name)));
        }
        if self.options.has("remove-files") {
            let _ = if is_directory { files::remove_directory(path) } else { files::remove_file(path) };
        }
    }

    fn append(&mut self, header: &mut Header, contents: impl Read) -> io::Result<()> {
        header.set_cksum();
        self.size += 512 + header.size()?.next_multiple_of(512);
        self.builder.append(header, contents)
    }

    /// Fills a name field by hand, since the library would tidy `./a`. A long name gets an entry of its own.
    fn name_field(&mut self, name: &str, kind: EntryType) -> Result<[u8; 100], Errno> {
        let bytes = [&text::to_bytes(name), &[0][..]].concat();
        if bytes.len() > 101 {
            let mut header = Header::new_gnu();
            header.as_old_mut().name = self.name_field("././@LongLink", kind)?;
            header.set_entry_type(kind);
            header.set_size(bytes.len() as u64);
            files::checked(self.append(&mut header, &bytes[..]))?;
        }
        Ok(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
    }

    fn add(&mut self, shown: &str, stripped: usize, path: &str, status: &Status) -> Result<(), Errno> {
        let name = &shown[stripped..];
        let (kind, link) = match (status.kind, self.linked.get(&status.inode)) {
            (Kind::Directory, _) => (EntryType::Directory, String::new()),
            (Kind::Link, _) => (EntryType::Symlink, files::read_link(path)?),
            (_, Some(first)) => (EntryType::Link, first.clone()),
            _ => (EntryType::Regular, String::new()),
        };
        let (size, contents): (u64, Box<dyn Read>) = if kind.is_file() {
            (status.size, Box::new(Input::open(path)?))
        } else {
            (0, Box::new(io::empty()))
        };
        if kind.is_file() && status.links > 1 {
            self.linked.insert(status.inode, name.into());
        }
        let mut header = Header::new_gnu();
        header.as_old_mut().linkname = self.name_field(&link, EntryType::GNULongLink)?;
        header.as_old_mut().name = self.name_field(name, EntryType::GNULongName)?;
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(status.mode);
        header.set_uid(USER_ID.into());
        header.set_gid(USER_ID.into());
        header.set_mtime((status.modified_ns / 1_000_000_000) as u64);
        files::checked(header.set_username(USER).and(header.set_groupname(USER)))?;
        announce(self.options, &header, shown, &link);
        files::checked(self.append(&mut header, contents.take(size)))
    }
}

fn unpack(options: &Options, path: &str) {
    let mut input = Input::open(path).unwrap_or_else(|error| fatal(path, error));
    let is_packed = super::is_gzip(&mut input);
    if [&b"BZh"[..], b"\xFD7zXZ", b"\x28\xB5\x2F\xFD"].iter().any(|magic| input.buffered().starts_with(magic))
    {
        gap("compression other than gzip");
    } else if options.has("z") && !is_packed {
        output::to_stderr("\ngzip: stdin: not in gzip format\n");
        die!("Child returned status 1\ntar: Error is not recoverable: exiting now");
    }
    let mut archive = Archive::<Box<dyn Read>>::new(if is_packed {
        Box::new(MultiGzDecoder::new(input))
    } else {
        Box::new(input)
    });
    options
        .values("C")
        .for_each(|directory| files::enter(directory).unwrap_or_else(|error| fatal(directory, error)));
    let mut requested: Vec<_> = options.values("member").map(|member| (member, false)).collect();
    let stripped = options.value("strip-components").and_then(|count| count.parse().ok()).unwrap_or(0);
    let mut directories = Vec::new();
    for entry in archive.entries().into_iter().flatten() {
        let Ok(mut entry) = entry else { return fail!("This does not look like a tar archive") };
        let [name, link] = [entry.path_bytes(), entry.link_name_bytes().unwrap_or_default()]
            .map(|bytes| text::from_bytes(&bytes).into_owned());
        let selects = |member: &str| match options.has("wildcards") {
            true => {
                glob::matches(member, files::trim_slashes(&name))
                    || glob::matches(&files::join(member, "*"), &name)
            }
            false => files::join(&name, "").starts_with(&files::join(member, "")),
        };
        let is_requested =
            requested.iter_mut().filter(|member| selects(member.0)).map(|member| member.1 = true).count() > 0
                || requested.is_empty();
        let strip = |name: &str| {
            name.trim_start_matches('/')
                .splitn(stripped + 1, '/')
                .nth(stripped)
                .unwrap_or_default()
                .to_owned()
        };
        let target = strip(&name);
        if !is_requested
            || is_excluded(options, &name)
            || (target.is_empty() && options.has("x"))
            || entry.header().entry_type().is_pax_global_extensions()
        {
            continue;
        }
        announce(options, entry.header(), &name, &link);
        if options.has("t") || (options.has("skip-old-files") && files::exists(&target)) {
            continue;
        } else if options.has("O") {
            let mut stdout = Flushed(Output::new(1));
            let _ = io::copy(&mut entry, &mut stdout);
        } else if name.split('/').any(|part| part == "..") {
            fail!("{name}: Member name contains '..'");
        } else if let Err(error) = extract(&mut entry, &target, &link, &strip(&link)) {
            fail!("{target}: Cannot open: {}", reason(error));
        } else if entry.header().entry_type().is_dir() {
            directories.push((target, entry.header().clone()));
        } else if entry.header().entry_type().is_file() {
            restore(options, &target, entry.header());
        }
    }
    // Last, since filling a directory changes its time, and its mode may forbid filling it.
    directories.iter().rev().for_each(|(directory, header)| restore(options, directory, header));
    requested
        .iter()
        .filter(|member| !member.1)
        .for_each(|(member, _)| fail!("{member}: Not found in archive"));
}

fn extract(entry: &mut Entry<impl Read>, path: &str, link: &str, linked_member: &str) -> Result<(), Errno> {
    let kind = entry.header().entry_type();
    let directory = if kind.is_dir() { path } else { files::parent(path) };
    create::make_directories(directory, false).map_err(|_| program::errno::ENOTDIR)?;
    let _ = files::remove_file(path);
    match kind {
        EntryType::Directory => Ok(()),
        EntryType::Symlink => files::symbolic_link(link, path),
        EntryType::Link => files::hard_link(linked_member, path),
        EntryType::Regular => {
            let mut file = Output::create(path, false)?;
            let copied = io::copy(entry, &mut file);
            file.close();
            files::checked(copied).map(drop)
        }
        _ => gap("extracting a device or a pipe"),
    }
}

fn restore(options: &Options, path: &str, header: &Header) {
    let mode =
        header.mode().unwrap_or(0o644) & if options.has("p") { 0o7777 } else { 0o777 & !system::umask(None) };
    let timed = if options.has("m") {
        Ok(())
    } else {
        files::set_modified(path, header.mtime().unwrap_or(0) as i64 * 1_000_000_000)
    };
    timed
        .and_then(|()| files::set_mode(path, mode))
        .unwrap_or_else(|error| fail!("{path}: Cannot utime: {}", reason(error)));
}
