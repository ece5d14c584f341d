//! Programs that look at or change the file system.

pub mod copy;
pub mod create;
pub mod dd;
pub mod du;
pub mod link;
pub mod ls;
pub mod mode;
pub mod paths;
pub mod remove;
pub mod stat;

use program::{Input, Kind, Status, output, report};

/// The sandbox has one user, who owns every file.
pub const USER: &str = "user";
pub const USER_ID: u32 = 1000;
pub const BLOCK_SIZE: u64 = 4096;

/// The space that a file takes on ext4, which keeps a short link in its inode.
pub fn allocated(status: &Status) -> u64 {
    if status.kind == Kind::Link && status.size < 60 { 0 } else { status.size.next_multiple_of(BLOCK_SIZE) }
}

/// Asks a question on standard error, and reads the answer from standard input.
pub fn confirm(question: &str) -> bool {
    thread_local!(static ANSWERS: std::cell::RefCell<Input> = Input::new(0).into());
    output::flush();
    output::to_stderr(&format!("{}: {question}? ", report::name()));
    ANSWERS.with_borrow_mut(|answers| matches!(answers.line(b'\n'), Some([b'y' | b'Y', ..])))
}
