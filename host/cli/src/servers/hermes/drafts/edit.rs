//! `skill_manage` calls, as pure functions of a skill's files.

use std::path::{Component, Path};

use forge_core::skill::{Skill, SkillDocument, sanitize_name};
use forge_eval::trial::tools::patch::Change;
use forge_util::text;
use forge_util::tree::{Entry, Tree};
use serde_json::{Value, json};

const SKILL_MD: &str = "SKILL.md";
/// The subdirectories in which Hermes allows a skill's files.
const SUBDIRECTORIES: [&str; 4] = ["references", "templates", "scripts", "assets"];

/// Returns the skill after the call. The error is the tool's error text for the model.
pub fn apply_call(current: Option<&Skill>, args: &Value) -> Result<Skill, String> {
    let arg = |key: &str| args[key].as_str().ok_or_else(|| format!("`{key}` is required"));
    let (action, name) = (arg("action")?, arg("name")?);
    let mut files = match (action, current) {
        ("create", _) => Tree::default(),
        (_, Some(skill)) => skill.files.clone(),
        (_, None) => return Err(format!("there is no skill named {name}; create it first")),
    };
    let mut write = |path: &Path, content: &str| {
        let is_executable = matches!(files.0.get(path), Some(Entry::File { executable: true, .. }));
        if files.has_path_conflict(path) {
            return Err(format!("{} clashes with another file of the skill", path.display()));
        }
        files.add_file(path, content, is_executable);
        Ok(())
    };
    match action {
        "create" | "edit" => write(Path::new(SKILL_MD), arg("content")?)?,
        "write_file" => write(validate_path(arg("file_path")?)?, arg("file_content")?)?,
        "patch" => {
            let path = arg("file_path").ok().filter(|path| !path.is_empty());
            let path = validate_path(path.unwrap_or(SKILL_MD))?;
            let source = current.and_then(|skill| text::decode(skill.files.file(path)?));
            let source = source.ok_or_else(|| format!("the skill has no text file {}", path.display()))?;
            let (old, new) = (arg("old_string")?.into(), arg("new_string")?.into());
            let change = Change::Replace { old, new, replace_all: args["replace_all"] == true };
            write(path, &change.apply(&source)?.unwrap_or_default())?;
        }
        "remove_file" => {
            let path = validate_path(arg("file_path")?)?;
            files.0.remove(path).ok_or_else(|| format!("the skill has no file {}", path.display()))?;
        }
        _ => return Err(format!("`{action}` is not an action of skill_manage")),
    }
    let expected_name = current.filter(|_| action != "create").map_or(name, |skill| &skill.name);
    parse_skill(files, expected_name)
}

fn parse_skill(files: Tree, name: &str) -> Result<Skill, String> {
    let source = files.file(SKILL_MD).and_then(text::decode).ok_or("a skill needs its SKILL.md")?;
    let document = SkillDocument::parse(&source).map_err(|error| format!("SKILL.md: {error}"))?;
    if document.field("name").map(sanitize_name).as_deref() != Some(name) {
        return Err(format!("the frontmatter must say `name: {name}`, in letters, digits and hyphens"));
    }
    let description = document.field("description").ok_or("the frontmatter needs a `description`")?;
    if document.body.is_empty() {
        return Err("SKILL.md needs instructions after its frontmatter".into());
    }
    Ok(Skill { name: name.into(), description, body: document.body, files })
}

fn validate_path(text: &str) -> Result<&Path, String> {
    let path = Path::new(text);
    let is_relative = path.components().all(|part| matches!(part, Component::Normal(_)))
        && !text.contains('\0')
        && !path.iter().any(|part| part == ".git" || part == "__pycache__");
    match path.iter().count() {
        2.. if is_relative && SUBDIRECTORIES.iter().any(|directory| path.starts_with(directory)) => Ok(path),
        1 | 2 if is_relative && path.ends_with(SKILL_MD) => Ok(Path::new(SKILL_MD)),
        _ => Err(format!("`file_path` must lie under one of {}", SUBDIRECTORIES.join(", "))),
    }
}

/// Returns the `skill_manage` calls that transform `from` into `to`.
pub fn diff_as_calls(name: &str, from: &Skill, to: &Skill) -> Vec<Value> {
    let changed = to.files.files().filter(|(path, bytes)| from.files.file(path) != Some(*bytes));
    let writes = changed.map(|(path, bytes)| match String::from_utf8_lossy(bytes) {
        content if path == Path::new(SKILL_MD) => json!({"action": "edit", "name": name, "content": content}),
        content => json!({"action": "write_file", "name": name, "file_path": path, "file_content": content}),
    });
    let removed = from.files.files().filter(|(path, _)| to.files.file(path).is_none());
    let removals = removed.map(|(path, _)| json!({"action": "remove_file", "name": name, "file_path": path}));
    writes.chain(removals).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_skill() -> Skill {
        let content = "---\nname: sums\ndescription: Adds.\n---\nUse awk.\n";
        apply_call(None, &json!({"action": "create", "name": "sums", "content": content})).unwrap()
    }

    #[test]
    fn a_diff_transforms_one_version_into_the_other() {
        let apply_to_skill = |skill: Skill, call: &Value| apply_call(Some(&skill), call).unwrap();
        let calls = [
            json!({"action": "patch", "name": "sums", "old_string": "awk", "new_string": "bc"}),
            json!({"action": "write_file", "name": "sums", "file_path": "scripts/a.sh", "file_content": "ls"}),
        ];
        let (first, second) = (create_skill(), calls.iter().fold(create_skill(), apply_to_skill));
        assert_eq!(second.body, "Use bc.");
        assert_eq!(diff_as_calls("sums", &first, &second).iter().fold(first.clone(), apply_to_skill), second);
        assert_eq!(diff_as_calls("sums", &second, &first).iter().fold(second, apply_to_skill), first);
    }

    #[test]
    fn names_and_paths_cannot_escape_the_skill_directory() {
        for path in ["../x", "/etc/x", "scripts/../../x", "scripts", "x.sh"] {
            let call = json!({"action": "write_file", "name": "sums", "file_path": path, "file_content": ""});
            let error = apply_call(Some(&create_skill()), &call).unwrap_err();
            assert!(error.contains("must lie under"), "{path}");
        }
        let content = "---\nname: ../x\ndescription: Adds.\n---\nUse awk.\n";
        assert!(apply_call(None, &json!({"action": "create", "name": "../x", "content": content})).is_err());
    }
}
