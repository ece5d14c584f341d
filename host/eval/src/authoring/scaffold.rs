//! Creates a small working task. Its checker is one of the examples in `checkers/`.

use std::path::{Path, PathBuf};

use forge_util::Result;
use forge_util::tree::Tree;

use super::error::AuthoringError;

macro_rules! embed_file {
    ($($path:literal),+) => { include_str!(concat!("../../../../", $($path),+)) };
}

/// Files of an example, each with the name that it has in a task.
macro_rules! embed_example {
    ($language:literal: $($file:literal),+) => {
        vec![$((concat!("checker/", $file), embed_file!("checkers/examples/", $language, "/", $file))),+]
    };
}

const CHECKER_WIT: &str = embed_file!("wit/checker/checker.wit");
const COMPONENT_PATH: &str = "checker/check.wasm";

/// The language of a new task's checker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive, parse_err_ty = LanguageHint, parse_err_fn = list_languages)]
pub enum Language {
    /// No code of its own: the built-in `expect`.
    Expect,
    #[strum(serialize = "python", serialize = "py")]
    Python,
    #[strum(serialize = "rust", serialize = "rs")]
    Rust,
    #[strum(serialize = "javascript", serialize = "js")]
    JavaScript,
    C,
}

type LanguageHint = &'static str;

fn list_languages(_: &str) -> LanguageHint {
    "use python, rust, javascript, c or expect"
}

impl Language {
    /// The script that builds the checker, relative to the task's directory.
    pub fn build_script(self) -> Option<&'static str> {
        (self.checker() == COMPONENT_PATH).then_some("checker/build.sh")
    }

    fn checker(self) -> &'static str {
        match self {
            Self::Expect => "expect",
            Self::Python => "check.py",
            Self::Rust | Self::JavaScript | Self::C => COMPONENT_PATH,
        }
    }

    fn files(self) -> Vec<(&'static str, &'static str)> {
        match self {
            Self::Expect => Vec::new(),
            Self::Python => vec![("check.py", embed_file!("checkers/examples/python/check.py"))],
            Self::C => embed_example!("c": "check.c", "build.sh"),
            Self::JavaScript => {
                let mut files =
                    embed_example!("javascript": "check.js", "build.sh", "package.json", "wit/world.wit");
                files.push(("checker/wit/deps/checker/checker.wit", CHECKER_WIT));
                files.push(("checker/.gitignore", "/node_modules\n/wit/deps/wasi-*\n"));
                files
            }
            Self::Rust => {
                let mut files = embed_example!("rust": "src/lib.rs", "build.sh", "Cargo.toml", "Cargo.lock");
                files.push(("checker/.gitignore", "/target\n"));
                files.push(("checker-sdk/Cargo.toml", embed_file!("checkers/sdk/Cargo.toml")));
                files.push(("checker-sdk/src/lib.rs", embed_file!("checkers/sdk/src/lib.rs")));
                files.push(("checker-sdk/wit/checker.wit", CHECKER_WIT));
                files
            }
        }
    }
}

/// Writes the task into `directory`, and returns the paths of its files. Overwrites nothing.
pub fn scaffold_task(directory: &Path, name: &str, language: Language) -> Result<Vec<PathBuf>> {
    let task = include_str!("../../template/task.yaml")
        .replace("CHECKER", language.checker())
        .replace("NAME", &serde_json::Value::from(name).to_string());
    let common = [
        ("task.yaml", task.as_str()),
        ("generate.py", include_str!("../../template/generate.py")),
        ("solution.sh", include_str!("../../template/solution.sh")),
    ];
    let mut tree = Tree::default();
    for (path, text) in common.into_iter().chain(language.files()) {
        tree.add_file(path, text.replace("../../sdk", "../checker-sdk"), text.starts_with("#!"));
    }
    let paths = tree.0.keys().map(|path| directory.join(path));
    let existing = paths.clone().find(|path| path.symlink_metadata().is_ok());
    if let Some(path) = existing.or(directory.is_file().then(|| directory.to_owned())) {
        return Err(AuthoringError::PathExists { path }.into());
    }
    tree.write(directory)?;
    Ok(paths.collect())
}
