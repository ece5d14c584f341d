//! Chooses the next step from the test statistics: run more cases, or return a verdict.

use std::collections::BTreeSet;

use crate::Arms;
use crate::gate::statistics::{MARGIN, TestStatistics};
use crate::gate::{Decision, EpisodeScore, Ground, Pair, Stage, Step, compute_quality};

/// The maximum probability of keeping a skill that has no effect.
pub const FALSE_KEEP_RATE: f64 = 0.05;
pub const MIN_QUALITY: f64 = 0.8;
/// How the trials of one forge divide [`FALSE_KEEP_RATE`] between them.
pub const ROUND_SHARES: [f64; 3] = [0.625, 0.25, 0.125];

// Calibrated by simulation, to the error rates that the tests in `simulate` assert.
const NON_INFERIORITY_THRESHOLD: f64 = 4.1;
const MIN_NON_INFERIORITY_E_VALUE: f64 = 0.24;
const PASS_FUTILITY_THRESHOLD: f64 = 2.5;
const ADVANTAGE_FUTILITY_THRESHOLD: f64 = 5.1;
const FAILURE_COUNT_TOLERANCE: f64 = 0.7;
/// A skill that has no effect is reported as harmful with a probability of at most 1 in this value.
const HARM_THRESHOLD: f64 = 10.0;
/// At or above this harm e-value, more cases run to distinguish a harmful skill from a useless one.
const SUSPECTED_HARM_THRESHOLD: f64 = 4.0;

const MIN_BATCH_SIZE: usize = 2;
const MAX_BATCH_SIZE: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct KeepRule {
    /// This trial's share of [`FALSE_KEEP_RATE`].
    pub false_keep_rate: f64,
    /// The number of case kinds in the task. A skill is kept only after it has run on each.
    pub kind_count: usize,
}

/// E-values on a log scale: 0 at the start, and 1 at the threshold for keeping the skill.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TrajectoryPoint {
    pub gain: f64,
    pub non_inferiority: f64,
}

impl KeepRule {
    /// Returns the e-values before the first pair and after each pair.
    pub fn compute_trajectory(&self, pairs: &[Pair]) -> Vec<TrajectoryPoint> {
        let progress = |stats: TestStatistics| TrajectoryPoint {
            gain: stats.gain_e_value().log(1.0 / self.false_keep_rate),
            non_inferiority: stats.non_inferiority_e_value.log(NON_INFERIORITY_THRESHOLD),
        };
        (0..=pairs.len()).map(|cases| progress(TestStatistics::from_pairs(&pairs[..cases]))).collect()
    }

    /// Returns the minimum number of cases on which a skill can be kept.
    pub fn min_cases(&self) -> usize {
        let skill = EpisodeScore { passed: true, call_count: 1, token_count: 1 };
        let baseline = Some(EpisodeScore { passed: false, ..skill });
        let skill_only_pass = Pair { kind: "", stage: Stage::Compare, skill, baseline, preference: None };
        let mut pairs = vec![skill_only_pass];
        while self.find_gain(&TestStatistics::from_pairs(&pairs)).is_none() {
            pairs.push(skill_only_pass);
        }
        pairs.len().max(self.kind_count)
    }

