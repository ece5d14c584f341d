//! Times an offline derivation from each correct episode of the recorded run in ../shared.

#[allow(dead_code)]
#[path = "../tests/derive/support.rs"]
mod support;

use std::time::{Duration, Instant};

fn main() {
    let sources: Vec<_> = support::load_episodes().into_iter().filter(|episode| episode.passed).collect();
    if sources.is_empty() {
        return println!("derivation: skipped, because ../shared is not there");
    }
    support::RUNTIME.prepare().unwrap();
    let timed = sources.iter().map(|source| {
        let started = Instant::now();
        let (derived, _task) = support::derive_offline(&source.session).unwrap();
        (started.elapsed(), derived.case_names().len(), &source.id)
    });
    let mut timed: Vec<_> = timed.collect();
    timed.sort();
    let met = timed.iter().filter(|(time, cases, _)| *time < Duration::from_secs(2) && *cases >= 60).count();
    let total = timed.len();
    println!("derivation: {met} of {total} episodes give 60 cases or more in under 2 s (target: 90%)");
    println!("median {:.2?}; the slowest:", timed[total / 2].0);
    for (time, cases, id) in timed.iter().rev().take(5) {
        println!("  {time:.2?} for {cases} cases from {id}");
    }
}
