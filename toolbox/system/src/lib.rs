//! Processes, pipes and permission bits for replay tools: the `system` interface of `wit/toolbox`.

pub mod errno;

use std::io::{self, Write};

mod bindings {
    wit_bindgen::generate!({ path: "../../wit/toolbox", world: "tool", additional_derives: [PartialEq] });
}

pub use bindings::skill_forge::toolbox::system::*;

/// Moves to the directory in `PWD`. Call it first: a WASI program starts in `/`.
pub fn enter_working_directory() {
    if let Some(directory) = std::env::var_os("PWD") {
        // The directory may have been removed, and a real program still starts then.
        let _ = std::env::set_current_dir(directory);
    }
}

/// Flushes `std::io::stdout` and ends the process.
pub fn finish(status: i32) -> ! {
    let _ = io::stdout().flush();
    exit(status as u8);
    unreachable!("the host ends the process")
}

/// `path` as seen from the current directory. The calls of this crate take absolute paths.
pub fn absolute(path: &[u8]) -> Vec<u8> {
    if path.is_empty() || path.starts_with(b"/") {
        return path.to_vec();
    }
    let directory = std::env::current_dir().unwrap_or_default();
    [directory.as_os_str().as_encoded_bytes(), b"/", path].concat()
}

/// An unbuffered reader and writer over a descriptor, which it does not close.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream(pub Fd);

impl io::Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = read(self.0, buffer.len() as u32, None).map_err(errno::to_io)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write(self.0, bytes).map(|()| bytes.len()).map_err(errno::to_io)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
