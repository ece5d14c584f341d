//! GNU `sed`.

mod editor;
mod script;

use program::{Options, die, exit, gap, input, reason, report, text};

use editor::Editor;
use script::Part;

const OPTIONS: &str = "n|quiet|silent e|expression= f|file= E|r|regexp-extended i|in-place? l|line-length= \
    s|separate u|unbuffered z|null-data|zero-terminated follow-symlinks b|binary ! debug posix sandbox";

pub fn main(arguments: &[String]) {
    let mut options = Options::parse(arguments, OPTIONS);
    if !options.has("e f") {
        if options.operands.is_empty() {
            gap("the usage text");
        }
        options.given.push(("e", options.operands.remove(0)));
    }
    let part = |(name, value): &(&str, String)| match *name {
        "e" => Some(Part { text: text::to_bytes(value).into_owned(), file: None }),
        "f" => {
            let text = input::read(value).unwrap_or_else(|error| {
                report::set_failure_status(4);
                die!("couldn't open file {value}: {}", reason(error))
            });
            Some(Part { text, file: Some(value.clone()) })
        }
        _ => None,
    };
    let parts: Vec<Part> = options.given.iter().filter_map(part).collect();
    let commands = script::parse(&parts, options.has("E"));
    report::set_failure_status(4);
    if options.has("i") && options.operands.is_empty() {
        die!("no input files");
    }
    let is_quiet = options.has("n") || parts[0].text.starts_with(b"#n\n");
    exit(Editor::new(&commands, &options, is_quiet).run())
}
