//! One arm's statistics over all tasks, with 95% intervals.
//!
//! The cases of one task are correlated, so the bootstrap resamples tasks, and then cases within each.

use forge_core::documents::{ArmSummary, EpisodeRecord, IntervalEstimate, SavePolicy, TaskStudy};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const RESAMPLE_COUNT: usize = 2000;

/// Returns `None` if no case was scored.
pub fn summarize_arm(arm: SavePolicy, tasks: &[TaskStudy]) -> Option<ArmSummary> {
    let scored: Vec<_> =
        tasks.iter().map(|task| task.episodes(arm)).filter(|episodes| !episodes.is_empty()).collect();
    let all = scored.concat();
    if all.is_empty() {
        return None;
    }
    let values = |value: fn(&EpisodeRecord) -> f64| -> Vec<Vec<f64>> {
        scored.iter().map(|task| task.iter().map(|episode| value(episode)).collect()).collect()
    };
    let calls = values(|episode| episode.calls.into());
    let is_priced = all.iter().all(|episode| episode.cost.is_some());
    let saving = tasks.iter().filter(|task| task.saved.contains_key(&arm));
    Some(ArmSummary {
        arm,
        saved: saving.map(|task| task.name.clone()).collect(),
        episodes: all.len(),
        passed: all.iter().filter(|episode| episode.passed).count(),
        success: estimate_rate(&values(|episode| episode.passed.into())),
        median_calls: bootstrap(&calls, median),
        mean_calls: bootstrap(&calls, mean),
        mean_tokens: bootstrap(&values(|episode| episode.tokens as f64), mean),
        mean_cost: is_priced.then(|| bootstrap(&values(|episode| episode.cost.unwrap_or_default()), mean)),
    })
}

/// Seeded, so that a replay prints the same intervals.
fn bootstrap(tasks: &[Vec<f64>], statistic: fn(&mut [f64]) -> f64) -> IntervalEstimate {
    let mut rng = StdRng::seed_from_u64(1);
    let mut resample = |_| {
        let mut sample = Vec::new();
        for _ in tasks {
            let task = &tasks[rng.random_range(0..tasks.len())];
            sample.extend(task.iter().map(|_| task[rng.random_range(0..task.len())]));
        }
        statistic(&mut sample)
    };
    let mut statistics: Vec<f64> = (0..RESAMPLE_COUNT).map(&mut resample).collect();
    statistics.sort_by(f64::total_cmp);
    let tail = RESAMPLE_COUNT / 40;
    let (low, high) = (statistics[tail], statistics[RESAMPLE_COUNT - 1 - tail]);
    IntervalEstimate { value: statistic(&mut tasks.concat()), low, high }
}

/// The bootstrap interval of an all-pass sample has zero width, so the interval is never narrower than Wilson's.
fn estimate_rate(tasks: &[Vec<f64>]) -> IntervalEstimate {
    const Z: f64 = 1.96;
    let IntervalEstimate { value, low, high } = bootstrap(tasks, mean);
    let count = tasks.iter().map(Vec::len).sum::<usize>() as f64;
    let center = (value * count + Z * Z / 2.0) / (count + Z * Z);
    let radius = Z * (value * (1.0 - value) * count + Z * Z / 4.0).sqrt() / (count + Z * Z);
    let (low, high) = (low.min(center - radius).max(0.0), high.max(center + radius).min(1.0));
    IntervalEstimate { value, low, high }
}

fn mean(values: &mut [f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixty_passes_get_the_wilson_interval() {
        let IntervalEstimate { value, low, high } = estimate_rate(&vec![vec![1.0; 6]; 10]);
        assert_eq!((value, (low * 1e3).round(), high), (1.0, 940.0, 1.0));
    }

    #[test]
    fn failures_that_cluster_in_tasks_widen_the_interval() {
        let width = |tasks: Vec<Vec<f64>>| Some(estimate_rate(&tasks)).map(|rate| rate.high - rate.low);
        let clustered = (0..10).map(|task| vec![f64::from(task % 2); 6]).collect();
        let spread = vec![vec![0.0, 1.0, 0.0, 1.0, 0.0, 1.0]; 10];
        assert!(width(clustered) > Some(0.5) && width(spread) < Some(0.3));
    }

    /// Ten tasks whose own pass rates are spread evenly from 0.4 to 1.
    #[test]
    fn the_interval_has_95_percent_coverage() {
        let mut rng = StdRng::seed_from_u64(7);
        let mut task = |_| {
            let rate = rng.random_range(0.4..1.0);
            (0..6).map(|_| rng.random_bool(rate).into()).collect()
        };
        let intervals = (0..60).map(|_| estimate_rate(&(0..10).map(&mut task).collect::<Vec<_>>()));
        assert!(intervals.filter(|rate| (rate.low..=rate.high).contains(&0.7)).count() >= 57);
    }
}
