//! Hermes installs from a tap only SKILL.md and the support files that it references.

use std::path::Path;

use forge_util::tree::Tree;

const SUPPORT_DIRECTORIES: [&str; 5] = ["references", "templates", "scripts", "assets", "examples"];

/// Returns true if Hermes fetches `path` when SKILL.md references it.
pub fn is_installable(path: &Path) -> bool {
    let is_plain = |text: &str| !text.contains(|c: char| c.is_whitespace() || "`\"'<>)?#%\\".contains(c));
    SUPPORT_DIRECTORIES.iter().any(|directory| path.starts_with(directory))
        && path.to_str().is_some_and(is_plain)
}

/// Adds a frontmatter comment to `document` that lists the unreferenced support files, so that Hermes fetches them.
/// Hermes does not count `${HERMES_SKILL_DIR}/scripts/run.py` as a reference. The body is unchanged.
pub fn add_file_references(document: &str, files: &Tree) -> String {
    let words = document.split(|c: char| c.is_whitespace() || "`\"')".contains(c));
    let words = words.flat_map(|word| word.split("]("));
    let referenced: Vec<_> = words.map(|word| word.trim_end_matches(['.', ',', ';', ':'])).collect();
    let installable =
        files.files().filter(|(path, _)| is_installable(path)).filter_map(|(path, _)| path.to_str());
    let unreferenced: Vec<_> = installable.filter(|path| !referenced.contains(path)).collect();
    match document.trim_start().split_once('\n') {
        Some((fence, rest)) if fence.trim_end() == "---" && !unreferenced.is_empty() => {
            format!("---\n# Files: {}\n{rest}", unreferenced.join(" "))
        }
        _ => document.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unreferenced_support_files_are_listed() {
        let mut files = Tree::default();
        for path in ["SKILL.md", "scripts/run.py", "references/a.md", "assets/b.txt", "notes/c.md"] {
            files.add_file(path, "", false);
        }
        let rest =
            "name: a\n---\nRun ${HERMES_SKILL_DIR}/scripts/run.py. See [a](references/a.md), assets/b.txt.";
        let referenced = add_file_references(&format!("---\n{rest}"), &files);
        assert_eq!(referenced, format!("---\n# Files: scripts/run.py\n{rest}"));
        assert_eq!(add_file_references(&format!("\n--- \n{rest}"), &files), referenced);
        assert_eq!(add_file_references(&referenced, &files), referenced);
    }
}
