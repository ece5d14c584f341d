//! A skill directory: SKILL.md and its support files.

use std::path::{Path, PathBuf};

use forge_util::tree::Tree;
use forge_util::{IoContext, Result, files, limits, text};

use crate::skill::{FrontmatterError, SkillDocument, tap};

/// Hermes replaces this with the skill's directory when it shows the body.
pub const SKILL_DIR_VARIABLE: &str = "${HERMES_SKILL_DIR}";

forge_util::define_error! {
    enum LoadError {
        #[error("{path}: {source}")]
        InvalidFrontmatter { path: PathBuf, source: FrontmatterError } => Input("Fix the lines between the `---` marks."),
        #[error("{directory} has no SKILL.md")]
        MissingDocument { directory: PathBuf } => Input("Run this in a skill's directory, or name that directory."),
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Skill {
    /// Always valid as a single path component.
    pub name: String,
    pub description: String,
    pub body: String,
    /// The files that an agent may read: all except `evals/`, version control and caches.
    pub files: Tree,
}

impl Skill {
    /// Creates a skill and renders its SKILL.md. `files` holds its scripts.
    pub fn new(name: &str, description: &str, body: &str, mut files: Tree) -> Self {
        let document = tap::add_file_references(&SkillDocument::render(name, description, body), &files);
        files.add_file("SKILL.md", document, false);
        let description = text::to_single_line(description);
        Self { name: name.into(), description, body: body.trim().into(), files }
    }

    /// Loads the skill in `directory`, excluding the relative paths in `hidden`.
    pub fn load(directory: &Path, hidden: &[PathBuf]) -> Result<Self> {
        let path = Self::find_document(directory)?;
        let contents = files::read_text(&path, limits::SKILL_MD_BYTES)?;
        let invalid = |source| LoadError::InvalidFrontmatter { path: path.clone(), source };
        let document: SkillDocument = contents.parse().map_err(invalid)?;
        let is_included = |path: &Path| is_visible(path) && !hidden.iter().any(|hidden| path == hidden);
        let mut files = Tree::read(directory, limits::SKILL_BYTES, is_included)?;
        // SKILL.md may be a symbolic link, or differ in letter case.
        files.0.remove(Path::new(path.file_name().unwrap_or_default()));
        files.add_file("SKILL.md", files::read(&path, limits::SKILL_MD_BYTES)?, false);

        let directory = directory.canonicalize().reading(directory)?;
        let directory_name = directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut names = document.field("name").into_iter().chain([directory_name]).map(sanitize_name);
        let name = names.find(|name| !name.is_empty()).unwrap_or_else(|| "skill".into());
        let description = document.field("description").unwrap_or_default();
        Ok(Self { name, description, body: document.body, files })
    }

    /// Returns the path of SKILL.md in `directory`, matched case-insensitively.
    pub fn find_document(directory: &Path) -> Result<PathBuf> {
        let entries = directory.read_dir().reading(directory)?.flatten();
        let candidates = entries.filter(|entry| entry.file_name().eq_ignore_ascii_case("SKILL.md"));
        let path = candidates.map(|entry| entry.path()).min();
        path.ok_or_else(|| LoadError::MissingDocument { directory: directory.into() }.into())
    }

    pub fn hash(&self) -> crate::SkillHash {
        crate::SkillHash::new(self.files.hash())
    }

    /// The skill's path in the sandbox during a replay.
    pub fn mount_point(&self) -> String {
        format!("/skills/{}", self.name)
    }
}

fn is_visible(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    !path.as_os_str().eq_ignore_ascii_case("evals") && name != ".git" && name != "__pycache__"
}

/// Converts `name` into the directory name that identifies a skill in the store.
pub fn sanitize_name(name: String) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_'));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    joined.trim_matches(['.', '-']).chars().take(crate::skill::spec::MAX_NAME_CHARS).collect()
}
