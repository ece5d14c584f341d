//! Runs the real rule on simulated agents of known quality, to measure its error rates.

use std::ops::RangeInclusive;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::gate::{Decision, EpisodeScore, FALSE_KEEP_RATE, Ground, KeepRule, Pair, Step, Verdict};

/// The default maximum number of cases in one trial.
pub const DEFAULT_MAX_CASES: usize = 36;

#[derive(Debug, Clone, Copy)]
pub struct SimulatedAgent {
    pub pass_rate: f64,
    pub mean_calls: f64,
}

#[derive(Debug, Clone)]
pub struct Scenario {
    pub name: &'static str,
    pub baseline: SimulatedAgent,
    pub skill: SimulatedAgent,
    /// The documented range of the keep rate, if there is one.
    pub expected_keep_rate: Option<RangeInclusive<f64>>,
}

pub fn list_scenarios() -> Vec<Scenario> {
    let agent = |pass_rate, mean_calls| SimulatedAgent { pass_rate, mean_calls };
    let scenario =
        |name, baseline, skill, expected_keep_rate| Scenario { name, baseline, skill, expected_keep_rate };
    vec![
        scenario("useless", agent(0.73, 5.1), agent(0.73, 5.1), Some(0.0..=0.05)),
        scenario("useless, easy task", agent(0.97, 4.0), agent(0.97, 4.0), Some(0.0..=0.05)),
        scenario("slower", agent(0.9, 4.0), agent(0.9, 6.0), Some(0.0..=0.01)),
        scenario("wrong shortcut", agent(0.95, 5.0), agent(0.6, 1.5), Some(0.0..=0.02)),
        scenario("mild shortcut", agent(0.95, 5.0), agent(0.8, 1.5), Some(0.0..=0.15)),
        scenario("strong", agent(0.73, 5.1), agent(0.97, 1.5), Some(0.93..=1.0)),
        scenario("faster", agent(0.97, 5.0), agent(0.97, 2.0), Some(0.9..=1.0)),
        scenario("rescue", agent(0.2, 5.0), agent(0.95, 5.0), Some(0.85..=1.0)),
        scenario("slight shortcut", agent(0.97, 5.0), agent(0.9, 1.5), None),
        scenario("modest", agent(0.73, 5.1), agent(0.97, 3.8), None),
    ]
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Rates {
    pub kept: f64,
    pub inconclusive: f64,
    pub harmful: f64,
    /// The mean number of episodes for a verdict, both arms together.
    pub episodes: f64,
}

impl Scenario {
    /// If `skewed`, a quarter of the cases account for most of the failures and calls in both arms. `shares` are the
    /// error budgets of the rounds: a skill counts as kept if any round keeps it.
    pub fn measure_rates(&self, run_count: u32, cases: usize, skewed: bool, shares: &[f64]) -> Rates {
        let mut rng = StdRng::seed_from_u64(1);
        let mut rates = Rates::default();
        let weight = 1.0 / f64::from(run_count);
        for _ in 0..run_count {
            let mut ground = Ground::NoGain;
            for share in shares {
                let rule = KeepRule { false_keep_rate: FALSE_KEEP_RATE * share, kind_count: 1 };
                let (decision, episodes) = simulate_trial(&rule, cases, |_| {
                    let difficulty = if skewed { if rng.random_bool(0.25) { 2.2 } else { 0.6 } } else { 1.0 };
                    let baseline = self.baseline.run_episode(difficulty, &mut rng);
                    ("happy", baseline, self.skill.run_episode(difficulty, &mut rng))
                });
                rates.episodes += weight * episodes as f64;
                ground = decision.ground;
                if decision.verdict == Verdict::Kept {
                    break;
                }
            }
            rates.kept += weight * f64::from(ground.verdict() == Verdict::Kept);
            rates.harmful += weight * f64::from(ground == Ground::Harms);
            rates.inconclusive += weight * f64::from(ground.verdict() == Verdict::Inconclusive);
        }
        rates
    }
}

impl SimulatedAgent {
    /// The call count is 1 plus a negative binomial of shape 3, which matches the dispersion of real agents.
    fn run_episode(self, difficulty: f64, rng: &mut StdRng) -> EpisodeScore {
        let Self { pass_rate, mean_calls } = self;
        // A failure rate that would exceed 1 when scaled is the same for every case.
        let fail_rate = (1.0 - pass_rate) * if pass_rate < 0.6 { 1.0 } else { difficulty };
        let extra = (mean_calls - 1.0) * difficulty;
        let mut geometric = || (1.0 - rng.random::<f64>()).log(extra / (3.0 + extra)) as u32;
        let calls = 1 + geometric() + geometric() + geometric();
        EpisodeScore::new(!rng.random_bool(fail_rate), calls, u64::from(calls + 1) * 1000)
    }
}

/// Runs a trial to completion. `run_case` returns the kind, baseline score and skill score of the case at an index.
/// Returns the decision and the number of episodes.
pub fn simulate_trial(
    rule: &KeepRule,
    cases: usize,
    mut run_case: impl FnMut(usize) -> (&'static str, EpisodeScore, EpisodeScore),
) -> (Decision, usize) {
    let (mut pairs, mut episode_count) = (Vec::new(), 0);
    loop {
        match rule.next_step(&pairs, 0, cases - pairs.len()) {
            Step::Done(decision) => return (decision, episode_count),
            Step::Run { cases, stage } => {
                for _ in 0..cases {
                    let (kind, baseline, skill) = run_case(pairs.len());
                    let baseline = stage.needs_baseline(skill.passed).then_some(baseline);
                    episode_count += 1 + usize::from(baseline.is_some());
                    pairs.push(Pair { kind, stage, skill, baseline, preference: None });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::ROUND_SHARES;

    #[test]
    fn keep_rates_are_in_range_within_thirty_episodes() {
        for scenario in list_scenarios() {
            let Some(expected) = &scenario.expected_keep_rate else { continue };
            for skewed in [false, true] {
                let rates = scenario.measure_rates(2000, DEFAULT_MAX_CASES, skewed, &[1.0]);
                let is_within_limits = expected.contains(&rates.kept) && rates.episodes <= 30.0;
                assert!(is_within_limits, "{} (skewed: {skewed}): {rates:?}", scenario.name);
            }
        }
    }

    #[test]
    fn thirty_cases_reduce_only_the_keep_rate_of_faster_skills() {
        for scenario in list_scenarios() {
            let is_faster = scenario.name == "faster";
            let expected = if is_faster { Some(0.75..=1.0) } else { scenario.expected_keep_rate.clone() };
            let kept = scenario.measure_rates(2000, 30, false, &[1.0]).kept;
            assert!(expected.is_none_or(|expected| expected.contains(&kept)), "{}: {kept}", scenario.name);
        }
    }

    #[test]
    fn a_useless_skill_is_rarely_reported_as_harmful() {
        assert!(list_scenarios()[0].measure_rates(2000, DEFAULT_MAX_CASES, false, &[1.0]).harmful <= 0.05);
    }

    #[test]
    fn all_rounds_of_a_forge_share_one_error_budget() {
        assert!(ROUND_SHARES.iter().sum::<f64>() <= 1.0);
        for useless in &list_scenarios()[..2] {
            let rates = useless.measure_rates(2000, DEFAULT_MAX_CASES, false, &ROUND_SHARES);
            assert!(rates.kept <= FALSE_KEEP_RATE);
        }
    }
}
