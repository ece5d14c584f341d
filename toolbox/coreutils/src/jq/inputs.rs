//! The values that the filter runs on. The filters `input` and `inputs` take from them too.

use std::cell::RefCell;
use std::collections::VecDeque;

use program::{Input, errno, fail, reason, text};

use super::parse::Parser;
use super::value::Value;

enum Source {
    Json(Parser),
    /// With `-R`: the file, and how many of its lines have been read.
    Lines(Input, usize),
}

#[derive(Default)]
struct Inputs {
    waiting: VecDeque<String>,
    is_raw: bool,
    slurps: bool,
    has_slurped: bool,
    current: Option<(String, Source)>,
}

thread_local!(static INPUTS: RefCell<Inputs> = RefCell::default());

pub fn start(paths: &[&str], is_raw: bool, slurps: bool) {
    INPUTS.set(Inputs {
        waiting: paths.iter().map(|path| path.to_string()).collect(),
        is_raw,
        slurps,
        ..Inputs::default()
    });
}

/// The next value, or what is wrong with the JSON.
pub fn next() -> Option<Result<Value, String>> {
    INPUTS.with_borrow_mut(|inputs| {
        if !inputs.slurps {
            return inputs.read();
        } else if std::mem::replace(&mut inputs.has_slurped, true) {
            return None;
        }
        let values: Result<Vec<Value>, String> = std::iter::from_fn(|| inputs.read()).collect();
        Some(values.map(|values| match inputs.is_raw {
            true => values.iter().filter_map(Value::as_str).collect::<String>().into(),
            false => Value::Array(values.into()),
        }))
    })
}

/// The name of the file being read, and the line.
pub fn location() -> Option<(String, usize)> {
    INPUTS.with_borrow_mut(|inputs| match inputs.current.as_mut()? {
        (name, Source::Json(parser)) => Some((name.clone(), parser.lines_read())),
        (name, Source::Lines(_, count)) => Some((name.clone(), *count)),
    })
}

impl Inputs {
    fn read(&mut self) -> Option<Result<Value, String>> {
        loop {
            let value = self.current.as_mut().and_then(|(_, source)| match source {
                Source::Json(parser) => parser.next(),
                Source::Lines(input, count) => input.line(b'\n').map(|line| {
                    *count += usize::from(line.ends_with(b"\n"));
                    Ok(Value::String(
                        String::from_utf8_lossy(if self.slurps { line } else { text::chomp(line, b'\n') })
                            .into(),
                    ))
                }),
            });
            if value.is_some() {
                return value;
            }
            let path = self.waiting.pop_front()?;
            match Input::open(&path) {
                Ok(input) => {
                    let source = if self.is_raw {
                        Source::Lines(input, 0)
                    } else {
                        Source::Json(Parser::new(input.into_bytes()))
                    };
                    self.current = Some((if path == "-" { "<stdin>".into() } else { path }, source));
                }
                Err(error @ errno::EISDIR) => fail!("error: {}", reason(error)),
                Err(error) => fail!("error: Could not open file {path}: {}", reason(error)),
            }
        }
    }
}
