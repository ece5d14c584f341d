//! Checks that the ranking beats tuned BM25F, the best lexical baseline on the shared data.

use std::collections::BTreeSet;

use crate::corpus::{self, Query, Score, Skill, build_library, mean, suite};

#[test]
#[ignore = "reads ../shared"]
fn shared_queries_rank_above_tuned_bm25f() {
    let queries: Vec<Query> = corpus::lines("queries.jsonl");
    let library = build_library(&corpus::lines("skills.jsonl.gz"));
    assert_eq!((library.skill_count(), library.problems().count()), (1322, 0));

    let minimums = [("long", 0.79, 0.89, 0.84), ("short", 0.76, 0.96, 0.80)];
    for (name, hit_at_1, recall_at_10, reciprocal_rank) in minimums {
        let score = Score::mean(suite(&queries, name).map(|query| query.score(&library)));
        let passes = score.hit_at_1 >= hit_at_1 && score.recall_at_10 >= recall_at_10;
        assert!(passes && score.reciprocal_rank >= reciprocal_rank, "{name}: {score:?}");
    }
    let answer_rate = |name| mean(suite(&queries, name).map(|query| query.is_answered(&library)));
    let (short, none) = (answer_rate("short"), answer_rate("none"));
    assert!(short >= 0.95 && none <= 0.05, "{short} {none}");
}

#[test]
#[ignore = "reads ../shared"]
fn shared_cut_off_holds_for_libraries_of_five() {
    let skills: Vec<Skill> = corpus::lines("skills.jsonl.gz");
    let queries: Vec<Query> = corpus::lines("queries.jsonl");
    let expected: BTreeSet<_> = suite(&queries, "short").flat_map(|query| &query.gold).collect();
    let expected: Vec<_> = skills.iter().filter(|skill| expected.contains(&skill.id)).collect();
    let partitions: Vec<_> = expected.chunks(5).map(Vec::from).collect();
    let [served, small_talk, _] = corpus::measure_answer_rates(&partitions, &queries);
    assert!(served >= 0.95 && small_talk <= 0.05, "{served} {small_talk}");
}

#[test]
#[ignore = "reads ../shared"]
fn shared_malformed_skills_are_all_read() {
    let skills: Vec<Skill> = corpus::lines("malformed_skills.jsonl.gz");
    let library = build_library(&skills);
    assert_eq!((library.skill_count(), library.problems().count()), (skills.len(), 0));
}
