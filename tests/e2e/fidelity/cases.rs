//! Reads `tests/fidelity/*.cases`. docs/fidelity.md describes the format.

use std::fs;
use std::path::Path;

use super::compare::CompareOptions;
use super::runners::wrap_in_shell;
use crate::support::get_repository_root;

pub struct Case {
    /// The file stem and the case header, as `stem: header`.
    pub name: String,
    pub command: String,
    pub options: CompareOptions,
    /// True if the toolbox does not support the command and must report a gap.
    pub gap: bool,
}

#[derive(Default)]
pub struct CaseFile {
    /// Shell script that creates the initial workspace of each case.
    pub setup: String,
    pub cases: Vec<Case>,
}

impl CaseFile {
    pub fn read_all() -> Vec<Self> {
        let directory = get_repository_root().join("tests/fidelity");
        let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "cases"));
        paths.sort();
        paths.iter().map(|path| Self::read(path)).collect()
    }

    fn read(path: &Path) -> Self {
        let mut file = Self::default();
        let text = format!("\n{}", fs::read_to_string(path).unwrap());
        for section in text.split("\n=== ").skip(1) {
            let (header, command) = section.split_once('\n').unwrap_or((section, ""));
            let command = command.trim_end_matches('\n');
            if header == "setup" {
                file.setup = command.into();
                continue;
            }
            file.cases.push(Case {
                name: format!("{}: {header}", path.file_stem().unwrap().display()),
                command: if header.contains("[sh]") { wrap_in_shell("sh", command) } else { command.into() },
                options: CompareOptions {
                    unordered: header.contains("[unordered]"),
                    ignore_stderr_text: header.contains("[no-stderr]"),
                    long_listing: header.contains("[listing]"),
                },
                gap: header.contains("[gap]"),
            });
        }
        file
    }
}
