//! Decides from recorded commands and input sizes whether the WASI toolbox can replay them.

use std::path::Path;
use std::sync::LazyLock;

use forge_util::limits::MIB;
use regex::Regex;

use super::walk_tree;
use crate::wasi::toolbox;

/// The toolbox was measured to match the real programs' speed on inputs up to about these sizes.
const MAX_WASI_INPUT_BYTES: u64 = 128 * MIB;
const MAX_WASI_FILES: u64 = 25_000;
/// Python runs about three times slower in WASI, which costs seconds above this input size.
const MAX_WASI_PYTHON_INPUT_BYTES: u64 = 16 * MIB;

/// Shell words that precede a command name.
const PREFIXES: [&str; 18] = [
    "!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "stdbuf", "sudo",
    "then", "time", "timeout", "until", "while",
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Workload<'a> {
    /// Shell command lines and scripts. Inline Python in them is also scanned.
    pub commands: &'a [String],
    pub python_sources: &'a [String],
    pub input_bytes: u64,
    pub input_files: u64,
}

/// Returns why `work` needs the native sandbox, such as "it runs git". A missed reason becomes a gap in the replay.
pub fn find_native_reason(work: &Workload) -> Option<String> {
    let programs: Vec<_> = work.commands.iter().flat_map(|script| find_programs(script)).collect();
    let is_missing =
        |name: &str| toolbox::find_command(name.as_bytes()).is_none() && toolbox::is_well_known(name);
    if let Some(program) = programs.iter().find(|name| is_missing(name)) {
        return Some(format!("it runs {program}"));
    }
    let sources = work.commands.iter().chain(work.python_sources);
    let missing_modules = include_str!("../../../../toolbox/python/_toolbox/missing_modules.txt");
    let is_missing = |module: &&str| toolbox::parse_name_list(missing_modules).any(|name| name == *module);
    if let Some(module) = sources.flat_map(|source| find_python_modules(source)).find(is_missing) {
        return Some(format!("it uses the Python module {module}"));
    }
    let uses_python = !work.python_sources.is_empty() || programs.iter().any(|name| is_python(name));
    let max_bytes = if uses_python { MAX_WASI_PYTHON_INPUT_BYTES } else { MAX_WASI_INPUT_BYTES };
    if work.input_bytes > max_bytes {
        return Some(format!("its input is over {} MiB", max_bytes / MIB));
    }
    (work.input_files > MAX_WASI_FILES).then(|| format!("its input has over {MAX_WASI_FILES} files"))
}

/// Returns true if `commands` run Python and `input` exceeds `MAX_WASI_PYTHON_INPUT_BYTES`. The cheapest test comes
/// first, because every `exec` waits for the result.
pub fn is_heavy_python(commands: &[String], input: &Path) -> bool {
    let sizes = walk_tree(input).flatten().filter_map(|entry| entry.metadata().ok());
    let mut totals = sizes.filter(walkdir::Metadata::is_file).scan(0, |total, file| {
        *total += file.len();
        Some(*total)
    });
    commands.iter().any(|script| script.contains("py"))
        && totals.any(|total| total > MAX_WASI_PYTHON_INPUT_BYTES)
        && commands.iter().flat_map(|script| find_programs(script)).any(|name| is_python(&name))
}

fn is_python(program: &str) -> bool {
    program.starts_with("python") || program.ends_with(".py")
}

/// The top-level modules named by `import`, `from` and `python -m`.
fn find_python_modules(source: &str) -> impl Iterator<Item = &str> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        let statement = r#"(?:^|[;:]|-c\s+["'])[ \t]*(?:from +([\w.]+) +import\b|import +([\w., ]+))"#;
        Regex::new(&format!(r"(?m){statement}|\bpython[\d.]* +-m +([\w.]+)")).expect("a valid pattern")
    });
    let lists = IMPORT.captures_iter(source).filter_map(|groups| groups.iter().skip(1).flatten().next());
    lists.flat_map(|list| list.as_str().split(',')).filter_map(|item| item.trim().split(['.', ' ']).next())
}

