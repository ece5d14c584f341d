//! Unpacks and repacks gzip, tar and zip files, including nested ones. Office documents are zip files too.

use std::io::{self, Cursor, Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::limits;

#[derive(Debug, Clone, PartialEq)]
pub enum Contents {
    Plain(Vec<u8>),
    Gzip(Box<Contents>),
    Tar(Vec<Member>),
    Zip(Vec<Member>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub name: String,
    pub kind: Kind,
    /// For a link, its target.
    pub contents: Contents,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    File { executable: bool },
    Directory,
    Link,
}

#[derive(Clone, Copy)]
enum Format {
    Gzip,
    Tar,
    Zip,
}

fn detect_format(bytes: &[u8]) -> Option<Format> {
    match bytes {
        [0x1f, 0x8b, 8, ..] => Some(Format::Gzip),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Format::Zip),
        // The POSIX and GNU tar magic numbers.
        _ => matches!(bytes.get(257..265), Some(b"ustar\x0000" | b"ustar  \0")).then_some(Format::Tar),
    }
}

/// Unpacks `bytes`. Returns `None` if its format is not an archive format.
pub fn open(bytes: &[u8]) -> Option<io::Result<Contents>> {
    let mut budget = ExtractionBudget { bytes: limits::ARCHIVE_BYTES, members: limits::TREE_ENTRIES };
    Some(budget.unpack(detect_format(bytes)?, bytes, 1))
}

/// The remaining bytes and members that may be extracted. Nested archives share the budget.
struct ExtractionBudget {
    bytes: u64,
    members: usize,
}

#[derive(Debug, thiserror::Error)]
enum LimitError {
    #[error("archive nesting exceeds {} layers", limits::ARCHIVE_NESTING)]
    Depth,
    #[error("the archive's member count exceeds {}", limits::TREE_ENTRIES)]
    MemberCount,
    #[error("the unpacked size exceeds {} MiB", limits::ARCHIVE_BYTES / limits::MIB)]
    Size,
}

impl From<LimitError> for io::Error {
    fn from(error: LimitError) -> Self {
        Self::new(io::ErrorKind::FileTooLarge, error)
    }
}

impl ExtractionBudget {
    fn unpack(&mut self, format: Format, bytes: &[u8], depth: usize) -> io::Result<Contents> {
        if depth > limits::ARCHIVE_NESTING {
            return Err(LimitError::Depth.into());
        }
        let mut members = Vec::new();
        match format {
            Format::Gzip => Ok(Contents::Gzip(self.read(MultiGzDecoder::new(bytes), depth)?.into())),
            Format::Tar => {
                for entry in tar::Archive::new(bytes).entries()? {
                    let entry = entry?;
                    let (name, header) = (entry.path()?.to_string_lossy().into_owned(), entry.header());
                    if let Some(target) = entry.link_name_bytes() {
                        members.push(self.read_member(name, Kind::Link, &*target, depth)?);
                    } else if !header.entry_type().is_pax_global_extensions() {
                        let is_dir = header.entry_type().is_dir();
                        let kind = if is_dir { Kind::Directory } else { Kind::from_mode(header.mode()?) };
                        members.push(self.read_member(name, kind, entry, depth)?);
                    }
                }
                Ok(Contents::Tar(members))
            }
            Format::Zip => {
                let mut zip = ZipArchive::new(Cursor::new(bytes))?;
                for index in 0..zip.len() {
                    let file = zip.by_index(index)?;
                    let kind = if file.is_dir() {
                        Kind::Directory
                    } else {
                        Kind::from_mode(file.unix_mode().unwrap_or(0))
                    };
                    let kind = if file.is_symlink() && !file.is_dir() { Kind::Link } else { kind };
                    // A name that is not valid UTF-8 must not hide the contents.
                    let name = file.name().unwrap_or_else(|_| String::from_utf8_lossy(file.name_raw()));
                    members.push(self.read_member(name.into_owned(), kind, file, depth)?);
                }
                Ok(Contents::Zip(members))
            }
        }
    }

    fn read_member(&mut self, name: String, kind: Kind, data: impl Read, depth: usize) -> io::Result<Member> {
        self.members = self.members.checked_sub(1).ok_or(LimitError::MemberCount)?;
        Ok(Member { name, kind, contents: self.read(data, depth)? })
    }

    fn read(&mut self, reader: impl Read, depth: usize) -> io::Result<Contents> {
        let mut bytes = Vec::new();
        let size = reader.take(self.bytes + 1).read_to_end(&mut bytes)? as u64;
        self.bytes = self.bytes.checked_sub(size).ok_or(LimitError::Size)?;
        match detect_format(&bytes).map(|format| self.unpack(format, &bytes, depth + 1)) {
            Some(Ok(contents)) => Ok(contents),
            Some(Err(error)) if error.kind() == io::ErrorKind::FileTooLarge => Err(error),
            // One damaged or encrypted archive must not hide the files beside it.
            Some(Err(_)) | None => Ok(Contents::Plain(bytes)),
        }
    }
}

impl Kind {
    fn from_mode(mode: u32) -> Self {
        Self::File { executable: mode & 0o100 != 0 }
    }

    fn mode(self) -> u32 {
        if self == (Self::File { executable: false }) { 0o644 } else { 0o755 }
    }
}

impl Contents {
    /// The members of a tar or zip file, through any gzip around it.
    pub fn members(&self) -> Option<&[Member]> {
        match self {
            Self::Plain(_) => None,
            Self::Gzip(inner) => inner.members(),
            Self::Tar(members) | Self::Zip(members) => Some(members),
        }
    }

    /// Returns every file at any depth, with a path as if the archive were a directory called `name`.
    pub fn files(&self, name: &str) -> Vec<(String, &[u8])> {
        match self {
            Self::Plain(bytes) => vec![(name.to_owned(), bytes)],
            Self::Gzip(inner) => inner.files(name),
            Self::Tar(members) | Self::Zip(members) => {
                let files = members.iter().filter(|member| member.kind != Kind::Directory);
                files.flat_map(|member| member.contents.files(&format!("{name}/{}", member.name))).collect()
            }
        }
    }

    /// Calls `edit` with the name and bytes of every file at any depth, and removes the member if it returns false. The
    /// name is empty for the contents of a top-level gzip file.
    pub fn retain(&mut self, edit: &mut impl FnMut(&str, &mut Vec<u8>) -> bool) {
        self.retain_as("", edit);
    }

    fn retain_as(&mut self, name: &str, edit: &mut impl FnMut(&str, &mut Vec<u8>) -> bool) -> bool {
        match self {
            Self::Plain(bytes) => edit(name, bytes),
            Self::Gzip(inner) => inner.retain_as(name.trim_end_matches(".gz"), edit),
            Self::Tar(members) | Self::Zip(members) => {
                members.retain_mut(|m| m.kind == Kind::Directory || m.contents.retain_as(&m.name, edit));
                true
            }
        }
    }

    /// Serializes the archive. It has no timestamps or owners, so equal contents give equal bytes.
    pub fn pack(&self) -> io::Result<Vec<u8>> {
        match self {
            Self::Plain(bytes) => Ok(bytes.clone()),
            Self::Gzip(inner) => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
                encoder.write_all(&inner.pack()?)?;
                encoder.finish()
            }
            Self::Tar(members) => pack_tar(members),
            Self::Zip(members) => pack_zip(members),
        }
    }
}

