//! Reads the indexed parts of one skill.

use std::path::{Path, PathBuf};

use forge_core::documents::ExampleRequests;
use forge_core::skill::{SkillDocument, spec};
use forge_util::{Result, files, limits, text};
use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::{SourceError, extract_strings};

/// Frontmatter keys under which authors say when a skill applies.
const TAG_KEYS: [&str; 5] = ["tags", "keywords", "triggers", "when_to_use", "category"];
/// Four times the specification's limits, which real skills exceed.
const MAX_NAME_BYTES: usize = 4 * spec::MAX_NAME_CHARS;
const MAX_DESCRIPTION_BYTES: usize = 4 * spec::MAX_DESCRIPTION_CHARS;

/// The fields that the index stores for a skill.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredFields {
    pub name: String,
    pub description: String,
    /// Its SKILL.md, or the capability tree that lists it if it has none.
    pub path: PathBuf,
    pub location: Location,
    /// The operating systems that it is limited to.
    pub systems: Vec<String>,
    /// Equal for copies of one skill.
    pub content_hash: u64,
    /// `paraphrases` includes the prompts that the skill passed in its trial.
    pub examples: ExampleRequests,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Location {
    /// The agent can load it. The value is its directory, relative to the skills directory.
    Agent(String),
    /// A file that the agent can only read.
    #[default]
    File,
    /// A capability tree lists it, but it is not on this machine.
    Tree,
}

impl StoredFields {
    pub fn has_examples(&self) -> bool {
        self.examples != ExampleRequests::default()
    }

    /// Returns the texts that state the skill's task: its description and its paraphrases.
    pub fn list_positive_texts(&self) -> impl Iterator<Item = &String> {
        [&self.description].into_iter().chain(&self.examples.paraphrases)
    }

    pub fn directory(&self) -> Option<&Path> {
        self.path.parent().filter(|_| self.location != Location::Tree)
    }

    /// Returns the name and the directory name. Hermes accepts both.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let directory = self.directory().and_then(Path::file_name).and_then(|name| name.to_str());
        [self.name.as_str()].into_iter().chain(directory.filter(|directory| *directory != self.name))
    }
}

pub(crate) struct SkillContent {
    pub fields: StoredFields,
    pub tags: Vec<String>,
    pub body: String,
}

impl SkillContent {
    pub fn new(name: &str, description: &str, body: String, path: &Path) -> Self {
        let truncate =
            |text: &str, max_bytes| text::to_single_line(&text[..text.floor_char_boundary(max_bytes)]);
        let fields = StoredFields {
            name: truncate(name, MAX_NAME_BYTES),
            description: truncate(description, MAX_DESCRIPTION_BYTES),
            path: path.to_owned(),
            content_hash: crate::hash_parts(&[name.as_bytes(), description.as_bytes(), body.as_bytes()]),
            ..StoredFields::default()
        };
        Self { fields, tags: Vec::new(), body }
    }

    /// As in Hermes, `name` defaults to the directory name, and `description` to the first line of prose.
    pub fn read(path: &Path) -> Result<Self> {
        let document = SkillDocument::parse(&files::read_text(path, limits::SKILL_MD_BYTES)?)
            .map_err(|reason| SourceError::InvalidFrontmatter { path: path.into(), reason })?;
        let name = document.field("name").unwrap_or_else(|| directory_name(path));
        let description = document.field("description").or_else(|| find_first_prose(&document.body));
        let description = description.ok_or_else(|| SourceError::EmptySkill { path: path.into() })?;

        let examples = ExampleRequests::from_document(&document);
        let root = Value::Mapping(document.frontmatter);
        let mut skill = Self::new(&name, &description, document.body, path);
        skill.fields.examples = examples;
        skill.fields.systems = extract_strings(&root["platforms"]);
        for section in [&root, &root["metadata"], &root["metadata"]["hermes"]] {
            skill.tags.extend(TAG_KEYS.iter().flat_map(|key| extract_strings(&section[key])));
        }
        Ok(skill)
    }
}

fn find_first_prose(body: &str) -> Option<String> {
    let mut lines = body.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.clone().next();
    lines.find(|line| line.starts_with(char::is_alphanumeric)).or(first).map(str::to_owned)
}

pub(crate) fn directory_name(document: &Path) -> String {
    document.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
}
