//! The programs that libraries provide: uutils, jq on jaq, and bc on num-bigint.
//!
//! One component answers to every name in `programs.txt`.

mod bc;
mod jq;
mod uutils;

fn main() {
    program::dispatch(|name| {
        Some(match name {
            "bc" => bc::main,
            "jq" => jq::main,
            _ => uutils::main,
        })
    })
}