fn pack_tar(members: &[Member]) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for Member { name, kind, contents } in members {
        let (mut header, bytes) = (tar::Header::new_ustar(), contents.pack()?);
        header.set_mode(kind.mode());
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(if *kind == Kind::Link { 0 } else { bytes.len() as u64 });
        header.set_entry_type(match kind {
            Kind::File { .. } => tar::EntryType::Regular,
            Kind::Directory => tar::EntryType::Directory,
            Kind::Link => tar::EntryType::Symlink,
        });
        match kind {
            Kind::Link => tar.append_link(&mut header, name, &*String::from_utf8_lossy(&bytes))?,
            Kind::File { .. } | Kind::Directory => tar.append_data(&mut header, name, &*bytes)?,
        }
    }
    tar.into_inner()
}

fn pack_zip(members: &[Member]) -> io::Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for Member { name, kind, contents } in members {
        let (options, bytes) = (SimpleFileOptions::default().unix_permissions(kind.mode()), contents.pack()?);
        let options = options.last_modified_time(zip::DateTime::default());
        match kind {
            Kind::Directory => zip.add_directory(name.as_str(), options)?,
            Kind::Link => zip.add_symlink(name, String::from_utf8_lossy(&bytes), options)?,
            Kind::File { .. } => {
                zip.start_file(name, options)?;
                zip.write_all(&bytes)?;
            }
        }
    }
    Ok(zip.finish()?.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(name: &str, contents: Contents) -> Member {
        Member { name: name.into(), kind: Kind::File { executable: false }, contents }
    }

    fn get_error_message(contents: &Contents) -> String {
        open(&contents.pack().unwrap()).unwrap().unwrap_err().to_string()
    }

    #[test]
    fn pack_and_open_round_trip() {
        let plain = |text: &str| Contents::Plain(text.into());
        let members = vec![
            Member { name: "bin/".into(), kind: Kind::Directory, contents: plain("") },
            Member { name: "bin/run".into(), kind: Kind::File { executable: true }, contents: plain("go") },
            Member { name: "run".into(), kind: Kind::Link, contents: plain("bin/run") },
            file(&"é".repeat(100), plain("a long name")),
            file("torn.zip", plain("PK\x03\x04")),
        ];
        let inner = Contents::Gzip(Contents::Tar(members.clone()).into());
        let outer = Contents::Zip([members, vec![file("in.tgz", inner)]].concat());
        assert_eq!(open(&outer.pack().unwrap()).unwrap().unwrap(), outer);
        assert!(open(b"PK is a name").is_none());
    }

    #[test]
    fn nested_archives_share_the_extraction_budget() {
        let half = Contents::Plain(vec![0; limits::ARCHIVE_BYTES as usize / 2 + 1]);
        let half = Contents::Plain(Contents::Gzip(half.into()).pack().unwrap());
        let oversized = Contents::Tar(vec![file("a", half.clone()), file("b", half)]);
        assert!(get_error_message(&oversized).contains("MiB"));
        let layers = 0..=limits::ARCHIVE_NESTING;
        let deep = layers.fold(Contents::Plain(Vec::new()), |inner, _| Contents::Gzip(inner.into()));
        assert!(get_error_message(&deep).contains("layers"));
    }
}
