//! Tests of retrieval on real directories and a real index.

mod bundles;
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod corpus;
mod forged;
mod freshness;
mod history;
mod preview;
mod quality;
mod sources;

use std::fs;
use std::path::{Path, PathBuf};

use forge_core::documents::{SkillBundle, Standing};
use forge_core::skill::{Skill, SkillDocument};
use forge_retrieve::{BundleRequest, IndexChanges, SkillIndex, SkillSources, VersionStanding};
use serde::Deserialize;
use tempfile::TempDir;

#[derive(Deserialize)]
struct Fixture {
    skills: Vec<FixtureSkill>,
    small_talk: Vec<String>,
}

#[derive(Deserialize)]
struct FixtureSkill {
    name: String,
    description: String,
    body: String,
    requests: Vec<String>,
}

fn load_fixture() -> Fixture {
    serde_json::from_str(include_str!("../../../../fixtures/retrieval/small-library.json")).unwrap()
}

/// A temporary directory whose `skills` holds the fixture's skills.
struct TestEnvironment {
    directory: TempDir,
    sources: SkillSources,
}

impl TestEnvironment {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let env = Self { sources: SkillSources::from_directory(directory.path().join("skills")), directory };
        for skill in load_fixture().skills {
            env.add(&format!("skills/{}", skill.name), &skill.description, &skill.body);
        }
        env
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), bytes).unwrap();
    }

    fn add(&self, directory: &str, description: &str, body: &str) {
        let name = Path::new(directory).file_name().unwrap().to_str().unwrap();
        self.write(&format!("{directory}/SKILL.md"), SkillDocument::render(name, description, body));
    }

    fn open(&self) -> (SkillIndex, IndexChanges) {
        SkillIndex::open(&self.path("index"), &self.sources).unwrap()
    }

    fn library(&self) -> SkillIndex {
        self.open().0
    }

    /// Sets the standing of the skill's current version.
    fn set_standing(&self, library: &mut SkillIndex, directory: &str, standing: Standing) {
        let skill = Skill::load(&self.path(directory), &[]).unwrap();
        let version = VersionStanding { hash: skill.hash(), standing };
        library.history.standings.insert(skill.name, vec![version]);
    }
}

fn compose(library: &SkillIndex, query: &str) -> SkillBundle {
    library.compose_bundle(&BundleRequest::new(query)).unwrap()
}

fn list_names(bundle: &SkillBundle) -> Vec<&str> {
    bundle.skills.iter().map(|pick| pick.name.as_str()).collect()
}

fn compose_all(library: &SkillIndex, query: &str) -> SkillBundle {
    library.compose_bundle(&BundleRequest { all: true, ..BundleRequest::new(query) }).unwrap()
}
