//! Separates a task's deliverables from its scratch files.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use forge_core::documents::ResponseIndex;
use forge_sandbox::recorded::OUTBOX;
use forge_util::text;
use forge_util::tree::{Entry, Tree};

use crate::derive::search::{SearchText, has_extension, is_script};

const SCRATCH_DIRECTORIES: [&str; 6] =
    ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".venv"];
const SCRATCH_EXTENSIONS: &str = "tmp|temp|bak|orig|rej|swp|pyc|new";
/// Stems of verbs that request a file.
const CREATION_STEMS: &str = "writ|creat|sav|make|generat|produc|convert|split|cop|export|extract|build|merg|combin|\
    put |stor|output|back|archiv|add |turn|render|concat|unpack";

/// The parts of an attempt that a checker compares.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TaskResult {
    /// The deliverables that are new or changed.
    pub files: Tree,
    /// The removed paths.
    pub absent: Vec<PathBuf>,
    /// The names and numbers that the final answer must state.
    pub facts: Vec<String>,
}

impl TaskResult {
    /// Returns the changes from `before` to `after`, without scratch files.
    pub fn from_diff(before: &Tree, after: &Tree, prompt: &str) -> Self {
        let request = SearchText::new(prompt);
        let [removed, added] = [(before, after), (after, before)].map(|(one, other)| {
            let exclusive = one.files().filter(|(path, _)| !other.0.contains_key(*path));
            exclusive.map(|(_, bytes)| bytes).collect::<HashSet<_>>()
        });
        let is_moved_content = |bytes| removed.contains(bytes) && added.contains(bytes);
        let was_moved = |path: &Path| before.file(path).or(after.file(path)).is_some_and(is_moved_content);
        let is_kept = |path: &&PathBuf| {
            !is_scratch(path)
                || request.has_file_name(path)
                || mentions_file_type(&request, path)
                || was_moved(path)
        };
        let (directories, old_directories) = (list_parents(after), list_parents(before));
        let is_removed =
            |path: &&PathBuf| !after.0.contains_key(*path) && !directories.contains(path.as_path());
        // An emptied directory may stay or go, unless the prompt asks for its removal.
        let checks_directories = request.has_any_stem("empty|remove the|delete the");
        let is_checked = |path: &&PathBuf| checks_directories || before.0[*path] != Entry::Directory;
        let absent =
            Vec::from_iter(before.0.keys().filter(is_removed).filter(is_checked).filter(is_kept).cloned());

        let changed = after.0.iter().filter(|(path, entry)| {
            let is_implied = directories.contains(path.as_path()) || old_directories.contains(path.as_path());
            before.0.get(*path) != Some(entry) && !is_implied && is_kept(path)
        });
        let old_contents: HashSet<_> = before.files().map(|(_, bytes)| bytes).collect();
        let is_old_content = |bytes: &[u8]| !bytes.is_empty() && old_contents.contains(bytes);
        let is_deliverable = |path: &Path| {
            let is_helper = is_script(path) && !mentions_file_type(&request, path);
            let in_named_directory =
                path.ancestors().skip(1).any(|directory| request.has_file_name(directory));
            before.0.contains_key(path)
                || path == Path::new(OUTBOX)
                || request.has_file_name(path)
                || is_named_after_request(&request, path, before)
                || (!absent.is_empty() && after.file(path).is_some_and(is_old_content))
                || (!is_helper && (in_named_directory || matches_name_pattern(prompt, path, before)))
        };
        let (mut files, others): (Vec<_>, Vec<_>) = changed.partition(|(path, _)| is_deliverable(path));
        if files.is_empty() && absent.is_empty() && request.has_any_stem(CREATION_STEMS) {
            // The prompt names no file. A script is a deliverable only if the prompt asks for one.
            let requests_script = request.has_any_stem("script|program|app |tool|function");
            files.extend(others.into_iter().filter(|(path, _)| requests_script || !is_script(path)));
        }
        let files = Tree(files.into_iter().map(|(path, entry)| (path.clone(), entry.clone())).collect());
        Self { files, absent, facts: Vec::new() }
    }

    pub fn changes_files(&self) -> bool {
        !self.files.0.is_empty() || !self.absent.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.changes_files() && self.facts.is_empty()
    }

    pub fn apply_to(&self, before: &Tree) -> Tree {
        let mut tree = before.clone();
        self.absent.iter().for_each(|path| drop(tree.0.remove(path)));
        tree.0.extend(self.files.0.clone());
        tree
    }

    /// Returns the patterns that must match nothing at the end: removed paths, extra files in a new directory, and the
    /// outbox if the task sends nothing.
    pub fn list_forbidden(&self, before: &Tree) -> Vec<String> {
        let existing = list_parents(before);
        let is_new = |directory: &&Path| !existing.contains(directory) && !directory.as_os_str().is_empty();
        let roots = self.files.0.keys().filter_map(|path| path.ancestors().skip(1).filter(is_new).last());
        let patterns = BTreeSet::from_iter(roots.map(|root| format!("{}/*", root.display())));
        let sends_nothing = before.file(ResponseIndex::PATH).is_some() && self.files.file(OUTBOX).is_none();
        let absent = self.absent.iter().map(|path| path.display().to_string());
        absent.chain(patterns).chain(sends_nothing.then(|| OUTBOX.into())).collect()
    }

