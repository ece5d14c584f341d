//! Measures retrieval on the shared data. Name `quality`, `cut-off`, `speed` or `scale` to run one part alone.

#[path = "../../tests/library/corpus.rs"]
mod corpus;
mod cut_off;
mod quality;
mod speed;
mod synthetic;

use std::path::Path;

use corpus::{Query, Skill};

pub struct Data<'a> {
    pub skills: Vec<Skill>,
    pub queries: Vec<Query>,
    /// Where the skills are installed.
    pub root: &'a Path,
}

fn main() {
    if !corpus::directory().exists() {
        assert!(std::env::var_os("CI").is_none(), "{} is missing", corpus::directory().display());
        return eprintln!("SKIPPED retrieval: {} is missing", corpus::directory().display());
    }
    let parts: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let is_selected = |part: &str| parts.is_empty() || parts.iter().any(|name| name == part);

    let root = tempfile::tempdir().unwrap();
    let (skills, queries) = (corpus::lines("skills.jsonl.gz"), corpus::lines("queries.jsonl"));
    let data = Data { skills, queries, root: root.path() };
    corpus::install(&data.skills, data.root);
    if is_selected("quality") {
        quality::report(&data);
    }
    if is_selected("cut-off") {
        cut_off::report(&data);
    }
    if is_selected("speed") {
        speed::compare_with_scan(&data);
    }
    if is_selected("scale") {
        speed::measure_at_scale(&data);
    }
}
