//! Measures ranking quality: as shipped, cross-validated, and with each feature ablated.

use std::collections::BTreeSet;

use forge_retrieve::{FieldWeights, SkillIndex, SkillSources, Weights};
use rayon::prelude::*;

use crate::Data;
use crate::corpus::{Query, Score};

pub fn report(data: &Data) {
    let sources = SkillSources::from_directory(data.root);
    let queries: Vec<&Query> = data.queries.iter().filter(|query| !query.gold.is_empty()).collect();
    let shipped = Weights::default();
    let fields = shipped.fields;

    println!("\n{:41}long: Hit@1 R@10  MRR@10  short: Hit@1 R@10  MRR@10", "Ranking");
    print_row("cross-validated, one source held out", &queries, &cross_validate(&sources, &queries));
    let uniform = FieldWeights { heading: fields.prose, code: fields.prose, ..fields };
    let with_fields = |fields| Weights { fields, ..shipped };
    for (label, weights) in [
        ("as shipped (fitted to these queries)", shipped),
        ("  without word pairs", Weights { pairs: 0.0, ..shipped }),
        ("  without the bonus for a name", Weights { whole_name: 0.0, ..shipped }),
        ("  without word position", Weights { position_decay: 0.0, ..shipped }),
        ("  without focus for long requests", Weights { focus: 0.0, ..shipped }),
        ("  without word repetition", Weights { repetition: 0.0, ..shipped }),
        ("  without section weights", with_fields(uniform)),
        ("  without bodies", with_fields(FieldWeights { heading: 0.0, prose: 0.0, code: 0.0, ..fields })),
    ] {
        let library = SkillIndex::in_memory(&sources, weights).unwrap();
        print_row(label, &queries, &score_queries(&library, &queries));
    }
}

fn score_queries(library: &SkillIndex, queries: &[&Query]) -> Vec<Score> {
    queries.par_iter().map(|query| query.score(library)).collect()
}

fn compute_mean(queries: &[&Query], scores: &[Score], filter: impl Fn(&Query) -> bool) -> Score {
    Score::mean(queries.iter().zip(scores).filter(|(query, _)| filter(query)).map(|(_, score)| *score))
}

fn print_row(label: &str, queries: &[&Query], scores: &[Score]) {
    print!("{label:40}");
    for name in ["long", "short"] {
        let score = compute_mean(queries, scores, |query| query.suite == name);
        print!("       {:.3} {:.3} {:.3}   ", score.hit_at_1, score.recall_at_10, score.reciprocal_rank);
    }
    println!();
}

/// Scores each source's queries with the setting that does best on all the other sources.
/// The grid is coarse, can turn each query-side idea off, and does not hold the shipped setting.
fn cross_validate(sources: &SkillSources, queries: &[&Query]) -> Vec<Score> {
    let mut grid: Vec<Vec<Score>> = Vec::new();
    for (description, prose) in [(0.4, 0.02), (0.4, 0.05), (0.8, 0.02), (0.8, 0.05)] {
        let (heading, code) = (1.6 * prose, 0.4 * prose);
        let fields = FieldWeights { description, prose, heading, code, ..Default::default() };
        let mut library = SkillIndex::in_memory(sources, Weights { fields, ..Weights::default() }).unwrap();
        for weights in build_query_grid(library.weights) {
            library.weights = weights;
            grid.push(score_queries(&library, queries));
        }
    }
    let mut held_out = grid[0].clone();
    for source in queries.iter().map(|query| &query.source).collect::<BTreeSet<_>>() {
        let objective = |scores: &[Score]| -> f64 {
            let mean_on =
                |name| compute_mean(queries, scores, |query| query.suite == name && query.source != *source);
            mean_on("long").reciprocal_rank + mean_on("short").reciprocal_rank
        };
        let best = grid.iter().max_by(|a, b| objective(a).total_cmp(&objective(b))).unwrap();
        for index in (0..queries.len()).filter(|&index| queries[index].source == *source) {
            held_out[index] = best[index];
        }
    }
    held_out
}

fn build_query_grid(base: Weights) -> Vec<Weights> {
    let mut settings = vec![base];
    let mut vary = |values: &[f32], apply: fn(Weights, f32) -> Weights| {
        let expand = |&setting| values.iter().map(move |&value| apply(setting, value));
        settings = settings.iter().flat_map(expand).collect();
    };
    vary(&[0.0, 0.4, 0.8], |weights, position_decay| Weights { position_decay, ..weights });
    vary(&[0.0, 0.4, 0.8], |weights, pairs| Weights { pairs, ..weights });
    vary(&[0.0, 2.0, 4.0], |weights, whole_name| Weights { whole_name, ..weights });
    vary(&[0.0, 0.5], |weights, repetition| Weights { repetition, ..weights });
    vary(&[0.0, 0.5], |weights, focus| Weights { focus, ..weights });
    settings
}
