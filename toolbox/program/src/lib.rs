//! What every file and text program needs: options, streams, files, patterns and messages.
//!
//! Arguments and file names are `String`s in which a byte that is not UTF-8 has a stand-in (see [`text`]).
//! The contents of files stay bytes throughout.

pub mod files;
pub mod glob;
pub mod input;
pub mod number;
pub mod options;
pub mod output;
pub mod pattern;
pub mod process;
pub mod report;
pub mod text;
pub mod time;

pub use input::Input;
pub use options::Options;
pub use report::{exit, gap, quote, quote_name, reason, shell_quote};
pub use system::{Errno, Kind, Status, errno};

/// A program's entry point. It gets the arguments after its name, and fails through [`report`].
pub type Main = fn(&[String]);

/// Runs the program that the base name of the zeroth argument asks for.
pub fn dispatch(lookup: impl Fn(&str) -> Option<Main>) -> ! {
    system::enter_working_directory();
    // A bug of ours must not be scored against the agent.
    std::panic::set_hook(Box::new(|panic| gap(&format!("an internal error: {panic}"))));
    let arguments: Vec<String> = system::arguments().into_iter().map(text::from_vec).collect();
    let name = files::base_name(&arguments[0]);
    report::set_name(name);
    let Some(main) = lookup(name) else { gap("this program") };
    main(&arguments[1..]);
    exit(report::status())
}