    /// Returns a deliverable that does not parse in the format of its extension.
    pub fn find_malformed(&self) -> Option<&Path> {
        let is_valid = |path: &Path, text: &str| match path.extension().and_then(std::ffi::OsStr::to_str) {
            Some("json") => serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok(),
            Some("toml") => text.parse::<toml::Table>().is_ok(),
            // A file without a comma in its header has another delimiter.
            Some("csv") if text.lines().next().is_some_and(|header| header.contains(',')) => {
                csv::Reader::from_reader(text.as_bytes()).records().all(|row| row.is_ok())
            }
            _ => true,
        };
        let mut texts = self.files.files().filter_map(|(path, bytes)| Some((path, text::decode(bytes)?)));
        texts.find(|(path, text)| !is_valid(path, text)).map(|(path, _)| path)
    }
}

fn list_parents(tree: &Tree) -> HashSet<&Path> {
    tree.0.keys().flat_map(|path| path.ancestors().skip(1)).collect()
}

pub fn is_scratch(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    has_extension(path, SCRATCH_EXTENSIONS)
        || name.ends_with('~')
        || [".DS_Store", "nohup.out"].contains(&&*name)
        || path.iter().any(|part| SCRATCH_DIRECTORIES.iter().any(|directory| part == *directory))
}

/// Returns true if the prompt names the file's extension or its scratch directory, as in "keep a .bak copy".
fn mentions_file_type(request: &SearchText, path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_type =
        request.has_stem(&format!(".{extension}")) || request.has_stem(&format!("{extension} file"));
    (!extension.is_empty() && has_type)
        || path.ancestors().any(|path| is_scratch(path) && request.has_file_name(path))
}

/// Returns true if `path` joins files of its type in a subdirectory, and its name has a word of the prompt that theirs
/// lack, as `routes/teams.py` does for "add a teams endpoint".
fn is_named_after_request(request: &SearchText, path: &Path, before: &Tree) -> bool {
    let is_sibling =
        |other: &&PathBuf| other.parent() == path.parent() && other.extension() == path.extension();
    let siblings = Vec::from_iter(before.0.keys().filter(is_sibling).map(|other| other.to_string_lossy()));
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_new_word = |word: &str| {
        word.len() > 2 && request.has_word(word) && siblings.iter().all(|other| !other.contains(word))
    };
    path.components().count() > 1 && !siblings.is_empty() && stem.split(['_', '-']).any(is_new_word)
}

/// Returns true if `prompt` has a pattern for `path`, such as `<region>.csv`, `part_NN.txt` or "a .json file for each".
fn matches_name_pattern(prompt: &str, path: &Path, before: &Tree) -> bool {
    let Some(extension) = path.extension() else { return false };
    let extension = format!(".{}", extension.to_string_lossy());
    let is_pattern = |word: &str| {
        let Some((stem, _)) = word.rsplit_once(&extension) else { return false };
        let stem = stem.trim_start_matches(['`', '"', '\'', '(']);
        // "The .txt files" refers to the input if the input has any.
        let is_bare = stem.is_empty() || stem.ends_with('*');
        let is_about_input = || before.files().any(|(input, _)| input.extension() == path.extension());
        let has_placeholder = ["<", "{", "[", "NN", "YYYY"].iter().any(|marker| stem.contains(marker));
        (is_bare && !is_about_input()) || has_placeholder
    };
    let splitting_stems = "split|one file|own file|separate file|chunk|a file per|a file for";
    let is_one_of_many = SearchText::new(prompt).has_any_stem(splitting_stems);
    prompt.split_whitespace().any(is_pattern) || (is_one_of_many && prompt.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_tree(files: &str) -> Tree {
        let mut tree = Tree::default();
        for (path, text) in files.split(' ').map(|file| file.split_once('=').unwrap_or((file, file))) {
            tree.add_file(path, text, false);
        }
        tree
    }

    #[test]
    fn deliverables_exclude_scratch_files() {
        for (prompt, before, after, files, absent) in [
            ("Sum a.csv into b.csv.", "a.csv", "a.csv b.csv b2.csv sum.py b.csv.bak", "b.csv", ""),
            ("Tidy the names in in/.", "in/A=1", "in/a=1 rename.sh", "in/a", "in/A"),
            ("Fix the dates.", "a.txt=1", "a.txt=2 a.txt.bak=1 notes.txt", "a.txt", ""),
            ("Fix a.txt, keeping a .bak copy.", "a.txt=1", "a.txt=2 a.txt.bak=1", "a.txt a.txt.bak", ""),
            ("Write <city>.csv and all.txt.", "a", "a all.txt oslo.csv tmp.txt", "all.txt oslo.csv", ""),
            ("Convert the table to JSON.", "a.csv", "a.csv a.json convert.py", "a.json", ""),
            ("List the TODOs of the .py files in a.txt.", "m.py", "m.py a.txt find.py", "a.txt", ""),
            ("Count the *.txt files into n.txt.", "a.txt", "a.txt n.txt list.txt", "n.txt", ""),
            ("Add a teams route.", "app/users.py", "app/users.py app/teams.py teams.py", "app/teams.py", ""),
            ("Delete the .tmp files.", "a.tmp b", "b", "", "a.tmp"),
            ("How many rows are there?", "a.csv", "a.csv rows.txt count.py", "", ""),
        ] {
            let result = TaskResult::from_diff(&build_tree(before), &build_tree(after), prompt);
            let actual_files = Vec::from_iter(result.files.0.keys().map(|path| path.to_string_lossy()));
            let actual_absent = Vec::from_iter(result.absent.iter().map(|path| path.to_string_lossy()));
            assert_eq!([actual_files.join(" "), actual_absent.join(" ")], [files, absent], "{prompt}");
        }
    }
}
