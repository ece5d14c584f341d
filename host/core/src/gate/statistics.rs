//! The e-values of the sequential test, computed from a list of pairs.
//!
//! Each e-value starts at 1 and is a non-negative supermartingale under its null hypothesis. By Ville's inequality
//! it then ever reaches `1 / p` with probability at most `p`, under any stopping rule.

use crate::Arms;
use crate::gate::{Pair, Preference, Stage};

/// The non-inferiority margin: the drop in pass rate that a kept skill must be shown not to cause.
pub const MARGIN: f64 = 0.15;
/// The smallest mean advantage per case that justifies more model calls.
const MIN_EFFECT_SIZE: f64 = 0.35;
/// The weight of one case's score in the factor `1 + LAMBDA * score` that updates an e-value.
const LAMBDA: f64 = 0.8;
/// The gain e-value below which the number of remaining cases is not extrapolated.
const MIN_E_VALUE_TO_EXTRAPOLATE: f64 = 2.0;
/// Caps the credit for a skill-only pass, so that it does not fully offset a baseline-only pass in the
/// non-inferiority e-value.
const MAX_WIN_CREDIT: f64 = 0.85;
/// The mixture weight of the pass-rate test in the gain e-value, for a skill that is correct but slow.
const PASS_GAIN_WEIGHT: f64 = 0.1;

#[derive(Debug, Clone, Default)]
pub struct TestStatistics {
    /// Null hypothesis: the skill passes no more often.
    pub pass_gain_e_value: f64,
    /// Null hypothesis: the skill has no advantage, counting passes first and tool calls second.
    advantage_e_value: f64,
    /// Null hypothesis: the skill lowers the pass rate by `MARGIN` or more.
    pub non_inferiority_e_value: f64,
    /// Null hypothesis: the skill passes no less often.
    pub harm_e_value: f64,
    /// Null hypothesis: the skill raises the pass rate by `MIN_EFFECT_SIZE` or more.
    pub pass_futility_e_value: f64,
    /// Null hypothesis: the skill's mean advantage is `MIN_EFFECT_SIZE` or more.
    pub advantage_futility_e_value: f64,
    /// The largest relative increase in `advantage_e_value` from one case.
    max_advantage: f64,

    pub case_count: usize,
    pub failure_count: usize,
    pub skill_only_passes: usize,
    pub baseline_only_passes: usize,
    /// Cases that a judge compared.
    pub judged_count: usize,
    pub judge_wins: Arms<usize>,
    /// Cases that both arms passed. `calls` and `tokens` are totals over these, since a fast failure is no saving.
    pub both_passed_count: usize,
    pub calls: Arms<u64>,
    pub tokens: Arms<u64>,
}

impl TestStatistics {
    pub fn from_pairs(pairs: &[Pair]) -> Self {
        let mut statistics = Self {
            pass_gain_e_value: 1.0,
            advantage_e_value: 1.0,
            non_inferiority_e_value: 1.0,
            harm_e_value: 1.0,
            pass_futility_e_value: 1.0,
            advantage_futility_e_value: 1.0,
            ..Self::default()
        };
        pairs.iter().for_each(|pair| statistics.add_pair(pair));
        statistics
    }

    /// Null hypothesis: the skill improves neither the pass rate nor the number of tool calls.
    pub fn gain_e_value(&self) -> f64 {
        PASS_GAIN_WEIGHT * self.pass_gain_e_value + (1.0 - PASS_GAIN_WEIGHT) * self.advantage_e_value
    }

    /// Returns the number of consecutive passes that would raise the non-inferiority e-value to `threshold`.
    pub fn count_passes_needed(&self, threshold: f64) -> usize {
        (threshold / self.non_inferiority_e_value).log(1.0 + LAMBDA * MARGIN).ceil().max(0.0) as usize
    }

    /// Returns the number of cases that would raise the gain e-value to `threshold` if each had `max_advantage`,
    /// or 0 below `MIN_E_VALUE_TO_EXTRAPOLATE`.
    pub fn estimate_cases_needed(&self, threshold: f64) -> usize {
        if self.gain_e_value() < MIN_E_VALUE_TO_EXTRAPOLATE {
            return 0;
        }
        (threshold / self.gain_e_value()).log(1.0 + self.max_advantage).ceil() as usize
    }

    fn add_pair(&mut self, pair: &Pair) {
        let skill = pair.skill;
        // A baseline that was not run counts as a pass, which can only understate the skill.
        let baseline_passed = pair.baseline.is_none_or(|baseline| baseline.passed);
        self.case_count += 1;
        self.failure_count += usize::from(!skill.passed);
        self.skill_only_passes += usize::from(skill.passed && !baseline_passed);
        self.baseline_only_passes += usize::from(baseline_passed && !skill.passed);
        let pass_difference = f64::from(skill.passed) - f64::from(baseline_passed);
        let score = match pair.preference {
            Some(Preference::Skill) => 1.0,
            Some(Preference::Baseline | Preference::LongerBaseline) => -1.0,
            Some(Preference::Tie | Preference::Undecided) | None => pass_difference,
        };
        if pair.preference.is_some() {
            self.judged_count += 1;
            self.judge_wins.skill += usize::from(score > 0.0);
            self.judge_wins.baseline += usize::from(score < 0.0);
        }
        let is_decided = pair.preference != Some(Preference::Undecided);
        if is_decided {
            self.non_inferiority_e_value *= 1.0 + LAMBDA * (score.min(MAX_WIN_CREDIT) + MARGIN);
        }

        let (Stage::Compare, Some(baseline)) = (pair.stage, pair.baseline) else { return };
        let both_passed = skill.passed && baseline.passed;
        if both_passed {
            self.both_passed_count += 1;
            self.calls.baseline += u64::from(baseline.call_count);
            self.calls.skill += u64::from(skill.call_count);
            self.tokens.baseline += baseline.token_count;
            self.tokens.skill += skill.token_count;
        }
        // Swapping the arms only negates `advantage`, so its mean is 0 if the arms are exchangeable.
        let advantage = if both_passed && is_decided && score == 0.0 {
            0.95 * (0.4 * (f64::from(baseline.call_count) - f64::from(skill.call_count))).tanh()
        } else {
            LAMBDA * score
        };
        self.pass_gain_e_value *= 1.0 + LAMBDA * score;
        self.max_advantage = self.max_advantage.max(advantage);
        self.advantage_e_value *= 1.0 + advantage;
        self.pass_futility_e_value *= 1.0 + 0.9 * (MIN_EFFECT_SIZE - score);
        self.advantage_futility_e_value *= 1.0 + 0.9 * (MIN_EFFECT_SIZE - advantage);
        if pair.preference != Some(Preference::LongerBaseline) {
            self.harm_e_value *= 1.0 - LAMBDA * score;
        }
    }
}
