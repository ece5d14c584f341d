//! Properties of the keep rule, checked on seeded random agents.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::gate::simulate::simulate_trial;
use crate::gate::{EpisodeScore, FALSE_KEEP_RATE, KeepRule, MIN_QUALITY, Verdict, compute_quality};

type Case = (&'static str, EpisodeScore, EpisodeScore);

const SEED_COUNT: u64 = 1000;

fn generate_trial(seed: u64) -> (KeepRule, Vec<Case>) {
    let mut rng = StdRng::seed_from_u64(seed);
    let kinds = rng.random_range(1..=3);
    let arms = [(); 2].map(|()| (rng.random_range(0.0..1.6_f64).min(1.0), rng.random_range(1..9)));
    let cases = (0..rng.random_range(0..50)).map(|index| {
        let [baseline, skill] = arms.map(|(pass_rate, max_calls)| {
            let (calls, passed) = (rng.random_range(0..=max_calls), rng.random_bool(pass_rate));
            EpisodeScore::new(passed, calls, u64::from(calls) * rng.random_range(50..200))
        });
        (["happy", "edge", "error"][index % kinds], baseline, skill)
    });
    (KeepRule { false_keep_rate: FALSE_KEEP_RATE, kind_count: kinds }, cases.collect())
}

/// Returns the verdict and the cases that ran. Panics if `rule` requests more cases than exist.
fn run_trial<'a>(rule: &KeepRule, cases: &'a [Case]) -> (Verdict, &'a [Case]) {
    let mut run_count = 0;
    let (decision, _) = simulate_trial(rule, cases.len(), |index| {
        run_count += 1;
        cases[index]
    });
    assert!(!decision.reason.contains("NaN"), "{}", decision.reason);
    (decision.verdict, &cases[..run_count])
}

#[test]
fn a_kept_skill_has_the_quality_and_a_gain() {
    let mut kept_count = 0;
    for seed in 0..SEED_COUNT {
        let (rule, cases) = generate_trial(seed);
        let (verdict, executed) = run_trial(&rule, &cases);
        assert_ne!(verdict, Verdict::Error, "seed {seed}");
        if verdict == Verdict::Kept {
            kept_count += 1;
            let is_gain = |(_, baseline, skill): &Case| {
                skill.passed && (!baseline.passed || skill.call_count < baseline.call_count)
            };
            assert!(executed.len() >= rule.min_cases() && executed.iter().any(is_gain), "seed {seed}");
            let results = executed.iter().map(|(kind, _, skill)| (*kind, skill.passed));
            assert!(compute_quality(results) >= MIN_QUALITY, "seed {seed}");
        }
    }
    assert!(kept_count > SEED_COUNT / 20);
}

#[test]
fn a_skill_that_is_better_on_no_case_is_never_kept() {
    for seed in 0..SEED_COUNT {
        let (rule, mut cases) = generate_trial(seed);
        for (_, baseline, skill) in &mut cases {
            (skill.passed, skill.call_count) =
                (skill.passed && baseline.passed, skill.call_count.max(baseline.call_count));
        }
        assert_ne!(run_trial(&rule, &cases).0, Verdict::Kept, "seed {seed}");
    }
}

#[test]
fn saved_calls_do_not_make_up_for_more_tokens() {
    for seed in 0..SEED_COUNT {
        let (rule, mut cases) = generate_trial(seed);
        for (_, baseline, skill) in &mut cases {
            (skill.passed, skill.token_count) = (baseline.passed, baseline.token_count + 1);
        }
        assert_ne!(run_trial(&rule, &cases).0, Verdict::Kept, "seed {seed}");
    }
}
