//! Verdicts and usage.

use std::fs;

use forge_core::documents::{SkillUsage, Standing, TurnOutcome, UsageEvent};
use forge_retrieve::BundleRequest;
use forge_retrieve::usage::UsageLog;

use crate::{TestEnvironment, compose, compose_all, list_names};

fn create_tied_skills() -> TestEnvironment {
    let env = TestEnvironment::new();
    env.add("skills/alpha", "Predict tides for a harbour.", "Ask the moon.");
    env.add("skills/omega", "Predict tides for a harbour.", "Ask the sun.");
    env
}

#[test]
fn a_proof_breaks_a_tie_until_the_skill_is_edited() {
    let env = create_tied_skills();
    let mut library = env.library();
    env.set_standing(&mut library, "skills/omega", Standing::Proven);
    assert_eq!(list_names(&compose(&library, "harbour tides")), ["omega", "alpha"]);

    env.write("skills/omega/scripts/new.py", "print()");
    let bundle = compose(&library, "harbour tides");
    assert_eq!((list_names(&bundle), bundle.skills[1].standing), (vec!["alpha", "omega"], Standing::Edited));
}

#[test]
fn retired_and_harmful_skills_are_never_offered() {
    for standing in [Standing::Retired, Standing::Harmful] {
        let env = create_tied_skills();
        let mut library = env.library();
        env.set_standing(&mut library, "skills/alpha", standing);
        let request = BundleRequest { all: true, ..BundleRequest::new("harbour tides") };
        assert_eq!(list_names(&compose_all(&library, request.query)), ["omega"]);
        assert!(!library.build_shortlist(&request).unwrap().build_prompt(str::to_owned).contains("alpha"));

        // An edit may have fixed a harmful skill, but does not undo `retire`.
        env.write("skills/alpha/notes.txt", "An edit.");
        let is_offered = list_names(&compose_all(&library, request.query)).contains(&"alpha");
        assert_eq!(is_offered, standing == Standing::Harmful);
    }
}

#[test]
fn a_verdict_finds_a_skill_whose_name_is_not_valid() {
    let env = TestEnvironment::new();
    env.write("skills/x/SKILL.md", "---\nname: Harbour Tides\ndescription: Predict tides.\n---\n");
    let mut library = env.library();
    assert_eq!(list_names(&compose(&library, "harbour tides")), ["Harbour Tides"]);
    env.set_standing(&mut library, "skills/x", Standing::Harmful);
    assert!(compose(&library, "harbour tides").skills.is_empty());
}

#[test]
fn outcomes_shift_the_ranking_and_offers_do_not() {
    let env = create_tied_skills();
    let mut library = env.library();
    let log = UsageLog { path: env.path("state/usage.jsonl") };
    let first = compose(&library, "harbour tides");
    log.append(&UsageEvent::from_offer("1", &first)).unwrap();
    log.append(&UsageEvent::from_offer("2", &compose(&library, "hello"))).unwrap();
    library.history.usage = log.read_summary().unwrap();
    assert_eq!(compose(&library, "harbour tides"), first);

    fs::write(&log.path, fs::read_to_string(&log.path).unwrap() + "{\"version\": 1, \"tu").unwrap();
    log.append(&UsageEvent::from_report("1", vec!["alpha".into()], None)).unwrap();
    log.append(&UsageEvent::from_report("1", vec![], Some(TurnOutcome::Failure))).unwrap();
    library.history.usage = log.read_summary().unwrap();
    let usage = &library.history.usage;
    assert_eq!((usage.turns, usage.answered), (2, 1));
    let expected = SkillUsage { offered: 1, loaded: 1, failed: 1, ..SkillUsage::default() };
    assert_eq!(usage.skills["alpha"], expected);
    assert_eq!(list_names(&compose(&library, "harbour tides")), ["omega", "alpha"]);
}

#[test]
fn the_log_keeps_only_recent_turns() {
    let env = TestEnvironment::new();
    let log = UsageLog { path: env.path("usage.jsonl") };
    for turn in 0..30 {
        log.append(&UsageEvent::from_report(&turn.to_string(), vec!["x".repeat(100_000)], None)).unwrap();
    }
    assert_eq!(log.read_summary().unwrap().turns, 6);
}

#[test]
fn offer_repeats_only_when_it_changes() {
    let env = TestEnvironment::new();
    env.add("skills/tides", "Predict tides for a harbour.", "Ask the moon.");
    let (mut library, request) = (env.library(), BundleRequest::new("predict tides for a harbour"));
    let listed = library.compose_bundle(&request).unwrap().block;
    assert!(listed.contains("tides:"), "{listed}");
    assert_eq!(request.omit_repeats(library.compose_bundle(&request).unwrap(), &listed).block, "");

    env.set_standing(&mut library, "skills/tides", Standing::Proven);
    let inlined = request.omit_repeats(library.compose_bundle(&request).unwrap(), &listed).block;
    assert!(inlined.contains("Ask the moon."), "{inlined}");
    assert_eq!(request.omit_repeats(library.compose_bundle(&request).unwrap(), &inlined).block, "");
}
