//! The public skills and labelled queries in `../shared/data/retrieval`, for the quality floor and the benchmark.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use forge_core::documents::SkillBundle;
use forge_retrieve::{BundleRequest, SkillIndex, SkillSources, Weights};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
pub struct Skill {
    pub id: String,
    pub skill_md: String,
}

#[derive(Clone, Deserialize)]
pub struct Query {
    pub suite: String,
    pub query: String,
    pub gold: Vec<String>,
    pub source: String,
}

pub fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/retrieval")
}

pub fn lines<T: DeserializeOwned>(file: &str) -> Vec<T> {
    // With `-f`, gzip passes a plain file through.
    let output = Command::new("gzip").arg("-dcf").arg(directory().join(file)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

pub fn install<'a>(skills: impl IntoIterator<Item = &'a Skill>, root: &Path) {
    for skill in skills {
        fs::create_dir_all(root.join(&skill.id)).unwrap();
        fs::write(root.join(&skill.id).join("SKILL.md"), &skill.skill_md).unwrap();
    }
}

pub fn build_library<'a>(skills: impl IntoIterator<Item = &'a Skill>) -> SkillIndex {
    let directory = tempfile::tempdir().unwrap();
    install(skills, directory.path());
    index_directory(directory.path())
}

pub fn index_directory(root: &Path) -> SkillIndex {
    SkillIndex::in_memory(&SkillSources::from_directory(root), Weights::default()).unwrap()
}

/// Returns the answer rates of short queries whose skill is in the library, of small talk, and of short
/// queries whose skill is absent, over one library for each of `partitions`.
pub fn measure_answer_rates(partitions: &[Vec<&Skill>], queries: &[Query]) -> [f64; 3] {
    let [mut present, mut small_talk, mut absent]: [Vec<bool>; 3] = Default::default();
    for skills in partitions {
        let library = build_library(skills.iter().copied());
        for query in suite(queries, "short") {
            let is_present = skills.iter().any(|skill| query.gold.contains(&skill.id));
            let results = if is_present { &mut present } else { &mut absent };
            results.push(query.is_answered(&library));
        }
        small_talk.extend(suite(queries, "none").map(|query| query.is_answered(&library)));
    }
    [present, small_talk, absent].map(mean)
}

impl Query {
    pub fn is_served_by(&self, skill_md: &Path) -> bool {
        self.gold.iter().any(|id| skill_md.parent().is_some_and(|directory| directory.ends_with(id)))
    }

    pub fn compose(&self, library: &SkillIndex) -> SkillBundle {
        library.compose_bundle(&BundleRequest::new(&self.query)).unwrap()
    }

    pub fn is_answered(&self, library: &SkillIndex) -> bool {
        !self.compose(library).skills.is_empty()
    }

    pub fn score(&self, library: &SkillIndex) -> Score {
        let request = BundleRequest { all: true, limit: 10, ..BundleRequest::new(&self.query) };
        let picks = library.compose_bundle(&request).unwrap().skills;
        let relevant: Vec<_> = picks.iter().map(|pick| self.is_served_by(&pick.path)).collect();
        let first = relevant.iter().position(|&relevant| relevant);
        let recall_at_10 = relevant.iter().copied().map(f64::from).sum::<f64>() / self.gold.len() as f64;
        let reciprocal_rank = first.map_or(0.0, |index| 1.0 / (index + 1) as f64);
        Score { hit_at_1: f64::from(first == Some(0)), recall_at_10, reciprocal_rank }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Score {
    pub hit_at_1: f64,
    pub recall_at_10: f64,
    pub reciprocal_rank: f64,
}

impl Score {
    pub fn mean(scores: impl IntoIterator<Item = Self>) -> Self {
        let scores: Vec<_> = scores.into_iter().collect();
        Self {
            hit_at_1: mean(scores.iter().map(|score| score.hit_at_1)),
            recall_at_10: mean(scores.iter().map(|score| score.recall_at_10)),
            reciprocal_rank: mean(scores.iter().map(|score| score.reciprocal_rank)),
        }
    }
}

pub fn mean(values: impl IntoIterator<Item = impl Into<f64>>) -> f64 {
    let values: Vec<f64> = values.into_iter().map(Into::into).collect();
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn suite<'a>(queries: &'a [Query], name: &'a str) -> impl Iterator<Item = &'a Query> {
    queries.iter().filter(move |query| query.suite == name)
}
