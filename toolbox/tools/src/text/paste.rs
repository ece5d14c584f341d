//! `paste`.

use program::{Input, Options, die, output, reason, shell_quote, text};

/// The separators in turn. `\0` is none at all.
fn separators(list: &str) -> Vec<Option<u8>> {
    let (bytes, mut separators) = (text::to_bytes(list), Vec::new());
    let mut rest = &bytes[..];
    while let Some(&byte) = rest.split_off_first() {
        separators.push(match (byte == b'\\').then(|| rest.split_off_first()) {
            None => Some(byte),
            Some(None) => die!("delimiter list ends with an unescaped backslash: {list}"),
            Some(Some(b'0')) => None,
            Some(Some(&letter @ (b'b' | b'f' | b'n' | b'r' | b't' | b'v'))) => {
                text::c_escape(&[letter]).map(|escape| escape.0)
            }
            Some(Some(&other)) => Some(other),
        });
    }
    if separators.is_empty() { vec![None] } else { separators }
}

pub fn main(arguments: &[String]) {
    let options = Options::parse(arguments, "d|delimiters= s|serial z|zero-terminated");
    let (separators, end) = (separators(options.value("d").unwrap_or("\t")), options.line_end());
    let separator_after = |column: usize| separators[column % separators.len()].as_slice();
    let paths = options.operands_or("-");
    if options.has("s") {
        for mut input in paths.into_iter().filter_map(super::open_or_report) {
            let mut column = 0;
            while let Some(line) = input.line(end) {
                output::bytes(if column > 0 { separator_after(column - 1) } else { &[] });
                output::bytes(text::chomp(line, end));
                column += 1;
            }
            output::bytes(&[end]);
        }
        return;
    }
    let open = |path: &&str| {
        Input::open(path).unwrap_or_else(|error| die!("{}: {}", shell_quote(path), reason(error)))
    };
    let mut inputs: Vec<Input> = paths.iter().map(open).collect();
    // Every `-` takes its turn at the one standard input.
    let first_dash = paths.iter().position(|path| *path == "-");
    let sources: Vec<usize> =
        (0..paths.len()).map(|at| first_dash.filter(|_| paths[at] == "-").unwrap_or(at)).collect();
    while !sources.iter().all(|&source| inputs[source].is_at_end()) {
        for (column, &source) in sources.iter().enumerate() {
            output::bytes(if column > 0 { separator_after(column - 1) } else { &[] });
            output::bytes(text::chomp(inputs[source].line(end).unwrap_or_default(), end));
        }
        output::bytes(&[end]);
    }
}
