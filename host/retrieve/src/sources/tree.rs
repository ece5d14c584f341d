//! A capability tree: nested YAML categories whose leaves list skills.
//!
//! A category is either a node with `name`, `children` and `skills`, or simply a key.

use std::path::{Path, PathBuf};

use forge_util::{Result, files, limits, yaml};
use serde_yaml::Value;

use super::{SourceError, extract_strings};

const NODE_LISTS: [&str; 3] = ["skills", "children", "categories"];
const NODE_LABELS: [&str; 4] = ["id", "name", "description", "version"];

#[derive(Debug, PartialEq)]
pub(super) struct Leaf {
    pub name: String,
    pub description: String,
    /// The declared location of the skill: a SKILL.md, or its directory.
    pub path: Option<PathBuf>,
    /// Its ancestor categories, then its own tags.
    pub tags: Vec<String>,
}

pub(super) fn read_leaves(tree: &Path) -> Result<Vec<Leaf>> {
    let text = files::read_text(tree, limits::CAPABILITY_TREE_BYTES)?;
    let root = yaml::parse(&text).map_err(|source| SourceError::InvalidTree { path: tree.into(), source })?;
    let base = tree.parent().unwrap_or(tree);
    let mut reader = Reader { base, ancestors: Vec::new(), leaves: Vec::new() };
    reader.visit_category(&root);
    if reader.leaves.is_empty() {
        return Err(SourceError::EmptyTree { path: tree.into() }.into());
    }
    Ok(reader.leaves)
}

struct Reader<'a> {
    base: &'a Path,
    ancestors: Vec<String>,
    leaves: Vec<Leaf>,
}

impl Reader<'_> {
    fn visit_category(&mut self, value: &Value) {
        match value {
            Value::Sequence(items) => items.iter().for_each(|item| self.visit_item(item)),
            Value::Mapping(entries) => {
                let depth = self.ancestors.len();
                self.ancestors.extend(get_name(value).filter(|name| !name.eq_ignore_ascii_case("root")));
                for (key, child) in entries {
                    let key = extract_strings(key).concat();
                    if NODE_LISTS.contains(&key.as_str()) {
                        self.visit_category(child);
                    } else if key != "tags" && (child.is_mapping() || child.is_sequence()) {
                        self.ancestors.push(key);
                        self.visit_category(child);
                        self.ancestors.pop();
                    }
                }
                self.ancestors.truncate(depth);
            }
            _ => {}
        }
    }

    /// `value` is a skill's name, a skill, or a category.
    fn visit_item(&mut self, value: &Value) {
        let is_category = NODE_LISTS.iter().any(|list| value.get(list).is_some())
            || (value.is_mapping() && NODE_LABELS.iter().all(|label| value.get(label).is_none()));
        if is_category || value.is_sequence() {
            return self.visit_category(value);
        }
        let Some(name) = get_name(value).or_else(|| extract_strings(value).pop()) else { return };
        let path = ["skill_path", "path"].iter().find_map(|key| extract_strings(&value[key]).pop());
        self.leaves.push(Leaf {
            name,
            description: extract_strings(&value["description"]).concat(),
            path: path.map(|path| self.base.join(path)),
            tags: self.ancestors.iter().cloned().chain(extract_strings(&value["tags"])).collect(),
        });
    }
}

fn get_name(value: &Value) -> Option<String> {
    let mut scalars = [&value["name"], &value["id"]].into_iter().filter(|value| !value.is_sequence());
    scalars.find_map(|value| extract_strings(value).pop())
}
