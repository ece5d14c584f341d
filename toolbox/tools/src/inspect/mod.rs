//! Programs that show what is in a file, or convert it.

pub mod column;
pub mod file;
pub mod hex;
pub mod iconv;
