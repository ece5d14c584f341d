//! A task's distinct cases, in an order that is fixed before any of them runs.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use forge_core::Digest;
use forge_core::documents::CaseKind;
use forge_sandbox::Runtime;
use forge_util::Result;
use rayon::prelude::*;

use super::definition::Cases;
use super::generator::create_case;
use super::{Case, Task};

const DEVELOPMENT_CASES: usize = 6;
/// Seeds below this are for development, so a later `gate` never uses a case that a drafter saw.
const FIRST_HELD_OUT_SEED: u64 = 100;
/// The number of seeds that are generated together. It is fixed, because the order within a block depends on it.
const BLOCK_SIZE: u64 = 30;

/// The held-out cases that have not been used yet.
pub struct CaseQueue<'a> {
    task: &'a Task,
    runtime: &'a Runtime,
    cases: VecDeque<Case>,
    /// Identities that are queued, used or withheld, so that a duplicate is not counted as a new case.
    seen: HashSet<Digest>,
    /// None once a generator has stopped producing new cases.
    next_seed: Option<u64>,
}

impl<'a> CaseQueue<'a> {
    /// Holds out every case.
    pub fn new(task: &'a Task, runtime: &'a Runtime) -> Result<Self> {
        let (seen, next_seed) = (task.withheld.iter().cloned().collect(), Some(FIRST_HELD_OUT_SEED));
        let mut queue = Self { task, runtime, cases: VecDeque::new(), seen, next_seed };
        queue.cases = queue.order_new_cases(task.load_stored_cases()?).into();
        Ok(queue)
    }

    /// Removes the cases that a drafter may see. Call it before taking any others.
    pub fn take_development(&mut self) -> Result<Vec<Case>> {
        if matches!(self.task.cases, Cases::Generated(_)) {
            let generated = self.generate_cases(0..2 * DEVELOPMENT_CASES as u64)?;
            let mut cases = self.order_new_cases(generated);
            for unused in cases.split_off(DEVELOPMENT_CASES.min(cases.len())) {
                self.seen.remove(&unused.identity);
            }
            return Ok(cases);
        }
        // The last case of a kind stays held out, or the trial could not count that kind.
        let mut kind_counts = BTreeMap::<CaseKind, usize>::new();
        self.cases.iter().for_each(|case| *kind_counts.entry(case.kind).or_default() += 1);
        let mut quota = (self.cases.len() / 6).clamp(1, DEVELOPMENT_CASES);
        Ok(self.take_where(|case| {
            let count = kind_counts.entry(case.kind).or_default();
            let is_taken = quota > 0 && *count > 1;
            (quota, *count) = (quota - usize::from(is_taken), *count - usize::from(is_taken));
            is_taken
        }))
    }

    /// Removes and returns the cases that satisfy `is_taken`.
    pub fn take_where(&mut self, mut is_taken: impl FnMut(&Case) -> bool) -> Vec<Case> {
        let (taken, rest): (VecDeque<_>, _) = self.cases.drain(..).partition(|case| is_taken(case));
        self.cases = rest;
        taken.into()
    }

    /// Generates cases until `max_count` are queued, if possible. Returns the queued count, capped at `max_count`.
    pub fn fill_to(&mut self, max_count: usize) -> Result<usize> {
        while let Some(seed) = self.next_seed.filter(|_| self.cases.len() < max_count) {
            let generated = self.generate_cases(seed..seed + BLOCK_SIZE)?;
            let fresh = self.order_new_cases(generated);
            self.next_seed = (!fresh.is_empty()).then_some(seed + BLOCK_SIZE);
            self.cases.extend(fresh);
        }
        Ok(self.cases.len().min(max_count))
    }

    /// Returns the queued cases, without generating more.
    pub fn remaining_cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter()
    }

    pub fn count_kinds(&self) -> usize {
        self.cases.iter().map(|case| case.kind).collect::<BTreeSet<_>>().len()
    }

    pub fn take_cases(&mut self, count: usize) -> Vec<Case> {
        self.cases.drain(..count.min(self.cases.len())).collect()
    }

    /// Returns a generator's cases from `first_seed` on, without duplicates, or any other task's next cases.
    pub fn take_from_seed(&mut self, first_seed: u64, count: usize) -> Result<Vec<Case>> {
        if !matches!(self.task.cases, Cases::Generated(_)) {
            return Ok(self.take_cases(count));
        }
        let mut cases = self.generate_cases(first_seed..first_seed + count as u64)?;
        cases.retain(|case| self.seen.insert(case.identity.clone()));
        Ok(cases)
    }

    fn generate_cases(&self, seeds: std::ops::Range<u64>) -> Result<Vec<Case>> {
        let Task { case_factory, cases, prompt, .. } = self.task;
        let generate = |seed| match (case_factory, cases) {
            (Some(factory), _) => create_case(factory, seed, prompt).transpose(),
            (None, Cases::Generated(generator)) => Some(generator.generate_case(self.runtime, seed, prompt)),
            (None, _) => None,
        };
        // Collected in seed order first, so that the reported error is that of the lowest seed.
        seeds.into_par_iter().filter_map(generate).collect::<Vec<_>>().into_iter().collect()
    }

    /// Drops duplicates, puts required cases first, sorts by identity so that a rerun gets the same order, then
    /// interleaves the kinds.
    fn order_new_cases(&mut self, mut cases: Vec<Case>) -> Vec<Case> {
        cases.retain(|case| self.seen.insert(case.identity.clone()));
        cases.sort_by(|a, b| b.is_required.cmp(&a.is_required).then(a.identity.cmp(&b.identity)));
        let mut ranks = BTreeMap::<CaseKind, usize>::new();
        let mut next_rank = |kind| *ranks.entry(kind).and_modify(|rank| *rank += 1).or_default();
        let mut ranked: Vec<_> = cases.into_iter().map(|case| (next_rank(case.kind), case)).collect();
        ranked.sort_by_key(|(rank, case)| (*rank, case.kind));
        ranked.into_iter().map(|(_, case)| case).collect()
    }
}
