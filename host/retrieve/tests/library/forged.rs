//! Retrieval of forged skills: for paraphrases, and not for look-alike requests. `--nocapture` shows the figures.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use forge_core::documents::{ExampleRequests, LoadAs, Standing};
use forge_core::skill::{Skill, SkillDocument};
use forge_retrieve::{Delivery, EmbeddingModel, SkillIndex, preview_draft};
use forge_util::tree::Tree;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::corpus::{self, Query, Score, mean, suite};
use crate::{TestEnvironment, compose, compose_all, list_names};

const BODY: &str = "One command does this whole task. Call the terminal tool with the command below, then report \
                    what it printed.\n\npython3 ${HERMES_SKILL_DIR}/scripts/run.py";

#[derive(Deserialize)]
struct ForgedSkill {
    name: String,
    request: String,
    description: String,
    #[serde(flatten)]
    examples: ExampleRequests,
}

#[derive(Default, Deserialize)]
struct SkillQueries {
    name: String,
    split: String,
    /// The session's request with other values.
    next_request: String,
    rewording: String,
    #[serde(flatten)]
    examples: ExampleRequests,
}

/// Each is a share of the queries of its kind.
#[derive(Debug)]
struct Figures {
    paraphrases_ranked_top_3: f64,
    paraphrases_offered_top_3: f64,
    rewordings_offered_top_3: f64,
    rewordings_inlined: f64,
    next_requests_inlined: f64,
    look_alikes_inlined: f64,
}

fn load_lines<T: DeserializeOwned>(file: &str) -> Vec<T> {
    corpus::lines(&format!("{}/../../fixtures/retrieval/{file}", env!("CARGO_MANIFEST_DIR")))
}

fn load_queries(split: &str) -> Vec<SkillQueries> {
    load_lines::<SkillQueries>("forged-queries.jsonl").into_iter().filter(|set| set.split == split).collect()
}

fn create_skill(name: &str, description: &str, paraphrases: &[&str], look_alikes: &[&str]) -> ForgedSkill {
    let [paraphrases, look_alikes] =
        [paraphrases, look_alikes].map(|list| Vec::from_iter(list.iter().map(|text| text.to_string())));
    let examples = ExampleRequests { paraphrases, look_alikes };
    ForgedSkill { name: name.into(), request: description.into(), description: description.into(), examples }
}

impl ForgedSkill {
    fn build_skill(&self) -> Skill {
        self.examples.attach_to(Skill::new(&self.name, &self.description, BODY, Tree::default()))
    }
}

/// Installs `skills` as proven, each on its `request`.
fn install_proven(env: &mut TestEnvironment, skills: &[ForgedSkill]) -> SkillIndex {
    for skill in skills {
        skill.build_skill().files.write(&env.path(&format!("skills/forged/{}", skill.name))).unwrap();
        env.sources.examples.insert(skill.name.clone(), vec![skill.request.clone()]);
    }
    let mut library = env.library();
    for skill in skills {
        env.set_standing(&mut library, &format!("skills/forged/{}", skill.name), Standing::Proven);
    }
    library
}

fn load_skills(has_examples: bool) -> Vec<ForgedSkill> {
    let mut skills = load_lines::<ForgedSkill>("forged-skills.jsonl");
    skills.iter_mut().filter(|_| !has_examples).for_each(|skill| skill.examples = ExampleRequests::default());
    skills
}

fn install_among_public_skills(has_examples: bool) -> (TestEnvironment, SkillIndex) {
    let mut env = TestEnvironment::new();
    std::fs::remove_dir_all(env.path("skills")).unwrap();
    corpus::install(&corpus::lines("skills.jsonl.gz"), &env.path("skills"));
    let library = install_proven(&mut env, &load_skills(has_examples));
    (env, library)
}

/// Each session has one paraphrase and one next request, and no look-alike.
fn load_session_queries() -> Vec<SkillQueries> {
    let archives = load_skills(true)
        .into_iter()
        .map(|skill| (corpus::directory().join(format!("../sessions/{}.tar.gz", skill.name)), skill.name));
    let read_queries = |(archive, name): (PathBuf, String)| {
        let output = Command::new("tar").arg("-xOf").arg(archive).arg(format!("{name}/meta.json")).output();
        let meta: serde_json::Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
        let [paraphrase, next_request] =
            ["paraphrase", "next_prompt"].map(|key| meta[key].as_str().unwrap().to_owned());
        let examples = ExampleRequests { paraphrases: vec![paraphrase], look_alikes: Vec::new() };
        SkillQueries { name, next_request, examples, ..SkillQueries::default() }
    };
    archives.filter(|(archive, _)| archive.exists()).map(read_queries).collect()
}

