//! Injects flaws into a correct result. A checker must reject each one.

use std::path::Path;

use forge_core::documents::Flaw;
use forge_util::archive;
use forge_util::tree::{Entry, Tree};

/// The maximum number of output files that get flaws.
const MAX_FILES: usize = 3;

/// Parses a flaw that a correct checker of free text or of code may accept.
pub fn parse_tolerated_flaw(name: &str) -> Option<Flaw> {
    match name.to_lowercase().as_str() {
        "missing" => Some(Flaw::Missing),
        "changed" => Some(Flaw::Changed),
        "cut" => Some(Flaw::Cut),
        _ => None,
    }
}

/// An agent's final workspace and answer.
#[derive(Clone)]
pub struct Attempt {
    pub files: Tree,
    pub answer: String,
}

/// A correct attempt with one flaw injected.
pub struct Mutant {
    pub flaw: Flaw,
    pub file: Option<String>,
    pub attempt: Attempt,
}

/// Returns flawed copies of `correct`. If `expected` has some of its output files, the others are ignored.
pub fn inject_flaws(correct: &Attempt, input: &Tree, expected: &Tree, has_answer: bool) -> Vec<Mutant> {
    let is_new = |(path, bytes): &(&Path, &[u8])| input.file(path) != Some(*bytes);
    let mut outputs: Vec<_> = correct.files.files().filter(is_new).collect();
    outputs.retain(|(path, _)| !path.iter().any(|part| part == "__pycache__"));
    if outputs.iter().any(|(path, _)| expected.file(path).is_some()) {
        outputs.retain(|(path, _)| expected.file(path).is_some());
    }
    let replace_entry = |flaw, path: &Path, entry: Option<Entry>| {
        let mut attempt = correct.clone();
        attempt.files.0.remove(path);
        attempt.files.0.extend(entry.map(|entry| (path.to_owned(), entry)));
        Mutant { flaw, file: Some(path.display().to_string()), attempt }
    };

    let mut flawed = Vec::new();
    for (path, bytes) in outputs.into_iter().take(MAX_FILES) {
        flawed.push(replace_entry(Flaw::Missing, path, None));
        for (flaw, bytes) in [Flaw::Changed, Flaw::Cut].into_iter().zip(generate_corruptions(bytes)) {
            flawed.push(replace_entry(flaw, path, Some(Entry::File { bytes, executable: false })));
        }
    }
    let is_free = |path: &Path| correct.files.0.get(path).is_none_or(|entry| *entry == Entry::Directory);
    let is_removed = |path: &Path| !correct.files.0.contains_key(path) && path.ancestors().all(is_free);
    if let Some((path, _)) = input.files().find(|(path, _)| is_removed(path)) {
        flawed.push(replace_entry(Flaw::LeftOver, path, input.0.get(path).cloned()));
    }
    if has_answer {
        let attempt = Attempt { answer: String::new(), ..correct.clone() };
        flawed.push(Mutant { flaw: Flaw::NoAnswer, file: None, attempt });
    }
    flawed
}

/// Returns `bytes` with one value changed, and `bytes` cut in half. In an archive, each member is corrupted.
pub fn generate_corruptions(bytes: &[u8]) -> Vec<Vec<u8>> {
    if let Some(Ok(contents)) = archive::open(bytes) {
        let corrupt = |variant: usize| {
            let mut copy = contents.clone();
            copy.retain(&mut |_, bytes| {
                if let Some(corrupted) = generate_corruptions(bytes).into_iter().nth(variant) {
                    *bytes = corrupted;
                }
                true
            });
            (copy != contents).then(|| copy.pack().ok())?
        };
        return (0..2).map_while(corrupt).collect();
    }
    let middle = bytes.len() / 2;
    let continues_number = |byte: u8| byte.is_ascii_digit() || byte == b'.';
    let starts_number = |&index: &usize| bytes[index].is_ascii_digit() && !continues_number(bytes[index - 1]);
    // Most of a worksheet is markup, which checkers ignore.
    let first_cell = bytes.windows(4).position(|tag| tag == b"<v>" || tag == b"<t>");
    let position = first_cell
        .map(|tag| tag + 3)
        .or_else(|| (middle.max(1)..bytes.len()).find(starts_number))
        .or(bytes.iter().position(u8::is_ascii_alphanumeric));
    let Some(index) = position else { return vec![[bytes, b"x"].concat()] };
    let mut changed = bytes.to_vec();
    changed[index] = match changed[index] {
        b'7' => b'3',
        b'0'..=b'9' => b'7',
        b'q' | b'Q' => b'z',
        _ => b'q',
    };
    let cut_loses_data = bytes[middle..].iter().any(|byte| byte.is_ascii_alphanumeric() && *byte != b'0');
    [changed].into_iter().chain(cut_loses_data.then(|| bytes[..middle].to_vec())).collect()
}