    /// `voided` counts the cases that could not be scored, and `remaining` those that have not run.
    pub fn next_step(&self, pairs: &[Pair], voided: usize, remaining: usize) -> Step {
        let stats = TestStatistics::from_pairs(pairs);
        let quality = compute_quality(pairs.iter().map(|pair| (pair.kind, pair.skill.passed)));
        let kinds_seen = pairs.iter().map(|pair| pair.kind).collect::<BTreeSet<_>>().len();
        let gain = self.find_gain(&stats);
        let run = |cases: usize, stage| Step::Run { cases: cases.min(remaining), stage };
        let decide = |ground| Step::Done(explain_decision(ground, &stats, quality));

        // Errors may cluster on the cases that are hard for one arm, so too many of them bias the remaining pairs.
        if voided > 2.max((pairs.len() + voided) / 4) {
            let reason = format!("{voided} of {} cases could not be scored", pairs.len() + voided);
            return Step::Done(Decision::new(Ground::Fault, reason));
        }
        if pairs.is_empty() && voided == 0 {
            let min_cases = self.min_cases();
            if remaining >= min_cases {
                return run(min_cases, Stage::Compare);
            }
            let reason = format!(
                "the task has {}, and no skill can be kept on fewer than {min_cases}; \
                 30 are enough for most trials",
                forge_util::text::format_count(remaining, "distinct held-out case")
            );
            return Step::Done(Decision::new(Ground::TooLittleEvidence, reason));
        }
        if let Some(ground) = gain
            && stats.non_inferiority_e_value >= NON_INFERIORITY_THRESHOLD
            && quality >= MIN_QUALITY
            && kinds_seen >= self.kind_count
        {
            return decide(ground);
        }
        if let Some(ground) = self.check_futility(&stats, gain.is_some(), quality) {
            return match stats.harm_e_value {
                HARM_THRESHOLD.. => decide(Ground::Harms),
                SUSPECTED_HARM_THRESHOLD.. if remaining > 0 => run(MIN_BATCH_SIZE, Stage::Compare),
                _ => decide(ground),
            };
        }

        let passes_needed = stats.count_passes_needed(NON_INFERIORITY_THRESHOLD);
        match gain {
            Some(_) if remaining > 0 && passes_needed == 0 => run(MIN_BATCH_SIZE, Stage::Confirm),
            Some(_) if remaining >= passes_needed.max(1) => {
                run(passes_needed.min(MAX_BATCH_SIZE), Stage::Confirm)
            }
            // Cases that are needed in any event run in parallel.
            None if remaining > 0 => {
                let needed = stats.estimate_cases_needed(1.0 / self.false_keep_rate);
                run(needed.clamp(MIN_BATCH_SIZE, MAX_BATCH_SIZE), Stage::Compare)
            }
            _ if remaining == 0 && quality < MIN_QUALITY && !pairs.is_empty() => decide(Ground::LowQuality),
            _ => Step::Done(self.explain_inconclusive(&stats, gain.is_some(), remaining)),
        }
    }

    /// Returns the ground on which the skill shows a significant gain, if any.
    fn find_gain(&self, stats: &TestStatistics) -> Option<Ground> {
        let TestStatistics { calls, tokens, .. } = stats;
        if !self.is_significant(stats.gain_e_value()) {
            None
        } else if self.is_significant(stats.pass_gain_e_value) {
            let is_preferred = stats.judge_wins.skill > stats.skill_only_passes;
            Some(if is_preferred { Ground::Preferred } else { Ground::PassesMore })
        } else {
            (calls.skill < calls.baseline && tokens.skill <= tokens.baseline).then_some(Ground::FewerCalls)
        }
    }

    fn is_significant(&self, e_value: f64) -> bool {
        e_value * self.false_keep_rate >= 1.0
    }

    /// Returns the ground for stopping early, if more cases are unlikely to keep the skill.
    fn check_futility(&self, stats: &TestStatistics, has_gain: bool, quality: f64) -> Option<Ground> {
        let TestStatistics { case_count, failure_count, tokens, .. } = *stats;
        let too_many =
            failure_count as f64 > (1.0 - MIN_QUALITY) * case_count as f64 + FAILURE_COUNT_TOLERANCE;
        if too_many || stats.non_inferiority_e_value < MIN_NON_INFERIORITY_E_VALUE {
            Some(if quality < MIN_QUALITY { Ground::LowQuality } else { Ground::MayHarm })
        } else if has_gain || stats.pass_futility_e_value < PASS_FUTILITY_THRESHOLD {
            None
        } else if self.is_significant(stats.gain_e_value()) && tokens.skill > tokens.baseline {
            Some(Ground::MoreTokens)
        } else {
            (stats.advantage_futility_e_value >= ADVANTAGE_FUTILITY_THRESHOLD).then_some(Ground::NoGain)
        }
    }

    fn explain_inconclusive(&self, stats: &TestStatistics, has_gain: bool, remaining: usize) -> Decision {
        let cases = stats.case_count;
        let passes_needed = stats.count_passes_needed(NON_INFERIORITY_THRESHOLD).max(1);
        let growth_rate = stats.gain_e_value().ln() / cases.max(1) as f64;
        let reason = if has_gain {
            format!(
                "it shows a gain, but {cases} cases do not rule out that it passes {:.0} points less often; \
                 {} more, all passed, would",
                MARGIN * 100.0,
                passes_needed.saturating_sub(remaining).max(1)
            )
        } else if growth_rate > 0.01 {
            let cases_needed =
                (-(stats.gain_e_value() * self.false_keep_rate).ln() / growth_rate).ceil() as usize;
            let extra_cases = cases_needed.max(passes_needed).max(MIN_BATCH_SIZE);
            format!(
                "it leads after {cases} cases, but that could be chance; about {extra_cases} more would settle it"
            )
        } else {
            format!("neither arm leads after {cases} cases; about {} more would settle it", cases.max(10))
        };
        Decision::new(Ground::TooLittleEvidence, reason)
    }
}

