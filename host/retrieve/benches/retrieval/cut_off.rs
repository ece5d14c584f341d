//! Measures how well the cut-off separates requests from small talk, and the precision of each confidence.

use forge_core::documents::Confidence;
use forge_retrieve::{BundleRequest, SkillIndex};

use crate::corpus::{self, Query, index_directory, mean, suite};
use crate::{Data, synthetic};

const FOLDS: usize = 5;

pub fn report(data: &Data) {
    let full = index_directory(data.root);
    println!("\nCut-off{:30}short answered   none given nothing   short answered with its skill absent", "");
    report_cross_validation(data, &full);
    for size in [5, 50] {
        report_small_libraries(data, size);
    }
    let larger = tempfile::tempdir().unwrap();
    corpus::install(&data.skills, larger.path());
    synthetic::install(&data.skills, 5_000 - data.skills.len(), larger.path());
    for library in [&full, &index_directory(larger.path())] {
        let answered = |name| mean(suite(&data.queries, name).map(|query| query.is_answered(library)));
        let label = format!("as shipped, {} skills", library.skill_count());
        println!("{label:37}{:<17.3}{:.3}", answered("short"), 1.0 - answered("none"));
    }
    report_bundles(data, &full);
}

/// Evaluates each fold with the cut-off that best separates the two suites in the other folds.
fn report_cross_validation(data: &Data, library: &SkillIndex) {
    let relevance = |query: &Query| {
        let request = BundleRequest { all: true, ..BundleRequest::new(&query.query) };
        let picks = library.compose_bundle(&request).unwrap().skills;
        picks.iter().map(|pick| pick.relevance).fold(f32::MIN, f32::max)
    };
    let [short, none] =
        ["short", "none"].map(|name| suite(&data.queries, name).map(relevance).collect::<Vec<_>>());
    let select_fold = |values: &[f32], fold: usize, inside: bool| -> Vec<f32> {
        let chosen = values.iter().enumerate().filter(|(index, _)| (index % FOLDS == fold) == inside);
        chosen.map(|(_, value)| *value).collect()
    };
    let (mut answered, mut rejected) = (Vec::new(), Vec::new());
    for fold in 0..FOLDS {
        let (other_short, other_none) = (select_fold(&short, fold, false), select_fold(&none, fold, false));
        let objective = |cut_off: f32| {
            mean(other_short.iter().map(|&value| value >= cut_off))
                .min(mean(other_none.iter().map(|&value| value < cut_off)))
        };
        let cut_off = *other_short.iter().max_by(|a, b| objective(**a).total_cmp(&objective(**b))).unwrap();
        answered.extend(select_fold(&short, fold, true).iter().map(|&value| value >= cut_off));
        rejected.extend(select_fold(&none, fold, true).iter().map(|&value| value < cut_off));
    }
    println!("{:37}{:<17.3}{:.3}", format!("cross-validated, {FOLDS} folds"), mean(answered), mean(rejected));
}

/// Partitions the skills into libraries of `size`.
fn report_small_libraries(data: &Data, size: usize) {
    let count = data.skills.len() / size;
    let build_partition = |index| data.skills.iter().skip(index).step_by(count).take(size).collect();
    let partitions: Vec<_> = (0..count).map(build_partition).collect();
    let [served, small_talk, unserved] = corpus::measure_answer_rates(&partitions, &data.queries);
    let label = format!("as shipped, {size} skills");
    println!("{label:37}{served:<17.3}{:<21.3}{unserved:.3}", 1.0 - small_talk);
}

fn report_bundles(data: &Data, library: &SkillIndex) {
    let queries = data.queries.iter().filter(|query| !query.gold.is_empty());
    let bundles: Vec<_> = queries.map(|query| (query, query.compose(library))).collect();
    let size = mean(bundles.iter().map(|(_, bundle)| bundle.skills.len() as f64));
    let tokens = mean(bundles.iter().map(|(_, bundle)| bundle.tokens as f64));
    let hits =
        bundles.iter().map(|(query, bundle)| bundle.skills.iter().any(|pick| query.is_served_by(&pick.path)));
    print!("\nA bundle has {size:.1} skills and about {tokens:.0} tokens on average, ");
    println!("and holds a right skill for {:.3} of requests", mean(hits));
    let picks = bundles.iter().flat_map(|(query, bundle)| std::iter::repeat(query).zip(&bundle.skills));
    for confidence in [Confidence::High, Confidence::Medium, Confidence::Low] {
        let picks = picks.clone().filter(|(_, pick)| pick.confidence == confidence);
        let hits: Vec<bool> = picks.map(|(query, pick)| query.is_served_by(&pick.path)).collect();
        let (count, precision) = (hits.len(), mean(hits));
        println!("  {confidence:?} confidence: {count} picks, {precision:.3} of them labelled right");
    }
}
