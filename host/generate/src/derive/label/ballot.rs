//! Runs the trusted programs on one input, and finds the result on which they agree.

use forge_util::Result;
use forge_util::tree::Tree;

use crate::derive::parameter::{Substitution, ValueDomain};
use crate::derive::program::{LiftedProgram, RunOutcome};
use crate::derive::replay::{ReplayInput, ReplayRunner};
use crate::derive::result::TaskResult;

pub struct Voter {
    pub program: LiftedProgram,
    /// The number of independent attempts that gave these commands.
    pub weight: usize,
    pub is_session: bool,
}

/// The programs whose results count as labels. The session's comes first, if it is among them.
#[derive(Default)]
pub struct Panel {
    pub voters: Vec<Voter>,
    /// Whether one program suffices for a label: offline, or when the user has confirmed the result.
    pub trusts_one_program: bool,
}

#[derive(Default)]
pub struct Ballot {
    pub expected: Option<TaskResult>,
    /// For each voter, its error, or how its result differs from `expected` or, if there is none, from all the others.
    pub failures: Vec<Option<String>>,
    /// Whether each voter ran without an error.
    pub has_result: Vec<bool>,
}

impl Panel {
    pub fn get_quorum(&self) -> usize {
        if self.trusts_one_program { 1 } else { 2 }
    }

    pub fn count_weight(&self, is_counted: impl Fn(&Voter) -> bool) -> usize {
        self.voters.iter().filter(|voter| is_counted(voter)).map(|voter| voter.weight).sum()
    }

    pub fn get_session(&self) -> Option<&LiftedProgram> {
        self.voters.first().filter(|voter| voter.is_session).map(|voter| &voter.program)
    }

    pub fn run_programs(
        &self,
        runner: &ReplayRunner,
        input: &Tree,
        substitution: &Substitution,
    ) -> Result<Vec<RunOutcome>> {
        let input = ReplayInput::new(input.clone())?;
        let outcomes = self.voters.iter().map(|Voter { program, .. }| {
            match substitution.iter_changed().find(|parameter| !program.parameters.contains(&parameter.name))
            {
                Some(fixed) if fixed.domain == ValueDomain::Path => {
                    Ok(Err(format!("they work only with {}", fixed.value)))
                }
                Some(fixed) => Ok(Err(format!("they do not hold the value {}", fixed.value))),
                None => program.run(runner, &input, substitution),
            }
        });
        outcomes.collect()
    }

    pub fn count_votes(
        &self,
        runner: &ReplayRunner,
        input: &Tree,
        outcomes: &[RunOutcome],
    ) -> Result<Ballot> {
        let mut clusters: Vec<Vec<(&Voter, &TaskResult)>> = Vec::new();
        'outcomes: for (voter, outcome) in self.voters.iter().zip(outcomes) {
            let Ok(result) = outcome else { continue };
            for cluster in &mut clusters {
                let (_, with_facts) =
                    cluster.iter().find(|(_, member)| !member.facts.is_empty()).unwrap_or(&cluster[0]);
                if runner.find_difference(input, with_facts, result)?.is_none() {
                    cluster.push((voter, result));
                    continue 'outcomes;
                }
            }
            clusters.push(vec![(voter, result)]);
        }
        let weigh = |members: &[(&Voter, _)]| members.iter().map(|(voter, _)| voter.weight).sum::<usize>();
        let Some(majority) = clusters.iter().max_by_key(|cluster| weigh(cluster)) else {
            return self.compare_outcomes(runner, input, outcomes, None);
        };
        let (support, dissent) = (weigh(majority), weigh(&clusters.concat()) - weigh(majority));
        let is_session_alone =
            clusters.len() > 1 && matches!(clusters[0][..], [(voter, _)] if voter.is_session);
        if support < self.get_quorum()
            || (support < 3 * dissent && !(is_session_alone && dissent == 1 && support > 1))
        {
            let mut ballot = self.compare_outcomes(runner, input, outcomes, None)?;
            if is_session_alone {
                ballot.failures[0] = runner.find_difference(input, clusters[0][0].1, clusters[1][0].1)?;
            }
            return Ok(ballot);
        }
        let answers = Vec::from_iter(majority.iter().copied().filter(|(_, result)| !result.facts.is_empty()));
        let facts =
            if weigh(&answers) >= self.get_quorum() { answers[0].1.facts.clone() } else { Vec::new() };
        self.compare_outcomes(runner, input, outcomes, Some(TaskResult { facts, ..majority[0].1.clone() }))
    }

    /// Returns the ballot for a label that is already decided.
    pub fn compare_outcomes(
        &self,
        runner: &ReplayRunner,
        input: &Tree,
        outcomes: &[RunOutcome],
        expected: Option<TaskResult>,
    ) -> Result<Ballot> {
        let failures = outcomes.iter().map(|outcome| match (outcome, &expected) {
            (Err(error), _) => Ok(Some(error.clone())),
            (Ok(result), Some(expected)) => match runner.find_difference(input, result, expected)? {
                None => runner.find_difference(input, expected, result),
                difference => Ok(difference),
            },
            (Ok(_), None) => Ok(None),
        });
        let failures = failures.collect::<Result<_>>()?;
        Ok(Ballot { expected, failures, has_result: outcomes.iter().map(Result::is_ok).collect() })
    }
}