fn measure_figures(label: &str, library: &SkillIndex, sets: &[SkillQueries]) -> Figures {
    type Check = fn(&SkillIndex, &str, &str) -> bool;
    let is_ranked: Check = |library, query, name| {
        list_names(&compose_all(library, query)).iter().take(3).any(|other| *other == name)
    };
    let is_offered: Check = |library, query, name| {
        list_names(&compose(library, query)).iter().take(3).any(|other| *other == name)
    };
    let is_inlined: Check = |library, query, name| {
        compose(library, query).skills.iter().any(|pick| pick.inline && pick.name == name)
    };
    let measure = |check: Check, list_queries: fn(&SkillQueries) -> &[String]| {
        mean(
            sets.iter()
                .flat_map(|set| list_queries(set).iter().map(move |query| check(library, query, &set.name))),
        )
    };
    let figures = Figures {
        paraphrases_ranked_top_3: measure(is_ranked, |set| &set.examples.paraphrases),
        paraphrases_offered_top_3: measure(is_offered, |set| &set.examples.paraphrases),
        rewordings_offered_top_3: measure(is_offered, |set| std::slice::from_ref(&set.rewording)),
        rewordings_inlined: measure(is_inlined, |set| std::slice::from_ref(&set.rewording)),
        next_requests_inlined: measure(is_inlined, |set| std::slice::from_ref(&set.next_request)),
        look_alikes_inlined: measure(is_inlined, |set| &set.examples.look_alikes),
    };
    println!("{label}: {figures:.3?}");
    figures
}

#[test]
fn look_alikes_are_not_inlined_with_or_without_examples() {
    for has_examples in [true, false] {
        let mut env = TestEnvironment::new();
        let library = install_proven(&mut env, &load_skills(has_examples));
        let figures = measure_figures(
            &format!("small library, examples {has_examples}"),
            &library,
            &load_queries("development"),
        );
        assert!(figures.look_alikes_inlined <= 0.05 && figures.next_requests_inlined == 1.0, "{figures:?}");
        assert!(figures.rewordings_offered_top_3 == 1.0 && figures.rewordings_inlined >= 0.5, "{figures:?}");
    }
}

#[test]
fn short_request_with_an_unknown_word_is_not_inlined() {
    for look_alikes in [&[][..], &["add an entry to the changelog"]] {
        let mut env = TestEnvironment::new();
        let skill =
            create_skill("bump-version", "Bump the version to 0.13.0.", &["cut a release"], look_alikes);
        let library = install_proven(&mut env, &[skill]);
        let is_inlined = |query| compose(&library, query).skills[0].inline;
        assert_eq!(
            ["please bump the version to v2.1.0", "bump the version of serde"].map(is_inlined),
            [true, false]
        );
    }
}

#[test]
fn look_alike_is_demoted_below_the_skill_that_it_asks_for() {
    let [forward, reverse] = ["Convert YAML to TOML.", "Convert TOML to YAML."];
    let skills = [
        create_skill("yaml-to-toml", forward, &[], &[reverse]),
        create_skill("toml-to-yaml", reverse, &[], &[forward]),
    ];
    let mut env = TestEnvironment::new();
    let bundle = compose_all(&install_proven(&mut env, &skills), "toml to yaml");
    let actual =
        Vec::from_iter(bundle.skills.iter().map(|pick| (pick.name.as_str(), pick.load_as, pick.inline)));
    assert_eq!(actual, [("toml-to-yaml", LoadAs::Must, true), ("yaml-to-toml", LoadAs::Consider, false)]);
}

#[test]
fn look_alike_does_not_apply_to_a_request_without_its_distinct_words() {
    let description = "Categorise a statement CSV by rules and write a budget xlsx.";
    let mut env = TestEnvironment::new();
    let library =
        install_proven(&mut env, &[create_skill("budget", description, &[], &["convert the xlsx to CSV"])]);
    let get_level = |query| compose(&library, query).skills[0].load_as;
    let queries = ["same for statement.csv, into budget.xlsx", "convert budget.xlsx to statement.csv"];
    assert_eq!(queries.map(get_level), [LoadAs::Must, LoadAs::Consider]);
}

