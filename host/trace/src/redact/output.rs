//! Extracts the secrets from the output of a call that printed a key file, where no label need mark them.

use std::path::Path;

use regex::regex;
use serde_json::Value;

use super::{blank_escapes, is_secret_file, values};

pub fn extract_secrets(args: &Value, result: &str) -> Vec<String> {
    if !prints_key_file(args) {
        return Vec::new();
    }
    let is_key = |word: &&str| {
        values::is_random(word) && word.contains(|c: char| c.is_ascii_digit()) && !word.starts_with('/')
    };
    let unescaped = blank_escapes(result);
    let words = regex!("[A-Za-z0-9+/_-]{16,}").find_iter(&unescaped);
    words.map(|word| word.as_str()).filter(is_key).map(String::from).collect()
}

fn prints_key_file(args: &Value) -> bool {
    let is_key_file = |word: &&str| is_secret_file(Path::new(word.trim_matches(['"', '\''])));
    let prints = |command: &str| match &command.split_whitespace().collect::<Vec<_>>()[..] {
        ["cat" | "head" | "tail" | "less" | "more" | "bat" | "nl", files @ ..] => {
            files.iter().take_while(|word| !word.starts_with('>')).any(is_key_file)
        }
        // Their first argument is a pattern, and may look like a file's name.
        ["grep" | "rg" | "cut" | "sed" | "awk" | "jq", _, .., file] => is_key_file(file),
        _ => false,
    };
    args["path"].as_str().as_ref().is_some_and(is_key_file)
        || args["command"].as_str().is_some_and(|line| line.split([';', '&', '|', '\n']).any(prints))
}
