//! `awk`, as Debian 12's mawk 1.3.4 behaves: bytes, 32-bit `%d`, and none of gawk's extensions.

mod array;
mod builtins;
mod eval;
mod lexer;
mod machine;
mod parser;
mod record;
mod streams;
mod syntax;
mod value;

use program::{die, gap, input, reason, report, text};

use machine::Machine;

pub fn main(arguments: &[String]) {
    report::set_failure_status(2);
    let (mut assignments, mut source, mut script) = (Vec::new(), Vec::new(), None);
    let mut rest = arguments;
    while let Some(option) = rest.first().filter(|option| option.len() > 1 && option.starts_with('-')) {
        rest = &rest[1..];
        if option == "--" {
            break;
        }
        let (letter, attached) = option.split_at(option.ceil_char_boundary(2));
        if !["-F", "-v", "-f", "-W"].contains(&letter) {
            die!("not an option: {option}");
        }
        let value = match attached {
            "" => rest.split_off_first().unwrap_or_else(|| die!("option {option} lacks argument")),
            attached => attached,
        };
        match letter {
            "-F" => assignments.push(format!("FS={value}")),
            "-v" if machine::split_assignment(value).is_none() => die!("improper assignment: -v {value}"),
            "-v" => assignments.push(value.to_owned()),
            "-f" => {
                source.extend(
                    input::read(value)
                        .unwrap_or_else(|error| die!("cannot open {value} ({})", reason(error))),
                );
                source.extend((!source.ends_with(b"\n")).then_some(b'\n'));
                script = Some(value);
            }
            _ => gap(&format!("the option -W {value}")),
        }
    }
    if script.is_none() {
        let text = rest.split_off_first().unwrap_or_else(|| gap("the usage text"));
        source = [&text::to_bytes(text), &b"\n"[..]].concat();
    }
    let program = parser::parse(&source, script);
    Machine::new(&program, rest).run(&assignments)
}