/// Returns the base names of the words in command position.
fn find_programs(script: &str) -> Vec<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\;&|()`<>])+"#;
        let pattern = format!(
            r"(?s)#[^\n]*|\\\n|<<-?[ \t]*(?<end>{word})|(?:<<<|[<>]+&?)[ \t]*(?:{word})?|(?<word>{word})|(?<stop>[\n;&|()`])"
        );
        Regex::new(&pattern).expect("a valid pattern")
    });
    let (mut names, mut here_documents) = (Vec::new(), Vec::new());
    let (mut position, mut expects_name) = (0, true);
    while let Some(token) = TOKEN.captures_at(script, position) {
        position = token.get_match().end();
        if let Some(end) = token.name("end") {
            here_documents.push(end.as_str().replace(['\'', '"', '\\'], ""));
        } else if let Some(stop) = token.name("stop") {
            expects_name = true;
            if stop.as_str() == "\n" {
                for end in here_documents.drain(..) {
                    let lines = script[position..].split_inclusive('\n');
                    let line_count = lines.clone().take_while(|line| line.trim() != end).count() + 1;
                    position += lines.take(line_count).map(str::len).sum::<usize>();
                }
            }
        } else if let Some(word) = token.name("word").map(|word| word.as_str()) {
            let is_option =
                word.contains('=') || word.starts_with(|first: char| first == '-' || first.is_ascii_digit());
            if expects_name && !is_option && !PREFIXES.contains(&word) {
                names.extend(word.trim_matches(['\'', '"']).rsplit('/').next().map(String::from));
                expects_name = false;
            }
            expects_name |= matches!(word, "xargs" | "-exec" | "-execdir");
            let substitutions = word.split("$(").skip(1).filter(|_| !word.starts_with('\''));
            names.extend(substitutions.filter_map(|inner| inner.split([' ', ')']).next()).map(String::from));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_reason(command: &str) -> Option<String> {
        find_native_reason(&Workload { commands: &[command.into()], ..Workload::default() })
    }

    #[test]
    fn finds_programs_and_modules_that_the_toolbox_lacks() {
        for (command, expected) in [
            ("cd src && git status", "it runs git"),
            ("CC=x timeout 60 /usr/bin/make -j2 2>&1", "it runs make"),
            ("if true; then\n  node x.js\nfi", "it runs node"),
            ("echo \"at $(git rev-parse HEAD)\"", "it runs git"),
            ("find . -exec gcc -c {} +", "it runs gcc"),
            ("cat <<'EOF' >x\ntext\nEOF\ncargo test", "it runs cargo"),
            ("python3 -c 'import os, pandas as pd'", "it uses the Python module pandas"),
            ("python3 - <<EOF\nfrom sklearn.svm import SVC\nEOF", "it uses the Python module sklearn"),
            ("python3 -m pytest -q", "it uses the Python module pytest"),
        ] {
            assert_eq!(get_reason(command).as_deref(), Some(expected), "{command}");
        }
    }

    #[test]
    fn ignores_names_outside_command_position() {
        for command in [
            "echo 'first; git status' git > make # then; cargo",
            "cat > notes <<-\"END\"\n\tgit status\n\tEND",
            "python3 -c '\nimport csv, json\nnode = 1\n'",
            "grep 'import pandas' x.py",
        ] {
            assert_eq!(get_reason(command), None, "{command}");
        }
    }

    #[test]
    fn large_input_needs_the_native_sandbox() {
        let with_size = |input_bytes, input_files| {
            find_native_reason(&Workload { input_bytes, input_files, ..Workload::default() })
        };
        assert_eq!(with_size(MAX_WASI_INPUT_BYTES, MAX_WASI_FILES), None);
        assert_eq!(with_size(MAX_WASI_INPUT_BYTES + 1, 1).unwrap(), "its input is over 128 MiB");
        assert_eq!(with_size(1, MAX_WASI_FILES + 1).unwrap(), "its input has over 25000 files");
        let python =
            Workload { commands: &["./sum.py".into()], input_bytes: 17 * MIB, ..Workload::default() };
        assert_eq!(find_native_reason(&python).unwrap(), "its input is over 16 MiB");
    }
}