fn explain_decision(ground: Ground, stats: &TestStatistics, quality: f64) -> Decision {
    let TestStatistics { case_count: cases, failure_count: failures, judged_count, judge_wins, .. } = *stats;
    let mean = |total: u64| total as f64 / stats.both_passed_count.max(1) as f64;
    let Arms { baseline: baseline_calls, skill: calls } = stats.calls.map(mean);
    let Arms { baseline: baseline_tokens, skill: tokens } = stats.tokens.map(mean);
    let (wins, losses) = (stats.skill_only_passes, stats.baseline_only_passes);
    let checked = format!("of {cases} cases, it fixed {wins} and broke {losses}");
    let judged = format!(
        "of {judged_count} cases compared, the judge preferred it on {} and the other arm on {}",
        judge_wins.skill, judge_wins.baseline
    );
    let score = match judged_count {
        0 => checked,
        _ if wins + losses == 0 => judged,
        _ => format!("{checked}; {judged}"),
    };
    let reason = match ground {
        Ground::PassesMore => format!("it passes more often: {score}"),
        Ground::Preferred => format!("its work is judged better: {score}"),
        Ground::FewerCalls => format!(
            "it needs {calls:.1} tool calls instead of {baseline_calls:.1} and no more tokens, \
             and passed {} of {cases} cases",
            cases - failures
        ),
        Ground::Harms => format!("it makes the work worse: {score}"),
        Ground::MayHarm => format!("it may make the work worse: {score}"),
        Ground::LowQuality => format!(
            "it failed {failures} of {cases} cases, for a quality of {quality:.2}; a kept skill needs {MIN_QUALITY}"
        ),
        Ground::MoreTokens => format!(
            "it saves tool calls, but costs {tokens:.0} tokens a case instead of {baseline_tokens:.0}"
        ),
        _ => format!(
            "it makes no useful difference: {score}, and it needs {calls:.1} tool calls against {baseline_calls:.1}"
        ),
    };
    Decision::new(ground, reason)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::simulate::simulate_trial;

    const RULE: KeepRule = KeepRule { false_keep_rate: FALSE_KEEP_RATE, kind_count: 1 };

    fn pass(calls: u32) -> EpisodeScore {
        EpisodeScore { passed: true, call_count: calls, token_count: u64::from(calls) * 100 }
    }

    fn fail(calls: u32) -> EpisodeScore {
        EpisodeScore { passed: false, ..pass(calls) }
    }

    #[test]
    fn deterministic_agents_get_the_expected_ground() {
        let decide = |baseline, skill| simulate_trial(&RULE, 30, |_| ("happy", baseline, skill)).0.ground;
        assert_eq!(decide(fail(3), pass(9)), Ground::PassesMore);
        assert_eq!(decide(pass(2), pass(1)), Ground::FewerCalls);
        assert_eq!(decide(pass(9), pass(8)), Ground::FewerCalls);
        assert_eq!(decide(pass(3), pass(3)), Ground::NoGain);
        assert_eq!(decide(pass(3), pass(5)), Ground::NoGain);
        assert_eq!(decide(pass(5), fail(1)), Ground::Harms);
        assert_eq!(decide(fail(5), fail(1)), Ground::LowQuality);
        assert_eq!(decide(pass(5), EpisodeScore { token_count: 900, ..pass(1) }), Ground::MoreTokens);
    }

    #[test]
    fn failing_one_rare_kind_of_case_is_low_quality() {
        let run_case =
            |index| if index == 1 { ("error", fail(3), fail(1)) } else { ("happy", fail(3), pass(1)) };
        let rule = KeepRule { kind_count: 2, ..RULE };
        assert_eq!(simulate_trial(&rule, 30, run_case).0.ground, Ground::LowQuality);
    }

    #[test]
    fn fixing_one_case_in_three_is_a_gain() {
        let run_case = |index| ("happy", if index % 3 == 2 { fail(3) } else { pass(3) }, pass(3));
        assert_eq!(simulate_trial(&RULE, 36, run_case).0.ground, Ground::PassesMore);
    }

    #[test]
    fn no_episode_runs_with_too_few_cases() {
        let run = |case_count| simulate_trial(&RULE, case_count, |_| ("happy", fail(3), pass(1)));
        let (decision, episode_count) = run(RULE.min_cases() - 1);
        assert_eq!((decision.ground, episode_count), (Ground::TooLittleEvidence, 0));
        assert_eq!(run(RULE.min_cases()).0.ground, Ground::PassesMore);
    }

    #[test]
    fn many_voided_cases_are_an_error() {
        assert!(matches!(RULE.next_step(&[], 2, 28), Step::Run { .. }));
        assert!(matches!(RULE.next_step(&[], 3, 27), Step::Done(Decision { ground: Ground::Fault, .. })));
    }
}
