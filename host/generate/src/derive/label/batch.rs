//! Collects the cases of a task, and what they show about each program.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use forge_util::Result;
use rayon::prelude::*;

use crate::derive::label::ballot::Ballot;
use crate::derive::label::case::LabelledCase;
use crate::derive::label::generator::{CaseGenerator, Label};
use crate::derive::label::surroundings::Scenario;
use crate::derive::progress::DeriveProgress;
use crate::derive::result::TaskResult;
use crate::derive::vary::EdgeCaseKind;

const MAX_SEEDS_PER_CASE: u64 = 4;
/// The number of seeds that are labelled in parallel, between two progress reports.
const CHUNK_SIZE: usize = 20;

#[derive(Default)]
pub struct CaseBatch {
    pub cases: Vec<LabelledCase>,
    pub variations: BTreeSet<&'static str>,
    /// An example failure for each kind of input on which the session's commands fail.
    pub weak_spots: BTreeMap<String, String>,
    /// Ordinary cases on which the session's commands were outvoted, with the difference.
    pub outvoted: Vec<(LabelledCase, String)>,
    /// How the session's commands, or else all programs, failed on valid inputs that got no label.
    pub unlabelled_failures: Vec<String>,
    /// The indexes of the voters that failed on a valid input.
    pub failed_voters: BTreeSet<usize>,
    pub next_seed: u64,
}

impl CaseBatch {
    /// Returns up to `count` cases that differ from each other. None without a quorum.
    pub fn generate(
        generator: &CaseGenerator,
        first_seed: u64,
        count: usize,
        progress: &dyn Fn(DeriveProgress<'_>),
    ) -> Result<Self> {
        let mut batch = Self { next_seed: first_seed, ..Self::default() };
        let mut inputs =
            HashSet::from([(Some(generator.runner.prompt.clone()), generator.session_input.hash())]);
        let mut results = HashMap::<_, usize>::new();
        let has_quorum = generator.panel.count_weight(|_| true) >= generator.panel.get_quorum();
        let max_seeds = if has_quorum { count as u64 * MAX_SEEDS_PER_CASE } else { 0 };
        while batch.cases.len() < count && batch.next_seed - first_seed < max_seeds {
            let seeds =
                batch.next_seed..batch.next_seed + (count - batch.cases.len()).clamp(4, CHUNK_SIZE) as u64;
            batch.next_seed = seeds.end;
            let labels: Result<Vec<_>> =
                seeds.into_par_iter().map(|seed| generator.label_variant(seed)).collect();
            for label in labels? {
                batch.record_failures(&label, generator.panel.get_session().is_some());
                let Some(case) =
                    label.case.filter(|case| inputs.insert((case.prompt.clone(), case.input.hash())))
                else {
                    continue;
                };
                // At most half of the cases share a result, so that a skill with a constant result fails.
                let TaskResult { files, absent, facts } = &case.expected;
                let contents = Vec::from_iter(files.files().map(|(_, bytes)| blake3::hash(bytes)));
                let repeat_count = results.entry((contents, absent.clone(), facts.clone())).or_default();
                *repeat_count += 1;
                if (*repeat_count <= count.div_ceil(2) || case.is_required) && batch.cases.len() < count {
                    batch.cases.push(case);
                    batch.variations.extend(label.variations);
                }
            }
            progress(DeriveProgress::Count {
                label: "Labelling cases",
                done: batch.cases.len(),
                total: count,
            });
            // Commands that label nothing may be running into the timeout on each variant.
            if batch.cases.is_empty() && batch.next_seed - first_seed >= CHUNK_SIZE as u64 {
                break;
            }
        }
        Ok(batch)
    }

    pub fn mark_failed_voters(&mut self, ballot: &Ballot) {
        self.failed_voters
            .extend((0..ballot.failures.len()).filter(|index| ballot.failures[*index].is_some()));
    }

    fn record_failures(&mut self, label: &Label, has_session: bool) {
        let Label { case, ballot, edge_case, scenario, is_ordinary, .. } = label;
        let session_failure = ballot.failures.first().and_then(Option::as_ref).filter(|_| has_session);
        if let Some(failure) = session_failure {
            let kind = scenario.map(<&str>::from).or(edge_case.map(<&str>::from)).unwrap_or("other values");
            self.weak_spots.entry(kind.into()).or_insert_with(|| failure.clone());
        }
        if let Some(case) = case {
            self.mark_failed_voters(ballot);
            let difference = session_failure.filter(|_| *is_ordinary && ballot.has_result[0]);
            self.outvoted.extend(difference.map(|difference| (case.clone(), difference.clone())));
            return;
        }
        // If no program runs, a variant may be invalid. The scenarios that follow a labelled input are not.
        let is_valid = ballot.has_result.contains(&true)
            || scenario.is_some_and(|scenario| scenario != Scenario::FullSize);
        if is_valid && ballot.expected.is_none() && !edge_case.is_some_and(EdgeCaseKind::is_irregular) {
            self.mark_failed_voters(ballot);
            let has_all_failed = !ballot.has_result.contains(&true);
            let failure = session_failure.or(ballot
                .failures
                .first()
                .and_then(Option::as_ref)
                .filter(|_| has_all_failed));
            self.unlabelled_failures.extend(failure.cloned());
        }
    }
}
