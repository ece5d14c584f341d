//! The results of retrieval, and of adding skills from other sources.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::Standing;
use crate::skill::{Skill, SkillDocument};

/// Requests that show when a skill applies. They are stored in the `metadata` of its SKILL.md, so that they
/// are copied with it and are not part of an inline block.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExampleRequests {
    /// Requests for the skill's task.
    pub paraphrases: Vec<String>,
    /// Requests that resemble its task, and that the skill must not be used for.
    pub look_alikes: Vec<String>,
}

impl ExampleRequests {
    /// The maximum length of each list.
    const MAX_COUNT: usize = 24;
    const MAX_REQUEST_BYTES: usize = 600;
    const KEYS: [&str; 2] = ["paraphrases", "look_alikes"];

    /// Accepts a string with one request on each line, or a list of strings.
    pub fn from_document(document: &SkillDocument) -> Self {
        let [paraphrases, look_alikes] = Self::KEYS.map(|key| {
            let Some(value) = document.frontmatter.get("metadata").map(|metadata| &metadata[key]) else {
                return Vec::new();
            };
            let items = value.as_sequence().into_iter().flatten().filter_map(|item| item.as_str());
            Self::normalize_requests(items.chain(value.as_str().unwrap_or_default().lines()))
        });
        Self { paraphrases, look_alikes }
    }

    /// Renders SKILL.md as [`Skill::new`] does, with these requests as its only `metadata`.
    pub fn attach_to(&self, skill: Skill) -> Skill {
        let mut skill = Skill::new(&skill.name, &skill.description, &skill.body, skill.files);
        let mut entries = String::new();
        for (key, requests) in Self::KEYS.into_iter().zip([&self.paraphrases, &self.look_alikes]) {
            let lines = Self::normalize_requests(requests.iter().map(String::as_str)).join("\n");
            // The specification allows only string values, and its validator ends the frontmatter at any `---`.
            let scalar = serde_json::Value::from(lines.as_str()).to_string();
            if !lines.is_empty() {
                entries += &format!("  {key}: {}\n", scalar.replace("--", r"-\x2d"));
            }
        }
        if !entries.is_empty() {
            let document = String::from_utf8_lossy(skill.files.file("SKILL.md").unwrap_or_default());
            let document = document.replacen("\n---\n", &format!("\nmetadata:\n{entries}---\n"), 1);
            skill.files.add_file("SKILL.md", document, false);
        }
        skill
    }

    fn normalize_requests<'a>(requests: impl Iterator<Item = &'a str>) -> Vec<String> {
        let prefixes = requests.map(|text| &text[..text.floor_char_boundary(Self::MAX_REQUEST_BYTES)]);
        let lines = prefixes.map(forge_util::text::to_single_line).filter(|line| !line.is_empty());
        lines.take(Self::MAX_COUNT).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LoadAs {
    Must,
    Should,
    Consider,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    High,
    Medium,
    Low,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct SelectedSkill {
    pub name: String,
    /// Its SKILL.md, or the capability tree that lists it if it is not installed.
    pub path: PathBuf,
    pub load_as: LoadAs,
    pub confidence: Confidence,
    pub reason: String,
    pub description: String,
    pub standing: Standing,
    /// The block contains its body, so the agent need not load it.
    pub inline: bool,
    /// Comparable only within one bundle.
    pub score: f32,
    /// The value that is compared with the cut-off.
    pub relevance: f32,
    #[serde(skip)]
    pub access: AccessMethod,
    /// The files whose hash matched the evidence, if that evidence covers the request.
    #[serde(skip)]
    pub proven_skill: Option<Skill>,
}

/// How the agent loads a skill.
#[derive(Debug, Clone, PartialEq)]
pub enum AccessMethod {
    ByName,
    /// Hermes rejects a name that two skills share, but accepts the directory.
    ByDirectory(String),
    ByPath,
    NotInstalled,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct SkillBundle {
    pub skills: Vec<SelectedSkill>,
    /// The text to add to the agent's turn. Empty if there is nothing to offer.
    pub block: String,
    /// An estimate of the block's size.
    pub tokens: usize,
}

/// `sources.json`: the directories and trees that were named to `rebuild`.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedSources {
    pub version: u32,
    #[serde(rename = "folders")]
    pub directories: Vec<PathBuf>,
    pub trees: Vec<PathBuf>,
}

/// A file or directory that is excluded from the index.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceProblem {
    pub path: String,
    /// The error message, which includes `path`.
    pub cause: String,
}

impl SourceProblem {
    pub fn new(path: &Path, error: forge_util::Error) -> Self {
        Self { path: path.to_string_lossy().into_owned(), cause: error.to_string() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct AddResult {
    pub name: String,
    #[serde(flatten)]
    pub status: AddStatus,
}

/// The result of adding one skill. With `exists`, the installed skill of that name is unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum AddStatus {
    Added { path: PathBuf, standing: Standing },
    Exists,
    Refused { reason: String },
}
