//! Collects independent solutions until a majority confirms or contradicts the session's result.

use forge_core::documents::Trace;
use forge_eval::trial::{EpisodeError, map_in_parallel};
use forge_util::Result;

use crate::derive::confirm::solver::{Solution, Solver};
use crate::derive::program::CommandProgram;
use crate::derive::progress::DeriveProgress;
use crate::derive::replay::{ReplayInput, ReplayRunner};
use crate::derive::result::{TaskResult, extract_result};

/// The lead that ends the vote. It is more than 2 because independent runs have made the same mistake.
const CLEAR_LEAD: usize = 3;
/// The lead that suffices once the attempts are exhausted and some solutions disagree.
const MIN_LEAD: usize = 2;
const MIN_OPPONENTS: usize = 2;
const MAX_ATTEMPTS: usize = 8;

#[derive(Clone)]
pub struct IndependentSolution {
    pub trace: Trace,
    pub result: TaskResult,
    /// `None` if its commands do not reproduce its result.
    pub program: Option<CommandProgram>,
}

/// Solutions that agree with each other and differ from the session.
pub struct SolutionCluster {
    pub members: Vec<IndependentSolution>,
    pub difference: String,
}

#[derive(Default)]
pub struct Vote {
    pub attempt_count: usize,
    pub supporters: Vec<IndependentSolution>,
    /// In descending order of size.
    pub clusters: Vec<SolutionCluster>,
}

impl Vote {
    pub fn run_majority_vote(
        runner: &ReplayRunner,
        solver: &dyn Solver,
        input: &ReplayInput,
        result: &TaskResult,
        progress: &dyn Fn(DeriveProgress<'_>),
    ) -> Result<Self> {
        let _span = tracing::info_span!("confirm").entered();
        let (mut vote, mut outages) = (Self::default(), Vec::new());
        while let count @ 1.. = vote.count_needed_attempts() {
            let attempts = Vec::from_iter(vote.attempt_count..vote.attempt_count + count);
            let (done, total) = (vote.attempt_count, vote.attempt_count + count);
            progress(DeriveProgress::Count { label: "Solving the task again", done, total });
            vote.attempt_count = total;
            let solve = |attempt: &usize| solver.solve(*attempt, &runner.build_spec(input), &runner.prompt);
            for solution in map_in_parallel(&attempts, count, solve) {
                match solution {
                    Ok(Some(solution)) => vote.add(runner, input, result, solution)?,
                    Ok(None) | Err(EpisodeError::Gap(_)) => {}
                    Err(error) if error.is_unrecorded() => {}
                    Err(EpisodeError::Recoverable(error)) => outages.push(error),
                    Err(EpisodeError::Fatal(error) | EpisodeError::OverBudget(error)) => return Err(error),
                }
            }
            if outages.len() >= CLEAR_LEAD && !vote.is_clear() {
                return Err(outages.remove(0).context("the task could not be solved again"));
            }
        }
        tracing::debug!(attempts = vote.attempt_count, agreeing = vote.supporters.len(), "vote ended");
        Ok(vote)
    }

    pub fn is_confirmed(&self) -> bool {
        let lead = if self.clusters.is_empty() { 1 } else { MIN_LEAD };
        self.supporters.len() >= self.count_opponents() + lead
    }

    /// Returns the solutions that dispute the session. A result that nobody repeats shows only a weak solver.
    pub fn into_opponents(self) -> Option<SolutionCluster> {
        self.clusters.into_iter().next().filter(|cluster| cluster.members.len() >= MIN_OPPONENTS)
    }

    /// Counts only the largest cluster, because wrong solutions tend to differ and correct ones agree.
    fn count_opponents(&self) -> usize {
        self.clusters.first().map_or(0, |cluster| cluster.members.len())
    }

    fn is_clear(&self) -> bool {
        self.supporters.len() >= self.count_opponents() + CLEAR_LEAD
    }

    /// Returns the minimum number of further attempts that could give `CLEAR_LEAD`, or 0 if `MIN_LEAD` is unreachable.
    fn count_needed_attempts(&self) -> usize {
        let remaining = MAX_ATTEMPTS - self.attempt_count;
        let count_missing =
            |lead: usize| (self.count_opponents() + lead).saturating_sub(self.supporters.len());
        let is_lost = !self.clusters.is_empty() && remaining < count_missing(MIN_LEAD);
        if is_lost { 0 } else { count_missing(CLEAR_LEAD).min(remaining).min(CLEAR_LEAD) }
    }

    fn add(
        &mut self,
        runner: &ReplayRunner,
        input: &ReplayInput,
        session: &TaskResult,
        solution: Solution,
    ) -> Result<()> {
        let Solution { mut trace, after } = solution;
        trace.prompt.clone_from(&runner.prompt);
        let mut result = extract_result(&runner.prompt, &trace, &input.tree, &after);
        result.files = runner.diff_trees(&input.tree, &after).files;
        if result.facts.is_empty() && !session.facts.is_empty() {
            let expected = TaskResult { facts: session.facts.clone(), ..TaskResult::default() };
            if runner.find_mismatch(&input.tree, &expected, &TaskResult::default(), &trace.answer)?.is_none()
            {
                result.facts = expected.facts;
            }
        }
        // A failed solution counts for neither side.
        let has_content =
            |result: &TaskResult| result.files.files().any(|(_, bytes)| !bytes.trim_ascii().is_empty());
        let is_partial = (session.changes_files() && !result.changes_files())
            || (has_content(session) && !has_content(&result))
            || (!session.facts.is_empty() && result.facts.is_empty());
        let is_malformed = result.find_malformed().is_some() && session.find_malformed().is_none();
        if trace.calls.is_empty() || is_partial || result.is_empty() || is_malformed {
            return Ok(());
        }
        let program = CommandProgram::from_trace(runner, &trace, input, &result)?.ok();
        let Some(difference) = runner.find_difference(&input.tree, session, &result)? else {
            self.supporters.push(IndependentSolution { trace, result, program });
            return Ok(());
        };
        if program.as_ref().is_some_and(|program| program.has_errors) {
            return Ok(());
        }
        let mut members = None;
        for cluster in &mut self.clusters {
            if runner.find_difference(&input.tree, &cluster.members[0].result, &result)?.is_none() {
                members = Some(&mut cluster.members);
            }
        }
        let solution = IndependentSolution { trace, result, program };
        match members {
            Some(members) => members.push(solution),
            None => self.clusters.push(SolutionCluster { members: vec![solution], difference }),
        }
        self.clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.members.len()));
        Ok(())
    }
}
