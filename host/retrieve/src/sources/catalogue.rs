//! Lists the contents of the index: first from file metadata, to detect changes, then in full.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use forge_core::skill::Skill;
use forge_util::Result;

use super::content::{Location, SkillContent, directory_name};
use super::tree::{self, Leaf};
use super::walk::{self, SkillFile};
use super::{SkillSources, SourceProblem};

/// The state of the sources, from file metadata alone.
pub(crate) struct SourceFingerprint<'a> {
    pub sources: &'a SkillSources,
    files: Vec<SkillFile>,
    problems: Vec<SourceProblem>,
}

/// The expected contents of the index.
#[derive(Default)]
pub(crate) struct Catalogue {
    pub items: Vec<CatalogueItem>,
    pub problems: Vec<SourceProblem>,
    /// Files that trees refer to, which the directory walk does not find.
    pub watched: Vec<PathBuf>,
    /// Computed before any file is read, so that the next check detects a change during indexing.
    pub fingerprint: u64,
    /// The categories of each skill that a tree lists, keyed by its directory name.
    categories: BTreeMap<String, Vec<String>>,
    examples: BTreeMap<String, Vec<String>>,
}

/// One skill, not yet read.
pub(crate) struct CatalogueItem {
    /// Changes whenever its entry in the index must.
    pub version: u64,
    pub path: PathBuf,
    location: Location,
    /// For a skill that exists only in a tree.
    leaf: Option<Leaf>,
}

impl<'a> SourceFingerprint<'a> {
    pub fn new(sources: &'a SkillSources) -> Self {
        let roots = [&sources.agent_directories[..], &sources.other_directories].concat();
        let (files, problems) = walk::find_skill_files(&roots, None);
        Self { sources, files, problems }
    }

    /// Changes when any source does.
    pub fn compute_hash(&self, watched: &[PathBuf]) -> u64 {
        let files = self.files.iter().map(|file| file.stamp);
        let others = self.sources.trees.iter().chain(watched).map(|path| read_stamp(path));
        let settings = crate::hash_parts(&[format!("{:?} {:?}", self.sources, self.problems).as_bytes()]);
        files.chain(others).fold(settings, u64::wrapping_add)
    }

    pub fn into_catalogue(self) -> Catalogue {
        let (problems, examples) = (self.problems.clone(), self.sources.examples.clone());
        let fingerprint = self.compute_hash(&[]);
        let mut catalogue = Catalogue { problems, fingerprint, examples, ..Catalogue::default() };
        for SkillFile { path, root, stamp } in self.files {
            let root = self.sources.agent_directories.get(root);
            let relative = root.and_then(|root| path.strip_prefix(root).ok());
            // Hermes reads no other spelling of the file's name.
            let directory = relative.filter(|relative| relative.ends_with("SKILL.md")).and_then(Path::parent);
            let directory = directory.map(|path| path.to_string_lossy().into_owned());
            let location = directory.map_or(Location::File, Location::Agent);
            catalogue.items.push(CatalogueItem { version: stamp, path, location, leaf: None });
        }
        if !self.sources.trees.is_empty() {
            catalogue.add_trees(&self.sources.trees);
        }
        for item in &mut catalogue.items {
            let name = item.directory_name();
            let extra = (&item.location, catalogue.categories.get(&name), catalogue.examples.get(&name));
            item.version = crate::hash_parts(&[&item.version.to_le_bytes(), format!("{extra:?}").as_bytes()]);
        }
        catalogue
    }
}

impl Catalogue {
    fn add_trees(&mut self, trees: &[PathBuf]) {
        // Maps each skill's name and directory name to its directory name.
        let mut aliases: BTreeMap<String, String> = BTreeMap::new();
        for item in &self.items {
            let name = SkillContent::read(&item.path).map(|skill| skill.fields.name);
            let names = name.into_iter().chain([item.directory_name()]);
            aliases.extend(names.map(|name| (name, item.directory_name())));
        }
        for tree in trees {
            let leaves = tree::read_leaves(tree).unwrap_or_else(|error| {
                self.problems.push(SourceProblem::new(tree, error));
                Vec::new()
            });
            for mut leaf in leaves {
                let tags = std::mem::take(&mut leaf.tags);
                let key = aliases.entry(leaf.name.clone()).or_insert_with(|| self.add_leaf(tree, leaf));
                self.categories.entry(key.clone()).or_default().extend(tags);
            }
        }
    }

    /// Adds a skill that is in no source directory, and returns its key in `categories`.
    fn add_leaf(&mut self, tree: &Path, leaf: Leaf) -> String {
        let file = leaf.path.clone().map(|path| Skill::find_document(&path).unwrap_or(path));
        let declared = file.filter(|path| path.to_str().is_some());
        let stamp = declared.as_deref().map_or(0, read_stamp);
        self.fingerprint = self.fingerprint.wrapping_add(stamp);
        self.watched.extend(declared.clone());
        let is_skill_file = |path: &PathBuf| {
            path.is_file() && path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
        };
        let item = match declared.filter(is_skill_file) {
            Some(path) => CatalogueItem { version: stamp, path, location: Location::File, leaf: None },
            None => {
                let version = crate::hash_parts(&[format!("{tree:?} {leaf:?}").as_bytes()]);
                CatalogueItem { version, path: tree.to_owned(), location: Location::Tree, leaf: Some(leaf) }
            }
        };
        let directory_name = item.directory_name();
        self.items.push(item);
        directory_name
    }

    pub fn read(&self, item: &CatalogueItem) -> Result<SkillContent> {
        let mut skill = match &item.leaf {
            Some(leaf) => SkillContent::new(&leaf.name, &leaf.description, String::new(), &item.path),
            None => SkillContent::read(&item.path)?,
        };
        let name = item.directory_name();
        skill.fields.location = item.location.clone();
        skill.tags.extend(self.categories.get(&name).into_iter().flatten().cloned());
        let paraphrases = &mut skill.fields.examples.paraphrases;
        let prompts = self.examples.get(&name).into_iter().flatten();
        paraphrases.extend(Vec::from_iter(prompts.filter(|prompt| !paraphrases.contains(prompt)).cloned()));
        Ok(skill)
    }
}

impl CatalogueItem {
    fn directory_name(&self) -> String {
        self.leaf.as_ref().map_or_else(|| directory_name(&self.path), |leaf| leaf.name.clone())
    }
}

/// Returns 0 for a missing file.
fn read_stamp(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| walk::compute_stamp(path, &file))
}
