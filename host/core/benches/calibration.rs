//! Prints the gate's error rates, as the table in `docs/verdicts.md`.

use forge_core::gate::ROUND_SHARES;
use forge_core::gate::simulate::{DEFAULT_MAX_CASES, SimulatedAgent, list_scenarios};

const RUN_COUNT: u32 = 2000;

fn main() {
    println!(
        "| Skill | Pass rate, calls: without -> with | Kept | Inconclusive | Called harmful | Episodes | Kept, uneven cases | Episodes | Kept, 30 cases |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
    let format_agent = |agent: SimulatedAgent| format!("{:.2}, {}", agent.pass_rate, agent.mean_calls);
    for scenario in list_scenarios() {
        let [even, uneven] =
            [false, true].map(|skewed| scenario.measure_rates(RUN_COUNT, DEFAULT_MAX_CASES, skewed, &[1.0]));
        println!(
            "| {} | {} -> {} | {:.1}% | {:.1}% | {:.1}% | {:.1} | {:.1}% | {:.1} | {:.1}% |",
            scenario.name,
            format_agent(scenario.baseline),
            format_agent(scenario.skill),
            even.kept * 100.0,
            even.inconclusive * 100.0,
            even.harmful * 100.0,
            even.episodes,
            uneven.kept * 100.0,
            uneven.episodes,
            scenario.measure_rates(RUN_COUNT, 30, false, &[1.0]).kept * 100.0,
        );
    }
    for useless in &list_scenarios()[..2] {
        let kept = useless.measure_rates(RUN_COUNT, DEFAULT_MAX_CASES, false, &ROUND_SHARES).kept * 100.0;
        println!("{}, tried in all {} rounds of a forge: kept {kept:.1}%", useless.name, ROUND_SHARES.len());
    }
}
