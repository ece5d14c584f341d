//! Size-limited reads and atomic writes.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

#[cfg(unix)]
pub use crate::scratch::create_scratch_dir;
#[cfg(unix)]
pub use crate::scratch::remove_scratch;
use crate::{Error, FileError, IoContext, Result, text};

pub fn read(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    let file = File::open(path).reading(path)?;
    let size = file.metadata().reading(path)?.len();
    let mut bytes = Vec::new();
    if size <= max_bytes {
        bytes.reserve_exact(size as usize);
        // A pipe or a device reports no size, so the read itself is bounded too.
        file.take(max_bytes + 1).read_to_end(&mut bytes).reading(path)?;
    }
    if size.max(bytes.len() as u64) > max_bytes {
        return Err(create_size_error(path, max_bytes));
    }
    Ok(bytes)
}

pub fn create_size_error(path: &Path, max_bytes: u64) -> Error {
    FileError::TooLarge { path: path.into(), max_bytes }.into()
}

pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    text::decode(&read(path, max_bytes)?).ok_or_else(|| FileError::NotUtf8 { path: path.into() }.into())
}

pub fn is_empty_directory(path: &Path) -> bool {
    path.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

/// Atomically replaces `path` with a file of mode 0600.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> Result<()> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_private_dir(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory).writing(path)?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_data()).writing(path)?;
    file.persist(path).map(drop).map_err(|error| error.error).writing(path)
}

/// Appends `line` to a file of mode 0600. A partial last line, left by a crash, is terminated first.
#[cfg(unix)]
pub fn append_line(path: &Path, line: &[u8]) -> Result<File> {
    use std::os::unix::fs::{FileExt, OpenOptionsExt};

    let append = || {
        let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        let mut last = *b"\n";
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        let start = if last == *b"\n" { "" } else { "\n" };
        file.write_all(&[start.as_bytes(), line, b"\n"].concat()).map(|()| file)
    };
    append().writing(path)
}

/// Creates the directory `path` and its missing parents with mode 0700.
pub fn create_private_dir(path: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).writing(path)
}
