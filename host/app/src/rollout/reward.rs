//! Computes a reward between 0 and 1 from episodes.

use std::collections::BTreeMap;

use forge_core::documents::{ArmMetrics, CaseKind, RolloutScore};
use forge_core::gate;
use forge_eval::trial::EpisodeError;

/// The part of a pass's worth that depends on its calls. It is small, so that a shortcut which saves three
/// calls in four and fails 15% more often gains nothing.
const SPEED_SHARE: f64 = 0.2;

/// The outcome of one episode.
#[derive(Clone, Copy)]
pub struct Sample {
    pub kind: CaseKind,
    pub passed: bool,
    pub calls: u32,
}

pub type SampleResult = Result<Sample, EpisodeError>;

pub fn score_rejection(reason: &str) -> RolloutScore {
    RolloutScore { reward: Some(0.0), reason: reason.into(), cases: 0, skill: None, baseline: None }
}

/// Both slices hold one result for each case. An error in either arm drops the case.
pub fn score_episodes(baseline: &[SampleResult], skill: &[SampleResult]) -> RolloutScore {
    let (case_count, mut pairs, mut cause) = (skill.len(), Vec::new(), String::new());
    for pair in baseline.iter().zip(skill) {
        match pair {
            (Err(error), _) | (_, Err(error)) => cause = error.to_string(),
            (Ok(baseline), Ok(skill)) => pairs.push((*baseline, *skill)),
        }
    }
    let error_count = case_count - pairs.len();
    if error_count * 4 > case_count {
        let reason = format!("{error_count} of {case_count} cases could not be scored: {cause}");
        return RolloutScore { reward: None, ..score_rejection(&reason) };
    }
    let (baseline, skill): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let (baseline, skill) = (measure_arm(&baseline), measure_arm(&skill));
    let reason = format!(
        "quality {:.2} in {:.1} calls, against {:.2} in {:.1} without it",
        skill.quality, skill.mean_calls, baseline.quality, baseline.mean_calls
    );
    let reward = Some(compute_reward(baseline, skill));
    RolloutScore { reward, reason, cases: pairs.len(), skill: Some(skill), baseline: Some(baseline) }
}

fn measure_arm(samples: &[Sample]) -> ArmMetrics {
    let mut by_kind = BTreeMap::<CaseKind, Vec<f64>>::new();
    for &Sample { kind, passed, calls } in samples {
        let worth = 1.0 - SPEED_SHARE + SPEED_SHARE / f64::from(calls.max(1));
        by_kind.entry(kind).or_default().push(if passed { worth } else { 0.0 });
    }
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len().max(1) as f64;
    ArmMetrics {
        quality: gate::compute_quality(samples.iter().map(|sample| (sample.kind.name(), sample.passed))),
        mean_calls: mean(samples.iter().map(|sample| sample.calls.into()).collect()),
        worth: mean(by_kind.into_values().map(mean).collect()),
    }
}

/// Returns the skill's gain in worth, as a fraction of the largest possible gain.
fn compute_reward(baseline: ArmMetrics, skill: ArmMetrics) -> f64 {
    let (gain, max_gain) = (skill.worth - baseline.worth, 1.0 - baseline.worth);
    // Floating-point sums depend on the order of their terms.
    if gain < 1e-9 { 0.0 } else { (gain / max_gain * 1e6).round() / 1e6 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_count_before_calls() {
        let arm = |passes: usize, calls| {
            let samples = (0..20).map(|case| Sample { kind: CaseKind::Happy, passed: case < passes, calls });
            measure_arm(&Vec::from_iter(samples))
        };
        assert_eq!(compute_reward(arm(20, 4), arm(20, 1)), 1.0);
        assert_eq!(compute_reward(arm(20, 4), arm(20, 2)), 0.333333);
        assert_eq!(compute_reward(arm(0, 4), arm(20, 4)), 0.85);
        for no_better in [arm(20, 4), arm(20, 6), arm(17, 1)] {
            assert_eq!(compute_reward(arm(20, 4), no_better), 0.0);
        }
        assert_eq!(compute_reward(arm(20, 1), arm(20, 1)), 0.0);
    }
}