#[test]
fn preview_applies_the_examples_of_a_draft() {
    let prompts = ["snapshot the sqlite database", "back up the journal photos"].map(String::from);
    let preview = |paraphrases, look_alikes| {
        let draft =
            create_skill("back-up-journal", "Back up the journal.", paraphrases, look_alikes).build_skill();
        preview_draft(&draft, &TestEnvironment::new().sources, &prompts).unwrap().deliveries
    };
    assert_eq!(preview(&[], &[])[0], Delivery::Missed);
    let actual = preview(&[&prompts[0]], &[&prompts[1]]);
    assert!(actual[0] != Delivery::Missed && actual[1] == Delivery::Listed, "{actual:?}");
}

#[test]
fn examples_round_trip_and_stay_out_of_the_body() {
    let forged = create_skill("a", "A.", &["x: \"y\" ----- # z", "two\nlines", " "], &["---"]);
    let skill = forged.build_skill();
    let text = str::from_utf8(skill.files.file("SKILL.md").unwrap()).unwrap();
    let document = SkillDocument::parse(text).unwrap();
    let expected = create_skill("a", "A.", &["x: \"y\" ----- # z", "two lines"], &["---"]).examples;
    assert_eq!((ExampleRequests::from_document(&document), &*document.body), (expected, BODY));
    assert_eq!(text.matches("---").count(), 2, "{text}");
    assert_eq!(ExampleRequests::default().attach_to(skill), Skill::new("a", "A.", BODY, Tree::default()));
}

/// `minimums` are the shares of held-out paraphrases that must be ranked, and offered, in the top 3.
fn check_among_public_skills(library: &SkillIndex, minimums: [f64; 2]) {
    let sessions = measure_figures("sessions", library, &load_session_queries());
    let figures = measure_figures("held-out", library, &load_queries("held-out"));
    assert!(
        figures.paraphrases_ranked_top_3 >= minimums[0] && figures.paraphrases_offered_top_3 >= minimums[1]
    );
    assert!(figures.look_alikes_inlined <= 0.05 && figures.next_requests_inlined == 1.0);
    assert!(sessions.paraphrases_offered_top_3 >= 0.8 && sessions.next_requests_inlined >= 0.7);
}

#[test]
#[ignore = "reads ../shared"]
fn shared_forged_skills_without_examples_are_not_inlined_for_look_alikes() {
    let (_env, library) = install_among_public_skills(false);
    measure_figures("no examples, sessions", &library, &load_session_queries());
    let figures = measure_figures("no examples, held-out", &library, &load_queries("held-out"));
    assert!(figures.look_alikes_inlined <= 0.05 && figures.next_requests_inlined == 1.0);
}

#[test]
#[ignore = "reads ../shared"]
fn shared_forged_skills_are_found_and_displace_few_others() {
    let (_env, library) = install_among_public_skills(true);
    let queries: Vec<Query> = corpus::lines("queries.jsonl");
    let scores =
        ["long", "short"].map(|name| Score::mean(suite(&queries, name).map(|query| query.score(&library))));
    let rates =
        ["short", "none"].map(|name| mean(suite(&queries, name).map(|query| query.is_answered(&library))));
    println!("public queries: {scores:.3?}, answered {rates:.3?}");
    check_among_public_skills(&library, [0.6, 0.25]);
    assert!(scores[0].hit_at_1 >= 0.84 && scores[1].hit_at_1 >= 0.79 && rates[0] >= 0.95 && rates[1] <= 0.05);
}

#[test]
#[ignore = "reads ../shared, and all-MiniLM-L6-v2 from EMBEDDING_MODEL_DIR"]
fn shared_embedding_model_matches_onnx_runtime_and_finds_loose_paraphrases() {
    let Some(directory) = std::env::var_os("EMBEDDING_MODEL_DIR").map(PathBuf::from) else {
        return eprintln!("SKIPPED: EMBEDDING_MODEL_DIR is not set");
    };
    let (env, mut library) = install_among_public_skills(true);
    let model = EmbeddingModel::load(&directory, env.path("embeddings")).unwrap();
    for (text, expected) in [
        ("Back up journal.db, please!", [-0.04446, 0.00210, -0.06485, 0.04286]),
        ("Résumé → 合并 PDFs 🦀 de-geotagged", [-0.02860, -0.00903, -0.02329, -0.00441]),
    ] {
        let actual = model.embed_text(text).unwrap();
        assert!(actual.iter().zip(expected).all(|(x, y)| (x - y).abs() < 5e-4), "{:?}", &actual[..4]);
    }
    library.embedding_model = Some(Arc::new(model));
    check_among_public_skills(&library, [0.8, 0.6]);
}
