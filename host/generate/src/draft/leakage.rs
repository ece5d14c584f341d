//! Detects skills that quote a case's files, or hold a name that exists only in a trial.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use forge_core::documents::{DERIVATION_FILE, RECORDINGS_DIRECTORY};
use forge_core::skill::Skill;
use forge_core::skill::lint::{LintProblem, Screen};
use forge_eval::task::Case;
use forge_sandbox::WORKSPACE;
use forge_sandbox::recorded::OUTBOX;
use forge_trace::PLACEHOLDER;
use forge_util::tree::Tree;
use forge_util::{limits, text};

/// Shorter contents could occur in a skill by chance.
const MIN_QUOTED_BYTES: usize = 16;

/// Returns a redaction placeholder in `text`, or a name that only a trial has. The user's `request` may have the same name.
pub fn find_internal_name(text: &str, request: &str) -> Option<&'static str> {
    let is_word_character = |c: char| c.is_alphanumeric() || c == '_';
    // `self.recorded` and `/srv/workspace` are not ours.
    let has_name =
        |name: &&str| text.match_indices(*name).any(|(start, _)| !text[..start].ends_with(is_word_character));
    let names = [RECORDINGS_DIRECTORY, OUTBOX, DERIVATION_FILE, "checks.json", WORKSPACE];
    let placeholder = text.contains(PLACEHOLDER).then_some(PLACEHOLDER);
    placeholder.or(names.into_iter().filter(has_name).find(|name| !request.contains(name)))
}

/// Reports each file of `skill` in which [`find_internal_name`] finds something.
pub fn list_internal_names(skill: &Skill, request: &str) -> Vec<String> {
    let describe = |(path, bytes): (&Path, &[u8])| {
        Some(match find_internal_name(&String::from_utf8_lossy(bytes), request)? {
            PLACEHOLDER => format!(
                "{} holds {PLACEHOLDER}] in place of a secret, which must come from an environment variable",
                path.display()
            ),
            name => format!("{} refers to {name}, which exists only in a trial", path.display()),
        })
    };
    skill.files.files().filter_map(describe).collect()
}

/// Reports a skill that contains a development case's expected result instead of computing it.
pub fn find_leaked_answer(skill: &Skill, development: &[Case]) -> Option<LintProblem> {
    let contents: String = skill.files.files().map(|(_, bytes)| String::from_utf8_lossy(bytes)).collect();
    let cases: Vec<&Case> = development.iter().collect();
    let leaked =
        find_quoted_cases(&contents, &cases, false).into_iter().next().filter(|_| development.len() > 1)?;
    let message = format!("it holds the expected result of case {leaked} instead of working it out");
    Some(LintProblem { screen: Screen::LeakedAnswer, message })
}

/// Returns the names of the cases of which `text` quotes a whole expected file or, with `check_inputs`, an input file.
/// Files that several cases share, such as a fixed error message, are ignored.
pub fn find_quoted_cases(text: &str, cases: &[&Case], check_inputs: bool) -> Vec<String> {
    let strip_whitespace = |text: &str| text.replace("\\n", "").split_whitespace().collect::<String>();
    let mut owners = HashMap::<String, Vec<&str>>::new();
    for case in cases {
        for directory in [&case.expected].into_iter().chain(check_inputs.then_some(&case.input)) {
            let get_size = |path: &Path| directory.join(path).symlink_metadata().map(|entry| entry.len());
            let is_small = |path: &Path| get_size(path).is_ok_and(|size| size <= 64 * limits::KIB);
            let tree = Tree::read(directory, limits::SNAPSHOT_BYTES, is_small).unwrap_or_default();
            for contents in tree.files().filter_map(|(_, bytes)| text::decode(bytes)) {
                owners.entry(strip_whitespace(&contents)).or_default().push(&case.name);
            }
        }
    }
    let text = strip_whitespace(text);
    // A file that is a prefix of another, such as a header, counts as shared.
    let is_prefix =
        |contents: &str| owners.keys().any(|other| other != contents && other.starts_with(contents));
    let quoted = owners.iter().filter(|(contents, cases)| {
        let is_specific = cases.iter().all(|case| *case == cases[0]) && contents.len() >= MIN_QUOTED_BYTES;
        is_specific && text.contains(*contents) && !is_prefix(contents)
    });
    BTreeSet::from_iter(quoted.map(|(_, cases)| cases[0].to_owned())).into_iter().collect()
}
